import pytest

from caveat.core.errors import CaveatError
from caveat.core.files.secrets import is_excluded
from caveat.core.files.source import MAX_BYTES, MAX_LINE, read_source
from caveat.core.text import offset_of, printable

TEXT = 'name = "café"\nprint(name)\n'


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]
)
def test_files_as_people_save_them(tmp_path, encoding, end):
    (tmp_path / "a.py").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert read_source(tmp_path / "a.py") == TEXT


def test_a_declared_encoding_is_used(tmp_path):
    text = "# coding: koi8-r\nname = 'мир'\n"
    (tmp_path / "a.py").write_bytes(text.encode("koi8-r"))
    assert read_source(tmp_path / "a.py") == text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\n" * (MAX_BYTES // 2 + 1), "over 5 MB"),
        (b"a\n" + b"b" * (MAX_LINE + 1), "line 2 is over 10,000 characters"),
        (b"\x7fELF\0\0\0\1", "binary"),
        (b"\xff\xfea", "begins like utf-16"),
    ],
    ids=range(4),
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


def test_secret_files_and_globs():
    secret = ["/a/.env.local", "C:\\a\\ID_RSA", "/home/a/.ssh/config", "/a/server.pem"]
    assert all(is_excluded(path, ()) for path in secret)
    assert not any(is_excluded(path, ()) for path in ["/a/env.py", "/a/keys.py", "/a/secrets.py"])
    assert is_excluded("/a/private/b.py", ["private/*.py"])
    assert not is_excluded("/a/.env.example", ["!.env.example"])
