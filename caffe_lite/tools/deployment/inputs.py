"""An Input in the place of each data layer, with the shapes that were given or that the files tell."""

from collections.abc import Sequence

from caffe_lite.errors import CaffeError
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.tools.cards import data_layers
from caffe_lite.tools.deployment import roles
from caffe_lite.tools.deployment.source import SourceModel
from caffe_lite.tools.running import Shapes, by_input


def with_inputs(layers: Sequence[LayerParameter], source: SourceModel, shapes: Shapes) -> list[LayerParameter]:
    """Each Input has only the tops that some layer reads."""
    read = {name for layer in layers for name in layer.bottom}
    tops = {
        position: [top for top in layers[position].top if top in read] for position in roles.feeding_positions(layers)
    }
    names = [name for own in tops.values() for name in own]
    given = by_input(shapes, names)
    result = list(layers)
    for position, own in tops.items():
        feeder = layers[position]
        result[position] = LayerParameter(name=feeder.name, type="Input", top=own)
        for name in own:
            shape = given.get(name) or _declared_shape(feeder, name) or _picture_shape(feeder, name, layers, source)
            if not shape:
                flag = "--shape " + f"{name}=" * (name != names[0])
                channels = _channels_read(name, layers, source)
                example = f"1x{channels}xHxW" if channels else "NxCxHxW"
                raise CaffeError(f'the files do not give the shape of the input "{name}": give it, as {flag}{example}')
            result[position].input_param.shape.add(dim=shape)
    return result


def _declared_shape(feeder: LayerParameter, top: str) -> list[int] | None:
    index = list(feeder.top).index(top)
    memory, dummy = feeder.memory_data_param, feeder.dummy_data_param
    if feeder.type == "MemoryData":
        shape = [memory.batch_size, memory.channels, memory.height, memory.width]
        return shape[:1] if index else shape
    if feeder.type not in ("Input", "DummyData"):
        return None
    if declared := feeder.input_param.shape or dummy.shape:  # one may stand for all the tops
        return list(declared[index % len(declared)].dim)
    sizes = dummy.num, dummy.channels, dummy.height, dummy.width
    return [size[index % len(size)] for size in sizes] if all(sizes) else None


def _picture_shape(
    feeder: LayerParameter, top: str, layers: Sequence[LayerParameter], source: SourceModel
) -> list[int] | None:
    """For a batch of one. Only a data layer's first top holds pictures."""
    if top != feeder.top[0]:
        return None
    mean = data_layers.find_mean(feeder.transform_param.mean_file, source.files)
    told = source.card.input_size or data_layers.crop_of(feeder) or data_layers.stretch_of(feeder)
    size = told or (mean and mean.planes.shape[1:])
    channels = _channels_read(top, layers, source) or data_layers.channels_of(feeder) or (mean and len(mean.planes))
    return [1, channels, *size] if size and channels else None


def _channels_read(blob: str, layers: Sequence[LayerParameter], source: SourceModel) -> int | None:
    """As the weights of a Convolution or a BatchNorm that reads the blob have them."""
    for layer in layers:
        if layer.bottom[:1] == [blob] and layer.name in source.weight_shapes:
            shape = source.weight_shapes[layer.name][0]
            if layer.type == "Convolution" and len(shape) == 4:
                return shape[1] * layer.convolution_param.group
            if layer.type == "BatchNorm":
                return max(shape, default=1)
    return None
