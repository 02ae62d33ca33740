//! The parts of the manual that come from the code. `AGENTOS_UPDATE_DOCS=1 cargo test reference` rewrites them.

use agentos::command::registry::{self, Verb};
use agentos::command::{Access, Reach, parse};
use agentos::config;
use agentos::engine::Settings;

/// All that follows this line in a page is generated.
const MARKER: &str = "<!-- Generated below this line: AGENTOS_UPDATE_DOCS=1 cargo test reference -->\n";

fn check(page: &str, generated: &str) {
    let path = format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let current = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{MARKER}{generated}", current.split_once(MARKER).unwrap().0);
    if std::env::var_os("AGENTOS_UPDATE_DOCS").is_some() {
        std::fs::write(&path, expected).unwrap();
    } else {
        assert!(current == expected, "docs/{page} is out of date: run AGENTOS_UPDATE_DOCS=1 cargo test reference");
    }
}

fn row(cells: &[String]) -> String {
    format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', "\\|")).collect::<Vec<_>>().join(" | "))
}

fn spelled(argument: &clap::Arg) -> String {
    let choices: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    let name = argument.get_value_names().map_or(argument.get_id().as_str(), |names| &names[0]);
    let value = if choices.is_empty() { name.to_uppercase() } else { choices.join("|") };
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    match argument.get_long() {
        None if argument.is_required_set() => value,
        None => format!("[{value}]"),
        Some(long) if argument.get_action().takes_values() => format!("{short}--{long} {value}"),
        Some(long) => format!("{short}--{long}"),
    }
}

fn verb_row(verb: &Verb) -> String {
    let command = parse::command(verb);
    let common = |argument: &clap::Arg| ["json", "config"].contains(&argument.get_id().as_str());
    let own = command.get_arguments().filter(|argument| !argument.is_hide_set() && !common(argument));
    let (positional, options): (Vec<_>, Vec<_>) = own.partition(|argument| argument.is_positional());
    let slash = if verb.spec.reach == Reach::Screen { "/" } else { "" };
    let usage: String = positional.into_iter().map(|argument| format!(" {}", spelled(argument))).collect();
    row(&[
        format!("`{slash}{}{usage}`{}", verb.spec.path, if verb.spec.access == Access::Agent { " †" } else { "" }),
        verb.summary(),
        options.into_iter().map(|argument| format!("`{}`", spelled(argument))).collect::<Vec<_>>().join(" "),
        verb.spec.shortcuts.iter().map(|(name, _)| format!("`/{name}`")).collect::<Vec<_>>().join(" "),
    ])
}

#[test]
fn the_commands_page_matches_the_registry() {
    let rows: String = registry::typed().map(verb_row).collect();
    check("commands.md", &format!("\n| Command | What it does | Options | Shortcut |\n|---|---|---|---|\n{rows}"));
}

#[test]
fn the_configuration_page_matches_the_settings() {
    let defaults = serde_json::to_value(Settings::default()).unwrap();
    let key_row = |key: config::Key| {
        assert!(!key.description.is_empty(), "{} has no description", key.name);
        let default = config::lookup(&defaults, &key.name);
        let default = if default.is_null() { String::new() } else { format!("`{default}`") };
        row(&[format!("`{}`", key.name), default, key.description])
    };
    let rows: String = config::keys::<Settings>().into_iter().map(key_row).collect();
    check("configuration.md", &format!("\n| Key | Default | Meaning |\n|---|---|---|\n{rows}"));
}
