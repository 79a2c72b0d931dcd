"""What a file of weights tells of its model, without the prototxt."""

from caffe_lite import formats
from caffe_lite.formats.caffemodel import is_binary_net
from caffe_lite.formats.hdf5 import is_hdf5
from caffe_lite.formats.outline import Outline, read_outline
from caffe_lite.formats.streams import reading
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter
from caffe_lite.tools.inventory.provenance import forks_of
from caffe_lite.tools.inventory.summaries import VALUE_BYTES, Inspection, LayerSummary


def holds_weights(source: formats.Source) -> bool:
    """Whether it is a caffemodel or an HDF5 file, and not a prototxt."""
    with reading(source, "definition") as stream:
        return is_hdf5(stream) or is_binary_net(stream)


def inspect_weights(source: formats.Source) -> Inspection:
    """The layers of a caffemodel of any fork or age, or of an HDF5 file, with the shapes of their weights."""
    stored = formats.read_weights(source)
    with reading(source, "weights") as stream:
        if is_hdf5(stream):
            outline = Outline("HDF5", NetParameter(layer=[LayerParameter(name=layer.name) for layer in stored]))
        else:
            outline = read_outline(stream)
    report = Inspection(outline.net.name, outline.format, is_weights_alone=True)
    for param, layer in zip(outline.net.layer, stored):
        summary = LayerSummary(layer.name, param.type, list(param.bottom), list(param.top))
        summary.parameter_shapes = [blob.values.shape for blob in layer.blobs]
        summary.parameters = sum(blob.values.size for blob in layer.blobs)
        report.layers.append(summary)
    report.forks = forks_of(NetParameter(layer=[param for param in outline.net.layer if param.type]))
    report.parameters = sum(layer.parameters for layer in report.layers)
    report.parameter_bytes = VALUE_BYTES * report.parameters
    report.notes.append("these are the weights alone: to run them, or to see shapes and FLOPs, give the prototxt too")
    return report
