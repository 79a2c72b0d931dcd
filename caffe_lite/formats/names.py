"""To Caffe, the name of a layer or a blob is bytes. This is how those are spelled in Python."""

# The spelling never depends on the rest of the file, so a prototxt and its caffemodel always agree.
_LONE_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "backslashreplace") for byte in range(0x80, 0x100)}


def decode_name(data: bytes) -> str:
    """UTF-8, in which a byte that stands alone is spelled as its letter in Windows-1252."""
    return data.decode("utf-8", "surrogateescape").translate(_LONE_BYTES)
