"""Export to ONNX. `converters` has a rule for each kind of node, and `whole_layers` the few for layers."""

from caffe_lite.tools.export.job import Export, Inexpressible, export_onnx

__all__ = ["Export", "Inexpressible", "export_onnx"]
