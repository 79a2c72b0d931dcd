"""Write the reference in api.md from the docstrings: python docs/generate_api.py"""

import enum
import functools
import importlib
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
MARK = "<!-- What follows is written by docs/generate_api.py. -->\n"

# Each module's public names; None stands for its __all__.
PUBLIC = {
    "caffe_lite": """Net Blob Layer OpsLayer register_layer create_layer layer_type_list Classifier Detector NetSpec
        to_proto set_mode_cpu set_mode_gpu set_device set_num_threads get_num_threads set_precision get_precision
        set_random_seed register_as_caffe CaffeError DeviceError CaffeWarning Timer log init_log
        set_logging_disabled""",
    "caffe_lite.io": """Transformer load_image resize_image oversample array_to_blobproto blobproto_to_array
        array_to_datum datum_to_array arraylist_to_blobprotovector_str blobprotovector_str_to_arraylist""",
    "caffe_lite.draw": "get_pydot_graph draw_net draw_net_to_file",
    "caffe_lite.coord_map": "crop coord_map coord_map_from_to",
    "caffe_lite.acl": None,
    "caffe_lite.dnn": "readNetFromCaffe readNet patch_cv2 registerLayer unregisterLayer",
    "caffe_lite.formats": "read_definition select_layers read_weights read_binaryproto",
    "caffe_lite.formats.images": "read_image",
    "caffe_lite.quantization.report": "Quantization LayerQuantization",
    "caffe_lite.support.files": "atomic_path",
    "caffe_lite.tools.preprocessing": "Preprocessing",
    "caffe_lite.tools.running": "RunOptions",
    "caffe_lite.tools.cards": None,
    "caffe_lite.tools.probing": None,
    "caffe_lite.tools.evaluation": None,
    "caffe_lite.tools.deployment": None,
    "caffe_lite.tools.labels": "read_labels",
    "caffe_lite.tools.classification": "classify Guess",
    "caffe_lite.tools.detection": "detect Detection DetectionWithPoints draw_detections",
    "caffe_lite.tools.landmarks": "landmarks Point draw_landmarks",
    "caffe_lite.tools.segmentation": "segment Segmentation Region draw_segmentation",
    "caffe_lite.tools.enhancement": "enhance",
    "caffe_lite.tools.forwarding": "forward",
    "caffe_lite.tools.sheets": "draw_sheet",
    "caffe_lite.tools.extract": None,
    "caffe_lite.tools.export": None,
    "caffe_lite.tools.inspection": "inspect_model",
    "caffe_lite.tools.drawing": "layer_graph",
    "caffe_lite.tools.timing": "time_net",
    "caffe_lite.tools.scoring": "score",
    "caffe_lite.tools.comparison": "compare",
    "caffe_lite.tools.upgrading": "upgrade_file",
    "caffe_lite.tools.warming": "warm_up",
    "caffe_lite.tools.devices": "describe_devices tune_kernels",
    "caffe_lite.tools.tuning": "tune",
    "caffe_lite.tools.quantizing": "quantize Quantized",
    "caffe_lite.tools.demonstration": "demonstrate",
}
# These serve the package's other modules, and so have no underscore.
INTERNAL = {
    "ACLOperator": "failure placement",
    "Blob": "sized resize sharing clear_diff",
    "Extraction": "add",
    "Layer": """exposed is_built_in has_users_forward carried_state current_options placement parameter_shapes
        shapes_to_load chooses_among_pixels learns_blobs needs_stored_weights taking_blobs message_title named
        refuse_in_place""",
    "Preprocessing": "with_parts keeps_raw_pixels turned check_crop values_for",
    "Quantization": "rows totals",
    "RunOptions": "narrows_the_cpu card_file",
    "OpsLayer": "bottom_diffs touches_data is_host Reshape placement",
}
PROPERTY = property, functools.cached_property
LITERALS = type(None), bool, int, float, str, tuple


class Unspelled:
    """Stands for a default that has no literal."""

    def __repr__(self) -> str:
        return "..."


def signature(value: Any) -> str:
    """Without types, which an editor shows, and which each version of Python spells in its own way."""
    if isinstance(value, PROPERTY) or (isinstance(value, type) and issubclass(value, Exception | enum.Enum)):
        return ""
    parameters = []
    for parameter in inspect.signature(value).parameters.values():
        is_literal = parameter.default is parameter.empty or type(parameter.default) in LITERALS
        if parameter.name != "self":
            default = parameter.default if is_literal else Unspelled()
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters))


def description(name: str, value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    if not text or text.startswith(f"{name}("):  # which is what a named tuple or a dataclass makes up
        raise ValueError(f"{name} needs a docstring, or a place in INTERNAL")
    return text


def entry(name: str, value: Any) -> str:
    return f"- **`{name}{signature(value)}`**\\\n{textwrap.indent(description(name, value), '  ')}\n"


def is_public(owner: str, name: str) -> bool:
    return not name.startswith("_") and name not in INTERNAL.get(owner, "").split()


def members(kind: type) -> Iterator[tuple[str, Any]]:
    """Its own methods and properties, in the order of the source."""
    for name, value in vars(kind).items():
        if is_public(kind.__name__, name) and (inspect.isfunction(value) or isinstance(value, PROPERTY)):
            yield name, value


def section(module_name: str, listed: str | None) -> Iterator[str]:
    module = importlib.import_module(module_name)
    names = listed.split() if listed else sorted(module.__all__)
    values = {name: getattr(module, name) for name in names if is_public(module_name, name)}
    classes = {name: value for name, value in values.items() if isinstance(value, type) and any(members(value))}
    yield f"\n## `{module_name}`\n\n"
    yield from (entry(name, value) for name, value in values.items() if name not in classes)
    for name, kind in classes.items():
        yield f"\n### `{name}`\n\n`{name}{signature(kind)}`\n\n{description(name, kind)}\n\n"
        yield from (entry(*member) for member in members(kind))


def page() -> str:
    """The page's own introduction, with a current reference."""
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    reference = "".join(part for module, names in PUBLIC.items() for part in section(module, names))
    return introduction + MARK + reference.replace("\n\n\n", "\n\n")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
