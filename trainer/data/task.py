"""A task, and the parts of its prompt."""

import re
from dataclasses import dataclass
from functools import cached_property

from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import scan_lines

SYNTHESIS, REPAIR = "synthesis", "repair"

# A tag on a line of its own takes the line with it.
_SPAN = re.compile(
    r"(?:^[ \t]*<bug>[ \t]*\n|<bug>)(.*?)(?:^[ \t]*</bug>[ \t]*(?:\n|\Z)|</bug>)", re.DOTALL | re.MULTILINE
)
_OPEN_DEFINITION = re.compile(r"^(?:async )?def \w+\(", re.MULTILINE)


@dataclass(frozen=True)
class Task:
    id: str
    dataset: str
    language: str
    prompt: str
    solution: str
    tests: str = ""
    file: str = ""  # the whole file around a function that is to be repaired

    @cached_property
    def key(self) -> str:
        """The same for "HumanEval/3" and for "3" of "human-eval", so that both land in one split."""
        dataset = re.sub(r"[\W_]", "", self.dataset.lower())
        prefix, _, rest = self.id.lower().partition("/")
        if rest and dataset in ("", prefix := re.sub(r"[\W_]", "", prefix)):
            return f"{prefix}/{rest}"
        return f"{dataset}/{self.id.lower()}"

    @cached_property
    def parts(self) -> tuple[str, str, str] | None:
        """In repair: the text before the span to rewrite, the span, and the text after it."""
        found = _SPAN.search(self.prompt) if "</bug>" in self.prompt else None
        return (self.prompt[: found.start()], found[1], self.prompt[found.end() :]) if found else None

    @property
    def kind(self) -> str:
        return REPAIR if self.parts else SYNTHESIS

    @cached_property
    def signature(self) -> str:
        """In synthesis: the prompt's code without its docstrings. Empty where the prompt is prose."""
        language = named(self.language)
        code = [line.text for line in scan_lines(self.prompt, language) if line.code.strip()]
        opens = (
            _OPEN_DEFINITION.search(self.prompt) if language.offside else self.prompt.rstrip().endswith("{")
        )
        return (
            "".join(line + "\n" for line in code)
            if opens and not self.parts and "```" not in self.prompt
            else ""
        )
