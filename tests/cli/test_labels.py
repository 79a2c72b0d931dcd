from pathlib import Path

import pytest

from caffe_lite import CaffeError, demo
from caffe_lite.tools.labels import read_labels

NAMES = {0: "tench, Tinca", 1: "café", 2: "great white"}
SHAPES = {
    "plain": "tench, Tinca\ncafé\ngreat white\n",
    "blank lines": "\ntench, Tinca\r\n\r\ncafé \r\ngreat white\r\n\r\n",
    "synset": "n01440764 tench, Tinca\nn01443537 café\nn01484850 great white",
    "index": "0 tench, Tinca\n2 great white\n1 café",
    "index from 1": "1. tench, Tinca\n2. café\n3. great white",
    "index and synset": "0\tn01440764 tench, Tinca\n1\tn01443537 café\n2\tn01484850 great white",
    "index and colon": "0: 'tench, Tinca',\n1: 'café',\n2: 'great white'",
    "index last": "tench, Tinca 0\ncafé 1\ngreat white 2",
    "csv": 'id,name\n0,"tench, Tinca"\n1,café\n2,great white',
    "spreadsheet": "Classes\n\nid;mid;display_name;\n0;/m/a;tench, Tinca;\n1;/m/b;café;\n2;/m/c;great\xa0white;",
    "colours": "tench, Tinca 0 0 0\ncafé 128 64 128\ngreat white 250 170 30",
    "colours after a colon": "# label:color_rgb:parts:actions\ntench, Tinca:0,0,0::\ncafé:1,2,3::\ngreat white:4,5,6::",
    "colours in brackets": "tench, Tinca: (0, 0, 0)\ncafé: (1, 2, 3)\ngreat white: (4, 5, 6)",
    "colours first": "64 128 64\ttench, Tinca\n192 0 128\tcafé\n0 128 192\tgreat white",
    "numbered colours with alpha": "2 great white 9 9 9 255\n0 tench, Tinca 0 0 0 0\n1 café 1 2 3 255",
    "colours with headings": 'name,r,g,b\n"tench, Tinca",2,0,0\ncafé,0,9,9\ngreat white,1,9,9',
    "one line": "tench, Tinca;café; great white;\n",
    "one line with commas": '"tench, Tinca", café, great white',
    "json list": '["tench, Tinca", "caf\\u00e9", "great white"]',
    "json table": '{"0": ["n01440764", "tench, Tinca"], "1": ["n01443537", "café"], "2": "great white"}',
    "json by name": '{"tench, Tinca": 0, "café": 1, "great white": 2}',
    "json wrapped": '{"labels": ["tench, Tinca", "café", "great white"]}',
    "python": "{0: 'tench, Tinca',\n 1: 'café',\n 2: 'great white'}",
    "labelmap": 'item { name: "a" label: 0 display_name: "tench, Tinca" }\n'
    'item { name: "café" label: 1 }\nitem {\n name: "great white"\n label: 2\n}',
}


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments, encoding="utf-8"):
        (tmp_path / "labels").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels", *arguments)

    return read


@pytest.mark.filterwarnings("ignore:.*is not Unicode")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)
def test_usual_shapes(read, text, encoding):
    assert read(text, 3, encoding=encoding) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["20 km/h", "30 km/h", "50 km/h"],
        ["0", "1", "2"],
        ["Boeing 737 800", "Boeing 747 400", "Airbus 320 200"],
        ["a;b", "c", "d"],
        ["(0, 2)", "(4, 6)", "(8, 12)"],
        ["0 - 2", "4 - 6", "8 - 12"],
        ["class 0", "class 1", "class 2"],
        ["[blank]", "#", '"'],
        ["n01440764", "n01443537", "n01484850"],
    ],
)
def test_names_that_look_like_something_else(read, names):
    assert read("\n".join(names), 3) == dict(enumerate(names))


def test_a_detector_may_leave_out_its_background(read):
    assert read("cat\ndog", 3, 0) == {0: "background", 1: "cat", 2: "dog"}
    assert read("1 cat\n2 dog", 3, 0) == {1: "cat", 2: "dog"}


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "no labels"),
        ("id,name\n0,\n1,\n2,", "no labels"),
        ("a\nb", "3 classes, found 2"),
        ("0 a\n1 b\n2 c\n3 d", "numbered 0 to 3"),
        ("0 a\n1 b\n1 c", 'both "b" and "c"'),
        ('["a", "b"', "JSON"),
        ('{"a": null}', "JSON"),
        ("item { nom: 1 }", "line 1"),
    ],
)
def test_files_that_do_not_fit(read, text, words):
    with pytest.raises(CaffeError, match=words):
        read(text, 3)


def test_the_encoding_flag_settles_a_guess(cli, digits):
    names = "zero", "jeden", "dwa", "trzy", "cztery", "pięć", "sześć", "siedem", "osiem", "dziewięć"
    Path("labels.txt").write_bytes("\r\n".join(names).encode("cp1250"))
    arguments = "classify", *digits, demo.IMAGES[5], "--scale", "1/255", "--labels", "labels.txt", "-k", 1
    assert "--encoding" in cli(*arguments).stderr
    settled = cli(*arguments, "--encoding", "cp1250")
    assert "pięć" in settled.stdout and not settled.stderr


@pytest.mark.parametrize(
    "text, background, expected",
    [
        ("0 person\n1 bicycle\n2 car", 0, {1: "person", 2: "bicycle", 3: "car"}),
        ('{"person": 0, "bicycle": 1, "car": 2}', 0, {1: "person", 2: "bicycle", 3: "car"}),
        ("1 person\n2 bicycle\n3 car", 0, {1: "person", 2: "bicycle", 3: "car"}),
        ("1 person\n2 bicycle\n3 car", 3, {0: "person", 1: "bicycle", 2: "car"}),
        ("0 person\n1 bicycle\n2 car", 3, {0: "person", 1: "bicycle", 2: "car"}),
        ("0 fond\n1 person\n2 bicycle\n3 car", 0, {0: "fond", 1: "person", 2: "bicycle", 3: "car"}),
        ("0 __background__\n1 person\n2 bicycle", 0, {0: "__background__", 1: "person", 2: "bicycle"}),
    ],
)
def test_a_numbered_list_may_leave_out_the_background(read, text, background, expected):
    assert read(text, 4, background) == expected


def test_a_partial_list_that_names_the_backgrounds_number_is_refused(read):
    with pytest.raises(CaffeError, match='class 0 is the net\'s background, but the list calls it "person"'):
        read("0 person\n2 car", 5, 0)
