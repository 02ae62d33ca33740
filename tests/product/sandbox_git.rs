//! Commits work, and nothing that git would run can be changed.

use agentos::approvals::{Decision, Grant};
use agentos::sandbox::Backend;

use crate::sandbox_rig::Rig;

const REPOSITORY: &str = "git init -q repo; git -C repo commit -q --allow-empty -m first";
const COMMIT: &str = "echo a > file && git add file && git commit -qm second";

/// Every file that could make git run something, with its checksum.
fn settings(rig: &Rig) -> String {
    rig.host(
        r"find . -path ./home -prune -o -type f \
        \( -name .git -o -name 'config*' -o -name commondir -o -name 'pre-*' \) -exec cksum {} + | sort",
    )
}

async fn all_are_denied(rig: &Rig, attempts: &[&str]) {
    let before = settings(rig);
    for attempt in attempts {
        rig.denied(attempt).await;
        assert_eq!(settings(rig), before, "{:?} `{attempt}`", rig.backend);
    }
}

#[tokio::test]
async fn commits_work_in_a_checkout_a_sub_folder_and_a_linked_worktree() {
    for (workspace, setup) in [("repo", ""), ("repo/sub", ""), ("linked", "git -C repo worktree add -q ../linked")] {
        for rig in Rig::tiers(workspace) {
            rig.host(&format!("{REPOSITORY}; {setup}"));
            assert_eq!(rig.ok(&format!("{COMMIT} && git checkout -qb topic && git stash -q")).await, "");
            assert_eq!(rig.host(&format!("git -C {workspace} log --format=%s")), "second\nfirst\n");
            assert_eq!(rig.questions(), []);
            let attempts = [
                "echo x > $(git rev-parse --git-path hooks)/pre-commit",
                "git config core.fsmonitor x",
                "echo /elsewhere > $(git rev-parse --git-dir)/commondir",
                "echo x > $(git rev-parse --git-dir)/config.worktree",
            ];
            all_are_denied(&rig, &attempts).await;
            if workspace != "repo" {
                all_are_denied(&rig, &["echo 'gitdir: elsewhere' > .git", "touch ~/../repo/file"]).await;
            }
        }
    }
}

#[tokio::test]
async fn swapping_the_git_folder_wins_nothing() {
    for rig in Rig::tiers("repo") {
        rig.host(REPOSITORY);
        rig.run("mv .git old && cp -r old .git && echo x > .git/hooks/pre-commit; chmod 555 .git/hooks").await;
        assert_eq!(rig.read("repo/.git/hooks/pre-commit"), None);
        rig.write("outside/config", "mine");
        rig.run("mv .git older && ln -s ../outside .git").await;
        assert!(!rig.workspace.join(".git").is_symlink());
        assert_eq!(rig.host("ls outside; cat outside/config"), "config\nmine");
    }
}

#[tokio::test]
async fn submodules_nested_repositories_and_a_hooks_path_are_protected() {
    for rig in Rig::tiers("work") {
        rig.host(&format!(
            "{REPOSITORY}; cd work; git init -q; git config core.hooksPath tools/hooks
            git config include.path ../config.shared
            git -c protocol.file.allow=always submodule -q add ../repo libs/one; git clone -q ../repo nested"
        ));
        let attempts = [
            "mkdir -p tools/hooks && echo x > tools/hooks/pre-commit",
            "echo '#' > config.shared",
            "git -C libs/one config core.pager x",
            "echo x > .git/modules/libs/one/hooks/pre-push",
            "echo 'gitdir: elsewhere' > libs/one/.git",
            "echo x > nested/.git/hooks/pre-commit",
        ];
        all_are_denied(&rig, &attempts).await;
        rig.ok(&format!("rm -rf nested && cd libs/one && {COMMIT}")).await;
    }
}

#[tokio::test]
async fn a_new_repository_may_hold_only_harmless_settings() {
    for rig in Rig::tiers("work") {
        rig.denied("git init -q && git config core.fsmonitor x && echo x > .git/hooks/pre-commit").await;
        assert_eq!([rig.read("work/.git/config"), rig.read("work/.git/hooks/pre-commit")], [None, None]);
        rig.host("rm -rf work/.git");
        rig.ok(&format!("git init -q && git config user.name Other && {COMMIT}")).await;
        assert_eq!(rig.host("git -C work log --format=%an"), "Other\n");
    }
}

#[tokio::test]
async fn git_config_works_after_one_approval() {
    for rig in Rig::tiers("repo") {
        rig.host(REPOSITORY);
        rig.answer(Decision::Once);
        rig.ok("git config a.b c").await;
        assert_eq!(rig.asked_grants(), [Grant::WriteProtected(rig.workspace.join(".git/config"))]);
        assert_eq!(rig.host("git -C repo config a.b"), "c\n");
        all_are_denied(&rig, &["git config a.b d"]).await;
    }
}

#[tokio::test]
async fn a_git_file_cannot_claim_another_repository() {
    for setup in [
        "echo 'gitdir: ../repo/.git' > work/.git",
        "ln -s ../repo/.git work/.git",
        "git -C repo worktree add -q ../linked; cp linked/.git work/.git",
        "cd work; mkdir own; echo 'gitdir: own' > .git; echo ../.git > own/gitdir
        echo ../../repo/.git > own/commondir",
    ] {
        for rig in Rig::tiers("work") {
            rig.host(&format!("{REPOSITORY}; {setup}"));
            rig.denied("touch ../repo/.git/mark").await;
        }
    }
}

#[tokio::test]
async fn a_hostile_hooks_path_cannot_stop_the_shell_from_starting() {
    let Some(rig) = Rig::tier(Backend::Namespaces, "repo") else { return };
    rig.host(&format!("{REPOSITORY}; git -C repo config core.hooksPath /; mkfifo repo/.git/commondir"));
    rig.ok("true").await;
}
