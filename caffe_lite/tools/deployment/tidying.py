"""Takes what only training needs out of the layers that stay."""

from collections.abc import Sequence

from caffe_lite.proto.caffe_pb2 import TEST, LayerParameter


def tidied(layers: Sequence[LayerParameter], is_from_training: bool, notes: list[str]) -> list[LayerParameter]:
    """The layers are changed. A net that was written for inference keeps its answers, whatever it asks for."""
    for layer in layers:
        _clear_training_fields(layer)
        if is_from_training or layer.phase == TEST:
            layer.ClearField("phase")
    kept = [layer for layer in layers if not _does_nothing(layer)]
    by_batch = [layer for layer in kept if _asks_for_batch_statistics(layer)]
    if by_batch and is_from_training:
        for layer in by_batch:
            layer.batch_norm_param.use_global_stats = True
        notes.append(f"{len(by_batch)} BatchNorm layer(s) used each batch's statistics, and now use the stored ones.")
    elif by_batch:
        notes.append(f"{len(by_batch)} BatchNorm layer(s) still use each batch's statistics, as the prototxt asks.")
    return kept


def _does_nothing(layer: LayerParameter) -> bool:
    """A Dropout with a top of its own stays, since that blob's name may be relied on."""
    param = layer.dropout_param
    is_idle = param.scale_train and not param.sample_weights_test and not layer.HasField("phase")
    return layer.type == "Dropout" and layer.top == layer.bottom and is_idle


def _asks_for_batch_statistics(layer: LayerParameter) -> bool:
    param = layer.batch_norm_param
    return layer.type == "BatchNorm" and param.HasField("use_global_stats") and not param.use_global_stats


def _clear_training_fields(layer: LayerParameter) -> None:
    for field in "include", "exclude", "loss_weight", "propagate_down":
        layer.ClearField(field)  # type: ignore[arg-type]
    if not any(spec.name for spec in layer.param):  # without names to share weights by, they are rates of learning
        layer.ClearField("param")
    if layer.detection_output_param.HasField("save_output_param"):  # it names the files of a test set
        layer.detection_output_param.ClearField("save_output_param")
