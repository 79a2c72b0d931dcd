"""The ways in which a detector's outputs become boxes: one to a file."""

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.cards.keys import Anchored, Output, Ssd, TwoStage, Yolo
from caffe_lite.tools.heads.advice import keys_to_add
from caffe_lite.tools.heads.head import Head
from caffe_lite.tools.heads.output_layer import OutputLayerHead, output_layer_of
from caffe_lite.tools.heads.ssd import SsdHead
from caffe_lite.tools.heads.two_stage import TwoStageHead, pools_regions
from caffe_lite.tools.heads.yolo import YoloHead


def head_of(net: Net, keys: Output | None) -> Head:
    """As the card's keys say, or else as the net's layers show."""
    layer = output_layer_of(net)
    if layer and (keys is None or (isinstance(keys, Anchored) and not keys.anchors)):
        return OutputLayerHead(layer)
    if isinstance(keys, Yolo):
        return YoloHead(net, keys)
    if isinstance(keys, Ssd):
        return SsdHead(net, keys)
    if isinstance(keys, TwoStage):
        return TwoStageHead(net, keys)
    if keys is not None:
        raise keys.wrong_command()
    if pools_regions(net):
        return TwoStageHead(net, TwoStage())
    if advice := keys_to_add(net):
        raise CaffeError(f"the net's outputs are raw, and only its anchors can make boxes of them: {advice}")
    raise CaffeError(
        "the net has no DetectionOutput layer: forward gives its outputs; if they are a raw head, give its card an "
        '"output" with the "kind" (yolo, ssd or retinaface), the "strides" and the "anchors"'
    )


def is_detector(net: Net) -> bool:
    keys = card_of(net).output
    if keys is not None:
        return keys.command == "detect"
    return bool(output_layer_of(net) or pools_regions(net) or keys_to_add(net))
