//! The layers of the source, and who may call each verb.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use agentos::command::registry::VERBS;

/// From the top down. A module that is not named here is in the base, below them all.
const LAYERS: [&str; 5] = [
    "cli tui gateway",
    "command",
    "engine",
    "agent tasks skills cron trading channels board eval ops",
    "sessions memory provider tools sandbox mcp approvals usage audit checkpoint",
];

fn depth(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.split(' ').any(|name| name == module)).unwrap_or(LAYERS.len())
}

/// The code of each top-level module, without its comments.
fn modules() -> BTreeMap<String, String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::<_, String>::new();
    for file in ignore::Walk::new(&source).map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_some_and(|ending| ending == "rs") {
            let top = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
            let text = std::fs::read_to_string(&file).unwrap();
            let code = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//"));
            modules.entry(top.trim_end_matches(".rs").to_owned()).or_default().extend(code);
        }
    }
    modules
}

/// The modules that `code` names, as in `crate::a::b` and `use crate::{a, b::{c, d}}`.
fn imports(code: &str) -> BTreeSet<&str> {
    let mut paths = Vec::new();
    for path in code.split("crate::").skip(1) {
        paths.push(path);
        let mut nesting = 0;
        for (at, c) in path.char_indices() {
            nesting += i32::from(c == '{') - i32::from(c == '}');
            match (nesting, c) {
                (..=0, _) => break,
                (1, '{' | ',') => paths.push(path[at + 1..].trim_start()),
                _ => {}
            }
        }
    }
    let first_words =
        paths.into_iter().filter_map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    first_words.filter(|name| !name.is_empty()).collect()
}

#[test]
fn imports_point_down_or_sideways_without_a_cycle() {
    assert_eq!(imports("use crate::{a, b::{c, d}}; crate::e::f(g, h)"), ["a", "b", "e"].into());
    let modules = modules();
    let mut graph: BTreeMap<_, _> = modules.iter().map(|(name, code)| (name.as_str(), imports(code))).collect();
    for (module, used) in &mut graph {
        used.remove(module);
        used.iter().for_each(|other| assert!(depth(other) >= depth(module), "{module} imports {other}, above it"));
    }
    while let Some((&leaf, _)) = graph.iter().find(|(_, used)| !used.iter().any(|other| graph.contains_key(other))) {
        graph.remove(leaf);
    }
    assert!(graph.is_empty(), "there is a cycle among {:?}", graph.keys());
}

#[test]
fn surfaces_and_commands_hold_no_sql() {
    for (module, code) in modules().iter().filter(|(module, _)| depth(module) <= 1) {
        let store_access = if depth(module) == 0 { &[".store()", ".sessions()", "crate::store"][..] } else { &[] };
        for sign in ["rusqlite", "\"SELECT ", "\"INSERT ", "\"UPDATE ", "\"DELETE "].iter().chain(store_access) {
            assert!(!code.contains(sign), "{module} holds `{sign}`");
        }
    }
}

#[test]
fn who_may_call_each_verb() {
    let mut rows: Vec<_> = VERBS
        .iter()
        .map(|verb| {
            let spec = &verb.spec;
            let (callers, reach) = (format!("{:?}", spec.access), format!("{:?}", spec.reach));
            let audited = if spec.audited { "audited" } else { "-" };
            format!("{:24}{callers:10}{audited:9}{reach}", spec.path).to_lowercase()
        })
        .collect();
    rows.sort();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
    insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("authority", rows.join("\n"));
    });
}
