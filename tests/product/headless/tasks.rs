//! `execute_code`, the to-do list and artifacts.

use super::*;

fn python(code: &str) -> Step {
    Step::call("execute_code", json!({"code": code, "timeout": 30}))
}

fn plan(items: &[(&str, &str)]) -> Step {
    let items: Vec<_> = items.iter().map(|(text, status)| json!({"text": text, "status": status})).collect();
    Step::call("todo", json!({"items": items}))
}

fn publish(arguments: Value) -> Step {
    Step::call("publish_artifact", arguments)
}

fn sales() -> Value {
    json!({"type": "bar", "title": "Sales", "labels": ["north", "south"], "series": [{"values": [40, 10.5]}]})
}

fn files_in(home: &Home) -> usize {
    fs::read_dir(home.workspace()).unwrap().count()
}

#[test]
fn python_runs_as_written_in_the_sandbox_and_leaves_nothing_behind() {
    let (home, model) = scripted([
        python("import os, helper\nprint(helper.N, os.environ.get('MY_TOKEN'), '$HOME `id` \\\\', '''\nPYTHON\n''')"),
        python("open(__import__('os').path.expanduser('~/outside'), 'w')"),
        python("x = 1\n1 / 0"),
        python(" "),
        Step::text("ok"),
    ]);
    let home = home.with_variable("MY_TOKEN", "hidden");
    home.write("helper.py", "N = 6 * 7");
    let calls = home.json(&["agent", "-m", "go"])["toolCalls"].take();
    assert_eq!(column(&calls, "status"), ["ok", "denied", "error", "error"]);
    let results = sent_by(&model, "tool");
    assert_eq!(results[0], "exit_code=0\n42 None $HOME `id` \\ \nPYTHON\n\n");
    assert_holds(&results[2], &["line 2", "ZeroDivisionError"]);
    assert!(files_in(&home) == 1 && !home.user_folder().join("outside").exists());
}

#[test]
fn a_list_survives_a_restart_and_goes_with_its_transcript() {
    let (home, model) = scripted([
        plan(&[("Read", "in_progress"), ("Fix \x1b[31mit", "pending")]),
        Step::text("ok"),
        plan(&[("step", "pending"); 51]),
        plan(&[(" ", "pending")]),
        Step::call("todo", json!({"tasks": []})),
        Step::call("todo", json!({})),
        plan(&[("Read", "done"), ("Fix it", "in_progress")]),
        Step::text("ok"),
    ]);
    assert_holds(&home.run(&["agent", "-m", "go"]).stderr, &["▸ Read\n☐ Fix it\n"]);
    let fork = home.json(&["sessions", "fork", "go", "--name", "copy"]);
    let calls = home.json(&["agent", "-s", "go", "-m", "on"])["toolCalls"].take();
    assert_eq!(column(&calls, "status"), ["error", "error", "error", "ok", "ok"]);
    assert_eq!(sent_by(&model, "tool")[4], "0 of 2 done\n[in_progress] Read\n[pending] Fix it\n");
    let statuses = |session| column(&home.json(&["todo", "list", session])["todos"], "status").join(" ");
    assert_eq!(home.run(&["todo", "list", "go"]).ok(), "✓ Read\n▸ Fix it\n");
    assert_eq!(statuses(text(&fork["key"])), "in_progress pending");
    home.json(&["sessions", "undo", "go", "-y"]);
    assert_eq!(statuses("go"), "in_progress pending");
    home.json(&["todo", "clear", "go"]);
    assert_eq!(statuses("go"), "");
}

