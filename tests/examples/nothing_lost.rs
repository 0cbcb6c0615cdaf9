//! No output replaces an input, and no work is spent on an output that cannot be written.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::common::*;
use crate::fixtures::*;

const STUDIES: [&str; 4] = ["hierarchy", "ambiguity", "equivalence", "dual_task"];
const CAPTURE: &str = "capture --model model --prompts labelled.jsonl --sites embed";
const JACOBIAN: &str = "jacobian --model model --subject Osaka --object Japan --layers 0:2";
const PROBE: &str = "probe --features states --labels labelled.jsonl --c 1";

/// Every file under `folder`, hidden ones too, with its content.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(contents(&path));
        } else {
            found.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    found
}

/// The command fails, and has written nothing, not even to the run store.
#[track_caller]
fn assert_harmless(desk: &Desk, line: &str, words: &str) {
    let before = contents(&desk.path(""));
    desk.fails(line, words);
    assert!(contents(&desk.path("")) == before, "{line} changed a file");
}

fn study_lines() -> Vec<String> {
    let mut lines = Vec::from(STUDIES.map(|study| command_line("results", study)));
    lines.push("agreement --repeats 1".into());
    lines.iter().map(|line| format!("{line} --model model")).collect()
}

#[test]
fn corrected_paraphrases_are_not_replaced_by_the_run_that_reads_them() {
    let desk = desk_with_inputs();
    let line =
        format!("{} --model model --out R --overwrite", command_line("results", "equivalence"));
    desk.run(&line);
    let corrected = desk.read("R/paraphrases.csv").replace("If someone", "If anyone");
    assert_ne!(corrected, desk.read("R/paraphrases.csv"));
    desk.write("R/paraphrases.csv", corrected);
    symlink("R/paraphrases.csv", desk.path("link.csv")).unwrap();

    for input in ["--corrected R/paraphrases.csv", "--evaluation ./R/../link.csv"] {
        assert_harmless(&desk, &format!("{line} {input}"), "it is an input of this run");
    }
    assert_harmless(&desk, &line, "it has been changed since a run wrote it");
}

#[test]
fn a_comparison_and_a_run_do_not_replace_each_other() {
    let desk = desk_with_inputs();
    copy_folder(&fixture("released/results/hierarchy"), &desk.path("A"));
    assert_harmless(&desk, "compare A --out A --overwrite", "it holds hierarchy results");
    assert_harmless(&desk, "compare A --out absent/../A --overwrite", "it holds hierarchy results");
    let agreement = "agreement --model model --overwrite";
    assert_harmless(&desk, &format!("{agreement} --out A"), "it holds hierarchy results");

    desk.run("compare A --out both");
    desk.run("compare A A --out both --overwrite");
    assert_harmless(&desk, &format!("{agreement} --out both"), "it holds a comparison");
}

#[test]
fn a_tool_replaces_only_an_earlier_output_of_its_own_kind() {
    let desk = desk_with_inputs();
    let outputs = [(CAPTURE, "states"), (PROBE, "probe"), (JACOBIAN, "jacobian")];
    for (tool, own) in outputs.iter().chain(&outputs) {
        desk.run(&format!("{tool} --out {own}"));
    }
    for (tool, own) in outputs {
        for other in ["states", "probe", "jacobian", "labelled.jsonl", "model/model.safetensors"] {
            if other != own {
                assert_harmless(&desk, &format!("{tool} --out {other}"), "choose another name");
            }
        }
        let roundabout = format!("{tool} --out absent-{own}/../model/model.safetensors");
        assert_harmless(&desk, &roundabout, "choose another name");
    }
}

/// Not even root can make a folder inside a file, or a file in `/proc`.
fn unwritable_folders() -> Vec<&'static str> {
    let mut folders = vec!["tree.csv/folder"];
    if cfg!(target_os = "linux") {
        folders.push("/proc");
    }
    folders
}

#[test]
fn a_study_finds_an_unwritable_out_or_store_before_it_loads_the_weights() {
    let desk = desk_with_inputs();
    break_the_weights(&desk);
    for line in study_lines() {
        for folder in unwritable_folders() {
            assert_harmless(&desk, &format!("{line} --out {folder}"), "cannot write");
            assert_harmless(&desk, &format!("{line} --out {folder} --shard 1/2"), "cannot write");
            assert_harmless(&desk, &format!("{line} --store {folder}"), "cannot write");
        }
        desk.fails(&line, "`model.embed_tokens.weight` is missing");
    }
}

#[test]
fn a_tool_finds_an_unwritable_out_before_it_reads_its_input() {
    let desk = desk_with_inputs();
    break_the_weights(&desk);
    for tool in [CAPTURE, JACOBIAN, PROBE] {
        for folder in unwritable_folders() {
            assert_harmless(&desk, &format!("{tool} --out {folder}/file"), "cannot write");
        }
    }
}

/// The model still opens, but a command that comes as far as loading its weights fails there.
fn break_the_weights(desk: &Desk) {
    let other_tensors = fixture("released/formats/jacobian.safetensors");
    fs::copy(other_tensors, desk.path("model/model.safetensors")).unwrap();
}

#[test]
fn no_server_is_paid_for_replies_that_cannot_be_stored() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let line = format!("dual_task --endpoint http://{}/v1 --model m", server.server_addr());
    let desk = desk_with_inputs();
    for folder in unwritable_folders() {
        desk.fails(&format!("{line} --timeout 1 --store {folder}"), "cannot write");
    }
    assert!(server.try_recv().unwrap().is_none());
}

#[test]
fn a_damaged_checkpoint_in_the_store_is_trained_again() {
    let desk = desk_with_inputs();
    copy_folder(&fixture("released/store"), &desk.path("store"));
    let unfinished = |path: &PathBuf| path.extension().unwrap() == "unfinished";
    let checkpoint = files(&desk.path("store")).into_iter().find(unfinished).unwrap();
    let whole = fs::read(&checkpoint).unwrap();
    fs::write(&checkpoint, &whole[..whole.len() - 5]).unwrap();

    let line = command_line("store", "checkpoint");
    let (_, err) = desk.run(&format!("{line} --store store --out out"));
    assert!(err.contains("the checkpoint is damaged") && !err.contains("Going on"), "{err}");
    let uninterrupted = fixture_json("released/from_store/checkpoint.json");
    assert_contains(&desk.json("out/results.json")["fits"], &uninterrupted["fits"], 1e-4);
    assert!(!checkpoint.exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_in_the_middle_of_a_write_leaves_no_file() {
    let desk = desk_with_inputs();
    desk.write("many.txt", "Osaka is part of Japan\n".repeat(50_000));
    let line = "capture --model model --prompts many.txt --sites resid_post --out dump/states";
    let mut child = desk.command(line).stderr(Stdio::null()).spawn().unwrap();

    // The file that only tries the folder holds one byte.
    let is_writing = |process: u32| {
        let open = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
        open.map(|entry| entry.path()).any(|link| {
            let in_dump = fs::read_link(&link).is_ok_and(|to| to.starts_with(desk.path("dump")));
            in_dump && fs::metadata(link).is_ok_and(|file| file.is_file() && file.len() > 1)
        })
    };
    while !is_writing(child.id()) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it was seen writing");
        std::thread::yield_now();
    }
    // A shell's background job ignores Ctrl-C's signal. Like it, this one has no handler here.
    Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(fs::read_dir(desk.path("dump")).unwrap().count(), 0);
}
