"""From Caffe's older formats to the current one, with nothing lost on the way."""

import re
from io import BytesIO

from google.protobuf import text_format

from caffe_lite import formats
from caffe_lite.assembly import checkpoint
from caffe_lite.errors import CaffeError
from caffe_lite.formats.definition import read_as_written
from caffe_lite.formats.graph import without_layers
from caffe_lite.formats.streams import head_of, reading
from caffe_lite.formats.targets import CAFFEMODEL, PROTOTXT, Inputs, check_target
from caffe_lite.formats.text import is_prototxt, read_prototxt
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.support.files import PathLike, writing
from caffe_lite.tools.inventory.provenance import format_of

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(#.*)""")
_UNUSED_STAGE = "stored with the weights"  # no net has it, so the file still defines the prototxt's net


def upgrade_file(source: PathLike, target: PathLike) -> str:
    """Rewrite a prototxt as text, or a caffemodel as binary. Return the format that it had.

    A prototxt's comments move to its top, unless it is current already, and stays as it is.
    """
    with reading(source, "model") as stream:
        text = stream.read() if is_prototxt(head_of(stream)) else None
    if target not in Inputs([source]):  # which may be upgraded in place
        check_target(target, CAFFEMODEL if text is None else PROTOTXT)
    try:
        written = read_as_written(source)
    except CaffeError:
        if text is not None:
            raise
        formats.read_weights(source)  # says what is wrong with a file that is no use at all
        raise CaffeError(f"{source}: this file gives weights but no usable layers; name its prototxt too") from None
    current = formats.read_definition(written)
    if text is None:
        content = current.SerializeToString()
    elif current == written:
        content = text
    else:
        content = (_comments_in(text) + text_format.MessageToString(current, as_utf8=True)).encode()
    with writing(target) as stream:
        stream.write(content)
    return format_of(written)


def _comments_in(prototxt: bytes) -> str:
    found = _STRING_OR_COMMENT.findall(read_prototxt(BytesIO(prototxt)))
    return "".join(f"{comment}\n" for comment in found if comment)


def upgrade_weights(definition: PathLike, source: PathLike, target: PathLike, allow_python_layers: bool) -> None:
    """Rewrite weights of any kind that loads (a fork's, half precision, HDF5) as a caffemodel of float32."""
    check_target(target, CAFFEMODEL, inputs=[definition])
    stored = formats.read_weights(source)
    wiring = Net(definition, allow_python_layers=allow_python_layers).internals.wiring
    try:
        wiring.set_weights(checkpoint.match(wiring.layers, stored))
        checkpoint.require_weights(wiring.layers)
    except CaffeError as error:
        raise CaffeError(f"{source}: {error}") from None
    spare = _left_over(stored, {layer.name for layer in wiring.layers})
    whole = without_layers(wiring.definition)
    whole.layer.extend([*map(_outside_the_net, spare), *wiring.definition.layer])
    formats.write_weights(target, whole, [*(entry.blobs for entry in spare), *wiring.weights()])


def _left_over(stored: list[formats.StoredLayer], taken: set[str]) -> list[formats.StoredLayer]:
    """What the net has no place for: the weights of other layers, and the preprocessing of the training net."""
    last_of_name = {entry.name: entry for entry in stored}
    spare = []
    for entry in stored:
        is_taken = entry.name in taken and entry is last_of_name[entry.name]
        data_layer = entry.as_data_layer or LayerParameter()
        if data_layer.transform_param.ListFields() or (not is_taken and (entry.blobs or data_layer.top)):
            spare.append(entry)
    return spare


def _outside_the_net(entry: formats.StoredLayer) -> LayerParameter:
    layer = LayerParameter(name=entry.name)
    rule = layer.include.add(stage=[_UNUSED_STAGE])
    if entry.as_data_layer is not None:
        layer.MergeFrom(entry.as_data_layer)
        layer.type, rule.phase = "Data", layer.phase
    return layer
