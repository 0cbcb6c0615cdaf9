"""Each analysis against the command of the same name."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import (
    ROOT,
    SMALL,
    TINY,
    analysis,
    assert_close,
    assert_results,
    assert_table,
    example,
)
from safetensors.numpy import load_file

import naikan

TEXTS = ["Lima", "Osaka is part of"]
PAIRS = pd.DataFrame(
    [(f"{n:03} + 5 =", f"{n:03} + 7 =", str(n % 5), str(5 + n % 3), n // 2) for n in range(12)],
    columns=["clean", "corrupted", "answer", "foil", "kind"],
)
ROWS = pd.DataFrame(
    [(f"no {n}", n % 10 + n / 1e3, n % 2, n // 10) for n in range(120)],
    columns=["text", "digit", "parity", "ten"],
)


def patch(model, pairs=PAIRS, **options):
    return naikan.patch(model, pairs.clean, pairs.corrupted, pairs.answer, pairs.foil, **options)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--site head_out --at last", {"site": "head_out", "positions": "last"}),
        ("--site v --by position --layers 0,2", {"site": "v", "by": "position", "layers": [0, 2]}),
        ("--method gradient --group kind", {"method": "gradient", "groups": PAIRS.kind}),
        ("--method direct --site mlp_out", {"method": "direct", "site": "mlp_out"}),
    ],
)
def test_patching_equals_the_command(model, desk, flags, options):
    PAIRS.to_csv("pairs.csv", index=False)
    saved = analysis("patch", f"--pairs pairs.csv {flags}")
    effects = patch(model, **options)
    assert_results(effects, saved)
    assert_table(effects.table(), "out/effects.csv")
    assert_table(effects.table_by_pair(), "out/by_pair.csv")
    assert_close(effects.values.ravel(), [one["value"] for row in saved["effects"] for one in row])
    assert effects.values.shape == (len(effects.layers), len(effects.columns))
    assert_close(float(effects.clean), saved["clean"]["value"])
    if "direct" in flags:
        assert_table(effects.table_of_shares(), "out/shares.csv")


def test_patching_a_real_model_equals_the_command(desk):
    pairs = pd.read_csv(ROOT / "datasets/analyses/ioi.csv").head(3)
    pairs.to_csv("pairs.csv", index=False)
    saved = analysis("patch", "--pairs pairs.csv --site head_out --layers 24,27", SMALL)
    model = naikan.Model(SMALL, device="cpu")
    assert_results(patch(model, pairs, site="head_out", layers=[24, 27]), saved)


def test_pairs_that_do_not_fit_are_refused(model):
    with pytest.raises(naikan.Error, match="2 clean prompts came with 1"):
        naikan.patch(model, ["1 + 2", "1 + 3"], "1 + 4", "3", "5")
    with pytest.raises(naikan.Error, match="a list `answer` of 1"):
        naikan.patch(model, ["1 + 2", "1 + 3"], ["1 + 4", "1 + 5"], ["3"], "5")
    with pytest.raises(naikan.Error, match="pair 1: "):
        naikan.patch(model, ["1 + 2", "1 + 3"], ["1 + 4", "1 + 555"], "3", "5")
    with pytest.raises(naikan.Error, match="use exact, gradient, direct"):
        patch(model, method="fast")
    with pytest.raises(naikan.Error, match="list of layers is empty"):
        patch(model, layers=[])


def test_the_logit_lens_equals_the_command(model, desk):
    analysis("lens", "--prompts prompts.txt --top 3")
    readings = naikan.lens(model, TEXTS, top=3)
    assert_table(readings.table(), "out/lens.csv")
    second = pd.DataFrame(readings.table()).query("prompt == 1")
    assert readings.probabilities(1).shape == (3, len(model.prompt(TEXTS[1]).ids), 3)
    assert_close(readings.probabilities(1).ravel(), second.probability)
    assert [token for layer in readings.tokens(1) for at in layer for token in at] == list(
        second.token
    )


def test_a_jacobian_lens_equals_the_commands_and_each_reads_the_others(model, desk):
    texts = [f"{n} and {n + 1} make a long text to fit on" for n in range(3)]
    Path("corpus.txt").write_text("\n".join(texts))
    analysis("lens", "--prompts prompts.txt --fit corpus.txt --fit-tokens 12 --skip-first 2")
    fitted = naikan.JacobianLens.fit(model, texts, max_tokens=12, skip_first=2)
    assert_close(fitted.matrix(1), load_file("out/lens.safetensors")["resid_post.1"])
    with pytest.warns(naikan.Caution, match="noisy"):
        loaded = naikan.JacobianLens.load("out/lens.safetensors")
        readings = naikan.lens(model, TEXTS, jacobians=loaded)
    assert_table(readings.table(), "out/lens.csv")
    fitted.save("ours.safetensors")
    analysis("lens", "--prompts prompts.txt --lens ours.safetensors --overwrite")
    assert_table(readings.table(), "out/lens.csv")
    with pytest.raises(naikan.Error, match="model"):
        naikan.lens(naikan.Model(TINY.parent / "llama3"), TEXTS, jacobians=fitted)


def test_attention_equals_the_command_and_the_captured_patterns(model, desk):
    analysis("attention", "--prompts prompts.txt --heads 2.1,0")
    found = naikan.attention(model, TEXTS, ["2.1", "0"])
    assert found.heads == ["2.1", "0.0", "0.1", "0.2", "0.3"]
    assert_table(found.table(), "out/attention.csv")
    captured = model.capture(TEXTS, "pattern.2", "all")["pattern.2"][1]
    assert_close(found.weights(1)[0], captured[:, 1])
    with pytest.raises(TypeError, match="must be a text"):
        naikan.attention(model, TEXTS, 2.10)


@pytest.mark.parametrize("label", ["parity", "digit"])
def test_probes_by_layer_equal_the_command(model, desk, label):
    ROWS.to_csv("rows.csv", index=False)
    saved = analysis("probe_layers", f"--prompts rows.csv --label {label} --group ten --seed 2")
    curve = naikan.probe_layers(model, ROWS.text, ROWS[label], groups=ROWS.ten, seed=2)
    assert_results(curve, saved)
    assert_table(curve.table(), "out/layers.csv")
    assert_close(curve.scores, [layer["score"]["value"] for layer in saved["layers"]])
    assert curve.best_layer == saved["best"]["layer"]
    assert curve.best_score.low == pytest.approx(saved["best"]["score"]["interval"]["low"])
    assert_close(curve.probe.weights.ravel(), load_file("out/probe.safetensors")["weights"].ravel())


def test_a_curve_keeps_a_given_split_and_its_probe_gives_labels_back(model):
    parts = np.repeat(["test", "train", "train", "validation"], 30)
    curve = naikan.probe_layers(model, ROWS.text, ROWS.parity == 1, parts=parts, layers=1)
    assert curve.table_of_items()["part"] == list(parts)
    test = ROWS[parts == "test"]
    predicted = curve.probe.predict(model.capture(test.text, "resid_post.1")["resid_post.1"])
    assert predicted.dtype == bool
    assert (predicted == (test.parity == 1)).mean() == pytest.approx(curve.best_score.value)


def test_steering_equals_the_command(model, desk):
    good, bad = ([f"{n} is {word}" for n in range(8)] for word in ["good", "bad!"])
    Path("good.txt").write_text("\n".join(good))
    Path("bad.txt").write_text("\n".join(bad))
    flags = "--positive good.txt --negative bad.txt --prompts prompts.txt --max-cost 99 --seed 1"
    saved = analysis("steer", flags)
    sweep = naikan.steer(model, good, bad, TEXTS, max_cost=99, seed=1)
    assert_results(sweep, saved)
    assert_table(sweep.table(), "out/steering.csv")
    assert (sweep.layer, sweep.strength) == (saved["chosen"]["layer"], saved["chosen"]["strength"])
    assert_close(sweep.vectors["resid_post.1"], load_file("out/layers.safetensors")["resid_post.1"])

    sweep.save("ours.safetensors")
    flags = "--device cpu --prompts prompts.txt --steer ours.safetensors"
    lines = example("generate", "--model", TINY, *flags.split()).splitlines()
    steered = [reply.ids for reply in model.generate(TEXTS, edits=sweep.edit())]
    assert steered == [json.loads(line)["ids"] for line in lines]
    assert steered != [reply.ids for reply in model.generate(TEXTS)]


def test_results_show_themselves_and_are_saved(model, tmp_path):
    effects = patch(model)
    assert ElementTree.fromstring(effects.figure()._repr_svg_()).tag.endswith("svg")
    assert "<svg" in effects._repr_html_() and "<table" in effects._repr_html_()
    # A rule for `body` would restyle the whole notebook.
    assert "body{" not in effects._repr_html_()
    assert "clean" in repr(effects).lower()
    effects.figure().save(tmp_path / "map.svg")
    effects.report.save(tmp_path / "report.html")
    assert (tmp_path / "map.svg").read_text() == effects.figure().svg
    assert (tmp_path / "report.html").read_text().startswith("<!doctype html>")
    with pytest.raises(naikan.Error, match=r"\.svg"):
        effects.figure().save(tmp_path / "map.png")


def test_the_type_of_the_labels_can_say_that_they_are_classes(model, capsys):
    many = pd.Series(np.arange(100) % 24)
    assert naikan.probe_layers(model, ROWS.text[:100], many, layers=0).task == "regression"
    assert "taken for measurements" in capsys.readouterr().err
    for labels in [many.astype(str), many.astype("category")]:
        curve = naikan.probe_layers(model, ROWS.text[:100], labels, layers=0)
        assert curve.task == "classification"
        items = pd.DataFrame(curve.table_of_items())
        assert list(items.label) == list(labels)
        tested = items[items.part == "test"]
        assert f"{(tested.predicted == tested.label).mean():.3f}" == f"{curve.best_score:.3f}"


def test_an_impossible_number_of_random_vectors_is_refused(model):
    with pytest.raises(naikan.Error, match="random"):
        naikan.steer(model, ROWS.text[:8], ROWS.text[8:16], TEXTS, random=10**12)
