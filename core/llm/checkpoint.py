"""Read a checkpoint with transformers: for packing, for GPUs, and for models that the kernel cannot run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open

from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.prompt import MAX_TOKENS
from caveat.core.llm.tokenizer import Chat, Tokenizer, TokenTable, token_table

_LOCAL = {"local_files_only": True, "trust_remote_code": False}
_OWN_SYSTEM_MESSAGE = "/system_override"  # With this, SmolLM3's template adds no date and no mode.
_ANY_DAY = "{% macro strftime_now(format) %}1 January 2025{% endmacro %}"  # for others that want a date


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


class Skeleton:
    """A transformers model in float32 whose matrices stay on the disk, for `read` to fetch one at a time."""

    def __init__(self, folder: Path) -> None:
        config = load_config(folder)
        with _reading():
            self._files = {
                name: file for file in _weight_files(folder) for name in safe_open(file, "pt").offset_keys()
            }
            with torch.device("meta"):
                self.model: Any = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
        self._names: dict[torch.Tensor, str] = {}  # Tied weights have two names, and either may be stored.
        for name, parameter in self.model.named_parameters(remove_duplicate=False):
            for stored in (name, name.removeprefix(f"{self.model.base_model_prefix}.")):
                if stored in self._files:
                    self._names.setdefault(parameter, stored)
        if missing := [name for name, own in self.model.named_parameters() if own not in self._names]:
            raise CaveatError(f"its weights lack {min(missing)}")
        for module in self.model.modules():
            if not isinstance(module, torch.nn.Linear | torch.nn.Embedding):
                for name, parameter in list(module.named_parameters(recurse=False)):
                    module.register_parameter(name, torch.nn.Parameter(self.read(parameter).float().clone()))
        self.model.model.rotary_emb = type(self.model.model.rotary_emb)(config)
        self.model.eval().requires_grad_(False)

    def read(self, parameter: torch.Tensor) -> torch.Tensor:
        """In the type that it is stored in."""
        name = self._names[parameter]
        with _reading(), safe_open(self._files[name], "pt") as file:
            tensor = file.get_tensor(name)
        if tensor.shape != parameter.shape:
            raise CaveatError(f"its weights {name} do not have the shape that config.json gives them")
        return tensor


def _weight_files(folder: Path) -> list[Path]:
    if (whole := folder / "model.safetensors").exists():
        return [whole]
    shards = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values()
    return [folder / name for name in sorted(set(shards))]


def _chat(tokenizer: Any) -> Chat | None:
    """The template is filled in with a mark alone, so that no user's text can become a special token.

    A prompt must be the same on every day, and must be answered at once, with no thinking aloud.
    """
    mark = "QUESTION-MARK"
    messages = [{"role": "user", "content": mark}]
    if _OWN_SYSTEM_MESSAGE in str(tokenizer.chat_template):
        messages.insert(
            0, {"role": "system", "content": f"You are a helpful assistant. {_OWN_SYSTEM_MESSAGE}"}
        )
    try:
        text = tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            chat_template=_ANY_DAY + tokenizer.get_chat_template(),
        )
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
