"""Scores equal the reference libraries', from each form that labelled pictures come in."""

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import convolution, layer, source

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.tools.detection import detect
from caffe_lite.tools.evaluation import evaluate

WORDS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905


def test_a_folder_for_each_class(cli, digits, labelled_digits):
    assert cli.json("evaluate", *digits, labelled_digits)["top1"] == 1
    shutil.copy(demo.IMAGES[9], labelled_digits / "4")
    shutil.copy(demo.IMAGES[9], labelled_digits / "9" / "again.png")
    found = cli.json("evaluate", *digits, labelled_digits, "-o", "confusions.png")
    assert (found["pictures"], found["top1"]) == (12, 11 / 12)
    assert {"truth": 4, "answer": 9, "total": 1} in found["confusions"]
    assert found["classes"][4] == {"number": 4, "label": None, "total": 2, "score": 0.5}
    red, _, blue = np.asarray(Image.open("confusions.png"), int).transpose(2, 0, 1)
    (rows, columns), right = np.nonzero(red > blue + 50), blue > red + 50
    assert columns.min() > rows.max() and 8 < right.sum() / len(rows) < 12
    assert "91.67%" in cli("evaluate", *digits, labelled_digits).stdout


def test_a_picture_in_no_folder_does_not_count(cli, digits, labelled_digits):
    cli("evaluate", *digits, labelled_digits, "-o", labelled_digits / "confusions.png")
    done = cli("evaluate", *digits, labelled_digits, "--json")
    assert json.loads(done.stdout)["pictures"] == 10 and "1 picture(s) are in no" in done.stderr
    assert "a folder for each class" in cli.error("evaluate", *digits, labelled_digits / "0")
    assert "folder is missing" in cli.error("evaluate", *digits, labelled_digits, "-o", "none/a.png")


def test_top_five_from_caffes_list(cli, digits):
    ranked = cli.json("classify", *digits, demo.IMAGES[3], "--top", 10)[0]["classes"]
    Path("sub folder").mkdir()
    shutil.copy(demo.IMAGES[3], "sub folder/a 3.png")
    lines = [f"sub folder\\a 3.png {guess['number']}\r\n" for guess in ranked[:8]]
    Path("list.txt").write_bytes("".join([*lines, "\r\n"]).encode("utf-16"))
    found = cli.json("evaluate", *digits, "list.txt")
    assert (found["top1"], found["top5"]) == (1 / 8, 5 / 8)
    Path("table.csv").write_text("file,label\na 3.png,3\n")
    assert cli.json("evaluate", *digits, "table.csv", "--images", "sub folder")["top1"] == 1
    assert "--images" in cli.error("evaluate", *digits, "table.csv")


def test_folders_are_matched_to_the_labels(cli, digits, labelled_digits):
    for digit, word in enumerate(WORDS):
        (labelled_digits / str(digit)).rename(labelled_digits / word.title())
    Path("words.txt").write_text("\n".join(WORDS))
    assert cli.json("evaluate", *digits, labelled_digits, "--labels", "words.txt")["top1"] == 1
    assert "in the net's order" in cli("evaluate", *digits, labelled_digits).stderr
    shutil.rmtree(labelled_digits / "Two")
    assert cli.json("evaluate", *digits, labelled_digits, "--labels", "words.txt")["pictures"] == 9
    assert "--labels" in cli.error("evaluate", *digits, labelled_digits)
    (labelled_digits / "Six").rename(labelled_digits / "Sechs")
    assert '"Sechs"' in cli.error("evaluate", *digits, labelled_digits, "--labels", "words.txt")


@pytest.mark.parametrize(
    "text, words", [("a.png 10", "0 to 9, not 10"), ("a.png 1\nb.png", "line 2"), ("a.png -1", "not -1"), ("", "none")]
)
def test_a_wrong_list(cli, digits, text, words):
    Path("list.txt").write_text(text)
    assert words in cli.error("evaluate", *digits, "list.txt")


def test_a_damaged_picture_costs_only_itself(cli, digits, labelled_digits):
    (labelled_digits / "0" / "cut.png").write_bytes(demo.IMAGES[0].read_bytes()[:60])
    done = cli("evaluate", *digits, labelled_digits, "--json", status=1)
    assert "cut.png" in done.stderr
    assert {"pictures": 10, "unreadable": 1, "top1": 1}.items() <= json.loads(done.stdout).items()


def test_the_confusions_replace_no_labelled_picture(cli, digits, labelled_digits):
    assert "would be lost" in cli.error("evaluate", *digits, labelled_digits, "-o", labelled_digits / "3/digit_3.png")


