//! What every change to a file goes through: the checks, the diff, the question and the write.

use std::fs::Metadata;
use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::access::Target;
use super::encoding::Storage;
use super::{blocking, disk};
use crate::approvals::Subject;
use crate::error::{Code, Error, IoContext, Result};
use crate::files::read_limited;
use crate::sandbox::Access;
use crate::text;
use crate::tools::seen::Seen;
use crate::tools::{OUTPUT_LIMIT, Output, ToolContext};

/// The largest file that can be changed, in bytes.
pub const FILE_LIMIT: u64 = 16 << 20;
/// After this the diff is still true, but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(300);

/// A file before the change.
pub struct Existing {
    /// Without its byte-order mark, and not always valid UTF-8.
    pub text: Vec<u8>,
    pub seen: Seen,
    storage: Storage,
}

pub struct Rewrite {
    pub text: Vec<u8>,
    /// Anything that the model should know about how the change was made.
    pub note: String,
}

pub struct Plan {
    pub old_bytes: Option<Vec<u8>>,
    pub new_bytes: Vec<u8>,
    /// Whether the model will know all that the file holds.
    pub is_known: bool,
    pub diff: String,
    pub summary: String,
    pub note: String,
}

/// Changes the file at `typed` to what `rewrite` makes of it and of `new_text`, the text that the model wrote.
pub async fn change(
    cx: &ToolContext,
    typed: &str,
    new_text: String,
    rewrite: impl FnOnce(&ToolContext, &Target, Option<&Existing>, &str) -> Result<Rewrite> + Send + 'static,
) -> Result<Output> {
    let target = Target::judge(cx, Path::new(typed), Access::Write)?;
    check_new_text(cx, &new_text)?;
    let (target, plan) = blocking(cx, move |cx| {
        let plan = Plan::new(cx, &target, &new_text, |existing| rewrite(cx, &target, existing, &new_text))?;
        Ok((target, plan))
    })
    .await?;
    if plan.old_bytes.as_ref() == Some(&plan.new_bytes) {
        let text = format!("{} already holds this text, so nothing changed.", target.name);
        return Ok(Output { paths: vec![target.path], ..Output::ok(text, "unchanged") });
    }
    target.approve(cx, || Subject::Diff(plan.diff.clone())).await?;
    blocking(cx, move |cx| plan.carry_out(cx, target)).await
}

pub fn check_new_text(cx: &ToolContext, text: &str) -> Result<()> {
    check_size(text.len())?;
    let Some(mask) = cx.secrets.mask_in(text) else { return Ok(()) };
    Err(Error::invalid(format!(
        "{mask} stands for a secret that was hidden from you; writing it would destroy the real value"
    ))
    .hint("use edit_file on the text around it, and leave the secret out of old_text and new_text"))
}

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes as u64 <= FILE_LIMIT {
        return Ok(());
    }
    let message = format!("the file would be over the limit of {} MiB", FILE_LIMIT >> 20);
    Err(Error::new(Code::TooLarge, message).hint("produce it with a command instead"))
}

pub fn changed_since_read(name: &str) -> Error {
    Error::new(Code::Conflict, format!("{name} has changed since you read it, so it was left alone"))
        .hint("read it again, then redo your change")
}

pub fn never_read(name: &str) -> Error {
    Error::new(Code::Conflict, format!("{name} exists and you have not read it, so it was left alone"))
        .hint("read it first with read_file")
}

impl Plan {
    pub fn new(
        cx: &ToolContext,
        target: &Target,
        new_text: &str,
        rewrite: impl FnOnce(Option<&Existing>) -> Result<Rewrite>,
    ) -> Result<Self> {
        let old_bytes = load(target)?.map(|(bytes, _)| bytes);
        let existing = old_bytes.as_deref().map(|bytes| examine(cx, target, bytes)).transpose()?;
        let old_text = existing.as_ref().map(|existing| existing.text.as_slice());
        if new_text.contains('\u{fffd}') && old_text.is_some_and(|text| str::from_utf8(text).is_err()) {
            return Err(Error::invalid(format!(
                "\u{fffd} stands for bytes in {} that are not UTF-8; writing it would destroy them",
                target.name
            ))
            .hint("use edit_file on the text around it"));
        }
        let Rewrite { text, note } = rewrite(existing.as_ref())?;
        let (diff, summary) = diff(&target.name, old_text, &text);
        let new_bytes = existing.as_ref().map(|existing| existing.storage).unwrap_or_default().pack(&text);
        let is_known = existing.is_none_or(|existing| existing.seen == Seen::Current || existing.text.is_empty());
        Ok(Self { old_bytes, new_bytes, is_known, diff, summary, note })
    }

