"""Which Python a file is taken for, and what is said where that cannot be told."""

import pytest

QUESTIONED = "3.5, with a message"
STARTS = {
    "nothing old": ("", QUESTIONED),
    "an old builtin": ("xrange(1)", QUESTIONED),
    "an old builtin that is never reached": ("def f():\n    return 1\n    xrange(1)\nf()", QUESTIONED),
    "an old method": ("list({}.iteritems())", QUESTIONED),
    "an old module under a condition": ("if len('a'): import cPickle", QUESTIONED),
    "an old module among the first imports": ("'About it.'\nimport os\nimport cPickle", "3"),
    "a probed builtin": ("try: unicode\nexcept NameError: pass\nelse: raise SystemExit", QUESTIONED),
    "a probed module": ("try: import cPickle\nexcept ImportError: pass\nelse: raise SystemExit", QUESTIONED),
    "a shebang without a version": ("#!/usr/bin/env python", QUESTIONED),
    "Python 2's shebang": ("#!/opt/python3/envs/old/bin/python2.7 -u\r", "3"),
    "Python 3's shebang": ("#! /usr/bin/env python3\nxrange(1)", "3.5"),
    "old syntax under Python 3's shebang": ("#!/usr/bin/python3\nprint ''", "3"),
    "new syntax under Python 2's shebang": ("#!/usr/bin/python2\n[*'']", "3.5"),
    "print with a method": ("print('{}').format('')", "3"),
    "true division": ("from __future__ import division", "3.5"),
    "old names beside new syntax": ("import cPickle, sys; xrange(1); sys.maxint; f''", "3.5"),
    "old syntax beside new": ("print ''\nf''", "3.5"),
}


def outcome(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.strip() + ", with a message" * ("--python2" in result.stderr)


@pytest.mark.parametrize("start, half", STARTS.values(), ids=STARTS)
def test_a_script_by_itself(run, start, half):
    assert outcome(run(f"{start}\nprint(7 / 2)")) == half


@pytest.mark.parametrize(
    "script, between, module, half",
    [
        ("print ''", "", "", "3"),
        ("print ''", "", "f''", "3.5"),
        ("print ''", "f''", "", "3.5"),
        ("f''", "print ''", "", "3"),
        ("f''", "", "", "3.5"),
        ("f''", "", "xrange(1)", QUESTIONED),
        ("", "", "", QUESTIONED),
    ],
)
def test_a_module_follows_its_importer_unless_it_cannot(run, script, between, module, half):
    files = {"between.py": f"{between}\nimport module", "module.py": f"{module}\nprint(7 / 2)"}
    assert outcome(run(f"{script}\nimport between", files=files)) == half


@pytest.mark.parametrize("division", ["n / 2", "n /= 2", "sizes[0] /= 2", "np.arange(n) / 2", "np.uint8(n) / 2"])
def test_one_message_names_the_first_division_that_would_differ(run, division):
    start = "import numpy as np\nn, sizes = 7, [7]\n8 / 2, 7 / 2.0, np.arange(0, 8, 2) / 2, np.ones(2) / 2, 7 // 2"
    (message,) = run(f"{start}\n{division}\n1 / 3").stderr.splitlines()
    assert "main.py, line 4:" in message and "--python2" in message


def test_a_file_that_could_be_either_gets_the_old_meaning_of_what_now_fails(run):
    code = """
        import numpy as np
        print({'a': 1}.keys()[0], map(abs, [-2])[0], np.arange(5)[4 / 2 :].size, np.zeros((4 / 2, 1)).size)
    """
    result = run(code)
    assert (result.stdout, result.stderr) == ("a 2 3 2\n", "")


def test_a_python_3_script_takes_nothing_from_a_python_2_module(words):
    code = "from old import *\nprint(7 / 2, half, type(range(1)).__name__)"
    assert words(code, files={"old.py": "print 'old'\nhalf = 7 / 2"}) == ["old", "3.5", "3", "range"]


def test_a_shebang_settles_what_an_escape_is(words):
    assert words("#!/usr/bin/python2\nprint(len('\\u0041'))") == ["6"]


def test_the_flags(run):
    assert outcome(run("#!/usr/bin/python3\nprint(7 / 2)", flags=["--python2"])) == "3"
    assert outcome(run("print(f'{7 / 2}')", flags=["--python2"])) == "3.5"
    assert outcome(run("import cPickle\nprint(len(xrange(7)) / 2)", flags=["--python3"])) == "3.5"
    assert "SyntaxError" in run("print 1", flags=["--python3"]).stderr


def test_an_error_that_smells_of_python_2_names_the_flag(run):
    assert run("print('abc'[4 / 2:])").stderr.endswith("add --python2\n")
    assert "--python2" not in run("print(1 / 0)").stderr


def test_valid_python_3_runs_in_silence(run):
    result = run("import numpy, yaml, caffe, PIL.Image\nprint(f'{7 / 2}', '%d' % len('a'))")
    assert (result.stdout, result.stderr) == ("3.5 1\n", "")


def test_numba_can_still_compile_a_script(words):
    assert words("import numba\nprint(numba.njit(lambda n: int(n / 2) % n)(7))") == ["3"]


def test_a_function_that_is_pickled_by_value_runs_in_a_worker(words):
    pytest.importorskip("cloudpickle")
    code = """
        import cloudpickle, subprocess, sys
        worker = 'import pickle, sys; print(pickle.load(sys.stdin.buffer)(8))'
        subprocess.run([sys.executable, '-c', worker], input=cloudpickle.dumps(lambda n: n / 2))
    """
    assert words(code) == ["4.0"]
