import pytest
from support import make_net, trained

import caffe_lite as caffe
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.tools.deployment import deploy


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def files(tmp_path):
    """Writes a prototxt of the layers, and the weights of `like`: a net, or the layers of one."""

    def write(*layers, like=None):
        net = like if isinstance(like, caffe.Net) else trained(make_net(*(like or layers)))
        net.save("net.caffemodel")
        (tmp_path / "net.prototxt").write_text(str(NetParameter(layer=layers)))
        return "net.prototxt", "net.caffemodel"

    return write


@pytest.fixture
def deployed():
    """Deploys into "out", and gives the report and the net that is there."""

    def run(files, **options):
        report = deploy(files, "out", **options)
        return report, caffe.Net(report.prototxt, report.caffemodel, caffe.TEST)

    return run
