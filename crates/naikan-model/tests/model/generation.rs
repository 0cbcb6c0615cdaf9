//! Sampling, stopping, and positions named by the reply's text.

use naikan_model::tch::Tensor;
use naikan_model::{At, Decode, Edit, Model, Prompt, Run, Site, Stop};
use serde_json::json;

use crate::common::*;

/// Makes the model write `replies[prompt]`, and then token 1, which ends the turn.
fn scripted<'a>(model: &'a Model, prompts: &'a [Prompt], replies: Vec<Vec<u32>>) -> Run<'a> {
    let lengths: Vec<usize> = prompts.iter().map(|prompt| prompt.ids().len()).collect();
    let script = Edit::with(move |logits, places| {
        let next = |place: &naikan_model::Place| {
            i64::from(
                *replies[place.prompt]
                    .get(place.position + 1 - lengths[place.prompt])
                    .unwrap_or(&1),
            )
        };
        let ids =
            Tensor::from_slice(&places.iter().map(next).collect::<Vec<_>>()).to(logits.device());
        logits.f_full_like(f64::NEG_INFINITY)?.f_scatter_value(1, &ids.unsqueeze(1), 0.0)
    });
    model.run(prompts).edit(Site::Logits, At::Replying, script)
}

fn scripted_text<'a>(model: &'a Model, prompts: &'a [Prompt], replies: &[&str]) -> Run<'a> {
    let encode = |(prompt, reply): (&Prompt, &&str)| {
        model.tokenizer().unwrap().continuation(prompt, reply).unwrap()
    };
    scripted(model, prompts, prompts.iter().zip(replies).map(encode).collect())
}

#[test]
fn sampling_follows_transformers_distribution() {
    const DRAWS: u64 = 4000;
    let (model, mut reference) = (load("llama"), Reference::of("llama"));
    let prompt = reference.prompt();
    let prompts: Vec<Prompt> =
        (0..DRAWS).map(|sample| prompt.clone().with_sample(sample)).collect();
    let decode =
        Decode::sample(1, 0.7, 3).with_top_k(12).with_top_p(0.8).with_repetition_penalty(1.5);
    let replies = model.run(&prompts).generate(&decode).unwrap().replies;
    let expected = Vec::<f64>::try_from(reference.get("sampled")).unwrap();
    assert!(expected.iter().filter(|&&p| p > 0.0).count() > 2);
    for (id, p) in (0..).zip(expected) {
        let share =
            replies.iter().filter(|reply| reply.ids() == [id]).count() as f64 / DRAWS as f64;
        assert!(
            (share - p).abs() <= 4.0 * (p * (1.0 - p) / DRAWS as f64).sqrt(),
            "token {id}: {share}, not {p}"
        );
    }

    let greedy =
        model.run(&[prompt]).generate(&Decode::greedy(10).with_repetition_penalty(1.5)).unwrap();
    assert_eq!(greedy.replies[0].ids(), reference.ids("greedy_with_penalty"));
}

#[test]
fn random_draws_depend_on_the_seed_and_not_on_the_batch() {
    let (model, mut prompts) = (load("llama"), ragged());
    let sample = |prompts: &[Prompt], seed| {
        let decode = Decode::sample(12, 1.5, seed).with_repetition_penalty(1.2);
        model.run(prompts).generate(&decode).unwrap().replies
    };
    let together = sample(&prompts, 7);
    assert_eq!(sample(&prompts[2..3], 7), together[2..3]);
    assert_ne!(sample(&prompts, 8), together);
    prompts.reverse();
    assert!(sample(&prompts, 7).iter().rev().eq(&together));
}

#[test]
fn each_row_stops_on_any_end_token_from_any_file() {
    let prompts = ragged();
    // The config names 1, and the tokenizer 3.
    let model = Copy::of("llama")
        .set("generation_config.json", json!({"eos_token_id": [106]}))
        .load()
        .unwrap();
    let scripts = vec![vec![50, 3, 50], vec![106], vec![50, 51, 1, 50], vec![50; 9]];
    let replies = scripted(&model, &prompts, scripts).generate(&Decode::greedy(5)).unwrap().replies;
    let ends: Vec<_> =
        replies.iter().map(|reply| (reply.ids().len(), reply.stop().clone())).collect();
    assert_eq!(
        ends,
        [(1, Stop::EndOfTurn), (0, Stop::EndOfTurn), (2, Stop::EndOfTurn), (5, Stop::MaxTokens)]
    );
}

