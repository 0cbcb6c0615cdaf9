"""LoRA training with transformers and PEFT, from the adapter that naikan starts from too."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import get_linear_schedule_with_warmup
from with_transformers import Work, load


def new_adapter(model: str, folder: Path) -> None:
    torch.manual_seed(0)
    config = LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    get_peft_model(load({"model": model, "warm": False})[0], config).save_pretrained(folder)


def logits(job: dict[str, Any], adapter: Path) -> torch.Tensor:
    """After the first example, with that adapter."""
    model = PeftModel.from_pretrained(load(job)[0], adapter)
    return model(input_ids=torch.tensor(job["examples"][:1])).logits[0, -1].detach()


def train(job: dict[str, Any]) -> Work:
    """Rows are padded on the left, so that only the answers' logits are computed."""
    examples, size, answer = job["examples"], job["batch"], job["answer"]
    model = PeftModel.from_pretrained(load(job)[0], job["folder"] / "start", is_trainable=True)
    parameters = [parameter for parameter in model.eval().parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, lr=job["rate"], weight_decay=0.0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, 0, len(examples) // size)

    def step(rows: list[list[int]]) -> float:
        width = max(map(len, rows))
        ids = torch.tensor([[0] * (width - len(row)) + row for row in rows])
        mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])[:, :-1]
        logits = model(
            input_ids=ids[:, :-1],
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0),
            logits_to_keep=answer,
            use_cache=False,
        ).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, -answer:].flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        return float(loss.item())

    starts = range(0, len(examples), size)
    return lambda: {"losses": torch.tensor([step(examples[at : at + size]) for at in starts])}
