"""An exception or a signal may arrive anywhere, and must find the old state or the new."""

import ast
import functools
import linecache
import sys
import threading
from pathlib import Path

import formulas
import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, needs_posix, noise, run_python, source

import caffe_lite as caffe

PACKAGE = str(Path(caffe.__file__).parent)
SHAPE = 1, 8, 4, 4


class Interrupt(BaseException):
    pass


@functools.cache
def ends_a_with_block(code, line, offset):
    """A trace function is called between the end of a block and its `__exit__`. A signal's handler never is."""
    first_offset = min(start for start, _, number in code.co_lines() if number == line)
    return linecache.getline(code.co_filename, line).strip().startswith("with ") and offset > first_offset


def run_until(action, stop):
    """Run an action, and raise at the package's line for which `stop(place)` holds. Return whether it did."""

    def trace(frame, event, _):
        code, line = frame.f_code, frame.f_lineno
        if not code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and not ends_a_with_block(code, line, frame.f_lasti) and stop((code, line)):
            raise Interrupt
        return trace

    sys.settrace(trace)
    try:
        action()
    except Interrupt:
        return True
    finally:
        sys.settrace(None)
    return False


def interrupt_at_every_line(prepare, act, check, visits=None):
    """Each time on what `prepare` gives. A line that runs often is tried on its first few `visits` only."""
    places = []
    subject = prepare()
    run_until(lambda: act(subject), places.append)
    seen, interrupted = {}, 0
    for place in places:
        seen[place] = visit = seen.get(place, 0) + 1
        if visits is None or visit <= visits:
            subject = prepare()
            interrupted += run_until(functools.partial(act, subject), at_visit(place, visit))
            try:
                check(subject)
            except AssertionError as error:
                raise AssertionError(f"after visit {visit} of {place[0].co_filename}:{place[1]}") from error
    assert interrupted > 0.9 * len(seen) > 5


def at_visit(place, visit):
    countdown = iter(range(visit - 1, -1, -1))
    return lambda here: here == place and next(countdown, None) == 0


class Subject:
    """A net whose middle blob is never stored, with the values that it should have."""

    def __init__(self):
        self.net = make_net(
            source("x", SHAPE),
            layer("Power", "x", "x", "negate", power_param={"scale": -1}),
            convolution("x", "hidden", 8),
            layer("ReLU", "hidden", "hidden", "relu"),
            convolution("hidden", "y", 8),
        )
        self.weights = noise(8, 8, 1, 1, seed=1)
        self.net.params["y"][0].data[...] = np.eye(8).reshape(8, 8, 1, 1)
        self.seed = 0

    def fresh_input(self, shape=SHAPE):
        self.seed += 1
        self.x = noise(*shape, seed=self.seed)
        self.net.blobs["x"].reshape(*shape)
        self.net.blobs["x"].data[...] = self.x

    def settled(self):
        """In the state of a steady pass."""
        self.net.params["hidden"][0].data[...] = self.weights
        for _ in range(2):
            self.fresh_input()
            self.net.forward()
        return self

    def expected(self, x):
        return np.maximum(formulas.convolve(-x, self.weights), 0)

    def check_blobs(self, *inputs):
        """The blobs are all those of a whole pass on one of these inputs."""
        hidden, y = self.net.blobs["hidden"].data, self.net.blobs["y"].data
        assert_close(hidden, y)
        assert any(y.shape == x.shape and np.allclose(y, self.expected(x), atol=1e-4) for x in inputs)

    def check_next_pass(self):
        """It runs on another thread, which would hang if a lock were still held."""
        self.fresh_input()
        thread = threading.Thread(target=self.net.forward, daemon=True)
        thread.start()
        thread.join(60)
        assert not thread.is_alive()
        assert_close(self.net.blobs["y"].data, self.expected(self.x))
        np.testing.assert_array_equal(self.net.params["hidden"][0].data, self.weights)


@pytest.fixture
def subject():
    return Subject()


def test_a_pass_interrupted_at_any_line(backend, subject):
    def prepare():
        subject.settled()
        subject.earlier = subject.x
        subject.fresh_input()
        return subject

    def check(_):
        x = subject.net.blobs["x"].data
        assert np.array_equal(x, subject.x) or np.array_equal(x, -subject.x)
        subject.check_blobs(subject.earlier, subject.x)
        subject.check_next_pass()

    interrupt_at_every_line(prepare, lambda _: subject.net.forward(), check)


def test_a_settle_interrupted_at_any_line(backend, subject):
    def check(_):
        subject.check_blobs(subject.x)
        subject.check_next_pass()

    subject.settled().check_blobs(subject.x)
    interrupt_at_every_line(subject.settled, lambda _: subject.net.blobs["hidden"].data, check)


def test_a_weight_edit_interrupted_at_any_line(subject):
    def edit(_):
        subject.net.params["hidden"][0].data[...] *= 2

    def check(_):
        subject.check_blobs(subject.x)
        subject.check_next_pass()

    interrupt_at_every_line(subject.settled, edit, check)


