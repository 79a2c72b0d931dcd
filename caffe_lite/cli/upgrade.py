"""`caffe-lite upgrade`."""

import os

import click

from caffe_lite.cli import options, output


@click.command("upgrade")
@click.argument("source", type=click.Path())
@click.argument("target", type=click.Path())
@click.option("--prototxt", type=click.Path(), help="The net of the weights in SOURCE; needed for a fork's or HDF5.")
@options.allow_python_layers_option
def command(source: str, target: str, prototxt: str | None, allow_python_layers: bool) -> None:
    """Rewrite a prototxt or a caffemodel in the current format.

    SOURCE is one file, and TARGET is its new name, or its own.
    """
    from caffe_lite.formats import CardFile
    from caffe_lite.tools.inventory.lone_weights import holds_weights
    from caffe_lite.tools.upgrading import upgrade_file, upgrade_weights

    if prototxt is not None:
        upgrade_weights(prototxt, source, target, allow_python_layers)
        output.say(f"Wrote {target}")
    else:
        output.say(f"Wrote {target}, from the {upgrade_file(source, target)} format")
    old, new = CardFile.beside(source).path, CardFile.beside(target).path
    if os.path.exists(old) and not os.path.exists(new) and holds_weights(target):
        output.note(output.plain(f"The new weights have no card: copy {old} to {new}"))
