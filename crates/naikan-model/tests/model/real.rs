//! Real checkpoints against transformers. The first run downloads 0.8 GB.

use naikan_io::TensorReader;
use naikan_model::chat::{Chat, Message, Sampling};
use naikan_model::{Assistant, At, Decode, Derivative, Dtype, JacobianPath, Model, Site};

use crate::common::*;

fn check(name: &str) -> Model {
    let mut reference =
        Reference(TensorReader::open(fixture(&format!("real_{name}.safetensors"))).unwrap());
    let notes = reference.0.notes();
    let model = Model::load(&notes["model"], &placement(Dtype::F32)).unwrap();
    let prompts = [model.prompt(&notes["text"], &[]).unwrap()];
    assert_eq!(prompts[0].ids(), reference.ids("ids"));

    let sites = || (0..model.architecture().layers()).map(Site::ResidPost).chain([Site::Logits]);
    let captures = model.run(&prompts).capture_each(sites(), At::All).forward().unwrap();
    for site in sites() {
        let kept = of_prompt(&captures, site, 0).slice(
            1,
            0,
            None,
            if site == Site::Logits { 32 } else { 8 },
        );
        // Token by token, since the first one's state dwarfs the others'.
        let expected = reference.get(&site.to_string());
        for token in 0..kept.size()[0] {
            assert_close(&kept.get(token), &expected.get(token), format!("{site}, token {token}"));
        }
    }
    let generation = model.run(&prompts).generate(&Decode::greedy(24)).unwrap();
    assert_eq!(generation.replies[0].text(), notes["greedy"]);
    model
}

#[test]
fn smollm2_matches_and_its_tuned_jacobian_equals_autograd() {
    let model = check("smollm2");
    let fields = [("s", "Ouagadougou"), ("o", "Burkina Faso")];
    let prompts = [model.prompt("Paris is part of France\n{s} is part of {o}", &fields).unwrap()];
    assert!(prompts[0].span("o").unwrap().len() > 1);
    let [tuned, autograd] = [JacobianPath::Tuned, JacobianPath::Autograd].map(|path| {
        let derivative = Derivative::of([Site::ResidPost(22)], At::predicting("o"))
            .by(Site::ResidPost(19), At::last_of("s"))
            .with_path(path);
        let mut jacobians = model.run(&prompts).jacobians(&derivative).unwrap();
        tensor(jacobians.next().unwrap().unwrap()[0].weight())
    });
    println!("SmolLM2 tuned against autograd: {:.1e}", error(&tuned, &autograd));
    assert_close(&tuned, &autograd, "the Jacobian");
}

#[test]
fn gpt2_matches_and_an_answer_is_tokenised_after_its_prompt() {
    let model = check("gpt2");
    let prompt = model.prompt("Where is Peru located?", &[]).unwrap();
    assert_eq!(
        model.tokenizer().unwrap().continuation(&prompt, " South America").unwrap()[0],
        2520
    );
}

#[test]
fn an_assistant_that_remembers_goes_on_without_reading_again() {
    let model = Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", &placement(Dtype::F32)).unwrap();
    let ask =
        |sum: &str| vec![Message::system("Add."), Message::user(sum), Message::assistant("It is")];
    for window in [None, Some(4)] {
        let mut conversations = [ask("What is 3 + 4?"), ask("Tell me the sum of 12 and 30.")];
        let forgetful = Assistant::new(&model).with_window(window);
        let remembering = forgetful.remembering();
        let replies = remembering.reply(&conversations, &Sampling::greedy(3)).unwrap();
        let mut read = 0;
        for (turns, reply) in conversations.iter_mut().zip(replies) {
            turns[2].content += &format!("{}.\n", reply.text.trim_end());
            read += reply.usage.unwrap().prompt_tokens;
        }
        let saved_before = remembering.tokens_saved();
        let found = remembering.score(&conversations, &["[No]", "[Yes]"]).unwrap().concat();
        let expected = forgetful.score(&conversations, &["[No]", "[Yes]"]).unwrap().concat();
        assert!(
            found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3),
            "{found:?} {expected:?}"
        );
        assert!(remembering.tokens_saved() - saved_before >= read);
    }
}
