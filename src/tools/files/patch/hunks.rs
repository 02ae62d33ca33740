//! Finds each hunk's place in a file, and applies them all.

use std::ops::Range;

use memchr::memmem;

use super::parse::{Hunk, Sign};
use crate::error::{Code, Error, Result};
use crate::text::{count, head};
use crate::tools::ToolContext;
use crate::tools::files::change::{Existing, changed_since_read};
use crate::tools::files::edit::nearest_hint;
use crate::tools::files::loose::Lines;
use crate::tools::files::splice::Normalised;
use crate::tools::seen::Seen;

pub fn apply(cx: &ToolContext, name: &str, existing: &Existing, hunks: &[Hunk]) -> Result<Vec<u8>> {
    // Hunks are whole lines, so a last line without an ending is lent one.
    let ending: &[u8] = if memmem::find(&existing.text, b"\r\n").is_some() { b"\r\n" } else { b"\n" };
    let is_unended = existing.text.last().is_some_and(|last| *last != b'\n');
    let ended = [existing.text.as_slice(), if is_unended { ending } else { &[] }].concat();
    let file = Normalised::new(&ended);
    let mut patcher = Patcher {
        cx,
        name,
        has_changed: existing.seen == Seen::Changed,
        lines: file.text.split_inclusive(|byte| *byte == b'\n').collect(),
        loose: Lines::new(&file.text),
        file: &file,
        next: 0,
        edits: Vec::new(),
    };
    for (hunk, number) in hunks.iter().zip(1..) {
        if cx.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        patcher.place(hunk).map_err(|error| Error { message: format!("hunk {number}: {}", error.message), ..error })?;
    }
    let mut text = file.splice_each(patcher.edits.iter().map(|(range, new)| (range.clone(), new.as_slice())));
    if is_unended && text.pop_if(|last| *last == b'\n').is_some() {
        text.pop_if(|last| *last == b'\r');
    }
    Ok(text)
}

struct Patcher<'a> {
    cx: &'a ToolContext,
    name: &'a str,
    has_changed: bool,
    file: &'a Normalised<'a>,
    lines: Vec<&'a [u8]>,
    loose: Lines<'a>,
    /// The index of the first line after the changes so far.
    next: usize,
    edits: Vec<(Range<usize>, Vec<u8>)>,
}

/// The text of `lines` on one side of the change.
fn side(lines: &[(Sign, String)], without: Sign) -> String {
    lines.iter().filter(|(sign, _)| *sign != without).flat_map(|(_, text)| [text, "\n"]).collect()
}

impl Patcher<'_> {
    fn place(&mut self, hunk: &Hunk) -> Result<()> {
        let anchor = hunk.anchors.iter().try_fold(None, |last, anchor| self.find_anchor(anchor, last).map(Some))?;
        let old = side(&hunk.lines, Sign::Added);
        if old.is_empty() {
            let after_anchor = anchor.filter(|_| !hunk.ends_file).map(|line| line + 1);
            self.replace_exactly(hunk, after_anchor.unwrap_or(self.lines.len()));
            return Ok(());
        }
        let length = old.lines().count();
        let mut places = self.loose.find(&old);
        let is_out_of_order = !places.is_empty();
        places.retain(|first| *first >= anchor.unwrap_or(self.next));
        places.retain(|first| !hunk.ends_file || first + length == self.lines.len());
        let is_exact = |first: &usize| self.file.text.get(self.range(*first, length)) == Some(old.as_bytes());
        // An anchor says which of several places is meant: the first after it.
        if anchor.is_some() {
            places.truncate(1);
        } else if places.iter().any(is_exact) {
            places.retain(is_exact);
        }
        match places.as_slice() {
            [only] if is_exact(only) => self.replace_exactly(hunk, *only),
            _ if self.has_changed => return Err(changed_since_read(self.name)),
            [only] => {
                let edit = self.loose.replacement(*only, &old, &side(&hunk.lines, Sign::Removed));
                self.edits.push(edit.ok_or_else(|| self.not_found(nearest_hint(self.cx, &self.loose, &old)))?);
                self.next = only + length;
            }
            [] if is_out_of_order => {
                let hint =
                    "they are elsewhere in the file: keep hunks in order and apart, and check `@@` and End of File";
                return Err(self.not_found(hint.into()));
            }
            [] => return Err(self.not_found(nearest_hint(self.cx, &self.loose, &old))),
            several => {
                let message = format!("its lines match {} in {}", count(several.len(), "place"), self.name);
                return Err(Error::new(Code::Ambiguous, message)
                    .hint("add lines of context, or put a line that comes before the place after `@@`"));
            }
        }
        Ok(())
    }

    /// The first line after `previous` that is `anchor`, or else that holds it.
    fn find_anchor(&self, anchor: &str, previous: Option<usize>) -> Result<usize> {
        let rest = || self.lines.iter().enumerate().skip(previous.map_or(self.next, |line| line + 1));
        let found = rest().find(|(_, line)| line.trim_ascii() == anchor.as_bytes());
        let found = found.or_else(|| rest().find(|(_, line)| memmem::find(line, anchor.as_bytes()).is_some()));
        found.map(|(index, _)| index).ok_or_else(|| {
            Error::new(Code::NotFound, format!("`{}` is not in {} after the hunk before", head(anchor, 200), self.name))
                .hint("after `@@`, copy a line of the file that comes before the change, or put nothing")
        })
    }

    /// Lines of context are left out of the edits, so that they keep their own endings.
    fn replace_exactly(&mut self, hunk: &Hunk, mut line: usize) {
        for run in hunk.lines.chunk_by(|a, b| (a.0 == Sign::Context) == (b.0 == Sign::Context)) {
            let length = run.iter().filter(|(sign, _)| *sign != Sign::Added).count();
            if run.iter().all(|(sign, _)| *sign != Sign::Context) {
                self.edits.push((self.range(line, length), side(run, Sign::Removed).into_bytes()));
                self.next = line + length;
            }
            line += length;
        }
    }

    fn range(&self, first: usize, lines: usize) -> Range<usize> {
        self.file.line_start(first)..self.file.line_start(first + lines)
    }

    fn not_found(&self, hint: String) -> Error {
        Error::new(Code::NotFound, format!("its lines were not found in {}", self.name)).hint(hint)
    }
}