#[test]
fn a_chart_is_a_card_and_an_event_and_never_on_standard_output() {
    let model = MockModel::answering(|request| {
        match request["messages"].as_array().unwrap().last().unwrap()["role"] == "user" {
            true => publish(json!({"chart": sales()})),
            false => Step::text("See the chart."),
        }
    });
    let home = Home::with_model(&model);
    let ran = home.run(&["agent", "-m", "go"]);
    assert_holds(&ran.stderr, &["◆ chart.json", "Sales\nnorth  │████", "10.5"]);
    assert_eq!(ran.ok(), "See the chart.\n");
    let artifacts = home.json(&["agent", "-c", "-m", "again"])["artifacts"].take();
    assert_eq!(
        (column(&artifacts, "mime"), &artifacts[0]["id"]),
        (vec!["application/vnd.agentos.chart+json"], &json!(2))
    );
    let events = home.run(&["agent", "-m", "events", "--events"]).ok();
    let card: Value = serde_json::from_str(events.lines().find(|line| line.contains(r#""card""#)).unwrap()).unwrap();
    assert_eq!(card["entry"]["artifact"]["preview"]["chart"]["title"], "Sales");
    for words in
        [&["artifacts", "show", "1"][..], &["sessions", "show", "go"], &["sessions", "export", "go", "-o", "-"]]
    {
        assert_holds(&home.run(words).ok(), &["north  │████"]);
    }
    assert_eq!(files_in(&home), 0);
}

#[test]
fn a_file_is_kept_as_it_was_and_saved_only_when_asked() {
    let (home, _model) = scripted([
        publish(json!({"path": "out.bin", "name": "../../.profile"})),
        publish(json!({"path": "notes.md"})),
        Step::text("ok"),
    ]);
    let home = home.with_variable("OPENAI_API_KEY", "sk-0123456789abcdef");
    let original = home.write("out.bin", b"\0\xff\x1b[2J");
    home.write("notes.md", "\u{feff}# Notes\r\nsk-0123456789abcdef\x1b[2J\r\n");
    home.say("go");
    fs::remove_file(original).unwrap();
    assert_eq!(
        column(&home.json(&["artifacts", "list"])["artifacts"], "mime"),
        ["text/markdown", "application/octet-stream"]
    );
    assert!(home.run(&["artifacts", "show", "notes"]).ok().ends_with("\n# Notes\n[secret:OPENAI_API_KEY]\n"));
    home.json(&["artifacts", "save", "1"]);
    assert_eq!(fs::read(home.workspace().join("profile")).unwrap(), b"\0\xff\x1b[2J");
    assert_error(&home.error(&["artifacts", "save", "2", "-o", "."]), (2, "CONFIRMATION_REQUIRED"), &["notes.md"]);
    assert_error(&home.error(&["artifacts", "show", "notse.md"]), (2, "NOT_FOUND"), &["did you mean `notes.md`"]);
    home.json(&["sessions", "delete", "go", "-y"]);
    assert_eq!(home.json(&["artifacts", "list"]), json!({"artifacts": []}));
}

#[test]
fn what_cannot_be_published_says_why() {
    let uneven = json!({"type": "line", "labels": ["a"], "series": [{"values": [1, 2]}]});
    let cases = [
        (json!({"path": "~/private"}), "outside the workspace"),
        (json!({"path": "link"}), "outside the workspace"),
        (json!({"path": "."}), "not a file"),
        (json!({"path": "absent"}), "cannot open absent"),
        (json!({"path": "huge"}), "limit of 25 MiB"),
        (json!({"path": "cut.chart.json"}), "this is not a chart"),
        (json!({"path": "cut.chart.json", "mime": "chart"}), "not a media type"),
        (json!({"chart": uneven}), "one value for each label"),
        (json!({"chart": {"type": "pie", "series": []}}), "`line`, `bar`, `sparkline`"),
        (json!({"chart": {"type": "bar", "series": [{"values": vec![1; 101]}]}}), "over 100 bars"),
        (json!({}), "either `path` or `chart`"),
    ];
    let calls = Step::calls(cases.iter().map(|(arguments, _)| ("publish_artifact", arguments.clone())));
    let (home, model) = scripted([calls, Step::text("ok")]);
    std::os::unix::fs::symlink(home.write(home.user_folder().join("private"), "x"), home.workspace().join("link"))
        .unwrap();
    fs::File::create(home.workspace().join("huge")).unwrap().set_len(1 << 30).unwrap();
    home.write("cut.chart.json", r#"{"type": "line", "ser"#);
    home.say("go");
    assert_eq!(home.json(&["artifacts", "list"])["artifacts"], json!([]));
    assert_eq!(sent_by(&model, "tool").len(), cases.len());
    sent_by(&model, "tool").iter().zip(cases).for_each(|(result, (_, words))| assert_holds(result, &[words]));
}

#[test]
fn a_script_publishes_candles_and_its_output_stays_json() {
    let script = "cp prices.json $TMPDIR; agentos artifacts publish $TMPDIR/prices.json --json";
    let (home, model) =
        scripted([shell(script), shell("agentos artifacts publish prices.json --no-card"), Step::text("ok")]);
    let candles =
        [(172_800, 9.0), (86_400, 1.0), (172_800, 2.5)].map(|(time, close)| json!({"time": time, "close": close}));
    home.write("prices.json", json!({"type": "candlestick", "title": "ETH", "candles": candles}).to_string());
    let shown = home.run(&["agent", "-m", "go"]).stderr;
    assert_holds(&shown, &["ETH\n2.50 ┤", "1970-01-02", "1970-01-03", "last 2.5"]);
    assert_eq!(shown.matches('◆').count(), 1);
    let printed: Value = serde_json::from_str(&sent_by(&model, "tool")[0].replace("exit_code=0", "")).unwrap();
    assert_eq!(printed["name"], "prices.json");
    assert_eq!(column(&home.json(&["artifacts", "list", "-s", "go"])["artifacts"], "name").len(), 2);
}
