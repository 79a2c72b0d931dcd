"""For scripts that say `from caffe.pycaffe import Net`."""

from caffe_lite._caffe import *  # noqa: F403
