"""Have the model answer tasks, greedily, and cut each answer where its code ends."""

from collections.abc import Iterable, Iterator

from caveat.core.checksums import sealed
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.model import Model
from caveat.core.llm.tree import PromptGroup
from caveat.core.syntax.languages import named
from caveat.core.syntax.loops import repeated_tail, runs_away
from caveat.core.syntax.scan import scan_lines, state_at_end
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tasks.prompts import begun, given_start, question

_MOST_TOKENS = 320
_LINES_BEYOND_THE_SPAN = 4


def _depth(code: str, task: Task) -> int:
    return len(state_at_end(code, named(task.language)).brackets)


def _end(task: Task, written: str) -> int | None:
    """How many of these whole lines are the answer, once that is known."""
    language, start = named(task.language), given_start(task)
    lines = scan_lines(start + written, language)[start.count("\n") : -1]
    if not lines:
        return None
    last, filled = lines[-1], [index for index, line in enumerate(lines) if line.text.strip()]
    if last.code.lstrip().startswith(("```", "</bug>")):
        return len(lines) - 1
    if repeats := repeated_tail([lines[index].text for index in filled], whole=True):
        return filled[-repeats]
    if task.parts:
        before, span, after = task.parts
        above = (start + written)[: last.start]
        level = _depth(above, task) == _depth(before + span, task)
        met = level and last.text.split() == after.lstrip().partition("\n")[0].split()
        if met or _depth(start + written, task) < min(_depth(before, task), _depth(before + span, task)):
            return len(lines) - 1
        too_long = len(filled) >= span.count("\n") + _LINES_BEYOND_THE_SPAN
        return (
            len(lines) if too_long and _depth(start + written, task) <= _depth(before + span, task) else None
        )
    if task.signature and language.offside:
        outside = last.text[:1].strip() and not (last.quoted or last.brackets)
        return len(lines) - 1 if outside else None
    return len(lines) if task.signature and not _depth(start + written, task) else None


class _Solver:
    def __init__(self, task: Task, model: Model) -> None:
        self._task, self._lines = task, 0
        self.prompt = model.chat_prompt(question(task), begun(task, given_start(task)))
        self._state = DecodeState(self.prompt, model.tokenizer)
        self._room = min(_MOST_TOKENS, model.context - len(self.prompt.ids))

    def step(self, prediction: Prediction) -> int | None:
        state = self._state
        state.add(state.choose(prediction))
        lines = (state.text + "\n" if state.ended else state.text).split("\n")
        while self._lines < len(lines) - 1:
            self._lines += 1
            end = _end(self._task, "".join(line + "\n" for line in lines[: self._lines]))
            if end is not None:
                self._lines = end
                return None
        stop = state.ended or runs_away(lines[-1]) or len(state.steps) >= self._room
        return None if stop else state.steps[-1].id

    @property
    def program(self) -> str:
        lines = self._state.text.split("\n")[: self._lines]
        written = "\n".join(line for line in lines if line.strip() != "<bug>").rstrip()
        after = self._task.parts[2] if self._task.parts else ""
        return given_start(self._task) + (written + "\n" if written else "") + after


def solved(model: Model, jobs: Iterable[tuple[str, Task]]) -> Iterator[tuple[str, bytes]]:
    under_way: dict[str, _Solver] = {}

    def groups() -> Iterator[PromptGroup]:
        for name, task in jobs:
            solver = under_way[name] = _Solver(task, model)
            yield PromptGroup(name, [solver.prompt], [solver.step])

    for bundle in model.decode_many(groups(), ()):
        yield bundle.name, sealed(under_way.pop(bundle.name).program.encode())
