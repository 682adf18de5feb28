"""Python's evidence. `«name»` marks what must be found, and every other name in a case must pass."""

import re
import sys
import venv
from contextlib import closing

import pytest

from caveat.core.evidence.checker_pool import CheckerPool
from support.evidence import EXAMINER, check, examine, question, report_on, trap, write

SHELF = """
class Shelf:
    limit: int

    def __init__(self, name, *, size=3):
        self.items = []
        self.label: str = name

    def add(self, item, count=1): ...

    @classmethod
    def empty(cls) -> "Shelf": ...

    @staticmethod
    def fits(item): ...

    @property
    def title(self) -> str: ...
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "__init__.py").touch()
    (tmp_path / "store" / "shelf.py").write_text(SHELF)
    return tmp_path


def test_a_byte_order_mark_counts_as_a_column():
    check("\ufeffprint(«nope»)")


def test_undefined_names():
    findings = check("""
        import os.path, json as j
        TOTAL = [n for n in range(3) if (last := n)]

        class A:
            size = 1
            double = size * 2

            def f(self, a, *rest, b=size, **more):
                global made
                made, (c, *d) = later(a, key=b), rest
                with open(__file__) as f:
                    print("🙂", f, c, d, more, last, os, j, «size», «json», f"{«totl»}", lambda q: q)
                match a:
                    case [e, {"k": g}]:
                        return e, g

        def later(*args, key):
            try:
                unicode
            except NameError as error:
                return made, error, «a»
    """)
    assert (findings[0].kind, findings[0].message) == ("undefined-name", "'size' is not defined")
    assert {"self", "TOTAL", "print"} <= set(findings[0].names)


def test_names_that_may_come_from_elsewhere():
    check("from os.path import *\njoin, «joyn»")
    check("from «nowhere» import *\nanything")
    check("globals()['a'] = 1\nprint(a)")
    check("space = globals()\nspace.update(a=1)\nprint(a)")
    check("print(globals()['a'], «b»)")
    check("def f(g):\n    g(locals())\n    exec('a = 1', {})\n«a»")
    check("print(from_another_cell)", fragment=True)


def test_modules_and_their_members(project):
    (project / "store" / "lazy.py").write_text("def __getattr__(name): ...\n")
    (project / "store" / "fast.cpython-311-x86_64-linux-gnu.so").touch()
    (project / "store" / "app.py").touch()
    (project / "store" / "time.py").write_text("def now(): ...\n")
    findings = check(
        """
        import os, re, sys, xml.dom.«maxidom», «reqests»
        from collections import OrderedDict, «SortedDict»
        from . import shelf, lazy, fast, «shelves»
        from .time import now, «sleep»
        from .«shop» import anything
        from .fast import compiled
        try:
            import optional
        except ImportError:
            optional = None

        os.path.«joinpath»("a"), os.path.join("a"), os.startfile, re.IGNORECASE, re.«find»
        shelf.Shelf, shelf.«Shelve», lazy.whatever, fast.whatever, optional.whatever
        if sys.platform == "darwin":
            shelf.Cupboard, os.only_there
        if hasattr(sys, "frozen"):
            sys.frozen
        """,
        project / "store" / "app.py",
        python=sys.executable,
    )
    joinpath = next(one for one in findings if "joinpath" in one.message)
    assert (joinpath.kind, joinpath.message) == ("unknown-attribute", "os.path has no attribute 'joinpath'")
    assert "join" in joinpath.names
    assert [one.kind for one in findings[:2]] == ["unknown-module"] * 2


def test_typed_objects(project):
    check(
        """
        import argparse, socket
        from pathlib import Path
        from typing import Optional
        from store.shelf import Shelf

        Rows = list[Shelf]

        class Tall(Shelf):
            __depth = 1

            def e(self, rows: Rows):
                self.__depth, self.«__width», self.__dict__, rows.pop, rows.«push»

            def f(self, path: Path, other: Optional["Shelf"], names: list[str]):
                self.add(1), self.limit, self.«remove»(1), self.items.«push»(1), self.label.«length»
                path.«read»(), path.name.«basename», other.«weight», names.«add»("a"), self.title.«upcase»()

            def g(  # a comment
                self, peer: socket.socket, parser: argparse.ArgumentParser
            ):
                self.«nope», peer.«set_option», peer.setsockopt, parser.«_decode», parser._defaults
                shelf = Shelf("a")
                shelf.«size», Shelf.empty().«count», Shelf.«full», "".«reverse»()
        """,
        project / "app.py",
    )


def test_nothing_is_said_of_what_is_unknown_or_dynamic(project):
    check(
        """
        import enum
        from argparse import Namespace
        from collections.abc import Mapping
        from pathlib import Path
        from types import SimpleNamespace
        from typing import Any
        from store.shelf import Shelf

        class Proxy:
            def __getattr__(self, name): ...

        class Bag:
            def __init__(self, **values):
                for key, value in values.items():
                    setattr(self, key, value)

        class Parsed:
            @classmethod
            def parse(cls, data):
                made = cls()
                for key, value in data.items():
                    setattr(made, key, value)

            def f(self):
                self.id

        class Table: ...

        PY3 = True
        if str is bytes:
            long(1)
        Mapping.register(Table)
        with open("a") as file:
            file.newlines, file.buffer

        for verb in ("get", "put"):
            setattr(Table, verb, print)

        Table().get, Table.mro(), enum.Enum("Answer", "YES NO").NO, str if PY3 else unicode

        class Base:
            def run(self):
                self.step()

        class Sub(Base):
            def step(self): ...

        class Reset:
            def __set__(self, owner, value): ...
            def clear(self): ...

        class Graph:
            edges = Reset()

            def f(self, path: Path):
                self.edges.get(1), path.with_suffix(".a").exists()

        class SortMixin:
            def sort(self):
                self.rows

        def f(unknown, a: Any, b: Namespace, c: Shelf, d: Shelf, e: object):
            class Child(unknown):
                def g(self):
                    self.inherited
            text = ""
            if a:
                text = unknown()
            either = a or ""
            unknown.x, a.x, b.x, e.x, text.x, either.x, Proxy().x, Bag(x=1).x, SimpleNamespace(x=1).x
            if isinstance(c, unknown):
                c.special
            d.added = 1
            d.added, d.excused  # type: ignore
        """,
        project / "app.py",
    )


def test_a_test_of_the_type_hides_only_what_it_may_allow(project):
    check(
        """
        import ast
        from store.shelf import Shelf

        class Tall(Shelf):
            height = 2

            def is_full(self):
                return self.«full»

        def f(a: Shelf, b: Shelf, c: ast.AST, d: ast.AST, e: Shelf, later: "Later"):
            if isinstance(a, (Tall, str)):
                a.height, a.upper(), a.«width»
            match b.«kind»:
                case ast.«Function»(name="a.b") | ast.Name() if b.limit:
                    pass
                case [e] if e.anything:
                    pass
            if isinstance(c, ast.Name):
                c.id, c.«identifier»
            match d:
                case ast.Name():
                    d.id
            later.size, later.«length»

        class Later:
            size = 1
        """,
        project / "app.py",
    )


def test_an_excuse_holds_only_for_what_it_names(project):
    check(
        """
        from store.shelf import Shelf

        def f(a: Shelf, b: Shelf, other):
            if hasattr(a, "load"):
                a.load(), a.unload(), b.load(), b.«save»()
            getattr(other, "colour"), a.colour
            a.one  # type: ignore[attr-defined]
            a.two  # pylint: disable=no-member
            a.«three»  # type: ignore[arg-type]
            «four»  # noqa: E501
            five  # noqa: F821
            a.«six»("# noqa")
            if other.is_py2:
                unicode
        """,
        project / "app.py",
    )


def test_classes_that_only_seem_to_make_members(project):
    check(
        """
        import asyncio, http.client, io, sys, typing
        from store.shelf import Shelf

        class Frozen:
            def __init__(self, node):
                object.__setattr__(self, "size", 1)
                node.parent = self

            def __init_subclass__(cls):
                members = cls.__dict__
                for key in members:
                    setattr(cls, key, members[key])

            def __setstate__(self, state):
                self.__dict__.update(state)

            def f(self):
                self.size, self.«weight», self.parent

        class Wrapping(type):
            def __init__(cls, name, bases, members):
                for key in dir(cls):
                    setattr(cls, key, staticmethod(getattr(cls, key)))
                for key in ("rows", "columns"):
                    if key not in cls.__dict__:
                        setattr(cls, key, 0)

        class Making(type):
            def __init__(cls, name, bases, members):
                for key in members["fields"]:
                    setattr(cls, key, 0)

        class View(metaclass=Wrapping):
            def f(self):
                for key in ("left", "top"):
                    setattr(self, key, 0)
                self.rows, self.left, self.cells

        class Record(metaclass=Making):
            fields = ["title"]

            def f(self):
                self.title, self.«anything»

        class Server(asyncio.Protocol):
            def f(self):
                self.pause_writing, self.«pause», self.«_pause»

        Base = dict[str, int] if sys.argv else object
        Alias = dict[str, int]

        class Unknown(Base):
            def f(self):
                self.anything

        class Counts(Alias):
            def f(self):
                self.items, self.«total»

        class Sized(typing.Protocol):
            def f(self):
                self.anything

        class Stream(io.RawIOBase):
            def f(self, peer: http.client.HTTPConnection):
                self.closed, self._checkClosed, self.«is_closed», peer._http_vsn, peer.«_version»

        class Options(typing.TypedDict):
            size: int

        class Field:
            def __init__(self, config, key, options: Options):
                setattr(self.__class__, "seen", True)
                setattr(config, key, options.get("size") or options.«fetch»("size"))
                flag = "ready"
                setattr(self, flag, True)
                type(self).count = 1

            def __get__(self, instance, owner):
                if sys.platform == "win32":
                    return self.seen, self.ready, self.count, self.value

        def f(shelf: Shelf, frozen: Frozen, unknown):
            frozen.colour, unknown.shade, unknown.hue = 1, 2, 3
            setattr(unknown.shelf, "tint", 3)
            shelf.«color», frozen.colour, shelf.shade, shelf.shade, shelf.tint, shelf.hue
        """,
        project / "app.py",
    )


def test_a_mixin_may_rely_on_what_its_hosts_have(project):
    check(
        """
        from store.shelf import Shelf

        class Proxy:
            def __getattr__(self, name): ...

        class SortMixin:
            def sort(self):
                self.items, self.«rows»

        class Lazy:
            def load(self):
                self.anything

        class Sorted(SortMixin, Shelf): ...
        class Remote(SortMixin, Lazy, Proxy): ...
        """,
        project / "app.py",
    )


def test_a_base_from_typing_is_the_class_that_it_stands_for(project):
    check(
        """
        import typing
        from typing import Deque, Dict

        class Table(Dict[str, int]):
            def f(self):
                self.items(), self.«iteritems»()

        class Row(typing.List[int]):
            def f(self):
                self.append(1), self.«push»(1)

        class Queue(Deque[int]):
            def f(self):
                self.popleft(), self.«shift»()
        """,
        project / "app.py",
    )


def test_a_variable_may_hold_what_any_branch_gives_it(project):
    check(
        """
        import io
        from collections import defaultdict

        def f(a):
            result = defaultdict(int)
            if a:
                result = list(result.keys())
            else:
                result = [
                    (key, result.pop(key, 0), result.«nope») for key, _ in result.items()
                ]

        class Stream(io.RawIOBase):
            def f(self):
                self._checkClosed("closed")
        """,
        project / "app.py",
    )


def test_a_bracket_that_swallows_the_lines_below(project):
    text = (
        "class A:\n    async def f(self, a):\n        await self.nope(\n        self.g(a)\n\n"
        "    def g(self, a):\n        return a\n"
    )
    findings = examine(question(text, project / "app.py"))
    assert [(one.row, one.start) for one in findings if one.kind != "syntax"] == [(2, 19)]


@pytest.mark.parametrize(
    "unfinished", ["names.", "x = names.", "if os.", "print(names., os.", "for x in names."]
)
def test_a_half_typed_line_hides_no_evidence_above_it(project, unfinished):
    text = f"import os\n\ndef f(names: list):\n    names.push(1)\n    os.nope()\n    {unfinished}"
    findings = examine(question(text, project / "app.py"))
    assert [one.row for one in findings if one.kind != "syntax"] == [3, 4]


def test_a_half_typed_import_binds_its_package(project):
    findings = examine(question("def f():\n    return os.sep\n\nimport os.", project / "app.py"))
    assert [one for one in findings if one.kind != "syntax"] == []


def test_the_last_of_many_names_is_examined_like_the_first(project):
    lines = (f"    a{n} = Shelf(n)\n    a{n}.«nope»\n" for n in range(120))
    check("from store.shelf import Shelf\n\ndef f(n):\n" + "".join(lines), project / "app.py")


def test_calls(project):
    findings = check(
        """
        import os, json
        from dataclasses import dataclass
        from functools import cache
        from store.shelf import Shelf

        def one(a, /, b=1): ...

        @cache
        def wrapped(a): ...

        @dataclass
        class Point:
            x: int

        def f(shelf: Shelf, rest, more):
            «one»(), one(1), one(1, b=2), «one»(1, 2, 3), one(1, «c»=2), one(*rest), one(**more, «c»=1)
            shelf.add(1), shelf.«add»(), Shelf.add(shelf, 1), shelf.fits(1), shelf.«empty»(1)
            «Shelf»(), Shelf("a", «sise»=1), «Shelf»("a", 1), Point(1), wrapped(1, 2), one(x for x in rest)
            os.path.«basename»("a", "b"), «len»(1, 2), max(1, 2), max(rest, key=len), json.dumps(1, any=2)
            range(1), range(1, 2, 3), dict(a=1), int("1", 2), ", ".join(rest), rest.anything(1)
        """,
        project / "app.py",
    )
    assert {one.kind for one in findings} == {"bad-arguments"}
    assert next(one for one in findings if "sise" in one.message).names == ("name", "size")


def test_unfinished_code(project):
    check("import os\n\ndef f(a):\n    if os.path.«exist»(a):\n\ndef g(): ...\n", project / "app.py")
    check("import os\n\ndef f(a):\n    os.«getcd»(a,", project / "app.py")
    check("def f(a): ...\nf(", project / "app.py")
    for line in (
        "a = 'os.no' + os.«getcd»(",
        "for x in set(os.«environs».keys()",
        "return os.sep if os.«nope»",
        "b = map(lambda sys: sys.own, os.«environs»,",
        "b = f'os.no {os.«getcd»(",
        "if os.«getcd»(a,\n        b = 2\n    else:\n        b = 3",
        "while os.«getcd»(",
    ):
        text = f"import os, sys\n\ndef f(a):\n    {line}\n    b = 1\n    return b\n"
        findings = examine(question(re.sub("[«»]", "", text), project / "app.py"))
        assert [(one.row, one.start) for one in findings if one.kind != "syntax"] == [
            (3, line.index("«") + 4)
        ]


@pytest.mark.parametrize("given", [False, True])
def test_the_environment_is_read_and_nothing_in_it_is_run(project, given):
    prefix = project / ("elsewhere" if given else ".venv")
    venv.create(prefix, symlinks=True)
    (site,), ran = prefix.glob("lib/python*/site-packages"), project / "ran"
    bait = f"import pathlib; pathlib.Path({str(ran)!r}).touch()\n"
    (site / "widgets.py").write_text(bait + "def make(): ...\n")
    for name in ("trap.pth", "sitecustomize.py"):
        (site / name).write_text(bait)
    (project / "json.py").write_text(bait)
    if not given:
        (prefix / "bin" / "python").unlink()
        (prefix / "bin" / "python").write_text(f"#!/bin/sh\ntouch {ran}\n")
        (prefix / "bin" / "python").chmod(0o755)
    python = str(prefix / "bin" / "python") if given else ""
    check("import widgets, «torch»\nwidgets.make(), widgets.«build»()\n", project / "app.py", python=python)
    assert not ran.exists()


@pytest.mark.parametrize("place", [".", ".venv/lib/python3.11/site-packages"])
def test_no_module_of_the_project_is_imported_while_another_is_looked_up(project, place):
    """setuptools' finder imports `setuptools` to find `distutils`, and zipimport imports `zlib`."""
    (project / place / "setuptools").mkdir(parents=True)
    if place != ".":
        (project / ".venv" / "pyvenv.cfg").touch()
    for name in ("setuptools/__init__", "zlib", "tokenize", "_distutils_hack"):
        (project / place / f"{name}.py").write_text(f"open({str(project / 'ran')!r}, 'w')\n")
    with closing(CheckerPool()) as checker_pool:
        text = "import distutils.core, os\ndistutils.core.setup()\nos.nope\n"
        findings = checker_pool.findings(question(text, project / "app.py"))
    assert [finding.message for finding in findings] == ["os has no attribute 'nope'"]
    assert not (project / "ran").exists()


