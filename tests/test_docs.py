"""The manual's snippets run, its links lead somewhere, and type checkers see the names that users do."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import run_python
from video_support import frame_of, write_video

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite import layers as L
from caffe_lite.tools.cards import read_card

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def pages_with(language, holding="."):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if re.search(holding, "".join(blocks(p, language)))], ids=lambda page: page.name
    )


def classifier(data, label=None):
    """An image classifier with the names that the snippets use, and little arithmetic."""
    spec, filler = caffe.NetSpec(), {"type": "xavier"}
    spec.data = data
    spec.conv1 = L.Convolution(spec.data, num_output=32, kernel_size=1, stride=8, weight_filler=filler)
    spec.pool5 = L.Pooling(spec.conv1, global_pooling=True)
    spec.fc8 = L.InnerProduct(spec.pool5, num_output=5, weight_filler=filler)
    if label is None:
        spec.prob = L.Softmax(spec.fc8)
    else:
        spec.accuracy = L.Accuracy(spec.fc8, label)
    return f"force_backward: true\n{spec.to_proto()}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the snippets name."""
    monkeypatch.chdir(tmp_path)
    shape = {"dim": [1, 3, 32, 32]}
    Path("deploy.prototxt").write_text(classifier(L.Input(shape=shape)))
    Path("train_val.prototxt").write_text(classifier(*L.DummyData(shape=[shape, {"dim": [1]}], ntop=2)))
    for name in "weights", "model", "fork":
        caffe.Net("deploy.prototxt", caffe.TEST).save(f"{name}.caffemodel")
    for name, case in {"ssd": "forks/ssd_network", "rcnn": "forks/faster_rcnn_network", "old": "legacy/v1"}.items():
        with np.load(ROOT / "tests" / "conformance" / f"{case}.npz") as archive:
            for kind in "prototxt", "caffemodel":
                Path(f"{name}.{kind}").write_bytes(archive[kind].tobytes())
            if name == "rcnn":
                np.save("image.npy", archive["in/data"])
                np.save("info.npy", archive["in/im_info"])
    for name, channels in {"lanes": 1, "waifu2x": 3}.items():
        maps = L.Convolution(L.Input(shape=shape), num_output=channels, kernel_size=3, weight_filler={"type": "xavier"})
        Path(f"{name}.prototxt").write_text(str(caffe.to_proto(maps)))
        caffe.Net(f"{name}.prototxt", caffe.TEST).save(f"{name}.caffemodel")
    points = L.InnerProduct(L.Input(shape=shape), num_output=10, weight_filler={"type": "xavier"})
    Path("face.prototxt").write_text(str(caffe.to_proto(points)))
    caffe.Net("face.prototxt", caffe.TEST).save("face.caffemodel")
    for digit in range(5):
        Path("labelled", str(digit)).mkdir(parents=True)
        shutil.copy(demo.IMAGES[digit], f"labelled/{digit}")
    for path in demo.PROTOTXT, demo.CAFFEMODEL, demo.IMAGES[5]:
        shutil.copy(path, ".")
    write_video("street.mp4", [frame_of(number) for number in range(3)])
    Path("photos").mkdir()
    for name in "cat.jpg", "dog.png", "a.jpg", "b.jpg", "street.jpg", "photo.jpg", "photos/one.jpg":
        Image.radial_gradient("L").convert("RGB").save(name)
    Path("synset_words.txt").write_text("".join(f"n0000000{n} class {n}\n" for n in range(5)))
    Path("script.py").write_text("import caffe")


@pages_with("python")
def test_python_snippets_run_in_order(page, folder, request):
    if page.name == "devices.md":
        request.getfixturevalue("device")
    run_python("\n".join(blocks(page, "python")))


@pages_with("sh", "caffe-lite")
def test_commands_run(page, folder, device):
    lines = re.findall(r"^(?:\w+=\S+ )*caffe-lite (.*)", "\n".join(blocks(page, "sh")), re.MULTILINE)
    for arguments in (shlex.split(line, comments=True) for line in lines):
        if "--check" not in arguments:  # slow, and tested with the devices
            run_python("from caffe_lite.cli import main; main()", *arguments)


def test_the_manuals_cards_can_be_read(tmp_path):
    cards = blocks(ROOT / "docs" / "cards.md", "json")
    assert cards
    for text in cards:
        (tmp_path / "card.json").write_text(text)
        assert read_card(tmp_path / "card.json").scale


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_stub_lists_every_public_name():
    stub = Path(caffe.__file__).with_suffix(".pyi").read_text()
    assert set(re.findall(r" as (\w+)", stub)) == {*caffe._SUBMODULES, *caffe._MODULE_OF, "__version__"}


@pytest.fixture
def reference():
    return runpy.run_path(str(ROOT / "docs" / "generate_api.py"))


def test_the_api_reference_is_current(reference):
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run docs/generate_api.py"


def test_the_api_reference_has_every_name_at_the_top(reference):
    elsewhere = {"TEST", "TRAIN", "params", *caffe._HOMES["compat.training"]}
    assert set(reference["PUBLIC"]["caffe_lite"].split()) == set(caffe._MODULE_OF) - elsewhere


def test_the_api_reference_has_the_function_of_every_command(reference):
    functions = re.findall(r"\| `(\w+)\.(\w+)` \|$", (ROOT / "docs" / "commands.md").read_text("utf-8"), re.MULTILINE)
    assert functions
    for module, name in functions:
        assert f"**`{name}(" in reference["page"]().split(f"## `caffe_lite.tools.{module}`")[1]


def test_the_page_of_operations_has_every_one():
    page = (ROOT / "docs" / "operations.md").read_text("utf-8")
    assert [name for name in caffe.ops.__all__ if not re.search(rf"`{name}[`(]", page)] == []
