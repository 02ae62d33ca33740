"""Downloads a small Llama-architecture model and writes it as an 8-bit GGUF: to_gguf.py REPOSITORY OUTPUT"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 type of the weights)
import numpy
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def describe_network(writer, config):
    setters = {
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_hidden_layers": writer.add_block_count,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rope_theta": writer.add_rope_freq_base,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
    }
    for key, setter in setters.items():
        setter(config[key])


def describe_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave_halves(matrix, head_size):
    """Transformers rotates row i of a head with row i + size/2; llama.cpp rotates neighbouring rows."""
    rows = numpy.arange(len(matrix)).reshape(-1, 2, head_size // 2)
    return matrix[rows.transpose(0, 2, 1).ravel()]


def add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for source_name, stored in load_file(folder / "model.safetensors").items():
        name = names.get_name(source_name, try_suffixes=[".weight"])
        weights = stored.astype("float32")
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weights = interleave_halves(weights, config["hidden_size"] // config["num_attention_heads"])
        if weights.ndim > 1:
            writer.add_tensor(name, gguf.quantize(weights, eight_bit), raw_dtype=eight_bit)
        else:
            writer.add_tensor(name, weights)


def main(repository, output):
    folder = Path(output).with_suffix(".source")
    for name in FILES:
        hf_hub_download(repository, name, local_dir=folder)
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(output, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
