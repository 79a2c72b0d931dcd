"""Lists of labels or files, however they were saved."""

import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caffe_lite import CaffeError, CaffeWarning
from caffe_lite.formats import read_lines, text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WORDS = {
    "cp1251": "самолёт автомобиль птица кошка олень собака лягушка лошадь корабль грузовик",
    "gbk": "飞机 汽车 鸟 猫 鹿 狗 青蛙 马 船 卡车",
    "big5": "飛機 汽車 鳥 貓 鹿 狗 青蛙 馬 船 卡車",
    "shift_jis": "飛行機 自動車 鳥 猫 鹿 犬 カエル 馬 船 トラック",
    "euc_kr": "비행기 자동차 새 고양이 사슴 개 개구리 말 배 트럭",
    "cp1252": "avión automóvil pájaro gato ciervo perro rana caballo barco camión",
}


@pytest.mark.filterwarnings("ignore:.*is not Unicode")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers(encoding, ending, tmp_path):
    path = tmp_path / "labels.txt"
    path.write_bytes(ending.join(["crème brûlée… \t", "", "a\x0cb 1", " ", ""]).encode(encoding))
    assert read_lines(path) == ["crème brûlée…", "", "a\x0cb 1"]


@pytest.mark.parametrize("content, words", [(b"<!DOCTYPE html>", "HTML"), (b"\x01\x02\x03\x04", "binary data")])
def test_a_list_must_be_text(content, words, tmp_path):
    (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(CaffeError, match=f"labels.txt.*{words}"):
        read_lines(tmp_path / "labels.txt")


@pytest.mark.parametrize("encoding", WORDS)
def test_a_code_page_is_guessed_with_a_warning(encoding, tmp_path):
    (tmp_path / "list").write_bytes(WORDS[encoding].replace(" ", "\r\n").encode(encoding))
    with pytest.warns(CaffeWarning, match="is not Unicode.*--encoding"):
        assert read_lines(tmp_path / "list") == WORDS[encoding].split()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from(" ".join([*WORDS.values(), "cat 1.png 0 a"]).split()), min_size=1, max_size=6),
    st.sampled_from(UNICODE[:3] + UNICODE[5:]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_unicode_needs_no_warning(tmp_path_factory, lines, encoding, ending):
    path = tmp_path_factory.mktemp("text") / "list"
    path.write_bytes(ending.join(lines).encode(encoding))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert read_lines(path) == lines


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("end", ["", "\n\x1a"])
def test_a_plain_list_of_images(encoding, end, tmp_path):
    (tmp_path / "list").write_bytes(f"1.png 0\n2.png 0\n6.png 0{end}".encode(encoding))
    assert read_lines(tmp_path / "list") == ["1.png 0", "2.png 0", "6.png 0"]


@pytest.mark.parametrize("start", ["a" * 100, "é" * 50, "a" + "é" * 50])
def test_what_lies_beyond_the_sample_is_read_as_utf_8(tmp_path, monkeypatch, start):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 50)
    (tmp_path / "list").write_text(f"{start}\n猫", "utf-8")
    assert read_lines(tmp_path / "list") == [start, "猫"]


@pytest.mark.filterwarnings("error")
def test_a_given_encoding_settles_it(tmp_path):
    (tmp_path / "list").write_bytes("żółw".encode("cp1250"))
    assert read_lines(tmp_path / "list", "cp1250") == ["żółw"]
    with pytest.raises(CaffeError, match='no encoding "polish"'):
        read_lines(tmp_path / "list", "polish")
    with pytest.raises(CaffeError, match="encoding is not utf-16"):
        read_lines(tmp_path / "list", "utf-16")
