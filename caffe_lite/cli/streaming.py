"""What the commands that answer for each image share: their inputs, and results that are printed as they come."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from caffe_lite.cli import options, output
from caffe_lite.cli.printers import Printer, Record, Rows, json_lines, json_list, running_table
from caffe_lite.support.progress import progress

if TYPE_CHECKING:
    from caffe_lite.tools.streaming.decoding import Failure
    from caffe_lite.tools.streaming.files import File
    from caffe_lite.tools.streaming.job import Result
    from caffe_lite.tools.streaming.task import Task

RAW_PIXELS = "Nothing gave a mean or a scale, so they were 0 and 1; caffe-lite probe looks for the model's own."


class Report(NamedTuple):
    """How a command shows its results."""

    title: str  # of the progress bar
    headers: Sequence[str]  # of the table's columns, after the input's
    records: Callable[[Any], Sequence[Record]]  # of a finding: one, or one for each sample of a .npy
    rows: Callable[[Record], Rows]


class Stream(NamedTuple):
    files: Sequence["File"]
    form: str  # "table", "json" or "jsonl"

    def run(self, task: "Task[Any]", report: Report) -> None:
        """Print each result, and each failure on stderr. The status is 1 if there was a failure."""
        from caffe_lite.tools.preprocessing import is_npy
        from caffe_lite.tools.streaming.decoding import Failure
        from caffe_lite.tools.streaming.job import run_over

        failures = 0
        targets = {file.path: file.target for file in self.files}
        with ExitStack() as stack:
            outcomes = stack.enter_context(closing(run_over(task, self.files)))
            outcomes = stack.enter_context(closing(_with_progress(outcomes, report.title, len(self.files))))
            show = stack.enter_context(self._printer(report))
            for outcome in outcomes:
                if isinstance(outcome, Failure):
                    output.note(output.plain(f"Error: {outcome.path}: {outcome.reason}"))
                    failures += 1
                    continue
                for record in _records(outcome, report, targets[outcome.path]):
                    show(record)
        if failures:
            if len(self.files) > 1:
                output.note(f"{failures:,} of {len(self.files):,} files failed")
            raise click.exceptions.Exit(1)
        if not all(is_npy(file.path) for file in self.files) and task.preprocessing.keeps_raw_pixels:
            output.note(RAW_PIXELS)

    def _printer(self, report: Report) -> Printer:
        if self.form != "table":
            return json_lines() if self.form == "jsonl" else json_list()

        def rows(record: Record) -> Rows:
            name = f"{record['input']}[{record['frame']}]" if "frame" in record else record["input"]
            return [["" if rank else name, *row] for rank, row in enumerate(report.rows(record))]

        return running_table(["Input", *report.headers], rows)


def _records(result: "Result", report: Report, target: object) -> Iterator[Record]:
    found = report.records(result.finding)
    for sample, fields in enumerate(found):
        record: Record = {"input": result.path if len(found) == 1 else f"{result.path}[{sample}]"}
        if result.moment:
            record |= {"frame": result.moment.number, "seconds": round(result.moment.seconds, 6)}
        yield record | fields | ({"picture": str(target)} if target else {})


def _with_progress(outcomes: Iterable["Result | Failure"], title: str, files: int) -> Any:
    """A bar for the files, and one beneath it for the frames of a video."""
    with progress(title, files) as advance:
        for _, of_a_file in itertools.groupby(outcomes, lambda outcome: outcome.path):
            first = next(of_a_file)
            moment = getattr(first, "moment", None)
            with progress("Frames", moment.frames) if moment else nullcontext(lambda: None) as advance_frame:
                for outcome in itertools.chain([first], of_a_file):
                    advance_frame()
                    yield outcome
            advance()


def inputs(output_help: str | None = None, needs_output: bool = False) -> options.Decorator:
    """The remaining arguments, the forms of output and, given its help, --output. The command gets a `stream`."""

    def decorate(function: options.Command) -> options.Command:
        @functools.wraps(function)
        def wrapper(*, paths: Sequence[str], as_json: bool, jsonl: bool, target: str | None = None, **rest: Any) -> Any:
            from caffe_lite.tools.streaming.files import BadTarget, list_files

            if as_json and jsonl:
                raise click.UsageError("give --json or --jsonl, not both")
            form = "jsonl" if jsonl else "json" if as_json else "table"
            try:
                return function(stream=Stream(list_files(paths, target), form), **rest)
            except BadTarget as error:
                raise click.UsageError(str(error)) from None

        flags = [
            click.argument("paths", nargs=-1, required=True, type=click.Path(), metavar="IMAGE|VIDEO|FOLDER..."),
            options.json_option,
            click.option("--jsonl", is_flag=True, help="Print JSON Lines: a line for each image or frame."),
        ]
        if output_help:
            described = f"{output_help}: a picture, a video, or a folder for several."
            flags.insert(
                1, click.option("--output", "-o", "target", type=click.Path(), required=needs_output, help=described)
            )
        return options.decorated(wrapper, flags)

    return decorate
