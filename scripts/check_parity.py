#!/usr/bin/env python3
"""Compare the `capture` and `generate` examples with transformers on a real model.

It checks every coordinate of every layer and logit, greedy text, and for a chat model its own
template and the official ones that ship in trl.
Needs `pip install torch==2.11.0 transformers trl`, and `cargo build --examples`.
"""

import argparse
import gc
import importlib.util
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

EXAMPLES = Path(__file__).resolve().parent.parent / "target/debug/examples"
TEXTS = ["Paris is part of France\nOsaka is part of", "Karadžić wrote “中文” in 1850, and", "A"]
TEMPLATES = ["llama3", "llama3_1", "llama3_2", "qwen3", "gemma3"]
CONVERSATIONS = [
    [("user", "Hi")],
    [("system", " Be brief. "), ("user", "Where is Lima?\n")],
    [("user", "1+1?"), ("assistant", "<think>\nSmall.\n</think>\n\n2"), ("user", 'And "2+2"?')],
]
# What naikan's chat templates take for today.
DATE = date(2024, 7, 26)
DTYPES = {"f32": torch.float32, "f64": torch.float64}


@dataclass
class Reference:
    """What transformers gives for `TEXTS`."""

    # For each site, a row for each token.
    states: dict[str, torch.Tensor]
    replies: list[list[int]]


def naikan(example: str, model: str, rows: list[Any], *flags: str) -> list[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
        file.flush()
        command = [str(EXAMPLES / example), "--model", model, "--device", "cpu"]
        command += ["--prompts", file.name, *flags]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return done.stdout.splitlines()


def run_transformers(name: str, tokenizer: Any, dtype: str) -> Reference:
    model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=DTYPES[dtype])
    expected: dict[str, list[torch.Tensor]] = {}

    def keep(site: str, output: Any) -> None:
        states = output[0] if isinstance(output, tuple) else output
        expected.setdefault(site, []).append(states[0])

    # From the blocks themselves: the last of `hidden_states` is normalised.
    blocks = getattr(model.base_model, "layers", None) or model.base_model.h
    hooks = [
        block.register_forward_hook(lambda _m, _x, y, site=f"resid_post.{layer}": keep(site, y))
        for layer, block in enumerate(blocks)
    ]
    encoded = [tokenizer(text, return_tensors="pt")["input_ids"] for text in TEXTS]
    for ids in encoded:
        keep("logits", model(ids).logits)
    for hook in hooks:
        hook.remove()

    replies = []
    for ids in encoded:
        reply = model.generate(ids, max_new_tokens=64, do_sample=False)[0, ids.shape[1] :].tolist()
        replies.append([token for token in reply if token != tokenizer.eos_token_id])
    return Reference({site: torch.cat(parts) for site, parts in expected.items()}, replies)


def check_numbers(name: str, tokenizer: Any, dtype: str) -> bool:
    reference = run_transformers(name, tokenizer, dtype)
    # Two copies of a large model may not fit in memory.
    gc.collect()

    errors = {}
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--sites", "resid_post,logits", "--positions", "all", "--out", f"{folder}/dump"]
        naikan("capture", name, TEXTS, "--dtype", dtype, *flags)
        found = load_file(f"{folder}/dump")
        for site, rows in reference.states.items():
            # Token by token, since the first one's state dwarfs the others'.
            errors[site] = float(((found[site] - rows).abs().amax(1) / rows.abs().amax(1)).max())
    in_logits = errors.pop("logits")
    in_layers = max(errors.values())
    print(f"{name}: worst relative error {in_logits:.1e} in logits and {in_layers:.1e} in layers")

    lines = naikan("generate", name, TEXTS, "--dtype", dtype)
    same = sum(json.loads(line)["ids"] == ids for line, ids in zip(lines, reference.replies))
    print(f"greedy replies: {same} of {len(TEXTS)} equal")
    return max(in_logits, in_layers) < 1e-4 and same == len(TEXTS)


def compare_chats(name: str, tokenizer: Any, template: Path | None) -> list[bool]:
    """Whether each conversation gives the same prompt. With no template it is the model's own."""
    source = template.read_text() if template else tokenizer.chat_template
    # transformers reads the clock, so the call is replaced by its result on `DATE`.
    source = re.sub(r'strftime_now\("(.*?)"\)', lambda call: repr(DATE.strftime(call[1])), source)
    chats = [[{"role": role, "content": text} for role, text in chat] for chat in CONVERSATIONS]
    equal = []
    for thinking in [None, True, False] if "enable_thinking" in source else [None]:
        flags = ["--max-tokens", "1"]
        options: dict[str, Any] = {
            "chat_template": source,
            "date_string": DATE.strftime("%d %b %Y"),
        }
        if template:
            flags += ["--chat-template", str(template)]
        if thinking is not None:
            flags += ["--thinking", str(thinking).lower()]
            options["enable_thinking"] = thinking
        lines = naikan("generate", name, [{"messages": chat} for chat in chats], *flags)
        expected = tokenizer.apply_chat_template(
            chats, tokenize=False, add_generation_prompt=True, **options
        )
        equal += [json.loads(line)["prompt"] == text for line, text in zip(lines, expected)]
    return equal


def check_templates(name: str, tokenizer: Any) -> bool:
    trl = importlib.util.find_spec("trl")
    if trl is None or trl.origin is None:
        raise SystemExit("error: trl is not installed")
    own = compare_chats(name, tokenizer, None)
    print(f"its own chat template: {sum(own)} of {len(own)} prompts equal")
    if tokenizer.bos_token is None:
        print("other chat templates: not tried, since they need a start token")
        return all(own)
    official = []
    for template in TEMPLATES:
        path = Path(trl.origin).with_name("chat_templates") / f"{template}.jinja"
        official += compare_chats(name, tokenizer, path)
    print(f"other chat templates: {sum(official)} of {len(official)} prompts equal")
    return all(own + official)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub id or a folder")
    parser.add_argument(
        "--dtype", choices=DTYPES, default="f32", help="f64 tells rounding from a fault"
    )
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    with torch.no_grad():
        is_equal = check_numbers(args.model, tokenizer, args.dtype)
    if tokenizer.chat_template:
        is_equal &= check_templates(args.model, tokenizer)
    if not is_equal:
        raise SystemExit("error: naikan and transformers differ")


if __name__ == "__main__":
    main()
