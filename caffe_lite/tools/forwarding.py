"""Any blobs of a net, for given files."""

import os
import zipfile
from collections.abc import Iterable, Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import is_named_as_image
from caffe_lite.formats.targets import ARRAYS, PICTURE, check_target
from caffe_lite.net import Arrays, Net
from caffe_lite.support.files import PathLike, writing
from caffe_lite.tools.answers.feeding import Sources, read_inputs
from caffe_lite.tools.answers.pictures import save_picture
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.preprocessing import Preprocessing, is_npy
from caffe_lite.tools.running import blob_names, input_name
from caffe_lite.tools.sheets import draw_sheet


def forward(net: Net, inputs: Sources, preprocessing: Preprocessing | None = None, blobs: Sequence[str] = ()) -> Arrays:
    """The named blobs, or the outputs, as new arrays. `inputs` has a list of images or .npy files for each input."""
    query = Query(net, blob_names(net, blobs), [input_name(net, name) for name in inputs])
    return query(read_inputs(net, inputs, preprocessing))


def check_arrays_target(path: PathLike, inputs: Iterable[object]) -> None:
    if not is_named_as_image(path) and not os.fspath(path).lower().endswith(ARRAYS.suffixes):
        raise CaffeError(f"{path}: expected a name that ends in .npz or .npy, or a picture's, such as .png")
    check_target(path, PICTURE if is_named_as_image(path) else ARRAYS, inputs)


def save_arrays(path: PathLike, arrays: Arrays) -> None:
    """To a target that has been checked: a .npz of arrays by name, a .npy of the only one, or a picture of them."""
    if is_named_as_image(path):
        return save_picture(draw_sheet(arrays), path)
    if is_npy(path) and len(arrays) != 1:
        raise CaffeError(f"{path}: a .npy holds one blob, not {len(arrays)}; write a .npz, or choose one")
    with writing(path) as stream:
        if is_npy(path):
            return np.save(stream, next(iter(arrays.values())))
        with zipfile.ZipFile(stream, "w") as archive:  # np.savez takes a blob named "file" for its own argument
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
