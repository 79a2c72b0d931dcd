"""Caffe's protobuf messages, in `caffe_pb2`."""

from caffe_lite.proto import caffe_pb2

__all__ = ["caffe_pb2"]
