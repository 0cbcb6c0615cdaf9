"""The ambiguity study's prompts for a sample of IGLU's games."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from piece import Job
from prompts import ROOT
from transformers import AutoTokenizer

# All games on a grid are taken or none, so that the sample shares as much as the whole set does.
GRIDS = 12
MARK = "\ufdd1"


def conversation(template: jinja2.Template, game: dict[str, Any]) -> list[dict[str, str]]:
    """In the plainest condition, whose prompts have the shortest common prefix."""
    text = template.render(
        role=lambda name: f"{MARK}{name}{MARK}",
        blocks=game["start"],
        dialog=game["dialog"] or [],
        instruction=game["instruction"],
    )
    parts = [part.strip() for part in text.split(MARK)]
    return [{"role": role, "content": said} for role, said in zip(parts[1::2], parts[2::2])]


def capture(folder: Path, model: str, ours: Callable[[Job], object]) -> Job:
    ours({"work": "iglu"})
    games = json.loads((folder / "games.json").read_text())
    grids = sorted({str(game["start"]) for game in games})
    chosen = random.Random(0).sample(grids, GRIDS)

    source = (ROOT / "datasets/prompts/ambiguity.jinja").read_text()
    template = jinja2.Template(source, trim_blocks=True, lstrip_blocks=True)
    chats = [conversation(template, game) for game in games if str(game["start"]) in chosen]
    tokenizer = AutoTokenizer.from_pretrained(model)
    texts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    return {"work": "capture", "texts": texts}
