//! `edit_file`: replaces one piece of a file.

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::Target;
use super::change::{Existing, Rewrite, change, changed_since_read, check_size};
use super::loose::Lines;
use super::splice::Normalised;
use crate::error::{Code, Error, Result};
use crate::text;
use crate::tools::seen::Seen;
use crate::tools::{Output, Tool, ToolContext};

const MOST_PLACES_NAMED: usize = 10;
const QUOTE_LIMIT: usize = 3_000;

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// Text to replace, copied exactly, without line numbers. Include just enough to make it unique.
    old_text: String,
    new_text: String,
    /// Replace every exact match.
    replace_all: Option<bool>,
}

impl Tool for EditFile {
    type Args = Args;
    const NAME: &'static str = "edit_file";
    const DESCRIPTION: &'static str = "Replace the one place in a file that matches old_text. Everything else, line \
        endings included, is kept. There is no need to read the file again afterwards.";
    const READ_ONLY: bool = false;

    fn subject(args: &Args) -> String {
        args.path.clone()
    }

    fn writes(args: &Args) -> Vec<String> {
        vec![args.path.clone()]
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let (old, all) = (args.old_text.replace("\r\n", "\n"), args.replace_all.unwrap_or(false));
        let new = args.new_text.replace("\r\n", "\n");
        if old.is_empty() {
            return Err(Error::invalid("old_text is empty")
                .hint("to insert, quote a neighbouring line in both texts; to create a file, use write_file"));
        }
        if old == new {
            return Err(Error::invalid("old_text and new_text are the same").hint("put the changed text in new_text"));
        }
        change(cx, &args.path, new, move |cx, target, existing, new| {
            edit(cx, target, existing.ok_or_else(|| target.missing(cx))?, &old, new, all)
        })
        .await
    }
}

fn edit(cx: &ToolContext, target: &Target, existing: &Existing, old: &str, new: &str, all: bool) -> Result<Rewrite> {
    let file = Normalised::new(&existing.text);
    let has_changed = existing.seen == Seen::Changed;
    let mut starts: Vec<_> = memmem::find_iter(&file.text, old).collect();
    if let ([only], false) = (starts.as_slice(), all) {
        // The search steps over a match that overlaps the first, but that is a second place all the same.
        let next = only + 1;
        starts.extend(file.text.get(next..).and_then(|rest| memmem::find(rest, old.as_bytes())).map(|at| next + at));
    }
    if starts.len() > 1 && !all {
        return Err(ambiguous(target, starts.iter().map(|start| file.line_number(*start))));
    }
    // One exact match touches only text that the model has just quoted, so it cannot undo someone else's change.
    if has_changed && starts.len() != 1 {
        return Err(changed_since_read(&target.name));
    }
    if starts.is_empty() {
        return edit_loosely(cx, target, &file, old, new);
    }
    check_size((file.text.len() - starts.len() * old.len()).saturating_add(starts.len().saturating_mul(new.len())))?;
    let note = match starts.len() {
        1 if has_changed => " Other parts of the file have changed since you read it.".into(),
        1 => String::new(),
        count => format!(" Replaced {count} matches."),
    };
    Ok(Rewrite { text: file.splice(starts.iter().map(|start| *start..start + old.len()), new.as_bytes()), note })
}

fn edit_loosely(cx: &ToolContext, target: &Target, file: &Normalised, old: &str, new: &str) -> Result<Rewrite> {
    let lines = Lines::new(&file.text);
    let places = lines.find(old);
    if places.len() > 1 {
        return Err(ambiguous(target, places.iter().map(|index| index + 1)));
    }
    if let Some((range, text)) = places.first().and_then(|place| lines.replacement(*place, old, new)) {
        let note = " old_text matched only with white space ignored, so new_text was indented to fit the file.".into();
        return Ok(Rewrite { text: file.splice([range], &text), note });
    }
    let hint = nearest_hint(cx, &lines, old);
    Err(Error::new(Code::NotFound, format!("old_text is not in {}", target.name)).hint(hint))
}

/// What to do about text that is not in the file.
pub fn nearest_hint(cx: &ToolContext, lines: &Lines, old: &str) -> String {
    match (cx.secrets.mask_in(old), lines.nearest(old)) {
        (Some(mask), _) => format!("{mask} stands for a secret and is not in the file; match the text beside it"),
        (None, Some(nearest)) => {
            format!("the nearest text is:\n{}", text::head(&cx.secrets.mask(&nearest), QUOTE_LIMIT))
        }
        (None, None) => "read the file again and copy the text exactly".into(),
    }
}

fn ambiguous(target: &Target, line_numbers: impl ExactSizeIterator<Item = usize>) -> Error {
    let count = line_numbers.len();
    let lines = line_numbers.take(MOST_PLACES_NAMED).map(|number| number.to_string()).collect::<Vec<_>>().join(", ");
    let more = if count > MOST_PLACES_NAMED { ", …" } else { "" };
    Error::new(Code::Ambiguous, format!("old_text matches {count} places in {} (lines {lines}{more})", target.name))
        .hint("include more of the lines around it, or set replace_all to change every exact match")
}
