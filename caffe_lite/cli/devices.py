"""`caffe-lite devices`, which the `caffe` tool calls device_query."""

import contextlib
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options, output
from caffe_lite.support.progress import progress

if TYPE_CHECKING:
    from caffe_lite.tools.devices import Description, Verdict


@click.command("devices")
@click.option("--check", is_flag=True, help="Compare the device's answers with the CPU's, then time both.")
@click.option("--device", "--gpu", "-gpu", metavar="INDEX|NAME", help="The device to check. [default: the first]")
@options.json_option
def command(check: bool, device: str | None, as_json: bool) -> None:
    """List the OpenCL devices, or say why there is none. The one in use has a star."""
    from caffe_lite.acl.opencl.devices import why_no_device
    from caffe_lite.core.options import overruled
    from caffe_lite.errors import DeviceError
    from caffe_lite.tools.devices import check_device, describe_devices
    from caffe_lite.tools.nets.samples import KERNEL_NETS, TYPICAL_LAYERS

    chosen = None if device is None or device == "all" else device.split(",")[0]
    with contextlib.nullcontext() if chosen is None else overruled("device", chosen):
        described, problem, verdicts = describe_devices(), why_no_device(), []
        if not as_json:
            _show_devices(described, "" if check else problem)  # a check raises it
        if check:
            with progress("Building and checking kernels", len(KERNEL_NETS) + len(TYPICAL_LAYERS)) as advance:
                for verdict in check_device():
                    verdicts.append(verdict)
                    advance()
    if as_json:
        output.print_json({"devices": described, "problem": problem or None, "checks": verdicts})
    elif check:
        _show_verdicts(verdicts)
    if failed := [verdict.name for verdict in verdicts if not verdict.passed]:
        raise DeviceError(f"the device failed {len(failed)} of {len(verdicts)} checks: {'; '.join(failed)}")


def _show_devices(described: list["Description"], problem: str) -> None:
    if described:
        rows = [
            (
                f"{'* ' * d.in_use}{d.index}", d.name, d.kind, d.platform, d.driver, d.compute_units,
                d.memory_bytes and output.quantity(d.memory_bytes, "B"), d.variant or f"none: {d.fault}",
            )
            for d in described
        ]  # fmt: skip
        output.table([">index", "name", "kind", "platform", "driver", ">units", ">memory", "kernels"], rows)
    if problem:
        output.say(f"No OpenCL device works, so every layer runs on the CPU: {problem}")


def _show_verdicts(verdicts: list["Verdict"]) -> None:
    rows = [
        (
            v.name, v.fault or ("right" if v.passed else "WRONG"), None if v.fault else f"{v.error:.1e}",
            output.milliseconds(v.cpu_seconds), output.milliseconds(v.opencl_seconds),
        )
        for v in verdicts
    ]  # fmt: skip
    output.say()
    output.table(["check", "answer", ">error", ">CPU ms", ">OpenCL ms"], rows)
    output.say("Times are for a net of one layer, so OpenCL's include the transfers both ways.")
