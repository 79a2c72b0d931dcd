"""What Layer leaves to a part that is built on the layers. `caffe_lite/__init__.py` fills it in."""

from collections.abc import Callable

backward_layer: Callable[..., None]  # (layer, top, propagate_down, bottom)
