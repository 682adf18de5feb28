"""Python's rules beyond names, and those for dynamic classes. The framework here is made up."""

import pytest

from support.evidence import check, write

SITE = ".venv/lib/python3.11/site-packages"
FRAMEWORK = """
    import typing

    class Meta(type):
        def prepare(cls, field):
            cls.attach("objects", Manager())
            cls.attach(f"{field}_id", 0)
            cls.attach("%s_set" % field, Manager())

        def attach(cls, name, value):
            setattr(cls, name, value)

    class Manager:
        def first(self): ...

    class Model(metaclass=Meta):
        def save(self):
            '''Sets "created_at".'''

    class Request: ...

    class Field:
        null = False

        def put_on(self, owner, name):
            setattr(owner, name, None)

    class Query:
        def get(self, key): ...

    @typing.dataclass_transform()
    class Schema(metaclass=Meta): ...

    def atomic(function):
        return function

    def link(target, back=""): ...

    def handle(request):
        request.user = None
"""


@pytest.fixture
def path(tmp_path):
    files = {
        "framework/__init__.py": FRAMEWORK,
        "framework-1.dist-info/METADATA": "Name: framework\n",
        "framework-1.dist-info/RECORD": "framework/__init__.py,,\n",
        "login/__init__.py": "def install(request):\n    request.session = {}\n"
        "class Signed(framework.Request):\n    token = 1\n",
        "login-1.dist-info/METADATA": "Name: login\nRequires-Dist: framework>=1\n",
        "login-1.dist-info/RECORD": "login/__init__.py,,\n",
    }
    write(tmp_path, {"pyproject.toml": "", ".venv/pyvenv.cfg": "version = 3.11.1\n"})
    write(tmp_path / SITE, files)
    return tmp_path / "app.py"


def test_a_dynamic_class_has_what_the_project_or_its_packages_could_attach(path):
    marked = """
        from framework import Model, Request, link

        class Author(Model):
            name = ""

        class Book(Model):
            title = ""
            author = link(Author, back="works")

        def f(book: Book, author: Author, request: Request, rows):
            Book.objects.first(), book.author_id, author.book_set, author.works, request.user, request.session
            rows.add(total=sum(rows)), book.total, rows.get("title")
            Book.objects.«get_or_none»(), book.«editor_id», author.«title»
            book.«created_at», Book.title.first(), Book.title.«newest»(), request.«profile»
            Book(title="a", works=[]), Book(«titel»="a")
    """
    check(marked, path, reviewed=True)


def test_a_model_gains_no_member_from_code_that_is_about_something_else(path):
    others = """
        from framework import Model

        class Shop(Model):
            rating = 0
            city = ""

        def fill(shop, book, log):
            shop.city = "Oslo"
            book.rating = 5
            log.write("subtitle", pages=3)
    """
    write(path.parent, {"others.py": others})
    marked = """
        from framework import Model

        class Book(Model):
            title = ""

        def f(book: Book):
            book.rating, book.«city», book.«subtitle», book.«pages»
    """
    check(marked, path, reviewed=True)


def test_members_that_come_from_another_class_of_the_file(path):
    marked = """
        class Stored:
            theme = 1

        class Config:
            def __init__(self, stored):
                self.dirty = []
                for key, value in vars(stored).items():
                    setattr(self, key, value)

        class Single:
            def __init__(self, made): ...
            def instance(self): ...

        @Single
        class Drive: ...

        def f(config: Config):
            config.theme, config.«colour», Drive.instance(), Drive.«shared»()
    """
    check(marked, path, reviewed=True)


def test_a_package_that_is_newer_than_its_stubs_and_a_value_of_an_abstract_class(path):
    classes = "class ReplyBase: ...\nclass Check:\n    def __init__(self, name={}): ...\n"
    files = {
        "web/__init__.py": classes.format("0, rule=0") + "class Page(ReplyBase):\n    context = 1\n",
        "web/geo.py": "from web import *\n",
        "web-stubs/__init__.pyi": classes.format("..."),
        "web-stubs/geo.pyi": "size: int\n",
    }
    write(path.parent / SITE, files)
    marked = """
        from web import Check, ReplyBase, geo

        def f(reply: ReplyBase):
            reply.context, reply.«template», Check(rule=1), Check(«limit»=1), geo.Check, geo.«Area»
    """
    check(marked, path, reviewed=True)