    /// Makes sure that the change may still go ahead, and returns the file's metadata if it exists.
    pub fn check(&self, cx: &ToolContext, target: &Target) -> Result<Option<Metadata>> {
        // An approval can take minutes, and it was for this diff only.
        let (bytes_now, metadata) = load(target)?.unzip();
        if bytes_now != self.old_bytes {
            return Err(changed_since_read(&target.name));
        }
        if cx.cancel.is_cancelled() { Err(Error::interrupted()) } else { Ok(metadata) }
    }

    fn carry_out(self, cx: &ToolContext, target: Target) -> Result<Output> {
        let metadata = self.check(cx, &target)?;
        disk::replace(&target.path, &self.new_bytes, metadata.as_ref()).cannot("write", &target.name)?;
        if self.is_known {
            cx.seen.record(&target.path, &self.new_bytes);
        }
        let verb = if metadata.is_some() { "Changed" } else { "Created" };
        let text = format!("{verb} {} ({}).{}", target.name, self.summary, self.note);
        Ok(Output { diff: Some(shorten(self.diff)), paths: vec![target.path], ..Output::ok(text, self.summary) })
    }
}

pub fn load(target: &Target) -> Result<Option<(Vec<u8>, Metadata)>> {
    let Some(file) = target.open()? else { return Ok(None) };
    let metadata = file.metadata().cannot("read", &target.name)?;
    // Replacing a file needs no permission on the file itself, so the system would not refuse this for us.
    if metadata.permissions().readonly() {
        return Err(Error::new(Code::Io, format!("{} is marked read-only", target.name))
            .hint("if it is meant to change, run `chmod u+w` on it first"));
    }
    Ok(Some((read_limited(file, FILE_LIMIT, &target.name)?, metadata)))
}

fn examine(cx: &ToolContext, target: &Target, bytes: &[u8]) -> Result<Existing> {
    let seen = cx.seen.compare(&target.path, bytes);
    // A failed edit quotes the file, which must not be a way round a question about reading it.
    if seen != Seen::Current && Target::judge(cx, &target.path, Access::Read)?.needs_approval() {
        return Err(if seen == Seen::Never { never_read } else { changed_since_read }(&target.name));
    }
    let (storage, text) = Storage::unpack(bytes).ok_or_else(|| {
        Error::invalid(format!("{} is not a text file", target.name)).hint("change it with a command instead")
    })?;
    Ok(Existing { text, seen, storage })
}

/// The unified diff, and its counts as "+2 -1".
pub fn diff(name: &str, old: Option<&[u8]>, new: &[u8]) -> (String, String) {
    let texts = [old.unwrap_or_default(), new].map(String::from_utf8_lossy);
    // Split here, because the library would also end a line at a lone carriage return.
    let [old_lines, new_lines] = texts.each_ref().map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIME).newline_terminated(true).diff_slices(&old_lines, &new_lines);
    let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
    let old_name = if old.is_some() { name } else { "/dev/null" };
    let unified = format!("--- {old_name}\n+++ {name}\n{}", diff.unified_diff());
    (unified, format!("+{} -{}", count(ChangeTag::Insert), count(ChangeTag::Delete)))
}

/// The diff for the record, cut between lines. An approval always shows the whole.
pub fn shorten(diff: String) -> String {
    if diff.len() <= OUTPUT_LIMIT {
        return diff;
    }
    let (kept, _) = text::head(&diff, OUTPUT_LIMIT - 100).rsplit_once('\n').unwrap_or_default();
    format!("{kept}\n… {} not shown\n", text::count(diff.lines().count() - kept.lines().count(), "more line"))
}
