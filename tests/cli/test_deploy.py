"""`caffe-lite deploy`. The surgery itself is tested in tests/deployment."""

from pathlib import Path

import pytest
from support import convolution, source

from caffe_lite import demo


def test_the_result_reads_digits(cli, digits):
    lines = cli("deploy", *digits, "--fold", "--half", "-o", "out").stdout.splitlines()
    assert any(line.startswith("Folded: ") for line in lines)
    model = "out/deploy.prototxt", "out/weights.caffemodel"
    before, after = (cli.json("classify", *each, demo.IMAGES[5], "--scale", "1/255") for each in (digits, model))
    assert before[0]["classes"][0]["number"] == after[0]["classes"][0]["number"] == 5


def test_it_says_what_stays_unknown(cli, model):
    files = model(source("x", (1, 3, 4, 4)), convolution("x", "y", 2))
    last = cli("deploy", *files, "-o", "out").stdout.splitlines()[-1]
    assert last.startswith("Still unknown: mean, scale, channels.") and "caffe-lite probe" in last
    report = cli.json("deploy", files[1], "--shape", "2x3x5x5", "-o", "out")
    assert (report["outputs"], report["unknown"]) == ({"y": [2, 2, 5, 5]}, ["mean", "scale", "channels"])


@pytest.mark.parametrize(
    "files, words",
    [
        ([demo.PROTOTXT], "give its caffemodel too"),
        ([demo.PROTOTXT, demo.PROTOTXT], "expected a caffemodel"),
        ([demo.CAFFEMODEL, demo.CAFFEMODEL], "expected one file of weights"),
        ([demo.IMAGES[0], demo.CAFFEMODEL], "expected a net definition"),
        (["absent.caffemodel"], "cannot read"),
    ],
)
def test_wrong_files(cli, files, words):
    assert words in cli.error("deploy", *files, "-o", "out")
    assert not list(Path().iterdir())


def test_the_folder_cannot_be_a_file(cli, digits):
    Path("out").write_text("mine")
    assert "is a file" in cli.error("deploy", *digits, "-o", "out")


def test_cards_that_were_edited_are_kept(cli, digits):
    for _ in range(2):
        cli("deploy", *digits, "-o", "out")
    assert not Path("out/weights.card.1.json").exists()
    edits = {number: f'{{"version": 1, "mean": {number}}}' for number in (1, 2)}
    for edit in edits.values():
        Path("out/weights.card.json").write_text(edit)
        cli("deploy", *digits, "-o", "out")
    assert {number: Path(f"out/weights.card.{number}.json").read_text() for number in edits} == edits
