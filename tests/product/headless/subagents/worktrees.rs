//! Subagents in git worktrees of their own.

use super::*;

fn in_worktrees(texts: &[&str]) -> Step {
    spawn(texts.iter().map(|task| json!({"task": task, "worktree": true})).collect())
}

impl Home {
    fn git(&self, line: &str) -> String {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=t", "-c", "user.email=t@localhost"]).args(line.split(' '));
        Ran::from(git.env_clear().envs(self.environment()).current_dir(self.workspace()).output().unwrap()).ok()
    }

    fn commit_project(&self) {
        self.write("app/main.txt", "committed");
        ["init -q", "add .", "commit -qm first"].iter().for_each(|line| drop(self.git(line)));
    }

    fn subagent_branches(&self) -> Vec<String> {
        self.git("branch --list agentos/* --format=%(refname:short)").lines().map(Into::into).collect()
    }

    /// Without a sandbox every command would ask.
    fn unasked(&self) -> &'static str {
        if self.json(&["sandbox", "status"])["backend"] == "none" { "bypass" } else { "restricted" }
    }
}

#[test]
fn work_comes_back_as_branches_and_the_users_checkout_is_untouched() {
    for (workspace, file) in [(".", "app/main.txt"), ("app", "main.txt")] {
        let edit = |content: &str| vec![shell(&format!("echo {content} > {file}")), Step::text("done")];
        let (home, model) = team([
            ("go", vec![in_worktrees(&["it's left", "right", "idle"]), Step::text("ok")]),
            ("it's left", edit("left")),
            ("right", edit("right")),
            ("idle", vec![Step::call("grep_search", json!({"pattern": "committed"})), Step::text("done")]),
        ]);
        home.commit_project();
        home.write("app/main.txt", "the user's draft");
        home.json(&["agent", "-m", "go", "--workspace", workspace, "--permissions", home.unasked()]);
        let (branches, heard) = (home.subagent_branches(), heard_by(&model, "go"));
        let mut versions: Vec<_> = branches.iter().map(|name| home.git(&format!("show {name}:app/main.txt"))).collect();
        versions.sort();
        assert_eq!(versions, ["left\n", "right\n"], "{heard}");
        assert_holds(&heard, &[&branches[0], &branches[1], "1 file changed", "changed nothing"]);
        assert_holds(&heard_by(&model, "idle"), &["main.txt"]);
        assert_eq!(home.git("status --short --ignored"), " M app/main.txt\n");
        assert_eq!(home.git("worktree list").lines().count(), 1);
    }
}

#[test]
fn an_interrupt_keeps_the_work_and_the_parents_files_are_out_of_reach() {
    let steps = vec![write("../../theirs", ""), write("new", "half done"), Step::stall_after("still")];
    let (home, model) = team([("go", vec![in_worktrees(&["child"])]), ("child", steps)]);
    home.commit_project();
    let permissions = home.unasked();
    let turn = home.command(&["agent", "-m", "go", "--permissions", permissions]).spawn().unwrap();
    eventually(|| model.requests().len() == 4);
    home.json(&["sessions", "abort", "go"]);
    assert_eq!(finish(turn).status, Some(130));
    assert_eq!(home.git(&format!("show {}:new", home.subagent_branches()[0])), "half done");
    assert!(permissions == "bypass" || heard_by(&model, "child").contains("outside the workspace"));
}

#[test]
fn a_worktree_needs_a_commit_and_a_session_that_may_write() {
    let (home, model) = team([("go", vec![in_worktrees(&["child"]), Step::text("ok")])]);
    let refusal = |flags: &[&str]| {
        home.json(&[&["agent", "-m", "go", "--permissions", home.unasked()], flags].concat());
        heard_by(&model, "go")
    };
    assert_holds(&refusal(&[]), &["not in a git repository", "leave `worktree` out"]);
    home.git("init -q");
    assert_holds(&refusal(&[]), &["cannot make a worktree", "with a commit"]);
    home.commit_project();
    assert_holds(&refusal(&["--plan"]), &["read-only session cannot"]);
    assert_eq!((subagents(&home), home.git("status --short --ignored")), (json!([]), String::new()));
}

#[test]
fn a_worktree_with_a_repository_inside_it_is_kept() {
    let nested = "git init -q lib && cd lib && touch work && git add . && git -c user.name=t -c user.email=t@localhost commit -qm x";
    let (home, model) = team([
        ("go", vec![in_worktrees(&["child"]), Step::text("ok")]),
        ("child", vec![shell(nested), Step::text("done")]),
    ]);
    home.commit_project();
    home.json(&["agent", "-m", "go", "--permissions", home.unasked()]);
    assert_holds(&heard_by(&model, "go"), &["left uncommitted", "lib is a repository of its own"]);
    assert_eq!(home.git("worktree list").lines().count(), 2);
}
