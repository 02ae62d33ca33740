//! Checkpoints: reviewing, undoing and redoing what turns changed.

mod edits;
mod limits;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use agentos::sessions::{Body, Prompt, transcript};

use super::*;

/// A home whose model runs each message as a shell command. `write PATH TEXT` calls write_file instead.
pub(super) fn obedient() -> (Home, MockModel) {
    let model = MockModel::answering(|request| {
        let last = request["messages"].as_array().unwrap().last().unwrap();
        let line = text(&last["content"]).lines().rev().find_map(|line| line.strip_prefix("do: "));
        match line.filter(|_| last["role"] == "user").map(|line| (line, line.splitn(3, ' ').collect::<Vec<_>>())) {
            Some((_, words)) if words[0] == "write" => write(words[1], words[2]),
            Some((command, _)) => shell(command),
            None => Step::text("ok"),
        }
    });
    (Home::with_model(&model), model)
}

pub(super) fn write(path: &str, content: &str) -> Step {
    Step::call("write_file", json!({"path": path, "content": content}))
}

impl Home {
    /// Has an obedient model carry out `line`, in the session named "s".
    pub(super) fn turn(&self, line: &str) -> Ran {
        if self.run(&["sessions", "status", "s"]).status != Some(0) {
            self.json(&["chat", "--title", "s"]);
        }
        let ran = self.run(&["agent", "-s", "s", "--permissions", "bypass", "-m", &format!("do: {line}")]);
        assert!(ran.status == Some(0) && !ran.stderr.contains('×'), "{ran:#?}");
        ran
    }

    pub(super) fn undo(&self, flags: &[&str]) -> Value {
        self.json(&[&["sessions", "undo", "s", "-y"], flags].concat())
    }

    fn redo(&self) -> Value {
        self.json(&["sessions", "redo", "s", "-y"])
    }

    pub(super) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.workspace().join(path)).unwrap_or_else(|_| "absent".into())
    }

    fn tree(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        tree(&self.workspace())
    }
}

/// The mode and content of everything in a folder.
pub fn tree(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let entries = ignore::WalkBuilder::new(root).standard_filters(false).build().skip(1);
    let describe = |path: PathBuf| {
        let link = path.read_link().map(|target| target.into_os_string().into_vec());
        let content = link.or_else(|_| fs::read(&path)).unwrap_or_default();
        (path.strip_prefix(root).unwrap().into(), (path.symlink_metadata().unwrap().mode(), content))
    };
    entries.map(|entry| describe(entry.unwrap().into_path())).collect()
}

fn listed(output: &Value) -> Vec<String> {
    let files = output["files"].as_array().unwrap().iter();
    files.map(|file| format!("{} {}", text(&file["change"]), text(&file["path"]))).collect()
}

