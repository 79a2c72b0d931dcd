"""Bases of the layers that run on kernels."""

import math
from typing import NamedTuple

from caffe_lite.core import settings
from caffe_lite.core.recordable import Params, RecordableLayer, Tensors, Tops, recordable
from caffe_lite.cpu.backend import CpuOps
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Arity, Blobs, Placement
from caffe_lite.ops import Epilogue, Ops, Tensor, Top
from caffe_lite.ops.program import Program, Workspace
from caffe_lite.support.memory import Block


def bias_epilogue(weights: Params) -> Epilogue:
    """For a layer whose second blob, if it has one, is a bias."""
    return Epilogue(shift=weights[1].array if len(weights) > 1 else None)


class _Configured(NamedTuple):
    key: object
    program: Program


class KernelLayer(RecordableLayer):
    """Supplies `compute`, and gets a Forward_cpu that runs it on the tuned CPU kernels."""

    bottoms: Arity = 1
    tops: Arity = 1
    _configured: _Configured | None = None

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].ReshapeLike(bottom[0])

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        return Placement("cpu", "it has no OpenCL kernel")

    @recordable
    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        self.run_alone(CpuOps, bottom, top)

    def run_alone(self, backend: type[Ops], bottom: Blobs, top: Blobs) -> None:
        """Run from the blobs' values to the blobs' values, outside any net's pass."""
        bottom, top = [*bottom, *self.state], [*top, *self.state]
        shapes, inputs = [blob.shape for blob in bottom], [Block.allocate(blob.count) for blob in bottom]
        for blob, block in zip(bottom, inputs):  # a copy, since a top may be the same blob
            block.array[:] = blob._storage.values()[: blob.count]
        try:
            self.Reshape(bottom, top)
            weights, options = self.frozen_weights(), (settings.get_precision(), settings.get_num_threads())
            key = backend, shapes, len(top), weights, options
            if self._configured is None or self._configured.key != key:
                program = Program(Workspace(), *options)
                hosted = [Tensor.over(program.bind(math.prod(shape)), shape) for shape in shapes]
                self._record_alone(backend(program), hosted, top, weights)
                self._configured = _Configured(key, program)
        except CaffeError as error:
            raise self.named(error) from None
        self._configured.program.run([*inputs, *(blob._storage.overwrite() for blob in top)])

    def _record_alone(self, ops: Ops, hosted: Tensors, top: Blobs, weights: Params) -> None:
        outputs = [Tensor.over(ops.program.bind(blob.count), blob.shape) for blob in top]
        if any(blob.count for blob in top):
            bottom = [ops.receive(x) for x in hosted]
            epilogue = self.open_epilogue(bottom, weights)
            for result, out in zip(
                self.record(ops, bottom, [Top(y.shape, epilogue) for y in outputs], weights), outputs
            ):
                ops.send(result, out)
        ops.program.link()


class EpilogueLayer(KernelLayer):
    """An elementwise layer that can be fused into the kernel before it. It supplies `extend_epilogue`."""

    def open_epilogue(self, bottom: Tensors, weights: Params) -> Epilogue | None:
        return self.extend_epilogue(Epilogue(), bottom[0].shape, bottom[1:], weights)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        if top[0].epilogue is None:
            return [self.compute_unfused(ops, bottom, weights)]
        return [ops.apply(bottom[0], top[0].epilogue, top[0].place)]

    def compute_unfused(self, ops: Ops, bottom: Tensors, weights: Params) -> Tensor:
        """For the settings that no epilogue can express."""
        raise NotImplementedError


class AliasLayer(KernelLayer):
    """Its tops share the bottom's memory, as in Caffe: writing one writes them all."""

    aliases_bottom = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        if self.aliases_bottom:
            for blob in top:
                blob.ShareData(bottom[0])

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        return [ops.reshape(bottom[0], wanted.shape) for wanted in top]
