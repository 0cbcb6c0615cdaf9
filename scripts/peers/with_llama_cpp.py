"""Greedy replies from llama.cpp's server, with the checkpoint's own bf16 weights."""

import atexit
import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests
import torch

Work = Callable[[], dict[str, torch.Tensor]]
# scripts/race installs it there.
SERVER = Path(sys.prefix) / "llama.cpp/bin/llama-server"


def by_pairs(weight: torch.Tensor, heads: int) -> torch.Tensor:
    """Rope turns entry i of a head with entry i + n/2 in transformers, and neighbours here."""
    return weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def write_gguf(model: str, path: Path) -> None:
    """For a checkpoint of the llama family with SmolLM2's tokenizer."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    folder = Path(snapshot_download(model, allow_patterns=["*.json", "*.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    bpe = json.loads((folder / "tokenizer.json").read_text())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
    writer.add_token_merges(bpe["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(folder / "model.safetensors").items():
        own_name = names.get_name(name, try_suffixes=[".weight"])
        module = name.split(".")[-2]
        if module in heads:
            weight = by_pairs(weight, heads[module])
        if weight.ndim == 1:
            writer.add_tensor(own_name, weight.float().numpy())
        else:
            stored = weight.contiguous().view(torch.uint8).numpy()
            writer.add_tensor(own_name, stored, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def converted(model: str) -> Path:
    """The process ends after converting, since that is no part of the work."""
    path = Path(sys.prefix) / f"{model.replace('/', '--')}.gguf"
    if not path.exists():
        write_gguf(model, path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
        raise SystemExit
    return path


def serve(job: dict[str, Any]) -> str:
    """Starts a server that ends with this process, and returns its address once it is ready."""
    if not SERVER.exists():
        raise SystemExit("error: llama.cpp is not installed; scripts/race needs micromamba for it")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(SERVER), "--model", str(converted(job["model"])), "--port", str(port)]
    command += ["--threads", str(job["threads"]), "--ctx-size", "1024", "--parallel", "1"]
    server = subprocess.Popen([*command, "--no-warmup"], stdout=sys.stderr)
    atexit.register(server.wait)
    atexit.register(server.terminate)

    address = f"http://127.0.0.1:{port}"
    while server.poll() is None:
        try:
            if requests.get(f"{address}/health").ok:
                return address
        except requests.ConnectionError:
            pass
        time.sleep(0.02)
    raise SystemExit("error: llama.cpp's server stopped")


def complete(job: dict[str, Any]) -> Work:
    address = serve(job)

    def reply(prompt: list[int], tokens: int) -> Any:
        request = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "n_probs": 1}
        response = requests.post(f"{address}/completion", json=request | {"cache_prompt": False})
        response.raise_for_status()
        return response.json()["completion_probabilities"]

    if job["warm"]:
        reply([5, 6, 7], 1)

    def work() -> dict[str, torch.Tensor]:
        replies = [reply(prompt, job["tokens"]) for prompt in job["prompts"]]
        return {
            "ids": torch.tensor([[token["id"] for token in row] for row in replies]),
            "log_probs": torch.tensor([[token["logprob"] for token in row] for row in replies]),
        }

    return work
