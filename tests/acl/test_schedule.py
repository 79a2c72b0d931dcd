"""The measured schedule: its chooser on made-up costs, and its care for the net that it measures."""

import itertools
import json
import math
import re

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close

import caffe_lite as caffe
from caffe_lite import acl, demo
from caffe_lite.acl.schedule import choice, measured, trial
from caffe_lite.acl.schedule.cut import HOST, Crossing, Group, cheapest
from caffe_lite.cli import main


def total(groups, values, on_device):
    seconds = sum(group.device if number in on_device else group.cpu for number, group in enumerate(groups))
    for maker, readers, upload, download in values:
        if any((reader in on_device) != (maker in on_device) for reader in readers):
            seconds += download if maker in on_device else upload
    return seconds


@st.composite
def cost_tables(draw):
    cost = st.integers(0, 20)
    groups = draw(st.lists(st.builds(Group, cost, cost | st.just(math.inf)), min_size=1, max_size=7))
    node, crossing = st.sampled_from([HOST, *range(len(groups))]), st.integers(0, 6)
    return groups, draw(
        st.lists(st.builds(Crossing, node, st.lists(node, max_size=3), crossing, crossing), max_size=10)
    )


@settings(derandomize=True, deadline=None, max_examples=300)
@given(cost_tables())
def test_the_cut_is_the_cheapest_placement_with_the_fewest_groups_on_the_device(table):
    groups, values = table
    subsets = [set(s) for size in range(len(groups) + 1) for s in itertools.combinations(range(len(groups)), size)]
    assert cheapest(groups, values) == min(subsets, key=lambda subset: total(groups, values, subset))


def chain(*groups, crossing):
    nodes = [HOST, *range(len(groups)), HOST]
    return [Group(*g) for g in groups], [Crossing(a, [b], crossing, crossing) for a, b in itertools.pairwise(nodes)]


@pytest.mark.parametrize(
    "table, on_device",
    [
        (chain((5, 4), crossing=1), set()),
        (chain((9, 1), (1, 2), (9, 1), crossing=1), {0, 1, 2}),
        (chain((9, 1), (1, 4), (9, 1), crossing=1), {0, 2}),
        (([Group(4, 1), Group(4, 1)], [Crossing(HOST, [0, 1], 5, 5)]), {0, 1}),
    ],
    ids=["a gain below the crossings", "a slow layer bridges", "a slower one does not", "one upload serves two"],
)
def test_crossings_count(table, on_device):
    assert cheapest(*table) == on_device


@pytest.mark.parametrize("seconds, best", [([1, 0.99], 0), ([1, 0.9], 1), ([1, 0.9, 0.89], 1), ([1, 2, 0.8], 2)])
def test_a_rival_must_win_clearly(seconds, best):
    assert choice.winner(seconds) == best


@pytest.fixture
def measurements(device, schedule_cache, monkeypatch):
    """The input shapes that were measured."""
    shapes = []

    def choose(attempt, allowed):
        shapes.append(attempt.recording.shapes[0])
        return choice.choose(attempt, allowed)

    monkeypatch.setattr(measured, "choose", choose)
    return shapes


@pytest.mark.parametrize(
    "faster_on_device, forced, bypassed",
    [
        ("", "", "conv1 relu1 conv2 join pool fc prob"),
        ("conv1 conv2 pool fc prob", "", ""),
        ("conv1 conv2 pool", "", "fc prob"),
        ("conv1 conv2", "conv2", "conv2 join pool fc prob"),
    ],
)
def test_made_up_times_lead_to_their_placement(
    net, on_cpu, measurements, monkeypatch, faster_on_device, forced, bypassed
):
    fast, names, steps = faster_on_device.split(), list(net.layer_dict), trial.Runnable.steps

    def cost(span):
        if names[span.layer] == "join":
            return 0
        return 1 if (span.side == "opencl") == (names[span.layer] in fast) else 9

    def made_up(runnable, patience=0):
        spans = steps(runnable, 0)
        one_a_layer = {span.layer: span for span in spans if not span.is_transfer}.values()
        return [span._replace(seconds=cost(span)) for span in one_a_layer]

    monkeypatch.setattr(trial.Trial, "crossing", lambda *_: (0.1, 0.1))
    monkeypatch.setattr(trial.Runnable, "steps", made_up)
    monkeypatch.setattr(trial.Runnable, "seconds", lambda runnable: sum(span.seconds for span in made_up(runnable)))
    want = net.forward()["prob"].copy()
    net.acl.set_bypass_layers(forced)
    acl.set_schedule("auto")
    assert_close(net.forward()["prob"], want)
    assert on_cpu(net) == bypassed
    assert net.placement()["fc"].reason.startswith("measured: ")


def test_measuring_leaves_the_blobs_alone(net, measurements):
    net.forward()
    want = {name: blob.data.copy() for name, blob in net.blobs.items()}
    net.forward(), net.forward()  # the last of which stores only the output
    acl.set_schedule("auto")
    net.placement()
    assert len(measurements) == 1
    for name, values in want.items():
        assert_close(net.blobs[name].data, values)


def test_a_measurement_is_reused_until_something_that_it_depends_on_changes(build, measurements):
    acl.set_schedule("auto")
    assert build().placement() == build().placement() and len(measurements) == 1
    caffe.set_num_threads(caffe.get_num_threads() % 2 + 1)
    build().placement()
    build(size=9).placement()
    assert len(measurements) == 3


def test_changing_sizes_are_measured_only_now_and_then(net, measurements):
    acl.set_schedule("auto")
    for size in [*range(8, 20), 8]:
        net.blobs["data"].reshape(1, 3, size, size)
        net.blobs["data"].data[...] = 1
        assert np.isclose(net.forward()["prob"].sum(), 1)
    assert measurements == [(1, 3, 8, 8), (1, 3, 17, 17)]


def test_tune_measures_every_time_and_saves_a_placement(measurements, tmp_path):
    path = tmp_path / "tuned.json"
    arguments = ["tune", str(demo.PROTOTXT), "-o", str(path), "--bypass-layers", "conv1", "--shape", "2x1x28x28"]
    text, as_json = (CliRunner().invoke(main, arguments + extra, catch_exceptions=False) for extra in ([], ["--json"]))
    assert f"saved in {path}" in text.stdout and measurements == [(2, 1, 28, 28)] * 2
    sides = {name: placement["backend"] for name, placement in json.loads(as_json.stdout)["layers"].items()}
    net = caffe.Net(demo.PROTOTXT, caffe.TEST)
    net.load_placement(path)
    assert {name: placement.backend for name, placement in net.placement().items()} == sides
    assert sides["conv1"] == "cpu"
    times = re.findall("measured: .*", text.stdout)
    assert len(times) == len(set(times)) > 0 and " with " in text.stdout


def test_tune_refuses_to_measure_one_side(tmp_path):
    result = CliRunner().invoke(main, ["tune", str(demo.PROTOTXT), "--mode", "cpu", "-o", str(tmp_path / "t.json")])
    assert result.exit_code == 2 and "both sides" in result.output and not list(tmp_path.iterdir())
