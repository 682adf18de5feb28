"""Write source files of any size in each language that has a checker, with some code at a chosen place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    """Templates, in which N stands for a number and BODY for the given code."""

    name: str
    head: str  # It defines `first_helper`.
    filler: str
    function: str
    tail: str  # It defines `last_helper`.

    def text(self, size: int, share: float, body: str) -> str:
        """`share` of the other functions stand above the one with the body."""
        count = size // len(self.filler.replace("N", str(size // len(self.filler))))
        parts = [self.filler.replace("N", str(number)) for number in range(count)]
        parts.insert(round(share * count), self.function.replace("BODY", body))
        return self.head + "".join(parts) + self.tail


FORMS = {
    "python": Form(
        "orders.py",
        "import os\n\n\ndef first_helper(name):\n    return name.strip()\n\n\n",
        'def price_N(items, rate):\n    """The price (with tax) of order N."""\n    total = N\n'
        "    for item in items:\n        total += item.price * rate\n    return total\n\n\n",
        "def path_of(folder: str, name: str):\n    BODY\n\n\n",
        "def last_helper(name):\n    return name.upper()\n",
    ),
    "python class": Form(
        "orders.py",
        "import os\n\n\nclass Orders:\n    def __init__(self):\n        self.items = []\n\n"
        "    def first_helper(self, name):\n        return name.strip()\n\n",
        '    def price_N(self, rate):\n        """The price (with tax) of order N."""\n        total = N\n'
        "        for item in self.items:\n            total += item.price * rate\n        return total\n\n",
        "    def path_of(self, folder: str, name: str):\n        BODY\n\n",
        "    def last_helper(self, name):\n        return name.upper()\n",
    ),
    "typescript": Form(
        "orders.ts",
        "export function first_helper(name: string) {\n  return name.trim();\n}\n\n",
        "/** The price (net) of order N. */\nexport function price_N(items: number[]) {\n  let total = N;\n"
        "  for (const item of items) {\n    total += item * 2;\n  }\n  return total;\n}\n\n",
        "export function path_of(folder: string, name: string) {\n  BODY\n}\n\n",
        "export function last_helper(name: string) {\n  return name.toUpperCase();\n}\n",
    ),
    "typescript class": Form(
        "orders.ts",
        "export class Orders {\n  items: number[] = [];\n\n"
        "  first_helper(name: string) {\n    return name.trim();\n  }\n\n",
        "  /** The price (net) of order N. */\n  price_N(rate: number) {\n    let total = N;\n"
        "    for (const item of this.items) {\n      total += item;\n    }\n    return total;\n  }\n\n",
        "  path_of(folder: string, name: string) {\n    BODY\n  }\n\n",
        "  last_helper(name: string) {\n    return name.toUpperCase();\n  }\n}\n",
    ),
    "go": Form(
        "orders.go",
        'package orders\n\nimport (\n\t"strings"\n)\n\n'
        "func first_helper(name string) string {\n\treturn strings.TrimSpace(name)\n}\n\n",
        "// The price (with tax) of order N.\nfunc price_N(items []int) int {\n\ttotal := N\n"
        "\tfor _, item := range items {\n\t\ttotal += item * 2\n\t}\n\treturn total\n}\n\n",
        "func path_of(folder string, name string) string {\n\tBODY\n}\n\n",
        "func last_helper(name string) string {\n\treturn strings.ToUpper(name)\n}\n",
    ),
    "java class": Form(
        "Orders.java",
        "import java.util.List;\n\nclass Orders {\n  List<Integer> items;\n\n"
        "  String first_helper(String name) {\n    return name.trim();\n  }\n\n",
        '  /** The price (with tax) of order N. */\n  @SuppressWarnings("all")\n  int price_N(int rate) {\n'
        "    int total = N;\n    for (int item : items) {\n      total += item * rate;\n    }\n"
        "    return total;\n  }\n\n",
        "  String path_of(String folder, String name) {\n    BODY\n  }\n\n",
        "  String last_helper(String name) {\n    return name.toUpperCase();\n  }\n}\n",
    ),
    "cpp": Form(
        "orders.cpp",
        "struct Text {\n  int size;\n};\n\nnamespace orders {\n\nText last_helper(Text name);\n\n"
        "Text\nfirst_helper(Text name)\n{\n  return name;\n}\n\n",
        "/* The price (with tax) of order N. */\nint price_N(int count) {\n  int total = N;\n#ifdef TAXED\n"
        "  if (count > 1) {\n#else\n  if (count) {\n#endif\n    total += count;\n  }\n  return total;\n}\n\n",
        "Text path_of(Text folder, Text name) {\n  BODY\n}\n\n",
        "Text last_helper(Text name) {\n  return name;\n}\n\n}\n",
    ),
}
