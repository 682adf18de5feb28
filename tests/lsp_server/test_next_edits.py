"""`caveat/nextEdit`, with the shipped detector and the real checker; and the history in a prompt."""

import asyncio
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from caveat.core.prompt.layouts import EDITS
from support.detectors import save_detector
from support.editor import until
from support.next_edits import RENAMING
from support.repositories import repository, write
from support.scripted import probability_detector

LOCAL = """def total(items):
    acc = 0
    for item in items:
        acc += item.price
    return '😀', acc
"""
DOUBTFUL = """def load(url):
    return get(url, wait=5)


def store(url, body):
    log(body)
    post(url, body, wait=5)
"""


@pytest.fixture
def start(scripted, tmp_path):
    async def start(files, script="pass\n", **options):
        folder = repository(tmp_path / "workspace")
        for name, text in files.items():
            (folder / name).write_bytes(text.encode())
        detector = save_detector(probability_detector(layout=EDITS), tmp_path / "detector")
        editor = await scripted(
            script, {"detector": detector, "evidence": True}, folder=folder, options=options
        )
        name, text = next(iter(files.items()))
        editor.open(f"‸{text}", str(folder / name))
        return editor

    return start


def change(editor, old, new, whole=False):
    start = editor.text.index(old)
    editor.replace(start, start + len(old), "" if not whole else new, whole)
    editor.type("" if whole else new)


async def ask(editor):
    place = editor.position(editor.cursor)
    params = {
        "textDocument": {"uri": editor.uri},
        "position": {"line": place.line, "character": place.character},
    }
    return (await editor.send_raw("caveat/nextEdit", params)).edits


async def offered(editor, name=None):
    """The checker and the index may take a moment to start."""
    async with asyncio.timeout(30):
        while not (found := [one for one in await ask(editor) if name in (None, Path(one.uri).name)]):
            await asyncio.sleep(0.05)
    return found


def take(editor, edit):
    ends = (
        editor.offset(types.Position(one.line, one.character)) for one in (edit.range.start, edit.range.end)
    )
    editor.replace(*ends, edit.newText)


@pytest.mark.parametrize(("line_end", "whole"), [("\n", False), ("\r\n", True)])
async def test_a_renaming_is_offered_place_by_place_and_counted(start, line_end, whole):
    editor = await start({"a.py": LOCAL.replace("\n", line_end)})
    assert await ask(editor) == []
    change(editor, "acc", "amount", whole)
    for row in (3, 4):
        best, *_ = await offered(editor)
        assert (best.range.start.line, best.newText) == (row, "amount") and 0 < best.probability <= 1
        take(editor, best)
    assert editor.text == LOCAL.replace("acc", "amount").replace("\n", line_end)
    assert await ask(editor) == []
    await until(lambda: editor.stats and editor.stats.edits_accepted == 2)
    assert editor.stats.edits_shown >= 2


async def test_it_goes_on_in_a_file_that_is_not_open(start):
    editor = await start(RENAMING)
    change(editor, "with_tax", "gross")
    for _ in range(2):
        take(editor, (await offered(editor, "prices.py"))[0])
    best, *_ = await offered(editor, "report.py")
    assert (best.range.start.line, best.range.start.character, best.newText) == (0, 19, "gross")


@pytest.mark.parametrize(
    ("variable", "script", "new"), [("retries", "", ", retries"), ("tries", "tries)\n", ", tries")]
)
async def test_the_checker_points_at_a_call_that_lacks_a_new_argument(start, variable, script, new):
    editor = await start(
        {"a.py": f"def send(to):\n    return to\n\n\ndef f({variable}):\n    send(1)\n"}, script
    )
    change(editor, "(to", "(to, retries")
    assert [(one.range.start.line, one.newText) for one in await offered(editor)] == [(5, new)]


async def test_an_edit_that_was_made_twice_is_offered_with_other_operands(start):
    calls = "f(1), 2", "g(a, b), [3]", "x.y, 'z'", "h(), None"
    lines = "".join(f"        self.assertEqual({one})\n" for one in calls)
    editor = await start({"t.py": f"class T:\n    def test(self):\n{lines}"})
    change(editor, "self.assertEqual(f(1), 2)", "assert f(1) == 2")
    change(editor, "self.assertEqual(g(a, b), [3])", "assert g(a, b) == [3]")
    assert (await ask(editor))[0].newText == "assert x.y == 'z'"


@pytest.mark.parametrize("by_undoing", [False, True])
async def test_a_refusal_ends_the_rule(start, by_undoing):
    editor = await start({"a.py": LOCAL})
    change(editor, "acc", "amount")
    best, *_ = await offered(editor)
    if by_undoing:
        take(editor, best)
        change(editor, "amount +=", "acc +=", whole=True)
    else:
        await editor.execute("caveat.refuseEdit")
    assert await ask(editor) == []


