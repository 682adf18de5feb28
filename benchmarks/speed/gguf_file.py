"""Write a checkpoint as a GGUF file, which llama.cpp quantises. It has no tokenizer, and takes ids."""

import ctypes
import os
import tempfile
from pathlib import Path

from caveat.core.llm.hub import fetch
from caveat.core.requests import DEFAULT_MODEL, LARGE_MODEL
from caveat.core.storage import cache_folder

RIVAL_FORMATS = {DEFAULT_MODEL: "Q8_0", LARGE_MODEL: "Q4_0"}  # at which llama.cpp is timed


def _write_float16(folder: Path, target: Path) -> None:
    import gguf

    from caveat.core.llm.checkpoint import load_weights

    model = load_weights(folder, "auto")
    config = model.config
    size = config.hidden_size // config.num_attention_heads
    writer = gguf.GGUFWriter(target, config.model_type)
    for key, value in {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "block_count": config.num_hidden_layers,
        "feed_forward_length": config.intermediate_size,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "rope_dimension_count": size,
        "rope_freq_base": float(config.rope_parameters["rope_theta"]),
        "layer_norm_rms_eps": config.rms_norm_eps,
        "vocab_size": config.vocab_size,
        "tokenizer_model": "none",
    }.items():
        getattr(writer, f"add_{key}")(value)
    renaming = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = (parameter.half() if parameter.ndim == 2 else parameter.float()).numpy()
        name = renaming.get_name(name, (".weight",))
        if ".attn_q." in name or ".attn_k." in name:  # llama.cpp wants a rotation's two rows side by side.
            values = values.reshape(-1, 2, size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(name, values)
    for write in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file):
        write()
    writer.close()


def gguf_file(model: str, kind: str) -> Path:
    """Of a model of the family llama or smollm3, at Q8_0 for example. It is made once, in Caveat's cache."""
    target = cache_folder() / "gguf" / f"{Path(model).name}-{kind}.gguf"
    if not target.exists():
        import llama_cpp

        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            _write_float16(fetch(model), whole := Path(scratch, "whole"))
            settings, rounded = llama_cpp.llama_model_quantize_default_params(), Path(scratch, "rounded")
            settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
            if llama_cpp.llama_model_quantize(
                os.fsencode(whole), os.fsencode(rounded), ctypes.byref(settings)
            ):
                raise SystemExit(f"llama.cpp cannot quantise {model}")
            rounded.replace(target)
    return target
