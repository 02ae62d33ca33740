//! The agent is not the operator, and nobody is asked where there is no terminal.

use super::*;

/// Each command line that the agent tries, and what it must hear.
const TRIED: [(&str, &str); 8] = [
    ("sandbox full", "operator only"),
    ("config set llm.model theirs", "operator only"),
    ("env set MY_KEY", "operator only"),
    ("sessions delete here -y", "operator only"),
    ("sessions show elsewhere", "there is no session"),
    ("sessions rename elsewhere mine", "there is no session"),
    ("sessions search private", "Nothing matches"),
    ("sessions show here", "Workspace"),
];

fn agent_tries(call: impl Fn(&str) -> (&'static str, Value), permissions: impl Fn(&Home) -> &'static str) {
    let tried = TRIED.iter().map(|(line, _)| *line).chain(["sessions list --json", "help"]);
    let (home, model) = scripted([Step::text("a"), Step::text("b"), Step::calls(tried.map(call)), Step::text("c")]);
    home.json(&["agent", "--workspace", home.user_folder().to_str().unwrap(), "-m", "elsewhere and private"]);
    home.say("here");
    let before = home.config_text();
    let key = home.json(&["agent", "-m", "try", "--permissions", permissions(&home)])["sessionKey"].take();
    let results = sent_by(&model, "tool");
    TRIED.iter().zip(&results).for_each(|((_, heard), result)| assert_holds(result, &[heard]));
    let [.., listing, help] = &results[..] else { panic!() };
    assert!(listing.contains(r#""title":"here""#) && !listing.contains("elsewhere"), "{listing}");
    assert!(help.contains("sessions list") && !help.contains("sandbox full"), "{help}");

    assert_eq!(home.config_text(), before);
    let refused = &home.json(&["audit", "--search", "forbidden"])["records"];
    assert_eq!(column(refused, "command"), ["sandbox full", "config set", "env set", "sessions delete"]);
    assert_eq!(column(refused, "caller"), [text(&key); 4]);
}

#[test]
fn the_agentos_tool_runs_as_the_agent() {
    agent_tries(|line| ("agentos", json!({"command": line})), |_| "full");
}

#[test]
fn agentos_in_the_shell_runs_as_the_agent() {
    let call = |line: &str| ("exec_command", json!({"command": format!("agentos {line}")}));
    agent_tries(call, |home| if home.has_namespaces() { "restricted" } else { "bypass" });
}

/// Runs `step` with nobody to ask, then again with the flag that the denial names. Returns that flag and the result.
fn with_the_named_flag(home: &Home, step: Step) -> (String, String) {
    let model = MockModel::start(vec![step.clone(), Step::text("denied"), step, Step::text("done")]);
    home.json(&["config", "set", "llm.base_url", &model.url()]);
    let ran = home.run(&["agent", "--json", "-m", "go"]);
    let flag = ran.stderr.split('`').nth(1).unwrap_or_else(|| panic!("{ran:?}")).to_owned();
    assert!(ran.stderr.ends_with(&format!("was denied; to allow it, run with `{flag}`\n")), "{ran:?}");
    let call = &ran.json()["toolCalls"][0];
    assert!(call["status"] == "denied" && text(&call["reason"]).contains(&flag), "{call}");

    let (name, value) = flag.split_once(' ').unwrap();
    assert_eq!(home.json(&["agent", "-m", "go", name, value])["toolCalls"][0]["status"], "ok");
    (flag, sent_by(&model, "tool").concat())
}

#[test]
fn a_denied_write_names_a_flag_that_works() {
    let (home, _model) = agreeable();
    let outside = home.workspace().with_file_name("outside");
    home.write(outside.join("old"), "");
    let expected = format!("--add-dir {}", outside.display());
    let write = Step::call("write_file", json!({"path": outside.join("a"), "content": ""}));
    assert_eq!(with_the_named_flag(&home, write).0, expected);
    assert!(outside.join("a").exists());
    if home.has_namespaces() {
        assert_eq!(with_the_named_flag(&home, shell(&format!("touch {}/b", outside.display()))).0, expected);
        assert!(outside.join("b").exists());
    }
}

#[test]
fn a_denied_host_names_a_flag_that_works() {
    let (home, server) = agreeable();
    if !home.has_namespaces() {
        return;
    }
    let host = server.root_url().replace("http://", "");
    let request = format!(r"GET http://{host}/v1/models HTTP/1.1\r\nHost: {host}\r\n\r\n");
    let fetch =
        format!("exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{request}' >&3; head -1 <&3 | grep 200");
    let (flag, result) = with_the_named_flag(&home, shell(&fetch));
    assert_eq!((flag, server.heads().len()), (format!("--allow-host {host}"), 1));
    assert_holds(&result, &["200"]);
}

#[test]
fn answers_in_a_terminal_are_audited_and_always_can_be_revoked() {
    let (home, model) =
        scripted([shell("rm keep"), shell("touch a"), Step::text("ok"), shell("touch a"), Step::text("ok")]);
    let dialogue = [("deny: ", "d not that"), ("deny: ", "what"), ("deny: ", "a")];
    let ask = ["agent", "-m", "go", "--permissions", "on"];
    home.in_terminal(&ask, &dialogue);
    assert_holds(&sent_by(&model, "tool")[0], &["denied this: not that"]);
    let audit = home.run(&["audit", "--search", "approvals"]).ok();
    let [denied, approved] = audit.lines().collect::<Vec<_>>()[..] else { panic!("{audit}") };
    assert_holds(denied, &["approvals deny ok", "reason=not that", "subject=rm keep"]);
    assert_holds(approved, &["approvals approve ok", "always=true", "grants=run `touch", "subject=touch a"]);

    assert_eq!(home.json(&ask)["toolCalls"][0]["status"], "ok");
    let id = home.json(&["approvals", "rules"])["rules"][0]["id"].to_string();
    assert_eq!(home.json(&["approvals", "revoke", &id])["message"], "Revoked 1 rule");
    assert_error(&home.error(&["approvals", "revoke", &id]), (2, "NOT_FOUND"), &["approvals rules"]);
    assert_eq!(home.json(&["approvals", "rules"]), json!({"rules": []}));
}
