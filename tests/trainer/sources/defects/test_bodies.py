"""The model's own function bodies, judged by a project's tests."""

import sys

import pytest

from caveat.core.errors import CaveatError
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_manifest, read_rows
from caveat.trainer.data.rows import Patch
from caveat.trainer.data.task import Task
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.cuts import passages_in
from caveat.trainer.sources.code.folder import SourceFile
from caveat.trainer.sources.code.labels import labelled
from caveat.trainer.sources.defects.bodies import build_from_exercises, exercise_of
from caveat.trainer.sources.defects.members import at_members, judge_members
from caveat.trainer.sources.defects.packages import exercises_in
from caveat.trainer.sources.tasks.harness import Outcome
from caveat.trainer.sources.tasks.sandbox import offline
from support.scripted import ScriptedModel

SOLUTION = 'import math\ndef area(r):\n\t"""Of a circle."""\n\tsquare = r * r\n\treturn math.pi * square\n'
TASK = Task(
    "1", "areas", "python", 'def area(r):\n    """Of a circle."""\n', SOLUTION, "assert 12 < area(2) < 13"
)
MODULE = 'def half(n):\n    """Rounded down."""\n    return n // 2\n\n\ndef untested(n):\n    return n\n'


class Writer(ScriptedModel):
    """It follows its script in each of several generations."""

    def decode(self, prompt, reader, layers):
        self.backend.plan = self._tokens(prompt.healed.decode() + self.script)
        self.backend.tokens_written = 0
        self._prefix_cache = type(self._prefix_cache)()
        super().decode(prompt, reader, layers)


@pytest.mark.parametrize(
    ("script", "passed", "patch"),
    [
        ("return 3.14 * r * r\n", True, None),
        ("import math\n    square = r**2\n    return math.tau * square\n", False, Patch(((2, 16),))),
        ("import math\n    square = radius\n    return math.pi * square\n", False, Patch(((1, 14),), 1)),
        ("pass\n", None, None),
        ("def inner():\n        return 1\n    return inner()\n", None, None),
    ],
)
def test_a_body_is_tested_unless_it_is_a_placeholder_or_cut_short(script, passed, patch, tmp_path):
    build_from_exercises([exercise_of(TASK, "train")], "areas", Runner.of(Writer(script)), tmp_path)
    (row,) = read_rows(tmp_path, "train")
    assert read_manifest(tmp_path).tested
    assert [(sample.passed, sample.patch) for sample in row.samples] == [
        (passed, patch),
        (None, None),
        (None, None),
    ]


@pytest.mark.skipif(not offline(), reason="the network cannot be taken from the tests here")
def test_a_projects_function_is_judged_by_its_tests_in_a_copy(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "halves.py").write_bytes(MODULE.replace("\n", "\r\n").encode("utf-8-sig"))
    (project / "pytest.ini").write_text("[pytest]\n")
    with pytest.raises(CaveatError, match="no test of project passes"):
        next(exercises_in(project, lambda _: "train", sys.executable, print))
    (project / "test_halves.py").write_text(
        "from halves import half\ndef test_it():\n    assert half(5) == 2\n"
    )
    before = {path: path.read_bytes() for path in project.iterdir()}
    (exercise,) = exercises_in(project, lambda _: "train", sys.executable, print)
    assert "n // 2" not in str(exercise.passage.window(exercise.passage.cuts[0]))
    assert exercise.test("    m = n\n    return m // 0") == Outcome(False, 2)
    assert exercise.test("    m = n\n    return m // 2") == Outcome(True)
    assert {path: path.read_bytes() for path in project.iterdir()} == before


@pytest.mark.parametrize(
    ("script", "passed"), [("sqrt(a)\n", True), ("root(a)\n", False), ("cos(a)\n", None)]
)
def test_a_member_is_looked_up_by_importing(script, passed, tmp_path):
    text = (
        "import math\n"
        + "".join(f"a{n} = {n}\n" for n in range(150))
        + "b = math.sqrt(a)\nc = math.sqrt(a)\n"
    )
    (passage,) = at_members(passages_in(text, SourceFile(tmp_path, "a.py", "a", "train"), named("python")))
    model, cut = ScriptedModel(script), passage.cuts[0]
    decoder = CompletionDecoder.begin(model, passage.window(cut), 1)
    model.decode(decoder.state.prompt, decoder.step, ())
    (sample,) = judge_members(passage, [labelled(cut, decoder)], [decoder])
    assert sample.passed is passed
