//! A task of 500 steps in a small window, through compactions, a `kill -9`, a resume and an undo.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::compaction::{assert_paired, compactions, is_for_a_summary, overflow};
use super::undo::tree;
use super::*;

const STEPS: usize = 500;
const KILLED_AT: usize = 254;
const WINDOW: usize = 8000;
const TASK: &str = "Port every module, and keep the ledger exact.";
const RULES: &str = "Never touch legacy/keep.bin.";

/// Five steps for each module: write it, read it, edit it, patch it, and note it in the ledger.
fn step(number: usize) -> Step {
    let (module, path) = (number / 5, format!("src/m{}.txt", number / 5));
    match number % 5 {
        _ if number >= STEPS => Step::text("All ported."),
        _ if number == KILLED_AT => shell(&format!("echo {module} >> ledger; sleep 60")),
        0 => Step::call("write_file", json!({"path": path, "content": format!("draft\n{}", body(module))})),
        1 => read(&path),
        2 => Step::call("edit_file", json!({"path": path, "old_text": "draft", "new_text": "edited"})),
        3 => {
            let change = format!("*** Update File: {path}\n-edited\n+ported\n*** Delete File: legacy/m{module}.txt");
            Step::call("apply_patch", json!({"patch": format!("*** Begin Patch\n{change}\n*** End Patch")}))
        }
        _ => shell(&format!("echo {module} >> ledger")),
    }
}

fn body(module: usize) -> String {
    format!("a line of module {module}\n").repeat(20)
}

/// What each file that is not empty holds.
fn contents(home: &Home) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = tree(&home.workspace()).into_iter().map(|(path, (_, content))| (path, content));
    entries.filter(|(_, content)| !content.is_empty()).collect()
}

#[test]
fn five_hundred_steps_pass_through_compactions_a_kill_a_resume_and_an_undo() {
    let (next, summaries) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let model = MockModel::answering(move |request| match request.to_string().len() {
        bytes if bytes > WINDOW * 4 => overflow("too long"),
        _ if !is_for_a_summary(request) => step(next.fetch_add(1, SeqCst)),
        _ => match summaries.fetch_add(1, SeqCst) {
            2 => Step::http_error(500, "down"),
            number => Step::text(format!("Notes {number}.")),
        },
    });
    let home = Home::with_model(&model);
    home.json(&["config", "set", "llm.context_window", &WINDOW.to_string()]);
    home.write("AGENTS.md", RULES);
    home.write("legacy/keep.bin", [0, 255, 13, 10]);
    let mut expected = contents(&home);
    (0..STEPS / 5).for_each(|module| drop(home.write(format!("legacy/m{module}.txt"), "old\r\n")));
    let original = tree(&home.workspace());

    let mut first = home.command(&["agent", "-m", TASK]).stderr(Stdio::null()).spawn().unwrap();
    let ledger = || fs::read_to_string(home.workspace().join("ledger")).unwrap_or_default();
    (1..=KILLED_AT / 5 + 1).for_each(|lines| eventually(|| ledger().lines().count() >= lines));
    first.kill().unwrap();
    first.wait().unwrap();
    let key = text(&home.json(&["sessions", "list"])["sessions"][0]["key"]).to_owned();
    assert_eq!(home.json(&["sessions", "status", &key])["status"], "interrupted");
    let (requests_before, compactions_before) = (model.heads().len(), compactions(&home, &key).len());

    let report = home.json(&["agent", "--session", &key, "-m", "Continue."]);
    assert_eq!(report["text"], "All ported.");
    assert_eq!(column(&report["toolCalls"], "status"), ["ok"; STEPS - KILLED_AT - 1]);

    let done = compactions(&home, &key);
    assert!(compactions_before >= 3 && done.len() >= compactions_before + 3, "{compactions_before} of {}", done.len());
    assert_eq!(done.iter().filter(|compaction| compaction["problem"].is_string()).count(), 1);
    let requests = model.requests();
    let is_for_a_step = |request: &&Value| !is_for_a_summary(request);
    assert_holds(
        &requests[requests_before..].iter().find(is_for_a_step).unwrap().to_string(),
        &["may or may not have run"],
    );
    // One more than the steps, for the answer: so none was refused as too long.
    assert_eq!(requests.iter().filter(is_for_a_step).count(), STEPS + 1);
    for request in requests.iter().filter(is_for_a_step) {
        assert_paired(request);
        assert_holds(text(&request["messages"][0]["content"]), &[RULES]);
        assert_holds(text(&request["messages"][1]["content"]), &[TASK]);
    }
    assert_eq!(column(&home.json(&["sessions", "search", "src/m0.txt"])["sessions"], "key"), [&key]);

    for module in 0..STEPS / 5 {
        expected.insert(format!("src/m{module}.txt").into(), format!("ported\n{}", body(module)).into());
        expected.entry("ledger".into()).or_default().extend(format!("{module}\n").bytes());
    }
    assert!(contents(&home) == expected, "a step was lost or repeated; the ledger is:\n{}", ledger());

    home.json(&["sessions", "undo", &key, "--all", "-y"]);
    assert_eq!(tree(&home.workspace()), original);
    assert!(compactions(&home, &key).is_empty());
}
