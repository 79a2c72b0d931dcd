"""The registry once every built-in layer is in it, so that a user's registration comes last and wins."""

from caffe_lite import acl, layers  # noqa: F401
from caffe_lite.core.registry import create_layer, layer_type_list, register_layer

__all__ = ["create_layer", "layer_type_list", "register_layer"]
