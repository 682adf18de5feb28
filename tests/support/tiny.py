"""Tiny random models of real architectures, saved as transformers saves them."""

import argparse
from functools import cache
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from caveat.core.checksums import sealed
from caveat.core.llm import families
from caveat.core.llm.backends.cpu.agreement import disagreement
from caveat.core.llm.backends.cpu.library import kernels
from caveat.core.llm.backends.cpu.pack_cache import packed_path, verdict_path
from caveat.core.llm.backends.cpu.packed_file import read_packed
from caveat.core.llm.backends.cpu.packer import pack

_SHAPE = {  # The smallest that the kernel takes, with query heads that share a key head.
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "initializer_range": 0.1,
}
_QWEN = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
_STARCODER = ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")
_YARN = {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1e4, "original_max_position_embeddings": 1024}
_MULTIPLIERS = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.4,
    "logits_scaling": 2.0,
}
# For each family: its architecture, more of its configuration, and its infill tokens.
FAMILIES = {
    "smollm": ("llama", {}, ()),
    "smollm3": ("smollm3", {"no_rope_layer_interval": 2, "pad_token_id": None}, ()),
    "qwen": ("qwen2", {"tie_word_embeddings": True}, _QWEN),
    "qwen3": ("qwen3", {"head_dim": 64, "rope_parameters": _YARN}, _QWEN),
    "granite": ("granite", _MULTIPLIERS | {"attention_bias": True, "mlp_bias": True}, _STARCODER),
    "deepseek": (
        "llama",
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e5}},
        ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
    ),
    "codellama": ("llama", {}, ("▁<PRE>", "▁<SUF>", "▁<MID>")),
    "starcoder": ("starcoder2", {"sliding_window": 64}, _STARCODER),
    "mistral": ("mistral", {"sliding_window": 64}, ()),
    "mamba": ("mamba", {}, ()),
    "gpt2": ("gpt2", {"max_position_embeddings": 256}, ()),
}


@cache
def _tokenizer(family):
    text = Path(argparse.__file__).read_text()[:30_000]
    if family == "codellama":  # SentencePiece's conventions
        tokenizer = Tokenizer(models.BPE(byte_fallback=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in (9, 10, *range(33, 127))]
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=["<s>", "</s>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([text], trainer)
    if family in ("codellama", "deepseek"):
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer.add_tokens(list(FAMILIES[family][2]))  # not marked special, as in Qwen's and DeepSeek's
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


def pack_here(folder):
    """As the first load would, but without a second import of torch."""
    (path := packed_path(folder)).parent.mkdir(parents=True, exist_ok=True)
    assert pack(folder, path) is None
    assert disagreement(read_packed(path), kernels()[0], 1) is None
    verdict_path(path, kernels()[0]).write_bytes(sealed(b""))
    return path


def save_tiny_model(folder, family="smollm", seed=0, packed=True, **shape):
    architecture, extra, _ = FAMILIES[family]
    tokenizer = _tokenizer(family)
    ids = {"vocab_size": len(tokenizer) + 8, "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.AutoConfig.for_model(architecture, **_SHAPE | ids | extra | shape)
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
        elif "norm" in name:
            torch.nn.init.normal_(parameter, mean=1, std=0.2)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if packed and architecture in families.FAMILIES:
        pack_here(folder)
    return folder
