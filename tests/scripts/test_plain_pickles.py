"""An old script's `np.load`."""

import collections
import os
import pickle

import numpy as np
import pytest

from caffe_lite.scripts.python2.arrays import load

PLAIN = {
    "conv1": {"weights": np.arange(6, dtype=np.float32).reshape(2, 3), "ragged": np.array([[1], [2, 3]], object)},
    "more": collections.OrderedDict(a=[np.float32(2), (b"\xff", "é", None, 1j)], b={1, 2}),
}


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("called",)


class ChoosesAnAddress:
    def __reduce__(self):
        return np.ndarray, ((1,), np.dtype(object), b"\x01" * 8)


def save(form, value):
    with open("file", "wb") as file:
        if form in ("npy", "npz"):
            np.save(file, value) if form == "npy" else np.savez(file, plain=np.ones(2), value=value)
        else:
            pickle.dump(np.array(value), file, form)


def read(form, **keywords):
    loaded = load("file", **keywords)
    if form != "npz":
        return loaded.item()
    with loaded:
        assert loaded["plain"].tolist() == [1, 1]
        return loaded["value"].item()


@pytest.fixture(params=["npy", "npz", 0, 2, 5])
def form(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


def test_arrays_and_plain_containers_load(form):
    save(form, PLAIN)
    assert repr(read(form)) == repr(PLAIN)


def test_nothing_else_is_called_unless_the_script_allows_it(form):
    save(form, {"weights": MakesAFolder()})
    with pytest.raises(ValueError, match="would call .*mkdir"):
        read(form)
    assert not os.path.exists("called")
    read(form, allow_pickle=True)
    assert os.path.exists("called")


def test_no_array_is_made_of_addresses(form):
    save(form, {"weights": ChoosesAnAddress()})
    with pytest.raises(TypeError, match="not callable"):
        read(form)


def test_a_script_reads_numbers_from_a_path_a_map_and_its_own_file(words):
    script = """
        import numpy as np
        np.save('a.npy', np.arange(2))
        np.save('b.npy', {'k': 3})
        print np.load('a.npy')[1], np.load('a.npy', 'r')[1], np.load(open('a.npy'))[1]
        print np.load(open('b.npy')).item()['k']
    """
    assert words(script) == ["1", "1", "1", "3"]
