"""What a file is, when it is not the one that was asked for."""

import re

from caffe_lite.errors import CaffeError

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"

_UNPACK = "archive; unpack it and use the file inside"
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_LEADING_SPACE = rb"(?:\xef\xbb\xbf)?\s*"

# The first match wins. These are only compiled once something has gone wrong.
_SIGNATURES = {
    rb"\Z": "empty; was a download or a copy cut short?",
    _LEADING_SPACE + rb"version https://git-lfs": "a Git LFS pointer, not the file itself; fetch it with git lfs pull",
    rb"[./]*(?:git/)?annex/objects/": "a git-annex pointer, not the file itself; fetch it with git annex get",
    _LEADING_SPACE + rb"<(?i:!doctype|html|head|body|!--|meta|script)": (
        "an HTML page; a download saved the web page instead of the file that it links to"
    ),
    _LEADING_SPACE + rb"<\?xml": "an XML document, such as a server's error page or an OpenVINO model",
    rb"(?:40[0-9]|50[0-9]):? [A-Z][a-z]+(?: [A-Z][a-z]+)*\s*\Z": "a server's error message; the download failed",
    rb"PK\x03\x04": f"a zip {_UNPACK} (PyTorch and NumPy files are zip archives too)",
    rb"\x1f\x8b": f"a gzip {_UNPACK}",
    rb"BZh[1-9]1AY": f"a bzip2 {_UNPACK}",
    rb"\xfd7zXZ": f"an xz {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"a Zstandard {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7z {_UNPACK}",
    rb"Rar!\x1a": f"a RAR {_UNPACK}",
    rb".{257}ustar[\x00 ][0 ][0\x00]": f"a tar {_UNPACK}",
    re.escape(HDF5_SIGNATURE): "an HDF5 file; are the definition and the weights swapped?",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle, such as a PyTorch or Caffe2 model",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    # Messages that start with a number, where a net starts with its name or a layer.
    rb"\x08" + _VARINT + rb"(?:\x12[^\x1a]*\.caffemodel|\x12\x00\x1a|\x1a.{1,5}[\x08\x2a\x3a]|\x20)": (
        "a solverstate, which holds a solver's progress; use the .caffemodel saved beside it"
    ),
    rb"\x08" + _VARINT + rb"\x10": "a single blob, such as a mean.binaryproto",
    rb"\x08[\x03-\x1f][\x12\x3a]": "an ONNX model or a solverstate",
}


def refuse_impostor(head: bytes, expected: str) -> None:
    """Raise if a file's first bytes are those of a known kind of file, none of which is the one `expected`."""
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise CaffeError(f"expected {expected}, but the file is {kind}") from None
