"""What takes the place of each loss."""

from collections.abc import Sequence
from typing import Any

from caffe_lite.acl.catalogue import all_creators
from caffe_lite.errors import CaffeError
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.tools.deployment import roles
from caffe_lite.tools.deployment.flow import Flow

_HEAD_TYPES = {"SoftmaxWithLoss": "Softmax", "SigmoidCrossEntropyLoss": "Sigmoid", "MultiBoxLoss": "DetectionOutput"}
_USUAL_LIMITS = {"nms_param": {"nms_threshold": 0.45, "top_k": 400}, "keep_top_k": 200, "confidence_threshold": 0.01}


def with_heads(layers: Sequence[LayerParameter], notes: list[str]) -> list[LayerParameter]:
    """After each loss, the layers that inference needs in its place. An auxiliary loss turns into a Silence."""
    flow = Flow(layers)
    losses = [p for p, layer in enumerate(layers) if layer.bottom and roles.only_scores(layer) and roles.is_loss(layer)]
    auxiliary = [position for position in losses if _is_auxiliary(flow, position, losses)]
    headless = {  # one for each blob, however many losses read it
        flow.bottoms[position][0]: position
        for position in losses
        if position not in auxiliary and _lacks_head(flow, position)
    }
    builder = _HeadBuilder(layers, is_alone=len(headless) == 1)
    result = []
    for position, layer in enumerate(layers):
        if position in auxiliary:
            notes.append(f'"{layer.name}" weighs less than another loss of the same labels, so its head is left out.')
            result.append(LayerParameter(name=layer.name, type="Silence", bottom=layer.bottom[:1]))
        elif position not in headless.values():
            result.append(layer)
            if roles.is_loss(layer) and layer.type not in (*all_creators(), *_HEAD_TYPES):
                notes.append(f'"{layer.name}" is a fork\'s loss ({layer.type}), so any activation within it is lost.')
        elif layer.type == "MultiBoxLoss":
            result += [layer, *builder.detector(layer)]
            notes.append(f'The files do not say how to select boxes, so "{result[-1].name}" has SSD\'s usual limits.')
        else:
            result += [layer, builder.activation(layer)]
    return result


def _is_auxiliary(flow: Flow, position: int, losses: Sequence[int]) -> bool:
    """As GoogLeNet's first two are: a heavier loss of the same type holds another blob against the same labels."""
    loss, (prediction, *labels) = flow.layers[position], flow.bottoms[position]
    return any(
        flow.layers[other].type == loss.type
        and flow.bottoms[other][0] != prediction
        and flow.bottoms[other][1:] == labels != []
        and roles.loss_weight(flow.layers[other]) > roles.loss_weight(loss)
        for other in losses
    )


def _lacks_head(flow: Flow, position: int) -> bool:
    needed = _HEAD_TYPES.get(flow.layers[position].type)
    readers = flow.readers[flow.bottoms[position][0]]
    return needed is not None and all(flow.layers[reader].type != needed for reader in readers)


class _HeadBuilder:
    """Gives new layers the names that deploy prototxts usually have, as far as those are free."""

    def __init__(self, layers: Sequence[LayerParameter], is_alone: bool) -> None:
        self.taken = {name for layer in layers for name in (layer.name, *layer.top)}
        self.is_alone = is_alone

    def activation(self, loss: LayerParameter) -> LayerParameter:
        scores = loss.bottom[0]
        head = self._layer("prob" if self.is_alone else f"{scores}_prob", _HEAD_TYPES[loss.type], scores)
        if loss.softmax_param.HasField("axis"):
            head.softmax_param.axis = loss.softmax_param.axis
        if len(loss.top) == 2:  # the loss gave its probabilities too, and other layers may read them
            head.top[0] = loss.top.pop()
        return head

    def detector(self, loss: LayerParameter) -> list[LayerParameter]:
        param = loss.multibox_loss_param
        if not param.num_classes:
            raise CaffeError(f'layer "{loss.name}" (MultiBoxLoss) has no num_classes that can be read: give a prototxt')
        if len(loss.bottom) != 4:
            raise CaffeError(
                f'layer "{loss.name}" (MultiBoxLoss) has {len(loss.bottom)} bottoms where SSD\'s has 4, so its '
                "DetectionOutput cannot be made: give the deploy prototxt, or cut the net with --until"
            )
        offsets, scores, priors, _ = loss.bottom
        shape = {"dim": [0, -1, param.num_classes]}
        rows = self._layer(f"{scores}_reshape", "Reshape", scores, reshape_param={"shape": shape})
        if param.conf_loss_type == param.SOFTMAX:
            chances = self._layer(f"{scores}_softmax", "Softmax", rows.name, softmax_param={"axis": 2})
        else:
            chances = self._layer(f"{scores}_sigmoid", "Sigmoid", rows.name)
        flat = self._layer(f"{scores}_flatten", "Flatten", chances.name)
        shared = {name: getattr(param, name) for name in ("num_classes", "share_location", "background_label_id")}
        coding = {"code_type": param.code_type, "variance_encoded_in_target": param.encode_variance_in_target}
        settings = shared | coding | _USUAL_LIMITS
        bottoms = offsets, flat.name, priors
        boxes = self._layer("detection_out", "DetectionOutput", *bottoms, detection_output_param=settings)
        return [rows, chances, flat, boxes]

    def _layer(self, name: str, kind: str, *bottoms: str, **fields: Any) -> LayerParameter:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return LayerParameter(name=name, type=kind, bottom=bottoms, top=[name], **fields)