@pytest.mark.parametrize("holds_a_view", [False, True])
def test_the_pass_after_a_weight_edit_interrupted_at_any_line(subject, holds_a_view):
    """It freezes the weights, records, plans and packs."""
    held = subject.net.params["hidden"][0].data if holds_a_view else None

    def prepare():
        subject.weights = -subject.weights
        (held if holds_a_view else subject.net.params["hidden"][0].data)[...] = subject.weights
        subject.fresh_input()
        return subject

    subject.settled()
    interrupt_at_every_line(prepare, lambda _: subject.net.forward(), lambda _: subject.check_next_pass(), visits=1)


def test_loading_interrupted_at_any_line_loads_all_layers_or_none(subject, tmp_path):
    other = Subject().net
    for blobs in other.params.values():
        blobs[0].data[...] = 3
    other.save(tmp_path / "threes.caffemodel")

    def prepare():
        for blobs in subject.net.params.values():
            blobs[0].data[...] = 2
        subject.net.forward()
        return subject.net

    def check(net):
        (value,) = {float(value) for blobs in net.params.values() for value in blobs[0].data.flat}
        assert_close(net.forward(x=-np.ones(SHAPE))["y"], np.full(SHAPE, (8 * value) ** 2))

    interrupt_at_every_line(prepare, lambda net: net.copy_from(tmp_path / "threes.caffemodel"), check, visits=2)


@needs_posix
def test_real_signals_neither_lock_the_net_nor_lose_an_edit():
    run_python("""
        import random, signal, threading
        import numpy as np
        from support import convolution, make_net, source

        net = make_net(source("x", (1, 4, 1, 1)), convolution("x", "y", 1))
        net.forward(x=np.ones((1, 4, 1, 1)))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        dice = random.Random(0)
        for value in range(1, 600):
            net.params["y"][0].data[...] = value
            try:
                signal.setitimer(signal.ITIMER_REAL, dice.uniform(1e-6, 2e-3))
                while True:
                    net.forward()
            except KeyboardInterrupt:
                pass
            other = threading.Thread(target=net.forward, daemon=True)
            other.start()
            other.join(60)
            assert not other.is_alive()
            assert net.blobs["y"].data.item() == 4 * value
    """)


@needs_posix
def test_a_signals_handler_can_read_blobs_and_weights_in_the_middle_of_a_pass():
    run_python("""
        import signal
        import numpy as np
        from support import check_small_net, small_net

        net = small_net()
        check_small_net(net)
        weights, conv, readings = net.params["conv"][0].data.copy(), net.blobs["conv"].data.copy(), []

        def read(*_):
            same_weights = np.array_equal(net.params["conv"][0].data, weights)
            readings.append(same_weights and np.allclose(net.blobs["conv"].data, conv, atol=1e-5))
            if len(readings) < 200:
                signal.setitimer(signal.ITIMER_REAL, 1e-4 * (1 + len(readings) % 17))

        signal.signal(signal.SIGALRM, read)
        signal.setitimer(signal.ITIMER_REAL, 1e-4)
        while len(readings) < 200:
            net.forward()
        assert all(readings)
        check_small_net(net, seed=1)
    """)


@needs_posix
def test_ctrl_c_while_the_compiler_is_imported_can_be_followed_by_another_try(tmp_path):
    script = """
        import os, signal, sys
        from support import layer, make_net, source

        class Interrupter:
            def find_spec(self, name, *_):
                if name.startswith("llvmlite.ir."):
                    sys.meta_path.remove(self)
                    os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        net = make_net(source("x", (2,)), layer("AbsVal", "x", "y"))
        sys.meta_path.insert(0, Interrupter())
        try:
            net.forward()
        except KeyboardInterrupt:
            print("interrupted")
        print(net.forward(x=[-1, 2])["y"].tolist())
    """
    assert run_python(script, CAFFE_LITE_CACHE=tmp_path).stdout == "interrupted\n[1.0, 2.0]\n"


def can_skip_an_exit(node):
    """The loops that support/locks.py warns of."""
    if isinstance(node, ast.For):
        return isinstance(node.body[-1], ast.If) or can_skip_an_exit(node.body[-1])
    is_inlined = isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp)
    return isinstance(node, ast.While) or (is_inlined and any(part.ifs for part in node.generators))


def test_no_loop_under_a_lock_lets_a_signal_skip_its_release():
    locked = [
        (path, block)
        for path in Path(PACKAGE).rglob("*.py")
        for block in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(block, ast.With) and ast.unparse(block.items[0]).endswith((".lock", "_lock"))
    ]
    assert len(locked) > 20
    loops = [f"{path}:{node.lineno}" for path, block in locked for node in ast.walk(block) if can_skip_an_exit(node)]
    assert loops == []