#[test]
fn a_stop_text_and_a_full_context_are_reported() {
    let model = load("mistral");
    let prompts = ["Lima", "Osaka"].map(|text| model.prompt(text, &[]).unwrap());
    let decode = Decode::greedy(40).with_stop("</plan>").with_stop("never");
    let replies = scripted_text(&model, &prompts, &[" is 中</plan> and", " is"])
        .generate(&decode)
        .unwrap()
        .replies;
    assert_eq!((replies[0].text(), replies[0].stop()), (" is 中", &Stop::Text("</plan>".into())));
    assert_eq!((replies[1].text(), replies[1].stop()), (" is", &Stop::EndOfTurn));

    let (model, prompts) = (load("gpt2"), [Prompt::from_ids([5; 60]).unwrap(), ragged().remove(0)]);
    let run = scripted(&model, &prompts, vec![vec![7; 9]; 2]).capture(Site::Embed, At::Generated);
    let replies = run.generate(&Decode::greedy(8)).unwrap().replies;
    assert_eq!((replies[0].ids().len(), replies[0].stop()), (4, &Stop::Context));
    assert_eq!((replies[1].ids().len(), replies[1].stop()), (8, &Stop::MaxTokens));
    assert_fails(
        model.run(&prompts).generate(&Decode::greedy(3).with_top_k(5)),
        "set a temperature",
    );
}

#[test]
fn positions_named_by_the_replys_text_are_captured_or_missing() {
    let (model, site) = (load("llama"), Site::ResidPost(1));
    let prompts = ["Lima", "Osaka is", "Peru"].map(|text| model.prompt(text, &[]).unwrap());
    let replies = [" a</t> b</t> c", " no tag", " cut at</t>"];
    let ats = [At::reply_text("</t>"), At::LastGenerated, At::Last];
    let run =
        ats.iter().fold(scripted_text(&model, &prompts, &replies), |run, at| run.capture(site, at));
    let generation = run.generate(&Decode::greedy(30).with_stop("at</t>")).unwrap();

    let upto = [
        ["Lima a</t>", "", "Peru cut at</t>"],
        ["Lima a</t> b</t> c", "Osaka is no tag", "Peru cut at</t>"],
        ["Lima", "Osaka is", "Peru"],
    ];
    for (at, texts) in ats.iter().zip(upto) {
        for (found, text) in generation.captures.get_at(site, at).unwrap().tensors().zip(texts) {
            if text.is_empty() {
                assert_eq!(found.size(), [0, 16]);
                continue;
            }
            let alone = model
                .run(&[model.prompt(text, &[]).unwrap()])
                .capture(site, At::Last)
                .forward()
                .unwrap();
            assert_close(found, &of_prompt(&alone, site, 0), text);
        }
    }
    assert_fails(
        generation.captures.get_at(site, &ats[0]).unwrap().matrix(),
        "in prompt 1: the reply has no such position",
    );
    assert_fails(generation.captures.get(site), "several positions");
}

#[test]
fn steering_can_wait_for_a_text_in_the_reply() {
    let (model, site) = (load("llama"), Site::MlpOut(0));
    let prompts = ["Lima", "Osaka"].map(|text| model.prompt(text, &[]).unwrap());
    let generation = scripted_text(&model, &prompts, &["12>34", "1234"])
        .edit(site, At::from_reply_text(">"), Edit::ablate())
        .capture(site, At::Generated)
        .generate(&Decode::greedy(9))
        .unwrap();
    let zeroed = |i| {
        Vec::<bool>::try_from(of_prompt(&generation.captures, site, i).abs().amax(1, false).eq(0.0))
            .unwrap()
    };
    assert_eq!((zeroed(0), zeroed(1)), (vec![false, false, true, true, true], vec![false; 4]));
    assert_eq!(
        generation.replies.iter().map(|reply| reply.edited()[1]).collect::<Vec<_>>(),
        [3, 0]
    );
}
