"""Caffe's files, of every age and dialect, to and from a current NetParameter and arrays."""

from caffe_lite.formats.blobs import StoredBlob, StoredLayer, blob_from_proto, read_binaryproto
from caffe_lite.formats.caffemodel import read_weights, write_weights
from caffe_lite.formats.card_file import CardFile
from caffe_lite.formats.definition import read_definition
from caffe_lite.formats.dialects import unsupported_fields
from caffe_lite.formats.graph import insert_splits, select_layers
from caffe_lite.formats.hdf5 import write_hdf5_weights
from caffe_lite.formats.readings import other_reading, settle_readings
from caffe_lite.formats.streams import Source
from caffe_lite.formats.text import read_lines
from caffe_lite.formats.training_inputs import TrainingInputs

__all__ = [
    "CardFile",
    "Source",
    "StoredBlob",
    "StoredLayer",
    "TrainingInputs",
    "blob_from_proto",
    "insert_splits",
    "other_reading",
    "read_binaryproto",
    "read_definition",
    "read_lines",
    "read_weights",
    "select_layers",
    "settle_readings",
    "unsupported_fields",
    "write_hdf5_weights",
    "write_weights",
]
