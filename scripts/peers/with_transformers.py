"""Capture and steering with transformers and nnsight: no gradients, no logits that are not read,
and batches of like length, padded on the right so that attention needs no mask."""

import copy
from collections.abc import Callable, Iterator
from os.path import commonprefix
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

Work = Callable[[], dict[str, torch.Tensor]]
# Enough for large products, and few enough for little padding.
BATCH_TOKENS = 1024


def load_model(job: dict[str, Any], dtype: torch.dtype) -> Any:
    """With frozen weights, and warm if the job says so."""
    model = AutoModelForCausalLM.from_pretrained(job["model"], torch_dtype=dtype)
    model.requires_grad_(False)
    if job["warm"]:
        model(input_ids=torch.tensor([[5, 6, 7]]))
    return model


def load(job: dict[str, Any]) -> tuple[Any, Any]:
    """The model in f32, and its tokenizer."""
    return load_model(job, torch.float32), AutoTokenizer.from_pretrained(job["model"])


def batches(rows: list[list[int]]) -> Iterator[tuple[list[int], torch.Tensor, torch.Tensor]]:
    """Each batch's rows, its padded ids, and the column of each row's last token."""
    order = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
    while order:
        width = len(rows[order[0]])
        size = max(1, BATCH_TOKENS // width)
        chosen, order = order[:size], order[size:]
        ids = torch.tensor([rows[row] + [0] * (width - len(rows[row])) for row in chosen])
        yield chosen, ids, torch.tensor([len(rows[row]) - 1 for row in chosen])


def last_states(
    model: Any, rows: list[list[int]], run: Callable[[torch.Tensor], object]
) -> dict[str, torch.Tensor]:
    layers = model.model.layers
    states = torch.empty(len(layers), len(rows), model.config.hidden_size)
    for chosen, ids, last in batches(rows):

        def keep(
            block: Any,
            _: Any,
            output: torch.Tensor,
            chosen: list[int] = chosen,
            last: torch.Tensor = last,
        ) -> None:
            states[block.self_attn.layer_idx, chosen] = output[torch.arange(len(chosen)), last]

        hooks = [layer.register_forward_hook(keep) for layer in layers]
        run(ids)
        for hook in hooks:
            hook.remove()
    return {str(layer): rows for layer, rows in enumerate(states)}


def capture(job: dict[str, Any]) -> Work:
    model, tokenizer = load(job)

    def work() -> dict[str, torch.Tensor]:
        with torch.inference_mode():
            rows = tokenizer(job["texts"]).input_ids
            return last_states(model, rows, lambda ids: model.model(ids, use_cache=False))

    return work


def capture_after_prefix(job: dict[str, Any]) -> Work:
    model, tokenizer = load(job)

    def work() -> dict[str, torch.Tensor]:
        rows = tokenizer(job["texts"]).input_ids
        prefix = commonprefix(rows)

        def run(ids: torch.Tensor) -> None:
            own = copy.deepcopy(cache)
            own.batch_repeat_interleave(len(ids))
            model.model(ids, past_key_values=own)

        with torch.inference_mode():
            cache = model.model(torch.tensor([prefix])).past_key_values
            return last_states(model, [row[len(prefix) :] for row in rows], run)

    return work


def trace(job: dict[str, Any]) -> Work:
    from nnsight import NNsight

    model, tokenizer = load(job)
    traced = NNsight(model.model)
    with torch.no_grad(), traced.trace(torch.tensor([[5, 6, 7]]), use_cache=False):
        traced.layers[0].output.save()

    def work() -> dict[str, torch.Tensor]:
        rows = tokenizer(job["texts"]).input_ids
        states = torch.empty(len(model.model.layers), len(rows), model.config.hidden_size)
        for chosen, ids, last in batches(rows):
            with torch.no_grad(), traced.trace(ids, use_cache=False):
                for index, layer in enumerate(traced.layers):
                    states[index, chosen] = layer.output[torch.arange(len(chosen)), last]
        return {str(layer): rows for layer, rows in enumerate(states)}

    return work


def generate(job: dict[str, Any]) -> Work:
    model, tokenizer = load(job)
    vector = torch.tensor(job["vector"])
    model.model.layers[job["layer"]].register_forward_hook(lambda _, __, output: output + vector)

    def work() -> dict[str, torch.Tensor]:
        inputs = tokenizer(job["texts"], return_tensors="pt", padding=True, padding_side="left")
        with torch.inference_mode():
            ids = model.generate(**inputs, max_new_tokens=job["tokens"], do_sample=False)
        ids = ids[:, inputs.input_ids.shape[1] :]
        ids = ids.masked_fill((ids == tokenizer.eos_token_id).cumsum(1) > 0, -1)
        return {"ids": torch.nn.functional.pad(ids, (0, job["tokens"] - ids.shape[1]), value=-1)}

    return work


def complete(job: dict[str, Any], dtype: torch.dtype = torch.float32) -> Work:
    model = load_model(job, dtype)

    def work() -> dict[str, torch.Tensor]:
        with torch.inference_mode():
            output = model.generate(
                torch.tensor(job["prompts"]),
                max_new_tokens=job["tokens"],
                do_sample=False,
                output_logits=True,
                return_dict_in_generate=True,
            )
        log_probs, ids = torch.stack(output.logits, 1).log_softmax(2).max(2)
        return {"ids": ids, "log_probs": log_probs}

    return work


def complete_in_bf16(job: dict[str, Any]) -> Work:
    return complete(job, torch.bfloat16)
