#!/usr/bin/env python3
"""Run naikan-model's tests on a device, then time it beside PyTorch with random weights.

It runs from the folder that scripts/gpu-check builds, on PyTorch's own libtorch.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch_llama import Llama

HERE = Path(__file__).resolve().parent
SIZES = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads"
# The sizes, and the work as benches/workloads.rs reads it.
SHAPES: dict[str, tuple[list[int], dict[str, list[int]]]] = {
    "llama-3-8b": (
        [128_256, 4096, 14_336, 32, 32],
        {"capture": [256, 256], "generate": [16, 64, 64], "jacobian": [41, 4, 12, 21]},
    ),
    "small": (
        [1000, 256, 896, 6, 8],
        {"capture": [16, 64], "generate": [4, 16, 16], "jacobian": [41, 4, 1, 4]},
    ),
}


def run(binary: str, arguments: list[str], device: str, capture: bool) -> str:
    packages = Path(torch.__file__).parent.parent
    libraries = [packages / "torch/lib", *packages.glob("nvidia/*/lib")]
    paths = [*map(str, libraries), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(paths), "NAIKAN_TEST_DEVICE": device}
    stdout = subprocess.PIPE if capture else None
    command = [str(HERE / binary), *arguments]
    done = subprocess.run(command, cwd=HERE, env=environment, stdout=stdout, text=True)
    if done.returncode != 0:
        raise SystemExit(f"error: `{binary}` failed on {device}")
    return done.stdout


def seconds(work: Callable[[], torch.Tensor]) -> float:
    """The best of two runs after one to warm up, as on our side."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        with torch.no_grad():
            work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def peer(job: dict[str, Any]) -> dict[str, float]:
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[job["dtype"]]
    model = Llama(job["config"], job["device"], dtype)

    def ids(count: int, tokens: int) -> torch.Tensor:
        return torch.randint(1000, (count, tokens), device=job["device"])

    generate, jacobian = job["generate"], job["jacobian"]
    return {
        "capture": seconds(lambda: model.capture(ids(*job["capture"]))),
        "generate": seconds(lambda: model.generate(ids(*generate[:2]), generate[2])),
        "jacobian": seconds(lambda: model.jacobian(ids(1, jacobian[0]), *jacobian[1:])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shape", choices=SHAPES, default="llama-3-8b")
    parser.add_argument("--dtype", choices=["f32", "bf16"], help="default: bf16, but f32 on a CPU")
    arguments = parser.parse_args()
    device = arguments.device
    if not torch.__version__.startswith("2.11."):
        raise SystemExit(f"error: this needs PyTorch 2.11, not {torch.__version__}")
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise SystemExit("error: PyTorch finds no GPU; try --device cpu --shape small")

    # The tests cover f32, bf16 and f16. Those on real models need a download.
    run("model", ["--skip", "real::", "--test-threads", "1", "--nocapture"], device, capture=False)

    sizes, work = SHAPES[arguments.shape]
    config: dict[str, Any] = dict(zip(SIZES.split(), sizes))
    config |= {"model_type": "llama", "num_key_value_heads": config["num_attention_heads"] // 4}
    dtype = arguments.dtype or ("f32" if device == "cpu" else "bf16")
    job = {"config": config, "device": device, "dtype": dtype, **work}
    ours, theirs = json.loads(run("workloads", [json.dumps(job)], device, capture=True)), peer(job)

    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    print(f"\n{arguments.shape} in {dtype} on {name}, PyTorch {torch.__version__}\n")
    print("| Work | Size | PyTorch | naikan | Ratio |\n|---|---|---|---|---|")
    for task, size in work.items():
        times = f"{theirs[task]:.3f} s | {ours[task]:.3f} s | {theirs[task] / ours[task]:.1f}×"
        print(f"| {task} | {size} | {times} |")


if __name__ == "__main__":
    main()