def test_a_guessed_environment_that_lacks_much_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    check("import os\nimport «reqests»\n", tmp_path / "app.py")
    check("import some_package\nimport another_package\n", tmp_path / "app.py")


def environment(project, version, packages=()):
    site = f".venv/lib/python{version}/site-packages"
    write(project, {".venv/pyvenv.cfg": f"version = {version}.1\n", f"{site}/empty.py": ""})
    write(project / site, dict(packages))


def test_types_that_need_inference_and_functions_that_are_decorated(project):
    reading = """
        from typing import overload

        def moved(function): return function

        class Column: ...

        class Frame:
            def __getattr__(self, name: str) -> Column: ...

        @overload
        def read(path: str, *, on_error: str = ...) -> Frame: ...
        @overload
        def read(path: int, *, on_error: str = ...) -> Frame: ...
        @moved
        def read(path, *, on_error=""): ...
    """
    environment(project, "3.11", {"tables.py": reading})
    check(
        """
        import tables, zipfile
        from pathlib import Path
        from store.shelf import Shelf

        def made():
            return Shelf("a")

        def f(path, shelves: list[Shelf]):
            tables.read(path, «error_bad_lines»=False), tables.read("a").«append»(1), tables.read("a").price
            with zipfile.ZipFile(path) as archive:
                archive.«set_timeout»(5), archive.namelist()
            for shelf in shelves:
                shelf.«weight», shelf.items
            (Path("out") / "a").«startswith»("o"), made().«count», made().limit
            import «slidedeck_to_sheet»
        """,
        project / "app.py",
        reviewed=True,
    )


