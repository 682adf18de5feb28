"""Tell which of a commit's steps are the later places of a renaming, or of a new parameter."""

from collections import defaultdict
from pathlib import Path

from benchmarks.next_edits.replay import Step
from caveat.core.edits.arguments import argument_rules
from caveat.core.edits.code import PARAMETERS, code_of
from caveat.core.edits.rules import Proposal
from caveat.core.edits.sites import Site
from caveat.core.edits.tokens import tokens_of
from caveat.core.syntax.languages import of_file

RENAMING, PARAMETER = "renaming", "parameter"


class FollowUps:
    """A step counts if it does nothing else, and if one step of its kind changes the definition."""

    def __init__(self) -> None:
        self._offered = defaultdict[tuple[str, ...], list[bool]](list)
        self._defined = set[tuple[str, ...]]()

    def add(self, step: Step, text: str, was_offered: bool) -> None:
        """`text` is the file's before the step."""
        code, kinds = code_of(step.path, text, of_file(Path(step.path))), dict[tuple[str, ...], bool]()
        site = Site(code, Proposal(step.path, step.row, step.old, step.new))
        if step.is_in_place and len(site.tokens.texts) == len(new := tokens_of(step.new[0]).texts):
            pairs = {pair for pair in zip(site.tokens.texts, new, strict=True) if pair[0] != pair[1]}
            if len(pairs) == 1 and all(map(str.isidentifier, pair := pairs.pop())):
                kinds[RENAMING, *pair] = site.role.defines and not site.role.in_import
        for rule in list(argument_rules(code, site.after(), *(site.place if step.old else (step.row, 0))))[
            :1
        ]:
            kinds |= {(PARAMETER, rule.function): rule.kinds == PARAMETERS} if rule.adds else {}
        for key, defines in kinds.items():
            self._offered[key].append(was_offered)
            self._defined |= {key} if defines else set()

    def later(self, kind: str) -> list[bool]:
        """For each place but the first, whether it was offered."""
        return [one for key in self._defined if key[0] == kind for one in self._offered[key][1:]]
