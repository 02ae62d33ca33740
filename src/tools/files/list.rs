//! `list_dir`: one level of a folder.

use schemars::JsonSchema;
use serde::Deserialize;

use super::access::Target;
use super::blocking;
use super::disk::{self, Kind};
use super::walk::{First, walker};
use crate::error::{Error, IoContext, Result};
use crate::tools::{Output, Tool, ToolContext};

const MOST_ENTRIES: usize = 1_000;

pub struct ListDir;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Default: the workspace.
    path: Option<String>,
}

impl Tool for ListDir {
    type Args = Args;
    const NAME: &'static str = "list_dir";
    const DESCRIPTION: &'static str = "List one folder, with file sizes. Folders end in /.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.path.clone().unwrap_or_else(|| ".".into())
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let root = Target::readable(cx, args.path).await?;
        blocking(cx, move |cx| list(cx, &root)).await
    }
}

fn list(cx: &ToolContext, root: &Target) -> Result<Output> {
    if root.kind()?.is_some_and(|kind| kind != Kind::Folder) {
        return Err(Error::invalid(format!("{} is not a folder", root.name)).hint("read_file reads a file"));
    }
    // Ignored entries are listed: that `target/` or `.env` exists is often the answer being sought.
    let entries = walker(cx, root)?.standard_filters(false).max_depth(Some(1)).build();
    let names = First::new(MOST_ENTRIES);
    for entry in entries.skip(1).take_while(|_| !cx.cancel.is_cancelled()) {
        names.offer(entry.map_err(std::io::Error::other).cannot("list", &root.name)?.file_name().to_owned());
    }
    Ok(names.report(cx, "item", "use glob_search to find others", |name| {
        let path = root.path.join(name);
        let detail = match disk::kind(&path).ok()? {
            Kind::File { size } => format!("\t{size}"),
            Kind::Folder => "/".into(),
            Kind::Link => format!(" -> {}", path.read_link().ok()?.display()),
            Kind::Special => "\t(not a file)".into(),
        };
        Some(format!("{}{detail}", name.display()))
    }))
}
