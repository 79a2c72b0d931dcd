"""The counterpart of `cv2.dnn.Net`."""

import operator
import sys
import time
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from caffe_lite.dnn import constants as c
from caffe_lite.dnn.building import build
from caffe_lite.dnn.costs import Cost, costs_of
from caffe_lite.dnn.engine import Engine
from caffe_lite.dnn.errors import methods_raise_as_opencv
from caffe_lite.dnn.matrices import as_array, as_matrix, as_shapes
from caffe_lite.dnn.model import Entry
from caffe_lite.errors import CaffeError, CaffeWarning, did_you_mean
from caffe_lite.net import Net as CaffeNet
from caffe_lite.support.locks import new_lock
from caffe_lite.support.shapes import Shape

_CPU_TARGETS = (c.DNN_TARGET_CPU, c.DNN_TARGET_CPU_FP16)
_GPU_TARGETS = (
    c.DNN_TARGET_OPENCL, c.DNN_TARGET_OPENCL_FP16, c.DNN_TARGET_VULKAN, c.DNN_TARGET_CUDA, c.DNN_TARGET_CUDA_FP16,
)  # fmt: skip


class _Request(NamedTuple):
    """What a pass must do to give some layers' outputs."""

    outputs: list[tuple[Entry, str]]  # a layer, and the blob of it that is asked for
    last: int
    blobs: list[int]