async def test_a_refused_rule_returns_when_it_is_used_by_hand_but_not_at_the_refused_place(start):
    lines = "".join(f"{name} = connect({name}_url, secure=False)\n" for name in "abcdef")
    editor = await start({"a.py": lines})
    for name in "ab":
        change(editor, f"{name}_url, secure=False", f"{name}_url, tls=None")
    assert (await offered(editor))[0].range.start.line == 2
    await editor.execute("caveat.refuseEdit")
    assert await ask(editor) == []
    change(editor, "d_url, secure=False", "d_url, tls=None")
    rows = [one.range.start.line for one in await offered(editor)]
    assert rows[0] == 4 and 2 not in rows


async def test_a_doubtful_edit_is_offered_once_the_cursor_is_moved_to_its_line(start):
    editor = await start({"a.py": DOUBTFUL})
    change(editor, "wait=5", "wait=30")
    assert await ask(editor) == []
    editor.cursor = editor.text.index("wait=5")
    assert [(one.range.start.line, one.newText) for one in await ask(editor)] == [(6, "30")]


@pytest.mark.parametrize("name", ["a.py", "b.py"])
async def test_a_function_gets_a_parameter_for_an_argument_that_the_checker_rejects(start, name):
    definition, use = "def send(to):\n    return to\n", "\n\ndef f(retries):\n    send(1)\n"
    files = (
        {"a.py": definition + use}
        if name == "a.py"
        else {"a.py": f"from b import send\n{use}", "b.py": definition}
    )
    editor = await start(files)
    change(editor, "send(1", "send(1, retries")
    assert [(one.range.start.line, one.newText) for one in await offered(editor, name)] == [(0, ", retries")]


async def test_no_parameter_is_offered_while_a_call_still_lacks_an_argument(start):
    text = (
        "def send(to, text, tries):\n    return to\n\n\ndef f(body, count):\n    send(1)\n    return count\n"
    )
    editor = await start({"a.py": text})
    change(editor, "body, count", "body, limit")
    await offered(editor)
    change(editor, "send(1", "send(1, body")
    assert all(one.range.start.line for one in await ask(editor))


async def test_lines_that_were_twice_changed_together_are_offered_together(start):
    text = "".join(f"def {name}():\n    reply = web.get('/{name}')\n    return reply\n\n\n" for name in "abc")
    editor = await start({"a.py": text})
    for _ in range(2):
        change(editor, "reply = web.get", "with session() as s:\n        reply = s.get", whole=True)
    take(editor, (await offered(editor))[0])
    assert editor.text == text.replace("reply = web.get", "with session() as s:\n        reply = s.get")


async def test_an_offer_that_was_passed_over_waits_until_the_cursor_comes_near(start):
    editor = await start({"a.py": LOCAL.replace(" '😀', acc", "") + "\n" * 9})
    change(editor, "acc", "amount")
    await offered(editor)
    editor.replace(len(editor.text), len(editor.text), "more = 1")
    assert await ask(editor) == []
    editor.cursor = editor.text.index("acc")
    assert await offered(editor)


async def test_other_editors_get_a_code_action_and_a_setting_turns_it_off(start):
    editor = await start({"a.py": LOCAL})
    change(editor, "acc", "amount")
    await offered(editor)
    point = {"line": 1, "character": 0}
    params = {
        "textDocument": {"uri": editor.uri},
        "range": {"start": point, "end": point},
        "context": {"diagnostics": []},
    }
    (action,) = await editor.send_raw("textDocument/codeAction", params)
    assert action["title"] == "Next edit, in line 4: amount += item.price"
    editor.configure(nextEdits=False)
    change(editor, "acc", "amount")
    assert await ask(editor) == []


async def test_bad_parameters_are_named(start):
    editor = await start({"a.py": LOCAL})
    with pytest.raises(JsonRpcException, match="textDocument, position"):
        await editor.send_raw("caveat/nextEdit", {"textDocument": {"uri": editor.uri}})


@pytest.mark.parametrize(
    ("name", "options", "is_used"),
    [
        ("b.py", {}, True),
        ("b.py", {"exclude": ["b.py"]}, False),
        ("b.py", {"context": "file"}, False),
        ("ignored.py", {}, False),
    ],
)
async def test_an_edit_reaches_prompts_and_rules_only_where_its_file_may_be_drawn_on(
    start, tmp_path, name, options, is_used
):
    lines = "".join(f"connect(port={n}, secure=False)\n" for n in range(4))
    editor = await start({name: lines, ".gitignore": "ignored.py\n"}, **options)
    for _ in range(4):
        change(editor, "False", "hidden_flag")
    write(tmp_path / "workspace", {"a.py": ""})
    editor.open(f"‸{lines}", str(tmp_path / "workspace" / "a.py"))
    assert bool(await ask(editor)) == is_used
    await editor.request()
    assert ("hidden_flag" in editor.events("prompt")[-1][0]) == is_used


async def test_the_prompt_shows_the_line_that_is_being_written_again(start):
    editor = await start({"a.py": "first = 1\nsecond = lookup(first, default=None)\n"})
    change(editor, "lookup(first, default=None)", "find(")
    await editor.request()
    shown = "# a.py\nfirst = 1\nsecond = lookup(first, default=None)\n\n# a.py\nfirst = 1\nsecond = find("
    assert editor.events("prompt")[-1][0] == shown
