"""Traced formulas as OpenCL C."""

from collections.abc import Callable

from caffe_lite.ops.formula import Steps

_OPERATIONS = {
    "add": "v{} + v{}", "subtract": "v{} - v{}", "multiply": "v{} * v{}", "divide": "v{} / v{}", "negate": "-v{}",
    "less": "v{} < v{}", "less_equal": "v{} <= v{}", "where": "v{} ? v{} : v{}",
    "at_least": "AT_LEAST(v{}, v{})", "at_most": "AT_MOST(v{}, v{})", "abs": "fabs(v{})",
    "sqrt": "sqrt(v{})", "log": "log(v{})", "pow": "pow(v{}, v{})", "exp": "exp(v{})", "tanh": "tanh(v{})",
}  # fmt: skip


def statements(steps: Steps, tensor: Callable[[int], str], number: Callable[[int], str]) -> list[str]:
    """They declare `result`. The two functions give the expressions for the formula's leaves."""
    leaves, lines = {"tensor": tensor, "number": number}, []
    for index, (operation, arguments) in enumerate(steps):
        expression = leaves.get(operation) or _OPERATIONS[operation].format
        lines.append(f"const {'mask' if 'less' in operation else 'vec'} v{index} = {expression(*arguments)};")
    return [*lines, f"const vec result = v{len(steps) - 1};"]
