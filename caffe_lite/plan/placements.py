"""The result of `net.placement()`."""

from caffe_lite.layer import Placement
from caffe_lite.support.tables import html_table


class Placements(dict[str, Placement]):
    """A plain dict by layer name, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        return html_table([("layer", "side", "reason"), *((name, *placement) for name, placement in self.items())])
