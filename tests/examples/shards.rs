//! Shards together do all of a study's model work, and change no result.

use crate::common::*;

/// A desk with a tree, and a short template for each of the other studies.
fn desk() -> Desk {
    let desk = Desk::new();
    let row = |n: usize| format!("b{},c{},x{}\n", n / 15, n / 5, n * 37 % 101);
    desk.write("tree.csv", format!("branch,class,leaf\n{}", (0..60).map(row).collect::<String>()));
    let grid = r#"{{ hint }}{{ cot }}{{ blocks | map("last") | join }}{{ instruction }}"#;
    desk.write("games.jinja", format!(r#"{{{{ role("user") }}}}{grid}"#));
    desk.write("sums.jinja", r#"{{ role("user") }}{{ task }} {{ sentence }} {{ question }}"#);
    desk
}

fn computed(err: &str) -> usize {
    let (before, _) = err.split_once(" computed").unwrap_or(("0", ""));
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

#[track_caller]
fn check(line: &str) {
    let (line, alone, shared) =
        (format!("{line} --model TINY --threads 1 --out out"), desk(), desk());
    let whole = computed(&alone.run(&line).1);
    let parts =
        [2, 3, 1].map(|index| computed(&shared.run(&format!("{line} --shard {index}/3")).1));
    assert!(
        parts.iter().all(|&part| part > 0) && parts.iter().sum::<usize>() == whole,
        "{parts:?}"
    );
    assert!(!shared.path("out/results.json").exists());
    assert_eq!(computed(&shared.run(&line).1), 0);
    assert_eq!(shared.read("out/results.json"), alone.read("out/results.json"));
}

#[test]
fn the_hierarchy_study() {
    check("lhc --tree tree.csv --keep-unknown --shots 2 --seeds 2");
}

#[test]
fn the_ambiguity_study() {
    check(
        "ambiguity --template games.jinja --games 150 --conditions hint+zero,cot+zero --max-tokens 3 \
         --generate hint+zero,cot+zero --probe-replies --force-tags --steered-games 4",
    );
}

#[test]
fn the_equivalence_study() {
    check(
        "equivalence --plain --items 6 --train-items 9 --gate-items 6 --shots 0 --steps 2 --rates 1e-3,1e-2 --seeds 2",
    );
}

#[test]
fn the_dual_task() {
    check("dual_task --template sums.jinja --items 96 --sums 1x2 --max-tokens 2 --windows");
}

#[test]
fn the_agreement_example() {
    check("agreement");
}

#[test]
fn a_slurm_array_gives_the_shard_unless_told_otherwise() {
    let desk = desk();
    let line = "dual_task --model TINY --template sums.jinja --items 8 --max-tokens 2 --windows";
    let in_array = |flags: &str, last: &str| {
        let mut command = desk.command(&format!("{line} {flags}"));
        let variables = [("ID", "2"), ("MIN", "1"), ("MAX", last), ("COUNT", "4")];
        command.envs(variables.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value)));
        command
    };
    let printed = |flags| String::from_utf8(in_array(flags, "4").output().unwrap().stdout).unwrap();
    assert!(
        printed("").starts_with("Shard 1/4") && printed("--shard 0/2").starts_with("Shard 0/2")
    );
    assert!(printed("--no-shard").contains("report.html"));
    assert_refused(in_array("", "9"), "give --shard I/N");
}
