import os
import time

import pytest

from caveat.core.features import disk_cache
from caveat.core.features.disk_cache import DiskCache, key_of


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/checks/test"


def test_an_entry_is_readable_only_with_its_own_key(folder):
    cache = DiskCache("test", 1000)
    cache.put(key_of("a"), b"first secret")
    cache.put(key_of("b"), b"other secret")
    one, other = folder.iterdir()
    assert (
        cache.get(key_of("a")) == b"first secret" and b"secret" not in one.read_bytes() + other.read_bytes()
    )
    swapped = other.read_bytes(), one.read_bytes()
    for path, data in zip((one, other), swapped, strict=True):
        path.write_bytes(data)
    assert (cache.get(key_of("a")), cache.get(key_of("b"))) == (None, None)


@pytest.mark.parametrize(("most_bytes", "days", "kept"), [(1000, 1, "abc"), (250, 1, "ac"), (1000, 31, "ac")])
def test_unused_entries_go_when_they_are_old_or_there_is_no_room(folder, most_bytes, days, kept):
    for name in "ab":
        DiskCache("test", most_bytes).put(key_of(name), bytes(100))
    for path in folder.iterdir():
        os.utime(path, (0, time.time() - days * 24 * 3600))
    cache = DiskCache("test", most_bytes)
    cache.get(key_of("a"))
    cache.put(key_of("c"), bytes(100))
    assert "".join(name for name in "abc" if cache.get(key_of(name))) == kept


def test_a_cache_that_cannot_be_written_is_logged(folder, tmp_path, caplog):
    caplog.set_level("INFO")
    (tmp_path / "cache").write_text("a file")
    DiskCache("test", 1000).put(key_of("a"), b"data")
    assert DiskCache("test", 1000).get(key_of("a")) is None
    assert "a result is not cached" in caplog.text


def test_the_code_version_follows_each_source_file(tmp_path, monkeypatch):
    (source := tmp_path / "pipelines/review.py").parent.mkdir()
    monkeypatch.setattr(disk_cache, "__file__", str(tmp_path / "features/disk_cache.py"))
    source.write_text("WINDOW = 700")
    first = disk_cache._code_version()
    source.write_text("WINDOW = 800")
    assert disk_cache._code_version() != first