def test_a_getattr_that_visibly_cannot_supply_the_name(project):
    lazy = """
        _MOVED = {"old": 1}

        def __getattr__(name):
            if name in _MOVED:
                return _MOVED[name]
            if name == "gone":
                raise AttributeError("gone was removed")
            raise AttributeError(name)
    """
    write(project, {"lazy.py": lazy, "open_ended.py": "def __getattr__(name):\n    return name\n"})
    check(
        """
        import lazy, open_ended

        class Only:
            def __getattr__(self, name):
                if name in ("left", "right"):
                    return 1
                raise AttributeError(name)

        def f(only: Only):
            lazy.old, lazy.«gone», lazy.«error», open_ended.anything, only.left, only.«middle»
        """,
        project / "app.py",
    )


@pytest.mark.parametrize(
    ("version", "marked"),
    [("3.13", "import «imp», «annotationlib»"), ("3.14", "import annotationlib"), ("3.11", "import imp")],
)
def test_the_standard_library_is_that_of_the_projects_python(project, version, marked):
    environment(project, version)
    check(marked, project / "app.py", reviewed=True)


@pytest.mark.parametrize(
    "valid",
    [
        "class Slot[T = int]: ...",
        "def f():\n    return (1 +\n2)\n",
        "# %%\n%time total = 1\ndisplay(total)\n!ls\nfiles = !ls\nfiles.anything\n# %%\n%%bash\necho $HOME",
        "class A:\n    vars().update(a=1)\n\nA.a, A().a",
        "import builtins\nbuiltins.tr = str\ntr('a'), shared",
        "ﬁle = 1\nprint(file)",
        "import helpers",
    ],
)
def test_valid_code_has_no_evidence(project, valid):
    environment(project, "3.13")
    files = {
        "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["testing/lib"]\n',
        "testing/lib/helpers.py": "",
        "boot.py": "import builtins\nsetattr(builtins, 'shared', 1)\n",
    }
    write(project, files)
    assert report_on(valid, project / "app.py", reviewed=True).unchecked == ()


