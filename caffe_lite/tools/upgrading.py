"""From Caffe's older formats to the current one."""

from google.protobuf import text_format

from caffe_lite import formats
from caffe_lite.errors import CaffeError
from caffe_lite.formats.definition import read_as_written
from caffe_lite.formats.streams import head_of, reading, writing
from caffe_lite.formats.text import is_prototxt
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.provenance import format_of


def upgrade_file(source: PathLike, target: PathLike) -> str:
    """Rewrite a prototxt as text, or a caffemodel as binary. Return the format that it had. Comments are lost."""
    with reading(source, "model") as stream:
        as_text = is_prototxt(head_of(stream))
    try:
        written = read_as_written(source)
    except CaffeError:
        if as_text:
            raise
        formats.read_weights(source)  # says what is wrong with a file that is no use at all
        raise CaffeError(f"{source}: this file gives weights but no usable layers; name its prototxt too") from None
    current = formats.read_definition(written)
    with writing(target) as stream:
        stream.write(
            text_format.MessageToString(current, as_utf8=True).encode() if as_text else current.SerializeToString()
        )
    return format_of(written)


def upgrade_weights(definition: PathLike, source: PathLike, target: PathLike) -> None:
    """Rewrite weights of any kind that loads (a fork's, half precision, HDF5) as a caffemodel of float32."""
    Net(definition, weights=source, allow_python_layers=False).save(target)
