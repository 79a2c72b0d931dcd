"""Any blobs of a net, for given files."""

import os
import zipfile
from collections.abc import Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.streams import writing
from caffe_lite.net import Arrays, Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.feeding import Inputs, feed
from caffe_lite.tools.pictures import save_picture
from caffe_lite.tools.preprocessing import Preprocessing, is_npy
from caffe_lite.tools.running import blob_names
from caffe_lite.tools.sheets import draw_sheet
from caffe_lite.tools.streaming.files import IMAGE_SUFFIXES


def forward(net: Net, inputs: Inputs, preprocessing: Preprocessing | None = None, blobs: Sequence[str] = ()) -> Arrays:
    """Copies of the named blobs, or of the outputs, after one pass over the files."""
    names = blob_names(net, blobs)
    feed(net, inputs, preprocessing)
    results = net.forward(names)
    return {name: results[name].copy() for name in names}


def save_arrays(path: PathLike, arrays: Arrays) -> None:
    """Write a .npz of arrays by name, a .npy of the only one, or a picture of their channels."""
    if os.fspath(path).lower().endswith(IMAGE_SUFFIXES):
        return save_picture(draw_sheet(arrays), path)
    if not is_npy(path) and not os.fspath(path).lower().endswith(".npz"):
        raise CaffeError(f"{path}: expected a name that ends in .npz or .npy, or a picture's, such as .png")
    if is_npy(path) and len(arrays) != 1:
        raise CaffeError(f"{path}: a .npy holds one blob, not {len(arrays)}; write a .npz, or choose one")
    with writing(path) as stream:
        if is_npy(path):
            return np.save(stream, next(iter(arrays.values())))
        with zipfile.ZipFile(stream, "w") as archive:  # np.savez takes a blob named "file" for its own argument
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
