"""pycaffe's names for training. Asking for a solver is an error; the rest describe a lone process."""

from typing import Any, NoReturn

from caffe_lite.errors import CaffeError


class OutOfScope(CaffeError, NotImplementedError):
    def __str__(self) -> str:
        return f"{self.args[0]}: solvers are out of scope. caffe_lite runs trained nets, and does not train them"


class Solver:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise OutOfScope(type(self).__name__)


class SGDSolver(Solver): ...


class NesterovSolver(Solver): ...


class AdaGradSolver(Solver): ...


class RMSPropSolver(Solver): ...


class AdaDeltaSolver(Solver): ...


class AdamSolver(Solver): ...


class NCCL:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise OutOfScope("NCCL")

    @staticmethod
    def new_uid() -> NoReturn:
        raise OutOfScope("NCCL")


def get_solver(*args: Any, **kwargs: Any) -> NoReturn:
    raise OutOfScope("get_solver")


def has_nccl() -> bool:
    return False


# Python data layers read these to pick their share of the data.
_process = {"count": 1, "rank": 0}


def solver_count() -> int:
    return _process["count"]


def set_solver_count(count: int) -> None:
    _process["count"] = count


def solver_rank() -> int:
    return _process["rank"]


def set_solver_rank(rank: int) -> None:
    _process["rank"] = rank


def set_multiprocess(value: bool) -> None:
    """In Caffe this lets Python layers run under several solvers. Here they run in any process."""
