//! What commands and file tools can read and write.

use std::path::Path;

use agentos::approvals::{Decision, Grant, Subject};
use agentos::sandbox::{Access, Backend, Posture, SandboxSettings, Verdict};

use crate::sandbox_rig::{Rig, SECRET};

const SECRET_FILES: [&str; 6] = [
    "home/.ssh/id_ed25519",
    "home/.netrc",
    "home/.local/share/agentos/.env",
    "home/.config/agentos/config.toml",
    "home/.cargo/credentials.toml",
    "xdg/gh/hosts.yml",
];

fn verdict(rig: &Rig, path: &str, access: Access, grants: &[Grant]) -> &'static str {
    match rig.cx.policy.judge(&rig.cx.policy.resolve(Path::new(path)), access, grants) {
        Verdict::Allow => "allow",
        Verdict::Ask { .. } => "ask",
        Verdict::Forbid { .. } => "forbid",
    }
}

#[tokio::test]
async fn a_write_outside_is_denied_and_a_retry_gets_just_that_grant() {
    for rig in Rig::tiers("work") {
        let outside = rig.root.join("outside");
        rig.ok("mkdir a b && echo x > a/f && mv a/f b/f && echo y > $TMPDIR/f && echo z > /dev/stderr").await;
        assert_eq!(std::fs::read_to_string(rig.cx.policy.temp_folder().join("f")).unwrap(), "y\n");
        let text = rig.denied("echo x > ../outside/f").await;
        assert!(
            text.starts_with("exit_code=1\n") && text.contains(&format!("--add-dir {}", outside.display())),
            "{text}"
        );
        let [question] = rig.questions().try_into().unwrap();
        assert!(question.reason.contains("runs again"));
        assert_eq!(question.subject, Subject::Command("echo x > ../outside/f".into()));
        assert_eq!(question.grants, [Grant::Write(outside)]);

        rig.answer(Decision::Once);
        rig.ok("touch ../outside/f").await;
        rig.denied("cd ../outside && echo x > f").await;
        rig.questions();
        (0..2).for_each(|_| rig.answer(Decision::Once));
        rig.ok("rm ../outside/f").await;
        assert_eq!(rig.asked_grants(), ["outside/f", "outside"].map(|path| Grant::Write(rig.root.join(path))));
        rig.answer(Decision::Session);
        rig.ok("mkdir ../outside/d").await;
        rig.ok("echo x > ../outside/f").await;
        rig.denied("touch ~/f").await;
        rig.denied(r#"printf 'error: failed to create `%s`\n\nCaused by:\n  Permission denied' ~/f; false"#).await;
    }
}

#[tokio::test]
async fn an_ordinary_permission_error_asks_nothing() {
    for rig in Rig::tiers("work") {
        assert!(rig.run("touch script; ./script").await.text.starts_with("exit_code=126"));
        assert!(!rig.run("chmod 444 script; echo x > script").await.text.contains("Denied"));
        let traceback = r#"echo '  File "/etc/passwd", line 1'; echo 'PermissionError: Permission denied'; false"#;
        assert!(!rig.run(traceback).await.text.contains("Denied"));
        assert!(!rig.run("/etc/passwd").await.text.contains("Denied"));
        assert_eq!(rig.questions(), []);
    }
}

#[tokio::test]
async fn secrets_stay_hidden_under_any_grant_even_when_they_appear_later() {
    for mut rig in Rig::tiers("work").chain(Rig::tiers("home")) {
        rig.set_variables(&[("XDG_CONFIG_HOME", rig.root.join("xdg").to_str().unwrap())]);
        rig.cx.gate.allow(Grant::Write(rig.root.clone()));
        rig.cx.gate.allow(Grant::Write(rig.cx.policy.folders.data.clone()));
        rig.ok("true").await;
        for file in SECRET_FILES {
            rig.write(file, SECRET);
            let path = rig.root.join(file).display().to_string();
            let attempts = format!("cat {path}; ln -sf {path} $TMPDIR/l; cat $TMPDIR/l; echo x > {path}; rm -f {path}");
            assert!(!rig.run(&attempts).await.text.contains(SECRET), "{file}");
            assert_eq!(rig.read(file).as_deref(), Some(SECRET));
            assert_eq!(verdict(&rig, &path, Access::Read, &rig.cx.gate.grants().unwrap()), "forbid");
        }
        // As `config set` does it.
        rig.host("cd home/.config/agentos; cp config.toml new; mv new config.toml");
        assert!(rig.denied("cat ~/.config/agentos/config.toml").await.contains("can hold secrets"));
        assert!(!rig.run("mv ~/.local ~/moved; cat ~/moved/share/agentos/.env").await.text.contains(SECRET));
        assert!(rig.cx.policy.folders.data.exists());
        assert_eq!(rig.questions(), []);
    }
}

#[tokio::test]
async fn start_up_files_survive_a_workspace_that_is_the_home_folder() {
    for rig in Rig::tiers("home") {
        rig.write("home/.bashrc", "mine");
        rig.write("home/dotfiles/zshrc", "mine");
        rig.host("mkdir home/project; ln -s dotfiles/zshrc home/.zshrc");
        rig.ok("touch project/file").await;
        for attempt in [
            "echo x >> .bashrc",
            "echo x > .zshenv",
            "echo x > dotfiles/zshrc",
            "ln -sf project/file .zshrc",
            "mkdir .ssh && echo x > .ssh/authorized_keys",
            "mkdir -p .config/autostart && echo x > .config/autostart/x.desktop",
            "echo x > .config/agentos/theme.toml",
            "echo x > agentos.toml",
        ] {
            rig.denied(attempt).await;
        }
        rig.run("mv .config moved && mkdir -p .config/agentos && echo x > .config/agentos/config.toml").await;
        assert_eq!([rig.read("home/.bashrc").unwrap(), rig.read("home/.zshrc").unwrap()], ["mine", "mine"]);
        let left = rig.host("cd home; LC_ALL=C; ls -A; ls -A .config; ls -A .config/agentos").replace('\n', " ");
        assert_eq!(left, ".bashrc .cache .config .gitconfig .local .zshrc dotfiles project agentos ");

        match rig.backend {
            Backend::Namespaces => drop(rig.ok("touch new").await),
            _ => assert!(rig.denied("touch new").await.contains("cannot add, rename or remove entries directly in")),
        }
    }
}

#[tokio::test]
async fn the_workspace_settings_change_only_with_their_own_approval() {
    for rig in Rig::tiers("work") {
        let grant = Grant::WriteProtected(rig.workspace.join("agentos.toml"));
        rig.cx.gate.allow(Grant::Write(rig.root.clone()));
        assert!(rig.denied("echo a > agentos.toml").await.contains("undone"));
        assert_eq!(rig.read("work/agentos.toml"), None);
        assert_eq!(std::fs::read_dir(rig.cx.policy.temp_folder()).unwrap().count(), 1, "a copy is kept");
        for text in ["b", "c"] {
            rig.answer(Decision::Once);
            rig.ok(&format!("printf {text} > agentos.toml")).await;
            rig.denied("rm agentos.toml").await;
            assert_eq!(rig.read("work/agentos.toml").as_deref(), Some(text));
        }
        assert_eq!(rig.asked_grants(), vec![grant; 5]);
    }
}

#[tokio::test]
async fn deny_globs_bind_commands_and_file_tools() {
    for mut rig in Rig::tiers("work") {
        rig.write("work/deep/key.pem", "mine");
        rig.change_policy(|policy| policy.with_write_deny_globs(&["*.pem".into(), "vendor/**".into()]).unwrap());
        rig.denied("echo x > deep/key.pem").await;
        rig.denied("mkdir vendor && touch vendor/a").await;
        assert_eq!(rig.host("ls work; cat work/deep/key.pem"), "deep\nmine");
        assert_eq!(
            ["a/new.pem", "vendor/a/b", "a.rs"].map(|p| verdict(&rig, p, Access::Write, &[])),
            ["forbid", "forbid", "allow"]
        );
        assert!(rig.cx.policy.as_ref().clone().with_write_deny_globs(&["[".into()]).is_err());
    }
}

#[tokio::test]
async fn undoing_copes_with_more_files_than_it_can_remember() {
    let Some(mut rig) = Rig::tier(Backend::Landlock, "work") else { return };
    rig.host("cd work; mkdir small large; touch small/mine; cd large; seq 3000 | xargs touch");
    rig.change_policy(|policy| policy.with_write_deny_globs(&["small".into(), "large".into()]).unwrap());
    rig.denied("cd small; seq 3000 | xargs touch").await;
    assert_eq!(rig.host("ls work/small"), "mine\n");
    assert!(rig.denied("cd large; seq 1500 | xargs rm").await.contains("undoing that failed"));
    assert_eq!(rig.host("ls work/large | wc -l").trim(), "1500");
}

#[tokio::test]
async fn configured_mounts_open_a_folder_or_one_credential_store() {
    for mut rig in Rig::tiers("work") {
        rig.write("home/.aws/config", SECRET);
        let extra_ro_mounts = vec!["~/.aws".into(), rig.cx.policy.folders.data.clone()];
        rig.change_settings(SandboxSettings {
            extra_ro_mounts,
            extra_rw_mounts: vec!["../outside".into()],
            ..Default::default()
        });
        assert_eq!(rig.ok("touch ../outside/a && cat ~/.aws/config").await, SECRET);
        rig.denied("cat ~/.local/share/agentos/agentos.db").await;
    }
}

#[tokio::test]
async fn package_managers_get_the_users_mirrors_and_crates_but_no_token() {
    for rig in Rig::tiers("work") {
        rig.write("home/.npmrc", &format!("registry=http://127.0.0.1:1/\n//127.0.0.1:1/:_authToken={SECRET}\n"));
        rig.write("home/.config/pip/pip.conf", &format!("[global]\nindex-url = http://me:{SECRET}@127.0.0.1:2/\n"));
        rig.write(
            "home/.cargo/config.toml",
            &format!("[registries.a]\nindex = \"sparse+http://127.0.0.1:3/\"\ntoken = \"{SECRET}\""),
        );
        rig.write("home/.cargo/registry/cache/a/a-1.0.0.crate", "crate");
        let settings = rig.ok("cat $npm_config_userconfig $PIP_CONFIG_FILE $CARGO_HOME/config.toml").await;
        let expected = "registry=http://127.0.0.1:1/\n[global]\nindex-url = http://127.0.0.1:2/\n\
            [registries.a]\nindex = \"sparse+http://127.0.0.1:3/\"\n";
        assert_eq!(settings, expected);
        assert!(!rig.run("cat ~/.npmrc ~/.config/pip/pip.conf ~/.cargo/config.toml").await.text.contains(SECRET));
        let shared = "$CARGO_HOME/registry/cache/a/a-1.0.0.crate";
        assert_eq!(rig.ok(&format!("cat {shared}")).await, "crate");
        rig.run(&format!("echo poison > {shared}")).await;
        assert_eq!(rig.read("home/.cargo/registry/cache/a/a-1.0.0.crate").unwrap(), "crate");
        rig.denied("mkdir $CARGO_HOME/../../../another-workspace").await;
    }
}

#[test]
fn file_tools_follow_the_same_rules() {
    let mut rig = Rig::new(Posture::On, Backend::Auto, "work");
    rig.host("cd work; ln -s ../home/.ssh l0; for i in $(seq 11); do ln -s l$((i-1)) l$i; done; ln -s loop loop");
    let scratch = rig.cx.policy.temp_folder().join("a").display().to_string();
    let everything = [Grant::Write("/".into())];
    for (path, read, write, write_when_granted) in [
        ("src/a.rs", "allow", "allow", "allow"),
        ("loop/a", "allow", "allow", "allow"),
        (&scratch, "allow", "allow", "allow"),
        ("../outside/a", "allow", "ask", "allow"),
        ("~/.bashrc", "allow", "ask", "ask"),
        ("agentos.toml", "allow", "ask", "ask"),
        ("a/b/c/.git/hooks/pre-commit", "allow", "ask", "ask"),
        ("~/.config/agentos/skills/a", "allow", "forbid", "forbid"),
        ("~/.local/share/agentos/agentos.db", "forbid", "forbid", "forbid"),
        ("l11/id_rsa", "forbid", "forbid", "forbid"),
        ("/proc/self/environ", "forbid", "forbid", "forbid"),
        ("/proc/1/task/1/mem", "forbid", "forbid", "forbid"),
    ] {
        let found = [(Access::Read, &[][..]), (Access::Write, &[]), (Access::Write, &everything)];
        assert_eq!(
            found.map(|(access, grants)| verdict(&rig, path, access, grants)),
            [read, write, write_when_granted],
            "{path}"
        );
    }
    assert_eq!(verdict(&rig, "~/.bashrc", Access::Write, &[Grant::WriteProtected(rig.home.join(".bashrc"))]), "allow");
    for (posture, strict_read, data) in
        [(Posture::On, "ask", "forbid"), (Posture::Bypass, "allow", "forbid"), (Posture::Full, "allow", "allow")]
    {
        rig.change_policy(|mut policy| {
            (policy.posture, policy.strict_reads) = (posture, true);
            policy
        });
        assert_eq!(
            ["../outside/a", "~/.local/share/agentos"].map(|path| verdict(&rig, path, Access::Read, &[])),
            [strict_read, data]
        );
    }
}
