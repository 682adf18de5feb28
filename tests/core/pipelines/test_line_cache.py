from dataclasses import replace

from caveat.core.features.disk_cache import DiskCache
from caveat.core.pipelines.line_cache import LineCache
from caveat.core.records import Focus, LineRecord, ScoredLine, Thresholds

TEXT = "secret_width = 1\narea = secret_height * 2\n"
RECORD = LineRecord(2, "area = secret_height * 2", 0.5, False, 0.1, "uncertain", "ok")
LINE = ScoredLine(RECORD, 0, 24, Focus(7, 20, ("secret_width", "None", "<=", "907")), 0.9, Thresholds())


def test_the_words_that_the_model_considered_come_back_though_no_text_is_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path))
    stored, put = [], DiskCache.put
    monkeypatch.setattr(
        DiskCache, "put", lambda cache, key, data: stored.append(data) or put(cache, key, data)
    )
    LineCache(TEXT, "inputs").put([LINE])
    assert LineCache(TEXT, "inputs").get() == [LINE]
    assert LineCache(TEXT, "others").get() is None
    assert [word for word in (b"secret", b"area", b"907") if word in stored[0]] == []


def test_a_check_with_a_word_that_offsets_cannot_spell_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path))
    LineCache(TEXT).put([LINE, replace(LINE, focus=Focus(7, 20, ("٣",)))])
    assert LineCache(TEXT).get() is None
