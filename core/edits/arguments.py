"""Rules for a function's arguments, on the syntax tree: however a call is laid out, it gains or loses one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from caveat.core.alignment import shared_ends
from caveat.core.edits.code import ARGUMENTS, PARAMETERS, Code, lineage, name_of
from caveat.core.edits.rules import Proposal, Rule
from caveat.core.edits.tokens import WORD
from caveat.core.syntax.tree import rows_of, text_of
from caveat.core.text import indentation, squeezed

UNKNOWN = "\ue000"  # in place of a value that the model is to write
_KEYWORD = re.compile(r"\w+(?=\s*=(?![=>]))")
_BY_NAME = -1  # as an index
_NAME_FIRST = ("python", "javascript", "typescript", "typescriptreact")  # in a parameter
_CONSTRUCTORS = ("__init__", "constructor")


def _items(node: Node) -> list[Node]:
    """Without comments, and without a method's own object."""
    items = [one for one in node.named_children if "comment" not in one.type]
    return items[bool(node.type in PARAMETERS and items and text_of(items[0]) in ("self", "cls")) :]


def _keyword(text: str) -> str:
    return found[0] if (found := _KEYWORD.match(text)) else ""


def _parameter(text: str, is_first: bool = False) -> str:
    """Its name, without modifiers, type and default. In Go that is the first of its words."""
    words = WORD.findall(re.split("[:=]", text)[0])
    return words[0 if is_first else -1] if words else ""


def _owner(node: Node) -> str:
    """A constructor goes by the name of its class."""
    name = name_of(node.parent)
    if name in _CONSTRUCTORS and node.type in PARAMETERS:
        return name_of(next((one for one in lineage(node) if re.fullmatch("class_de.*", one.type)), None))
    return name


def _lists_of(code: Code, name: str, kinds: Sequence[str]) -> Iterator[Node]:
    for row, column in code.places_of(name):
        holders = (one for one, _ in zip(lineage(code.node_at(row, column)), range(3), strict=False))
        lists = (
            child for one in holders if one.child_count < 10 for child in one.children if child.type in kinds
        )
        if (found := next(lists, None)) and _owner(found) == name and not found.has_error:
            yield found


def _spliced(code: Code, start: tuple[int, int], end: tuple[int, int], text: str) -> Proposal:
    (first, left), (last, right) = code.place_of(start), code.place_of(end)
    new = code.lines[first][:left] + text + code.lines[last][right:]
    return Proposal(code.path, first, tuple(code.lines[first : last + 1]), tuple(new.split("\n")))


def _with(code: Code, node: Node, index: int, text: str) -> Proposal:
    """On a line of its own, if its neighbour has one."""
    if not (items := _items(node)):
        end = node.children[-1].start_point
        return _spliced(code, end, end, ", " * bool(node.named_child_count) + text)
    beside = items[min(index, len(items) - 1)]
    line, before = code.lines[beside.start_point[0]], beside.prev_named_sibling or node.children[0]
    is_alone = before.end_point[0] < beside.start_point[0]
    gap = f"\n{indentation(line)}" if is_alone and (len(items) > 1 or line.endswith(",")) else " "
    if index < len(items):
        return _spliced(code, beside.start_point, beside.start_point, f"{text},{gap}")
    return _spliced(code, beside.end_point, beside.end_point, f",{gap}{text}")


def _without(code: Code, node: Node, index: int) -> Proposal:
    items = _items(node)
    if index + 1 < len(items):
        return _spliced(code, items[index].start_point, items[index + 1].start_point, "")
    if before := items[index].prev_named_sibling:
        return _spliced(code, before.end_point, items[index].end_point, "")
    return _spliced(code, node.children[0].end_point, node.children[-1].start_point, "")