#[test]
fn undo_and_redo_restore_every_kind_of_change_byte_for_byte() {
    let (home, _model) = obedient();
    for name in ["edited", "deleted", "chmod", "to-folder", "to-link", "gone/deep/file", "to-file/inner", "moved/inner"]
    {
        home.write(name, format!("{name}\r\nno final newline"));
    }
    home.write("binary", [0, 159, 146, 150]);
    home.write(std::ffi::OsString::from_vec(b"odd\xff\nname".to_vec()), "x");
    home.write("locked/file", "x");
    for (name, mode) in [("deleted", 0o751), ("gone", 0o710), ("locked", 0o555)] {
        fs::set_permissions(home.workspace().join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    fs::create_dir(home.workspace().join("empty")).unwrap();
    symlink("edited", home.workspace().join("link")).unwrap();
    symlink("nowhere", home.workspace().join("dangling")).unwrap();
    let before = home.tree();

    home.turn(
        "set -e; echo more >> edited; chmod u+w locked; rm -r deleted gone empty dangling odd* to-* locked; \
         chmod 700 chmod; mkdir -p to-folder/x new/deep; touch to-folder/x/y new/deep/file to-file; \
         ln -s edited to-link; ln -sfn binary link; printf '\\0\\1' > binary; mv moved renamed",
    );
    let after = home.tree();
    for _ in 0..2 {
        assert_eq!(home.undo(&[])["uncovered"], json!([]));
        assert_eq!((home.tree(), home.transcript("s").as_array().unwrap().len()), (before.clone(), 1));
        home.redo();
        assert_eq!((home.tree(), home.transcript("s").as_array().unwrap().len()), (after.clone(), 4));
    }
    assert_error(&home.error(&["sessions", "redo", "s", "-y"]), (2, "NOT_FOUND"), &["nothing to redo"]);
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_seen() {
    let (home, _model) = obedient();
    home.write("file", "aaaa");
    home.turn("true");
    home.turn("cp -p file $TMPDIR/was; printf bbbb > file; touch -r $TMPDIR/was file");
    home.undo(&[]);
    assert_eq!(home.read("file"), "aaaa");
}

#[test]
fn turns_are_undone_one_by_one_and_the_model_forgets_them() {
    let (home, model) = obedient();
    ["one", "two", "three"].iter().for_each(|word| drop(home.turn(&format!("echo {word} >> log"))));
    let whole = home.transcript("s");
    assert_eq!(home.undo(&[])["message"], "do: echo three >> log");
    assert_eq!(home.read("log"), "one\ntwo\n");
    assert_eq!(home.json(&["sessions", "search", "three"])["sessions"], json!([]));
    assert_eq!((home.undo(&["9"])["turns"].take(), home.read("log")), (json!(2), "absent".into()));
    assert_error(&home.error(&["sessions", "undo", "s", "-y"]), (2, "NOT_FOUND"), &["nothing to undo"]);

    // Another session's entries must not take the places of those that are set aside.
    home.say("elsewhere");
    home.redo();
    home.redo();
    assert_eq!((home.transcript("s"), home.read("log")), (whole, "one\ntwo\nthree\n".into()));

    home.undo(&["2"]);
    home.turn("echo four > other");
    assert_eq!(sent_by(&model, "user").len(), 2);
    assert!(!sent(&model).to_string().contains("echo two"));
    let redone = home.redo();
    assert_eq!((&redone["chat"], home.read("log")), (&json!(false), "one\ntwo\nthree\n".into()));
    assert_holds(text(&redone["warnings"][0]), &["has gone on"]);
}

#[test]
fn files_or_chat_can_be_rewound_alone() {
    let (home, model) = obedient();
    home.turn("echo 1 > a");
    home.turn("echo 2 > b");
    home.turn("true");
    assert_eq!(listed(&home.undo(&["--files"])), ["deleted b"]);
    home.turn("false || true");
    assert_holds(&sent(&model).to_string(), &["echo 2 > b", "undid the file changes of your last 1 turn: b"]);

    assert_eq!(home.undo(&["--chat", "--all"])["turns"], 4);
    assert_eq!(
        (home.read("a"), home.json(&["sessions", "show", "s"])["messageCount"].take()),
        ("1\n".into(), json!(0))
    );
    assert_eq!(listed(&home.undo(&["--files"])), ["deleted a"]);
}

#[test]
fn nothing_changes_before_the_preview_is_confirmed() {
    let (home, _model) = obedient();
    home.write("old", "x");
    home.turn("rm old; echo y > new");
    let preview = ["Back to before “do: rm old", "- new", "+ old", "Undo 1 turn: the conversation and 2 paths?"];
    assert_error(&home.error(&["sessions", "undo", "s"]), (2, "CONFIRMATION_REQUIRED"), &preview);
    assert_eq!(listed(&home.undo(&["--dry-run"])), ["deleted new", "created old"]);
    assert_holds(&home.in_terminal(&["sessions", "undo", "s"], &[("[y/N] ", "n")]), &preview);
    assert_error(&home.error(&["sessions", "undo", "s", "0"]), (2, "INVALID_ARGUMENT"), &[]);
    assert_eq!(home.read("new"), "y\n");
    assert_holds(&home.in_terminal(&["sessions", "undo", "s"], &[("[y/N] ", "y")]), &["Undid 1 turn"]);
    assert_eq!((home.read("new"), home.read("old")), ("absent".into(), "x".into()));
}

#[test]
fn slash_commands_act_on_the_open_session() {
    let (home, _model) = obedient();
    let ran = home.pipe("do: write a text\n/diff\n/undo -y\n/diff\n", &["chat"]);
    assert_holds(&format!("{}{}", ran.stdout, ran.stderr), &["+text", "Undid 1 turn", "No changes to files."]);
    assert_eq!(home.read("a"), "absent");
}

#[test]
fn diff_shows_a_session_or_its_latest_turns_without_secrets() {
    let (home, _model) = obedient();
    let home = home.with_variable("MY_TOKEN", "hunter2-hunter2-hunter2");
    home.write("text", "hunter2-hunter2-hunter2\nold\n");
    home.write("script", "");
    home.turn("sed -i s/old/new/ text; chmod 600 script; echo passing > temp");
    home.turn("rm temp; printf '\\0' > binary; printf '\\033[2Jx\\n' > $'esc\\033ape'");
    let whole = home.json(&["sessions", "diff", "s"]);
    assert_eq!(listed(&whole), ["created binary", "created esc\\u{1b}ape", "changed script", "changed text"]);
    assert_holds(&column(&whole["files"], "note").join("|"), &["binary|+1 -0|mode ", " to 600|+1 -1"]);
    assert_holds(text(&whole["diff"]), &["--- text\n+++ text\n", "[secret:MY_TOKEN]\n-old\n+new\n"]);
    assert!(!home.run(&["sessions", "diff", "s"]).ok().contains('\x1b'));
    let last = home.json(&["sessions", "diff", "s", "1", "--stat"]);
    assert_eq!((listed(&last).pop().unwrap(), text(&last["diff"])), ("deleted temp".into(), ""));
}

#[test]
fn a_repository_is_left_alone_and_its_untracked_files_come_back() {
    let (home, _model) = obedient();
    let git = |words: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.args(words).env_clear().envs(home.environment()).current_dir(home.workspace());
        assert!(git.status().unwrap().success());
    };
    git(&["init", "-q"]);
    home.write("tracked", "a\r\n");
    git(&["add", "tracked"]);
    let trap = format!("touch {}/sprung", home.user_folder().display());
    ["filter.x.clean", "filter.x.smudge", "core.fsmonitor"].iter().for_each(|key| git(&["config", key, &trap]));
    home.write(".gitattributes", "* filter=x text=auto\n");
    home.write(".gitignore", ".env\nbuild/\n");
    ["untracked", ".env", "build/out", "src/lib"].iter().for_each(|name| drop(home.write(name, "mine")));
    let before = home.tree();

    home.turn("rm tracked untracked .env src/lib; echo src/ > .gitignore");
    home.json(&["sessions", "diff", "s"]);
    home.undo(&[]);
    assert_eq!(home.tree(), before);
    assert!(!home.user_folder().join("sprung").exists());

    home.turn("rm -r build; mkdir -p src/build; echo x > src/build/out; echo y > .git/note");
    assert_eq!(home.undo(&[])["uncovered"], json!(["build", "src/build"]));
    assert_eq!((home.read("src/build/out"), home.read(".git/note")), ("x\n".into(), "y\n".into()));
    home.json(&["config", "set", "checkpoints.include_ignored", "true"]);
    home.turn("rm -r src/build");
    home.undo(&[]);
    assert_eq!(home.read("src/build/out"), "x\n");
}

#[test]
fn file_tools_are_covered_in_ignored_folders_and_outside_the_workspace() {
    let (home, _model) = obedient();
    home.write(".gitignore", "build/\n");
    home.write("build/kept", "");
    let before = (home.tree(), tree(&home.user_folder()));
    ["build/kept", "build/deep/new", "src/build/new", "~/notes/today"]
        .iter()
        .for_each(|path| drop(home.turn(&format!("write {path} x"))));
    assert_eq!(listed(&home.undo(&["--all"])).len(), 8);
    assert_eq!((home.tree(), tree(&home.user_folder())), before);
}

#[test]
fn file_tools_and_commands_can_share_files_in_one_turn() {
    let steps = [shell("mkdir new; touch new/a"), write("new/a", "x"), write("new/b", "x"), shell("mv new renamed")];
    let (home, _model) = scripted(steps.into_iter().chain([Step::text("done")]));
    let ran = home.json(&["agent", "-m", "s", "--permissions", "bypass"]);
    assert_eq!(column(&ran["toolCalls"], "status"), ["ok"; 4]);
    assert_eq!(listed(&home.undo(&[])), ["deleted renamed/", "deleted renamed/a", "deleted renamed/b"]);
    assert!(home.tree().is_empty());
}

#[test]
fn a_message_that_steers_a_turn_is_undone_with_it() {
    let (home, _model) =
        scripted([shell("touch a; until [ -e go ]; do sleep 0.02; done"), shell("touch b"), Step::text("done")]);
    let child = home.command(&["agent", "-m", "s", "--permissions", "bypass"]).spawn().unwrap();
    eventually(|| home.read("a").is_empty());
    let steer = Body::User(Prompt { text: "make b too".into(), ..Prompt::default() });
    transcript::append(&home.database(), 1, steer).unwrap();
    home.write("go", "");
    finish(child).ok();
    assert_eq!((home.undo(&[])["message"].take(), home.tree()), (json!("s"), BTreeMap::new()));
}

#[test]
fn a_long_task_that_is_killed_and_resumed_is_undone_whole() {
    let steps = |range: std::ops::Range<u32>| {
        range.map(|n| shell(&format!("echo {n} >> log; mkdir -p d{n}; mv f d{n}; cp log f")))
    };
    let hang = shell("rm precious; sleep 1; echo late > late; sleep 60");
    let (home, _model) = scripted(steps(0..15).chain([hang]).chain(steps(15..30)).chain([Step::text("done")]));
    ["f", "log", "precious"].iter().for_each(|name| drop(home.write(name, name)));
    let before = home.tree();
    let mut child = home.command(&["agent", "-m", "s", "--permissions", "bypass"]).spawn().unwrap();
    eventually(|| home.read("late") == "late\n");
    assert!(listed(&home.json(&["sessions", "diff", "s"])).contains(&"deleted precious".into()));
    assert_error(&home.error(&["sessions", "undo", "s", "-y"]), (3, "CONFLICT"), &["running"]);
    child.kill().unwrap();
    finish(child);
    home.json(&["agent", "--continue", "-m", "go on", "--permissions", "bypass"]);
    assert_eq!(home.undo(&["--all"])["turns"], 2);
    assert_eq!(home.tree(), before);
}

#[test]
fn a_sandboxed_command_is_undone_but_the_agent_cannot_undo() {
    let undo = Step::call("agentos", json!({"command": "sessions undo s -y"}));
    let (home, model) = scripted([shell("echo x > made"), undo, Step::text("done")]);
    let permissions = if home.has_namespaces() { "restricted" } else { "bypass" };
    home.json(&["agent", "-m", "s", "--permissions", permissions]);
    assert_holds(&sent_by(&model, "tool")[1], &["operator only"]);
    assert_eq!(listed(&home.undo(&[])), ["deleted made"]);
}
