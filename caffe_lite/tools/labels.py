"""The names of classes, from the files that models come with."""

import ast
import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from caffe_lite import formats
from caffe_lite.errors import CaffeError
from caffe_lite.formats.prototxt import parse_prototxt
from caffe_lite.proto.caffe_pb2 import LabelMap
from caffe_lite.support.files import PathLike

Labels = dict[int, str]

_MOST_TITLE_ROWS = 10
_GAP = r"(?:\s*[:,;=|\t]\s*|[.)]?\s+)"
_INDEX_FIRST = re.compile(rf'"?(?P<index>\d{{1,9}})"?{_GAP}(?P<name>\S.*)')
_INDEX_LAST = re.compile(r'(?P<name>.*[^\s:,;=])[\s:,;=]{1,20}"?(?P<index>\d{1,9})"?')
_SYNSET = re.compile(rf"n\d{{8}}{_GAP}(?=\S)")
_LABEL_MAP = re.compile(r"^\s*item\s*:?\s*\{", re.MULTILINE)
_NAME_HEADINGS = [re.compile(heading, re.IGNORECASE) for heading in ("display.?name", r"(\w+ ?)?name", "label|class")]
_BACKGROUND = re.compile(r"[\W_]*(back.?ground|bg|none.*|void|unlabell?ed|unknown|n/a|\?+)[\W_]*", re.IGNORECASE)
_COLOUR = r'[("\[]?(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:[\s,;]+|\b)){3}'
_COLOURED = [  # a name with red, green and blue, and perhaps alpha, after it or before it
    re.compile(rf'(?P<name>.*?[^\W\d].*?)[\s:,;=]+{_COLOUR}(?:0|255)[)"\]]?[\s:,;]*'),
    re.compile(rf'(?P<name>.*?[^\W\d].*?)[\s:,;=]+{_COLOUR}[)"\]]?[\s:,;]*'),
    re.compile(rf'{_COLOUR}[)"\]]?[\s:,;=]*(?P<name>.*[^\W\d].*)'),
]
_COLOUR_HEADING = re.compile(r"\b(r\W+g\W+b|red\W+green\W+blue|rgb|colou?r)\W*(a|alpha)?\W*$", re.IGNORECASE)
_LONGEST_COLOURED_LINE = 200  # longer ones would take those patterns too long
_QUOTED = re.compile(r"""(["'])(.*)\1,?""")


def read_labels(
    path: PathLike, classes: int | None = None, background: int | None = None, *, encoding: str | None = None
) -> Labels:
    """Names by class number, from one name a line, numbered or synset lines, a table, JSON, Python or a labelmap.

    With the number of `classes`, a file that does not fit is refused. It may leave out the `background` class.
    """
    lines = formats.read_lines(path, encoding)
    try:
        parsed = _parse([line.strip() for line in lines])
        if isinstance(parsed, list) and classes != 1:
            parsed = _split_if_one_line(parsed, ";," if classes else ";")
        if not any(parsed.values() if isinstance(parsed, dict) else parsed):
            raise CaffeError("there are no labels in it")
        if isinstance(parsed, dict):
            labels = _by_number(parsed, classes, background)
        else:
            labels = in_order(parsed, classes, background)
    except CaffeError as error:
        raise CaffeError(f"{path}: {error}") from None
    return {index: _tidy(name) for index, name in labels.items() if name}


def _parse(lines: list[str]) -> Labels | list[str]:
    text = "\n".join(lines).strip()
    if _LABEL_MAP.search(text):
        items = parse_prototxt("\n".join(lines) + "\n", LabelMap()).item
        return _unique((item.label, item.display_name or item.name) for item in items)
    if text.startswith(("{", "[")):
        for read in json.loads, ast.literal_eval:
            try:
                return _from_literal(read(text))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        if not re.match(r"\[[^\"'\n]*\]\n", text):  # a first name such as [blank]
            raise CaffeError("it starts like JSON, but is not a list or a table of names")
    filled = [line for line in lines if line.strip(",;")]
    if names := _without_colours(filled):
        return _numbered(names) or names
    return _from_table(filled) or _numbered(filled) or _numbered(filled[1:], after_heading=True) or lines


def _without_colours(lines: Sequence[str]) -> list[str] | None:
    """The rest of each row of a colour table. Comments, titles and a heading may lead."""
    if max(map(len, lines), default=0) > _LONGEST_COLOURED_LINE:
        return None
    rows = [line for line in lines if not line.startswith("#")]
    headings = [number for number, row in enumerate(rows[:_MOST_TITLE_ROWS], 1) if _COLOUR_HEADING.search(row)]
    rows = rows[max(headings, default=0) :]
    for pattern in _COLOURED:
        matches = [match for row in rows if (match := pattern.fullmatch(row))]
        if len(matches) == len(rows) > 1:
            return [match["name"] for match in matches]
    return None


