"""The native side of the thread pool. The calling thread walks a table of launches, and workers join in.

Each thread has a range of the launch's items, takes from its front, and steals from the back of the others'.
The leader waits for items, never for threads, so a worker that is asleep or descheduled holds nothing up.
A worker looks at a launch only once it has claimed items of it, so it can never see one that is over.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support import system
from caffe_lite.cpu.kernels.support.compiler import Body, Floats, Ints, helper

# Words of the shared state. Those that different threads write lie on different cache lines.
_SERIAL, _KERNEL, _ARGUMENTS, _GRAIN, _SCRATCH, _SCRATCH_BYTES, _LEADING = range(7)
_SPACING = 16
_DONE, _RANGES = _SPACING, 2 * _SPACING
_LOW = (1 << 32) - 1

# A waiting thread spins, then naps. It never yields: beside a busy process, that gives away a whole time slice.
_SPINS = 8000
_NAP, _IDLE_NAPS = 20, 15  # microseconds; naps after which an idle worker returns to Python, to sleep on its lock


@helper
def _wait(rounds: int) -> None:
    if rounds < _SPINS:
        system.pause()
    else:
        system.sleep(_NAP)


@helper
def _work(state: Ints, me: int, threads: int) -> None:
    turn, finished = 0, 0
    while turn < threads:
        slot = _RANGES + (me + turn) % threads * _SPACING
        span = system.read(state, slot)
        start, stop = span & _LOW, span >> 32
        if start >= stop:
            turn += 1
            continue
        taken = min(max((stop - start) // 3, system.read(state, _GRAIN)), stop - start)
        if system.replace(state, slot, span, span - (taken << 32) if turn else span + taken):
            start = stop - taken if turn else start
            scratch = state[_SCRATCH] + me * state[_SCRATCH_BYTES]
            system.run_kernel(state[_KERNEL], state[_ARGUMENTS], start, start + taken, scratch)
            finished += taken
    if finished:
        system.add(state, _DONE, finished)


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, state: Ints, me: int, launches: Ints, threads: int, scratch_bytes: int
    ) -> None:
        """Lead the launches from `first` to `last`, or, as a worker (`me` above 0), help until things go quiet."""
        float_control = system.flush_denormals()
        if me:
            seen, rounds = -1, 0
            while rounds < _SPINS + _IDLE_NAPS or system.read(state, _LEADING):
                serial = system.read(state, _SERIAL)
                if serial != seen:
                    seen, rounds = serial, 0
                    _work(state, me, threads)
                _wait(rounds)
                rounds += 1
        elif threads > 1:
            state[_SCRATCH], state[_SCRATCH_BYTES] = system.address(scratch), scratch_bytes
            system.publish(state, _LEADING, 1)
        for index in range(first, last):
            kernel, arguments, grain = launches[5 * index], launches[5 * index + 1], launches[5 * index + 4]
            start, items = launches[5 * index + 2], launches[5 * index + 3]
            if threads == 1 or items <= grain:
                system.run_kernel(kernel, arguments, start, start + items, system.address(scratch))
                continue
            state[_KERNEL], state[_ARGUMENTS], state[_GRAIN], state[_DONE] = kernel, arguments, grain, 0
            for t in range(threads):
                span = (start + (t + 1) * items // threads) << 32 | (start + t * items // threads)
                system.publish(state, _RANGES + t * _SPACING, span)
            system.publish(state, _SERIAL, state[_SERIAL] + 1)
            _work(state, 0, threads)
            rounds = 0
            while system.read(state, _DONE) < items:
                _wait(rounds)
                rounds += 1
        if threads > 1 and not me:
            system.publish(state, _LEADING, 0)
        system.restore_float_control(float_control)

    return run
