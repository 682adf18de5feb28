"""Checks and blocks that a tiny random model judges. Its detector doubts a function by its length."""

import io
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from caveat import core
from caveat.core.checking import second_pass
from caveat.core.detectors.choice import load_detector
from caveat.core.detectors.files import write_detector
from caveat.core.detectors.store import SHIPPED
from support.detectors import judging_functions
from support.repositories import commit, repository

SHORT = "def short(x):\n    return x\n\n\n"


def long(name, lines=6):
    body = "".join(f"    x = x * {n} + len(str(x))\n" for n in range(lines))
    return f"def {name}(x):\n{body}    return x\n\n\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "project", {"app.py": SHORT + long("long")}))


@pytest.fixture
def models(tiny, tmp_path):
    detector = judging_functions(tmp_path / "by-length", {"tokens": 2.0}, -6.0)
    return {"model": str(tiny()), "large_model": str(tiny("qwen")), "detector": str(detector)}


@pytest.fixture
def flags(models):
    return *(f"--{name.replace('_', '-')}={value}" for name, value in models.items()), "--no-evidence"


def suspects(result):
    return [line["line"] for file in result["files"] for line in file["lines"] if line["suspect"]]


def test_a_doubted_function_has_one_suspect_which_gives_no_status(caveat, flags, models):
    result = caveat.json("check", "app.py", *flags)
    lines = result["files"][0]["lines"]
    assert [line["line"] for line in lines] == [1, 2, *range(5, 13)]
    riskiest = max(lines, key=lambda line: line["defect_risk"])
    assert (suspects(result), result["detector"]) == ([riskiest["line"]], "by-length")
    assert riskiest["line"] >= 5
    assert caveat("check", "app.py", *flags) == 0
    assert "Worth a look:" in caveat.out
    assert "This function is probably wrong" in caveat.out
    assert caveat("check", "app.py", *flags, "--sensitivity=strict") == 1

    # Whichever lines are asked for, the riskiest of them carries the same score.
    (only,) = core.check(Path("app.py").read_text(), [12], path="app.py", evidence=False, **models)
    assert (only.suspect, only.defect_risk) == (True, riskiest["defect_risk"])


def test_a_function_that_relies_on_its_project_is_marked_only_where_the_card_allows(models):
    code, card = (
        f"def helper(x): ...\n{long('alone')}{long('uses').replace('len(', 'helper(')}",
        Path(models["detector"], "card.json"),
    )
    fields = json.loads(card.read_text())
    fields["function"]["marks_in_context"], fields["thresholds"]["balanced"] = (
        False,
        fields["thresholds"]["strict"],
    )
    card.write_text(json.dumps(fields))
    doubted = [line for line in core.check(code, evidence=False, **models) if line.flagged or line.suspect]
    assert [(line.line > 11, line.flagged) for line in doubted] == [(False, True), (True, False)]


def test_the_verdict_is_the_same_with_a_cache_with_no_limit_and_from_the_large_model_alone(
    caveat, flags, models
):
    first = caveat.json("check", "app.py", *flags)
    for more in (
        [],
        ["--no-cache"],
        ["--time-limit=0"],
        [f"--model={models['large_model']}", "--large-model="],
    ):
        again = caveat.json("check", "app.py", *flags, *more)
        assert (again["files"], again["large_model"]) == (first["files"], models["large_model"])


def test_comments_and_line_ends_change_no_verdict_and_an_ignore_comment_ends_the_doubt(models):
    def risks(code):
        return [(line.defect_risk, line.suspect) for line in core.check(code, evidence=False, **models)]

    code = long("long")
    assert risks(
        "\ufeff" + code.replace("    return", "    # Done.\n\n    return").replace("\n", "\r\n")
    ) == risks(code)
    assert not any(suspect for _, suspect in risks(code.replace("return x", "return x  # caveat: ignore")))
    signed = code.replace(":\n", ":  # caveat: ignore\n", 1)
    assert not any(line.suspect for line in core.check(signed, range(2, 99), evidence=False, **models))


