"""Prevention and quick fixes, with the real small model."""

import re
from dataclasses import replace

import numpy as np
import pytest

from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.llm.constraints import Spot, allow_names, forced
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.fixes import Fixer
from caveat.core.pipelines.prevention import may_invent, redecode_unknown_names
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.records import Finding
from caveat.core.requests import EvidenceRequest, FixRequest, Origin, Request
from caveat.core.syntax.languages import named
from support.detectors import shipped_detectors

pytestmark = pytest.mark.real

PYTHON = named("python")


@pytest.fixture(scope="module")
def completer(small_model):
    return Completer(small_model, shipped_detectors(small_model))


@pytest.fixture(scope="module")
def checker_pool():
    checker_pool = CheckerPool()
    yield checker_pool
    checker_pool.close()


def test_a_spot_allows_whole_names_only():
    spot = Spot(2, "j", ["join", "joined", "split"])
    allowed = ["a", "a.o", "a.oin(", "a.oine", "a.oined "]
    assert [
        text for text in [*allowed, "a.(", "a.oi(", "a.oins", "a.split("] if spot.allows(text, False)
    ] == allowed
    assert spot.allows("a.oin", True) and not spot.allows("a.oi", True)
    assert not Spot(0, "x", ["join"])


def test_steering_is_not_stalled_by_a_token_that_adds_no_text(small_model):
    tokenizer = small_model.tokenizer
    state = forced(small_model, LAYOUTS[ANCHORED].at_cursor("a = b ", 6, PYTHON), "+ getLine", lambda: False)
    logprobs = np.zeros(len(tokenizer.pieces))
    logprobs[tokenizer.encode_bytes(b"\r")] = 1
    id = allow_names([Spot(2, "", ["getLines"])])(state)(logprobs)
    assert tokenizer.bytes_of([id]).startswith(b"s")


@pytest.mark.parametrize(("indent", "typed"), [("    ", "stack."), ("\t", "stack.p"), ("    ", "sta")])
def test_an_invented_member_is_decoded_again(completer, checker_pool, tmp_path, indent, typed):
    (tmp_path / "pile.py").write_text("class Stack:\n    def put(self, item): ...\n")
    text = "from pile import Stack\n\n\ndef fill(stack: Stack):\n"
    text += "".join(f"{indent}stack.push({number})\n" for number in range(3)) + indent + typed
    request = Request(text, len(text), PYTHON, max_lines=2, origin=Origin(str(tmp_path / "app.py")))
    first = completer.complete(request)
    (line, *_) = redecode_unknown_names(completer, request, first, checker_pool, 120, rounds=0).lines
    assert line.record.text.strip() == "stack.push(3)"
    assert (line.record.risk < 0.5, line.record.flagged) == (True, True)
    assert [one.message for one in line.record.evidence] == ["Stack has no attribute 'push'"]
    after = redecode_unknown_names(completer, request, first, checker_pool, 120)
    assert after.lines[0].record.text.startswith(f"{indent}stack.put(")
    assert not any(line.findings for line in after.lines)


@pytest.mark.parametrize(("member", "waits"), [("append", False), ("push", True)])
def test_a_repeated_member_waits_for_the_checker_unless_it_has_passed(
    completer, checker_pool, tmp_path, member, waits
):
    text = "def fill(stack: list[int]):\n    # stack.push(-1)\n"
    text += "".join(f"    stack.{member}({number})\n" for number in range(3)) + "    stack."
    origin = Origin(str(tmp_path / "app.py"))
    completion = completer.complete(Request(text, len(text), PYTHON, max_lines=1))
    assert completion.text == f"{member}(3)"
    assert may_invent(completion, checker_pool.verified_names(origin.path))
    checker_pool.examine(EvidenceRequest(text, "python", origin, (0,), 120))
    assert may_invent(completion, checker_pool.verified_names(origin.path)) == waits
    assert "stack.push" not in checker_pool.verified_names(origin.path)
    assert not checker_pool.verified_names(str(tmp_path / "other.py"))


def test_what_the_user_typed_is_not_blamed_on_the_completion(completer, checker_pool):
    text = "import os\n\nroot = os.path.joinpath("
    request = Request(text, len(text), PYTHON, max_lines=1)
    first = completer.complete(request)
    after = redecode_unknown_names(completer, request, first, checker_pool, 120)
    assert after.text == first.text
    assert "joinpath" not in str(after.lines[0].record.evidence)


def test_real_names_come_first_and_then_other_lines_by_risk(completer):
    line = "    return os.path.joinpath(root, name)  # whole"
    finding = Finding("unknown-attribute", "", 3, 19, 27, ("abspath", "isdir", "join", "normpath", "__doc__"))
    doubted = FixRequest(f"import os\n\ndef locate(root, name):\n{line}\n", PYTHON, 3, 4, 39, (finding,))
    fixes = Fixer(completer).fixes(doubted)
    assert fixes[0].edit.applied_to(doubted.text) == doubted.text.replace("joinpath", "join")
    risks = [fix.risk for fix in fixes[3:]]
    assert risks and risks == sorted(risks)
    assert not any("joinpath" in fix.edit.text or "__doc__" in fix.edit.text for fix in fixes)
    assert all(fix.edit.applied_to(doubted.text).endswith("  # whole\n") for fix in fixes)


def test_no_fix_is_riskier_than_the_line_that_it_replaces(completer):
    text = "def larger(a, b):\n    if a > b:\n        return a\n    else:\n        return b\n"
    assert Fixer(completer).fixes(FixRequest(text, PYTHON, 4, 8, 16)) == []


def test_names_that_share_a_word_lead_and_no_fix_invents_one(completer, checker_pool, tmp_path):
    methods = "".join(f"    def {name}(self): ...\n" for name in ("dequeue", "pending_count", "result_count"))
    text = f"class Huey:\n{methods}\n\ndef size(huey: Huey):\n    return huey.queue_count()\n"
    origin = Origin(str(tmp_path / "a.py"))
    findings = checker_pool.findings(EvidenceRequest(text, "python", origin, (7,), 120))
    doubted = FixRequest(text, PYTHON, 7, 4, 29, tuple(findings), origin=origin)
    fixes = Fixer(completer, checker_pool=checker_pool).fixes(doubted)
    assert {fix.edit.text for fix in fixes[:2]} == {"pending_count", "result_count"} and fixes[
        2
    ].edit.text == "dequeue"
    assert {name for fix in fixes for name in re.findall(r"huey\.(\w+)", fix.edit.text)} <= set(
        findings[0].names
    )
    wrong = replace(doubted, findings=(replace(findings[0], names=("queue_counts",)),))
    assert "queue_counts" not in [
        fix.edit.text for fix in Fixer(completer, checker_pool=checker_pool).fixes(wrong)
    ]
