"""Building a data set of completions."""

import json

import pytest

from caveat.core.llm.model import Model


@pytest.mark.real
def test_an_interrupted_build_resumes_and_generates_only_what_is_missing(
    caveat, shelves, dataset, monkeypatch
):
    generated, decode_many = [], Model.decode_many

    def watched(model, groups, layers):
        for group in decode_many(model, groups, layers):
            yield group
            generated.append(group.name)
            if len(generated) == 1:
                raise KeyboardInterrupt

    whole = json.loads((dataset / "manifest.json").read_text())["splits"]
    first, second = sorted(dataset.glob("cache/*/*.safetensors"))[:2]
    first.unlink()
    second.write_bytes(second.read_bytes()[:100])
    monkeypatch.setattr(Model, "decode_many", watched)
    assert caveat("dataset", shelves, "-o", dataset, "--limit", 200) == 130
    splits = caveat.json("dataset", shelves, "-o", dataset, "--limit", 200)["splits"]
    assert sorted(generated) == [first.name, second.name]
    assert splits == whole
    assert list(splits) == ["train", "validation", "test"]
    assert all(0 < counts["hallucinated"] < counts["lines"] for counts in splits.values())