def test_a_union_is_not_blamed_for_one_of_its_parts(path):
    marked = """
        class Lazy:
            def __getattr__(self, name): ...

        class Plain: ...

        def f(either: Lazy | Plain, plain: Plain, size: int | str):
            either.anything, plain.«anything», size + 1
    """
    check(marked, path, reviewed=True)


def test_a_packages_value_may_be_a_field_or_of_a_derived_class(path):
    marked = """
        from framework import Field, Query, Request, Schema, atomic

        class Scoped(Query):
            def get(self, key, scope): ...

        class Factory:
            def __new__(cls):
                return Scoped()

        class Failure(Exception):
            def __init__(self, reason: list[str]): ...

        class Note(Schema):
            text: str
            title: str | None

        Note(text="a"), «Note»(title="a")

        @atomic
        def save(connection): ...

        def f(title: Field, request: Request, query: Query):
            title.lower(), title.«to_lower»(), request.token, request.«nonce», query.get(1, 2), save()
            Factory().get, Factory().«put», Failure("a")
    """
    check(marked, path, reviewed=True)


def test_a_projects_own_metaclass_decorator_and_descriptor(path):
    marked = """
        def registered(cls):
            cls.registry = {}
            return cls

        class Getters(type):
            def __init__(cls, name, bases, members):
                for key in members["fields"]:
                    setattr(cls, "get_" + key, print)

        def forwarding(names):
            return registered

        @forwarding(names=["commit"])
        class Session:
            size = 1

        class Task:
            def __getattr__(self, name):
                return [] if name == "__members__" else getattr(eval("task"), name)

        Task().delay(1)

        class Template:
            def test(self):
                self.assertTrue

        type("Made", (Template, Exception), {})

        class Making(type):
            def __call__(cls):
                return eval("Session()")

        class Maker(metaclass=Making):
            model = Session

        Maker().size, Maker().«length»
        Session().commit, Session().«rollback»

        @registered
        class Row(metaclass=Getters):
            fields = ["size"]

        Row.registry, Row().get_size, Row().«get_weight»
    """
    check(marked, path, reviewed=True)


def test_a_missing_await(path):
    marked = """
        import asyncio

        async def load() -> dict[str, int]: ...

        async def f():
            «asyncio.sleep(1)»
            if not «load()»:
                return «load().get»("a"), «load()["a"]»
            asyncio.create_task(load())
            return (await load())["a"], load()
    """
    assert {one.kind for one in check(marked, path, reviewed=True)} == {"missing-await"}


def test_a_value_that_certainly_does_not_fit_and_one_that_may(path):
    marked = """
        import json, time, pytest  # type: ignore
        from typing import TypedDict

        class Mail(TypedDict):
            host: str

        def repeat(text: str, times: int, parts: list[str] = []): ...

        def f(mail: Mail, rows: list[int], maybe: str | None, either: int | str):
            time.sleep(«"2"»), json.loads(«rows»), repeat(«3», «"a"»), mail[«"hostname"»], «"a" + 1»
            «"a" // 2»
            repeat(maybe, either), repeat("a", 1.5, ("b",)), repeat("a", 1, rows), [1].append("a")
            repeat(3, 3)  # type: ignore[arg-type]
            with pytest.raises(ValueError):
                repeat(3, 3)
    """
    found = check(marked, path, reviewed=True)
    assert {one.kind for one in found} == {"type-error"} and found[-1].message.startswith("`//` is not")


def test_a_second_definition_and_code_that_cannot_compile(path):
    marked = """
        from typing import overload

        def total(): ...
        def «total»(): ...

        def used(): ...
        first = used
        def used(): ...

        class Box:
            @property
            def size(self): ...
            @size.setter
            def size(self, value): ...
            @overload
            def get(self, key: int): ...
            @overload
            def get(self, key: str): ...
            def get(self, key): ...
            def put(self): ...
            def «put»(self): ...

        «return 0»
    """
    assert [one.kind for one in check(marked, path, reviewed=True)] == [
        "duplicate",
        "duplicate",
        "compile-error",
    ]