def test_a_dependency_that_is_declared_but_not_installed_is_unchecked(project):
    environment(project, "3.11")
    write(project, {"pyproject.toml": '[project]\ndependencies = ["PyYAML>=6", "pillow"]\n'})
    script = """
        # /// script
        # dependencies = ["tabulate"]
        # ///
        import yaml, PIL.Image, «tabulator»
        from tabulate import tabulate
    """
    reasons = [gap.reason for gap in report_on(script, project / "app.py", reviewed=True).unchecked]
    assert reasons == [
        f"{name} is declared as a dependency but not installed" for name in ("yaml", "PIL", "tabulate")
    ]


def test_a_cell_sees_the_cells_above_it(project):
    above = "# %%\nimport json\n%matplotlib inline\n# %%\n"
    check("json.dumps(1), json.«dump_all», «later», display", project / "a.ipynb", notebook=True, above=above)


def test_a_mixin_sees_the_bases_of_a_host_in_another_file(project):
    files = {
        "reader.py": "class Reader:\n    def peek(self): ...\n",
        "loader.py": "import reader, scanner\nclass Loader(reader.Reader, scanner.Scanner): ...\n",
        "scanner.py": "class Scanner: ...\n",
    }
    write(project, files)
    check("class Scanner:\n    def scan(self):\n        self.peek(), self.«poke»()\n", project / "scanner.py")


