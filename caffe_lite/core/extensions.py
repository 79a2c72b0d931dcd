"""What the core asks of the parts that are built on it. `caffe_lite/__init__.py` fills these in."""

from collections.abc import Callable, Mapping

backward_layer: Callable[..., None]  # (layer, top, propagate_down, bottom)
all_creators: Callable[[], Mapping[str, object]]  # by layer type, with every built-in layer loaded
