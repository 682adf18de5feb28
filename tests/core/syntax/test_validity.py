import argparse
from pathlib import Path

import pytest

from caveat.core.syntax.languages import named
from caveat.core.syntax.validity import first_error

PROGRAMS = {
    "python": 'def f(a):\n    try:\n        s = """é\n        """\n'
    "        return g(a,\n            1)\n    finally:\n        pass\n",
    "java": "class A {\n  /* a\n  b */\n  int f(int a)\n  {\n    return a +\n      1;\n  }\n}\n",
    "javascript": "const f = (a) => {\n  const r = /[)'\"]/;\n  return `a\n  b`\n    .trim();\n};\n",
    "typescript": "interface A {\n  a: number;\n}\nfunction f<T>(\n  a: T,\n): T {\n  return a;\n}\n",
    "go": "package a\nfunc f(a int) int {\n\tif a > 0 {\n\t\treturn 1\n\t}\n\treturn 0\n}\n",
    "rust": "fn f<'a>(a: &'a str) -> char {\n    match a {\n        _ => '{',\n    }\n}\n",
    "c": "#include <a.h>\nint f(int a) {\n  do {\n    a--;\n  } while (a);\n}\n",
    "cpp": "namespace a {\ntemplate <class T>\nT f(T a) {\n  return a;\n}\n}\n",
}


@pytest.mark.parametrize("language", PROGRAMS)
def test_stopping_early_is_no_error_but_a_stray_token_is(language):
    lines = PROGRAMS[language].split("\n")
    for count in range(len(lines)):
        assert first_error("\n".join(lines[:count]), named(language)) is None
    broken = PROGRAMS[language] + "] x"
    assert first_error(broken, named(language)) == len(PROGRAMS[language])


def test_no_beginning_of_real_code_is_an_error():
    lines = Path(argparse.__file__).read_text().split("\n")[:400]
    for count in range(0, len(lines), 7):
        assert first_error("\n".join(lines[:count]), named("python")) is None
