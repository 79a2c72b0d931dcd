"""What a model's own files, and those beside them, say of its preprocessing."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from caffe_lite.errors import CaffeError
from caffe_lite.formats.definition import read_tolerantly
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import TEST, LayerParameter
from caffe_lite.tools.answers.stored_preprocessing import stored_transform
from caffe_lite.tools.cards import data_layers
from caffe_lite.tools.cards.data_layers import MeanImage
from caffe_lite.tools.probing.findings import Finding, Findings
from caffe_lite.tools.probing.recipes import order_of_mean
from caffe_lite.tools.running import input_name

_LEAST_SHARED = 0.9  # of the net's layers with weights, that a training prototxt must have too


def files_beside(model_files: Sequence[str], *suffixes: str) -> list[Path]:
    folders = dict.fromkeys(Path(file).absolute().parent for file in model_files)
    files = (file for folder in folders for file in sorted(folder.iterdir()))
    return [
        file for file in files if file.suffix.lower() in suffixes and not file.name.startswith(".") and file.is_file()
    ]


def statements(net: Net, model_files: Sequence[str]) -> Findings:
    """Each key as the strongest of them has it. A mean file that is named and not found leaves a mean of None."""
    shape = net.blobs[input_name(net)].shape
    found: Findings = {}
    for layer, origin in _data_layers(net, model_files):
        name = layer.transform_param.mean_file
        mean = data_layers.find_mean(name, model_files, shape[1:2])
        told = data_layers.values_told(layer, mean) | data_layers.geometry_told(layer, mean, shape)
        told.pop("size", None)  # which is the net's own
        found = {key: Finding(value, origin) for key, value in told.items()} | found
        if name and not mean:
            found.setdefault("mean", Finding(None, f"{origin} names the file {name}, which is not beside the model"))
    if ("mean" not in found or found["mean"].value is None) and (mean := _only_mean_file(model_files, shape[1])):
        found["mean"] = Finding(os.fspath(mean.path), "the only mean file beside the model")
    if "mean" in found and shape[1] == 3 and (order := order_of_mean(found["mean"].value)):
        found.setdefault("channels", Finding(order, "the mean is ImageNet's, in this order"))
    return found


def _data_layers(net: Net, model_files: Sequence[str]) -> Iterator[tuple[LayerParameter, str]]:
    """With where each is from."""
    transform, origin = stored_transform(net, input_name(net))
    if transform is not None:
        yield LayerParameter(transform_param=transform), f"the transform_param in {os.path.basename(origin)}"
    trainers = [
        (layer, file) for file in files_beside(model_files, ".prototxt", ".pt") if (layer := _feeder_in(file, net))
    ]
    values = {str(data_layers.values_told(layer, None)) + layer.transform_param.mean_file for layer, _ in trainers}
    if len(values) == 1:  # if they disagree, any of them may be another experiment's
        yield from ((layer, f'the layer "{layer.name}" in {file.name}') for layer, file in trainers)


def _feeder_in(file: Path, net: Net) -> LayerParameter | None:
    """The data layer of a prototxt that trains this net. TEST's comes first."""
    try:
        layers = read_tolerantly(file)[0].layer
    except CaffeError:  # a solver, or a labelmap
        return None
    own = set(net.params)
    if not own or len(own & {layer.name for layer in layers}) < _LEAST_SHARED * len(own):
        return None
    sources = [layer for layer in layers if layer.top and not layer.bottom]
    feeders = [layer for layer in sources if layer.top[0] in (sources[0].top[0], input_name(net))]
    telling = [layer for layer in feeders if data_layers.values_told(layer, None)]
    return min(telling, key=lambda layer: not any(rule.phase == TEST for rule in layer.include), default=None)


def _only_mean_file(model_files: Sequence[str], channels: int) -> MeanImage | None:
    files = files_beside(model_files, ".binaryproto", ".npy")
    named = [file for file in files if file.suffix.lower() == ".binaryproto" or "mean" in file.name.lower()]
    means = [mean for file in named if (mean := data_layers.read_mean_image(file, [channels]))]
    return means[0] if len(means) == 1 else None
