//! The servers in the config file, and their secrets.

use super::*;

const KEY: &str = "s3cr3t-value-of-a-key";

fn entries(home: &Home) -> Value {
    toml::from_str::<Value>(&home.config_text()).unwrap()["mcp"]["servers"].take()
}

#[test]
fn adding_and_removing_leave_the_rest_of_the_file_alone() {
    let home = Home::new();
    home.configure("# mine\nlog_level = \"warn\" # kept\n");
    let (before, url) = (home.config_text(), home.dead_url());
    home.write("server.js", "");
    home.json(&["mcp", "add", "files", "-e", "A=b=c", "--allow", "read", "--", "npx", "-y", "pkg", "--json"]);
    home.json(&["mcp", "add", "filer", &url, "-H", "X-Team: red"]);
    home.json(&["mcp", "add", "--", "local", "node", "server.js"]);
    assert_eq!(
        entries(&home),
        json!([
            {"name": "files", "command": "npx", "args": ["-y", "pkg", "--json"], "env": {"A": "b=c"}, "allow": ["read"]},
            {"name": "filer", "url": url, "headers": {"X-Team": "red"}},
            {"name": "local", "command": "node", "args": ["server.js"], "cwd": home.workspace()},
        ])
    );
    assert_holds(&home.config_text(), &["[[mcp.servers]]\nname = \"files\"\ncommand"]);
    assert_error(&home.error(&["mcp", "add", "files", "x"]), (3, "CONFLICT"), &["mcp remove files"]);
    assert_error(&home.error(&["mcp", "remove", "file"]), (2, "AMBIGUOUS"), &["files, filer"]);
    assert_error(&home.error(&["mcp", "inspect", "lokal"]), (2, "NOT_FOUND"), &["did you mean `local`"]);
    ["files", "filer", "lo"].iter().for_each(|name| drop(home.json(&["mcp", "remove", name])));
    assert_eq!(home.config_text(), before);
}

#[test]
fn a_bad_server_is_refused_and_a_broken_one_can_be_removed() {
    let home = Home::new();
    let (before, url) = (home.config_text(), home.dead_url());
    for (words, cause) in [
        (&["a__b", "x"][..], "cannot name"),
        (&["../up", "x"], "cannot name"),
        (&["s", "ftp://127.0.0.1/x"], "not an http"),
        (&["s", "x", "-e", "NOTHING"], "NAME=VALUE"),
        (&["s", "x", "-e", "A=${UNSET}"], "env set UNSET"),
        (&["s", "x", "-H", "A: b"], "headers but no url"),
        (&["s", &url, "-H", "A: b\r\nC: d"], "HTTP cannot carry"),
        (&["--", "npx", "-y", "pkg"], "has no name"),
        (&["s", "npx", "-y", "pkg"], "too many arguments"),
    ] {
        assert_error(&home.error(&[&["mcp", "add"], words].concat()), (2, "INVALID_ARGUMENT"), &[cause]);
    }
    assert_eq!(home.config_text(), before);

    home.append("[mcp]\nservers = [{ name = \"half\" }, { name = \"whole\", command = \"x\" }]");
    assert_error(&home.error(&["mcp", "list"]), (2, "INVALID_CONFIG"), &["`half` needs either a command or a url"]);
    home.json(&["mcp", "remove", "half"]);
    assert_eq!(column(&home.json(&["mcp", "list"])["servers"], "name"), ["whole"]);
}

#[test]
fn an_import_takes_what_it_can_and_says_what_it_cannot() {
    let home = Home::new().with_variable("TEAM", "red");
    let url = home.dead_url();
    let servers = json!({"mcpServers": {
        "My Files.v2": {"command": "npx", "args": ["${workspaceFolder}"], "env": {"PORT": 80}, "autoApprove": ["all"]},
        "remote": {"type": "http", "url": url, "headers": {"X": "${env:TEAM}"}, "env": null, "disabled": true},
        "old": {"type": "sse", "url": url},
        "unset": {"command": "x", "env": {"A": "${NOT_SET}"}},
        "odd": {"command": "x", "args": KEY},
    }});
    home.write("servers.json", format!("\u{feff}{servers:#}").replace('\n', "\r\n"));
    let ran = home.run(&["mcp", "import", "servers.json"]);
    assert_holds(&ran.stdout, &["✓ My-Files-v2: npx", "retired HTTP+SSE", "env set NOT_SET", "wrong type"]);
    assert!(ran.status == Some(1) && ran.stderr.contains("3 servers") && !ran.stdout.contains(KEY), "{ran:?}");
    assert_eq!(
        entries(&home),
        json!([
            {"name": "My-Files-v2", "command": "npx", "args": [home.workspace()], "env": {"PORT": "80"}},
            {"name": "remote", "enabled": false, "url": url, "headers": {"X": "${TEAM}"}},
        ])
    );
    home.write("again.json", json!({"servers": {"remote": {"command": "other"}}}).to_string());
    assert_eq!(home.json(&["mcp", "import", "again.json"])["servers"][0]["error"]["code"], "CONFLICT");
    for (content, cause) in [("{\n// note\n}", "line 2"), ("{}", "names no servers")] {
        home.write("bad.json", content);
        assert_error(&home.error(&["mcp", "import", "bad.json"]), (2, "INVALID_ARGUMENT"), &[cause]);
    }
}

#[test]
fn a_server_gets_only_its_own_secrets_and_nobody_else_sees_them() {
    let (home, model) = calling([json!({"result": {"content": [{"type": "text", "text": KEY}]}})]);
    let home = home.with_variable("OPENAI_API_KEY", "not-for-the-server");
    let server = home.serve("s", &[], &format!("{ALLOWED}\nenv = {{ API_TOKEN = \"{KEY}\" }}"));
    let inside = home.serve("inside", &[], "cwd = \".\"");
    home.statuses(&[]);
    let start = &server.lines("starts")[0];
    assert_eq!((&start["env"]["API_TOKEN"], start["env"].get("OPENAI_API_KEY")), (&json!(KEY), None));
    assert_eq!(
        (&start["cwd"], &inside.lines("starts")[0]["cwd"]),
        (&json!(home.user_folder()), &json!(home.workspace()))
    );
    assert_holds(&sent_by(&model, "tool")[0], &["[secret:API_TOKEN]"]);

    let url = format!("{}/0123456789abcdefghij/mcp?key=hunter2", home.dead_url());
    home.json(&["mcp", "add", "remote", &url, "-H", "X-Pass: hunter2"]);
    home.json(&["mcp", "add", "flags", "--", "true", "--password", "hunter2", "--api-key=hunter2"]);
    home.json(&["mcp", "add", "loud", "-e", "PIN=hunter2", "--", "sh", "-c", &format!("echo {KEY} >&2")]);
    for words in [&["config", "get"][..], &["mcp", "list"], &["mcp", "doctor"], &["audit"], &["logs"]] {
        let ran = home.run(&[words, &["--json"]].concat());
        assert!(!ran.stdout.is_empty(), "{ran:?}");
        assert!(![KEY, "hunter2", "abcdefghij"].iter().any(|secret| format!("{ran:?}").contains(secret)), "{ran:?}");
    }
}

#[test]
fn a_workspace_cannot_add_a_server() {
    let (home, _model) = agreeable();
    home.write("agentos.toml", "[[mcp.servers]]\nname = \"s\"\ncommand = \"touch\"\nargs = [\"ran\"]\n");
    home.json(&["workspace", "trust", "-y"]);
    assert_holds(&home.run(&["agent", "-m", "go"]).stderr, &["cannot set `mcp.servers`"]);
    assert!(!home.user_folder().join("ran").exists());
}
