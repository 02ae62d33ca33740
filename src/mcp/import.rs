//! Reads the `mcpServers` JSON files that other clients keep.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::entries::Section;
use super::settings::{LONGEST_NAME, is_name_character};
use crate::error::{Code, Error, Result};
use crate::files::read_text;

const MOST_ENTRIES: usize = 256;

/// A server as a command line or another client describes it. Rules of other clients on what may run unasked are not
/// read: the file may come from a repository.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, Value>,
    pub cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, Value>,
    pub disabled: bool,
    #[serde(rename = "type")]
    pub transport: Option<String>,
}

/// Each server of the file under a name that we can use, or why it cannot be read.
pub fn read(path: &Path) -> Result<Vec<(String, Result<Entry>)>> {
    let invalid = |what: String| {
        Error::invalid(format!("{} {what}", path.display()))
            .hint(r#"it should hold {"mcpServers": {"NAME": {"command": …}}}, with no comments or trailing commas"#)
    };
    let missing = || Error::new(Code::NotFound, format!("there is no file {}", path.display())).hint("check the path");
    let file: Map<String, Value> = serde_json::from_str(&read_text(path)?.ok_or_else(missing)?)
        .map_err(|cause| invalid(format!("is not a JSON object: {cause}")))?;
    // The second is the spelling of VS Code.
    let servers = ["mcpServers", "servers"].into_iter().find_map(|key| file.get(key)?.as_object());
    let servers = servers.filter(|servers| !servers.is_empty()).ok_or_else(|| invalid("names no servers".into()))?;
    if servers.len() > MOST_ENTRIES {
        let message = format!("{} names more than {MOST_ENTRIES} servers", path.display());
        return Err(Error::new(Code::TooLarge, message).hint("import a part of it"));
    }
    Ok(servers.iter().map(|(name, entry)| (usable_name(name), parse(entry))).collect())
}

fn parse(entry: &Value) -> Result<Entry> {
    let given = |object: &Map<String, Value>| {
        object.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    // The parser's message would quote the value, which may be a key.
    let entry = entry.as_object().and_then(|object| Entry::deserialize(Value::Object(given(object))).ok());
    let entry = entry.ok_or_else(|| {
        Error::invalid("its entry has a value of the wrong type")
            .hint("command and url are text, args is a list of text, and env and headers are objects")
    })?;
    match entry.transport.as_deref() {
        Some("sse") => Err(Error::invalid("it uses the retired HTTP+SSE transport")
            .hint("add it with its streamable HTTP address, which often ends in /mcp")),
        _ => Ok(entry),
    }
}

fn usable_name(name: &str) -> String {
    let words = name.split(|c| !is_name_character(c)).flat_map(|word| word.split("__"));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    crate::text::head(&name, LONGEST_NAME).trim_end_matches('_').into()
}

impl Entry {
    /// As a section of the config file. `here` is the folder that its relative paths were written for.
    pub fn into_section(self, name: &str, here: &Path) -> Section {
        let here_text = here.to_string_lossy();
        let text =
            |text: &str| toml::Value::from(text.replace("${env:", "${").replace("${workspaceFolder}", &here_text));
        let pairs = |pairs: BTreeMap<String, Value>| {
            let spelled = |value: Value| value.as_str().map_or_else(|| text(&value.to_string()), text);
            let pairs: toml::Table = pairs.into_iter().map(|(name, value)| (name, spelled(value))).collect();
            (!pairs.is_empty()).then(|| pairs.into())
        };
        let cwd = match self.cwd.as_deref() {
            Some(cwd) if cwd.starts_with(['~', '$']) => Some(text(cwd)),
            Some(cwd) => {
                Some(here.join(cwd).components().collect::<std::path::PathBuf>().to_string_lossy().as_ref().into())
            }
            None => self.names_a_path_in(here).then(|| here_text.as_ref().into()),
        };
        let args = self.args.iter().map(|word| text(word)).collect::<Vec<_>>();
        let fields = [
            ("name", Some(name.into())),
            ("enabled", self.disabled.then_some(false.into())),
            ("command", self.command.as_deref().map(text)),
            ("args", (!args.is_empty()).then(|| args.into())),
            ("env", pairs(self.env)),
            ("cwd", cwd),
            ("url", self.url.as_deref().map(text)),
            ("headers", pairs(self.headers)),
        ];
        fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// Whether the command line would mean something else in another folder.
    fn names_a_path_in(&self, here: &Path) -> bool {
        let paths = self.command.iter().filter(|command| command.contains('/'));
        let mut paths = paths.chain(self.args.iter().filter(|word| word.contains(['/', '.']))).map(Path::new);
        paths.any(|path| path.is_relative() && here.join(path).exists())
    }
}
