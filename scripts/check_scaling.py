#!/usr/bin/env python3
"""Give the examples an input and ten times as much, and print how time and peak memory grow.

The times are of whole commands, the least of two runs. Run `cargo build --examples` first.
"""

import array
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[1]
TINY = ROOT / "crates/naikan-model/tests/fixtures/llama"
MOST = 11


def prompts(folder: Path, count: int) -> str:
    rng, words = random.Random(0), (ROOT / "LICENSE").read_text().lower().split()
    lines = (" ".join(rng.sample(words, 12)) for _ in range(count))
    (folder / "prompts.txt").write_text("\n".join(lines))
    return (
        "capture --prompts prompts.txt --sites resid_post.9 --positions last --out out.safetensors"
    )


def nodes(folder: Path, count: int) -> str:
    parents = range(count // 10 // 5)
    tree = {
        f"b{b}": {f"p{b}x{p}": [f"c{b}x{p}x{c}" for c in range(9)] for p in parents}
        for b in range(5)
    }
    (folder / "tree.json").write_text(json.dumps(tree))
    settings = "--keep-unknown --layers 0:2 --rank 8 --beta 1 --analyses --items 1000000"
    return f"lhc --tree tree.json --model {TINY} {settings} --shots 1 --store store"


def rows(folder: Path, count: int) -> str:
    rng, width = random.Random(0), 256
    values = array.array("f", (rng.gauss(0, 1) for _ in range(count * width)))
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({count}, {width})}}".ljust(117)
    (folder / "x.npy").write_bytes(b"\x93NUMPY\1\0v\0" + f"{header}\n".encode() + values.tobytes())
    labels = ("ab"[values[row * width] + rng.gauss(0, 1) > 0] for row in range(count))
    (folder / "labels.txt").write_text("\n".join(labels))
    return "probe --features x.npy --labels labels.txt --c 1 --balanced --json"


def trials(folder: Path, count: int) -> str:
    rng, lines = random.Random(0), ["correct,task,plausibility,item"]
    for item in range(count // 6):
        ease = rng.gauss(1, 1)
        for task, kind in [(task, kind) for task in range(3) for kind in range(2)]:
            correct = rng.random() < 1 / (1 + math.exp(0.3 * task * kind - ease))
            lines.append(f"{int(correct)},t{task},p{kind},i{item}")
    (folder / "trials.csv").write_text("\n".join(lines))
    return "glmm trials.csv --formula correct~task*plausibility+(1|item) --json"


def measure(prepare: Callable[[Path, int], str], count: int) -> tuple[float, float]:
    """Seconds and peak GB, in a fresh folder."""
    with tempfile.TemporaryDirectory() as folder:
        name, *flags = prepare(Path(folder), count).split()
        command = [sys.executable, "-S", str(ROOT / "scripts/peers/peak.py")]
        command += [str(ROOT / "target/debug/examples" / name), *flags]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"error: {name} failed:\n{done.stderr}")
        return time.perf_counter() - start, float(done.stdout.split()[-1])


def main() -> None:
    print("| Input | Sizes | Seconds | Growth | Peak GB |\n" + "|---" * 5 + "|")
    steep = []
    for name, prepare, count in [
        ("Prompts", prompts, 200),
        ("Tree nodes", nodes, 2000),
        ("Probe rows", rows, 10_000),
        ("Trials", trials, 30_000),
    ]:
        small, large = (
            min(measure(prepare, size) for _ in range(2)) for size in [count, 10 * count]
        )
        growth = large[0] / small[0]
        times = f"{small[0]:.2f}, {large[0]:.2f} | {growth:.1f}×"
        print(
            f"| {name} | {count:,}, {10 * count:,} | {times} | {small[1]:.2f}, {large[1]:.2f} |",
            flush=True,
        )
        steep += [name] * (growth > MOST)
    if steep:
        raise SystemExit(f"error: time grows more than {MOST} times with {', '.join(steep)}")


if __name__ == "__main__":
    main()
