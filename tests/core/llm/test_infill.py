"""How each family is shown the text after the cursor."""

import shutil

import pytest
import tokenizers

from caveat.core.context.snippets import Snippet
from caveat.core.errors import CaveatError
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.load import load_model
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from support.tiny import FAMILIES, pack_here, save_tiny_model


def shown(model, before="b = ", after="\nreturn b\n"):
    """The prompt as text, with [P], [S] and [M] for the infill tokens, and without its white space."""
    prompt, tokenizer = model.prompt(Window(before, after, named("python"))), model.tokenizer
    infill = tokenizer.infill
    names = {infill.prefix: "[P]", infill.suffix: "[S]", infill.middle: "[M]"} if infill else {}
    names |= dict.fromkeys(tokenizer.start, "[start]")
    return "".join("".join(names.get(id) or tokenizer.bytes_of([id]).decode() for id in prompt.ids).split())


@pytest.mark.parametrize(
    ("family", "name", "choice", "expected"),
    [
        ("qwen", "Qwen2.5-Coder-0.5B", "auto", "[P]b=[S]returnb[M]"),
        ("starcoder", "starcoder2-3b", "auto", "[P]b=[S]returnb[M]"),
        ("granite", "granite-3.3-2b-base", "auto", "[P]b=[S]returnb[M]"),
        ("deepseek", "deepseek-coder", "auto", "[start][P]b=[S]returnb[M]"),
        ("codellama", "CodeLlama-7b-hf", "auto", "[start][P]b=[S]returnb[M]"),
        ("qwen3", "Qwen3-0.6B", "auto", "b="),
        ("qwen3", "Qwen3-Coder", "auto", "[P]b=[S]returnb[M]"),
        ("starcoder", "Mellum-4b-base", "auto", "[S]returnb[P]b=[M]"),
        ("qwen3", "Qwen3-0.6B", "prefix-first", "[P]b=[S]returnb[M]"),
        ("qwen", "mine", "suffix-first", "[S]returnb[P]b=[M]"),
        ("qwen", "mine", "none", "b="),
        ("smollm", "SmolLM2", "auto", "b="),
    ],
)
def test_the_order_follows_the_family_or_the_setting(tiny, tmp_path, family, name, choice, expected):
    model = load_model(str(shutil.copytree(tiny(family), tmp_path / name)), "cpu", infill=choice)
    assert shown(model) == expected
    assert shown(model, after="\n").removeprefix("[start]") == "b="


@pytest.mark.parametrize("family", ["qwen", "deepseek", "codellama", "starcoder"])
def test_a_marker_that_the_document_spells_stays_text(tiny, family):
    model, spelled = load_model(str(tiny(family)), "cpu"), FAMILIES[family][2][2].replace("▁<", "<")
    prompt, tokenizer = (
        model.prompt(Window(f"a = '{spelled}'\nb = ", "\nreturn b\n", named("python"))),
        model.tokenizer,
    )
    assert sum(id in tokenizer.special for id in prompt.ids) == len(tokenizer.start) + 3
    assert spelled.encode() in tokenizer.bytes_of(prompt.ids)


