"""How a layer describes itself to the planner. These hooks are private to caffe_lite."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from caffe_lite.blob import Blob, Shape
from caffe_lite.core.weights import Weights
from caffe_lite.layer import Layer
from caffe_lite.ops import Epilogue, Ops, Tensor, Top

Tensors = Sequence[Tensor]
Tops = Sequence[Top]
Params = Sequence[Weights]
Method = TypeVar("Method", bound=Callable[..., None])


def recordable(method: Method) -> Method:
    """Mark a Forward_cpu that only runs `compute`, so that a net may replay a recording instead of calling it."""
    method.recordable = True  # type: ignore[attr-defined]
    return method


class RecordableLayer(Layer):
    """A layer whose work depends on shapes and settings only, never on values.

    A recording may be made long after Reshape, for other shapes, so Reshape leaves nothing behind for `compute`.
    """

    aliases_bottom = False  # its tops are its bottom's values under other names or shapes
    # Blobs that carry values from pass to pass. Reshape and compute get them as extra bottoms and tops.
    state: Sequence[Blob] = ()

    @property
    def is_recordable(self) -> bool:
        classes = type(self).__mro__
        owners = (self, *classes[: classes.index(RecordableLayer)])
        methods = [vars(owner).get(name) for owner in owners for name in ("Forward_cpu", "Forward_gpu", "Forward")]
        return all(hasattr(method, "recordable") for method in methods if method is not None)

    def frozen_weights(self) -> tuple[Weights, ...]:
        self.check_parameters()
        return tuple(blob._storage.freeze(shape, blob.count) for blob, shape in zip(self.blobs, self._declared))

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        """Record the work, and return a tensor for each top. Parameters come from `weights`, not from `blobs`."""
        raise NotImplementedError

    def record(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        return self.compute(ops, bottom, top, weights)

    def open_epilogue(self, bottom: Tensors, weights: Params) -> Epilogue | None:
        """Its own last steps, if later layers may add theirs. `compute` then applies `top[0].epilogue` instead."""
        return None

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        """The epilogue of one of its bottoms with this layer's work added, if it can be. `others` are the rest."""
        return None

    def joins_channels(self, shape: Shape) -> bool:
        """Whether a top of this shape is its bottoms side by side along the channels of a map."""
        return False
