"""A placement as a JSON file that people can read and edit."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from caffe_lite.core.calibration import Calibration
from caffe_lite.core.options import PLACEMENT_VARIABLE, PRECISIONS, one_of
from caffe_lite.errors import CaffeError, CaffeWarning, did_you_mean
from caffe_lite.support.files import PathLike, write_json

FORMAT, VERSION = "caffe_lite placement", 2
_SIDES = ("cpu", "opencl")


class SavedPlacement(NamedTuple):
    """By layer name."""

    sides: Mapping[str, str]
    precisions: Mapping[str, str]  # a layer without one follows its net
    calibration: Calibration | None = None


class _OfAnotherNet(CaffeError):
    pass


def write_placement(path: PathLike, net_name: str, placement: SavedPlacement) -> None:
    from caffe_lite.formats.targets import PLACEMENT, check_target  # which no net needs in order to start

    check_target(path, PLACEMENT)
    layers = {name: {"side": side} for name, side in placement.sides.items()}
    for name, precision in placement.precisions.items():
        layers[name]["precision"] = precision
    content = {"format": FORMAT, "version": VERSION, "net": net_name, "layers": layers}
    write_json(path, content | ({"int8": placement.calibration.to_json()} if placement.calibration else {}))


def read_placement(path: PathLike, layer_names: Sequence[str]) -> SavedPlacement:
    try:
        return _placement(json.loads(Path(path).read_bytes()), layer_names)
    except OSError as error:
        raise CaffeError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise CaffeError(f"{os.fspath(path)}: a placement is a JSON file, and this is not: {error}") from None
    except CaffeError as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None


def placement_from_variable(layer_names: Sequence[str]) -> SavedPlacement | None:
    """None without the variable. A script may have several nets, so one that it does not fit is only warned of."""
    path = os.environ.get(PLACEMENT_VARIABLE)
    try:
        return read_placement(path, layer_names) if path else None
    except _OfAnotherNet:
        warnings.warn(
            f"the placement {path} names layers that this net lacks, and is not used", CaffeWarning, stacklevel=4
        )
        return None


def _placement(content: object, layer_names: Sequence[str]) -> SavedPlacement:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise CaffeError(f'expected a JSON object with "format": "{FORMAT}"')
    if content.get("version") not in range(1, VERSION + 1):
        raise CaffeError(f"expected version 1 or {VERSION} of the format, found {content.get('version')!r}")
    layers = content.get("layers")
    if not isinstance(layers, dict):
        raise CaffeError('expected "layers" to give a side for each name')
    sides: dict[str, Any] = {}
    precisions = {}
    for name, entry in layers.items():
        if name not in layer_names:
            raise _OfAnotherNet(
                f'the net has no layer "{name}". Its layers are {", ".join(layer_names)}'
                f"{did_you_mean(name, layer_names)}"
            )
        fields = entry if isinstance(entry, dict) else {"side": entry}  # version 1 has the side alone
        if unknown := sorted(fields.keys() - {"side", "precision"}):
            raise CaffeError(f'layer "{name}" may have a "side" and a "precision"; found "{unknown[0]}"')
        sides[name] = fields.get("side")
        if sides[name] not in _SIDES:
            raise CaffeError(f'the side of layer "{name}" must be {" or ".join(_SIDES)}; found {sides[name]!r}')
        if fields.get("precision") is not None:
            precisions[name] = one_of(PRECISIONS, fields["precision"], f'the precision of layer "{name}"')
    return SavedPlacement(sides, precisions, Calibration.from_json(content["int8"]) if "int8" in content else None)
