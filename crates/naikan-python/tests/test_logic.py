"""Paraphrasing and proving."""

import json
from pathlib import Path

import pytest
from conftest import example

import naikan


def test_paraphrases_equal_the_example(desk):
    sentences = ["All owls are birds.", "If Olga sings, then Tom dances.", "Most owls hoot, alas!"]
    Path("sentences.txt").write_text("\n".join(sentences))
    lines = example("logic", "paraphrase", "sentences.txt", "--rules", "paper", "--depth", "2")
    expected = [{"declined": None} | json.loads(line) for line in lines.splitlines()]
    found = naikan.paraphrase(sentences, rules="paper", depth=2)
    assert found == expected
    assert found[0]["paraphrases"] and found[2]["declined"]


@pytest.mark.parametrize(
    ("notation", "premises", "conclusion", "verdict"),
    [
        ("unicode", ["∀x (Owl(x) → Bird(x))", "Owl(olga)"], "Bird(olga)", "True"),
        ("unicode", ["P(a)", "¬P(a)"], "Q(a)", "Contradictory"),
        ("nltk", ["all x.(owl(x) -> -fish(x))", "owl(olga)"], "fish(olga)", "False"),
        ("tptp", "![X]: (owl(X) => bird(X))", "bird(olga)", "Uncertain"),
        ("english", ["All owls are birds.", "Olga is an owl."], "Olga is a bird.", "True"),
    ],
)
def test_problems_get_their_verdicts(notation, premises, conclusion, verdict):
    assert naikan.prove(premises, conclusion, notation=notation) == verdict


def test_equivalence_tells_a_contrapositive_from_a_converse():
    assert naikan.equivalent("P(a) → Q(a)", "¬Q(a) → ¬P(a)")
    assert not naikan.equivalent("P(a) → Q(a)", "Q(a) → P(a)")
    assert naikan.equivalent("No owls are fish.", "No fish are owls.", notation="english")


def test_what_cannot_be_read_or_decided_is_an_error():
    with pytest.raises(naikan.Error, match=r"(?s)premises\[1\]: .*english"):
        naikan.prove(["P(a)", "All owls are birds."], "P(a)")
    with pytest.raises(naikan.Error, match="Most owls"):
        naikan.prove("Most owls hoot, alas!", "Olga is a bird.", notation="english")
    with pytest.raises(naikan.Error, match="no answer in 1 steps"):
        naikan.equivalent("∀x (P(x) → Q(x))", "∀x (¬Q(x) → ¬P(x))", steps=1)
