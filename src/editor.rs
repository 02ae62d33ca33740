//! The user's own text editor.

use std::path::Path;
use std::process::Command;

use crate::error::{Code, Error, IoContext, Result};

/// Opens `path` in `$VISUAL`, `$EDITOR` or vi on this terminal, and waits until it closes.
pub fn edit(path: &Path) -> Result<()> {
    let chosen =
        ["VISUAL", "EDITOR"].iter().filter_map(|name| std::env::var(name).ok()).find(|name| !name.trim().is_empty());
    let editor = chosen.as_deref().unwrap_or("vi");
    // The variable is a shell command, as git reads it; the path goes in as an argument.
    let status =
        Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(path).status().cannot("run", editor)?;
    if status.success() {
        return Ok(());
    }
    Err(Error::new(Code::Io, format!("the editor `{editor}` failed ({status})"))
        .hint("set EDITOR to one that is installed"))
}
