"""A placement as a JSON file that people can read and edit."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from caffe_lite.core.options import PLACEMENT_VARIABLE
from caffe_lite.errors import CaffeError, CaffeWarning, did_you_mean
from caffe_lite.layer import Placement
from caffe_lite.support.files import PathLike, write_json

FORMAT, VERSION = "caffe_lite placement", 1
_SIDES = ("cpu", "opencl")


class _OfAnotherNet(CaffeError):
    pass


def write_placement(path: PathLike, net_name: str, placements: Mapping[str, Placement]) -> None:
    from caffe_lite.formats.targets import PLACEMENT, check_target  # which no net needs in order to start

    check_target(path, PLACEMENT)
    sides = {name: placement.backend for name, placement in placements.items()}
    write_json(path, {"format": FORMAT, "version": VERSION, "net": net_name, "layers": sides})


def read_placement(path: PathLike, layer_names: Sequence[str]) -> dict[str, str]:
    """Sides by layer name."""
    try:
        return _sides(json.loads(Path(path).read_bytes()), layer_names)
    except OSError as error:
        raise CaffeError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise CaffeError(f"{os.fspath(path)}: a placement is a JSON file, and this is not: {error}") from None
    except CaffeError as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None


def placement_from_variable(layer_names: Sequence[str]) -> dict[str, str]:
    """Empty without the variable. A script may have several nets, so one that it does not fit is only warned of."""
    path = os.environ.get(PLACEMENT_VARIABLE)
    try:
        return read_placement(path, layer_names) if path else {}
    except _OfAnotherNet:
        warnings.warn(
            f"the placement {path} names layers that this net lacks, and is not used", CaffeWarning, stacklevel=4
        )
        return {}


def _sides(content: object, layer_names: Sequence[str]) -> dict[str, str]:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise CaffeError(f'expected a JSON object with "format": "{FORMAT}"')
    if content.get("version") != VERSION:
        raise CaffeError(f"expected version {VERSION} of the format, found {content.get('version')!r}")
    sides = content.get("layers")
    if not isinstance(sides, dict):
        raise CaffeError('expected "layers" to give a side for each name')
    for name, side in sides.items():
        if name not in layer_names:
            raise _OfAnotherNet(
                f'the net has no layer "{name}". Its layers are {", ".join(layer_names)}'
                f"{did_you_mean(name, layer_names)}"
            )
        if side not in _SIDES:
            raise CaffeError(f'the side of layer "{name}" must be {" or ".join(_SIDES)}; found {side!r}')
    return sides
