//! MCP servers, played by `tests/support/mcp_server.py`.

mod calls;
mod http;
mod lifetime;
mod modes;
mod screen;
mod setup;

use std::path::PathBuf;

use super::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/mcp_server.py");

/// The folder through which a test and its server talk.
struct Scripted(PathBuf);

impl Scripted {
    fn new(home: &Home, name: &str) -> Self {
        let server = Self(home.user_folder().join(name));
        fs::create_dir(&server.0).unwrap();
        server.offer(json!([tool("run")]));
        server
    }

    fn offer(&self, tools: Value) {
        fs::write(self.0.join("tools.json"), tools.to_string()).unwrap();
    }

    fn lines(&self, file: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.0.join(file)).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn received(&self, method: &str) -> Vec<Value> {
        self.lines("received").into_iter().filter(|message| message["method"] == method).collect()
    }
}

impl Home {
    /// Adds a server that runs as a command. `settings` are more lines for its section.
    fn serve(&self, name: &str, traits: &[&str], settings: &str) -> Scripted {
        let server = Scripted::new(self, name);
        let args = json!([&[SCRIPT, "stdio", server.0.to_str().unwrap()], traits].concat());
        self.append(&format!("[[mcp.servers]]\nname = \"{name}\"\ncommand = \"python3\"\nargs = {args}\n{settings}"));
        server
    }

    fn append(&self, toml: &str) {
        fs::write(self.root().join("config.toml"), format!("{}{toml}\n", self.config_text())).unwrap();
    }

    /// Runs a turn, and returns how each of its calls ended.
    fn statuses(&self, flags: &[&str]) -> Vec<String> {
        let report = self.json(&[&["agent", "-m", "go"], flags].concat());
        column(&report["toolCalls"], "status").into_iter().map(Into::into).collect()
    }
}

const ALLOWED: &str = "allow = [\"*\"]";

fn tool(name: &str) -> Value {
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": {"type": "object"}})
}

/// A home whose model calls `s__run` with each of `calls` in every turn.
fn calling<const N: usize>(calls: [Value; N]) -> (Home, MockModel) {
    let model = MockModel::answering(move |request| {
        let messages = request["messages"].as_array().unwrap().iter().rev();
        let made = messages.take_while(|message| message["role"] != "user").filter(|message| message["role"] == "tool");
        calls.get(made.count()).map_or(Step::text("done"), |arguments| Step::call("s__run", arguments.clone()))
    });
    let home = Home::with_model(&model);
    // Python starts slowly on a busy machine.
    home.append("[mcp]\nwait_seconds = 30");
    (home, model)
}

/// The MCP tools in the latest request.
fn offered(model: &MockModel) -> Vec<Value> {
    let tools = model.requests().pop().unwrap()["tools"].take();
    let tools = tools.as_array().unwrap().iter().map(|tool| tool["function"].clone());
    tools.filter(|tool| text(&tool["name"]).contains("__")).collect()
}
