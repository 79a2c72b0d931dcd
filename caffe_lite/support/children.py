"""Pythons of our own. They import what this process would, but nothing from the working folder: it may be a model's."""

import os
import sys
from pathlib import Path

PACKAGE_ROOT = str(Path(__file__).parents[2])


def without_working_folder(search_path: list[str]) -> list[str]:
    return [os.fspath(entry) for entry in search_path if os.path.realpath(entry) != os.path.realpath(os.curdir)]


def child_command(module: str, function: str) -> list[str]:
    """For a Python that calls the function. Start it in `child_environment()`."""
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import {function}; {function}()"
    return [sys.executable, "-S", "-c", code, PACKAGE_ROOT, *without_working_folder(sys.path)]


def child_environment() -> dict[str, str]:
    """Python searches PYTHONPATH before it runs any code, and that may name the working folder."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
