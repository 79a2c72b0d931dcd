"""The command line. A module here that defines a click `command` is the command of that name.

Such a module imports only click and its neighbours at its top, so that `--help` never waits for NumPy.
It raises CaffeError for bad input, and leaves the work to a function in `caffe_lite.tools`.
"""

import errno
import importlib
import pkgutil
import warnings
from typing import Any

import click

from caffe_lite._version import __version__
from caffe_lite.cli import options, output
from caffe_lite.errors import CaffeError, PythonLayerRefused, did_you_mean
from caffe_lite.support.looking import only_looking

ALIASES = {"device_query": "devices"}  # the `caffe` tool's names


class Commands(click.Group):
    """Imports a command when it is asked for, and turns what goes wrong in it into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if self.get_command(ctx, module.name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = ALIASES.get(cmd_name, cmd_name)
        if name not in [module.name for module in pkgutil.iter_modules(__path__)]:
            return None
        return getattr(importlib.import_module(f"{__name__}.{name}"), "command", None)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not (ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0])):
            ctx.fail(f'there is no command "{args[0]}"{did_you_mean(args[0], self.list_commands(ctx))}')
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(), only_looking():
                warnings.showwarning = lambda message, *_, **__: output.note(f"Warning: {message}")
                return super().invoke(ctx)
        except (CaffeError, OSError, MemoryError, click.UsageError) as error:
            if ctx.params["traceback"] or getattr(error, "errno", None) == errno.EPIPE:  # click ends a pipe quietly
                raise
            failure = click.ClickException(output.plain(" ".join(_describe(error).splitlines())))
            failure.exit_code = 2 if isinstance(error, click.UsageError) else 1  # type: ignore[misc]
            raise failure from None


def _describe(error: Exception) -> str:
    if isinstance(error, click.UsageError):
        return error.format_message() + (f" (see {error.ctx.command_path} --help)" if error.ctx else "")
    if isinstance(error, PythonLayerRefused):
        return f"{error}; {options.PYTHON_LAYERS_ADVICE}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="caffe-lite")
@click.option("--traceback", is_flag=True, help="Show where an error was raised.")
def main(traceback: bool) -> None:
    """Run, look into and convert Caffe models. Start with `caffe-lite demo`."""
