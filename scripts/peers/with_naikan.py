"""naikan from Python, which should take the time that it takes from Rust."""

from collections.abc import Callable
from typing import Any

import naikan
import torch

# As in with_transformers, whose imports would count towards this side's memory.
Work = Callable[[], dict[str, torch.Tensor]]


def load(job: dict[str, Any]) -> Any:
    """Warm, as the Rust side's is."""
    naikan.set_threads(job["threads"])
    model = naikan.Model(job["model"], device="cpu")
    model.capture(model.prompt_of_ids([5, 6, 7]), "logits")
    return model


def jacobians(job: dict[str, Any]) -> Work:
    model = load(job)
    relation = job["relation"]
    [(subject, answer)] = relation["pairs"]
    template = relation["template"].replace("{}", "{s}") + " {o}"

    def work() -> dict[str, torch.Tensor]:
        by_site = model.jacobians(
            model.prompt(template, s=subject, o=answer),
            of=[f"resid_post.{layer}" for layer in job["objects"]],
            of_positions="predicting:o",
            by=f"resid_post.{relation['layer']}",
            by_position="last:s",
        )
        return {
            str(layer): torch.from_numpy(found.weight[0])
            for layer, found in zip(job["objects"], by_site.values())
        }

    return work


def patch(job: dict[str, Any]) -> Work:
    model = load(job)

    def work() -> dict[str, torch.Tensor]:
        clean, corrupted, answers, foils = zip(*job["pairs"])
        effects = naikan.patch(model, clean, corrupted, answers, foils, site=job["site"])
        return {"found": torch.from_numpy(effects.values)}

    return work
