//! `write_file`: a new file, or all of an old one.

use memchr::{memchr_iter, memmem};
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Rewrite, change, changed_since_read, never_read};
use crate::error::Result;
use crate::tools::seen::Seen;
use crate::tools::{Output, Tool, ToolContext};

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// The whole text of the file.
    content: String,
}

impl Tool for WriteFile {
    type Args = Args;
    const NAME: &'static str = "write_file";
    const DESCRIPTION: &'static str = "Create a file, with any missing folders, or replace one that you have read. \
        To change part of a file, use edit_file.";
    const READ_ONLY: bool = false;

    fn subject(args: &Args) -> String {
        args.path.clone()
    }

    fn writes(args: &Args) -> Vec<String> {
        vec![args.path.clone()]
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        change(cx, &args.path, args.content, |_, target, existing, content| {
            let text = match existing.filter(|old| !old.text.is_empty()) {
                Some(old) if old.seen == Seen::Never => return Err(never_read(&target.name)),
                Some(old) if old.seen == Seen::Changed => return Err(changed_since_read(&target.name)),
                Some(old) if is_mostly_crlf(&old.text) && !content.contains('\r') => content.replace('\n', "\r\n"),
                _ => content.into(),
            };
            Ok(Rewrite { text: text.into_bytes(), note: String::new() })
        })
        .await
    }
}

fn is_mostly_crlf(text: &[u8]) -> bool {
    memmem::find_iter(text, b"\r\n").count() * 2 > memchr_iter(b'\n', text).count()
}
