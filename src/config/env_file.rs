//! The `.env` file: reading it, and changing one variable while every other line stays as it is.

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Code, Error, Result};
use crate::files;
use crate::folders::Folders;

/// Names that choose which code a child process runs, or where its traffic goes.
const STEERING: &[&str] = &[
    "PATH",
    "HOME",
    "SHELL",
    "ENV",
    "IFS",
    "CDPATH",
    "TMPDIR",
    "EDITOR",
    "VISUAL",
    "PAGER",
    "BROWSER",
    "ZDOTDIR",
    "PROMPT_COMMAND",
    "PS4",
    "SHELLOPTS",
    "NODE_OPTIONS",
    "NODE_PATH",
    "NODE_EXTRA_CA_CERTS",
    "PERL5LIB",
    "PERL5OPT",
    "RUBYLIB",
    "RUBYOPT",
    "CLASSPATH",
    "JAVA_TOOL_OPTIONS",
    "RUSTC",
    "RUSTC_WRAPPER",
    "SSH_ASKPASS",
    "GCONV_PATH",
];
const STEERING_PREFIXES: &[&str] = &["AGENTOS_", "LD_", "DYLD_", "PYTHON", "BASH", "GIT_", "XDG_", "SSL_CERT_"];

const VALUE_LIMIT: usize = 64 << 10;

/// A run of lines: one assignment, which may span lines inside quotes, or a comment or blank line.
struct Item<'a> {
    lines: &'a str,
    assignment: Option<(String, String)>,
}

pub fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = text(path)?;
    let assignments: String =
        items(&text, path)?.iter().filter(|item| item.assignment.is_some()).map(|item| item.lines).collect();
    // Parsed again as a whole, so that `${NAME}` finds an earlier line.
    Ok(dotenvy::from_read_iter(assignments.replace("\r\n", "\n").as_bytes()).flatten().collect())
}

/// With carriage returns alone as line ends, a first comment would silently swallow the whole file.
fn text(path: &Path) -> Result<String> {
    let text = files::read_text(path)?.unwrap_or_default();
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

fn items<'a>(text: &'a str, path: &Path) -> Result<Vec<Item<'a>>> {
    let (mut items, mut rest, mut line_number) = (Vec::new(), text, 1);
    while !rest.is_empty() {
        let (item, after) = first_item(rest).ok_or_else(|| {
            // The line itself stays out of the message, as it may hold a secret.
            Error::new(Code::InvalidConfig, format!("{}, line {line_number}: this is not NAME=value", path.display()))
                .hint("close its quotes, and put single quotes round a value that has spaces or backslashes")
        })?;
        line_number += item.lines.matches('\n').count();
        items.push(item);
        rest = after;
    }
    Ok(items)
}

/// The fewest leading lines that parse.
fn first_item(text: &str) -> Option<(Item<'_>, &str)> {
    let line_ends = text.match_indices('\n').map(|(at, _)| at + 1).chain([text.len()]);
    line_ends.enumerate().take_while(|(nth, end)| *nth == 0 || *end <= 2 * VALUE_LIMIT).find_map(|(_, end)| {
        let (lines, after) = text.split_at_checked(end)?;
        let assignment = dotenvy::from_read_iter(lines.replace("\r\n", "\n").as_bytes()).next().transpose().ok()?;
        Some((Item { lines, assignment }, after))
    })
}

/// Refuses a name that is malformed, or that would widen what the agent's processes can do.
pub fn check_name(name: &str) -> Result<()> {
    let well_formed =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !well_formed {
        // Not echoed: people type NAME=secret here.
        return Err(Error::invalid("a variable's name has only letters, digits and _, and starts with no digit")
            .hint("give the name alone, as in `agentos env set OPENAI_API_KEY --stdin`"));
    }
    let upper = name.to_ascii_uppercase();
    if STEERING.contains(&upper.as_str())
        || STEERING_PREFIXES.iter().any(|prefix| upper.starts_with(prefix))
        || upper.ends_with("_PROXY")
    {
        return Err(Error::invalid(format!("{name} steers how programs run or connect, so it cannot be set here"))
            .hint("if you need it, edit .env in the data folder by hand"));
    }
    Ok(())
}

/// Sets `name`, or removes it when `value` is `None`. Returns whether the file had it.
pub fn write(folders: &Folders, name: &str, value: Option<&str>) -> Result<bool> {
    if value.is_some_and(|value| value.len() > VALUE_LIMIT || value.contains(['\0', '\r'])) {
        return Err(Error::invalid(format!("the value for {name} is over 64 KiB, or holds a NUL or carriage return"))
            .hint("store a path to it instead"));
    }
    let path = folders.env_file();
    let _editing = files::wait_for_lock(&folders.data.join("run/config.lock"))?;
    let text = text(&path)?;
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut new_line = value.map(|value| format!("{name}={}{line_end}", quote(value)));
    let (mut edited, mut found) = (String::new(), false);
    for item in items(&text, &path)? {
        if item.assignment.is_some_and(|(assigned, _)| assigned == name) {
            found = true;
            edited.extend(new_line.take());
        } else {
            edited.push_str(item.lines);
        }
    }
    if new_line.is_some() && !edited.is_empty() && !edited.ends_with('\n') {
        edited.push_str(line_end);
    }
    edited.extend(new_line);
    if edited != text {
        files::replace(&path, edited.as_bytes())?;
    }
    Ok(found)
}

fn quote(value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:+=@".contains(c)) {
        return value.into();
    }
    let escaped = ['\\', '"', '$'].iter().fold(value.to_string(), |text, c| text.replace(*c, &format!("\\{c}")));
    format!("\"{}\"", escaped.replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_value_reads_back_as_written(value in "[a-z '\"$#\\\\\n\t{}=正`]{0,16}") {
            let text = format!("A={}\nB=2\n", quote(&value));
            let found: Vec<_> = items(&text, Path::new(".env")).unwrap().into_iter().filter_map(|i| i.assignment).collect();
            prop_assert_eq!(found, [("A".into(), value), ("B".into(), "2".into())]);
        }
    }
}
