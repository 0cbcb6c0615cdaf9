"""The pieces on models of 1.7B and 3B, which are bound by the machine's memory or arithmetic."""

import math
from collections.abc import Callable
from pathlib import Path

import machine
import prompts
from huggingface_hub import snapshot_download
from piece import Cost, Job, Limit, Piece, Prepare, answers, within
from safetensors import safe_open
from transformers import AutoTokenizer

SMOL_2 = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMOL_3 = "HuggingFaceTB/SmolLM3-3B"
IN_F32 = {"transformers": "with_transformers.complete"}
IN_BF16 = {"transformers in bf16": "with_transformers.complete_in_bf16"}
LLAMA_CPP = {"llama.cpp, BF16": "with_llama_cpp.complete"}
# These round activations to bf16, which moves a log-probability by up to about this much.
ROUNDING = {*IN_BF16.values(), *LLAMA_CPP.values()}
ROUNDING_ERROR = 0.25


def weight_files(model: str) -> list[Path]:
    folder = snapshot_download(model, allow_patterns=["*.json", "*.safetensors"])
    return sorted(Path(folder).glob("*.safetensors"))


def checkpoint_gb(model: str) -> float:
    return sum(path.stat().st_size for path in weight_files(model)) / 1e9


def completion(texts: list[str], length: int, tokens: int) -> Prepare:
    """Greedy replies of so many `tokens` to the first `length` tokens of each text."""

    def prepare(folder: Path, model: str, ours: Callable[[Job], object]) -> Job:
        # No side should wait for the disk.
        for path in weight_files(model):
            with path.open("rb") as file:
                while file.read(1 << 24):
                    pass
        rows = AutoTokenizer.from_pretrained(model)(texts).input_ids
        return {"work": "complete", "prompts": [row[:length] for row in rows], "tokens": tokens}

    return prepare


def same_replies(folder: Path, side: str) -> tuple[str, bool]:
    """In f32 all tokens must be equal. A peer that rounds may go its own way at a near tie."""
    ours, theirs = answers(folder, side)
    agree = (ours["ids"] == theirs["ids"]).cumprod(1)
    gap = float(((ours["log_probs"] - theirs["log_probs"]).abs() * agree).max())
    words = f"{int(agree.sum())} of {agree.numel()} tokens, log p {gap:.0e}"
    if side in ROUNDING:
        return words, bool(agree[:, 0].all()) and gap <= ROUNDING_ERROR
    return words, bool(agree.all()) and within(1e-3)(folder, side)[1]


def weights_read(job: Job, cost: Cost) -> float:
    """GB/s. Each token reads every weight once."""
    return checkpoint_gb(job["model"]) * int(job["tokens"]) / cost.seconds


def arithmetic_done(job: Job, cost: Cost) -> float:
    """GFLOP/s in the blocks' projections. Attention and the head are not counted."""
    weights = 0
    for path in weight_files(job["model"]):
        with safe_open(path, "pt") as file:
            names = [name for name in file.keys() if name.endswith("_proj.weight")]
            weights += sum(math.prod(file.get_slice(name).get_shape()) for name in names)
    return 2e-9 * weights * sum(map(len, job["prompts"])) / cost.seconds


def checkpoint_size(model: str) -> Limit:
    return Limit("the checkpoint", "GB", lambda _: checkpoint_gb(model), lambda _, c: c.peak_gb)


# The reply to it does not end within 64 tokens.
OPENING = ["The history of the Roman Empire spans many centuries. It begins with"]
ALL = {
    "first-token": Piece(
        "1.7B: from a new process to the first token",
        completion(OPENING, 16, 1),
        same_replies,
        IN_F32 | IN_BF16 | LLAMA_CPP,
        model=SMOL_2,
        is_whole=True,
        limit=checkpoint_size(SMOL_2),
    ),
    "first-token-3b": Piece(
        "3B: the same",
        completion(OPENING, 16, 1),
        same_replies,
        IN_F32 | IN_BF16,
        model=SMOL_3,
        is_whole=True,
        limit=checkpoint_size(SMOL_3),
    ),
    "generate-1.7b": Piece(
        "1.7B: generation, 64 tokens, batch 1",
        completion(OPENING, 16, 64),
        same_replies,
        IN_F32 | IN_BF16 | LLAMA_CPP,
        model=SMOL_2,
        limit=Limit("the memory bus", "GB/s", machine.memory_rate, weights_read),
    ),
    "read-1.7b": Piece(
        "1.7B: reading a prompt of 512 tokens",
        completion([prompts.licence() * 3], 512, 1),
        same_replies,
        IN_F32 | LLAMA_CPP,
        model=SMOL_2,
        limit=Limit("the best product", "GFLOP/s", machine.product_rate, arithmetic_done),
    ),
}
