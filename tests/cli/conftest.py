import json

import pytest
from click.testing import CliRunner
from google.protobuf import text_format
from support import make_net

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
        (line,) = self(*arguments, status=status).stderr.splitlines()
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
