"""A net inside a real program: threads, forks, interrupts, idleness and memory."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, check_small_net, needs_posix, run_layer, run_python, small_net

import caffe_lite as caffe


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_nets_in_several_threads_stay_right(backend, threads):
    caffe.set_num_threads(threads)

    def work(net):
        for turn in range(30):
            check_small_net(net, 20 + 14 * (turn % 5), turn)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [small_net() for _ in range(4)]))


def test_calls_on_one_net_are_serialised(backend, rng):
    net, batches = small_net(side=64), rng.standard_normal((8, 3, 16, 64, 64), dtype=np.float32)
    wanted = [net.forward_all(x=x)["y"] for x in batches]
    with ThreadPoolExecutor(4) as pool:
        for got, want in zip(pool.map(lambda x: net.forward_all(x=x)["y"], [*batches] * 5), wanted * 5):
            np.testing.assert_array_equal(got, want)


@needs_posix
def test_a_forked_child_can_use_the_net_before_and_after_the_parent_has(backend):
    script = """
        import os, sys, threading, warnings
        import caffe_lite as caffe
        from support import check_small_net, small_net

        def in_a_child():
            if (child := os.fork()) == 0:
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    net.blobs["conv"].data
                    check_small_net(net, 96)
                print(net.placement()["conv"].backend, len(caught), flush=True)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0

        def keep_busy():
            while not stop:
                other.forward()

        caffe.set_num_threads(2)
        net = small_net()
        in_a_child()
        check_small_net(net, 96)
        other, stop = small_net(side=96), False
        busy = threading.Thread(target=keep_busy)
        busy.start()
        in_a_child()
        stop = True
        busy.join()
        check_small_net(net, 96)
    """
    lines = run_python(script, CAFFE_LITE_MODE="cpu" if backend == "cpu" else "gpu").stdout.splitlines()
    assert lines == [f"{backend} 0", "cpu 0" if backend == "cpu" else "cpu 1"]


def test_an_interrupt_stops_a_pass_between_its_kernels():
    script = """
        import signal
        import numpy as np
        from caffe_lite.cpu import pool, replay
        from support import check_small_net, small_net

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
        replay._BETWEEN_INTERRUPTS = 1e5
        net, run, calls = small_net(side=200), pool.run, []
        check_small_net(net, 200)

        def interrupted(*arguments):
            calls.append(run(*arguments))
            if len(calls) == 2:
                signal.raise_signal(signal.SIGINT)

        pool.run = interrupted
        try:
            check_small_net(net, 200, seed=1)
        except KeyboardInterrupt:
            stopped_after = len(calls)
        check_small_net(net, 200, seed=2)
        assert stopped_after == 2 and len(calls) > 6
    """
    run_python(script)


def test_idle_workers_go_to_sleep_and_do_not_delay_the_exit():
    script = """
        import sys, threading, time
        from support import check_small_net, small_net

        check_small_net(small_net(), 200)
        workers = [thread for thread in threading.enumerate() if thread.name == "caffe_lite"]
        assert len(workers) == 2
        for _ in range(100):
            before = time.process_time()
            time.sleep(0.2)
            if time.process_time() - before < 0.002:
                sys.exit()
        sys.exit("the workers keep running")
    """
    run_python(script, NUMBA_NUM_THREADS=3)


def test_a_deleted_net_frees_its_memory_at_once(backend):
    net = small_net()
    check_small_net(net)
    parts = net.internals.executor.workspace, net.layers[1].blob_values()[0].constant, net.blobs["x"].storage
    references = [weakref.ref(part) for part in parts]
    gc.disable()
    try:
        del net, parts
        assert [reference() for reference in references] == [None] * 3
    finally:
        gc.enable()


def test_a_blob_outlives_its_net(rng):
    net, x = small_net(), rng.standard_normal((1, 16, 12, 12), dtype=np.float32)
    want = net.forward(["conv"], x=x)["conv"].copy()
    net.forward(x=-x)
    net.forward()
    blob = net.blobs["conv"]
    del net
    gc.collect()
    assert_close(blob.data, -want)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, ">f4", np.float64, np.longdouble])
def test_inputs_of_any_type_and_stride(rng, dtype):
    x = (4 * rng.random((6, 5, 2))).astype(dtype).T[:, ::-1, ::2]
    np.testing.assert_array_equal(run_layer("ReLU", x, on="cpu"), x.astype(np.float32))


def test_the_callers_denormals_survive_a_pass():
    check_small_net(small_net())
    assert np.float32(1e-38) * np.float32(0.01) > 0
