"""A project small enough to train on in a test."""

import textwrap

_MODULE = """
    class {0}Shelf:
        def __init__(self, limit):
            self.limit = limit
            self.{1}s = []

        def add(self, {1}):
            if len(self.{1}s) >= self.limit:
                raise OverflowError("{0}Shelf is full")
            self.{1}s.append({1})

        def heaviest(self):
            best = None
            for {1} in self.{1}s:
                if best is None or {1}.{2} > best.{2}:
                    best = {1}
            return best
"""
_THINGS = [
    ("Book", "book", "pages"),
    ("Jar", "jar", "volume"),
    ("Tool", "tool", "mass"),
    ("Map", "chart", "area"),
]


def write_shelves(folder):
    folder.mkdir(exist_ok=True)
    for words in [*_THINGS, *((f"Big{kind}", *rest) for kind, *rest in _THINGS[:2])]:
        (folder / f"{words[0].lower()}_shelf.py").write_text(textwrap.dedent(_MODULE).lstrip().format(*words))
    return folder
