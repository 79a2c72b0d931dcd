"""Labelled boxes, from COCO's JSON or from VOC's XML."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import msgspec

from caffe_lite.errors import CaffeError
from caffe_lite.formats.streams import reading
from caffe_lite.tools.evaluation.class_names import numbers_for
from caffe_lite.tools.evaluation.exam import Classed, Data, Example, Examples, lines_of
from caffe_lite.tools.evaluation.pairing import picture_named
from caffe_lite.tools.streaming.files import search
from caffe_lite.tools.streaming.listing import ImageList, locate

_PICTURE_FOLDERS = "JPEGImages", "images", "Images", "imgs", "img", "data", ""


class TrueBox(NamedTuple):
    number: int  # of the class
    box: Sequence[float]  # left, top, width and height
    is_crowd: bool = False  # any number of boxes within it count neither way
    is_difficult: bool = False  # nor does one box that finds it


def box_examples(data: Data, task: Classed) -> Examples:
    path = Path(data.path)
    if path.suffix.lower() == ".json":
        return _from_coco(data.path, data.images, task)
    if path.is_file() or next(search(data.path, _is_xml), None):
        return _from_voc(data, task)
    files = [file for file in search(data.path, lambda file: file.lower().endswith(".json")) if ".card." not in file]
    if len(files) != 1:
        raise CaffeError(f"{path}: expected VOC's .xml files or one .json of COCO's, found {len(files)} .json files")
    return _from_coco(files[0], data.images, task)


def _folders_near(file: str, images: str | None, more: Sequence[str] = ()) -> list[str]:
    """Where the pictures of an annotation file may lie."""
    own = os.path.dirname(file)
    if images:
        return [images]
    return [
        own,
        *(os.path.join(root, name) for root in (own, os.path.join(own, "..")) for name in (*more, *_PICTURE_FOLDERS)),
    ]


class _Picture(msgspec.Struct):
    id: int | str
    file_name: str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool = 0


class _Category(msgspec.Struct):
    id: int
    name: str


class _Coco(msgspec.Struct):
    images: list[_Picture]
    annotations: list[_Annotation]
    categories: list[_Category]


def _from_coco(file: str, images: str | None, task: Classed) -> Examples:
    with reading(file, "annotations") as stream:
        content = stream.read()
        try:
            coco = msgspec.json.decode(content.decode(json.detect_encoding(content)), type=_Coco, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise CaffeError(f"expected COCO's images, annotations and categories: {error}") from None
    names = {category.id: category.name for category in sorted(coco.categories, key=lambda category: category.id)}
    used = {annotation.category_id for annotation in coco.annotations}
    if unlisted := (used - names.keys()) or {each.image_id for each in coco.annotations} - {p.id for p in coco.images}:
        raise CaffeError(f"{file}: an annotation has the category or the image {unlisted.pop()!r}, which is not listed")
    if 0 in names and 0 not in used and len(names) == task.classes + (task.background is None):  # a mere heading
        del names[0]
    numbers = numbers_for(list(names.values()), task, file, may_leave_out=True, ids=list(names))
    boxes = defaultdict(list)
    for annotation in coco.annotations:
        if (number := numbers.get(names[annotation.category_id])) is not None:
            boxes[annotation.image_id].append(TrueBox(number, annotation.bbox, bool(annotation.iscrowd)))
    split = Path(file).stem.rpartition("_")[2]  # instances_val2017.json
    folders = _folders_near(file, images, [split, os.path.join("images", split)])
    # COCO's own order settles which of two equal scores comes first.
    for picture in sorted(coco.images, key=lambda picture: (isinstance(picture.id, str), picture.id)):
        yield Example(os.path.normpath(locate([picture.file_name], "utf-8", folders)), boxes[picture.id])


def _is_xml(path: str) -> bool:
    return path.lower().endswith(".xml")


def _from_voc(data: Data, task: Classed) -> Examples:
    with closing(ImageList(_voc_files(data), order="path")) as files:
        names = {name for file in files for name, _ in _objects_in(_parse(file), file)}
        numbers = numbers_for(sorted(names), task, data.path, may_leave_out=True)
        for file in files:
            root = _parse(file)
            boxes = [box._replace(number=numbers[name]) for name, box in _objects_in(root, file) if name in numbers]
            folders = _folders_near(file, data.images)
            # Files get renamed in pairs, and the name within stays as it was.
            named = (root.findtext("filename") or Path(file).stem).strip()
            picture = picture_named(Path(file).stem, folders) or locate([named], "utf-8", folders)
            yield Example(os.path.normpath(picture), boxes)


def _voc_files(data: Data) -> Iterator[str]:
    """Those in a folder, or those that a list in VOC's ImageSets/Main names."""
    if os.path.isdir(data.path):
        return search(data.path, _is_xml)
    if _is_xml(data.path):
        return iter([data.path])
    folders = [os.path.join(os.path.dirname(data.path), up, "Annotations") for up in ("../..", "..", "")]
    return (locate([line.text.split()[0] + ".xml"], line.encoding, folders) for line in lines_of(data))


def _parse(file: str) -> ElementTree.Element:
    with reading(file, "annotation") as stream:
        try:
            root = ElementTree.parse(stream).getroot()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise CaffeError(f"expected VOC's XML: {error}") from None
        if root.tag != "annotation":
            raise CaffeError(f"expected VOC's <annotation>, found <{root.tag}>")
    return root


def _objects_in(root: ElementTree.Element, file: str) -> Iterator[tuple[str, TrueBox]]:
    for element in root.iterfind("object"):
        name = element.findtext("name", "").strip()
        try:
            edges = [float(element.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")]
        except ValueError:
            edges = [math.nan]
        if not name or not all(map(math.isfinite, edges)):
            raise CaffeError(f"{file}: expected a name, and a bndbox with xmin, ymin, xmax and ymax, in each object")
        (left, right), (top, bottom) = sorted(edges[::2]), sorted(edges[1::2])
        is_difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        yield name, TrueBox(-1, (left, top, right - left, bottom - top), is_difficult=is_difficult)
