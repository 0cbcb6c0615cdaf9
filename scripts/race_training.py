"""Times LoRA training beside transformers with PEFT, and checks that the two agree.

Both start from one adapter that PEFT made, and see the same batches. At the end PEFT loads the
adapter that naikan trained. Needs torch, transformers and peft, and the `training` benchmark:

    python scripts/race_training.py [--model ID_OR_DIR] [--steps 20]
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, get_linear_schedule_with_warmup

BATCH, RATE, ANSWER = 4, 1e-3, 2


def base(name: str) -> Any:
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def train(model: Any, examples: list[list[int]]) -> list[float]:
    """Rows are padded on the left, so that PEFT too computes only the answers' logits."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, lr=RATE, weight_decay=0.0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, 0, len(examples) // BATCH)
    losses = []
    for start in range(0, len(examples), BATCH):
        rows = examples[start : start + BATCH]
        width = max(map(len, rows))
        ids = torch.tensor([[0] * (width - len(row)) + row for row in rows])
        mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])[:, :-1]
        logits = model(
            input_ids=ids[:, :-1],
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0),
            logits_to_keep=ANSWER,
            use_cache=False,
        ).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, -ANSWER:].flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--command", default="cargo bench --quiet --bench training --")
    args = parser.parse_args()

    torch.manual_seed(0)
    rng = random.Random(0)
    lengths = [rng.randint(60, 100) for _ in range(BATCH * args.steps)]
    examples = [[rng.randrange(2, 300) for _ in range(length)] for length in lengths]
    config = LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    model = get_peft_model(base(args.model), config).eval()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save_pretrained(folder / "start")
        job = {"examples": examples, "answer": ANSWER, "batch": BATCH, "rate": RATE}
        (folder / "job.json").write_text(json.dumps(job))
        ours = json.loads(subprocess.check_output([*args.command.split(), args.model, name]))
        start = time.perf_counter()
        losses = train(model, examples)
        seconds = time.perf_counter() - start
        loaded = PeftModel.from_pretrained(base(args.model), folder / "trained")
        logits = loaded(input_ids=torch.tensor(examples[:1])).logits[0, -1].detach()

    loss_gap = max(abs(a - b) for a, b in zip(losses, ours["losses"], strict=True))
    logit_gap = float((logits - torch.tensor(ours["logits"])).abs().max() / logits.abs().max())
    ratio = seconds / ours["seconds"]
    print(f"PEFT {seconds:.1f} s, naikan {ours['seconds']:.1f} s: {ratio:.2f} times as fast")
    print(f"The losses differ by {loss_gap:.1e}. Our adapter's logits, by {logit_gap:.1e} in PEFT")
    if loss_gap > 1e-3 or logit_gap > 1e-4:
        raise SystemExit("they disagree")


if __name__ == "__main__":
    main()
