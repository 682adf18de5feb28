from dataclasses import replace

from caveat.core.context.segment import build_segment
from caveat.core.context.sources import sources_at, without
from caveat.core.prompt.layouts import LAYOUTS, PROJECT, snippets_for
from caveat.core.syntax.languages import named
from support import split_at_cursor

NOISE = {f"noise{n}.py": f"def unrelated_{n}(value):\n    return value + {n}\n" * 9 for n in range(9)}
EXPORT = '''def export_invoices(ledger, writer):
    """Nobody needs to read this."""
    for invoice in ledger.open_invoices():
        writer.write_row(invoice.number, invoice.total)
    writer.flush_to_disk()
'''
LEDGER = "class Ledger:\n" + "".join(
    f"    def {name}(\n        self, day\n    ):\n" + "        self.step(day)\n" * 9
    for name in ("_hidden", "open_invoices", "close_month")
)


def snippets(marked, files):
    before, after = split_at_cursor(marked)
    project = without([build_segment(list((NOISE | files).items()))], ["app.py"])
    window = LAYOUTS[PROJECT].at_cursor(before + after, len(before), named("python"))
    chosen = snippets_for(replace(window, sources=sources_at(before + after, len(before), project)))
    return [(snippet.kind, snippet.path, snippet.text) for snippet in chosen]


def test_similar_code_shows_what_followed_and_stands_last_without_its_docstring():
    *_, last = snippets("def export_credits(ledger, writer):\n    ‸", {"export.py": EXPORT})
    assert last == ("similar", "export.py", EXPORT.replace('    """Nobody needs to read this."""\n', ""))


def test_a_short_file_is_found_behind_another_in_the_same_block():
    short = "def export_invoices(ledger, writer):\n    writer.write_rows(ledger)\n"
    for padding in range(0, 256, 32):
        files = {"app.py": "#" * padding + "\n" + short, "export.py": short}
        assert ("similar", "export.py", short) in snippets(
            "def export_credits(ledger, writer):\n    ‸", files
        )


def test_a_long_class_in_use_is_shown_as_its_public_members():
    outline = "class Ledger:\n    def open_invoices( self, day ):\n    def close_month( self, day ):\n"
    assert ("definition", "books.py", outline) in snippets("book = Ledger()\n‸", {"books.py": LEDGER})


def test_the_lines_just_below_are_shown_and_far_ones_are_searched():
    marked = (
        "def export_credits(ledger, writer):\n    ‸\n    return count\n\n\n" + NOISE["noise1.py"] * 9 + EXPORT
    )
    first, *_, last = snippets(marked, {})
    assert first[0] == "below"
    assert first[2].startswith("    return count\n")
    assert last[:2] == ("similar", "")
    assert "flush_to_disk" in last[2]


def test_the_file_on_disk_and_the_window_itself_are_never_snippets():
    marked = EXPORT.partition("    for")[0] + "    ‸"
    assert "invoice.total" not in str(snippets(marked, {"app.py": EXPORT}))
    assert "flush_to_disk" not in str(snippets(EXPORT + marked, {}))
