"""Write the table in layers.md from the registry: python docs/generate_layers.py"""

from pathlib import Path

from caffe_lite.acl.catalogue import all_creators, origin_of
from caffe_lite.acl.operator import ACLOperator

PAGE = Path(__file__).with_name("layers.md")
HEADER = "| Type | Origin | Parameters | OpenCL |\n|---|---|---|---|\n"
REFUSED = {"WindowData"}  # registered only to say why it does not run


def table() -> str:
    rows = []
    for name, creator in sorted(all_creators().items(), key=lambda entry: entry[0].lower()):
        if creator.__module__.startswith("caffe_lite.") and name not in REFUSED:
            origin, parameters = origin_of(name) or "BVLC", getattr(creator, "parameters", ())
            accelerated = isinstance(creator, type) and issubclass(creator, ACLOperator)
            fields = ", ".join(f"`{field}`" for field in parameters)
            rows.append(f"| {name} | {origin} | {fields} | {'yes' if accelerated else 'no'} |\n")
    return HEADER + "".join(rows)


def page() -> str:
    """The page as it is, with a current table."""
    before, rest = PAGE.read_text(encoding="utf-8").split(HEADER)
    return before + table() + rest[rest.index("\n## ") :]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
