"""The cases of layer_cases/ against their formulas."""

import pytest
from layer_cases import CASES
from support import assert_close


@pytest.mark.parametrize("name", CASES)
def test_a_layer_follows_its_formula(backend, name):
    case = CASES[name]
    net = case.net(name)
    found = net.forward(**case.fed)
    for index, expected in enumerate(case.expected()):
        assert_close(found[f"y{index}"], expected)
    assert net.placement()["subject"].backend == backend
