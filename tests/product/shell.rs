//! `exec_command` never hangs, and its result is bounded.

use std::path::Path;
use std::sync::Arc;

use agentos::config::Secrets;
use agentos::error::Code;
use agentos::provider::ToolStatus;
use agentos::sandbox::{Access, Backend, Posture, Verdict};
use agentos::tools::OUTPUT_LIMIT;

use crate::sandbox_rig::{Rig, SECRET, is_running, unique_seconds, until};

/// The file in the temp folder that a result names.
fn named_log(text: &str) -> &Path {
    let word = text.split_whitespace().find(|word| word.contains("/output-")).unwrap();
    Path::new(word.trim_end_matches([']', '.']))
}

#[tokio::test]
async fn the_result_is_the_exit_code_and_both_streams_in_order() {
    for rig in Rig::all() {
        let output = rig.run(r"echo one; printf '\033[31mtwo\033[0m\n' >&2; echo three; exit 3").await;
        assert_eq!(output.text, "exit_code=3\none\ntwo\nthree\n");
        assert_eq!((output.status, output.summary.as_str()), (ToolStatus::Error, "exit 3"));
        assert_eq!(rig.run("kill -9 $$").await.text, "exit_code=137\n");
        assert_eq!(rig.ok("yes | head -1").await, "y\n");
        assert_eq!(rig.host("ls -A work"), "", "nothing is left in the workspace");
    }
}

#[tokio::test]
async fn a_call_ends_with_its_shell_and_what_it_left_ends_with_the_session() {
    for rig in Rig::all() {
        let seconds = unique_seconds();
        let detach = if cfg!(target_os = "linux") { "setsid" } else { "" };
        for prefix in ["", "nohup", detach] {
            let output = rig.ok(&format!("{prefix} sleep {seconds} & echo started")).await;
            assert!(output.starts_with("started\n[A background process is still running"), "{output}");
        }
        assert!(is_running(&seconds));
        drop(rig);
        until("the background processes end", || !is_running(&seconds)).await;
    }
}

#[tokio::test]
async fn a_background_process_can_go_on_writing() {
    for rig in Rig::all() {
        let started = rig.ok("mkfifo go; (read _ < go; seq 200000; touch done) &").await;
        rig.ok("echo > go").await;
        until("it has written everything", || rig.workspace.join("done").exists()).await;
        until("the log is whole", || std::fs::read_to_string(named_log(&started)).unwrap().ends_with("200000\n")).await;
    }
}

#[tokio::test]
async fn a_timeout_ends_a_pipeline_that_ignores_sigterm() {
    for rig in Rig::all() {
        let seconds = unique_seconds();
        let output = rig.call(&format!("trap '' TERM; echo so far; sleep {seconds} | cat"), None, 1.0).await.unwrap();
        assert!(output.text.starts_with("exit_code=124\nso far\n[Stopped after 1s"), "{}", output.text);
        until("the pipeline ends", || !is_running(&seconds)).await;
        assert_eq!(rig.ok("echo next").await, "next\n");
    }
}

#[tokio::test]
async fn cancelling_sends_sigterm_first_and_keeps_the_output() {
    for rig in Rig::all() {
        let cancel = async {
            until("it is running", || rig.workspace.join("up").exists()).await;
            rig.cx.cancel.cancel();
        };
        let (output, ()) =
            tokio::join!(rig.run("trap 'echo bye; exit' TERM; echo hi; sleep 300 & : > up; wait"), cancel);
        assert_eq!(output.text, "exit_code=130\nhi\nbye\n[The user interrupted the command.]\n");
    }
}

#[tokio::test]
async fn an_abandoned_call_ends_its_command() {
    for rig in Rig::all() {
        let seconds = unique_seconds();
        let command = format!("sleep {seconds}");
        tokio::select! {
            _ = rig.run(&command) => panic!("it ended by itself"),
            () = until("it is running", || is_running(&seconds)) => {}
        }
        until("it ends", || !is_running(&seconds)).await;
        assert_eq!(rig.ok("echo next").await, "next\n");
    }
}