def test_against_other_flags(cli, digits, labelled_digits):
    turned = cli.json("classify", *digits, labelled_digits, "--transpose")
    wrong = [each["input"] for digit, each in enumerate(turned) if each["classes"][0]["number"] != digit]
    found = cli.json("evaluate", *digits, labelled_digits, "--against", "--transpose")
    assert wrong and [each["path"] for each in found["parted"]] == wrong
    assert (found["top1"], found["against"]["top1"]) == (1, pytest.approx(1 - len(wrong) / 10))
    assert Path(wrong[0]).name in cli("evaluate", *digits, labelled_digits, "--against", "--transpose").stdout
    cli("quantize", *digits, labelled_digits, "-o", "int8.json")
    found = cli.json("evaluate", *digits, labelled_digits, "--transpose", "--against", "--placement int8.json")
    assert found["top1"] < 1 and found["against"]["top1"] < 1
    assert "in --against" in cli.error("evaluate", *digits, labelled_digits, "--against", "--nonsense", status=2)


def test_memory_does_not_grow_with_the_pictures(digits, tmp_path):
    net, peaks = caffe.Net(*digits, caffe.TEST), []
    for count in 200, 200, 1500:
        (tmp_path / "list.txt").write_text(f"{demo.IMAGES[1]} 1\n" * count)
        tracemalloc.start()
        assert evaluate(net, tmp_path / "list.txt").pictures == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 300_000


@pytest.fixture
def scene(cli, model, card, rng):
    """A seeded detector, and annotations that are some of its own boxes, moved, and some that it lacks."""
    caffe.set_random_seed(0)
    files = model(source("x", (1, 3, 32, 32)), convolution("x", "y", 16, 5, stride=8))
    output = {"kind": "yolo", "strides": [8], "anchors": [[8, 14]]}
    card(files, mean=128, scale=1 / 64, output=output, labels=["ant", "bee", "cow"])
    net, annotations, results = caffe.Net(*files, caffe.TEST), [], []
    Path("images").mkdir()
    for picture in range(6):
        Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8)).resize((96, 64), 0).save(f"images/{picture}.png")
        for rank, found in enumerate(detect(net, f"images/{picture}.png", threshold=0.001)):
            left, top, right, bottom = found.box
            box = {
                "image_id": picture,
                "category_id": 7 - 2 * found.number,
                "bbox": [left, top, right - left, bottom - top],
            }
            results.append(box | {"score": found.score})
            if picture and rank < 20 and rng.random() < 0.4:
                moved = np.abs(box["bbox"] + rng.normal(0, 2, 4)).tolist()
                annotations.append(box | {"id": len(annotations) + 1, "bbox": moved, "area": 9, "iscrowd": 0})
    pictures = [{"id": picture, "file_name": f"{picture}.png"} for picture in range(6)]
    categories = [{"id": 7 - 2 * number, "name": name} for number, name in enumerate(["Ant", "bee", "cow"])]
    return files, {"info": {}, "images": pictures, "annotations": annotations, "categories": categories}, results


def by_pycocotools(coco, results):
    Path("truth.json").write_text(json.dumps(coco))
    truth = COCO("truth.json")
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert 0.05 < evaluation.stats[0] < evaluation.stats[1] < 0.95
    return pytest.approx(evaluation.stats[:3].tolist())


def test_map_from_coco(cli, scene):
    files, coco, results = scene
    coco["annotations"][0]["iscrowd"] = 1
    expected = by_pycocotools(coco, results)
    found = cli.json("evaluate", *files, "truth.json", "--against", "--channels rgb")
    assert [found["map"], found["map50"], found["map75"]] == expected
    assert found["against"]["map"] < found["map"] and found["parted"]
    assert "confusions" in cli.error("evaluate", *files, "truth.json", "-o", "out.png")
    del coco["annotations"][0]["bbox"]
    Path("truth.json").write_text(json.dumps(coco))
    assert "bbox" in cli.error("evaluate", *files, "truth.json")


def test_without_labels_cocos_ids_are_the_classes(cli, scene, card):
    files, coco, results = scene
    for each in *coco["annotations"], *results:
        each["category_id"] = (7 - each["category_id"]) // 2
    coco["annotations"] = [each for each in coco["annotations"] if each["category_id"] != 1]
    coco["categories"] = [{"id": 0, "name": "ant"}, {"id": 2, "name": "cow"}]
    expected = by_pycocotools(coco, results)
    keys = json.loads(files[1].with_suffix(".card.json").read_text())
    card(files, **keys | {"labels": None})
    found = cli.json("evaluate", *files, "truth.json")
    assert [found["map"], found["map50"], found["map75"]] == expected


