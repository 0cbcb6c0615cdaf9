"""Prompts, capture, generation, scoring, Jacobians and weights."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import SMALL, TINY, assert_close, example
from safetensors.numpy import load_file

import naikan
from naikan import Edit

TEXTS = ["Lima", "Osaka is part of"]
ON_TINY = ["--model", TINY, "--device", "cpu", "--prompts", "prompts.txt"]


@pytest.mark.parametrize("name", [TINY, SMALL])
def test_capture_equals_the_example(desk, name):
    sites = ["embed", "resid_post.1", "head_out.2", "logits"]
    flags = ["--prompts", "prompts.txt", "--sites", ",".join(sites), "--out", "states"]
    example("capture", "--model", name, "--device", "cpu", *flags)
    expected = load_file("states")
    found = naikan.Model(name, device="cpu").capture(TEXTS, sites)
    assert list(found) == sites
    for site in sites:
        assert_close(found[site].reshape(2, -1), expected[site])


def test_all_positions_and_their_mean_equal_the_example(model, desk):
    flags = ["--sites", "mlp_act.1", "--positions", "all"]
    example("capture", *ON_TINY, *flags, "--out", "all")
    example("capture", *ON_TINY, *flags, "--mean", "--out", "mean")
    by_prompt = model.capture(TEXTS, "mlp_act.1", "all")["mlp_act.1"]
    assert_close(np.concatenate(by_prompt), load_file("all")["mlp_act.1"])
    means = model.capture(TEXTS, "mlp_act.1", "all", mean=True)["mlp_act.1"]
    assert_close(means, load_file("mean")["mlp_act.1"])


def test_a_capture_has_the_shape_that_its_request_promises(model):
    prompts = [model.prompt("{city} is", city=city) for city in ["Lima", "Oslo"]]
    tokens = len(prompts[0].ids)
    found = model.capture(prompts, ["resid_post", "k.0", "pattern.0", "k.0"], "last:city")
    assert list(found) == ["resid_post.0", "resid_post.1", "resid_post.2", "k.0", "pattern.0"]
    assert found["resid_post.0"].shape == (2, 16)
    assert found["resid_post.0"].dtype == np.float32
    assert found["k.0"].shape == (2, 2, 4)
    assert found["pattern.0"][1].shape == (1, 4, prompts[1].spans["city"].stop)
    everywhere = model.capture(prompts[0], "embed", "all")["embed"]
    assert [one.shape for one in everywhere] == [(tokens, 16)]
    assert_close(model.capture(prompts[0], "embed", 1)["embed"][0], everywhere[0][1])
    assert model.capture(prompts, "q.0", "all", mean=True)["q.0"].shape == (2, 4, 4)
    assert naikan.Model(TINY, dtype="f64").capture("a", "embed")["embed"].dtype == np.float64


@pytest.mark.parametrize("kind", [tuple, iter, np.array, pd.Series, pd.Index, pd.Categorical])
def test_prompts_may_be_any_column(model, kind):
    expected = model.capture(TEXTS, "resid_post.2")["resid_post.2"]
    assert_close(model.capture(kind(TEXTS), "resid_post.2")["resid_post.2"], expected, 0)


@pytest.mark.parametrize(
    ("prompts", "error", "message"),
    [
        ([], naikan.Error, "is empty"),
        (["a", None], TypeError, r"prompts\[1\] must be a text"),
        (pd.Series(["a", None]), TypeError, r"prompts\[1\] must be a text"),
        (pd.DataFrame({"text": TEXTS}), TypeError, "not a whole DataFrame"),
        (set(TEXTS), TypeError, "not a set"),
        (Path("prompts.txt"), TypeError, "must be a list"),
        (["a", "q" * 1000], naikan.Error, r"prompts\[1\]: .*384"),
    ],
)
def test_bad_prompts_are_named(model, prompts, error, message):
    with pytest.raises(error, match=message):
        model.capture(prompts, "embed")


def test_errors_carry_the_crates_messages(model, tmp_path):
    with pytest.raises(naikan.Error, match="layer 40 requested, the model has 3"):
        model.capture("a", "resid_post.40")
    with pytest.raises(naikan.Error, match="city"):
        model.capture("a", "embed", "last:city")
    with pytest.raises(naikan.Error, match="config.json"):
        naikan.Model(tmp_path)


def test_spans_name_their_tokens(model):
    prompt = model.prompt("{a} borders {b}.", a="Niger", b="Nigeria")
    assert prompt.text == "Niger borders Nigeria."
    assert "".join(prompt.tokens[at] for at in prompt.spans["b"]).strip() == "Nigeria"
    assert model.decode(prompt.ids).endswith(prompt.text)
    again = model.prompt_of_ids(np.array(prompt.ids))
    assert (again.ids, again.text) == (prompt.ids, None)
    with pytest.raises(naikan.Error, match="city"):
        model.prompt("{city} is")


def test_a_chat_equals_the_same_conversation_in_a_file(model, tmp_path):
    turns = [
        {"role": "system", "content": "Be {brief}."},
        {"role": "user", "content": "Where is {city}?", "spans": {"city": "Osaka"}},
    ]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"messages": turns}))
    [expected] = model.read_prompts(tmp_path / "chat.jsonl")
    short = model.chat("Where is {city}?", system="Be {brief}.", city="Osaka")
    for prompt in [model.chat(turns), short]:
        assert (prompt.ids, prompt.spans) == (expected.ids, expected.spans)
    assert model.chat(turns, reply="In").text == expected.text + "In"
    with pytest.raises(TypeError, match="a turn is a dict"):
        model.chat([{"role": "user", "content": "a", "tools": []}])


def test_a_prompt_from_another_tokenizer_is_refused(model):
    with pytest.raises(naikan.Error, match="another tokenizer"):
        model.capture(naikan.Model(SMALL).prompt("a"), "embed")


def test_sampled_and_steered_replies_equal_the_example(model, desk):
    Path("one.txt").write_text("Peru\n")
    example("capture", *ON_TINY[:-1], "one.txt", "--sites", "resid_post.1", "--out", "vector")
    Path("prompts.txt").write_text("Lima\nLima\nOsaka\n")
    flags = "--max-tokens 9 --temperature 2 --top-k 40 --top-p 0.95 --repetition-penalty 1.2"
    flags += " --seed 3 --steer vector --strength 0.5 --steer-at replying"
    expected = map(json.loads, example("generate", *ON_TINY, *flags.split()).splitlines())

    vector = model.capture("Peru", "resid_post.1")["resid_post.1"][0]
    edit = Edit.add("resid_post.1", vector, 0.5, positions="replying")
    sampling = {"temperature": 2, "top_k": 40, "top_p": 0.95, "repetition_penalty": 1.2, "seed": 3}
    replies = model.generate(["Lima", "Lima", "Osaka"], max_tokens=9, edits=edit, **sampling)
    assert replies[0].ids != replies[1].ids
    for reply, line in zip(replies, expected, strict=True):
        found = {"text": str(reply), "ids": reply.ids, "stop": reply.stop, "edited": reply.edited}
        assert found == {name: line[name] for name in found}


def test_a_reply_has_the_captures_of_one_pass(model):
    prompt = model.prompt("Osaka")
    [reply] = model.generate(prompt, max_tokens=4, capture="resid_post.2")
    whole = model.capture(model.prompt_of_ids(prompt.ids + reply.ids), "resid_post.2", "all")
    expected = whole["resid_post.2"][0][len(prompt.ids) :]
    assert len(expected) == 4
    assert_close(reply.captures["resid_post.2"], expected, 1e-4)


def test_scores_are_the_log_softmax_of_the_logits(model):
    scores = model.score(TEXTS, ["7", "qq"])
    logits = model.capture(TEXTS, "logits")["logits"].astype(float)
    expected = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    assert_close(scores.totals[:, 0], expected[:, scores.ids[0][0][0]], 1e-5)
    assert_close(scores.totals[1, 1], scores.log_probs[1][1].sum())
    own = [["7", "qq"], ["qq", "7"]]
    for candidates in [own, np.array(own), pd.DataFrame(own)]:
        assert_close(model.score(TEXTS, candidates).totals[1], scores.totals[1, ::-1], 1e-5)
    with pytest.raises(naikan.Error, match="equally many"):
        model.score(TEXTS, [["7"], ["7", "8"]])


def jacobians(model, pairs, of, by, **options):
    prompts = [model.prompt("{subject} is part of {object}", subject=s, object=o) for s, o in pairs]
    positions = {"of_positions": "predicting:object", "by_position": "last:subject"}
    return model.jacobians(prompts, of=of, by=by, **positions, **options)


@pytest.mark.parametrize(("name", "subject", "object"), [(TINY, 0, 2), (SMALL, 11, 14)])
def test_a_jacobian_equals_the_example(desk, name, subject, object):
    flags = f"--device cpu --subject Osaka --object Japan --layers {subject}:{object} --out saved"
    example("jacobian", "--model", name, *flags.split())
    of, by = f"resid_post.{object}", f"resid_post.{subject}"
    found = jacobians(naikan.Model(name, device="cpu"), [("Osaka", "Japan")], of, by)[of]
    # The example rounds them to f32.
    assert_close(found.weight[0].astype("f4"), load_file("saved")["weight"])
    assert_close(found.bias[0].astype("f4"), load_file("saved")["bias"])


def test_mean_jacobians_are_the_means_for_each_site(model):
    pairs = [("Osaka", "Japan"), ("Lima", "Peru")]
    sites = ["resid_post.2", "resid_post.1"]
    each = jacobians(model, pairs, sites, "resid_post.0")
    means = jacobians(model, pairs, sites, "resid_post.0", mean=True)
    for site in sites:
        alone = jacobians(model, pairs, site, "resid_post.0", autograd=True)[site]
        assert_close(each[site].weight, alone.weight, 1e-4)
        assert_close(means[site].weight, each[site].weight.mean(0))
        assert_close(means[site].bias, each[site].bias.mean(0))
    found = each["resid_post.2"]
    assert_close(found.weight[1] @ found.subjects[1] + found.bias[1], found.objects[1])


def test_a_jacobian_has_a_row_for_each_coordinate_of_its_object(model):
    found = model.jacobians("Lima", of="mlp_act.2", by="resid_post.0")["mlp_act.2"]
    assert found.weight.shape == (1, 24, 16)


def test_the_weights_give_the_activations(model):
    prompt = model.prompt("Osaka")
    at = {site: found[0] for site, found in model.capture(prompt, model.sites).items()}
    weights = model.weights

    def normalised(x, norm):
        return norm.gain * x / np.sqrt((x**2).mean() + norm.eps)

    assert_close(weights.embedding()[prompt.ids[-1]], at["embed"])
    before = normalised(at["resid_pre.1"], weights.norms(1)["before_attention"])
    assert_close(before @ weights.values(1).weight, at["v.1"], 1e-4)
    written = np.einsum("hd,hdw->w", at["head_out.1"], weights.outputs(1).weight)
    assert_close(written, at["attn_out.1"], 1e-4)
    before = normalised(at["resid_mid.1"], weights.norms(1)["before_mlp"])
    gate = before @ weights.mlp_gate(1).weight
    neurons = gate / (1 + np.exp(-gate)) * (before @ weights.mlp_input(1).weight)
    assert_close(neurons @ weights.mlp_output(1).weight, at["mlp_out.1"], 1e-4)
    final = normalised(at["resid_post.2"], weights.final_norm())
    assert_close(final @ weights.unembedding(), at["logits"], 1e-4)
    assert_close(weights.unembedding([7, 3]), weights.unembedding()[:, [7, 3]])
    assert_close(model.logit_lens(at["resid_post.2"]), at["logits"], 1e-4)
    assert weights.queries(0).weight.shape == (model.heads, model.width, model.head_dim)
    assert weights.keys(0).weight.shape == (model.kv_heads, model.width, model.head_dim)
    assert weights.positions() is None and weights.keys(0).bias is None


def test_a_doubled_start_token_gets_a_caution(model):
    with pytest.warns(naikan.Caution, match="starts with <s> twice"):
        model.score(model.chat("Hello").text, "7")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.score([model.chat("Hello"), "77 and 77"], "7")


def test_habits_from_other_libraries_work_or_get_advice(model):
    assert_close(model.capture(TEXTS, "embed", -1)["embed"], model.capture(TEXTS, "embed")["embed"])
    with pytest.raises(TypeError, match="positions are an index"):
        model.capture(TEXTS, "embed", -2)
    with pytest.raises(TypeError, match="called `thinking`"):
        model.chat("Hello", enable_thinking=False)
    with pytest.raises(naikan.Error, match="cannot be filled"):
        model.chat("Describe the {system}", system="metro")
    with pytest.raises(naikan.Error, match="the vocabulary has 320"):
        model.decode([99999])
