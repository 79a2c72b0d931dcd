"""Probes a model, and saves its card."""

import os
from collections.abc import Iterable

from caffe_lite.errors import CaffeError
from caffe_lite.formats import CardFile
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike, require_folder_of
from caffe_lite.tools.answers.naming import GivenLabels
from caffe_lite.tools.cards import card_of, read_card, save_card
from caffe_lite.tools.evaluation.exam import Data
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.probing.findings import Probe
from caffe_lite.tools.probing.inquiry import Inquiry


def probe(
    net: Net,
    pictures: PathLike | Iterable[PathLike] = (),
    preprocessing: Preprocessing | None = None,
    *,
    labels: GivenLabels = None,
    images: PathLike | None = None,
    encoding: str | None = None,
    prototxt: PathLike | None = None,
    save: bool | PathLike = False,
) -> Probe:
    """Find a model's preprocessing, its labels and its kind of output. What `preprocessing` and `labels` give stands.

    `pictures` are images or folders like those that the model is for, or labelled data as `evaluate` takes it.
    The folders of the weights and of the `prototxt` are searched for evidence. `save` writes the model's card,
    or one at the path that it gives.
    """
    target = _place_for_card(net, save) if save else None
    paths = [pictures] if isinstance(pictures, str | os.PathLike) else pictures
    places = [Data.at(path, images, encoding) for path in paths]
    result = Inquiry(net, preprocessing or Preprocessing(), labels, prototxt).carry_out(places)
    if target is not None:
        save_card(result.card, target)
        net.internals.wiring.card_file = CardFile(target)
        result.saved = target
    return result


def _place_for_card(net: Net, save: bool | PathLike) -> str:
    own = net.internals.wiring.card_file
    if not isinstance(save, bool):
        path = os.path.abspath(save)
    elif own is not None:
        path = own.path
    else:
        raise CaffeError("there is no place for a card: load the weights from a file, and do without --no-card")
    require_folder_of(path)
    if os.path.lexists(path) and read_card(path) != card_of(net):
        raise CaffeError(f"{path} is another card than the net's, and would be lost")
    return path