def test_a_report_names_three_suspects_at_most_and_judges_code_outside_functions(caveat, flags):
    script = "".join(f"y = abs({n}) + len(str({n}))\n" for n in range(30))
    Path("app.py").write_text("".join(long(f"f{n}", 6 + n) for n in range(4)) + script)
    assert len(suspects(caveat.json("check", "app.py", *flags))) == 3
    caveat("check", "app.py", *flags)
    assert "This code is probably wrong" in caveat.out


def test_the_most_doubtful_functions_are_read_first_and_the_rest_are_listed(caveat, flags, monkeypatch):
    Path("app.py").write_text("".join(long(f"f{n}", n) for n in range(4)))
    small = caveat.json("check", "app.py", *flags, "--large-model=none")["files"][0]["lines"]
    starts = [line["line"] for line in small if line["text"].startswith("def")]
    first = max(
        start for start in starts if start <= max(small, key=lambda line: line["defect_risk"])["line"]
    )

    now, merge = [0], second_pass._with_lines
    monkeypatch.setattr(second_pass, "time", SimpleNamespace(monotonic=lambda: now[-1]))
    monkeypatch.setattr(second_pass, "_with_lines", lambda *given: now.append(100) or merge(*given))
    unread = caveat.json("check", "app.py", *flags)["unchecked"]
    assert [(gap["what"], gap["line"]) for gap in unread] == [
        ("function", line) for line in starts if line != first
    ]


def test_a_finding_outlasts_the_large_model_s_reading(caveat, flags):
    Path("app.py").write_text("def f():\n    return missing\n")
    assert caveat("check", "app.py", *flags[:-1]) == 1
    assert "missing" in caveat.out


def test_a_change_is_blamed_only_if_it_raises_the_doubt(caveat, flags):
    commit(Path.cwd())
    for last, blamed in (("x + 1 + x * x", [12]), ("1", [])):
        Path("app.py").write_text(SHORT + long("long").replace("return x\n", f"return {last}\n"))
        assert suspects(caveat.json("check", "--diff", *flags)) == blamed


@pytest.mark.parametrize(
    ("agent", "event"), [("claude", "Stop"), ("codex", "Stop"), ("gemini", "AfterAgent")]
)
def test_a_suspect_is_advice_once_and_never_blocks_a_turn(caveat, flags, monkeypatch, tmp_path, agent, event):
    def hook():
        payload = {"hook_event_name": event, "session_id": str(tmp_path), "cwd": str(Path.cwd())}
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
        assert caveat("hook", agent, *flags) == 0
        return json.loads(caveat.out or "{}")

    answer = hook()
    assert list(answer) == ["hookSpecificOutput" if agent == "claude" else "systemMessage"]
    assert "This function is probably wrong" in str(answer)
    assert hook() == {}


def test_a_block_comes_with_its_verdict_and_another_attempt_is_offered_only_for_a_guess(
    caveat, flags, tmp_path
):
    Path("app.py").write_text("def f(x):\n    return ")
    for is_sure in (False, True):
        detector = judging_functions(tmp_path / f"sure-{is_sure}", bias=2.0, is_sure=is_sure)
        asked = "complete", "app.py", "--max-lines=1", *flags, f"--detector={detector}"
        (line,) = caveat.json(*asked)["lines"]
        assert (line["defect_risk"], line["verdict"]) == (0.8808, "overconfident" if is_sure else "unaware")
        caveat(*asked)
        assert ("--attempt 1" in caveat.out) != is_sure
    assert "needs the large model" in caveat.refusal("complete", "app.py", flags[0], "--attempt=1")


def test_a_detector_whose_probes_do_not_fit_is_refused(caveat, flags, tmp_path):
    pair = [load_detector(SHIPPED / "generic-functions", author) for author in ("others", "model")]
    wrong = {"function.failure.values": np.zeros(1, np.float32)}
    write_detector(tmp_path / "bad", [(one.card, one.weights | wrong) for one in pair])
    assert "is damaged" in caveat.refusal("check", "app.py", *flags, f"--detector={tmp_path / 'bad'}")
    assert "is for the model" in caveat.refusal("check", "app.py", *flags, "--detector=smollm3-3b-functions")