def test_map_from_voc(cli, scene):
    files, coco, results = scene
    names = {category["id"]: category["name"] for category in coco["categories"]}
    Path("Annotations").mkdir()
    Path("images").rename("JPEGImages")
    coco["annotations"][0]["area"] = -1  # which is how pycocotools ignores one
    for picture in range(6):
        objects = ""
        for each in (each for each in coco["annotations"] if each["image_id"] == picture):
            left, top, width, height = each["bbox"]
            edges = {"xmin": left, "ymin": top, "xmax": left + width, "ymax": top + height}
            box = "".join(f"<{edge}>{value}</{edge}>" for edge, value in edges.items())
            fields = f"<name>{names[each['category_id']]}</name><difficult>{int(each['area'] < 0)}</difficult>"
            objects += f"<object>{fields}<bndbox>{box}</bndbox></object>"
        Path(f"Annotations/{picture}.xml").write_text(f"<annotation><filename>old.jpg</filename>{objects}</annotation>")
    Path("ImageSets/Main").mkdir(parents=True)
    Path("ImageSets/Main/test.txt").write_text("0\n1\n2\n3\n4\n5\n")
    expected = by_pycocotools(coco, results)
    for data in ".", "Annotations", "ImageSets/Main/test.txt":
        found = cli.json("evaluate", *files, data)
        assert [found["map"], found["map50"], found["map75"]] == expected
    Path("Annotations/3.xml").write_text("<annotation><object>")
    assert "3.xml" in cli.error("evaluate", *files, ".")


@pytest.fixture
def painted(cli, rng):
    """For `mirror`, whose class is the strongest of blue, green and red: the true classes and its answers."""
    truths, answers = [], []
    Path("images").mkdir(), Path("labels").mkdir()
    for number in range(3):
        pixels = rng.permuted(np.tile(np.uint8([10, 100, 200]), (16, 16, 1)), axis=2)
        answers.append(pixels[..., ::-1].argmax(axis=2))
        truths.append(np.where(rng.random((16, 16)) < 0.3, rng.choice([0, 1, 255], (16, 16)), answers[-1]))
        Image.fromarray(pixels).save(f"images/{number}.bmp")
        labels = Image.fromarray(truths[-1].astype(np.uint8))
        if number:
            labels.putpalette(rng.integers(0, 256, 768).tolist())
        labels.save(f"labels/{number}.png")
    return np.ravel(truths), np.ravel(answers)


def test_iou(cli, mirror, painted):
    metrics = pytest.importorskip("sklearn.metrics")
    truths, answers = (values[painted[0] != 255] for values in painted)
    Path("pairs.txt").write_text("".join(f"/images/{number}.bmp labels/{number}.png\n" for number in range(3)))
    for data in ".", "pairs.txt":
        found = cli.json("evaluate", *mirror, data, "-o", "confusions.png")
        assert found["miou"] == pytest.approx(metrics.jaccard_score(truths, answers, average="macro"))
        assert found["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(truths, answers))
    kept = truths != 1
    found = cli.json("evaluate", *mirror, ".", "--ignore", 1)
    assert found["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(truths[kept], answers[kept]))


def test_the_label_maps_that_segment_saves(cli, mirror, painted):
    cli("segment", *mirror, "images", "-o", "drawn")
    assert cli.json("evaluate", *mirror, "drawn", "--images", "images")["miou"] == 1


def test_a_mask_in_black_and_white(cli, model):
    mask = model(source("x", (1, 1, 4, 4)), layer("Power", "x", "y", power_param={"scale": 1 / 255}))
    for folder, rows in ("images", 2), ("masks", 1):
        Path(folder).mkdir()
        Image.fromarray(np.where(np.indices((4, 4))[0] < rows, 255, 0).astype(np.uint8)).save(f"{folder}/a.png")
    assert [each["score"] for each in cli.json("evaluate", *mask, ".")["classes"]] == [2 / 3, 1 / 2]


@pytest.mark.parametrize(
    "labels, words",
    [
        (Image.new("L", (16, 16), 7), "has the class 7"),
        (Image.new("L", (8, 8)), "has the size"),
        (Image.new("RGB", (16, 16), "red"), "found colours"),
    ],
)
def test_label_maps_that_do_not_fit(cli, mirror, painted, labels, words):
    labels.save("labels/1.png")
    assert words in cli("evaluate", *mirror, ".", status=1).stderr
