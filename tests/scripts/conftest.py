import os
import subprocess
import sys
import textwrap

import pytest

NET = 'input: "x" input_shape { dim: 1 dim: 2 } layer { name: "y" type: "ReLU" bottom: "x" top: "y" }'


@pytest.fixture
def run(tmp_path):
    """Runs `code` as scripts/main.py, beside the other `files`, in a folder that has net.prototxt."""
    (tmp_path / "net.prototxt").write_text(NET)

    def run(
        code, *arguments, flags=(), files=None, launcher=("-m", "caffe_lite", "run"), script="scripts/main.py", **more
    ):
        for name, text in {"main.py": code, **(files or {})}.items():
            path = tmp_path / "scripts" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        line = [sys.executable, *launcher, *flags, script, *arguments]
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONUTF8": "1"} | more
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8", timeout=300)

    return run


@pytest.fixture
def words(run):
    """What a script that must succeed prints."""

    def words(*arguments, **keywords):
        result = run(*arguments, **keywords)
        assert result.returncode == 0, result.stderr
        return result.stdout.split()

    return words
