//! Modes and postures: which commands ask, and what an answer remembers.

use agentos::approvals::{Decision, Grant, Mode, Subject};
use agentos::error::Code;
use agentos::sandbox::{Backend, Posture, SandboxSettings};

use crate::sandbox_rig::{Rig, SECRET};

fn command(words: &str) -> Grant {
    Grant::Command(words.split(' ').map(Into::into).collect())
}

#[tokio::test]
async fn always_allow_is_judged_part_by_part() {
    let rig = Rig::new(Posture::Ask, Backend::Auto, "work");
    rig.answer(Decision::Always);
    rig.ok("echo a | wc -l").await;
    assert_eq!(rig.asked_grants(), [command("echo"), command("wc")]);
    rig.ok("echo b && echo c | wc -c").await;
    assert_eq!(rig.questions(), []);

    assert_eq!(rig.call("echo a; touch new", None, 60.0).await.unwrap_err().code, Code::Denied);
    assert_eq!(rig.asked_grants(), [command("touch new")]);
    for line in ["echo $(touch new)", "echo a > new", "A=1 echo a", "sh -c 'echo a'"] {
        assert_eq!(rig.call(line, None, 60.0).await.unwrap_err().code, Code::Denied);
        let [question] = rig.questions().try_into().unwrap();
        assert_eq!((question.subject, question.grants), (Subject::Command(line.into()), vec![]));
    }
    assert_eq!(rig.read("work/new"), None);
}

#[tokio::test]
async fn without_a_sandbox_every_command_asks_and_read_only_refuses() {
    let mut switched_off = Rig::new(Posture::On, Backend::Auto, "work");
    switched_off.change_settings(SandboxSettings { sandbox: false, ..Default::default() });
    for rig in [Rig::new(Posture::On, Backend::None, "work"), switched_off] {
        let refusal = rig.call("touch a", None, 60.0).await.unwrap_err();
        assert_eq!(refusal.hint.as_deref(), Some("run with `--permissions bypass`"));
        rig.answer(Decision::Once);
        rig.ok("touch ../outside/a").await;
        rig.cx.gate.set_mode(Mode::ReadOnly);
        assert!(rig.call("ls", None, 60.0).await.unwrap_err().message.contains("read-only mode"));
        assert_eq!(rig.questions().len(), 2);
    }
}

#[tokio::test]
async fn modes_apply_to_the_next_command() {
    for rig in Rig::tiers("work") {
        rig.ok("echo a > file").await;
        rig.cx.gate.set_mode(Mode::ReadOnly);
        assert!(rig.denied("echo b > file").await.contains("read-only mode"));
        assert_eq!(rig.ok("cp file $TMPDIR && cat file").await, "a\n");
        assert_eq!(rig.questions(), []);

        rig.cx.gate.set_mode(Mode::AskFirst);
        rig.answer(Decision::Deny { reason: Some("not now".into()) });
        assert!(rig.call("ls", None, 60.0).await.unwrap_err().message.contains("not now"));
        rig.cx.gate.set_mode(Mode::Default);
        rig.ok("echo c > file").await;
    }
}

#[tokio::test]
async fn only_the_full_posture_and_pass_env_let_secrets_into_the_environment() {
    let index = format!("https://me:{SECRET}@example.com/simple");
    let variables = [("OPENAI_API_KEY", SECRET), ("CARGO_REGISTRIES_A_TOKEN", SECRET), ("PIP_INDEX_URL", &index)];
    for mut rig in Rig::all() {
        rig.set_variables(&variables);
        let listed = rig.ok("env").await;
        assert!(!listed.contains(SECRET) && listed.contains("PIP_INDEX_URL=https://example.com/simple\n"), "{listed}");
        rig.change_settings(SandboxSettings { pass_env: vec!["OPENAI_*".into()], ..Default::default() });
        assert_eq!(rig.ok("printf %s $OPENAI_API_KEY").await, SECRET);
        rig.change_policy(|mut policy| {
            policy.posture = Posture::Full;
            policy
        });
        assert_eq!(rig.ok("touch ../outside/a && printf %s $CARGO_REGISTRIES_A_TOKEN").await, SECRET);
        assert_eq!(rig.questions(), []);
    }
}
