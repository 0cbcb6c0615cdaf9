"""Probes, concepts and subspaces."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import assert_close, example

import naikan

RANDOM = np.random.default_rng(0)
LABELS = np.arange(90) % 3 * 5
FEATURES = RANDOM.normal(size=(90, 6)) + np.eye(6)[LABELS // 5] * 2
VALUES = FEATURES @ np.arange(6) + RANDOM.normal(size=90)


def probe_example(labels, flags):
    np.save("features.npy", FEATURES)
    np.save("labels.npy", labels)
    files = "--features features.npy --labels labels.npy --json --out saved"
    return json.loads(example("probe", *files.split(), *flags.split()))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.mark.parametrize("method", ["logistic", "svm", "mean-difference"])
def test_a_probe_equals_the_example(desk, method):
    expected = probe_example(LABELS, f"--method {method} --c 0.3 --balanced --standardise")
    options = {"method": method, "c": 0.3, "balanced": True, "standardise": True}
    probe = naikan.Probe.fit(pd.DataFrame(FEATURES), pd.Series(LABELS), **options)
    assert_close(probe.weights, expected["coef"])
    assert_close(probe.intercepts, expected["intercept"])
    assert list(probe.classes) == [0, 5, 10]
    assert_close(probe.scores(FEATURES), FEATURES @ probe.weights.T + probe.intercepts)
    assert list(probe.predict(FEATURES)) == list(5 * probe.scores(FEATURES).argmax(1))
    assert list(naikan.Probe.load("saved").predict(FEATURES)) == list(probe.predict(FEATURES))


@pytest.mark.parametrize("labels", [LABELS, LABELS > 0, np.array(["01", "b", "2"])[LABELS // 5]])
def test_a_saved_probe_predicts_labels_of_the_same_type(tmp_path, labels):
    probe = naikan.Probe.fit(pd.Series(list(FEATURES)), labels)
    probe.save(tmp_path / "probe")
    loaded = naikan.Probe.load(tmp_path / "probe")
    assert loaded.classes.dtype == labels.dtype
    assert list(loaded.predict(FEATURES)) == list(probe.predict(FEATURES))


def test_a_split_may_have_two_parts_and_warns_if_it_misses_its_shares():
    parts = naikan.split(LABELS, shares=(2, 0, 1))
    assert pd.Series(parts).value_counts().to_dict() == {"train": 60, "test": 30}
    with pytest.warns(naikan.Caution, match="far from their shares"):
        naikan.split(np.repeat([f"class {n}" for n in range(50)], 2))


def test_a_regression_equals_the_example(desk):
    expected = probe_example(VALUES, "--alpha 3")
    regression = naikan.Regression.fit(FEATURES, VALUES, alpha=3)
    assert_close(regression.weights, expected["coef"])
    assert_close(regression.intercept, expected["intercept"])
    regression.save("ours")
    for file in ["saved", "ours"]:
        found = naikan.Regression.load(file).predict(FEATURES)
        assert_close(found, FEATURES @ regression.weights + regression.intercept)


def test_a_split_keeps_groups_whole_and_a_search_never_fits_its_test_rows():
    groups = np.arange(90) // 3
    parts = naikan.split(LABELS, groups=groups, seed=1)
    assert pd.Series(parts).value_counts().to_dict() == {"train": 54, "validation": 18, "test": 18}
    assert pd.Series(parts).groupby(groups).nunique().max() == 1
    seen = parts != "test"

    probe = naikan.Probe.search(FEATURES, LABELS, parts, cs=[0.01, 1])
    assert [c for c, _ in probe.selection["tried"]] == [0.01, 1]
    refit = naikan.Probe.fit(FEATURES[seen], LABELS[seen], c=probe.selection["c"], standardise=True)
    assert_close(probe.weights, refit.weights, 1e-5)
    assert_close(probe.probabilities(FEATURES).sum(1), np.ones(90))

    regression = naikan.Regression.search(FEATURES, VALUES, parts)
    errors = VALUES[~seen] - regression.predict(FEATURES[~seen])
    assert_close(regression.selection["test_r2"], 1 - (errors**2).mean() / VALUES[~seen].var())


@pytest.mark.parametrize(
    ("features", "labels", "error", "message"),
    [
        (FEATURES, LABELS[:-1], naikan.Error, "90 rows came with 89 labels"),
        (FEATURES[0], LABELS, naikan.Error, "two axes"),
        (FEATURES * np.nan, LABELS, naikan.Error, "NaN"),
        (FEATURES.astype(str), LABELS, TypeError, "numbers are needed"),
        (FEATURES * 1j, LABELS, TypeError, "real numbers"),
        (FEATURES[:3], ["a", None, "b"], ValueError, r"labels\[1\] is missing"),
        (FEATURES[:3], [0, np.nan, 1], ValueError, r"labels\[1\] is missing"),
        (FEATURES[:3], [0, "0", 1], ValueError, "use one type"),
    ],
)
def test_bad_data_is_refused(features, labels, error, message):
    with pytest.raises(error, match=message):
        naikan.Probe.fit(features, labels)


def test_relational_concepts_are_their_formula(tmp_path):
    weight, bias = RANDOM.normal(size=(6, 8)), RANDOM.normal(size=6)
    u, s, vt = np.linalg.svd(weight)
    inverse = vt[:4].T / s[:4] @ u[:, :4].T
    expected = unit(
        np.array([(FEATURES[LABELS == n] - bias).mean(0) for n in [0, 5, 10]]) @ inverse.T
    )

    naikan.RelationalEmbedding(weight, bias, (1, 2)).save(tmp_path / "embedding")
    embedding = naikan.RelationalEmbedding.load(tmp_path / "embedding")
    assert embedding.layers == (1, 2)
    assert_close(embedding.pseudo_inverse(4), inverse)
    assert_close(embedding.subspace(4).overlap(naikan.Subspace.of_rows(vt[:4])), 1)
    concepts = naikan.Concepts.relational(embedding, 4, FEATURES, LABELS)
    assert_close([concepts.vector(n) for n in [0, 5, 10]], expected)
    subjects = RANDOM.normal(size=(20, 8))
    assert_close(embedding.predict(subjects), subjects @ weight.T + bias)
    assert_close(concepts.scores(subjects), subjects @ concepts.vectors.T)
    assert list(concepts.predict(subjects)) == list(5 * (subjects @ expected.T).argmax(1))
    concepts.save(tmp_path / "concepts")
    assert_close(naikan.Concepts.load(tmp_path / "concepts").vector(10), expected[2])


def test_the_baseline_concepts_are_their_formulas():
    mean = FEATURES[LABELS == 5].mean(0)
    assert_close(naikan.Concepts.average(FEATURES, LABELS).vector(5), unit(mean))
    centred = naikan.Concepts.average(FEATURES, LABELS, centred=True)
    assert_close(centred.vector(5), unit(mean - FEATURES.mean(0)))
    probe = naikan.Probe.fit(FEATURES, LABELS, method="svm")
    assert_close(naikan.Concepts.from_probe(probe).vector(5), probe.direction(5))
    assert_close(probe.direction(5), unit(probe.weights[1]))


def test_two_planes_meet_at_their_angles():
    flat = naikan.Subspace.of_rows([[1, 0, 0], [1, 2, 0]])
    tilted = naikan.Subspace.of_columns([[1, 0], [0, np.cos(0.5)], [0, np.sin(0.5)]])
    assert (flat.rank, flat.basis.shape) == (2, (3, 2))
    assert_close(flat.principal_angles(tilted), [0, 0.5])
    assert_close(flat.overlap(tilted), (1 + np.cos(0.5) ** 2) / 2)
