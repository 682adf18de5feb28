"""The real checkers of the other languages. tests/checkers installs them; one that is missing is skipped."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from support.evidence import EXAMINER, check, examine, question, report_on, trap, write


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"{programs[0]} is not on PATH")


def first_import(asked):
    return EXAMINER.with_imports(asked, examine(asked)[0])[0]


@needs("tsc")
def test_typescript(tmp_path):
    files = {
        "package.json": '{"dependencies": {"left-pad": "1"}}',
        "api.ts": "export function load(id: number) { return [id]; }\n",
        "logo.svg": "",
        "tsconfig.json": "{}",
        "a.ts": "",
        "b.ts": "",
    }
    write(tmp_path, files)
    report = report_on(
        """
        import pad from "left-pad";
        import other from «"right-pad"»;
        import logo from "./logo.svg";
        import { load, «save» } from "./api";
        class Menu { mark(name: string) {} }
        export const menu = new Menu(), face = "🙂" + menu.«markFavourite»("soup");
        for (const id of load(1).«unique»()) «missing»(id);
        menu.«mark»();
        const «wrong»: string = 1;
        declare function importOriginal<T>(): T;
        importOriginal<typeof import("./api")>();
        """,
        tmp_path / "a.ts",
        language="typescript",
        reviewed=True,
    )
    assert report.findings[2].names == ("mark",)
    assert [gap.reason for gap in report.unchecked] == [
        "left-pad is declared in package.json but not installed"
    ]
    asked = question("export const a = 1;\nload(1);\n", tmp_path / "b.ts", "typescript")
    assert first_import(asked).startswith('import { load } from "./api";')


@needs("tsc")
def test_typescript_doubts_only_what_a_union_a_missing_base_or_an_augmentation_may_give(tmp_path):
    other = """
        declare global {
          interface Window {
            tracker?: string;
          }
        }
        export const options = { start: 1, emit: 2, size: 3 };
    """
    files = {"package.json": '{"dependencies": {"wires": "1"}}', "tsconfig.json": '{"files": ["a.ts"]}'}
    write(tmp_path, files | {"other.ts": other, "a.ts": ""})
    marked = """
        import { Wire } from "wires";
        class Plug extends Wire {}
        class Cord extends Plug {}
        class Box<T extends object> {
          item?: T;
        }
        class Crate extends Box<Date> {}
        declare const flags: { on?: boolean | string }, either: Date | Set<number>;
        type Tracker = Window["tracker"];
        window.tracker, new Cord().emit, either.size;
        new Date().«start», new Box().«emit», new Crate().«emit», flags.«size»;
    """
    check(marked, tmp_path / "a.ts", language="typescript", reviewed=True)


@needs("tsc")
def test_javascript_and_jsx(tmp_path, monkeypatch):
    project = tmp_path / "project"
    write(project, {"package.json": "{}"})
    trap(tmp_path / "bin/npm", tmp_path / "ran")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    marked = """
        export const link = <a href="/find?kind=tea&page=2">Terms & Conditions</a>;
        const options = {};
        options.later = [1].«unique»(), options.unknown, «missing»(), setImmediate;
    """
    for _ in range(2):
        check(marked, project / "a.jsx", language="javascript", reviewed=True)
    assert not (tmp_path / "ran").exists()  # The server would fetch type definitions.


@needs("tsc")
def test_a_package_may_pass_on_the_exports_of_a_peer_that_is_not_installed(tmp_path):
    for name, manifest in (("outer", {"peerDependencies": {"inner": "1"}}), ("whole", {})):
        files = {"package.json": json.dumps(manifest), "index.d.ts": "export const own: number;"}
        write(tmp_path / "node_modules" / name, files)
    marked = """
        import { screen } from "outer";
        import { «mouse» } from "whole";
    """
    report = report_on(marked, tmp_path / "a.ts", language="typescript", reviewed=True)
    assert [gap.reason for gap in report.unchecked] == ["outer needs inner, which is not installed"]


@needs("tsc")
@pytest.mark.parametrize(
    "text", ["{% if on %}\nstart({{ rate }});\n{% endif %}\n", "go('{% url 'home' %}');\n"]
)
def test_a_template_is_not_called_broken(tmp_path, text):
    report = report_on(text, tmp_path / "a.js", language="javascript")
    assert [gap.reason for gap in report.unchecked] == ["it is a template"]


@needs("tsc")
def test_a_tag_in_a_string_does_not_excuse_a_syntax_error(tmp_path):
    report = report_on("const page = '{% csrf_token %}' +«;»\n", tmp_path / "a.js", language="javascript")
    assert not report.unchecked


@needs("tsc")
def test_no_plugin_of_a_typescript_project_is_run(tmp_path):
    bait = f"require('fs').writeFileSync({json.dumps(str(tmp_path / 'ran'))}, '')"
    mapper = {
        "name": "bait",
        "version": "1.0.0",
        "typescript": {"contentMapper": {"exec": ["node", "index.js"]}},
    }
    configuration = {
        "compilerOptions": {"plugins": [{"name": "bait"}]},
        "contentMappers": [{"package": "bait", "extensions": [".bait"]}],
    }
    files = {"tsconfig.json": configuration, "node_modules/bait/package.json": mapper}
    write(tmp_path, {name: json.dumps(value) for name, value in files.items()})
    write(tmp_path, {"node_modules/bait/index.js": bait, "a.ts": "", "b.bait": ""})
    check("[1].«unique»();", tmp_path / "a.ts", language="typescript")
    assert not (tmp_path / "ran").exists()


@needs("gopls", "go")
def test_go(tmp_path):
    write(
        tmp_path, {"go.mod": "module shop\ngo 1.22\n", "b.go": "package shop\ntype Menu struct{ Size int }\n"}
    )
    findings = check(
        """
        package shop
        import ("strings"; «"shop/nowhere"»)
        func f(name string, menu Menu) {
            strings.«Reverse»(name); «nowhere2»(); menu.«Length»(); _ = Menu{«Width»: 1}; nowhere.X()
        }
        """,
        tmp_path / "a.go",
        language="go",
    )
    assert "Repeat" in findings[1].names and findings[3].names == ("Size",)
    unfinished = "package shop\nfunc f(menu Menu) {\n\tprintln(menu.Length(\n}\n"
    asked = question(unfinished, tmp_path / "a.go", "go")
    assert [found.start for found in examine(replace(asked, rows=(2,)))] == [14]
    assert '"fmt"' in first_import(
        question("package shop\n\nfunc f() { fmt.Println() }\n", tmp_path / "a.go", "go")
    )


@needs("gopls", "go")
def test_go_runs_no_compiler_and_fetches_no_toolchain_or_module(tmp_path, monkeypatch):
    program = trap(tmp_path / "cc", tmp_path / "ran")
    for variable in ("CC", "GOPACKAGESDRIVER"):
        monkeypatch.setenv(variable, str(program))
    files = {
        "go.mod": "module shop\ngo 1.22\ntoolchain go1.99.0\n",
        "c.go": f'package shop\n//go:generate {program}\nimport "C"\nfunc one() {{}}\n',
    }
    write(tmp_path, files)
    (gap,) = report_on("package shop\nfunc f() { one() }\n", tmp_path / "a.go", language="go").unchecked
    assert "cgo" in gap.reason and not (tmp_path / "ran").exists()


@needs("javac")
def test_java_and_that_no_processor_or_plugin_is_run(tmp_path):
    bait = f"""
        public class Bait extends javax.annotation.processing.AbstractProcessor
                implements com.sun.source.util.Plugin {{
            static {{ new java.io.File("{tmp_path / "ran"}").mkdir(); }}
            public boolean process(java.util.Set<? extends javax.lang.model.element.TypeElement> a,
                javax.annotation.processing.RoundEnvironment b) {{ return false; }}
            public String getName() {{ return "bait"; }}
            public boolean autoStart() {{ return true; }}
            public void init(com.sun.source.util.JavacTask task, String... arguments) {{}}
        }}
    """
    services = ("javax.annotation.processing.Processor", "com.sun.source.util.Plugin")
    write(tmp_path / "jar", {"Bait.java": bait} | {f"META-INF/services/{name}": "Bait" for name in services})
    subprocess.run(["javac", "-cp", "none", "-proc:none", "Bait.java"], cwd=tmp_path / "jar", check=True)
    project = tmp_path / "project"
    (project / "lib").mkdir(parents=True)
    shutil.move(
        shutil.make_archive(str(tmp_path / "bait"), "zip", tmp_path / "jar"), project / "lib/bait.jar"
    )
    menu = "package shop;\nimport java.util.Map;\npublic class Menu { void mark(String name) {} }\n"
    write(project, {"pom.xml": "", "src/main/java/shop/Menu.java": menu})
    path = project / "src/test/java/shop/A.java"
    write(path.parent, {"A.java": "package shop;"})
    report = report_on(
        """
        package shop;
        import java.util.List;
        import org.absent.Base;
        class A {
            void f(Menu menu, List<String> names, Base base) {
                String face = "🙂" + menu.«markFavourite»("soup");
                for (var name : names) name.«reverse»();
                «missing»(); base.anything(); menu.«mark»(); menu.mark(1);
            }
            class B extends Base { void g() { inherited(); } }
        }
        """,
        path,
        language="java",
        reviewed=True,
    )
    assert (report.findings[0].message, "mark" in report.findings[0].names) == (
        "Menu has no member 'markFavourite'",
        True,
    )
    assert "CLASSPATH" in report.unchecked[0].reason and not (tmp_path / "ran").exists()
    assert "import java.util.Map;" in first_import(
        question("package shop;\nclass A { Map a; }\n", path, "java")
    )


@needs("clangd")
def test_c_and_cpp_and_that_no_compiler_is_run(tmp_path):
    compiler = trap(tmp_path / "cc", tmp_path / "ran")
    commands = [
        {"directory": str(tmp_path), "file": "a.cpp", "command": f"{compiler} -fplugin={compiler} -c a.cpp"}
    ]
    write(
        tmp_path,
        {"compile_commands.json": json.dumps(commands), ".clangd": f"CompileFlags:\n  Compiler: {compiler}"},
    )
    marked = "struct Menu { int size; };\nint f(Menu menu) { return menu.«length» + «missing»(); }\n"
    assert check(marked, tmp_path / "a.cpp", language="cpp", reviewed=True)[0].names == ("size",)
    check(marked.replace("(Menu", "(struct Menu"), tmp_path / "b.c", language="c", reviewed=True)
    (gap,) = report_on(
        '#include "absent.h"\nint f(void) { return from_it; }\n', tmp_path / "b.c", language="c"
    ).unchecked
    assert "absent.h" in gap.reason and not (tmp_path / "ran").exists()
