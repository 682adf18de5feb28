"""What a change breaks, anywhere in its project."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from caveat.core.checking import changes, patched
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.files.repository import INDEX
from caveat.core.project_settings import Overrides
from support.changes import committed, findings_of, lay, report_of, review
from support.evidence import trap
from support.repositories import git, snapshot

PRICES = "def net(amount):\n    return amount / 1.2\n\n\ndef tipped(amount):\n    return amount * 1.1\n"
BILL = "from prices import «net», tipped\n\nprint(net(1), tipped(1))\n"
RENAMED = PRICES.replace("net", "before_tax")


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"{programs[0]} is not on PATH")


def test_a_rename_breaks_a_file_that_it_does_not_touch(tmp_path):
    other = {"other.py": "a = 1\n"}
    after = {"prices.py": RENAMED, "other.py": "a = 2\n"}
    found = review(tmp_path, {"prices.py": PRICES, "bill.py": BILL} | other, after)
    assert (found["net"].cause, found["net"].meant) == ("the edit at prices.py:1", "before_tax")


def test_old_and_new_uses_of_a_changed_signature_both_count(tmp_path):
    old = "import prices\n\nprices.«net»(1)\n"
    after = {
        "prices.py": PRICES.replace("net(amount", "net(amount, rate"),
        "bill.py": old + "prices.«net»(2)\n",
    }
    review(tmp_path, {"prices.py": PRICES, "bill.py": old}, after)


def test_what_is_removed_and_still_used(tmp_path):
    uses = "import «shop»\n"
    before = {"a.py": "import json\n\njson.dumps(1)\n", "shop.py": "", "b.py": uses, "c.py": uses}
    found = review(tmp_path, before, {"a.py": "«json».dumps(1)\n", "shop.py": None})
    assert (found["json"].cause, found["shop"].cause) == ("the edit at a.py:1", "the removal of shop.py")


def test_a_package_that_imports_a_removed_module_of_its_own(tmp_path):
    before = {"shop/__init__.py": "from shop import «cart»\n", "shop/cart.py": "a = 1\n"}
    review(tmp_path, before, {"shop/cart.py": None})


def test_a_break_reaches_through_other_files_and_into_folders_of_scripts(tmp_path):
    before = {
        "shop/__init__.py": "from .make import make\n",
        "shop/item.py": "class Item:\n    size = 1\n",
        "shop/make.py": "from .item import Item\n\ndef make():\n    return Item()\n",
        "scripts/helper.py": "import shop\n\nitem = shop.make()\n",
        "scripts/run.py": "import helper\n\nprint(helper.item.«size», 'size')\n",
        "tools/helper.py": "import shop\n\nitem = ''\n",
        "tools/run.py": "import helper\n\nprint(helper.item.upper())\n",
    }
    review(tmp_path, before, {"shop/item.py": "class Item:\n    weight = 1\n"})


def test_moved_code_brings_its_old_complaints_along(tmp_path):
    faulty = "def f():\n    return nope\n"
    before = {"a.py": faulty + "\n\ndef g(): ...\n", "old.py": "print(unknown)\n" + "x = 1\n" * 9}
    after = {
        "a.py": "def g(): ...\n",
        "b.py": faulty + "print(«other»)\n",
        "old.py": None,
        "new.py": before["old.py"],
    }
    review(tmp_path, before, after)


def test_a_member_that_committed_code_uses_is_one_that_the_checker_cannot_see(tmp_path):
    before = {"a.py": "import os\nos.made_elsewhere\nprint(old)\n"}
    review(tmp_path, before, {"b.py": "import os\nos.made_elsewhere(1), os.«nope»\nprint(«old», 1)\n"})


def test_an_uncertain_complaint_makes_a_suspect_and_only_in_a_change(tmp_path):
    lay(committed(tmp_path, {}), {"a.py": "def f(name: str | None):\n    return int(name)\n"})
    report = report_of(tmp_path)
    ((_, line),) = report.suspects
    assert (report.flagged, line.record.line, line.record.evidence) == ([], 2, ())


def test_the_staged_tree_lacks_what_was_not_added(tmp_path):
    committed(tmp_path, {"app.py": "", "prices.py": PRICES, "bill.py": BILL})
    lay(tmp_path, {"app.py": "import helpers\nfrom prices import half\n", "helpers.py": ""})
    lay(tmp_path, {"prices.py": RENAMED + "half = 0.5\n"})
    git(tmp_path, "add", "app.py")
    before = snapshot(tmp_path)
    for select in (
        partial(changes.in_git, [], (), target=INDEX),
        partial(changes.for_pre_commit, [Path("app.py")], ()),
    ):
        assert set(findings_of(report_of(tmp_path, select))) == {
            ("app.py", 1, "helpers"),
            ("app.py", 2, "half"),
        }
    assert set(findings_of(report_of(tmp_path))) == {("bill.py", 1, "net")}
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "after", [{"prices.py": RENAMED}, {"prices.py": None}, {"prices.py": None, "costs.py": PRICES}]
)
def test_a_patch_that_is_applied_or_not(tmp_path, after):
    root = committed(tmp_path / "project", {"prices.py": PRICES, "bill.py": BILL})
    lay(root, after)
    git(root, "add", "--all")
    (tmp_path / "patch").write_bytes(git(root, "diff", "--cached", "-M"))
    for _ in range(2):
        report = report_of(root, partial(patched.in_patch, str(tmp_path / "patch"), [], ()))
        assert [key[:2] for key in findings_of(report)] == [("bill.py", 1)]
        git(root, "reset", "--hard")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_broken_file_as_people_save_it(tmp_path, encoding):
    (tmp_path / "bill.py").write_bytes("# café\r\nfrom prices import net\r\n".encode(encoding))
    lay(committed(tmp_path, {"prices.py": PRICES}), {"prices.py": RENAMED})
    assert list(findings_of(report_of(tmp_path))) == [("bill.py", 2, "net")]


def test_an_excluded_file_is_not_reported_and_no_code_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    before = {
        "prices.py": PRICES,
        "bill.py": BILL + "print(marker)\n",
        "private/bill.py": BILL.replace("«net»", "net"),
    }
    review(tmp_path / "project", before, {"prices.py": RENAMED}, overrides=Overrides(exclude=("private/",)))
    (stored,) = (tmp_path / "cache/complaints").iterdir()
    assert b"marker" not in stored.read_bytes() and b"bill" not in stored.read_bytes()


def test_the_earlier_complaints_are_cached(tmp_path, monkeypatch):
    committed(tmp_path, {"a.py": "print(old)\n"})
    surveys, survey = [], CheckerPool.survey
    monkeypatch.setattr(CheckerPool, "survey", lambda *given: surveys.append(1) or survey(*given))
    for name, cached, count in (("one", True, 2), ("two", True, 1), ("three", False, 2)):
        lay(tmp_path, {"a.py": f"print(old)\nprint({name})\n"})
        surveys.clear()
        assert (list(findings_of(report_of(tmp_path, cached=cached))), len(surveys)) == (
            [("a.py", 2, name)],
            count,
        )


def test_a_missing_checker_is_named_even_for_a_removal(tmp_path):
    lay(committed(tmp_path, {"a.ts": "export const a = 1;\n", "b.ts": 'import "./a";\n'}), {"a.ts": None})
    report = report_of(tmp_path, overrides=Overrides(checkers=(("typescript", ("no-such-checker",)),)))
    assert report.gaps == ["a.ts: the files that use it were not checked: no-such-checker was not found"]


def test_no_program_of_the_project_is_run_for_its_mirror(tmp_path, monkeypatch):
    root = committed(tmp_path / "project", {"a.ts": ""})
    own = trap(root / "node_modules/.bin/tsc", tmp_path / "ran")
    monkeypatch.setenv("PATH", f"{own.parent}{os.pathsep}{os.environ['PATH']}")
    lay(root, {"a.ts": "nope();\n", "untracked.ts": ""})
    git(root, "add", "a.ts")
    report_of(root, partial(changes.in_git, [], (), target=INDEX))
    assert not (tmp_path / "ran").exists()


@pytest.fixture(params=["7", "5"])
def typescript(request, monkeypatch):
    """tests/checkers installs the older one beside the newer."""
    if (
        not (newer := shutil.which("tsc"))
        or not (older := Path(newer).parents[2] / "older/node_modules/.bin").is_dir()
    ):
        pytest.skip("tsc is not on PATH as tests/checkers installs it")
    if request.param == "5":
        monkeypatch.setenv("PATH", f"{older}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.usefixtures("typescript")
def test_a_project_for_typescript_5_is_read_as_its_compiler_reads_it(tmp_path):
    options = {
        "target": "es2020",
        "module": "esnext",
        "moduleResolution": "node",
        "baseUrl": "../src",
        "paths": {"@/*": ["*"]},
    }
    before = {
        "package.json": '{"devDependencies": {"typescript": "^5.6.0"}}',
        "config/base.json": json.dumps({"compilerOptions": options}),
        "tsconfig.json": '{"extends": "./config/base", /* ours */ "include": ["src"],}',
        "node_modules/@types/runner/index.d.ts": "declare function expect(value: unknown): void;\n",
        "src/parts/card.ts": "export const card = 1, size = 2;\nexport function f(base) { return base; }\n",
        "src/money.ts": "export const format = (n: number) => n.toFixed(2);\n",
        "src/old.js": 'import { «size» } from "./parts/card";\n',
    }
    page = """
        import * as money from "@/money";
        import { card } from "parts/card";
        expect(money.«formatEuro»(card)), "🙂".startsWith(«base»), money.format(«"1"»);
        export const loose = (value) => value;
    """
    after = {"src/page.ts": page, "src/parts/card.ts": before["src/parts/card.ts"].replace("size", "width")}
    found = review(tmp_path, before, after)
    assert "format" in found["formatEuro"].names and str(tmp_path) not in found["formatEuro"].message


@pytest.mark.usefixtures("typescript")
def test_a_package_of_the_workspace_is_read_from_its_source(tmp_path):
    before = {
        "package.json": '{"workspaces": ["packages/*"]}',
        "packages/ui/package.json": '{"name": "@acme/kit", "types": "dist/index.d.ts"}',
        "packages/ui/src/index.ts": "export const button = 1;\nexport const old = 2;\n",
        "packages/ui/dist/index.d.ts": "export declare const button: 1, old: 2;\n",
        "packages/web/tsconfig.json": '{"compilerOptions": {"module": "preserve"}}',
        "packages/web/old.ts": 'import { «old» } from "@acme/kit";\n',
    }
    (tmp_path / "node_modules/@acme").mkdir(parents=True)
    (tmp_path / "node_modules/@acme/kit").symlink_to("../../packages/ui")
    after = {
        "packages/ui/src/index.ts": "export const button = 1;\nexport const badge = 3;\n",
        "packages/web/new.ts": 'import { badge } from "@acme/kit";\n',
    }
    review(tmp_path, before, after)


@needs("tsc")
def test_typescripts_other_rules(tmp_path):
    code = """
        async function load() { return [1]; }
        export const «twice» = 1, count: number = load().«length»;
        export const «twice» = 2, «size»: number = "2";
    """
    found = review(tmp_path, {"tsconfig.json": "{}"}, {"a.ts": code})
    assert [found[code].kind for code in ("twice", "length", "size")] == [
        "duplicate",
        "missing-await",
        "type-error",
    ]


@needs("gopls", "go")
def test_go(tmp_path):
    before = {
        "go.mod": "module example.org/shop\ngo 1.22\n",
        "prices/net.go": "package prices\n\nfunc Net() int { return 1 }\n",
        "native/a.go": "package native\n",
        "native/c.go": 'package native\n\nimport "C"\n\nfunc Fast() {}\n',
        "bill/bill.go": 'package bill\n\nimport "example.org/shop/prices"\n\nvar Sum = prices.«Net»()\n',
    }
    after = {
        "prices/net.go": 'package prices\n\nfunc Gross() int { return «"1"» }\n',
        "main.go": 'package main\n\nimport "example.org/shop/native"\n\nfunc main() { native.Fast() }\n',
    }
    assert review(tmp_path, before, after)["Net"].meant == "Gross"


@needs("javac")
def test_java(tmp_path):
    item = "package shop;\npublic class Item {\n    int size() { return 1; }\n}\n"
    before = {
        "pom.xml": "<project><properties><java.version>99</java.version></properties></project>",
        "src/shop/Item.java": item,
        "src/shop/Cart.java": "package shop;\nclass Cart { int n = new Item().«size»(); }\n",
    }
    later = "package shop;\nclass Later { Object first = java.util.List.of(1).fromALaterJava(); }\n"
    review(
        tmp_path, before, {"src/shop/Item.java": item.replace("size", "weight"), "src/shop/Later.java": later}
    )


@needs("javac")
def test_lombok_makes_constructors(tmp_path):
    item = "import lombok.AllArgsConstructor;\n@AllArgsConstructor\nclass Item { String name; }\n"
    review(
        tmp_path,
        {"build.gradle": "", "Item.java": item},
        {"Shop.java": 'class Shop { Item a = new Item("a"); }\n'},
    )
