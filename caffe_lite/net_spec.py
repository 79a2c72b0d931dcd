"""Write nets in Python, as with pycaffe's `net_spec`.

    n = NetSpec()
    n.data = layers.Input(shape=dict(dim=[1, 3, 32, 32]))
    n.pool = layers.Pooling(n.data, pool=params.Pooling.MAX, kernel_size=2)
    prototxt = str(n.to_proto())

A blob takes the name under which a NetSpec holds it, or else its layer's type and a number.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from numbers import Integral
from typing import Any

from google.protobuf.message import Message

from caffe_lite.errors import did_you_mean
from caffe_lite.proto import caffe_pb2

# Layer types whose settings live in another type's message.
_BORROWED_PARAMS = {
    "ConvolutionDepthwise": "convolution_param",
    "Deconvolution": "convolution_param",
    "DepthwiseConvolution": "convolution_param",
    "Im2col": "convolution_param",
    "LSTM": "recurrent_param",
    "RNN": "recurrent_param",
    "SoftmaxWithLoss": "softmax_param",
}


def param_name_dict() -> dict[str, str]:
    """Layer type -> its field of LayerParameter, less "_param": "InnerProduct" -> "inner_product"."""
    names: dict[str, str] = {}
    for field in caffe_pb2.LayerParameter.DESCRIPTOR.fields:
        if field.message_type and field.name.endswith("_param"):
            type_name, stem = field.message_type.name.removesuffix("Parameter"), field.name.removesuffix("_param")
            if type_name not in names or _spelled_alike(type_name, stem):  # two fields may share a message type
                names[type_name] = stem
    return names


def _spelled_alike(type_name: str, stem: str) -> bool:
    return type_name.lower() == stem.replace("_", "")


@cache
def _own_param(type_name: str) -> str | None:
    """The field of LayerParameter that holds this layer type's settings."""
    if type_name in _BORROWED_PARAMS:
        return _BORROWED_PARAMS[type_name]
    if stem := param_name_dict().get(type_name):
        return f"{stem}_param"
    fields = (name for name in _field_names(caffe_pb2.LayerParameter) if name.endswith("_param"))
    return next((name for name in fields if _spelled_alike(type_name, name.removesuffix("_param"))), None)


def _field_names(message: Any) -> Any:
    return message.DESCRIPTOR.fields_by_name


def assign_proto(proto: Message, name: str, val: Any) -> None:
    """Set a field from plain Python: a dict fills a message; a list or a single value extends a repeated field."""
    if name not in _field_names(proto):
        raise AttributeError(f'{proto.DESCRIPTOR.name} has no field "{name}"{did_you_mean(name, _field_names(proto))}')
    field, current = _field_names(proto)[name], getattr(proto, name)
    repeated = hasattr(current, "extend")
    val = _plain(val)
    many = repeated and isinstance(val, Iterable) and not isinstance(val, str | bytes | Mapping)
    for item in map(_plain, val if many else [val]):
        if field.message_type:
            _fill(current.add() if repeated else current, name, item)
            continue
        if isinstance(item, Integral):  # protobuf releases differ on whether True is 1
            item = bool(item) if field.type == field.TYPE_BOOL else int(item)
        try:
            if repeated:
                current.append(item)
            else:
                setattr(proto, name, item)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{proto.DESCRIPTOR.name}.{name} cannot be {item!r}: {error}") from None


def _plain(value: Any) -> Any:
    """NumPy's arrays and scalars as Python's lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _fill(message: Message, name: str, value: Any) -> None:
    if isinstance(value, Message):
        message.MergeFromString(value.SerializeToString())  # by bytes, so it may come from another caffe_pb2
    elif isinstance(value, Mapping):
        for key, item in value.items():
            assign_proto(message, key, item)
    else:
        raise TypeError(f"{name} takes a dict of {message.DESCRIPTOR.name}'s fields, found {value!r}")


class Top:
    """Output number `n` of the layer `fn`."""

    def __init__(self, fn: "Function", n: int) -> None:
        self.fn = fn
        self.n = n

    def to_proto(self) -> caffe_pb2.NetParameter:
        """A net of the layers that this blob depends on."""
        return to_proto(self)


class Function:
    """A layer: its type, the Tops it reads, and its settings, among which `ntop` and `in_place` shape its own Tops."""

    def __init__(self, type_name: str, inputs: Sequence[Top], params: Mapping[str, Any]) -> None:
        for index, bottom in enumerate(inputs):
            if not isinstance(bottom, Top):
                raise TypeError(f"{type_name} input {index} is not a Top (type is {type(bottom)})")
        self.type_name = type_name
        self.inputs = inputs
        self.params = dict(params)
        self.ntop = self.params.pop("ntop", 1)
        self.in_place = self.params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))

    def _assign_params(self, layer: caffe_pb2.LayerParameter) -> None:
        """A keyword goes to the type's own message if that has such a field, and else to the layer."""
        own_field = _own_param(self.type_name)
        own = getattr(layer, own_field) if own_field else layer
        for key, value in self.params.items():
            if key in _field_names(layer) and (key.endswith("param") or key not in _field_names(own)):
                assign_proto(layer, key, value)
            elif key in _field_names(own):
                assign_proto(own, key, value)
            else:
                hint = did_you_mean(key, [*_field_names(own), *_field_names(layer)])
                raise AttributeError(f'{self.type_name} layer "{layer.name}" has no setting "{key}"{hint}')


