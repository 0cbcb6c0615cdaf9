"""Do a folder's job with one peer, `module.function`, save its answer, and print the seconds.

The function loads and warms up, and returns the work that is timed.
"""

import importlib
import json
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import save_file

side, folder = sys.argv[1], Path(sys.argv[2])
module, function = side.split(".")
job = json.loads((folder / "job.json").read_text()) | {"folder": folder}
torch.set_num_threads(job["threads"])
work = getattr(importlib.import_module(module), function)(job)
start = time.perf_counter()
answer = work()
seconds = time.perf_counter() - start
tensors = {name: tensor.detach().contiguous().clone() for name, tensor in answer.items()}
save_file(tensors, folder / f"{side}.safetensors")
print(seconds)
