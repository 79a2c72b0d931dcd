"""Layers whose tops do not depend on the net's input values."""

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.layer import Layer
from caffe_lite.layers.continuation_indicator import ContinuationIndicatorLayer
from caffe_lite.layers.dummy_data import DummyDataLayer
from caffe_lite.layers.parameter import ParameterLayer
from caffe_lite.layers.prior_box import PriorBoxLayer
from caffe_lite.tools.export.converters.base import Site, converter, obstacle
from caffe_lite.tools.export.graph import Value, fixed


@converter.register(PriorBoxLayer)
@converter.register(ContinuationIndicatorLayer)
@converter.register(ParameterLayer)
def _run_once(layer: Layer, site: Site) -> list[Value]:
    tops = [Blob(fixed(dims)) for dims in site.top]
    layer.Forward([Blob(blob.shape) for blob in site.bottom_blobs], tops)
    return [site.graph.constant(blob.data) for blob in tops]


@obstacle.register
def _random_fillers(layer: DummyDataLayer) -> str | None:
    return None if all(filler.type == "constant" for filler in layer.fillers) else "it draws random numbers"


@converter.register
def _dummy_data(layer: DummyDataLayer, site: Site) -> list[Value]:
    arrays = (np.full(fixed(dims), filler.value, np.float32) for dims, filler in zip(site.top, layer.fillers))
    return list(map(site.graph.constant, arrays))
