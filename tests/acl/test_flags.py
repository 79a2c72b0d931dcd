"""How flags are written, read from the environment, scoped and overridden. No device is needed."""

import copy

import pytest
from support import layer, make_net, source

import caffe_lite as caffe
from caffe_lite import CaffeError, acl
from caffe_lite.acl import Bypass
from caffe_lite.core import registry

MASKS = [
    (0x14C, 0x14C), ("0x14c", 0x14C), ("0X14C", 0x14C), ("332", 0x14C), ("0514", 0x14C), ("010", 8), (" 0 ", 0),
    ("-1", 0xFFFFFFFF), (-1, 0xFFFFFFFF), ("0x80000004", 0x80000004), ("conv,fc", 0xC), ("CONV | fc 0x40", 0x4C),
    ("Convolution,InnerProduct", 0xC), (["lrn", 1], 0x11), (Bypass.BN | Bypass.SCALE, 0x4800), ("none", 0), ("", 0),
    ("all", 0xFFFFFFFF),
]  # fmt: skip


@pytest.mark.parametrize("written, mask", MASKS)
def test_masks(written, mask):
    acl.set_bypass(written)
    assert acl.get_bypass() == mask


def test_caffeonacls_classes_keep_their_bits():
    types = "AbsVal BNLL Convolution InnerProduct LRN Pooling ReLU Sigmoid Softmax TanH LocalConnect BatchNorm Concat"
    assert [registry.creators[name].bypass_bit for name in types.split()] == [1 << i for i in range(13)]


def test_every_accelerated_class_has_one_bit():
    classes = [c for c in registry.creators.values() if isinstance(c, type) and issubclass(c, acl.ACLOperator)]
    assert classes and all(c.bypass_bit in list(Bypass) for c in classes)


@pytest.mark.parametrize(
    "flag, value, mentions",
    [
        ("bypass", "convv", 'absval, bnll, conv, fc.*did you mean "conv"'),
        ("bypass", "08", "0x14c.*'08'"),
        ("bypass", "0x", "'0x'"),
        ("bypass", 1.5, "1.5"),
        ("bypass", "9" * 5000, "takes a number"),
        ("log", "runn", "tensor_copy"),
        ("schedule", "fast", "fixed rules.*auto.*'fast'"),
        ("strict", "very", "0 or 1"),
        ("layers", [3], "globs"),
        ("mode", "npu", "cpu, gpu"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_bad_value_lists_the_valid_ones_and_changes_nothing(flag, value, mentions):
    with pytest.raises(CaffeError, match=mentions), acl.flags(**{"bypass": 4, flag: value}):
        pass
    assert (acl.get_bypass(), acl.get_mode()) == (0, "cpu")


@pytest.mark.parametrize(
    "variable, text, getter, value, default",
    [
        ("BYPASSACL", "0x14c", "get_bypass", 0x14C, 0),
        ("LOGACL", "conv,run", "get_log", 0x84, 0),
        ("ENABLESCHEDULE", "2", "get_schedule", True, False),
        ("ENABLESCHEDULE", "AUTO", "get_schedule", "auto", False),
        ("CAFFE_LITE_BYPASS_LAYERS", "conv*, fc", "get_bypass_layers", ("conv*", "fc"), ()),
        ("CAFFE_LITE_STRICT", "0", "get_strict", False, True),
    ],
)
def test_variables_reach_the_next_net(build, monkeypatch, variable, text, getter, value, default):
    monkeypatch.setenv(variable, text)
    assert getattr(build().acl, getter)() == value
    monkeypatch.delenv(variable)
    assert getattr(build().acl, getter)() == default


@pytest.mark.parametrize("variable", ["BYPASSACL", "LOGACL", "ENABLESCHEDULE", "CAFFE_LITE_STRICT"])
def test_a_bad_variable_is_named_every_time(build, monkeypatch, variable):
    monkeypatch.setenv(variable, "12 monkeys")
    for _ in range(2):
        with pytest.raises(CaffeError, match=f"{variable}.*monkeys"):
            build()


def test_the_later_of_a_variable_and_a_call_holds(build, monkeypatch):
    monkeypatch.setenv("BYPASSACL", "4")
    acl.set_bypass(8)
    assert build().acl.get_bypass() == 8
    monkeypatch.setenv("BYPASSACL", "16")
    assert build().acl.get_bypass() == 16


def test_the_schedule_variable_turns_gpu_mode_on_until_a_later_call(build, monkeypatch):
    monkeypatch.setenv("ENABLESCHEDULE", "1")
    caffe.set_mode_cpu()
    assert build().acl.get_mode() == "gpu"
    caffe.set_mode_cpu()
    assert build().acl.get_mode() == "cpu"


def test_the_mode_variable_wins_over_every_call(net, monkeypatch):
    monkeypatch.setenv("CAFFE_LITE_MODE", "cpu")
    caffe.set_mode_gpu()
    net.acl.set_schedule("auto")
    assert net.placement()["conv1"] == ("cpu", "CPU mode", "float32")


def test_blocks_nest_and_restore_after_an_error():
    with acl.flags(bypass="conv", log="fc"):
        with pytest.raises(KeyError), acl.flags(bypass="lrn"):
            acl.set_strict(False)
            assert (acl.get_bypass(), acl.get_log()) == (0x10, 0x100)
            raise KeyError
        assert (acl.get_bypass(), acl.get_strict()) == (4, True)
    assert (acl.get_bypass(), acl.get_log()) == (0, 0)


def test_a_net_follows_the_process_except_where_it_was_told(build):
    ours, other = build(), build()
    ours.acl.set_bypass("fc")
    acl.set_bypass("conv")
    acl.set_log("lrn")
    with ours.acl.flags(log=0):
        assert (ours.acl.get_bypass(), ours.acl.get_log()) == (8, 0)
    assert (ours.acl.get_log(), other.acl.get_bypass(), copy.deepcopy(ours).acl.get_bypass()) == (0x200, 4, 8)
    ours.acl.reset()
    assert ours.acl.get_bypass() == 4


def test_a_nets_names_are_checked_at_once(net):
    with pytest.raises(CaffeError, match=r'"conv3".*data, conv1, relu1'):
        net.acl.set_bypass_layers("conv1,conv3")
    assert net.acl.get_bypass_layers() == ()


def test_the_processs_names_need_only_match_in_one_net(no_other_nets, net):
    acl.set_bypass_layers("elsewhere")
    with pytest.raises(CaffeError, match=r'"elsewhere".*conv1'):
        net.placement()
    other = make_net(source("x", (1,)), layer("ReLU", "x", "elsewhere"))
    assert "conv1" in net.placement() and "elsewhere" in other.placement()


def test_cpu_mode_never_loads_opencl(python):
    script = """
        caffe.set_device(0)
        net = load()
        net.forward(), net.placement(), net.profile()
        print("pyopencl" in sys.modules)
    """
    assert python(script, BYPASSACL="4").stdout == "False\n"


def test_gpu_mode_without_a_device_warns_once_and_runs(python):
    script = """
        sys.modules["pyopencl"] = None
        caffe.set_device(0), caffe.set_mode_gpu(), caffe.set_mode_gpu(), acl.set_schedule("auto")
        net = load()
        print(round(float(net.forward()["prob"].sum()), 3), *net.placement()["conv1"])
    """
    result = python(script)
    assert result.stdout == "1.0 cpu no working OpenCL device float32\n"
    assert result.stderr.count("CaffeWarning") == 1 and "pocl" in result.stderr
