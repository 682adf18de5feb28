"""Find the one-to-one map of local names under which two versions of a function say the same."""

from collections.abc import Hashable, Sequence

from caveat.core.alignment import align
from caveat.core.syntax.bindings import TOP_LEVEL, Scope
from caveat.core.syntax.normal_form import NormalLine, Token

Local = tuple[Scope, str]


class _Side:
    """One version: its local names, and the number of each that has a partner in the other version."""

    def __init__(self, lines: Sequence[NormalLine], given: int) -> None:
        self.lines = [line for line in lines if line.number > given]
        context = [token for line in lines if line.number <= given for token in line.tokens]
        self.tokens = [token for line in self.lines for token in line.tokens]
        bound = {(token.scope, token.text) for token in self.tokens if token.scope and token.binds}
        if given:
            # The author chose the names of the context, and those of the top level are an interface.
            taken = {(token.scope, token.text) for token in context}
            bound = {local for local in bound - taken if local[0] != TOP_LEVEL}
        self.bound: set[Local] = bound
        self.numbers: dict[Local, int] = {}

    def local(self, token: Token) -> Local | None:
        if token.scope is None:
            return None
        return next(
            ((s, token.text) for s in (token.scope, TOP_LEVEL) if (s, token.text) in self.bound), None
        )

    def key(self, line: NormalLine, blank: bool) -> Hashable:
        """The line with numbers for paired names. Other local names stay, or with `blank` are all alike."""
        words: list[Hashable] = []
        for token in line.tokens:
            local = self.local(token)
            unpaired = None if blank else ("unpaired", token.text)
            words.append(token.text if local is None else self.numbers.get(local, unpaired))
        return line.depth, tuple(words)

    def parameters(self) -> dict[Scope, list[Local]]:
        found: dict[Scope, list[Local]] = {}
        for token in self.tokens:
            if token.scope and token.scope != TOP_LEVEL:
                local = self.local(token)
                found.setdefault(token.scope, []).extend([local] if local and token.parameter else [])
        return found

    def unpaired_bindings(self) -> list[tuple[Local, Hashable]]:
        """Each name that is still alone, with the words around its first binding."""
        found: dict[Local, Hashable] = {}
        for line in self.lines:
            for index, token in enumerate(line.tokens):
                if (local := self.local(token)) and token.binds and local not in self.numbers:
                    around = [None if self.local(word) else word.text for word in line.tokens[: index + 2]]
                    found.setdefault(local, (line.depth, tuple(around)))
        return list(found.items())


def _paired_scopes(ours: Sequence[Scope], theirs: Sequence[Scope]) -> dict[Scope, Scope]:
    """Functions pair by name, and those left over in order."""
    pairs, free = {TOP_LEVEL: TOP_LEVEL}, list(theirs)
    for by_name in (True, False):
        for scope in ours:
            partner = next((other for other in free if not by_name or other.name == scope.name), None)
            if scope not in pairs and partner:
                pairs[scope] = partner
                free.remove(partner)
    return pairs


def renamed_keys(
    generated: Sequence[NormalLine], reference: Sequence[NormalLine], given: int
) -> tuple[list[Hashable], list[Hashable]]:
    """A key for each line below line `given` on each side, equal where the lines are under the renaming."""
    ours, theirs = _Side(generated, given), _Side(reference, given)
    our_parameters, their_parameters = ours.parameters(), theirs.parameters()
    scopes = _paired_scopes(list(our_parameters), list(their_parameters))

    def pair(one: Local | None, other: Local | None) -> None:
        free = one and other and one not in ours.numbers and other not in theirs.numbers
        if free and one and other and scopes.get(one[0]) == other[0]:
            ours.numbers[one] = theirs.numbers[other] = len(ours.numbers)

    for scope, partner in scopes.items():
        for one, other in zip(our_parameters.get(scope, ()), their_parameters.get(partner, ()), strict=False):
            pair(one, other)

    # Names bound on lines that are equal as written go first: `a = 0` and `b = 0` may just have changed
    # places. Then names bound on lines that are alike but for the names.
    for blank in (False, True):
        for same in _alike(ours, theirs, blank):
            for token, counterpart in zip(same[0].tokens, same[1].tokens, strict=True):
                if token.binds and counterpart.binds:
                    pair(ours.local(token), theirs.local(counterpart))

    # A binding line can be wrong while the uses of its name are right.
    for scope, name in sorted(ours.bound, key=lambda local: (local[0].index, local[1])):
        if scope in scopes and (scopes[scope], name) in theirs.bound:
            pair((scope, name), (scopes[scope], name))
    left, right = ours.unpaired_bindings(), theirs.unpaired_bindings()
    for index, partner_index in align([[around] for _, around in left], [[around] for _, around in right]):
        pair(left[index][0], right[partner_index][0])

    return [ours.key(line, False) for line in ours.lines], [theirs.key(line, False) for line in theirs.lines]


def _alike(ours: _Side, theirs: _Side, blank: bool) -> list[tuple[NormalLine, NormalLine]]:
    left, right = ([side.key(line, blank) for line in side.lines] for side in (ours, theirs))
    if blank:
        return [(ours.lines[i], theirs.lines[j]) for i, j in align([[k] for k in left], [[k] for k in right])]
    known = dict(zip(right, theirs.lines, strict=True))
    return [(line, known[key]) for key, line in zip(left, ours.lines, strict=True) if key in known]