@methods_raise_as_opencv
class Net:
    """Made by `readNetFromCaffe`. Layers have ids from 1, and every array that it returns is the caller's own."""

    def __init__(self, entries: Sequence[Entry] = ()) -> None:
        self._entries = list(entries)
        self._ids = {entry.param.name: index for index, entry in enumerate(entries)}
        self._input_names = list(entries[0].outputs) if entries else []  # as the caller knows them
        self._lock = new_lock()
        self._engine: Engine | None = None
        self._inputs: dict[str, np.ndarray] = {}  # until there is an engine
        self._target: int | None = None  # None follows the process's mode
        self._requests: dict[tuple[str, ...], _Request] = {}
        self._last_pass: tuple[_Request, float] | None = None  # with its seconds
        self._shares: tuple[object, np.ndarray] | None = None  # of a pass's time, by layer, and what they hold for

    def empty(self) -> bool:
        return len(self._entries) <= 1

    def _require_layers(self) -> None:
        if self.empty():
            raise CaffeError("the net is empty: make one with readNetFromCaffe")

    def setInput(self, blob: ArrayLike, name: str = "", scalefactor: float = 1.0, mean: ArrayLike = 0) -> None:
        """Copy `(blob - mean) * scalefactor` into the named input, or the first. The array's shape becomes its own."""
        name = self._input_named(name)
        values = as_array(blob)
        if values.dtype.kind not in "biuf" or not values.size:
            raise CaffeError(f"the input must be an array of numbers, found {values.dtype} of shape {values.shape}")
        if values.ndim < 2:
            values = as_matrix(values)
        if not isinstance(mean, int) or mean or scalefactor != 1:
            values = _normalized(values, scalefactor, mean)
        with self._lock:
            if self._engine is None:
                self._inputs[name] = values.astype(np.float32)
            else:
                self._engine.set_input(name, values)

    def setInputsNames(self, inputBlobNames: Sequence[str]) -> None:
        """Give the inputs these names, in the prototxt's order."""
        self._require_layers()
        own = self._entries[0].outputs
        names = [*inputBlobNames, *own[len(inputBlobNames) :]]
        if isinstance(inputBlobNames, str) or not len(own) == len(names) == len(set(names)):
            raise CaffeError(f"expected a list with a different name for each of {own}, found {inputBlobNames!r}")
        self._input_names = names

    def _input_named(self, name: str) -> str:
        """Its name in the prototxt."""
        self._require_layers()
        names = self._input_names
        if name not in names and (name or not names):
            raise CaffeError(f'there is no input "{name}"; the inputs are {names}')
        return self._entries[0].outputs[names.index(name) if name else 0]

    def setInputShape(self, inputName: str, shape: Sequence[int]) -> None:
        """In the place of the prototxt's, for an input that has no values yet."""
        inputs = self._entries[0].param
        inputs.input_param.shape[list(inputs.top).index(self._input_named(inputName))].dim[:] = as_shapes(shape)[0]

    def input_shapes(self) -> dict[str, Shape]:
        """Of the values that were set, or else as declared."""
        with self._lock:
            if self._engine is not None:
                return self._engine.input_shapes()
            inputs = self._entries[0].param
            declared = {name: tuple(shape.dim) for name, shape in zip(inputs.top, inputs.input_param.shape)}
            return declared | {name: values.shape for name, values in self._inputs.items()}

    def forward(
        self,
        outputName: str | Sequence[str] | None = None,
        after_blobs: Any = None,
        *,
        outBlobNames: Sequence[str] | None = None,
        outputBlobs: Any = None,
    ) -> Any:
        """The first output of the last layer, or of the named one. A list of names gives a tuple.

        `forward(outputBlobs, outputName)` gives all of one layer's outputs. They are new arrays all the same.
        """
        if isinstance(after_blobs, str) or (outputBlobs is not None and outBlobNames is None):
            name = after_blobs or outputName or ""
            if isinstance(name, str):
                return self.forwardAndRetrieve([name])[0]
        names = outputName if outBlobNames is None else outBlobNames
        with self._lock:
            if names is None or isinstance(names, str):
                engine, (output,) = self._run((names or "",))
                return engine.result(*output)
            engine, outputs = self._run(tuple(names) or ("",))
            return tuple(engine.result(*output) for output in outputs)

    def forwardAndRetrieve(self, outBlobNames: Sequence[str]) -> tuple[tuple[np.ndarray, ...], ...]:
        """All the outputs of each named layer."""
        with self._lock:
            engine, outputs = self._run(tuple(outBlobNames) or ("",))
            return tuple(tuple(engine.result(entry, name) for name in entry.outputs) for entry, _ in outputs)

    def _run(self, names: tuple[str, ...]) -> tuple[Engine, list[tuple[Entry, str]]]:
        engine = self._engine or self._start()
        request = self._requests.get(names) or self._requests.setdefault(names, self._request(engine, names))
        started = time.perf_counter()
        engine.net.internals.forward(0, request.last, request.blobs)
        self._last_pass = request, time.perf_counter() - started
        return engine, request.outputs

    def _start(self) -> Engine:
        self._require_layers()
        read = {name for entry in self._entries for name in entry.param.bottom}
        unused = {name: np.zeros(1, np.float32) for name in self._entries[0].outputs if name not in read}
        for name, known_as in zip(self._entries[0].outputs, self._input_names):
            if name not in self._inputs and name not in unused:
                raise CaffeError(f'the input "{known_as}" has no values: call setInput first')
        self._engine = engine = Engine(self._entries, unused | self._inputs)
        self._inputs.clear()
        self._apply_target()
        return engine

    def _request(self, engine: Engine, names: tuple[str, ...]) -> _Request:
        outputs = []
        for entry, index in map(self._output_named, names):
            if not entry.outputs:
                raise engine.layers[entry].error("it has no top to return")
            outputs.append((entry, entry.outputs[index]))
        last = max(engine.positions[entry.param.name] for entry, _ in outputs)
        engine.require_weights(last)
        return _Request(outputs, last, [engine.wiring.numbers[n] for entry, _ in outputs for n in entry.outputs])

    def _output_named(self, name: str) -> tuple[Entry, int]:
        """OpenCV's names come first. A top's name means what the last layer left in it."""
        makers = [entry for entry in self._entries if name in entry.other_names and name not in self._ids]
        if makers:
            return makers[-1], makers[-1].other_names[name]
        return self._entry(name) if name else self._entries[-1], 0

    def _entry(self, layer: int | str) -> Entry:
        if isinstance(layer, str):
            if layer not in self._ids:
                makers = [entry.param.name for entry in self._entries[1:] if layer in entry.param.top]
                advice = f'; it is a top of the layer "{makers[0]}"' if makers else did_you_mean(layer, self._ids)
                advice = advice or " (a Convolution goes by the name of its top)"
                raise CaffeError(f'there is no layer "{layer}"{advice}')
            return self._entries[self._ids[layer]]
        if not 0 <= operator.index(layer) < len(self._entries):
            raise CaffeError(f"there is no layer with the id {layer}; ids go from 1 to {len(self._entries) - 1}")
        return self._entries[layer]

    def getLayerNames(self) -> tuple[str, ...]:
        return tuple(entry.param.name for entry in self._entries[1:])

    def getLayerId(self, layer: str) -> int:
        return self._ids.get(layer, -1)

    def getLayer(self, layerId: int | str = "", *, layerName: str = "") -> "Layer":
        return Layer(self, self._entry(layerName or layerId))

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted({self.getLayer(index).type for index in range(len(self._entries))}))

    def getLayersCount(self, layerType: str) -> int:
        return sum(self.getLayer(index).type == layerType for index in range(len(self._entries)))

    def getUnconnectedOutLayers(self) -> np.ndarray:
        return np.array([index for index, entry in enumerate(self._entries) if index and not entry.is_read], np.int32)

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(self._entries[index].param.name for index in self.getUnconnectedOutLayers())

    def getParam(self, layer: int | str = "", numParam: int = 0, *, layerName: str = "") -> np.ndarray:
        return self._blobs_up_to(layerName or layer, numParam)[numParam]

    def setParam(self, layer: int | str = "", numParam: int = 0, blob: Any = None, *, layerName: str = "") -> None:
        if blob is None:
            raise TypeError("setParam needs a blob")
        blobs: list[Any] = self._blobs_up_to(layerName or layer, numParam)
        blobs[numParam] = blob
        self.getLayer(layerName or layer).blobs = blobs

    def _weights_of(self, entry: Entry) -> Sequence[np.ndarray]:
        return entry.weights if self._engine is None else self._engine.weights(entry)

    def _blobs_up_to(self, layer: int | str, index: int) -> list[np.ndarray]:
        found = self.getLayer(layer)
        blobs = list(found.blobs)
        if not 0 <= index < len(blobs):
            raise CaffeError(f'layer "{found.name}" has {len(blobs)} blob(s), so none numbered {index}')
        return blobs

    def _costs(
        self, *given: Any, layerId: int | None = None, netInputShape: Any = None, netInputShapes: Any = None
    ) -> list[Cost]:
        """Of one layer or of all, from a net that is built for these shapes and never runs."""
        self._require_layers()
        *layer, asked = [value for value in (layerId, *given, netInputShape, netInputShapes) if value is not None]
        shapes = self.input_shapes()
        shapes.update((name, shape) for name, shape in zip(list(shapes), as_shapes(asked)) if shape)
        with self._lock:
            net, _ = build(self._entries, shapes, self._weights_of)
            costs = costs_of(self._entries, net, self._weights_of)
        return [costs[self._entries.index(self._entry(layer[0]))]] if layer else costs

    def getFLOPS(self, *args: Any, **kwargs: Any) -> int:
        """`([layerId,] netInputShape)`, or with a list `netInputShapes`."""
        return sum(cost.operations for cost in self._costs(*args, **kwargs))

    def getMemoryConsumption(self, *args: Any, **kwargs: Any) -> tuple[int, int]:
        """Bytes of weights, and of outputs if each had memory of its own. The arguments are getFLOPS's."""
        costs = self._costs(*args, **kwargs)
        return sum(cost.weight_bytes for cost in costs), sum(cost.top_bytes for cost in costs)

    def getLayersShapes(self, *args: Any, **kwargs: Any) -> tuple[np.ndarray, tuple[Any, ...], tuple[Any, ...]]:
        """The layers' ids, the shapes of their inputs, and those of their outputs."""
        costs = self._costs(*args, **kwargs)
        bottoms = tuple(_as_arrays(cost.bottom) for cost in costs)
        return np.arange(len(costs), dtype=np.int32), bottoms, tuple(_as_arrays(cost.top) for cost in costs)

    def setHalideScheduler(self, scheduler: str) -> None:
        """Accepted and ignored, as by an OpenCV without Halide."""

    def setPreferableBackend(self, backendId: int) -> None:
        """There is one backend; the target alone decides where it runs."""
        operator.index(backendId)

    def setPreferableTarget(self, targetId: int) -> None:
        """Any kind of GPU means OpenCL, for this net alone. Without a device the net warns, and runs on the CPU."""
        if operator.index(targetId) not in (*_CPU_TARGETS, *_GPU_TARGETS):
            warnings.warn(f"the target {targetId} is not supported, so the net runs on the CPU", CaffeWarning, 2)
        with self._lock:
            self._target = targetId
            self._apply_target()

    def _apply_target(self) -> None:
        if self._engine is not None and self._target is not None:
            flags = self._engine.net.acl
            flags.set_mode_gpu() if self._target in _GPU_TARGETS else flags.set_mode_cpu()
            self._shares = None

    def enableFusion(self, fusion: bool) -> None:
        """Accepted and ignored: fusion never changes what a layer is seen to give."""

    def enableWinograd(self, useWinograd: bool) -> None:
        """Accepted and ignored: each convolution's method is chosen by its shape."""

    def getPerfProfile(self) -> tuple[int, np.ndarray]:
        """The last pass's time, and each layer's share of it, in ticks of `cv2.getTickFrequency()` a second."""
        with self._lock:
            if self._engine is None or self._last_pass is None:
                return 0, np.zeros(max(len(self._entries) - 1, 0))
            request, seconds = self._last_pass
            conditions = request, self._engine.input_shapes()
            if self._shares is None or self._shares[0] != conditions:  # passes are not slowed by timing each layer
                self._shares = conditions, self._engine.time_shares(self._entries[1:], request.last, request.blobs)
            ticks = round(seconds * (sys.modules["cv2"].getTickFrequency() if "cv2" in sys.modules else 1e9))
            return ticks, self._shares[1] * ticks

    def caffe_net(self) -> CaffeNet:
        """The `caffe_lite.Net` inside, for `placement()`, `profile()` and `acl`. The inputs must have been set."""
        with self._lock:
            return (self._engine or self._start()).net


