"""What a run says and refuses before it begins."""

import re
import shutil

from caveat.trainer.runtime import runner


def test_a_large_run_says_first_what_it_needs(train, source, caveat, tiny, monkeypatch):
    monkeypatch.setattr(runner, "_FEW_TOKENS", 1)
    usage = shutil.disk_usage(source)
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000))
        assert "GB is free: give a --limit" in caveat.refusal("train", source, "--model", tiny())
    train(source, "--limit", 20)
    assert re.fullmatch(
        r"caveat: extracting the features takes about \d+ min, and \d+ MB of disk\n", caveat.err
    )
