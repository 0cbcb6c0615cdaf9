"""Each edit against its formula."""

import gc
import weakref

import numpy as np
import pytest
import torch
from conftest import assert_close

import naikan
from naikan import Edit

TEXTS = ["Lima is", "Oslo is"]
SITE = "resid_post.1"
V = np.linspace(-1, 2, 16)
UNIT = V / np.linalg.norm(V)


def states(model, edits=None, site=SITE):
    return model.capture(TEXTS, site, edits=edits)[site]


@pytest.mark.parametrize(
    ("edit", "formula"),
    [
        (Edit.add(SITE, V, -2), lambda x: x - 2 * V),
        (Edit.add(SITE, [V, -V]), lambda x: x + [V, -V]),
        (
            Edit.add(SITE, V, 0.1, by_norm=True),
            lambda x: x + 0.1 * np.linalg.norm(x, axis=1, keepdims=True) * V,
        ),
        (Edit.replace(SITE, V), lambda x: 0 * x + V),
        (Edit.project_out(SITE, V), lambda x: x - np.outer(x @ UNIT, UNIT)),
        (Edit.scale(SITE, 3), lambda x: 3 * x),
        (Edit.ablate(SITE), lambda x: 0 * x),
        (Edit.scale(SITE, -1, positions="last"), lambda x: -x),
        (Edit.function(SITE, np.tanh), np.tanh),
        (Edit.function(SITE, lambda x: torch.from_numpy(x).flip(1)), lambda x: x[:, ::-1]),
        ([Edit.scale(SITE, 2), Edit.add(SITE, V)], lambda x: 2 * x + V),
    ],
)
def test_an_edit_is_its_formula(model, edit, formula):
    assert_close(states(model, edit), formula(states(model)), 1e-4)


def test_arrays_of_any_layout_and_type_are_read_by_value(model):
    rows = np.arange(32).reshape(2, 16)
    forms = [np.asfortranarray(rows), rows.astype(">f4"), rows[::-1, ::-1].copy()[::-1, ::-1]]
    forms += [rows.tolist(), torch.tensor(rows, dtype=torch.bfloat16, requires_grad=True)]
    for form in forms:
        assert_close(states(model, Edit.replace(SITE, form)), rows, 0)


def test_a_site_with_heads_takes_a_vector_of_its_shape(model):
    site = "head_out.1"
    vector = V.reshape(4, 4)
    before = states(model, site=site)
    assert_close(states(model, Edit.add(site, vector), site), before + vector, 1e-5)
    expected = before.copy()
    expected[:, 2] = vector[2]
    assert_close(states(model, Edit.replace(site, vector, head=2), site), expected)
    assert_close(states(model, Edit.replace(site, vector[2], head=2), site), expected)
    with pytest.raises(naikan.Error, match="for each head or for each prompt"):
        model.capture(2 * TEXTS, site, edits=Edit.add(site, vector, head=2))


@pytest.mark.parametrize("site", ["resid_post.0", "v.1", "pattern.1", "scores.1"])
@pytest.mark.parametrize("positions", ["last", "all"])
def test_a_patch_puts_in_what_was_captured(model, site, positions):
    texts = ["1 + 2", "30 + 45"]
    captured = model.capture(["7 - 9", "88 - 61"], site, positions)[site]
    edit = Edit.patch(site, captured, positions=positions)
    found = model.capture(texts, site, positions, edits=edit)[site]
    unpatched = model.capture(texts, site, positions)[site]
    for prompt in range(2):
        assert np.array_equal(found[prompt], captured[prompt])
        assert not np.array_equal(found[prompt], unpatched[prompt])


def test_a_window_hides_earlier_keys(model):
    edit = Edit.window("scores", 2, keep=0)
    [pattern] = model.capture("1 2 3 4", "pattern.2", edits=edit)["pattern.2"]
    seen = np.flatnonzero(pattern[0, 0])
    keys = pattern.shape[-1]
    assert list(seen) == [0, keys - 2, keys - 1]


def test_a_function_is_told_each_rows_place(model):
    def mark(x, prompts, positions):
        x[:, 0], x[:, 1] = prompts, positions
        return x

    edit = Edit.function(SITE, mark, places=True)
    replies = model.generate(TEXTS, max_tokens=3, edits=edit, capture=SITE, positions="all")
    for prompt, reply in enumerate(replies):
        marks = reply.captures[SITE][:, :2]
        assert len(marks) > len(reply.ids) > 0
        assert marks.tolist() == [[prompt, position] for position in range(len(marks))]


def test_edits_are_counted_once_however_many_sites_they_have(model):
    edits = [Edit.scale("mlp_out", 1.5, positions="last"), Edit.ablate(SITE, positions="reply:zzz")]
    assert model.generate("Lima", max_tokens=3, edits=edits)[0].edited == [1, 0]


def test_a_functions_exception_reaches_the_caller_and_the_model_still_works(model):
    before = states(model)
    with pytest.raises(ZeroDivisionError):
        states(model, Edit.function(SITE, lambda x: 1 / 0))
    assert_close(states(model), before, 0)


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (Edit.function(SITE, lambda x: None), TypeError, "returned None"),
        (Edit.function(SITE, lambda x: x[:, :3]), naikan.Error, "it returned"),
        (Edit.function(SITE, lambda x: x * np.nan), naikan.Error, "NaN"),
        (Edit.add(SITE, V[:5]), naikan.Error, r"shape \[5\]"),
        (Edit.add(SITE, [V, V, V]), naikan.Error, "vectors for 3 prompts"),
        (Edit.add(SITE, V * np.nan), naikan.Error, "NaN"),
        (Edit.patch(SITE, V, positions="last"), naikan.Error, "an array for each prompt"),
        (np.tanh, TypeError, "must be an Edit"),
    ],
)
def test_a_bad_edit_is_refused(model, edit, error, message):
    with pytest.raises(error, match=message):
        states(model, edit)


def test_no_derivative_is_taken_through_a_function(model):
    with pytest.raises(naikan.Error, match="Python function"):
        model.jacobians("a", of="logits", by="embed", edits=Edit.function(SITE, np.tanh))


@pytest.mark.parametrize("head", [None, 1])
def test_a_function_on_an_attention_map_sees_only_each_querys_own_keys(model, head):
    uniform = Edit.function("pattern.0", lambda x: np.full_like(x, 1 / x.shape[-1]), head=head)
    texts = ["abc", "a much longer prompt"]
    maps = model.capture(texts, "pattern.0", "all", edits=uniform)["pattern.0"]
    for found in maps:
        seen = np.tri(len(found))
        assert_close(found[:, 1], seen / seen.sum(1, keepdims=True))
    alone = model.score(texts[0], "7", edits=uniform).totals
    assert_close(model.score(texts, "7", edits=uniform).totals[:1], alone, 1e-4)
    [first, _] = model.generate(texts, max_tokens=4, edits=uniform)
    assert first.ids == model.generate(texts[0], max_tokens=4, edits=uniform)[0].ids


def test_an_object_that_holds_an_edit_of_its_own_method_is_freed(model):
    class Hook:
        def __init__(self):
            self.edit = Edit.function(SITE, self.double)

        def double(self, x):
            return 2 * x

    hook = Hook()
    gc.collect()
    assert_close(states(model, hook.edit), 2 * states(model), 1e-4)
    alive = weakref.ref(hook)
    del hook
    gc.collect()
    assert alive() is None
