"""The end of an epilogue, for one vector of channels at a few pixels: any formula, and the store."""

from functools import partial

from caffe_lite.cpu.kernels.support.control import first_that_holds, loop
from caffe_lite.cpu.kernels.support.epilogue import TAIL_SLOT
from caffe_lite.cpu.kernels.support.functions import Steps, evaluate, number_count
from caffe_lite.cpu.kernels.support.narrow import typed
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Vector, Words


def _store_first(place: Pointer, values: Vector, count: int) -> None:
    place.store(values.shuffle(range(count)))


def build(lanes: int, steps: Steps, dtype: str) -> Body:
    """A caller's vectors may be narrower: then only their `width` is stored."""
    widths = [lanes >> halvings for halvings in range(lanes.bit_length() - 1)]

    def finish(
        values: Pointer, residuals: Pointer, constants: Pointer, pixels: Words, rows: Int, channel: Int, width: Int,
        y: Pointer, pitch: Int, channels: Int,
    ) -> None:  # fmt: skip
        numbers = [(constants + channels * row).load(lanes) for row in range(number_count(steps))]
        with loop(0, rows) as row:
            operands = [(slots + row * TAIL_SLOT).load(lanes) for slots in (values, residuals)]
            place = typed(y, dtype) + pixels[row] * pitch + channel
            store = partial(_store_first, place, evaluate(steps, operands, numbers))
            stores = [(width.equals(count), partial(store, count)) for count in widths]
            first_that_holds(*stores, otherwise=partial(store, 1))

    return finish
