"""Writes a card, with the files that it names."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from caffe_lite.errors import CaffeError
from caffe_lite.formats.streams import reading
from caffe_lite.support.files import PathLike, writing
from caffe_lite.tools.cards.keys import VERSION, Card
from caffe_lite.tools.cards.reading import files_named_by, lies_in


def save_card(card: Card, path: PathLike) -> None:
    """Write a card. A file that it names outside that folder is copied into it."""
    folder = Path(path).parent
    keys = {"version": VERSION} | msgspec.to_builtins(card)
    keys |= {key: _name_in(folder, file) for key, file in files_named_by(card).items()}
    with writing(path) as stream:
        stream.write(_spelled(keys).encode(errors="backslashreplace") + b"\n")


def _name_in(folder: Path, file: str) -> str:
    if lies_in(folder, file):
        return Path(os.path.realpath(file)).relative_to(os.path.realpath(folder)).as_posix()
    copy, content = folder / os.path.basename(file), _content_of(file)
    if not os.path.lexists(copy):
        with writing(copy) as stream:
            stream.write(content)
    elif not lies_in(folder, copy) or _content_of(copy) != content:
        raise CaffeError(f"the card needs a copy of {file} beside it, but {copy} is another file")
    return copy.name


def _content_of(file: PathLike) -> bytes:
    with reading(file, "file") as stream:
        return stream.read()


def _spelled(value: Any, indent: str = "") -> str:
    """A line for each key, since people edit it: json would give one to each number."""
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    lines = [f"{indent}  {json.dumps(key)}: {_spelled(item, indent + '  ')}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
