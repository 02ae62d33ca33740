//! Which tools a request offers, what they cost, and how much they may return.

use agentos::tools::{AnyTool, Output, ToolContext, Toolbox};

use super::*;

fn offered(request: &Value) -> Vec<&str> {
    request["tools"].as_array().into_iter().flatten().map(|tool| text(&tool["function"]["name"])).collect()
}

fn search(query: &str) -> Step {
    Step::call("tool_search", json!({"query": query}))
}

/// What each request offered after `tool_search`.
fn loaded(model: &MockModel) -> Vec<String> {
    let after_search = |request| offered(request).rsplit(|name| *name == "tool_search").next().unwrap().join(" ");
    model.requests().iter().map(after_search).collect()
}

#[test]
fn a_tool_is_loaded_by_name_and_stays_for_later_turns() {
    let steps = [search("select:session_search"), search("zzzz"), search(r#"["apply_patch", "session_search"]"#)];
    let (home, model) = scripted(steps.into_iter().chain([Step::text("ok"), Step::text("ok"), Step::text("ok")]));
    let report = home.json(&["agent", "-m", "go"]);
    assert_eq!(column(&report["toolCalls"], "status"), ["ok", "error", "ok"]);
    home.json(&["agent", "-c", "-m", "again"]);
    home.say("another session");
    let both = "session_search apply_patch";
    assert_eq!(loaded(&model), ["", "session_search", "session_search", both, both, ""]);
    assert_holds(&model.requests()[0]["tools"].to_string(), &["apply_patch", "session_search"]);
}

#[test]
fn a_tool_is_found_by_keyword_or_called_without_a_search() {
    let steps = [search("RENAME several"), Step::call("session_search", json!({"query": "go"}))];
    let (home, model) = scripted(steps.into_iter().chain([Step::call("apply_pach", json!({})), Step::text("ok")]));
    assert_eq!(column(&home.json(&["agent", "-m", "go"])["toolCalls"], "status"), ["ok", "ok", "error"]);
    let loaded = loaded(&model);
    assert!(loaded[1].starts_with("apply_patch") && loaded[2].ends_with("session_search"), "{loaded:?}");
    assert_holds(&sent_by(&model, "tool")[2], &["did you mean `apply_patch`"]);
}

#[test]
fn hooks_and_undo_see_every_file_of_a_patch() {
    let patch = |last: &str| {
        let patch =
            format!("*** Begin Patch\n*** Add File: a\n+a\n*** Update File: out/b\n*** Move to: {last}\n*** End Patch");
        Step::call("apply_patch", json!({"patch": patch}))
    };
    let (home, _model) = scripted([patch("x.lock"), patch("out/c"), Step::text("ok")]);
    let hook = "[[hooks]]\non = 'before_tool'\ncommand = 'case $AGENTOS_FILE in *.lock) exit 1;; esac'\n";
    home.write(home.root().join("config.toml"), home.config_text() + hook);
    home.write(".gitignore", "out/");
    home.write("out/b", "ignored");
    let original = super::undo::tree(&home.workspace());
    assert_eq!(column(&home.json(&["agent", "-m", "go"])["toolCalls"], "status"), ["denied", "ok"]);
    home.json(&["sessions", "undo", "go", "-y"]);
    assert_eq!(super::undo::tree(&home.workspace()), original);
}

struct Named(String);

impl AnyTool for Named {
    fn name(&self) -> &str {
        &self.0
    }

    fn spec(&self) -> agentos::provider::ToolSpec {
        agentos::provider::ToolSpec {
            name: self.0.clone(),
            description: "Files a ticket".into(),
            parameters: json!({}),
        }
    }

    fn read_only(&self) -> bool {
        true
    }

    fn subject(&self, _: &str) -> Option<String> {
        None
    }

    fn call<'a>(
        &'a self,
        _: &'a str,
        _: &'a ToolContext,
    ) -> futures_util::future::BoxFuture<'a, agentos::error::Result<Output>> {
        Box::pin(async { Ok(Output::ok("", "")) })
    }
}

#[test]
fn a_thousand_tools_cost_a_short_list_and_a_search_loads_the_best_five() {
    let tools = Toolbox::new(Vec::new(), (0..1000).map(|n| Box::new(Named(format!("tracker__op{n}"))) as _).collect());
    let description = tools.in_request()[0].spec().description;
    assert!(description.len() < 1400 && description.ends_with(", and more."), "{description}");
    tools.recall("tool_search", "op999 ticket");
    let names: Vec<_> = tools.in_request().into_iter().map(AnyTool::name).collect();
    assert_eq!((names.len(), names[1]), (6, "tracker__op999"));
    assert!(Toolbox::default().in_request().is_empty());
}

#[test]
fn a_profile_takes_tools_away_for_good() {
    let patch = json!({"patch": "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch"});
    let calls = Step::calls([("apply_patch", patch), ("exec_command", json!({"command": "touch b"}))]);
    let (home, model) = scripted([search("apply_patch"), calls, Step::text("ok"), Step::text("ok")]);
    assert_error(&home.error(&["config", "set", "tools.profile", "bogus"]), (2, "INVALID_ARGUMENT"), &["memory_only"]);
    home.json(&["config", "set", "tools.profile", "memory_only"]);
    assert_eq!(column(&home.json(&["agent", "-m", "go"])["toolCalls"], "status"), ["error"; 3]);
    assert_eq!(fs::read_dir(home.workspace()).unwrap().count(), 0);
    home.json(&["config", "set", "tools.profile", "minimal"]);
    home.say("again");
    assert_eq!(offered(&model.requests()[2]), ["tool_search"]);
    assert!(model.requests()[3].get("tools").is_none());
}

