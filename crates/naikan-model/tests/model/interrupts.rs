//! Long work stops when its watch is interrupted, and leaves the model as it was.

use naikan_io::Watch;
use naikan_model::{Adapter, At, Decode, Derivative, Example, Prompt, Site, Training};

use crate::common::*;

fn assert_interrupted<T>(work: impl FnOnce() -> naikan_model::Result<T>) {
    let watch = Watch::new(drop);
    watch.interrupt();
    let message = watch.over(work).err().expect("the work went on").to_string();
    assert!(message.contains("interrupted"), "{message}");
}

#[test]
fn every_kind_of_work_stops() {
    let mut model = load("llama");
    let prompts = [Prompt::from_ids([5, 6, 7]).unwrap()];
    let generate = || model.run(&prompts).generate(&Decode::greedy(3));
    let before = generate().unwrap().replies;

    assert_interrupted(generate);
    assert_interrupted(|| model.run(&prompts).capture(Site::Logits, At::Last).forward());
    assert_interrupted(|| model.run(&prompts).score_ids(&[vec![vec![8]]]));
    for &path in paths_of("llama") {
        let derivative = Derivative::of([Site::ResidPost(2)], At::Last);
        let derivative = derivative.by(Site::ResidPost(0), At::Last).with_path(path);
        assert_interrupted(|| model.run(&prompts).jacobians(&derivative)?.next().unwrap());
    }
    assert_eq!(generate().unwrap().replies[0].ids(), before[0].ids());

    let adapter = Adapter::load(fixture("adapters/llama")).unwrap();
    let examples = [Example::new(&prompts[0], &[8]).unwrap()];
    assert_interrupted(|| Training::new(2, 1e-3).run(&mut model, &adapter, &examples));
}