def test_no_program_that_the_projects_configuration_names_is_run(project):
    program = trap(project / ".venv/bin/python", project / "ran")
    configuration = (
        f'python-interpreter-path = "{program}"\n[build-system]\ntype = "custom"\ncommand = ["{program}"]\n'
    )
    environment(project, "3.11", {"lib/__init__.py": "def make(): ...\n", "lib/pyrefly.toml": configuration})
    write(
        project, {"pyrefly.toml": configuration, "store/mypy.ini": f"[mypy]\npython_executable = {program}\n"}
    )
    check("import lib, store.shelf\nlib.«make»(1), store.shelf.Shelf('a').«nope»", project / "store/app.py")
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("json", "import json"),
        ("np", "import numpy as np"),
        ("Shelf", "from store.shelf import Shelf"),
        ("Path", "from pathlib import Path"),
    ],
)
def test_the_import_that_a_name_lacks(project, name, statement):
    write(project, {"other.py": "import numpy as np\n"})
    asked = question(f'"""About."""\nimport os\n\nprint({name})\n', project / "app.py")
    (finding,) = examine(asked)
    assert EXAMINER.with_imports(asked, finding)[0] == asked.text.replace("os\n", f"os\n{statement}\n")


def test_a_packages_modules_do_not_hide_the_standard_ones(tmp_path):
    write(tmp_path, {"shop/__init__.py": "", "shop/builtins.py": "", "shop/threading.py": ""})
    check("import threading\nprint(threading.Lock, threading.«Latch»)", tmp_path / "shop/app.py")


def test_a_value_that_is_replaced_by_one_of_another_type(project):
    check(
        """
        library = False

        def load():
            global library
            import json as library

        class Form:
            errors = ()

            def check(self):
                self.errors, self.names = [], []
                self.errors = []

            def fail(self):
                self.errors.append(library.dumps(1)), self.names.«push»(1)
        """,
        project / "app.py",
    )


def test_names_that_an_import_binds_in_passing(project):
    marked = "import base64, tty\nfrom .shelf import *\n"
    marked += "base64.binascii, base64.«json», tty.tcgetattr, tty.«nope», shelf"
    check(marked, project / "store/__init__.py")


def test_a_read_before_a_colon_and_a_local_variable_define_no_member(project):
    check(
        """
        import sys

        class Queue:
            if sys.argv:
                first, last = 0, 0

            def start(self):
                self.size: int
                worker = self.«worker»
                if self.«paused»:
                    def job(): ...
                return self.«job», self.«Queue», self.last, self.size, worker
        """,
        project / "app.py",
    )