#[test]
fn context_prices_the_request_that_each_profile_really_sends() {
    let priced =
        json!({"data": [{"id": "mock", "context_length": 32_000, "pricing": {"prompt": "0.001", "completion": "0"}}]});
    let model = MockModel::answering(|_| Step::text("ok")).listing(vec![Step::raw(priced.to_string())]);
    let home = Home::with_model(&model);
    home.write("AGENTS.md", "rule ".repeat(800));
    home.json(&["models", "list"]);
    let full = home.json(&["context", "--top", "2"]);
    assert!(model.requests().is_empty());
    let parts = column(&full["sections"], "name");
    assert!(matches!(parts[..], ["system prompt", file, "tools"] if file.ends_with("AGENTS.md")), "{parts:?}");
    assert_eq!((full["largestTools"].as_array().unwrap().len(), &full["contextWindow"]), (2, &json!(32_000)));
    assert_eq!(full["costUsd"].as_f64(), full["totalTokens"].as_f64().map(|tokens| tokens / 1000.0));
    assert_eq!(column(&full["profiles"], "name"), ["full", "coding", "messaging", "memory_only", "minimal"]);

    for profile in full["profiles"].as_array().unwrap() {
        home.json(&["config", "set", "tools.profile", text(&profile["name"])]);
        assert_eq!(home.json(&["context"])["totalTokens"], profile["tokens"]);
        home.say("hi");
        let request = model.requests().pop().unwrap();
        assert_eq!(profile["tools"], offered(&request).len());
        let (sent, estimated) = (request.to_string().len() as u64, profile["tokens"].as_u64().unwrap() * 4);
        assert!(sent.abs_diff(estimated) < 300, "{profile}: {sent} bytes were sent");
    }
    assert_holds(&Home::new().run(&["context"]).ok(), &["exec_command", "in use", "tools.profile"]);
}

/// Makes `call`, then reads the file that its result names from line `offset`.
fn paging(call: Step, offset: usize) -> (Home, MockModel) {
    let model = MockModel::answering(move |request| {
        let last = request["messages"].as_array().unwrap().last().unwrap();
        match text(&last["content"]).split_once("of it in ").and_then(|(_, rest)| rest.split_once(']')) {
            Some((path, _)) => Step::call("read_file", json!({"path": path, "offset": offset, "limit": 2})),
            None if last["content"].as_str().is_some_and(|said| said.starts_with("go")) => call.clone(),
            None => Step::text("ok"),
        }
    });
    (Home::with_model(&model), model)
}

#[test]
fn any_tools_oversized_output_is_stored_without_secrets_and_can_be_paged() {
    let (home, model) = paging(Step::call("session_search", json!({"entry": 1})), 40);
    let secret = "sk-made-up-0123456789";
    let numbers: String = (0..30_000).map(|n| format!("{n} ")).collect();
    home.pipe(format!("START {numbers} {secret} {numbers} END"), &["agent"]).ok();
    home.json(&["env", "set", "OPENAI_API_KEY", "--value", secret]);
    home.json(&["agent", "-c", "-m", "go"]);
    let [cut, page] = &sent_by(&model, "tool")[..] else { panic!("{}", sent(&model)) };
    assert!(cut.len() <= 40_000 && !cut.contains(" 14500 "));
    assert_holds(cut, &["START 0 1 2", "bytes of output cut here", "29999  END"]);
    assert_holds(page, &[" 14500 ", "continue with offset=42"]);
    let stored = fs::read_to_string(cut.split_once("of it in ").unwrap().1.split_once(']').unwrap().0).unwrap();
    assert!(stored.contains("[secret:OPENAI_API_KEY]") && !stored.contains(secret));
}

#[test]
fn a_small_window_gets_small_pages() {
    let calls = [("read_file", json!({"path": "lines"})), ("read_file", json!({"path": "wide"}))];
    let calls = calls.into_iter().chain([("exec_command", json!({"command": "seq 100000"}))]);
    let (home, model) = paging(Step::calls(calls), 50_000);
    home.json(&["config", "set", "llm.context_window", "8000"]);
    home.write("lines", "a line\n".repeat(5000));
    home.write("wide", "x".repeat(7000));
    home.say("go");
    let results = sent_by(&model, "tool");
    assert!(results.iter().all(|result| result.len() <= 3000), "{results:?}");
    assert_holds(
        &results.concat(),
        &["continue with offset=", "this line has 7000 bytes", "\n100000\n", "50000\t50000"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_gigabyte_of_output_takes_little_memory_and_little_disk() {
    let flood = shell("echo first; yes $(seq -s , 200) | head -c 1000000000; echo; echo last");
    let (home, model) = scripted([flood, Step::stall_after("waiting\n"), Step::text("fine")]);
    let mut turn = home.command(&["agent", "-m", "go"]).spawn().unwrap();
    await_line(&mut turn.stdout, "waiting");
    let status = fs::read_to_string(format!("/proc/{}/status", turn.id())).unwrap();
    home.json(&["sessions", "abort", "go"]);
    finish(turn);
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 100_000, "{peak}");

    let result = sent_by(&model, "tool").concat();
    assert!(result.len() <= 40_000 && result.starts_with("exit_code=0\nfirst\n") && result.ends_with("last\n"));
    assert_holds(&result, &["of 1000000012 bytes", "first 16 MiB"]);
    let stored = result.split_once("of it in ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(fs::metadata(stored).unwrap().len(), 16 << 20);
    assert_eq!(home.json(&["agent", "-c", "-m", "again"])["text"], "fine");
}
