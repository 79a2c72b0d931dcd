"""`caffe-lite run`, and the name `caffe`."""

import subprocess
import sys
import textwrap

import pytest

NET = 'input: "x" input_shape { dim: 1 dim: 2 } layer { name: "y" type: "ReLU" bottom: "x" top: "y" }'


@pytest.fixture
def run(tmp_path):
    (tmp_path / "net.prototxt").write_text(NET)
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/sibling.py").write_text("")

    def run(code, *arguments, launcher=("-m", "caffe_lite", "run")):
        (tmp_path / "scripts/main.py").write_text(textwrap.dedent(code))
        line = [sys.executable, *launcher, "scripts/main.py", *arguments]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


def test_a_pycaffe_script(run):
    result = run(
        """
        import multiprocessing, sys
        import caffe, caffe.proto.caffe_pb2, sibling
        from caffe.io import Transformer
        from caffe._caffe import BlobVec

        def work(net):
            return net.forward(x=[[-1, 2]])["y"].tolist()

        if __name__ == "__main__":
            for name in [name for name in sys.modules if name.startswith("caffe.")]:
                assert sys.modules[name] is sys.modules[name.replace("caffe", "caffe_lite", 1)], name
            assert caffe.io.__name__ == caffe.io.__spec__.name == "caffe_lite.io"
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(sys.argv[1:], "cv2" in sys.modules, pool.apply(work, [caffe.Net("net.prototxt", caffe.TEST)]))
            sys.exit(3)
        """,
        "--help",
        "-x",
    )
    assert (result.returncode, result.stdout) == (3, "['--help', '-x'] False [[0.0, 2.0]]\n"), result.stderr


def test_a_traceback_starts_in_the_script(run):
    result = run("import caffe.no_such_part")
    assert result.returncode == 1
    assert "main.py" in result.stderr.splitlines()[1]
    assert result.stderr.endswith("No module named 'caffe.no_such_part'\n")


def test_an_opencv_script(run):
    pytest.importorskip("cv2")
    code = """
        import numpy as np
        from cv2.dnn import readNetFromCaffe
        net = readNetFromCaffe("net.prototxt")
        net.setInput(np.float32([[-1, 2]]))
        print(type(net).__module__, net.forward().tolist())
    """
    result = run(code, launcher=("-m", "caffe_lite", "run", "--replace-opencv"))
    assert result.stdout == "caffe_lite.dnn.net [[0.0, 2.0]]\n", result.stderr


def test_another_caffe_is_left_alone(run):
    code = """
        import sys, types, caffe_lite
        other = sys.modules["caffe"] = types.ModuleType("caffe")
        print(caffe_lite.register_as_caffe(), sys.modules["caffe"] is other)
    """
    assert run(code, launcher=()).stdout == "False True\n"