def _split_if_one_line(lines: list[str], separators: str) -> list[str]:
    filled = [line for line in lines if line]
    for separator in separators:
        if len(filled) == 1 and separator in filled[0]:
            return [name.strip() for name in next(csv.reader(filled, delimiter=separator, skipinitialspace=True))]
    return lines


def _from_table(lines: Sequence[str]) -> Labels | None:
    """A spreadsheet's rows under a heading such as "name", numbered by a column of whole numbers. Titles may lead."""
    ended = [line + "\n" for line in lines]  # a quoted cell may span lines
    for delimiter in ",;\t":
        try:
            rows = [[cell.strip() for cell in row] for row in csv.reader(ended, delimiter=delimiter)]
        except csv.Error:
            continue
        for start, headings in enumerate(rows[:_MOST_TITLE_ROWS], 1):
            columns = list(zip(headings, zip(*rows[start:])))
            numbers = [cells for _, cells in columns if all(re.fullmatch(r"\d{1,9}(\.0)?", cell) for cell in cells)]
            names = [c for pattern in _NAME_HEADINGS for h, c in columns if pattern.fullmatch(h) and c not in numbers]
            if numbers and names:
                return _unique(zip((int(float(cell)) for cell in numbers[0]), names[0]))
    return None


def _from_literal(value: Any) -> Labels | list[str]:
    if isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), dict | list):
        value = value if str(next(iter(value))).isdecimal() else inner  # such as {"labels": [...]}
    if isinstance(value, list | tuple):
        return [_literal_name(item) for item in value]
    if not isinstance(value, dict):
        raise TypeError
    if all(isinstance(item, int) for item in value.values()):
        return _unique((index, str(name)) for name, index in value.items())
    return _unique((int(index), _literal_name(item)) for index, item in value.items())


def _literal_name(item: Any) -> str:
    item = item[-1] if item and isinstance(item, list | tuple) else item  # such as ["n01440764", "tench"]
    if not isinstance(item, str | int | float):
        raise TypeError
    return str(item)


def _numbered(lines: Sequence[str], after_heading: bool = False) -> Labels | None:
    """None unless the numbers look like those of classes, and not like parts of names such as "30 km/h"."""
    for pattern in _INDEX_FIRST, _INDEX_LAST:
        matches = [match for line in lines if (match := pattern.fullmatch(line))]
        numbers, names = [int(match["index"]) for match in matches], {match["name"] for match in matches}
        all_match = len(matches) == len(lines) > after_heading
        if all_match and min(numbers) <= 1 and max(numbers) < 2 * len(lines) and 2 * len(names) > len(lines):
            return _unique(zip(numbers, (match["name"] for match in matches)))
    return None


def _unique(pairs: Iterable[tuple[int, str]]) -> Labels:
    labels: Labels = {}
    for index, name in pairs:
        if labels.setdefault(index, name) != name:
            raise CaffeError(f'class {index} is both "{labels[index]}" and "{name}"')
    return labels


def by_class(labels: Mapping[int, str], classes: int, background: int | None) -> Labels:
    """A list that numbers all the classes but the background, from 0 or from 1, gets the net's own numbers."""
    first = min(labels, default=0)
    is_in_a_row = first in (0, 1) and sorted(labels) == list(range(first, first + len(labels)))
    if background is None or len(labels) != classes - 1 or not is_in_a_row or _names_background(labels, background):
        return dict(labels)
    numbers = [number for number in range(classes) if number != background]
    return dict(zip(numbers, (labels[number] for number in sorted(labels))))


def _names_background(labels: Mapping[int, str], background: int) -> bool:
    return bool(_BACKGROUND.fullmatch(_tidy(labels.get(background, ""))))


def _by_number(labels: Labels, classes: int | None, background: int | None) -> Labels:
    if classes is None:
        return labels
    if len(labels) == classes == max(labels) and min(labels) == 1:
        return {index - 1: name for index, name in labels.items()}
    labels = by_class(labels, classes, background)
    if min(labels) < 0 or max(labels) >= classes:
        raise CaffeError(f"the labels are numbered {min(labels)} to {max(labels)}, but the net has {classes} classes")
    if background in labels and len(labels) < classes and not _names_background(labels, background):
        raise CaffeError(
            f'class {background} is the net\'s background, but the list calls it "{_tidy(labels[background])}", so '
            f"every name might be off by one: list all the other {classes - 1} classes, or number them as the net does"
        )
    return labels


def in_order(names: list[str], classes: int | None, background: int | None) -> Labels:
    if len(names) != classes:  # otherwise a blank line is a class without a name
        names = [name for name in names if name]
    if background is not None and len(names) + 1 == classes:
        names.insert(background, "background")
    if classes not in (None, len(names)):
        raise CaffeError(f"expected a label for each of the net's {classes} classes, found {len(names)}")
    return dict(enumerate(names))


def _tidy(name: str) -> str:
    """Without a WordNet number in front, or quotes around it."""
    name = " ".join(name.split())
    if synset := _SYNSET.match(name):
        name = name[synset.end() :]
    quoted = _QUOTED.fullmatch(name)
    return quoted[2].replace('""', '"') if quoted else name
