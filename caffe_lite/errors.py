"""What caffe_lite raises and warns, and helpers for messages that name the cause."""

from collections.abc import Iterable, Sequence


class CaffeError(RuntimeError):
    """A model, a setting or an input that cannot be used."""


class LayerError(CaffeError):
    """An error whose message already names its layer."""


class PythonLayerRefused(LayerError):
    """A net has a Python layer, which its caller could allow but has not."""


class DeviceError(CaffeError):
    """The CaffeError for an OpenCL device that could not build, hold or run something. Only strict mode lets it out."""

    layer: int | None = None  # the position in its net of the layer to blame, if one is


class PlanAgain(DeviceError):
    """A plan has run into a limit of the device, which the next one will know."""


class WrongKindOfBlob(CaffeError, AttributeError):
    """`.value` was asked of a real blob, which has none."""


class CaffeWarning(UserWarning):
    """The work goes on, but perhaps not as the user meant."""


def with_title(error: CaffeError, title: str) -> CaffeError:
    """The error with a layer's title in its message. Kinds that callers catch pass as they are."""
    return LayerError(f"{title}: {error}") if type(error) in (CaffeError, WrongKindOfBlob) else error


def nearest(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known word that is most like this one, if any is near."""
    import difflib

    spellings = {name.lower(): name for name in known}
    found = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=likeness)
    return spellings[found[0]] if found else None


def some_of(names: Sequence[str], most: int) -> str:
    """The first few, in quotes."""
    return ", ".join(f'"{name}"' for name in names[:most]) + (" and more" if len(names) > most else "")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause to append to a message, naming the nearest known word; empty if none is near."""
    near = nearest(word, known)
    return f'; did you mean "{near}"?' if near is not None else ""
