//! The tools that read, change and search files.

mod access;
mod change;
pub mod disk;
mod edit;
mod encoding;
mod glob;
mod grep;
mod list;
mod loose;
mod new_file;
mod patch;
mod read;
mod splice;
mod walk;
mod write;

use std::io::Read;

pub use change::diff as unified_diff;
pub use edit::EditFile;
pub use glob::GlobSearch;
pub use grep::GrepSearch;
pub use list::ListDir;
pub use new_file::NewFile;
pub use patch::ApplyPatch;
pub use read::ReadFile;
use tokio_util::sync::CancellationToken;
pub use write::WriteFile;

use super::ToolContext;
use crate::error::{Error, Result};

/// What lines of results may take of a call's output. The rest is for the notes that follow them.
fn results_limit(cx: &ToolContext) -> usize {
    cx.output_limit - 500
}

/// Runs file work off the runtime's one thread.
async fn blocking<T: Send + 'static>(
    cx: &ToolContext,
    work: impl FnOnce(&ToolContext) -> Result<T> + Send + 'static,
) -> Result<T> {
    let cx = cx.clone();
    tokio::task::spawn_blocking(move || work(&cx)).await.map_err(Error::internal)?
}

/// A reader that ends early once the call is cancelled.
struct Cancellable<'a, R>(R, &'a CancellationToken);

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.1.is_cancelled() { Ok(0) } else { self.0.read(buffer) }
    }
}
