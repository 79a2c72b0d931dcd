"""The native side of the thread pool. The calling thread walks a table of launches, and workers join in.

Each thread has a range of the launch's items, takes from its front, and steals from the back of the others'.
The leader waits for items, never for threads, so a worker that is asleep or descheduled holds nothing up.
A worker looks at a launch only once it has claimed items of it, so it can never see one that is over.
"""

from caffe_lite.cpu.kernels.support import system
from caffe_lite.cpu.kernels.support.control import as_long_as, call_routine, either, loop, when
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Words, choose, integer, larger, smaller

# Words of the shared state. Those that different threads write lie on different cache lines.
_SERIAL, _KERNEL, _ARGUMENTS, _GRAIN, _SCRATCH, _SCRATCH_BYTES, _LEADING = range(7)
_SPACING = 16
_DONE, _RANGES = _SPACING, 2 * _SPACING
_LOW = (1 << 32) - 1

# A waiting thread spins, then naps. It never yields: beside a busy process, that gives away a whole time slice.
_SPINS = 8000
_NAP, _IDLE_NAPS = 20, 15  # microseconds; naps after which an idle worker returns to Python, to sleep on its lock


def _wait(rounds: Variable[Int]) -> None:
    with either(rounds.value < _SPINS) as (early, late):
        with early:
            system.pause()
        with late:
            system.sleep(_NAP)
    rounds.value += 1


def _work(state: Words, me: Int, threads: Int) -> None:
    turn, finished = Variable(integer(0)), Variable(integer(0))
    with as_long_as(lambda: turn.value < threads):
        slot, stealing = state + _RANGES + (me + turn.value) % threads * _SPACING, turn.value > 0
        span = system.read(slot)
        start, stop = span & _LOW, span >> 32
        with either(start >= stop) as (empty, waiting):
            with empty:
                turn.value += 1
            with waiting:
                taken = smaller(larger((stop - start) // 3, system.read(state + _GRAIN)), stop - start)
                with when(system.replace(slot, span, choose(stealing, span - (taken << 32), span + taken))):
                    first = choose(stealing, stop - taken, start)
                    scratch = state[_SCRATCH] + me * state[_SCRATCH_BYTES]
                    call_routine(state[_KERNEL], state[_ARGUMENTS], first, first + taken, scratch)
                    finished.value += taken
    with when(finished.value > 0):
        system.add(state + _DONE, finished.value)


def _help(state: Words, me: Int, threads: Int) -> None:
    seen, rounds = Variable(integer(-1)), Variable(integer(0))
    with as_long_as(lambda: (rounds.value < _SPINS + _IDLE_NAPS) | (system.read(state + _LEADING) > 0)):
        serial = system.read(state + _SERIAL)
        with when(serial.differs(seen.value)):
            seen.value, rounds.value = serial, integer(0)
            _work(state, me, threads)
        _wait(rounds)


def _share(state: Words, threads: Int, kernel: Int, arguments: Int, start: Int, items: Int, grain: Int) -> None:
    state[_KERNEL], state[_ARGUMENTS], state[_GRAIN], state[_DONE] = kernel, arguments, grain, 0
    with loop(0, threads) as t:
        span = (start + (t + 1) * items // threads) << 32 | (start + t * items // threads)
        system.publish(state + _RANGES + t * _SPACING, span)
    system.publish(state + _SERIAL, state[_SERIAL] + 1)
    _work(state, integer(0), threads)
    rounds = Variable(integer(0))
    with as_long_as(lambda: system.read(state + _DONE) < items):
        _wait(rounds)


def build() -> Body:
    def run(
        first: Int, last: Int, scratch: Pointer, state: Words, me: Int, launches: Words, threads: Int,
        scratch_bytes: Int,
    ) -> None:  # fmt: skip
        """Lead the launches from `first` to `last`, or, as a worker (`me` above 0), help until things go quiet."""
        float_control = system.flush_denormals()
        leading = (threads > 1) & me.equals(0)
        with when(me > 0):
            _help(state, me, threads)
        with when(leading):
            state[_SCRATCH], state[_SCRATCH_BYTES] = scratch.address, scratch_bytes
            system.publish(state + _LEADING, 1)
        with loop(first, last) as index:
            kernel, arguments, start, items, grain = (launches[5 * index + word] for word in range(5))
            with either(leading & (items > grain)) as (together, alone):
                with together:
                    _share(state, threads, kernel, arguments, start, items, grain)
                with alone:
                    call_routine(kernel, arguments, start, start + items, scratch)
        with when(leading):
            system.publish(state + _LEADING, 0)
        system.set_float_control(float_control)

    return run
