//! `read_file`: a page of numbered lines.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::Target;
use super::change::FILE_LIMIT;
use super::encoding::is_binary;
use super::{Cancellable, blocking, results_limit};
use crate::error::{Error, IoContext, Result};
use crate::text;
use crate::tools::{Output, Tool, ToolContext};

const DEFAULT_LINES: usize = 2_000;
const LINE_LIMIT: usize = 8_000;

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Relative to the workspace, or absolute.
    path: String,
    /// First line to show, from 1.
    offset: Option<usize>,
    /// Most lines to show (default 2000).
    limit: Option<usize>,
}

impl Tool for ReadFile {
    type Args = Args;
    const NAME: &'static str = "read_file";
    const DESCRIPTION: &'static str = "Read a text file. Each line follows its number and a tab, which are not part of \
        the file. Read several files in one reply when you can.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let target = Target::readable(cx, Some(&args.path)).await?;
        let (first, most) = (args.offset.unwrap_or(1).max(1), args.limit.filter(|n| *n > 0).unwrap_or(DEFAULT_LINES));
        let outside = cx.holds_outside_text(&target.path).then(|| cx.with_room_for_marking());
        let page = blocking(outside.as_ref().unwrap_or(cx), move |cx| read(cx, target, first, most)).await?;
        Ok(if outside.is_some() { Output { text: text::untrusted(&args.path, &page.text), ..page } } else { page })
    }
}

fn read(cx: &ToolContext, target: Target, first: usize, most: usize) -> Result<Output> {
    let name = &target.name;
    let file = target.open()?.ok_or_else(|| target.missing(cx))?;
    // A file small enough to change is read whole, to remember its content. A larger one streams past.
    let size = file.metadata().cannot("read", name)?.len();
    let mut start = Vec::new();
    if size <= FILE_LIMIT {
        (&file).take(FILE_LIMIT + 1).read_to_end(&mut start).cannot("read", name)?;
    }
    let is_whole = size.max(start.len() as u64) <= FILE_LIMIT;
    let bytes = Cancellable(start.as_slice().chain(&file), &cx.cancel);
    let mut lines = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
    let binary = || {
        Error::invalid(format!("{name} is a binary file of {size} bytes"))
            .hint("look at it with a command such as `file` or `xxd`")
    };

    let before = skip_lines(&mut lines, first - 1).cannot("read", name)?;
    let page = Page::read(&mut lines, first, most, cx).cannot("read", name)?;
    let after = skip_lines(&mut lines, if is_whole { usize::MAX } else { 1 }).cannot("read", name)?;
    if cx.cancel.is_cancelled() {
        return Err(Error::interrupted());
    }
    if page.is_binary {
        return Err(binary());
    }
    if page.lines == 0 && first > 1 {
        let message = format!("offset {first} is past the end of {name}, which has {}", text::count(before, "line"));
        return Err(Error::invalid(message).hint("use a smaller offset"));
    }
    if is_whole {
        cx.seen.record(&target.path, &start);
    }
    let summary = text::count(page.lines, "line");
    let left = after + usize::from(page.is_full);
    let total = is_whole.then_some(before + page.lines + left);
    Ok(Output { paths: vec![target.path], ..Output::ok(page.with_notes(first, left > 0, total), summary) })
}

fn skip_lines(reader: &mut impl BufRead, most: usize) -> std::io::Result<usize> {
    let mut skipped = 0;
    while skipped < most && reader.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}

#[derive(Default)]
struct Page {
    text: String,
    lines: usize,
    /// One more line was read, and did not fit.
    is_full: bool,
    is_binary: bool,
    has_crlf: bool,
    has_invalid_bytes: bool,
}

impl Page {
    fn read(reader: &mut impl BufRead, first: usize, most: usize, cx: &ToolContext) -> std::io::Result<Self> {
        let mut page = Self::default();
        let mut bytes = Vec::new();
        // However small the page, it has room for one line with its number and its note.
        let line_limit = LINE_LIMIT.min(results_limit(cx) - 100);
        // More than is shown is read, because a secret that the cut split would escape its mask.
        while page.lines < most && reader.take(2 * LINE_LIMIT as u64).read_until(b'\n', &mut bytes)? > 0 {
            if is_binary(&bytes) && page.text.len() < LINE_LIMIT {
                return Ok(Self { is_binary: true, ..page });
            }
            let length = bytes.len() + if bytes.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
            page.has_crlf |= bytes.ends_with(b"\r\n");
            page.has_invalid_bytes |= str::from_utf8(&bytes).is_err_and(|error| error.error_len().is_some());
            let line = String::from_utf8_lossy(&bytes);
            let line = cx.secrets.mask(line.lines().next().unwrap_or_default());
            let mut numbered = format!("{}\t{}", first.saturating_add(page.lines), text::head(&line, line_limit));
            if line.len() > line_limit || length > bytes.len() {
                numbered += &format!("[… cut: this line has {length} bytes]");
            }
            page.is_full = page.text.len() + numbered.len() >= results_limit(cx);
            if page.is_full {
                break;
            }
            page.text.extend([&numbered, "\n"]);
            page.lines += 1;
            bytes.clear();
        }
        Ok(page)
    }

    fn with_notes(self, first: usize, has_more: bool, total: Option<usize>) -> String {
        let next = first + self.lines;
        let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
        let notes = [
            (self.lines == 0, "[The file is empty.]\n"),
            (self.has_crlf, "[Lines end in CRLF. Edits keep that.]\n"),
            (self.has_invalid_bytes, "[\u{fffd} stands for bytes that are not UTF-8. Edit around them.]\n"),
            (has_more, &format!("[Lines {first}-{}{total}; continue with offset={next}.]\n", next - 1)),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).fold(self.text, |text, (_, note)| text + note)
    }
}
