"""A stored segment that is damaged is never used."""

import os
import pickle

import pytest

from caveat.core.context.index import IndexKey, update_index
from caveat.core.context.segment import build_segment, load_segment, save_segment
from support.damage import overwrite

TEXT = "".join(f"def function_{n}(value):\n    return value + {n}\n" for n in range(100))


def zero_the_end(path):
    with path.open("r+b") as file:
        file.seek(-2000, os.SEEK_END)
        file.write(bytes(2000))


def test_one_changed_byte_anywhere_is_found(tmp_path):
    save_segment(build_segment([("a.py", TEXT)]), path := tmp_path / "segment.npy")
    for percent in range(101):
        overwrite(path, percent / 100, size=1)
        assert load_segment(path) is None
        overwrite(path, percent / 100, size=1)  # This restores it.
        assert load_segment(path).paths == ["a.py"]


def test_a_mapped_segment_can_be_sent_to_a_cluster(tmp_path):
    save_segment(build_segment([("a.py", TEXT)]), path := tmp_path / "segment.npy")
    sent = pickle.dumps(load_segment(path))
    path.unlink()
    assert pickle.loads(sent) and pickle.loads(sent).read(0, len(TEXT)) == TEXT.encode()


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("damage", [zero_the_end, overwrite, lambda path: os.truncate(path, 10)])
def test_a_damaged_segment_is_built_again_even_by_a_process_that_has_it_mapped(
    tmp_path, monkeypatch, damage, mapped
):
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    (root := tmp_path / "project").mkdir()
    (root / "a.py").write_text(TEXT)
    known = update_index(key := IndexKey(root, "python"), {}, pytest.fail).segments
    assert update_index(key, known, pytest.fail).segments == known
    (path,) = key.folder.glob("*.npy")
    whole = path.read_bytes()
    damage(path)
    (segment,) = update_index(key, known if mapped else {}, pytest.fail).segments.values()
    assert (segment.paths, segment.read(0, len(TEXT)), path.read_bytes()) == (["a.py"], TEXT.encode(), whole)
    assert not any(known.values())
