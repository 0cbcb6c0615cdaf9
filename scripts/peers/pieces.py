"""The pieces of work: each one's job, its peers, and what counts as the same answer."""

import json
import random
from collections.abc import Callable
from pathlib import Path

import iglu
import numpy as np
import prompts
import torch
import with_matrices
import with_peft
from piece import Job, Piece, Prepare, answers, within
from safetensors.torch import load_file, save_file


def overlaps(folder: Path, side: str) -> tuple[str, bool]:
    ours, theirs = (with_matrices.overlap(folder, answer) for answer in answers(folder, side))
    return f"overlap {theirs:.4f} / {ours:.4f}", min(ours, theirs) >= with_matrices.OVERLAP


def sketched(folder: Path, side: str) -> tuple[str, bool]:
    """With the subspace of a peer's exact Jacobian, or of another sketch."""
    ours, theirs = answers(folder, side)
    rank = ours["v"].shape[1]
    exact = theirs["v"].T if "v" in theirs else torch.linalg.svd(theirs["20"]).Vh[:rank]
    overlap = float((exact @ ours["v"]).square().sum(0).mean())
    return f"overlap {overlap:.3f}", overlap >= 0.95


def objectives(folder: Path, side: str) -> tuple[str, bool]:
    job = json.loads((folder / "job.json").read_text()) | {"folder": folder}
    excess = with_matrices.excess(job, answers(folder, side)[1]["coefficients"].numpy())
    return f"objective {excess.max():+.0e}", bool(excess.min() > -1e-9)


def trained(folder: Path, side: str) -> tuple[str, bool]:
    ours, theirs = answers(folder, side)
    losses = float((ours["losses"] - theirs["losses"]).abs().max())
    expected = with_peft.logits(json.loads((folder / "job.json").read_text()), folder / "naikan")
    logits = float((ours["logits"] - expected).abs().max() / expected.abs().max())
    return f"losses {losses:.0e}, logits {logits:.0e}", losses <= 1e-3 and logits <= 1e-4


def jacobian(template: str, objects: list[int]) -> Job:
    relation = {"template": template, "pairs": [["Osaka", "Japan"]], "layer": 11}
    return {"work": "jacobian", "relation": relation, "objects": objects}


def concepts() -> Job:
    pairs = prompts.cities(200)
    job = {"work": "concepts", "object": 20, "samples": 5, "rank": 64, "beta": 0.075}
    targets = [pairs[(at + 7) % 20][1] for at in range(len(pairs))]
    return job | {
        "relation": {"template": prompts.PLAIN, "pairs": pairs, "layer": 11},
        "targets": targets,
    }


def generation(batch: int) -> Prepare:
    def prepare(folder: Path, model: str, ours: Callable[[Job], object]) -> Job:
        """It steers by the difference between two words' states."""
        ours({"work": "capture", "texts": ["It is wonderful", "It is terrible"]})
        states = load_file(folder / "naikan.safetensors")["15"]
        texts = [
            f"{city} is a city in {country}. Its history begins"
            for city, country in prompts.cities(batch)
        ]
        vector = (0.5 * (states[0] - states[1])).tolist()
        return {"work": "generate", "texts": texts, "layer": 15, "vector": vector, "tokens": 64}

    return prepare


def svd(tolerance: float) -> Prepare:
    def prepare(folder: Path, model: str, ours: Callable[[Job], object]) -> Job:
        """A real Jacobian's spectrum, stretched to 4096 values, between random rotations."""
        ours(jacobian(prompts.PLAIN, [20]))
        real = torch.linalg.svdvals(load_file(folder / "naikan.safetensors")["20"]).numpy()
        values = np.interp(np.linspace(0, 1, 4096), np.linspace(0, 1, len(real)), real)
        torch.manual_seed(0)
        u, v = (torch.linalg.qr(torch.randn(4096, 4096)).Q for _ in range(2))
        np.save(folder / "input.npy", ((u * torch.from_numpy(values).float()) @ v.T).numpy())
        save_file(
            {"u": u[:, :192].contiguous(), "v": v[:, :192].contiguous()},
            folder / "exact.safetensors",
        )
        return {"work": "svd", "rank": 192, "tolerance": tolerance}

    return prepare


