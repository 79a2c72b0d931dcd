"""Forks, timers and exits, each in a process of its own."""

import pytest
from support import needs_posix, run_python

pytestmark = needs_posix


@pytest.mark.parametrize("first", ["pass", "import logging, filelock"])
def test_a_fork_waits_for_a_compilation_and_the_child_can_compile(tmp_path, first):
    script = f"""
        import faulthandler, os, sys, threading, time
        faulthandler.dump_traceback_later(120, exit=True)
        import caffe_lite as caffe
        net = caffe.Net(b'input: "x" input_dim: [1, 3, 4, 4] layer {{ type: "Convolution" bottom: "x" top: "y" '
                        b'convolution_param {{ num_output: 4 kernel_size: 1 }} }}')
        {first}
        thread = threading.Thread(target=net.forward)
        thread.start()
        while "numba" not in sys.modules and thread.is_alive():
            time.sleep(0.005)
        if not (child := os.fork()):
            caffe.Net(b'input: "x" input_dim: [1, 3, 4, 4] layer {{ type: "TanH" bottom: "x" top: "y" }}').forward()
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        thread.join()
    """
    assert "Exception ignored" not in run_python(script, CAFFE_LITE_CACHE=tmp_path).stderr


def test_a_child_that_is_forked_during_planning_has_a_collector():
    run_python("""
        import gc, os, threading
        from caffe_lite.support.collector import collector_paused

        paused, forked = threading.Event(), threading.Event()
        threading.Thread(target=collector_paused()(lambda: (paused.set(), forked.wait()))).start()
        paused.wait()
        if not (child := os.fork()):
            os._exit(int(not gc.isenabled()))
        forked.set()
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.parametrize("slow", ["_ask_drivers", "_device_or_fault"])
def test_a_timer_that_rings_while_opencl_starts_costs_no_device(device, slow):
    run_python(f"""
        import signal, threading, time, pytest
        from caffe_lite import acl
        from caffe_lite.acl.opencl import devices

        def ring(*_):
            raise TimeoutError

        def interrupted(*arguments, work=devices.{slow}):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)
            return work(*arguments)

        signal.signal(signal.SIGALRM, ring)
        devices.{slow} = interrupted
        with pytest.raises(TimeoutError):
            acl.current_device()
        assert acl.current_device() is not None
    """)


def test_daemon_threads_on_opencl_do_not_abort_the_exit(device):
    script = """
        import threading, time
        from support import noise, small_net

        net, x = small_net(), noise(1, 16, 256, 256)
        net.acl.set_mode_gpu()
        net.infer(x=x)

        def serve():
            while True:
                net.infer(x=x)

        for _ in range(3):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.1)
    """
    for _ in range(3):
        assert "Traceback" not in run_python(script).stderr
