import io

import pytest

from caveat.core.errors import CaveatError
from caveat.core.files import source
from caveat.core.files.patches import files_of, names_of, patched
from caveat.core.files.source import MAX_BYTES, MAX_LINE, decoded, read_source, text_stream
from caveat.core.text import offset_of, printable

TEXT = 'name = "café"\nprint(name)\n'


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "latin-1"],
)
def test_files_as_people_save_them(tmp_path, encoding, end):
    (tmp_path / "a.py").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert read_source(tmp_path / "a.py") == TEXT


CODE = "def total(items):\n    return sum(item.price for item in items)\n\n\n"
PHRASES = {
    "cp1252": [
        "café",
        "à faire",
        "créé à partir du modèle",
        "Größe",
        "für",
        "é, è, à",
        "5 °C",
        "€",
        "año",
        "¡Atención!",
        "12 € – “net”",
    ],
    "shift_jis": ["設定ファイルを読み込む", "ユーザー名が見つかりません", "合計金額を計算する"],
    "gbk": ["读取配置文件", "你好，世界", "计算订单的总金额"],
    "cp1251": ["Читает файл настроек", "Привет, мир", "Ошибка"],
    "utf-8": [
        "🙂🙂",
        "→←↑↓ ∑∫√",
        "\x1b[31m\x07\x01",
        "╔══╗",
        "Ã©Ã¨",
        "\u200b\u202e",
        "\x80\x9f",
        "é coding: gbk",
    ],
}


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("encoding", PHRASES)
def test_code_with_one_comment_or_string_gives_its_real_text(encoding, copies):
    for phrase in PHRASES[encoding]:
        for text in (f"# {phrase}\n{CODE * copies}", f'{CODE * copies}name = "{phrase}"\n{CODE * copies}'):
            assert decoded(text.encode(encoding), "a.py") == text


@pytest.mark.parametrize(
    ("encoding", "word"), [("koi8-r", "мир"), ("iso-8859-2", "żółć"), ("euc-kr", "안녕")]
)
def test_a_declared_encoding_is_used(encoding, word):
    text = f"#!/usr/bin/python\n# -*- coding: {encoding} -*-\nname = '{word}'\n"
    assert decoded(text.encode(encoding), "a.py") == text


def test_a_coding_line_that_wrongly_says_utf_8_is_passed_over():
    text = "# coding: utf-8\nname = '读取配置文件'\n"
    assert decoded(text.encode("gbk"), "a.py") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32-be", "shift_jis"])
def test_a_stream_whose_first_foreign_word_comes_late(encoding, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", 1024)
    text = CODE.replace("\n", "\r\n") * 100 + "name,設定ファイルを読み込む\n" * 300
    assert text_stream(io.BytesIO(text.encode(encoding)), "a.csv").read() == text


def test_a_stream_that_changes_its_encoding_is_refused(monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", 1024)
    with pytest.raises(CaveatError, match=r"a\.csv: it is utf-8 only in part"):
        text_stream(io.BytesIO((TEXT * 100).encode() + TEXT.encode("cp1252")), "a.csv").read()


def test_each_side_of_each_file_in_a_patch_keeps_its_encoding():
    patch, wanted = b"", {}
    for encoding, (phrase, *_) in PHRASES.items():
        name = f"données/{encoding}.py"
        patch += f"--- a/{name}\n+++ b/{name}\n@@ -5 +5 @@ ".encode() + b"\x81\n-# d\xe9j\xe0 vu\n"
        patch += f"+name = '{phrase}'\n".encode(encoding)
        wanted[name] = f"name = '{phrase}'"
    files = files_of(patch, "a.patch")
    assert {names_of(file)[1]: patched(file, None, None).text for file in files} == wanted
    assert {file[0][0].value for file in files} == {"# déjà vu\n"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\n" * (MAX_BYTES // 2 + 1), "over 5 MB"),
        (b"a\n" + b"b" * (MAX_LINE + 1), "line 2 is over 10,000 characters"),
        (b"\x7fELF\0\0\0\1", "binary"),
        (b"\xff\xfea", "damaged"),
        (b"\xef\xbb\xbfname = 'caf\xe9'\n", "damaged"),
        (b"name = '\x98 \x81 '\n", "encoding is unknown"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10", "binary"),
    ],
    ids=range(7),
)
def test_what_is_skipped(tmp_path, data, cause):
    (tmp_path / "a.py").write_bytes(data)
    with pytest.raises(CaveatError, match=cause):
        read_source(tmp_path / "a.py")


def test_a_line_at_the_limit_is_read(tmp_path):
    (tmp_path / "a.py").write_text(("b" * MAX_LINE + "\n") * 3)
    assert len(read_source(tmp_path / "a.py")) == 3 * MAX_LINE + 3


def test_positions():
    places = [(None, None), (1, None), (2, 1), (2, 3), (3, None)]
    assert [offset_of("a\x0cc\nde\n", *place) for place in places] == [7, 3, 4, 6, 7]


def test_terminal_escapes_stay_text():
    assert printable("é\t\x1b[2J\u202e\n") == "é\t\\x1b[2J\\u202e\\n"