@methods_raise_as_opencv
class Layer:
    """What `getLayer` gives. Reading `blobs` copies them; assigning to it changes the net."""

    def __init__(self, net: Net, entry: Entry) -> None:
        self._net, self._entry = net, entry
        self.name: str = entry.param.name
        self.type: str = "__NetInputLayer__" if entry is net._entries[0] else entry.param.type

    def outputNameToIndex(self, outputName: str) -> int:
        """Only the layer of the inputs has names for its outputs."""
        names = self._net._input_names
        if self._entry is not self._net._entries[0]:
            return 0
        return names.index(outputName) if outputName in names else -1

    @property
    def preferableTarget(self) -> int:
        return self._net._target or c.DNN_TARGET_CPU

    @property
    def blobs(self) -> Sequence[np.ndarray]:
        with self._net._lock:
            arrays = self._net._weights_of(self._entry)
            rows = self.type == "InnerProduct"  # OpenCV keeps its weights as a matrix and its bias as a row
            return tuple(np.array(np.atleast_2d(_trimmed(a))) if rows else as_matrix(a) for a in arrays)

    @blobs.setter
    def blobs(self, blobs: Sequence[Any]) -> None:
        arrays = [np.array(as_array(blob), np.float32, order="C") for blob in blobs]
        with self._net._lock:
            if self._net._engine is None:
                self._entry.weights = arrays
            else:
                self._net._engine.set_weights(self._entry, arrays)


def _as_arrays(shapes: Sequence[Shape]) -> tuple[np.ndarray, ...]:
    return tuple(np.array(shape, np.int32) for shape in shapes)


def _trimmed(values: np.ndarray) -> np.ndarray:
    """Without the two leading axes of size 1 that old files give an InnerProduct's blobs."""
    return values[0, 0] if values.ndim == 4 and values.shape[:2] == (1, 1) else values


def _normalized(values: np.ndarray, scale: float, mean: ArrayLike) -> np.ndarray:
    """The mean is a cv::Scalar: a number for each of the first channels, and 0 for the others."""
    means, given = np.zeros(values.shape[1], np.float32), np.ravel(mean)[: values.shape[1]]
    means[: len(given)] = given
    return (values.astype(np.float32) - means.reshape(-1, *[1] * (values.ndim - 2))) * np.float32(scale)
