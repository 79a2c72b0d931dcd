"""Enqueues OpenCL kernels without the interpreter. `acl/opencl/enqueueing.py` writes their table."""

from caffe_lite.cpu.kernels.support.control import as_long_as, call_routine, either
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Variable, Words

_KERNEL, _GLOBAL_SIZE, _LOCAL_SIZE, _ROW = range(4)
_STATUS_BITS = (1 << 32) - 1


def build() -> Body:
    def enqueue(enqueue_nd_range_kernel: Int, queue: Int, table: Words, first: Int) -> Int:
        """Return the row at which it stopped: one without a kernel, or one that the driver refused."""
        index, kernel = Variable(first), Variable(table[first * _ROW + _KERNEL])
        with as_long_as(lambda: kernel.value.differs(0)):
            row = table + index.value * _ROW
            sizes = row + _GLOBAL_SIZE, row + _LOCAL_SIZE
            status = call_routine(enqueue_nd_range_kernel, queue, kernel.value, 1, 0, *sizes, 0, 0, 0)
            with either((status & _STATUS_BITS).equals(0)) as (accepted, refused):
                with accepted:
                    index.value, kernel.value = index.value + 1, row[_ROW + _KERNEL]
                with refused:
                    kernel.value &= 0
        return index.value

    return enqueue