def to_proto(*tops: Top | Function) -> caffe_pb2.NetParameter:
    """A net of the layers that the given blobs depend on, named automatically."""
    return _build_net(tops, {})


def _function_of(end: Top | Function) -> Function:
    if not isinstance(end, Top | Function):
        raise TypeError(f"expected a Top, found {type(end).__name__}; a layer with several tops needs a name for each")
    return end.fn if isinstance(end, Top) else end


def _in_running_order(ends: Iterable[Top | Function]) -> Iterator[Function]:
    """Each layer once, after those it reads. The stack is explicit because nets run deeper than Python recurses."""
    stack = [(_function_of(end), False) for end in ends][::-1]
    seen = set()
    while stack:
        function, inputs_done = stack.pop()
        if inputs_done:
            yield function
        elif function not in seen:
            seen.add(function)
            stack.append((function, True))
            stack += [(bottom.fn, False) for bottom in reversed(function.inputs)]


def _build_net(ends: Iterable[Top | Function], names: dict[Top | Function, str]) -> caffe_pb2.NetParameter:
    net = caffe_pb2.NetParameter()
    built: dict[Function, caffe_pb2.LayerParameter] = {}
    counts: Counter[str] = Counter()
    taken = set(names.values())

    def name_of(item: Top | Function, type_name: str) -> str:
        while item not in names:
            counts[type_name] += 1
            if (name := f"{type_name}{counts[type_name]}") not in taken:
                names[item] = name
        return names[item]

    for function in _in_running_order(ends):
        layer = built[function] = net.layer.add(type=function.type_name)
        layer.bottom.extend(built[bottom.fn].top[bottom.n] for bottom in function.inputs)
        layer.top.extend(layer.bottom if function.in_place else [name_of(top, layer.type) for top in function.tops])
        layer.name = name_of(function.tops[0] if function.tops and function not in names else function, layer.type)
        function._assign_params(layer)
    return net


class _UnknownTop(AttributeError, KeyError):
    """A KeyError as in pycaffe, and an AttributeError so that `hasattr`, `copy` and `pickle` work."""


class NetSpec:
    """Names blobs: assign Tops as attributes or items, then call `to_proto`.

    SSD Caffe's `keys()`, `vals()` and `update(name, params)` exist too, unless a top has taken the name.
    """

    tops: "OrderedDict[str, Any]"

    def __init__(self) -> None:
        super().__setattr__("tops", OrderedDict())

    def __setattr__(self, name: str, value: Top | Function) -> None:
        self.tops[name] = value

    def __getattr__(self, name: str) -> Any:
        tops = vars(self).get("tops", {})  # absent while a copy is being made
        if name in tops:
            return tops[name]
        ssd_methods = {
            "keys": lambda: list(tops),
            "vals": lambda: list(tops.values()),
            "update": lambda name, params: _function_of(tops[name]).params.update(params),
        }
        if name in ssd_methods:
            return ssd_methods[name]
        raise _UnknownTop(f'the NetSpec has no top "{name}"{did_you_mean(name, tops)}')

    def __setitem__(self, name: str, value: Top | Function) -> None:
        setattr(self, name, value)

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tops)

    def to_proto(self) -> caffe_pb2.NetParameter:
        """A net of the layers that the named blobs depend on."""
        return _build_net(self.tops.values(), {end: name for name, end in self.tops.items()})


class Layers:
    """`layers.Type(*bottoms, **settings)` gives a layer's Top: a tuple if `ntop` > 1, the layer itself if it is 0."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):  # Python's own probes are not layer types
            raise AttributeError(name)

        def layer(*bottoms: Top, **settings: Any) -> Any:
            function = Function(name, bottoms, settings)
            return function.tops[0] if function.ntop == 1 else function.tops or function

        return layer


class Parameters:
    """`params.Pooling.MAX` is `caffe_pb2.PoolingParameter.MAX`, and so on for every message."""

    def __getattr__(self, name: str) -> Any:
        return getattr(caffe_pb2, f"{name}Parameter")


layers = Layers()
params = Parameters()