@dataclass(frozen=True)
class ArgumentRule(Rule):
    function: str
    index: int
    text: str  # of an argument, or of a parameter
    adds: bool
    kinds: tuple[str, ...]  # whether it is for calls, or for other definitions of that name
    parameter: str = ""  # Its name, where one side of a call follows the other. The text is then a guess.
    preceding: str = ""  # the name of the one before it, which it follows where names decide the order

    @property
    def follows(self) -> tuple[str, ...] | None:
        """The kinds of list whose change calls for it, unless it merely repeats an edit."""
        return (PARAMETERS if self.kinds == ARGUMENTS else ARGUMENTS) if self.parameter else None

    @property
    def needs(self) -> Sequence[str]:
        return [self.function]

    def _after_its_neighbour(self, names: Sequence[str]) -> int:
        return names.index(self.preceding) + 1 if self.preceding and self.preceding in names else len(names)

    def _declaring(self, code: Code, node: Node) -> Proposal | None:
        """With a type, or a default, where the parameter before it has one."""
        texts = list(map(text_of, _items(node)))
        names, text = list(map(_parameter, texts)), self.text
        index = self._after_its_neighbour(names) if self.index == _BY_NAME else self.index
        takes_any = any(re.match(r"\*+\w|\.\.\.", one) for one in texts)
        if takes_any or self.index not in (_BY_NAME, len(texts)) or self.parameter in names:
            return None
        before = texts[index - 1] if index else ""
        if ":" in before.partition("=")[0] and ":" not in text.partition("=")[0]:
            text = f"{self.parameter}: {UNKNOWN}"
        elif "=" in before and "=" not in text and code.language.offside:
            text += " = None" if ":" in text else "=None"
        return _with(code, node, index, text)

    def _adding(self, code: Code, node: Node) -> Proposal | None:
        if self.follows == ARGUMENTS:
            return self._declaring(code, node)
        texts = list(map(text_of, _items(node)))
        keywords, text = [_keyword(one) for one in texts if node.type in ARGUMENTS], self.text
        named = self.parameter or _keyword(text)
        if (
            text in texts
            or (named and named in keywords)
            or any(one.startswith(("*", "...")) for one in texts if keywords)
        ):
            return None
        if self.parameter and not code.is_bound(self.parameter, node.start_point[0]):
            text = UNKNOWN
        positional = len(texts) - sum(map(bool, keywords))
        if self.parameter and code.language.offside and (self.index > positional or _keyword(self.text)):
            text = f"{self.parameter}={text.rpartition('=')[2]}"
        if _keyword(text) and node.type in ARGUMENTS:
            return _with(code, node, self._after_its_neighbour(keywords), text)
        return _with(code, node, self.index, text) if self.index <= positional else None

    def _removing(self, code: Code, node: Node) -> Proposal | None:
        texts, named = list(map(text_of, _items(node))), self.parameter or _keyword(self.text)
        same = [at for at, one in enumerate(texts) if one == self.text or (named and _keyword(one) == named)]
        by_place = (
            self.index < len(texts)
            and node.type in ARGUMENTS
            and not (_keyword(texts[self.index]) or _keyword(self.text))
        )
        return _without(code, node, same[0] if same else self.index) if same or by_place else None

    def proposals(self, code: Code, rows: range) -> Iterator[Proposal]:
        for node in _lists_of(code, self.function, self.kinds):
            found = (self._adding if self.adds else self._removing)(code, node)
            yield from [found] if found and found.row in rows else ()


def _parameter_for(code: Code, call: Node, argument: str) -> str:
    """A name that the argument suggests. One that is half typed suggests none."""
    if code.language.name not in _NAME_FIRST:
        return ""
    is_named = re.fullmatch(r"[\w$]+(?:\.[\w$]+)*", argument) and (
        "." in argument or code.is_bound(argument, call.start_point[0])
    )
    return _keyword(argument) or (argument.rpartition(".")[2] if is_named else "")


def _declared(call: Node, name: str) -> str:
    """As a function around the call declares it, if one does."""
    lists = (one.child_by_field_name("parameters") for one in lineage(call))
    texts = (text_of(item) for one in lists if one for item in _items(one))
    return next((text for text in texts if _parameter(text) == name and "\n" not in text), name)


def rows_of_the_call(code: Code, row: int, column: int) -> range:
    """Of the innermost one whose brackets are around this place."""
    calls = (one.parent for one in lineage(code.node_at(row, column)) if one.type in ARGUMENTS)
    call = next(calls, None)
    return rows_of(call) if call else range(row, row + 1)


def _lists_around(code: Code, row: int, column: int) -> dict[tuple[int, int], Node]:
    nodes = lineage(code.node_at(row, column))
    return {
        one.start_point: one for one in nodes if one.type in (*ARGUMENTS, *PARAMETERS) and not one.has_error
    }


def argument_rules(before: Code, after: Code, row: int, column: int) -> Iterator[ArgumentRule]:
    """For the innermost list that an edit at this place has made one item longer or shorter."""
    earlier = _lists_around(before, row, column)
    later = _lists_around(after, row, column) if earlier else {}
    for start, node in earlier.items():
        if start not in later or not (name := _owner(node)):
            continue
        old, new = ([*map(text_of, _items(one))] for one in (node, later[start]))
        index, end = shared_ends([*map(squeezed, old)], [*map(squeezed, new)])
        if abs(len(old) - len(new)) != 1 or index + end != min(len(old), len(new)):
            continue
        adds = len(new) > len(old)
        text, before_it = (new if adds else old)[index], old[index - 1] if index else ""
        yield ArgumentRule(name, index, text, adds, ARGUMENTS if node.type in ARGUMENTS else PARAMETERS)
        if (
            node.type in PARAMETERS
            and (parameter := _parameter(text, before.language.name == "go"))
            and text[0] not in "*.{["
        ):
            guess = f"{parameter}={parameter}" if "=" in text and before.language.offside else parameter
            yield ArgumentRule(name, index, guess, adds, ARGUMENTS, parameter, _parameter(before_it))
        elif adds and node.type in ARGUMENTS and (parameter := _parameter_for(after, later[start], text)):
            place, declared = _BY_NAME if _keyword(text) else index, _declared(later[start], parameter)
            yield ArgumentRule(name, place, declared, adds, PARAMETERS, parameter, _keyword(before_it))
        return
