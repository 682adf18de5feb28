"""Read a checkpoint with transformers: for packing, for GPUs, and for models that the kernel cannot run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.prompt import MAX_TOKENS
from caveat.core.llm.tokenizer import Chat, Tokenizer, TokenTable, token_table

_LOCAL = {"local_files_only": True, "trust_remote_code": False}


@contextmanager
def _reading() -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # A checkpoint can be wrong in more ways than transformers has exceptions for.
        raise CaveatError(first_line(error)) from error


def load_config(folder: Path) -> Any:
    with _reading():
        return transformers.AutoConfig.from_pretrained(folder, **_LOCAL).get_text_config()


def context_of(config: Any) -> int:
    """The most tokens that the model can read."""
    return getattr(config, "max_position_embeddings", None) or 2 * MAX_TOKENS


def load_weights(folder: Path, dtype: torch.dtype | str) -> Any:
    with _reading():
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, output_loading_info=True, **_LOCAL
        )
    if report["missing_keys"]:
        raise CaveatError(f"its weights lack {min(report['missing_keys'])}")
    if "Masked" in "".join(model.config.architectures or ()):
        raise CaveatError("it is not a causal language model")
    return model.eval().requires_grad_(False)


def _chat(tokenizer: Any) -> Chat | None:
    """The template is filled in with a mark alone, so that no user's text can become a special token."""
    mark = "QUESTION-MARK"
    try:
        message = {"role": "user", "content": mark}
        text = tokenizer.apply_chat_template([message], tokenize=False, add_generation_prompt=True)
        opening, closing = (tokenizer.encode(part, add_special_tokens=False) for part in text.split(mark))
    except Exception:  # A base model has no template, and a template may raise anything.
        return None
    return opening, closing


def load_token_table(folder: Path) -> TokenTable:
    # transformers rebuilds a tokenizer from its class's name, and so DeepSeek-Coder's loses white space.
    # The second class takes tokenizer.json as it is.
    kinds = [transformers.AutoTokenizer, transformers.PreTrainedTokenizerFast]
    for kind in kinds if (folder / "tokenizer.json").exists() else kinds[:1]:
        with _reading():
            loaded = kind.from_pretrained(folder, **_LOCAL)
            table = token_table(loaded.backend_tokenizer.to_str(), loaded.all_special_ids, _chat(loaded))
            if Tokenizer(table).keeps_code():
                return table
    raise CaveatError("its tokenizer does not give code back unchanged, so the model would see other text")
