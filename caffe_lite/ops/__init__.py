"""The operations that layers are written in, and the program that a backend records them into.

A layer says what it computes once, through `Ops`. The CPU and OpenCL each supply the kernels.
"""

from caffe_lite.ops.base import Ops, Top
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.window import Window

__all__ = ["Epilogue", "Ops", "Tensor", "Top", "Window"]