def probe(folder: Path, rows: int = 4653, width: int = 2560) -> Job:
    """Standardised features whose variances fall as 1/rank, and noisy labels, 1 in 8 positive."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(rows, width)) / np.sqrt(np.arange(1, width + 1))
    features = latent @ rng.normal(size=(width, width))
    signal = latent[:, :100] @ rng.normal(size=100)
    score = signal / signal.std() + 0.5 * rng.normal(size=rows)
    np.save(folder / "input.npy", (features - features.mean(0)) / features.std(0))
    labels = ["1" if positive else "0" for positive in score > np.quantile(score, 0.875)]
    return {"work": "probe", "labels": labels, "cs": [1e-4, 1e-3, 1e-2, 1e-1, 1.0]}


def training(folder: Path, model: str, _: object) -> Job:
    with_peft.new_adapter(model, folder / "start")
    rng = random.Random(0)
    examples = [[rng.randrange(2, 300) for _ in range(rng.randint(60, 100))] for _ in range(80)]
    return {"work": "train", "examples": examples, "answer": 2, "batch": 4, "rate": 1e-3}


RELATIONAL = {"linear-relational": "with_linear_relational.jacobians"}
HOOKS = {"transformers with hooks": "with_transformers.generate"}
CHOICE = prompts.multiple_choice("{}", ["Egypt", "Japan", "Kenya", "Papua New Guinea"])
ALL = {
    "jacobian": Piece(
        "Jacobian from layer 11 to 20, 41 tokens, of which the subject is fourth from last",
        lambda *_: jacobian(prompts.PLAIN, [20]),
        within(1e-4),
        RELATIONAL,
    ),
    "long-jacobian": Piece(
        "The same, 249 tokens, of which the subject is 22nd from last",
        lambda *_: jacobian(CHOICE, [20]),
        within(1e-4),
        RELATIONAL,
    ),
    "sweep": Piece(
        "Jacobians from 11 to each of 20 to 27",
        lambda *_: jacobian(prompts.PLAIN, list(range(20, 28))),
        within(1e-4),
        RELATIONAL,
    ),
    "sketch": Piece(
        "Jacobian 11→20, approximated at rank 27",
        lambda *_: jacobian(prompts.PLAIN, [20]) | {"work": "sketch", "object": 20, "rank": 27},
        sketched,
        RELATIONAL,
    ),
    "concepts": Piece(
        "Concepts and causality, 200 five-shot items",
        lambda *_: concepts(),
        within(1e-4),
        {"linear-relational": "with_linear_relational.concepts"},
    ),
    "prefix": Piece(
        "Capture, 256 five-shot prompts with a common prefix",
        lambda *_: {"work": "capture", "texts": prompts.questions(256)},
        within(1e-4),
        {
            "transformers": "with_transformers.capture",
            "transformers, prefix cached": "with_transformers.capture_after_prefix",
        },
    ),
    "mixed": Piece(
        "Capture, 64 unrelated prompts of mixed length",
        lambda *_: {"work": "capture", "texts": prompts.passages(64)},
        within(1e-4),
        {"transformers": "with_transformers.capture", "nnsight": "with_transformers.trace"},
    ),
    "iglu": Piece(
        f"Capture, IGLU's prompts on {iglu.GRIDS} grids",
        iglu.capture,
        within(1e-4),
        {"transformers, prefix cached": "with_transformers.capture_after_prefix"},
    ),
    "generate": Piece("Steered generation, 64 tokens, batch 1", generation(1), within(0), HOOKS),
    "generate-16": Piece("The same, batch 16", generation(16), within(0), HOOKS),
    "svd": Piece(
        "Rank-192 factors of a 4096² matrix, at tolerance 0.05",
        svd(0.05),
        overlaps,
        {
            "`torch.linalg.svd`": "with_matrices.svd",
            "`torch.svd_lowrank`": "with_matrices.low_rank",
        },
    ),
    "exact-svd": Piece(
        "The same at the default tolerance, as in the studies",
        svd(1e-10),
        overlaps,
        {"`torch.linalg.svd`": "with_matrices.svd"},
    ),
    "probe": Piece(
        "Probe path, 4,653×2,560, five values of C",
        lambda folder, *_: probe(folder),
        objectives,
        {
            "scikit-learn, to an equal objective": "with_matrices.tight_probes",
            "scikit-learn, its default tolerance": "with_matrices.probes",
        },
    ),
    "training": Piece(
        "LoRA, 20 steps of 4 examples",
        training,
        trained,
        {"transformers with PEFT": "with_peft.train"},
    ),
}
