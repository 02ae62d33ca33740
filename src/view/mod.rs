//! What both surfaces draw, free of colours and terminals.

mod diff;
mod highlight;
mod line;
mod markdown;
mod wrap;

pub use diff::diff_rows;
pub use highlight::{Highlighted, Highlights, NoHighlights, highlight};
pub use line::{Copied, Look, Role, Row, Span, columns, copy_text};
pub use markdown::{MarkdownStream, markdown};
pub use wrap::{wrap, wrap_exact};