@pytest.mark.parametrize(
    ("family", "tokens", "expected"),
    [
        (
            "qwen",
            ["<|repo_name|>", "<|file_sep|>"],
            "<|repo_name|>project\n<|file_sep|>b.py\nb = 1\n<|file_sep|>a.py\n"
            "<|fim_prefix|>a = 2\n<|fim_suffix|>end\n<|fim_middle|>",
        ),
        (
            "starcoder",
            ["<repo_name>", "<file_sep>"],
            "<repo_name>project<file_sep>b.py\nb = 1\n<file_sep>"
            "<fim_prefix>a.py\na = 2\n<fim_suffix>end\n<fim_middle>",
        ),
        (
            "granite",
            ["<filename>"],
            "<filename>b.py\nb = 1\n<filename>a.py\n<fim_prefix>a = 2\n<fim_suffix>end\n<fim_middle>",
        ),
        (
            "deepseek",
            [],
            "<s><｜fim▁begin｜># b.py\nb = 1\n\n# a.py\na = 2\n<｜fim▁hole｜>end\n<｜fim▁end｜>",
        ),
        ("smollm", ["<repo_name>", "<file_sep>"], "# b.py\nb = 1\n\n# a.py\nend\n\n# a.py\na = 2\n"),
    ],
)
def test_other_files_are_shown_as_the_family_was_trained(tiny, tmp_path, family, tokens, expected):
    folder = shutil.copytree(tiny(family), tmp_path / "model")
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens(tokens)
    tokenizer.save(str(folder / "tokenizer.json"))
    pack_here(folder)
    snippets = Snippet("similar", "b.py", "b = 1\n"), Snippet("below", "", "end\n")
    window = Window("a = 2\n", "end\n", named("python"), path="a.py", snippets=snippets)
    prompt = load_model(str(folder), "cpu").prompt(window)
    text = tokenizer.decode(prompt.ids, skip_special_tokens=False)
    assert text == expected.replace("a = 2\n", "a = 2\n".removesuffix(prompt.healed.decode()))


def with_tokens_beyond_the_model(folder, family, lacking, added=()):
    """The model lacks the last `lacking` tokens of its family's tokenizer, and all that are added."""
    tokenizer = tokenizers.Tokenizer.from_file(
        str(save_tiny_model(folder, family, packed=False) / "tokenizer.json")
    )
    save_tiny_model(folder, family, packed=False, vocab_size=tokenizer.get_vocab_size() - lacking)
    tokenizer.add_tokens(list(added))
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_codellama_python_completes_without_the_infill_tokens_that_it_lacks(
    tmp_path, caveat, monkeypatch, precision
):
    pack_here(folder := with_tokens_beyond_the_model(tmp_path / "CodeLlama-7b-Python-hf", "codellama", 3))
    monkeypatch.setenv("CAVEAT_PRECISION", precision)
    assert shown(load_model(str(folder), "cpu")) == "[start]b="
    (path := tmp_path / "a.py").write_text("b = \nprint(b)\n")
    command = "complete", f"{path}:1:5", "--model", folder, "--max-lines", 1, "--no-evidence"
    assert caveat.json(*command)["text"]
    assert "has no tokens for filling" in caveat.refusal(*command, "--infill", "prefix-first")


def test_no_prompt_has_a_token_that_the_model_lacks(tmp_path):
    added = "<|repo_name|>", "<|file_sep|>", "<|user|>", "total_price", "\n\t\t"
    folder = with_tokens_beyond_the_model(tmp_path, "qwen", 0, added)
    (folder / "chat_template.jinja").write_text("<|user|>{{ messages[0].content }}<|user|>")
    pack_here(folder)
    model, snippets = load_model(str(folder), "cpu"), (Snippet("similar", "b.py", "b = 1\n"),)
    window = Window(
        "total_price = 2\nb = total_pr", "\nend\n", named("python"), path="a.py", snippets=snippets
    )
    prompt, chat = model.prompt(window), model.chat_prompt("Why?", window)
    assert model.tokenizer.infill.prefix in prompt.ids
    assert b"# b.py\nb = 1\n\n# a.py\ntotal_price = 2\n" in model.tokenizer.bytes_of(prompt.ids)
    assert max(*prompt.ids, *chat.ids) < model.backend.vocabulary
    state = DecodeState(prompt, model.tokenizer)
    assert state.choose(next(model.score(prompt, (), ()))).id < model.backend.vocabulary


def test_the_flag_is_refused_for_a_model_without_the_tokens(tiny, caveat):
    assert "has no tokens for filling" in caveat.refusal(
        "complete", __file__, "--model", tiny(), "--infill", "suffix-first"
    )
    with pytest.raises(CaveatError, match="infill is set to prefix-first"):
        load_model(str(tiny()), "cpu", infill="prefix-first")
