"""Text that forks read in different ways: what the rest of a definition tells, and what only shapes can."""

import warnings

from caffe_lite.errors import CaffeWarning
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter, PriorBoxParameter


def settle_readings(definition: NetParameter) -> None:
    """Write into each layer what it cannot see for itself. The definition has had its layers selected."""
    for layer in definition.layer:
        if layer.type == "Reshape" and layer.reshape_param.pixelshuffler != 1:  # Intel's
            layer.type = "PixelShuffle"
            layer.pixelshuffle_param.upscale_factor = layer.reshape_param.pixelshuffler
            layer.ClearField("reshape_param")
        elif layer.type == "SoftMax" and not layer.softmax_param.HasField("axis"):  # OpenCV's spelling and default
            layer.softmax_param.axis = -1
        elif layer.type == "BatchNorm" and definition.bn_stats_batch_size:
            param = layer.batch_norm_param
            param.stats_batch_size = param.stats_batch_size or definition.bn_stats_batch_size
        elif layer.type == "ROIAlign" and _may_be_another_roi_align(layer, definition):
            message = (
                f'ROIAlign "{layer.name}" is taken for Cascade R-CNN\'s, which gives a row and a column more than it '
                "has bins. Give it a pad_ratio of 0 to confirm that, or a roi_align_param with a sampling_ratio for "
                "Detectron's"
            )
            warnings.warn(message, CaffeWarning, stacklevel=4)


def _may_be_another_roi_align(layer: LayerParameter, definition: NetParameter) -> bool:
    """Cascade R-CNN pools the corners of each bin afterwards."""
    if layer.HasField("roi_align_param") or layer.roi_pooling_param.HasField("pad_ratio"):
        return False
    readers = [other for other in definition.layer if other.bottom[:1] == layer.top[:1]]
    return not any(other.type in ("Pooling", "Split") for other in readers)


def other_reading(definition: NetParameter) -> tuple[NetParameter, str] | None:
    """A copy as another fork reads the same text, and what differs; None if all forks agree. Only shapes can tell."""
    other = NetParameter()
    other.CopyFrom(definition)
    differences = [difference for reread in (_multiplying_zooms, _denser_priors) if (difference := reread(other))]
    return (other, " and ".join(differences)) if differences else None


def _multiplying_zooms(definition: NetParameter) -> str | None:
    params = [layer.interp_param for layer in definition.layer if layer.type == "Interp"]
    open_ones = [param for param in params if param.zoom_factor > 1 and not param.HasField("zoom_multiplies")]
    for param in open_ones:
        param.zoom_multiplies = True
    return (
        "Interp's zoom_factor multiplies the size, as in OpenVINO (set zoom_multiplies to choose)"
        if open_ones
        else None
    )


def _denser_priors(definition: NetParameter) -> str | None:
    params = [layer.prior_box_param for layer in definition.layer if layer.type == "PriorBox"]
    if not params or any(param.HasField("fork") for param in params):
        return None
    if any(list(param.min_size[:2]) == [32, 64] and len(param.min_size) == 3 for param in params):
        fork, name = PriorBoxParameter.FACEBOXES, "FaceBoxes"
    elif all(len(param.min_size) == 1 and not param.HasField("step") for param in params):
        fork, name = PriorBoxParameter.TEXTBOXES, "TextBoxes"
    else:
        return None
    for param in params:
        param.fork = fork
    return f"PriorBox makes its boxes denser, as in {name} (set its fork to choose)"
