"""The interface that every layer has."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from caffe_lite.blob import Blob, BlobVec
from caffe_lite.core import fillers, options
from caffe_lite.core.dtypes import FLOAT32, DType
from caffe_lite.core.moments import Edits, noting, now
from caffe_lite.errors import CaffeError, LayerError, with_title
from caffe_lite.ops.value import current_recorder
from caffe_lite.proto.caffe_pb2 import TEST, FillerParameter, LayerParameter
from caffe_lite.support.interrupts import Change, item
from caffe_lite.support.shapes import Shape

Blobs = Sequence[Blob]
Arity = int | tuple[int, float]  # exactly so many, or the least and the most
MANY = math.inf


class Placement(NamedTuple):
    """Where a layer runs, why, and in what."""

    backend: str  # "cpu" or "opencl"
    reason: str  # for the side, and then for a precision that is not the one asked for
    precision: DType = FLOAT32


class Layer:
    """Override LayerSetUp, Reshape and Forward_cpu, and use `.data` of the blobs as NumPy arrays.

    Such a layer runs on the host, on every pass, and may change its tops' shapes as it does.
    An OpsLayer states its work in operations instead, and runs on the kernels of either side.

    `layer_param` has its settings, `blobs` its parameters, and `phase` TRAIN or TEST. A class may set `bottoms` and
    `tops` to how many it takes. Setting `force_bypass_acl_path` keeps a layer off OpenCL.
    Its `precision` is "float32", "bfloat16", "float16" or "int8", or None to follow the net.
    """

    bottoms: Arity = (0, MANY)
    tops: Arity = (0, MANY)
    origin = "BVLC"  # which Caffe defines it, for the table of layers
    other_origins: Mapping[str, str] = {}  # of the names that other forks have for it
    parameters: tuple[str, ...] = ()  # the fields of LayerParameter that it reads
    is_loss = False  # then a net supplies the top if the prototxt names none
    lists_detections = False  # its top is 1 x 1 x rows x 7 for the whole batch, and a row starts with its image
    chooses_boxes = False  # a small change of its bottoms can change its rows, so int8 is judged on those bottoms
    chooses_labels = False  # the same for the indices in its tops, if those are the net's outputs
    force_bypass_acl_path = False  # keep it off OpenCL, whatever the other flags say
    precision: DType | None = None
    options_scope = options.process  # a net gives its layers its own

    # What a net asks in order to plan its passes.
    is_host = True  # it is called on every pass, with real blobs, instead of being recorded
    aliases_bottom = False  # its tops are its bottom's values under other names or shapes
    keeps_places = False  # for a host layer: each of its top's pixels lies where it did in its first bottom
    is_stateless = False  # for a built-in host layer: several threads may run it at once, on blobs of their own
    reads_param_once = False  # LayerSetUp copies all that it needs, so later edits of `layer_param` cannot matter
    settings_version = 0  # the moment of the last change to an OpsLayer's attributes
    settings_edits: Edits | None = None  # where that is noted, once the layer has been recorded
    _declared: tuple[Shape, ...] | None = None

    def __init__(self, layer_param: LayerParameter | None = None) -> None:
        self.layer_param = LayerParameter() if layer_param is None else layer_param
        self.phase: int = self.layer_param.phase if self.layer_param.HasField("phase") else TEST
        self.blobs = BlobVec()

    @cached_property  # and so assignable: Python layers use these two names for their own ends
    def name(self) -> str:
        """As the prototxt has it."""
        return self.layer_param.name

    @cached_property
    def type(self) -> str:
        """As the prototxt has it, such as "Convolution"."""
        return self.layer_param.type or type(self).__name__.removeprefix("ACL").removesuffix("Layer")

    def exposed(self) -> "Layer":
        """What `net.layers` holds for this layer."""
        return self

    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("caffe_lite.")

    def has_users_forward(self) -> bool:
        classes = [base for base in type(self).__mro__ if not base.__module__.startswith("caffe_lite.")]
        return any("Forward_cpu" in vars(owner) for owner in (self, *classes))

    def carried_state(self) -> Blobs:
        """Blobs that last from pass to pass. A recorded layer gets them as its last bottoms and tops."""
        return ()

    def chooses_among_pixels(self, bottom: Blobs, top: Blobs) -> bool:
        """Whether it tells where the largest of some pixels lies, so that the layers before it must keep ties."""
        return False

    def current_options(self) -> options.Options:
        recorder = current_recorder.get()
        return recorder.options if recorder else self.options_scope.current()

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        """Read the settings and create the parameters. Called once."""

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Check the bottoms' shapes and set the tops'."""

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        """Fill the tops from the bottoms."""
        raise self.error("Forward_cpu is not implemented")

    def Backward_cpu(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        """Replace the diffs of the marked bottoms. An OpsLayer has this from its operations."""
        if any(propagate_down):
            raise self.error("its gradient is not implemented")

    def AllowForceBackward(self, bottom_index: int) -> bool:
        """Whether `force_backward` asks for this bottom's diff. It does not for labels and the like."""
        return not (self.is_loss and bottom_index == 1)

    def learns_blobs(self) -> bool:
        """Not if they are all statistics, for which Caffe computes no gradient."""
        return True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        """pycaffe's name for LayerSetUp. A layer of type "Python" overrides this, `reshape` and `forward`."""
        self.LayerSetUp(bottom, top)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """pycaffe's name for Reshape."""
        self.Reshape(bottom, top)

    def SetUp(self, bottom: Blobs, top: Blobs) -> None:
        """Check the numbers of blobs, then call LayerSetUp and Reshape: for a layer that is used without a net."""
        self._check_arity("bottom", self.bottoms, len(bottom))
        self._check_arity("top", self.tops, len(top))
        self.LayerSetUp(bottom, top)
        self.Reshape(bottom, top)

    def Forward_gpu(self, bottom: Blobs, top: Blobs) -> None:
        """Called in GPU mode. Unless it is overridden, it calls Forward_cpu."""
        self.Forward_cpu(bottom, top)

    def Forward(self, bottom: Blobs, top: Blobs) -> None:
        """Reshape, then run as the mode says."""
        self.Reshape(bottom, top)
        if self.options_scope.options.mode == "gpu" and not self.force_bypass_acl_path:
            self.Forward_gpu(bottom, top)
        else:
            self.Forward_cpu(bottom, top)

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        return Placement("cpu", "it runs on the host")

    def declare_parameters(self, *parameters: tuple[Sequence[int], FillerParameter | None]) -> None:
        """Create `blobs` from shapes and fillers; without a filler a blob is zero. Blobs already there are kept."""
        self._declared = tuple(tuple(shape) for shape, _ in parameters)
        if not self.blobs:
            for shape, filler in parameters:
                self.blobs.add_blob(*shape)
                blob = self.blobs[-1]
                if filler is None:
                    fillers.leave_zeros(blob.storage, blob.shape)
                else:
                    fillers.fill(blob.storage, blob.shape, filler)
        self.parameter_shapes()

    def parameter_shapes(self) -> Sequence[Shape]:
        """The declared ones, checked: kernels trust those sizes, and a user can reshape or replace a blob."""
        found = [blob.shape for blob in self.blobs]
        if self._declared is None:
            return found
        if [blob.count for blob in self.blobs] != [math.prod(shape) for shape in self._declared]:
            raise self.error(f"expected weights of shapes {list(self._declared)}, found {found}")
        return self._declared

    def shapes_to_load(self, stored: Sequence[Shape]) -> list[Shape]:
        """The shapes that stored weights must have. A layer whose blobs differ between forks looks at `stored`."""
        return [blob.shape for blob in self.blobs]

    def needs_stored_weights(self) -> bool:
        """Not if the prototxt settles them: by a bilinear filler, say, or by a constant that is never learnt."""
        fillings = [blob.storage.filler for blob in self.blobs]
        if not fillings or None in fillings or any(filling.is_random for filling in fillings):
            return bool(fillings)
        main = fillings[0].param
        if main.type != "constant":
            return False
        is_frozen = bool(self.layer_param.param) and self.layer_param.param[0].lr_mult == 0
        # Trained layers are frozen too, and then have fillers that stand for nothing: zeros, or a factor of 1.
        is_vector = self.blobs[0].count == max(self.blobs[0].shape, default=1)
        is_neutral = is_vector and all(filling.param.value in (0, 1) for filling in fillings)
        return not is_frozen or not main.value or is_neutral

    def taking_blobs(self, blobs: Blobs) -> list[Change]:
        """Replaces its parameters by others, of shapes that `shapes_to_load` gave."""
        shapes = tuple(blob.shape for blob in blobs)
        return [item(self.blobs, slice(None), blobs), item(vars(self), "_declared", shapes), *self._revising()]

    def _revising(self) -> list[Change]:
        return [item(vars(self), "settings_version", now()), noting(self.settings_edits)]

    def message_title(self) -> str:
        return f'layer "{self.name}" ({self.type})'

    def error(self, message: str) -> LayerError:
        """A CaffeError that names the layer, for you to raise."""
        return LayerError(f"{self.message_title()}: {message}")

    def named(self, error: CaffeError) -> CaffeError:
        return with_title(error, self.message_title())

    def axis_of(self, blob: Blob, axis: int) -> int:
        """An axis that may count from the end, counted from the start."""
        if not -blob.num_axes <= axis < blob.num_axes:
            raise self.error(f"axis {axis} is out of range for a bottom of shape {blob.shape}")
        return axis % blob.num_axes

    def require_axes(self, blob: Blob, least: int, most: float | None = None) -> None:
        """Raise unless the blob has exactly `least` axes, or from `least` to `most`."""
        most = least if most is None else most
        if not least <= blob.num_axes <= most:
            raise self.error(f"expected a bottom with {_span(least, most)} axes, found the shape {blob.shape}")

    def require_channels(self, blob: Blob, channels: int) -> None:
        """Raise unless the blob has so many channels."""
        if blob.shape[1:2] != (channels,):
            raise self.error(f"expected {channels} channels, as the weights have; found the shape {blob.shape}")

    def require_positive(self, **values: float) -> None:
        """Raise unless each of these settings is finite and above 0."""
        for field, value in values.items():
            if not 0 < value < math.inf:
                raise self.error(f"{field} must be above 0, found {value}")

    def refuse_in_place(self, bottom: Blobs, top: Blobs) -> None:
        """For a host layer whose Reshape would change a bottom before it is read."""
        if any(blob in bottom for blob in top):
            raise self.error("it cannot work in place; give its tops names of their own")

    def _check_arity(self, side: str, arity: Arity, found: int) -> None:
        least, most = (arity, arity) if isinstance(arity, int) else arity
        if not least <= found <= most:
            raise self.error(f"expected {_span(least, most)} {side} blob(s), found {found}")


def _span(least: int, most: float) -> str:
    return str(least) if least == most else f"at least {least}" if most == MANY else f"{least} to {most}"
