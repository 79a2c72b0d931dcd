"""Where each built-in type of layer is defined. A module is imported only when a net names one of its types."""

import re
from pathlib import Path

_REGISTRATION = re.compile(rb"^@register_layer\((.*)\)", re.MULTILINE)


def _types_in(file: Path) -> list[str]:
    """By its text: importing all the modules takes a hundred times as long."""
    listed = b",".join(_REGISTRATION.findall(file.read_bytes()))
    return re.findall(r"\w+", listed.decode())


MODULE_OF = {name: file.stem for file in sorted(Path(__file__).parent.glob("*.py")) for name in _types_in(file)}
MODULES = dict.fromkeys(MODULE_OF.values()).keys()
