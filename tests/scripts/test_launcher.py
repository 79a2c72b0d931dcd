"""`caffe-lite run`, and the name `caffe`."""

import json

import pytest

import caffe_lite as caffe


def test_a_pycaffe_script(run):
    result = run(
        """
        import multiprocessing, sys
        import caffe, caffe.proto.caffe_pb2, sibling
        from caffe.io import Transformer
        from caffe._caffe import BlobVec

        def work(net):
            return net.forward(x=[[-1, 2]])["y"].tolist()

        if __name__ == "__main__":
            for name in [name for name in sys.modules if name.startswith("caffe.")]:
                assert sys.modules[name] is sys.modules[name.replace("caffe", "caffe_lite", 1)], name
            assert caffe.io.__name__ == caffe.io.__spec__.name == "caffe_lite.io"
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(sys.argv[1:], "cv2" in sys.modules, pool.apply(work, [caffe.Net("net.prototxt", caffe.TEST)]))
            sys.exit(3)
        """,
        "--help",
        "-x",
        files={"sibling.py": ""},
    )
    assert (result.returncode, result.stdout) == (3, "['--help', '-x'] False [[0.0, 2.0]]\n"), result.stderr


def test_a_traceback_starts_in_the_script(run):
    result = run("import caffe.no_such_part")
    assert result.returncode == 1
    assert "main.py" in result.stderr.splitlines()[1]
    assert result.stderr.endswith("No module named 'caffe.no_such_part'\n")


def test_an_opencv_script(run):
    pytest.importorskip("cv2")
    code = """
        import numpy as np
        from cv2.dnn import readNetFromCaffe
        net = readNetFromCaffe("net.prototxt")
        net.setInput(np.float32([[-1, 2]]))
        print(type(net).__module__, net.forward().tolist())
    """
    result = run(code, flags=["--replace-opencv"])
    assert result.stdout == "caffe_lite.dnn.net [[0.0, 2.0]]\n", result.stderr


def test_another_caffe_is_left_alone(run):
    code = """
        import sys, types, caffe_lite
        other = sys.modules["caffe"] = types.ModuleType("caffe")
        print(caffe_lite.register_as_caffe(), sys.modules["caffe"] is other)
    """
    assert run(code, launcher=()).stdout == "False True\n"


@pytest.mark.parametrize("start", ["print 'old'", "print(f'new')"])
def test_a_module_by_name(words, start):
    code = f"import sys, caffe\n{start}\nprint(' '.join([__name__, __package__, sys.argv[0][-7:]] + sys.argv[1:]))"
    printed = words(code, "-m", "x", flags=["-m"], script="scripts.main", files={"__init__.py": ""})
    assert printed[1:] == ["__main__", "scripts", "main.py", "-m", "x"]


def test_children_are_prepared_too(words, tmp_path):
    code = """
        import os, subprocess, sys
        subprocess.check_call([sys.executable, "scripts/child.py", "file"])
        subprocess.check_call([sys.executable, "-m", "scripts.child", "module"])
        subprocess.check_call([sys.executable, "-c", "import caffe, builtins; print(caffe.TEST, builtins.THEIRS)"])
        sys.exit(os.system("python scripts/child.py shell"))
    """
    files = {
        "child.py": "import sys, caffe\nprint sys.argv[1], 7 / 2, __name__",
        "own/sitecustomize.py": "import builtins\nbuiltins.THEIRS = 'kept'",
    }
    printed = words(code, files=files, PYTHONPATH=str(tmp_path / "scripts/own"))
    assert " ".join(printed) == "file 3 __main__ module 3 __main__ 1 kept shell 3 __main__"


def test_spawned_workers_of_a_python_2_script(run):
    code = """
        import multiprocessing, sibling
        def half(n):
            return n / 2
        if __name__ == '__main__':
            print multiprocessing.get_context('spawn').Pool(1).map(half, [7])
    """
    result = run(code, files={"sibling.py": ""})
    assert (result.stdout, result.stderr.count("caffe-lite:")) == ("[3]\n", 1), result.stderr


def test_the_flags_of_other_commands_overrule_the_script(words, device):
    code = """
        import caffe
        caffe.set_mode_cpu()
        net = caffe.Net("net.prototxt", caffe.TEST)
        print(net.placement()["y"].backend, caffe.get_num_threads())
    """
    assert words(code, flags=["--mode", "gpu", "--threads", "3"]) == ["opencl", "3"]
    assert words(code, flags=["--bypass-layers", "y"])[0] == "cpu"


def test_a_placement_goes_to_the_nets_that_it_fits(run, tmp_path, device):
    (tmp_path / "p.json").write_text(
        json.dumps({"format": "caffe_lite placement", "version": 1, "layers": {"y": "opencl"}})
    )
    code = """
        import caffe
        print(caffe.Net("net.prototxt").placement()["y"].backend)
        print(caffe.Net(open("net.prototxt").read().replace("y\\"", "z\\"").encode()).placement()["z"].backend)
    """
    result = run(code, flags=["--placement", "p.json"])
    assert result.stdout.split()[0] == "opencl"
    assert result.stderr.count("is not used") == 1


def test_python_layers_can_be_refused(run):
    layer = 'layer { name: "y" type: "Python" top: "y" python_param { module: "this" layer: "x" } }'
    assert "not allowed" in run(f"import caffe; caffe.Net(b'{layer}')", flags=["--no-python-layers"]).stderr


def test_a_bad_flag_or_script_is_one_line(run):
    for result in run("", flags=["--bypass", "nonsense"]), run("", script="absent.py"):
        assert result.returncode
        assert len(result.stderr.splitlines()) == 1


def test_gpu_mode_on_a_cpu_device_is_remarked_on_once(run, device):
    result = run("import caffe\ncaffe.set_mode_gpu()\ncaffe.set_mode_gpu()")
    only_cpus = all(info.kind == "CPU" for info in caffe.acl.list_devices())
    assert result.stderr.count("CPU mode is likely to be faster") == only_cpus
