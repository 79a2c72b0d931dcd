"""A net, a placement and a profile, as a notebook shows them."""

from xml.etree import ElementTree

import pytest
from IPython.core.formatters import DisplayFormatter
from support import convolution, make_net, source

NAME = '<b>"x"</b>'


@pytest.fixture
def net():
    return make_net(source("data", (2, 3, 8, 8)), convolution("data", NAME, 100, 3), name="<script>&")


def shown(value):
    formats, _ = DisplayFormatter().format(value)
    return ElementTree.fromstring(formats["text/html"])


def rows(page):
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def test_a_net_shows_its_layers(net):
    page = shown(net)
    assert rows(page)[-1] == [NAME, "Convolution", f"{NAME} 2x100x8x8", "100x3x3x3", "2,700"]
    assert page.find("p").text == "<script>&: 2 layers, 2,700 parameters"


def test_a_placement_shows_sides_and_is_still_a_dict(net, backend):
    placement = net.placement()
    assert rows(shown(placement))[-1] == [NAME, backend, "float32", placement[NAME].reason]
    assert placement == dict(placement) and repr(placement) == repr(dict(placement))


def test_a_profile_shows_times(net, backend):
    profile = net.profile()
    assert rows(shown(profile))[-1][:4] == [NAME, "Convolution", backend, f"{1e3 * profile.layers[-1].seconds:.3f}"]
