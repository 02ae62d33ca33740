//! Checkpoints stay within their limits, and say what they leave out.

use super::*;

fn copies(home: &Home) -> Vec<(PathBuf, Vec<u8>)> {
    let folder = home.root().join("data/checkpoints/objects");
    tree(&folder).into_iter().map(|(name, (_, content))| (folder.join(name), content)).collect()
}

#[test]
fn a_turn_that_only_reads_makes_no_checkpoint() {
    let (home, _model) = scripted([read("file"), Step::text("done")]);
    home.write("file", "x");
    home.say("s");
    assert!(!home.root().join("data/checkpoints").exists());
}

#[test]
fn with_checkpoints_off_undo_says_that_files_stay() {
    let (home, _model) = obedient();
    home.json(&["config", "set", "checkpoints.enabled", "false"]);
    home.turn("echo x > file");
    assert_holds(text(&home.undo(&[])["warnings"][0]), &["checkpoints.enabled"]);
    assert_eq!((home.read("file"), copies(&home)), ("x\n".into(), vec![]));
}

#[test]
fn in_a_workspace_that_is_too_large_only_file_tools_are_covered() {
    let (home, _model) = obedient();
    home.json(&["config", "set", "checkpoints.max_files", "10"]);
    (0..11).for_each(|n| drop(home.write(format!("folder/{n}"), n.to_string())));
    assert_holds(&home.turn("rm folder/0").stderr, &["too large", "checkpoints.max_files"]);
    home.turn("write new x");
    assert_eq!(copies(&home).len(), 1);
    let undone = home.undo(&["--all"]);
    assert_eq!(listed(&undone), ["deleted new"]);
    assert_holds(text(&undone["warnings"][0]), &["not what commands change"]);
}

#[test]
fn a_flood_of_new_files_does_not_hide_the_other_changes() {
    let (home, _model) = obedient();
    home.json(&["config", "set", "checkpoints.max_files", "10"]);
    home.write("a/b/c/file", "old");
    home.turn("echo new > a/b/c/file; mkdir flood; touch flood/{1..100}");
    assert_eq!(home.undo(&[])["uncovered"], json!(["flood"]));
    assert_eq!(home.read("a/b/c/file"), "old");
}

#[test]
fn a_file_with_no_copy_is_reported_and_never_removed() {
    let (home, _model) = obedient();
    home.json(&["config", "set", "checkpoints.max_file_mb", "1"]);
    ["large", "untouched"].iter().for_each(|name| drop(home.write(name, vec![1; (1 << 20) + 1])));
    home.turn("mv large renamed; mkfifo pipe");
    assert_eq!(home.undo(&["--force"])["uncovered"], json!(["large", "pipe", "renamed"]));
    assert!(home.workspace().join("renamed").exists() && copies(&home).is_empty());
}

#[test]
fn credentials_and_our_own_data_are_not_copied_from_a_home_folder() {
    let (home, _model) = obedient();
    let workspace = home.workspace();
    let home = home.with_root("work/agentos").with_variable("HOME", workspace);
    home.write(".ssh/id_ed25519", "private");
    home.write("notes", "old");
    home.turn("printf new > notes");
    let mut contents: Vec<_> = copies(&home).into_iter().map(|(_, content)| content).collect();
    contents.sort();
    assert_eq!(contents, [b"new", b"old"]);
    assert_eq!(listed(&home.undo(&[])), ["changed notes"]);
}

#[test]
fn the_oldest_checkpoints_are_pruned_by_size() {
    let (home, _model) = obedient();
    home.json(&["config", "set", "checkpoints.max_mb", "1"]);
    home.write("steady", "always here");
    for n in 0..8 {
        home.turn(&format!("yes {n} | head -c 200000 > data"));
        assert!(copies(&home).iter().map(|(_, content)| content.len()).sum::<usize>() <= 1 << 20);
    }
    assert_error(&home.error(&["sessions", "undo", "s", "--all", "-y"]), (2, "NOT_FOUND"), &["pruned", "--chat"]);
    assert_holds(text(&home.json(&["sessions", "diff", "s", "--stat"])["warnings"][0]), &["pruned"]);
    home.turn("rm steady");
    home.undo(&["2"]);
    assert_eq!((home.read("data"), home.read("steady")), ("6\n".repeat(100_000), "always here".into()));
}

#[test]
fn a_damaged_copy_stops_the_undo_before_it_changes_anything() {
    let (home, _model) = obedient();
    home.write("a", "first");
    home.write("b", "second");
    home.turn("echo new | tee a b");
    let (copy, _) = copies(&home).into_iter().find(|(_, content)| content == b"second").unwrap();
    fs::write(copy, "SECOND").unwrap();
    assert_error(&home.error(&["sessions", "undo", "s", "-y"]), (1, "STORAGE"), &["damaged", "nothing was changed"]);
    assert_eq!(home.read("a"), "new\n");

    fs::remove_dir_all(home.root().join("data/checkpoints")).unwrap();
    home.turn("rm a");
    home.undo(&[]);
    assert_eq!(home.read("a"), "new\n");
}

#[test]
fn a_checkpoint_that_fails_is_a_notice_and_the_turn_goes_on() {
    let (home, _model) = obedient();
    home.say("first");
    home.write(home.root().join("data/checkpoints"), "in the way");
    assert_holds(&home.turn("echo x > file").stderr, &["The checkpoint failed"]);
    assert_eq!(home.read("file"), "x\n");
}
