"""The four studies, against their commands."""

import json
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, assert_same, example

import naikan

COMMANDS = json.loads((ROOT / "tests/fixtures/commands.json").read_text())["results"]
ON_TINY = {"model": Path("model"), "device": "cpu", "dtype": "f64"}
OPTIONS = {
    "hierarchy": dict(
        tree="tree.csv", keep_unknown=True, shots=1, layers="0:2", beta=0.1, rank=4, items=8
    ),
    "ambiguity": dict(
        template="games.jinja",
        games=60,
        conditions=["hint+zero"],
        generate="hint+zero",
        max_tokens=2,
        steered_games=2,
        strengths=[1],
    ),
    "equivalence": dict(
        plain=True,
        template="problems.jinja",
        shots=0,
        items=6,
        train_items=9,
        steps=2,
        rates=(1e-3, 1e-2),
        rank=1,
        projections=["v_proj"],
        judged=2,
        max_tokens=2,
        recompute=False,
        epochs=None,
    ),
    "dual_task": dict(template="sums.jinja", items=8, sums=["1x2"], max_tokens=2, windows=[4]),
}


@pytest.mark.parametrize("study", OPTIONS)
def test_a_study_equals_its_command(desk, study):
    name, *flags = COMMANDS[study].split()
    example(name, *flags, *"--model model --device cpu --dtype f64 --store a --out rust".split())
    expected = json.loads(Path("rust/results.json").read_text())

    run = naikan.run_study(name, **ON_TINY, **OPTIONS[study], store="b", out="python")
    assert_same(run.to_dict(), expected)
    findings = pd.DataFrame(run.findings)
    assert len(findings) > 0
    for column in ["id", "claim", "verdict", "estimate", "n", "reason"]:
        assert_same(run.findings[column], [finding[column] for finding in expected["findings"]])
    assert run.folder == desk / "python"
    assert (run.folder / "report.html").exists()
    assert "<table" in run._repr_html_()


def test_a_plan_equals_a_dry_run(desk):
    expected = example("lhc_geo", *"--dry-run --model model --items 7 --store a".split())
    assert (
        naikan.plan_study("lhc_geo", model="model", items=7, store="a").strip() == expected.strip()
    )


def test_options_are_listed_and_checked():
    assert "quick, laptop, paper" in naikan.study_options("ambiguity")["preset"]
    with pytest.raises(naikan.Error, match="not a study"):
        naikan.run_study("hierarchy")
    with pytest.raises(TypeError, match="`item` is not an option"):
        naikan.run_study("lhc", item=3)
    with pytest.raises(TypeError, match="`dry_run` is not an option"):
        naikan.run_study("lhc", dry_run=True)
    with pytest.raises(TypeError, match="True or False"):
        naikan.run_study("lhc", overwrite="no")
    with pytest.raises(naikan.Error, match="invalid value 'huge'"):
        naikan.run_study("lhc", preset="huge")
