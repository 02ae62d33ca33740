//! Undo never overwrites a person's work unasked.

use super::*;

#[track_caller]
fn assert_conflict(home: &Home, words: &[&str], paths: &[&str]) {
    let before = home.tree();
    let failure = home.error(&[&["sessions"], words, &["s", "-y"]].concat());
    assert_error(&failure, (3, "CONFLICT"), &["--keep-edits", "--force"]);
    assert_eq!((&failure.1["details"]["paths"], home.tree()), (&json!(paths), before));
}

#[test]
fn a_later_edit_stops_the_undo_until_it_is_kept_or_overwritten() {
    let (home, _model) = obedient();
    ["both", "agents", "users"].iter().for_each(|name| drop(home.write(name, "old")));
    home.turn("echo agent | tee both agents; mkdir new; touch new/agents");
    ["both", "users", "new/users"].iter().for_each(|name| drop(home.write(name, "user")));
    let edited = home.tree();
    assert_conflict(&home, &["undo"], &["both"]);

    assert_eq!(home.undo(&["--keep-edits"])["kept"], json!(["both"]));
    let contents = ["both", "agents", "users", "new/users", "new/agents"].map(|name| home.read(name));
    assert_eq!(contents, ["user", "old", "user", "user", "absent"]);
    home.redo();

    assert_error(
        &home.error(&["sessions", "undo", "s", "--force"]),
        (2, "CONFIRMATION_REQUIRED"),
        &["both · overwrites"],
    );
    home.undo(&["--force"]);
    assert_eq!(home.read("both"), "old");
    home.redo();
    assert_eq!(home.tree(), edited);

    home.undo(&["--keep-edits"]);
    home.write("agents", "user again");
    assert_conflict(&home, &["redo"], &["agents"]);
}

#[test]
fn an_edit_between_two_turns_is_not_lost_with_them() {
    let (home, _model) = obedient();
    home.turn("echo one > file");
    home.write("file", "user\n");
    home.turn("echo two >> file");
    assert_conflict(&home, &["undo", "--all"], &["file"]);
    home.undo(&[]);
    assert_eq!(home.read("file"), "user\n");
}

#[test]
fn an_edit_while_the_model_thinks_or_after_a_kill_is_not_taken_for_the_agents() {
    for is_killed in [false, true] {
        let (home, _model) = scripted([write("agents", "x"), Step::stall_after("thinking")]);
        home.write("users", "old");
        let mut child = home.command(&["agent", "-m", "s", "--events"]).spawn().unwrap();
        await_line(&mut child.stdout, "thinking");
        if is_killed {
            child.kill().unwrap();
            child.wait().unwrap();
        }
        home.write("users", "edited");
        home.write("notes", "new");
        home.json(&["sessions", "abort", "s"]);
        finish(child);
        assert_conflict(&home, &["undo"], &["notes", "users"]);
        assert_eq!(listed(&home.undo(&["--keep-edits"])), ["deleted agents"]);
    }
}

#[test]
fn a_file_that_was_moved_in_is_not_removed_unasked() {
    let (home, _model) = obedient();
    home.write(home.user_folder().join("thesis"), "the only copy");
    std::thread::sleep(Duration::from_millis(50));
    home.turn("mv ~/thesis .");
    if home.workspace().metadata().unwrap().created().is_ok() {
        assert_conflict(&home, &["undo"], &["thesis"]);
    }
    home.undo(&["--force"]);
    home.redo();
    assert_eq!(home.read("thesis"), "the only copy");
}

#[test]
fn a_link_in_place_of_a_folder_is_not_followed() {
    let (home, _model) = obedient();
    home.write("src/file", "inside");
    let outside = home.write(home.user_folder().join("file"), "outside");
    home.turn("rm -r src; ln -s ~ src");
    home.undo(&[]);
    assert_eq!(home.read("src/file"), "inside");

    home.turn("rm src/file");
    fs::remove_dir(home.workspace().join("src")).unwrap();
    symlink(home.user_folder(), home.workspace().join("src")).unwrap();
    assert_error(&home.error(&["sessions", "undo", "s", "-y"]), (1, "IO"), &["src/file", "again"]);
    assert_eq!(fs::read_to_string(outside).unwrap(), "outside");
    fs::remove_file(home.workspace().join("src")).unwrap();
    home.undo(&[]);
    assert_eq!(home.read("src/file"), "inside");
}

#[test]
fn a_deleted_workspace_comes_back() {
    let (home, _model) = obedient();
    let file = home.write("project/deep/file", "mine");
    home.json(&["chat", "--title", "s", "--workspace", "project"]);
    home.json(&["agent", "-s", "s", "--workspace", "project", "--permissions", "bypass", "-m", "do: rm -r $PWD"]);
    assert!(!file.exists());
    home.undo(&[]);
    assert_eq!(home.read("project/deep/file"), "mine");
}

#[test]
fn an_edit_while_a_question_waits_is_not_taken_for_the_agents() {
    let (home, _model) = scripted([shell("touch agents"), Step::text("ok")]);
    home.json(&["chat", "--title", "s"]);
    let turn = home.start_waiting(&["-s", "s", "--permissions", "on"]);
    let id = home.await_question("touch agents");
    // A file's time can be a tick behind the clock, so an edit at either edge of the wait could go both ways.
    let tick = || std::thread::sleep(std::time::Duration::from_millis(50));
    tick();
    home.write("users", "new");
    tick();
    home.json(&["approvals", "approve", &id]);
    finish(turn);
    assert_conflict(&home, &["undo"], &["users"]);
    assert_eq!(listed(&home.undo(&["--keep-edits"])), ["deleted agents"]);
}

#[test]
fn a_subagents_changes_are_the_parents_and_an_edit_while_it_thinks_is_not() {
    let spawn = Step::call("sessions_spawn", json!({"tasks": [{"task": "child"}]}));
    let (home, _model) = scripted([spawn, write("build/out", "new"), Step::stall_after("thinking")]);
    home.write(".gitignore", "build/\n");
    home.write("build/out.keep", "");
    let mut child = home.command(&["agent", "-m", "s", "--events"]).spawn().unwrap();
    await_line(&mut child.stdout, "thinking");
    home.write("users", "new");
    home.json(&["sessions", "abort", "s"]);
    finish(child);
    assert_conflict(&home, &["undo"], &["users"]);
    assert_eq!(listed(&home.undo(&["--keep-edits"])), ["deleted build/out"]);
}

#[test]
fn a_reset_leaves_the_changes_with_the_old_transcript() {
    let (home, _model) = obedient();
    home.turn("touch agents");
    let kept = home.json(&["reset", "--key", "s"])["previousKey"].take();
    assert_eq!(listed(&home.json(&["sessions", "undo", text(&kept), "-y"])), ["deleted agents"]);
}

#[test]
fn a_download_into_an_ignored_folder_is_undone() {
    let files = MockModel::start(Vec::new());
    let download =
        Step::call("http_request", json!({"url": format!("{}/models", files.url()), "output_path": "build/list"}));
    let (home, _model) = scripted([download, Step::text("ok")]);
    home.write(".gitignore", "build/\n");
    home.write("build/keep", "");
    home.json(&["agent", "-m", "s", "--allow-host", files.root_url().trim_start_matches("http://")]);
    assert_eq!(listed(&home.undo(&[])), ["deleted build/list"]);
}
