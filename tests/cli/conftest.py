import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from google.protobuf import text_format
from support import layer, make_net, source

from caffe_lite import demo
from caffe_lite.cli import main


class CommandLine:
    """Runs commands in this process, in a scratch folder."""

    def __call__(self, *arguments, status=0):
        try:
            runner = CliRunner(mix_stderr=False)
        except TypeError:  # click 8.2 and later always keep the two apart
            runner = CliRunner()
        result = runner.invoke(main, list(map(str, arguments)), prog_name="caffe-lite", catch_exceptions=False)
        assert result.exit_code == status, result.stdout + result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout, parse_constant=pytest.fail)

    def error(self, *arguments, status=1):
        """The one line that a failing command prints."""
        lines = self(*arguments, status=status).stderr.splitlines()
        (line,) = lines[1:] if lines[0].startswith("Preprocessing: ") else lines  # the demo's card is announced
        assert line.startswith("Error: ")
        return line


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return CommandLine()


@pytest.fixture
def digits():
    return demo.PROTOTXT, demo.CAFFEMODEL


@pytest.fixture
def model(tmp_path):
    """Writes a net's two files, from the arguments of `make_net`."""

    def write(*layers, weights=None):
        net, prototxt, caffemodel = make_net(*layers, weights=weights), tmp_path / "net.prototxt", tmp_path / "net.bin"
        prototxt.write_text("".join(f"layer {{\n{text_format.MessageToString(layer)}}}\n" for layer in layers))
        net.save(caffemodel)
        return prototxt, caffemodel

    return write


@pytest.fixture
def detector(model):
    """Whatever it sees, it finds class 1 in the middle half with a score of 0.9."""

    def constant(top, shape, value):
        return layer(
            "DummyData", (), top, dummy_data_param={"shape": [{"dim": shape}], "data_filler": [{"value": value}]}
        )

    settings = {"num_classes": 2, "keep_top_k": 5, "nms_param": {"top_k": 5}, "code_type": "CENTER_SIZE"}
    return model(
        source("x", (1, 3, 8, 8)),
        constant("map", (1, 1, 1, 1), 0),
        constant("offsets", (1, 4), 0),
        constant("scores", (1, 2), 0.9),
        layer("PriorBox", "map x", "priors", prior_box_param={"min_size": [4]}),
        layer("DetectionOutput", "offsets scores priors", "boxes", detection_output_param=settings),
    )


@pytest.fixture
def mirror(model):
    """Gives back what it is given, at any size: a picture, or a score for each of blue, green and red."""
    return model(source("x", (1, 3, 16, 16)), layer("ReLU", "x", "y"))


@pytest.fixture
def bare_digits(tmp_path):
    """A copy of the demo model, without its card."""
    (tmp_path / "model").mkdir()
    return tuple(Path(shutil.copy(file, tmp_path / "model")) for file in (demo.PROTOTXT, demo.CAFFEMODEL))


@pytest.fixture
def labelled_digits(tmp_path):
    """A folder for each class."""
    for digit, image in enumerate(demo.IMAGES):
        (tmp_path / "labelled" / str(digit)).mkdir(parents=True)
        shutil.copy(image, tmp_path / "labelled" / str(digit))
    return tmp_path / "labelled"


@pytest.fixture
def card():
    """Writes the card of a model, which is its two files."""

    def write(model, **keys):
        path = Path(model[1]).with_suffix(".card.json")
        path.write_text(json.dumps({"version": 1} | keys))
        return path

    return write
