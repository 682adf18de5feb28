"""How the large model writes, and what it may not write."""

import pytest

from caveat.core.pipelines.blocks import WRITE_THE_BODY, with_instruction
from caveat.core.pipelines.completion import Completer
from caveat.core.prompt.window import Window
from caveat.core.requests import Request
from caveat.core.syntax.languages import named
from support.scripted import ScriptedModel, plain_detectors

HEADING = 'def f(x):\n    """Do it."""\n    '


def write(script, before=HEADING, is_large=True, **request):
    completer = Completer(ScriptedModel(script), plain_detectors(), is_large=is_large)
    return completer.complete(Request(before, len(before), named("python"), **request))


@pytest.mark.parametrize(
    ("language", "before", "is_a_body"),
    [
        ("python", HEADING, True),
        ("python", "def f(\n    x,\n) -> int:\n    ", True),
        ("python", "def f(x):\n    if g(x):\n        ", False),
        ("python", "class A(B):\n    ", False),
        ("python", "def f(x):\n    y = 1\n    ", False),
        ("typescript", "const f = (x: number) => {\n  ", True),
        ("java", "  for (int x : xs) {\n    ", False),
    ],
)
def test_it_is_asked_for_a_body_where_one_begins(language, before, is_a_body):
    assert (with_instruction(Window(before, "", named(language))).instruction == WRITE_THE_BODY) == is_a_body


def test_the_instruction_is_the_user_s_turn_and_the_file_begins_the_answer(small_model):
    prompt = small_model.prompt(with_instruction(Window(HEADING, "", named("python"))))
    opening, closing = small_model.tokenizer.chat
    asked = (*opening, *small_model.tokenizer.encode(WRITE_THE_BODY), *closing)
    assert prompt.ids[: len(asked)] == asked
    assert (
        small_model.tokenizer.bytes_of(prompt.ids[len(asked) :]) + prompt.healed
        == b"```python\n" + HEADING.encode()
    )


def test_it_opens_no_comment_but_may_write_the_sign_in_a_string():
    script = "y = '#fff' # red\n    return y\n"
    assert "# red" in write(script, is_large=False).text
    assert write(script).text.count("#") == 1


def test_a_placeholder_is_never_the_answer():
    assert write("pass\n", is_large=False).text == "pass"
    assert write("pass\n").text in {"other", "maybe", "perhaps", "else", "rather"}
    assert write("pass\n", "try:\n    f()\nexcept KeyError:\n    ").text == "pass"


def test_a_body_may_be_longer_than_the_small_model_s_and_ends_at_a_loop():
    script = "\n    ".join(f"x += {n}" for n in range(20)) + "\n"
    assert [len(write(script, is_large=large).lines) for large in (False, True)] == [12, 20]
    assert len(write(script, max_lines=5).lines) == 5
    looping = write("x += 1\n∞    x -= 2\n")
    assert (looping.text, looping.unfinished) == ("x += 1\n    x -= 2", True)


def test_another_attempt_differs_where_the_model_guessed_and_can_be_repeated():
    texts = [write("return ¿x\n", attempt=attempt).text for attempt in (0, 1, 2, 3, 3)]
    assert texts[0] == "return x"
    assert len({*texts}) > 1
    assert texts[3] == texts[4]
