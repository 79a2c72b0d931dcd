"""The net's inputs."""

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs, Layer


@register_layer("Input")
class InputLayer(Layer):
    bottoms, tops = 0, (1, MANY)
    parameters = ("input_param",)
    is_stateless = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        shapes = self.layer_param.input_param.shape
        if len(shapes) not in (0, 1, len(top)):
            raise self.error(f"expected one shape, or one for each of {len(top)} tops; found {len(shapes)}")
        for index, blob in enumerate(top if shapes else ()):
            blob.reshape(*shapes[index % len(shapes)].dim)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        """The user fills the tops."""
