"""Features from all of the last edits, whatever their rules: the words that come and go, and where."""

from collections import Counter
from collections.abc import Sequence

from caveat.core.edits.lessons import Example, study
from caveat.core.edits.sites import Site
from caveat.core.edits.tokens import WORD, tokens_of
from caveat.core.requests import Edit
from caveat.core.text import indentation

Features = dict[str, float]
NONE = -1  # where a feature does not apply
_RECENT = 10  # edits


class Habits:
    """In how many edits each word has gone, come and stayed, and where its definition has."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._gone, self._come, self._stayed = Counter[str](), Counter[str](), Counter[str]()
        self._undefined, self._defined = dict[str, str](), dict[str, str]()
        for edit in edits:
            old, new = ({*WORD.findall("\n".join(lines))} for lines in (edit.old, edit.new))
            self._gone.update(old - new)
            self._come.update(new - old)
            self._stayed.update(old & new)
            names = study(edit).names
            self._undefined |= dict.fromkeys(names.gone, edit.path)
            self._defined |= dict.fromkeys(names.come, edit.path)

    def of(self, site: Site) -> Features:
        (old, new), path = site.words, site.code.path
        others = {*WORD.findall("\n".join(site.proposal.new))} & {*site.tokens.texts}
        found: Features = {
            "others_going": sum(self._gone[word] > self._stayed[word] + self._come[word] for word in others),
            "others_undefined": sum(word in self._undefined and word not in self._defined for word in others),
        }
        for side, word in (("old", old), ("new", new)):
            counts = {"gone": self._gone, "come": self._come, "stayed": self._stayed}
            found |= {f"{side}_{name}": one[word] if word else NONE for name, one in counts.items()}
            for name, paths in (("was_undefined", self._undefined), ("was_defined", self._defined)):
                found[f"{side}_{name}"] = (word in paths) + (paths.get(word) == path)
        return found


def _size(edit: Edit) -> int:
    return len(edit.old) + len(edit.new)


def _gap(edit: Edit, row: int) -> int:
    return max(edit.row - row, row - edit.row - len(edit.new) + 1, 0)


def surroundings(site: Site, example: Example, edits: Sequence[Edit]) -> Features:
    code, row, own = site.code, site.proposal.row, example.edit
    here, recent = [edit for edit in edits if edit.path == code.path], edits[-_RECENT:]
    beside = (edit for edit in edits if edit is not own and edit.path == own.path and _gap(edit, own.row) < 2)
    first, last = sorted((row, own.row))
    depth, width = len(indentation(code.line(row))), max(map(len, site.proposal.new), default=0)
    between = (line for line in code.lines[first : min(last, first + 200)] if line.strip())
    return {
        "nearest_edit": min((_gap(edit, row) for edit in here), default=NONE),
        "function_edits": sum(edit.row in site.role.function for edit in here),
        "example_distance": last - first if own.path == code.path else NONE,
        "same_block": all(len(indentation(line)) >= depth for line in between)
        if own.path == code.path
        else NONE,
        "example_neighbours": sum(len(edit.old) != len(edit.new) for edit in beside),
        "example_size": _size(own),
        "example_unbalances": sum(tokens_of("\n".join(own.old)).steps)
        != sum(tokens_of("\n".join(own.new)).steps),
        "last_size": _size(edits[-1]),
        "share_in_place": sum(len(edit.old) == len(edit.new) for edit in recent) / len(recent),
        "files_edited": len({edit.path for edit in edits}),
        "too_wide": width - code.usual_width,
        "was_too_wide": max(map(len, site.proposal.old)) - code.usual_width,
        "file_rows": len(code.lines),
        "is_offside": code.language.offside,
        "in_comment": "comment" in "".join(site.role.kinds[:1]),
    }
