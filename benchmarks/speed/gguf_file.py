"""Write a Llama checkpoint as a Q8_0 GGUF file. It has no tokenizer: the benchmark passes token ids."""

from pathlib import Path

import gguf
import transformers


def write_q8(folder: Path, target: Path) -> None:
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    config, kind = model.config, gguf.GGMLQuantizationType.Q8_0
    size = config.hidden_size // config.num_attention_heads
    writer = gguf.GGUFWriter(target, "llama")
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
        values, name = parameter.detach().numpy(), renaming.get_name(name, (".weight",))
        if ".attn_q." in name or ".attn_k." in name:  # llama.cpp wants a rotation's two rows side by side.
            values = values.reshape(-1, 2, size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quants.quantize(values, kind), raw_dtype=kind)
    for write in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file):
        write()
    writer.close()
