//! Reads the Begin Patch format.

use std::iter::Peekable;

use crate::error::{Error, Result};
use crate::text::head;

const END_OF_FILE: &str = "*** End of File";

pub struct Section {
    pub path: String,
    pub action: Action,
}

pub enum Action {
    Add(String),
    Delete,
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Default)]
pub struct Hunk {
    /// Lines to find, one after the other, before looking for the hunk.
    pub anchors: Vec<String>,
    pub lines: Vec<(Sign, String)>,
    pub ends_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Context,
    Removed,
    Added,
}

pub fn parse(patch: &str) -> Result<Vec<Section>> {
    let body = patch.trim().strip_prefix("*** Begin Patch").and_then(|rest| rest.strip_suffix("\n*** End Patch"));
    let body = body.ok_or_else(|| {
        Error::invalid("the patch is not whole, so nothing was changed")
            .hint("its first line must be `*** Begin Patch`, and its last `*** End Patch`")
    })?;
    let mut lines = body.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)).peekable();
    let mut sections = Vec::new();
    while let Some(line) = lines.find(|line| !line.trim().is_empty()) {
        let header = line.split_once(':').map(|(verb, path)| (verb, path.trim()));
        let (action, path) = match header.filter(|(_, path)| !path.is_empty()) {
            Some(("*** Add File", path)) => (Action::Add(content(&mut lines)?), path),
            Some(("*** Delete File", path)) => (Action::Delete, path),
            Some(("*** Update File", path)) => (update(&mut lines, path)?, path),
            _ => {
                return Err(unexpected(
                    line,
                    "`*** Add File: `, `*** Update File: ` or `*** Delete File: `, and a path",
                ));
            }
        };
        sections.push(Section { path: path.into(), action });
    }
    if sections.is_empty() {
        return Err(Error::invalid("the patch names no file").hint("add a section such as `*** Update File: PATH`"));
    }
    Ok(sections)
}

fn unexpected(line: &str, wanted: &str) -> Error {
    Error::invalid(format!("the patch cannot have the line `{}` there, so nothing was changed", head(line, 200)))
        .hint(format!("start that line with {wanted}"))
}

/// The lines up to the next header, without the empty ones that only set it apart.
fn block<'a>(lines: &mut Peekable<impl Iterator<Item = &'a str>>) -> Vec<&'a str> {
    let is_inside = |line: &&str| !line.starts_with("*** ") || line.trim_end() == END_OF_FILE;
    let mut block: Vec<_> = std::iter::from_fn(|| lines.next_if(is_inside)).collect();
    while block.pop_if(|last| last.is_empty()).is_some() {}
    block
}

fn content<'a>(lines: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<String> {
    let added = |line: &str| match line.strip_prefix('+') {
        None if !line.is_empty() => Err(unexpected(line, "`+`, as every line of a new file")),
        text => Ok(format!("{}\n", text.unwrap_or_default())),
    };
    block(lines).into_iter().filter(|line| line.trim_end() != END_OF_FILE).map(added).collect()
}

fn update<'a>(lines: &mut Peekable<impl Iterator<Item = &'a str>>, path: &str) -> Result<Action> {
    let move_to = lines.next_if(|line| line.starts_with("*** Move to:")).and_then(|line| line.split_once(':'));
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    for line in block(lines) {
        if let Some(header) = line.strip_prefix("@@") {
            hunks.extend((!hunk.lines.is_empty()).then(|| std::mem::take(&mut hunk)));
            hunk.anchors.extend(anchor(header));
        } else if line.trim_end() == END_OF_FILE {
            hunk.ends_file = true;
        } else {
            let (sign, text) = match line.split_at_checked(line.len().min(1)) {
                Some((" " | "", text)) => (Sign::Context, text),
                Some(("-", text)) => (Sign::Removed, text),
                Some(("+", text)) => (Sign::Added, text),
                _ => return Err(unexpected(line, "a space, `-`, `+` or `@@`")),
            };
            hunk.lines.push((sign, text.into()));
        }
    }
    hunks.extend((!hunk.lines.is_empty()).then_some(hunk));
    if hunks.is_empty() && move_to.is_none() {
        return Err(Error::invalid(format!("the patch has no change for {path}")).hint("add a hunk, or leave it out"));
    }
    Ok(Action::Update { move_to: move_to.map(|(_, path)| path.trim().into()), hunks })
}

/// The text after `@@`. Models often write a unified diff's line numbers there, and seldom get them right.
fn anchor(header: &str) -> Option<String> {
    let numbers = |text: &str| text.chars().all(|c| c.is_ascii_digit() || " ,+-".contains(c));
    let text = header.split_once("@@").filter(|(before, _)| numbers(before)).map_or(header, |(_, after)| after).trim();
    (!text.is_empty()).then(|| text.into())
}
