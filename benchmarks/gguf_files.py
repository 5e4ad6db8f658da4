"""Writes a Llama for llama.cpp, and runs it there."""

import ctypes
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy
import torch
from torch import Tensor

FILE_TYPES = {"Q4_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, "Q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0}


def write(model: Any, path: Path) -> None:
    """The file has no tokenizer, which makes it a little smaller than a published one."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where transformers rotates the halves of a head.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        array = weight.detach().to(torch.float32 if weight.dim() == 1 else torch.float16).numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(source: Path, path: Path, file_type: str) -> None:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = FILE_TYPES[file_type]
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp cannot quantize {source}")


@llama_cpp.llama_log_callback
def _ignore(level: int, text: bytes, data: Any) -> None:
    pass


def start() -> str:
    """Return the instructions that the library was built with."""
    llama_cpp.llama_log_set(_ignore, None)
    llama_cpp.llama_backend_init()
    return str(llama_cpp.llama_print_system_info().decode())


class Session:
    """One conversation, through the C interface and with its default settings."""

    def __init__(self, path: Path, length: int, threads: int) -> None:
        self._model = llama_cpp.llama_model_load_from_file(
            bytes(path), llama_cpp.llama_model_default_params()
        )
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = settings.n_batch = length
        settings.n_threads = settings.n_threads_batch = threads
        self._context = llama_cpp.llama_init_from_model(self._model, settings)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self._model))

    def step(self, tokens: Tensor, position: int) -> Tensor:
        """Put the tokens at this position, and return the last one's logits."""
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), 0, position, -1)
        numbers = tokens.flatten().tolist()
        array = (llama_cpp.llama_token * len(numbers))(*numbers)
        if llama_cpp.llama_decode(self._context, llama_cpp.llama_batch_get_one(array, len(numbers))):
            raise RuntimeError("llama.cpp cannot decode")
        logits = llama_cpp.llama_get_logits_ith(self._context, -1)
        return torch.from_numpy(numpy.ctypeslib.as_array(logits, (self._vocabulary,)))

    def close(self) -> None:
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)
