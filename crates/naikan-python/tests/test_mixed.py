"""Mixed models from a data frame."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, assert_close, assert_same, example

import naikan
from naikan import MixedModel

FILE = ROOT / "crates/naikan-stats/tests/fixtures/readings.csv"
DATA = pd.read_csv(FILE)
FORMULA = "correct ~ cond * load + (1 | subject) + (1 | item)"


def glmm(formula, *flags):
    return json.loads(example("glmm", FILE, "--formula", formula, "--json", *flags))


def estimates(fit):
    table = fit.table()
    return dict(zip(table["term"], table["estimate"], strict=True))


def test_a_logistic_model_equals_the_example():
    smaller = "correct ~ cond + load + (1 | subject) + (1 | item)"
    flags = ["--reference", "cond=hard", "--differences", "cond", "--against", smaller]
    expected = glmm(FORMULA, *flags)
    [difference], test = expected.pop("differences"), expected.pop("likelihood_ratio")

    fit = MixedModel.fit(FORMULA, DATA, reference={"cond": "hard"})
    assert_same(fit.to_dict(), expected)
    assert_same([fit.log_lik, fit.random_sd], [expected["log_lik"], expected["random_sd"]])
    assert_close(fit.table()["se"], [term["se"] for term in expected["fixed"]])
    found = fit.difference({"cond": "hard"}, {"cond": "easy"})
    for name in ["estimate", "se", "low", "high", "p"]:
        assert_close(found[name], difference[name])
    hard, easy = (fit.marginal_mean({"cond": level})["estimate"] for level in ["hard", "easy"])
    assert_close(hard - easy, found["estimate"])
    assert_same(fit.likelihood_ratio(MixedModel.fit(smaller, DATA)), test)
    assert fit.wald("cond:load")["df"] == test["df"]
    assert "condeasy" in repr(fit)


@pytest.mark.parametrize("ml", [False, True])
def test_a_linear_model_equals_the_example(ml):
    formula = "log(time) ~ cond + scale(x) + (cond | subject) + (1 | item)"
    expected = glmm(formula, "--family", "gaussian", *ml * ["--ml"])
    fit = MixedModel.fit(formula, DATA, family="gaussian", ml=ml)
    assert_same(fit.to_dict(), expected)
    assert_close(pd.DataFrame(fit.table()).df, [term["df"] for term in expected["fixed"]])


@pytest.mark.parametrize(
    "form",
    [
        DATA.to_dict("list"),
        DATA.convert_dtypes(),
        DATA.astype({"correct": bool, "cond": "category", "item": object}),
        DATA.astype({"correct": float}).set_index(DATA.index[::-1]),
        DATA.assign(notes=[[1, 2]] * len(DATA)),
    ],
)
def test_every_form_of_a_frame_gives_one_fit(form):
    assert_same(estimates(MixedModel.fit(FORMULA, form)), estimates(MixedModel.fit(FORMULA, DATA)))


def test_categoricals_and_quoted_numbers_are_factors_as_in_r():
    formula = "correct ~ load + (1 | subject)"
    words = estimates(MixedModel.fit(formula, DATA, reference={"load": "low"}))
    numbers = DATA.load.map({"low": 3, "mid": 1, "high": 2})
    ordered = DATA.assign(load=pd.Categorical(numbers, [3, 2, 1]))
    found = estimates(MixedModel.fit(formula, ordered))
    assert list(found) == ["(Intercept)", "load2", "load1"]
    assert_close([found["load2"], found["load1"]], [words["loadhigh"], words["loadmid"]], 1e-4)
    assert len(estimates(MixedModel.fit(formula, DATA.assign(load=numbers.astype(str))))) == 3
    assert len(estimates(MixedModel.fit(formula, DATA.assign(load=numbers)))) == 2


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_rows_with_gaps_are_left_out_and_counted(gap):
    data = DATA.astype({"cond": object, "correct": object})
    data.loc[0, "cond"] = data.loc[1, "correct"] = gap
    fit = MixedModel.fit(FORMULA, data)
    assert fit.to_dict()["left_out"] == 2
    assert_same(estimates(fit), estimates(MixedModel.fit(FORMULA, DATA[2:])))


def test_a_doubtful_fit_warns_and_a_missing_column_is_named():
    with pytest.warns(naikan.Caution, match="dropped"):
        fit = MixedModel.fit("correct ~ x + twice + (1 | item)", DATA.assign(twice=2 * DATA.x))
    assert any("dropped" in caution for caution in fit.cautions)
    with pytest.raises(naikan.Error, match="condition"):
        MixedModel.fit("correct ~ condition + (1 | item)", DATA)


def test_a_text_is_a_level_even_where_a_file_would_have_a_gap():
    renamed = DATA.assign(load=DATA.load.map({"high": "NA", "low": "None", "mid": "nan"}))
    fit = MixedModel.fit(FORMULA, renamed)
    assert fit.to_dict()["left_out"] == 0
    assert_close(fit.log_lik, MixedModel.fit(FORMULA, DATA).log_lik, 1e-5)
    tokens = DATA.assign(load=DATA.load.map({"high": "the", "low": " the", "mid": "\n"}))
    with pytest.warns(naikan.Caution, match="two levels of `load`"):
        assert_close(MixedModel.fit(FORMULA, tokens).log_lik, fit.log_lik, 1e-5)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (DATA.x.astype(str).where(DATA.index > 0, "."), ValueError, "mostly numbers, and '.'"),
        (DATA.x.astype(object).where(DATA.index > 0, "1"), TypeError, "holds float and str"),
        (pd.to_timedelta(DATA.time, "ms"), TypeError, "holds Timedelta"),
        (DATA.x.sort_values(), ValueError, "different indexes"),
        (DATA.x[1:], ValueError, "differ in length"),
    ],
)
def test_a_column_that_could_be_misread_is_refused(x, error, message):
    with pytest.raises(error, match=message):
        MixedModel.fit("correct ~ x + (1 | item)", dict(correct=DATA.correct, item=DATA.item, x=x))
