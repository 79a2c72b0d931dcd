"""The names of pycaffe's compiled module, which some scripts reach into."""

# ruff: noqa: F401
from caffe_lite._version import __version__
from caffe_lite.acl import set_device, set_mode_cpu, set_mode_gpu
from caffe_lite.acl.catalogue import layer_type_list
from caffe_lite.blob import Blob, BlobVec
from caffe_lite.compat.diagnostics import Timer, init_log, log
from caffe_lite.compat.training import (
    NCCL,
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
    has_nccl,
    set_multiprocess,
    set_solver_count,
    set_solver_rank,
    solver_count,
    solver_rank,
)
from caffe_lite.core.randomness import set_random_seed
from caffe_lite.layer import Layer
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import LayerParameter, SolverParameter

RawBlobVec = BlobVec
IntVec = tuple  # what `blob.shape` is
BoolVec = DtypeVec = LayerVec = NetVec = StringVec = list
