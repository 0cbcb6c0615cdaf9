"""Jacobians, concepts and causality with linear-relational. It does not validate the prompts."""

from typing import Any

import torch
from linear_relational import CausalEditor, ConceptSwapRequest, Prompt, Trainer
from linear_relational.training.train_lre import train_lre
from with_transformers import Work, load

LAYERS = "model.layers.{num}"
BATCH = 25


def prepare(job: dict[str, Any]) -> tuple[Any, Any, list[Any]]:
    (model, tokenizer), relation = load(job), job["relation"]
    train_lre(model, tokenizer, LAYERS, "in", 0, 1, [Prompt("So Oslo is", "here", "Oslo")])
    return (
        model,
        tokenizer,
        [Prompt(relation["template"].format(s), o, s) for s, o in relation["pairs"]],
    )


def jacobians(job: dict[str, Any]) -> Work:
    (model, tokenizer, prompts), subject = prepare(job), job["relation"]["layer"]
    return lambda: {
        str(layer): train_lre(model, tokenizer, LAYERS, "in", subject, layer, prompts).weight
        for layer in job["objects"]
    }


def concepts(job: dict[str, Any]) -> Work:
    (model, tokenizer, prompts), subject = prepare(job), job["relation"]["layer"]

    def work() -> dict[str, torch.Tensor]:
        samples = prompts[: job["samples"]]
        lre = train_lre(model, tokenizer, LAYERS, "in", subject, job["object"], samples)
        found = Trainer(model, tokenizer, LAYERS).train_relation_concepts_from_inv_lre(
            lre.invert(job["rank"]),
            prompts,
            extract_objects_batch_size=BATCH,
            validate_prompts=False,
            name_concept_fn=lambda _, name: name,
            verbose=False,
        )
        editor, log_probs = CausalEditor(model, tokenizer, found, LAYERS), []
        requests = [
            ConceptSwapRequest(prompt.text, prompt.subject, prompt.answer, target)
            for prompt, target in zip(prompts, job["targets"], strict=True)
        ]
        for start in range(0, len(requests), BATCH):
            batch = requests[start : start + BATCH]
            tables = editor.swap_subject_concepts_and_predict_all_token_probs_bulk(
                batch, job["beta"], batch_size=BATCH
            )
            for request, table in zip(batch, tables, strict=True):
                names = [request.remove_concept, request.add_concept]
                first = [tokenizer.encode(f" {name}")[0] for name in names]
                log_probs.append(table[len(tokenizer.encode(request.text)) - 1, first].log())
        vectors = [concept.vector for concept in sorted(found, key=lambda concept: concept.name)]
        return {"concepts": torch.stack(vectors), "log_probs": torch.stack(log_probs)}

    return work
