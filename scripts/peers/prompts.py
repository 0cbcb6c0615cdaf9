"""The prompts of the race: cities and their countries, and passages of mixed length."""

import csv
import random
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHOTS = {
    "Lima": "Peru",
    "Lyon": "France",
    "Toronto": "Canada",
    "Milan": "Italy",
    "Perth": "Australia",
}
COUNTRIES = {
    "JP": "Japan", "BR": "Brazil", "DE": "Germany", "IN": "India", "MX": "Mexico",
    "ES": "Spain", "CN": "China", "RU": "Russia", "NG": "Nigeria", "TR": "Turkey",
    "PL": "Poland", "IR": "Iran", "EG": "Egypt", "KE": "Kenya", "CO": "Colombia",
    "PK": "Pakistan", "ID": "Indonesia", "UA": "Ukraine", "AR": "Argentina", "SE": "Sweden",
}  # fmt: skip
PLAIN = (
    "".join(f"{city} is part of {country}\n" for city, country in SHOTS.items()) + "\n{} is part of"
)
TASK = (
    "Each question below names a place and lists several countries. Exactly one of those "
    "countries contains the place. Reply with the name of that country, spelt just as it is in "
    "the list, and write nothing else. Five questions are answered for you, to show the form "
    "that a reply takes. After those comes one more question of the same kind, which is left "
    "open for you to answer in turn.\n\n"
)


def question(item: str, options: list[str]) -> str:
    return f"Place: {item}\nChoices:\n" + "".join(f"- {o}\n" for o in options) + "Answer:"


def multiple_choice(item: str, options: list[str]) -> str:
    countries = list(SHOTS.values())
    shots = "".join(f"{question(city, countries)} {SHOTS[city]}\n\n" for city in SHOTS)
    return TASK + shots + question(item, options)


def cities(count: int) -> list[tuple[str, str]]:
    """The countries in turn, each with its next largest city of a plain name."""
    with (ROOT / "datasets/places/cities.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["name"].isascii()]
    rows.sort(key=lambda row: -int(row["population"]))
    names = [
        [(row["name"], name) for row in rows if row["country"] == code]
        for code, name in COUNTRIES.items()
    ]
    return [pair for turn in zip(*names, strict=False) for pair in turn][:count]


def questions(count: int) -> list[str]:
    rng = random.Random(0)
    return [
        multiple_choice(city, rng.sample(list(COUNTRIES.values()), 4)) for city, _ in cities(count)
    ]


def licence() -> str:
    return (ROOT / "LICENSE").read_text()


def passages(count: int) -> list[str]:
    """From 8 to 160 words of the licence, from anywhere in it."""
    rng, words = random.Random(0), licence().lower().split() * 2
    starts = [rng.randrange(len(words) // 2) for _ in range(count)]
    return [" ".join(words[start : start + rng.randint(8, 160)]) for start in starts]
