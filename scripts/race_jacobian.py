#!/usr/bin/env python3
"""Time the `jacobian` example beside linear-relational, and check that they agree.

Run it through scripts/race-jacobian, which installs the peer. The two sides take turns with the
same threads, in f32 on the CPU. The peer is warmed up; our side starts a fresh process each time.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from linear_relational import Prompt
from linear_relational.training.train_lre import train_lre
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SUBJECT_LAYER, OBJECT_LAYER = 11, 20
SHOTS = {
    "Lima": "Peru",
    "Lyon": "France",
    "Toronto": "Canada",
    "Milan": "Italy",
    "Perth": "Australia",
}


def question(item: str, options: list[str]) -> str:
    return f"Place: {item}\nChoices:\n" + "".join(f"- {o}\n" for o in options) + "Answer:"


def templates() -> dict[str, str]:
    plain = "".join(f"{city} is part of {country}\n" for city, country in SHOTS.items())
    countries = list(SHOTS.values())
    asked = "".join(f"{question(city, countries)} {SHOTS[city]}\n\n" for city in SHOTS)
    task = (
        "Each question below names a place and lists several countries. Exactly one of those "
        "countries contains the place. Reply with the name of that country, spelt just as it is in "
        "the list, and write nothing else. Five questions are answered for you, to show the form "
        "that a reply takes. After those comes one more question of the same kind, which is left "
        "open for you to answer in turn.\n\n"
    )
    return {
        "plain": plain + "\n{} is part of",
        "multiple choice": task
        + asked
        + question("{}", ["Egypt", "Japan", "Kenya", "Papua New Guinea"]),
    }


def ours(binary: Path, template: str, threads: int) -> tuple[float, torch.Tensor]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "jacobian.safetensors"
        command = [str(binary), "--model", MODEL, "--device", "cpu", "--threads", str(threads)]
        command += ["--template", template, "--subject", "Osaka", "--object", "Japan"]
        command += ["--layers", f"{SUBJECT_LAYER}:{OBJECT_LAYER}", "--out", str(out), "--json"]
        seconds = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return seconds["seconds"], load_file(out)["weight"].clone()


def theirs(model: Any, tokenizer: Any, template: str) -> tuple[float, torch.Tensor]:
    prompts = [Prompt(template.format("Osaka"), "Japan", "Osaka")]
    start = time.perf_counter()
    layers = "model.layers.{num}"
    lre = train_lre(model, tokenizer, layers, "in", SUBJECT_LAYER, OBJECT_LAYER, prompts)
    return time.perf_counter() - start, lre.weight


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    # Frozen weights spare the peer's autograd from saving what it does not need.
    model = AutoModelForCausalLM.from_pretrained(MODEL).float().requires_grad_(False)
    theirs(model, tokenizer, "So {} is")

    print("| Prompt | Tokens | From the subject on | linear-relational | naikan | Ratio | Error |")
    for name, template in templates().items():
        rounds = [
            (
                theirs(model, tokenizer, template),
                ours(arguments.binary, template, arguments.threads),
            )
            for _ in range(arguments.rounds)
        ]
        peer, own = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
        (_, expected), (_, found) = rounds[0]
        error = float((found - expected).abs().max() / expected.abs().max())
        tokens = len(tokenizer.encode(template.format("Osaka")))
        tail = 1 + len(tokenizer.encode(template.split("{}")[1]))
        times = f"{peer:.2f} s | {own:.2f} s | {peer / own:.1f}×"
        print(f"| {name} | {tokens} | {tail} | {times} | {error:.1e} |", flush=True)
        if not error < 1e-4:
            raise SystemExit("error: the two Jacobians differ")


if __name__ == "__main__":
    main()
