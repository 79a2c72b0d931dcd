"""Export to ONNX. `converters` has a function for each kind of layer, which writes its nodes into a `graph.Graph`."""

from caffe_lite.tools.export.job import Export, Inexpressible, export_onnx

__all__ = ["Export", "Inexpressible", "export_onnx"]
