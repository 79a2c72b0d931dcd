"""Launches of the kernels whose operands have any strides: formulas and reductions."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from caffe_lite.acl.opencl.formulas import statements
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.sources import Source, source
from caffe_lite.acl.opencl.variant import Variant
from caffe_lite.backend.tensor import Tensor, merge_axes
from caffe_lite.ops.formula import Steps
from caffe_lite.support.shapes import ceil_div

_LOOPS = 8  # in loops.h
_PATCH, _STRIDED_LENGTH = 4096, 256  # values for one item on a CPU; a transposed row must stay in the cache
_FULL_GPU = 1 << 15  # work-items


@functools.cache
def _formula_source(steps: Steps, operands: int, numbers: int) -> Source:
    parameters = [f", INPUT(x{i}), int8 x{i}_steps" for i in range(operands)]
    parameters += [f", float number{i}" for i in range(numbers)]
    lines = statements(steps, "OPERAND(x{})".format, "number{}".format)
    return source("elementwise", PARAMETERS="".join(parameters), FORMULA="\n".join(lines))


def _nests(operands: dict[str, Tensor], swap_short: bool) -> Iterator[tuple[list[int], dict[str, Any]]]:
    """Loop sizes, the innermost first, with each operand and its steps. More than one if loops.h has too few."""
    out = operands["y"]
    sizes, strides = merge_axes(out.shape, [x.strides for x in operands.values()], out.order)
    loops = list(zip(sizes, *strides))[::-1]
    loops += [(1,) * (len(operands) + 1)] * (2 - len(loops))
    if swap_short and loops[0][0] < 4 and loops[1][0] > loops[0][0]:  # gathering along the next axis is faster
        loops[:2] = loops[1], loops[0]
    (inner, *steps), outer = zip(*loops[:_LOOPS]), loops[_LOOPS:]
    for position in itertools.product(*(range(loop[0]) for loop in outer)):
        arguments: dict[str, Any] = {}
        for number, (name, x) in enumerate(operands.items()):
            offset = x.offset + sum(index * loop[number + 1] for index, loop in zip(position, outer))
            arguments |= {name: Tensor(x.buffer, x.shape, x.strides, offset), f"{name}_steps": steps[number]}
        yield list(inner), arguments


def elementwise(
    variant: Variant, steps: Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor
) -> Iterator[Launch]:
    kernel = _formula_source(steps, len(operands), len(numbers))
    named = {"y": out} | {f"x{i}": x for i, x in enumerate(operands)}
    for (length, rows, *others), arguments in _nests(named, not variant.is_gpu):
        if variant.is_gpu:
            patch_length, patch_rows = 1, 1
        else:
            strided = any(arguments[f"{name}_steps"][0] not in (0, 1) for name in named)
            patch_length = min(length, _STRIDED_LENGTH if strided else _PATCH)
            patch_rows = _PATCH // patch_length
        sizes = [ceil_div(length, patch_length), ceil_div(rows, patch_rows), *others]
        arguments |= {"sizes": sizes, "length": length, "rows": rows}
        arguments |= {"patch_length": patch_length, "patch_rows": patch_rows}
        arguments |= {f"number{i}": number for i, number in enumerate(numbers)}
        defines = {"LANES": 1 if variant.is_gpu else variant.lanes, "RAGGED": True}
        yield Launch(kernel, math.prod(sizes), arguments, defines, variant.group)


def reduce(variant: Variant, maximum: bool, x: Tensor, out: Tensor, factor: float) -> Iterator[Launch]:
    count, stride, lanes = x.shape[-1], x.strides[-1], 1 if variant.is_gpu else variant.lanes
    fills_a_team = count >= 64 and (stride == 1 or out.count < _FULL_GPU)
    along = fills_a_team if variant.is_gpu else stride == 1 and count >= lanes
    team = variant.group if along else 1
    defines = {"LANES": lanes, "RAGGED": True, "MAXIMUM": maximum, "ALONG": along, "TEAM": team}
    starts = Tensor(x.buffer, out.shape, x.strides[:-1], x.offset)
    for (length, *others), arguments in _nests({"y": out, "x": starts}, not variant.is_gpu):
        sizes = [length if along else ceil_div(length, lanes), *others]
        arguments |= {"sizes": sizes, "length": length, "count": count, "stride": stride, "factor": factor}
        yield Launch(source("reduce"), math.prod(sizes), arguments, defines, variant.group, team=along)
