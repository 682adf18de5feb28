"""Tiny random models of real architectures, saved as transformers saves them."""

import argparse
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

_SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "initializer_range": 0.3,
}
# For each family: its architecture, more of its configuration, and its infill tokens.
FAMILIES = {
    "smollm": ("llama", {}, ()),
    "qwen": ("qwen2", {}, ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")),
    "deepseek": (
        "llama",
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e5}},
        ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
    ),
    "codellama": ("llama", {}, ("▁<PRE>", "▁<SUF>", "▁<MID>")),
    "starcoder": ("starcoder2", {"sliding_window": 64}, ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")),
    "mamba": ("mamba", {}, ()),
    "gpt2": ("gpt2", {"max_position_embeddings": 256}, ()),
}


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


def save_tiny_model(folder, family="smollm", seed=0, **shape):
    architecture, extra, _ = FAMILIES[family]
    tokenizer = _tokenizer(family)
    ids = {"vocab_size": len(tokenizer) + 8, "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.AutoConfig.for_model(architecture, **_SHAPE | ids | extra | shape)
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