#[tokio::test]
async fn nothing_can_wait_for_a_person() {
    for rig in Rig::all() {
        assert_eq!(rig.ok("cat; echo $PAGER $GIT_PAGER $GIT_TERMINAL_PROMPT").await, "cat cat 0\n");
        assert_eq!(rig.run("read line < /dev/tty").await.status, ToolStatus::Error);
    }
}

#[tokio::test]
async fn a_deleted_working_directory_is_named_and_a_new_one_works() {
    for rig in Rig::all() {
        rig.ok("mkdir sub").await;
        assert!(rig.call("pwd; rmdir ../sub", Some("sub"), 60.0).await.unwrap().text.ends_with("/work/sub\n"));
        assert!(rig.call("true", Some("sub"), 60.0).await.unwrap_err().message.contains("work/sub does not exist"));
        rig.host("rm -r work");
        assert_eq!(rig.call("true", None, 60.0).await.unwrap_err().code, Code::NotFound);
        rig.host("mkdir work");
        rig.ok("touch again").await;
        assert_eq!(rig.host("ls work"), "again\n");
    }
}

#[tokio::test]
async fn long_output_keeps_both_ends_and_the_rest_is_in_a_readable_file() {
    let rig = Rig::all().next().unwrap();
    for last in [12_000, 100_000] {
        let whole: String = (1..=last).map(|n| format!("{n}\n")).collect();
        let output = rig.ok(&format!("seq {last}")).await;
        let (head, rest) = output.split_once("\n[").unwrap();
        let (marker, tail) = rest.split_once("]\n").unwrap();
        assert!(output.len() < OUTPUT_LIMIT && whole.starts_with(head) && whole.ends_with(tail));
        assert!(marker.starts_with(&format!("{} of {} bytes", whole.len() - head.len() - tail.len(), whole.len())));
        assert_eq!(std::fs::read_to_string(named_log(marker)).unwrap(), whole);
        assert_eq!(rig.cx.policy.judge(named_log(marker), Access::Read, &[]), Verdict::Allow);
    }
}

#[tokio::test]
async fn a_flood_an_endless_line_and_binary_output_are_bounded() {
    let rig = Rig::all().next().unwrap();
    let flood = rig.ok("head -c 300000000 /dev/zero; echo end").await;
    assert!(flood.contains("of 300000004 bytes") && flood.ends_with("end\n"), "{flood}");
    assert_eq!(named_log(&flood).metadata().unwrap().len(), 16 << 20);
    let endless = rig.call("yes é | tr -d '\\n'", None, 0.3).await.unwrap().text;
    assert!(endless.starts_with("exit_code=124\n") && endless.len() <= OUTPUT_LIMIT);
    let binary = rig.run("head -c 500000 /dev/urandom").await.text;
    assert!(binary.len() <= OUTPUT_LIMIT && !binary.contains(['\0', '\x1b']));
}

#[tokio::test]
async fn known_secrets_are_masked() {
    let mut rig = Rig::new(Posture::Bypass, Backend::Auto, "work");
    rig.cx.secrets = Arc::new(Secrets::new([("KEY", SECRET)]));
    assert_eq!(rig.ok(&format!("echo {SECRET}")).await, "[secret:KEY]\n");
}

#[tokio::test]
async fn bad_arguments_run_nothing() {
    let rig = Rig::new(Posture::Bypass, Backend::Auto, "work");
    let code = async |command: &str, workdir, timeout| rig.call(command, workdir, timeout).await.unwrap_err().code;
    assert_eq!(code(" ", None, 1.0).await, Code::InvalidArgument);
    assert_eq!(code("a\0b", None, 1.0).await, Code::InvalidArgument);
    assert_eq!(code("true", None, -1.0).await, Code::InvalidArgument);
    assert_eq!(code(&"x".repeat(200_000), None, 1.0).await, Code::TooLarge);
    assert_eq!(code("ls", Some("~/.local/share/agentos"), 1.0).await, Code::Denied);
    assert!(!rig.cx.policy.folders.cache.exists(), "a session that runs no command makes nothing");
    assert_eq!(rig.call("true", None, 1e300).await.unwrap().text, "exit_code=0\n");
}
