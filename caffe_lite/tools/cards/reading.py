"""Finds a card, and checks what people have typed into it."""

import functools
import json
import math
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, get_args

import msgspec

from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.formats import CardFile
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike, native_path
from caffe_lite.support.numbers import parse_numbers
from caffe_lite.tools.cards.keys import VERSION, Card, Output
from caffe_lite.tools.preprocessing import OWN

_OUTPUTS = {output().kind: output for output in get_args(Output)}
_UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*?)`( - at .*)?", re.DOTALL)
_WRONG_VALUE = re.compile(r"(.*) - at `\$\.(.*)`", re.DOTALL)
_CHOICES = {
    "channels": "bgr, rgb or gray",
    "interpolation": "bilinear, area, bicubic or nearest",
    "output.order": "xyxy or xxyy",
}


def card_of(net: Net) -> Card:
    """The card beside the file that the net's weights came from. It is empty if there is none."""
    file = net.internals.wiring.card_file
    return (file and card_in(file)) or Card()


def card_beside(weights: PathLike) -> Card | None:
    """That of `NAME.caffemodel` is `NAME.card.json`. None if there is no such file."""
    return card_in(CardFile.beside(weights))


def read_card(path: PathLike) -> Card:
    """The card in a file of any name. A wrong key or value raises CaffeError."""
    return card_in(CardFile.named(path)) or Card()


def card_in(file: CardFile) -> Card | None:
    content = file.read()
    if content is None:
        return None
    try:
        return _with_whole_paths(_parse(content), file.folder)
    except CaffeError as error:
        raise CaffeError(f"{file.path}: {error}") from None


@functools.lru_cache(maxsize=16)  # a server asks for every request
def _parse(content: bytes) -> Card:
    try:
        keys = json.loads(content, object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise CaffeError(f"the card is not JSON in Unicode: {error}") from None
    if not isinstance(keys, dict):
        raise CaffeError('a card is a JSON object, such as {"version": 1, "mean": [104, 117, 123]}')
    _check_version(keys.pop("version", None))
    _check_kind(keys.get("output"))
    keys |= {key: _numbers_of(key, keys[key]) for key in ("mean", "scale") if key in keys}
    if isinstance(keys.get("channels"), str):
        keys["channels"] = keys["channels"].lower().replace("grey", "gray")
    try:
        return msgspec.convert(keys, Card)
    except msgspec.ValidationError as error:
        raise CaffeError(_explained(str(error), keys)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise CaffeError(f'the key "{key}" is given {count} times')
    return dict(pairs)


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise CaffeError(f"expected finite numbers, found {text}")
    return float(text)


def _check_version(version: object) -> None:
    if version is None:
        raise CaffeError(f'the card has no version: add "version": {VERSION}')
    if version != VERSION:
        raise CaffeError(f"the card's version is {json.dumps(version)}, and this caffe_lite reads version {VERSION}")


def _check_kind(output: object) -> None:
    if isinstance(output, dict) and str(output.get("kind")) not in _OUTPUTS:
        found = json.dumps(output["kind"]) if "kind" in output else "none"
        raise CaffeError(f'"output" needs a "kind", one of {", ".join(_OUTPUTS)}; found {found}')


def _numbers_of(key: str, value: object) -> object:
    """JSON has no quotients, so "1/255" is text, as in a flag."""
    if not isinstance(value, str) or value == OWN:
        return value
    try:
        numbers = parse_numbers(value)
    except ValueError:
        if key == "mean":  # it names a file
            return value
        raise CaffeError(
            f'"{key}": expected numbers, a quotient such as "1/255", or "{OWN}"; found "{value}"'
        ) from None
    return numbers if len(numbers) > 1 else numbers[0]


def _explained(problem: str, keys: dict[str, Any]) -> str:
    if unknown := _UNKNOWN_KEY.fullmatch(problem):
        key, is_in_output = unknown[1], bool(unknown[2])
        known = (_OUTPUTS[keys["output"]["kind"]] if is_in_output else Card).__struct_fields__
        advice = did_you_mean(key, known) or f"; the keys are {', '.join(known)}"
        owner = '"output"' if is_in_output else "a card"
        return f'{owner} has no key "{key}"{advice}'
    if wrong := _WRONG_VALUE.fullmatch(problem):
        reason, key = wrong.groups()
        return f'"{key}": expected {_CHOICES[key]}' if key in _CHOICES else f'"{key}": {reason.replace("`", "")}'
    return problem


def _with_whole_paths(card: Card, folder: Path) -> Card:
    files = {key: _path_in(folder, key, name) for key, name in files_named_by(card).items()}
    return msgspec.structs.replace(card, **files)


def files_named_by(card: Card) -> dict[str, str]:
    """By key."""
    values = {"mean": None if card.mean == OWN else card.mean, "labels": card.labels}
    return {key: value for key, value in values.items() if isinstance(value, str)}


def _path_in(folder: Path, key: str, name: str) -> str:
    """A stranger's card must not have any other of the user's files read, and shown as labels."""
    path = folder / native_path(name).replace("\\", "/")
    if not lies_in(folder, path):
        raise CaffeError(f'"{key}" names "{name}", but a card\'s files lie in its own folder or below')
    if not path.is_file():
        raise CaffeError(f'"{key}" names "{name}", but there is no such file beside the card')
    return os.fspath(path)


def lies_in(folder: PathLike, path: PathLike) -> bool:
    """With links followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
