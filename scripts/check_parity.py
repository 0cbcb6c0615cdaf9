#!/usr/bin/env python3
"""Compare the `capture` and `generate` examples with transformers on a real model.

It checks every coordinate of every layer and logit, greedy text, and for a chat model its own
template and the official ones that ship in trl.
Needs `pip install torch==2.11.0 transformers trl`, and `cargo build --examples`.
"""

import argparse
import importlib.util
import json
import subprocess
import tempfile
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


def check_numbers(name: str, tokenizer: Any) -> bool:
    model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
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

    with tempfile.TemporaryDirectory() as folder:
        flags = ["--sites", "resid_post,logits", "--positions", "all", "--out", f"{folder}/dump"]
        naikan("capture", name, TEXTS, *flags)
        found, worst = load_file(f"{folder}/dump"), 0.0
        for site, parts in expected.items():
            # Token by token, since the first one's state dwarfs the others'.
            rows = torch.cat(parts)
            errors = (found[site] - rows).abs().amax(1) / rows.abs().amax(1)
            worst = max(worst, float(errors.max()))

    same = 0
    for ids, line in zip(encoded, naikan("generate", name, TEXTS)):
        reply = model.generate(ids, max_new_tokens=64, do_sample=False)[0, ids.shape[1] :].tolist()
        same += json.loads(line)["ids"] == [i for i in reply if i != tokenizer.eos_token_id]
    print(f"{name}: worst relative error {worst:.1e}; {same} of {len(TEXTS)} greedy replies equal")
    return worst < 1e-4 and same == len(TEXTS)


def check_templates(name: str, tokenizer: Any) -> bool:
    trl = importlib.util.find_spec("trl")
    if trl is None or trl.origin is None:
        raise SystemExit("error: trl is not installed")
    chats = [[{"role": role, "content": text} for role, text in chat] for chat in CONVERSATIONS]
    equal = []
    for template in TEMPLATES:
        path = Path(trl.origin).with_name("chat_templates") / f"{template}.jinja"
        for thinking in [None, True, False] if template == "qwen3" else [None]:
            flags = ["--chat-template", str(path), "--max-tokens", "1"]
            options = {"chat_template": path.read_text(), "date_string": "26 Jul 2024"}
            switch = {} if thinking is None else {"enable_thinking": thinking}
            flags += ["--thinking", str(thinking).lower()] if switch else []
            lines = naikan("generate", name, [{"messages": chat} for chat in chats], *flags)
            expected = tokenizer.apply_chat_template(
                chats, tokenize=False, add_generation_prompt=True, **options, **switch
            )
            equal += [json.loads(a)["prompt"] == b for a, b in zip(lines, expected)]
    print(f"chat templates: {sum(equal)} of {len(equal)} prompts equal")
    return all(equal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub id or a folder")
    name = parser.parse_args().model
    tokenizer = AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        checks = [check_numbers, check_templates] if tokenizer.chat_template else [check_numbers]
        if not all([check(name, tokenizer) for check in checks]):
            raise SystemExit("error: naikan and transformers differ")


if __name__ == "__main__":
    main()
