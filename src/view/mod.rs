//! What both surfaces draw, free of colours and terminals.

mod chart;
mod diff;
mod document;
mod highlight;
mod line;
mod markdown;
mod table;
pub mod units;
mod wrap;

pub use chart::{Chart, Form, Series};
pub use diff::diff_rows;
pub use document::{Page, View};
pub use highlight::{Highlighted, Highlights, NoHighlights, highlight};
pub use line::{Copied, Look, Role, Row, Span, columns, copy_text};
pub use markdown::{MarkdownStream, markdown};
pub use table::{Cell, Column};
pub use wrap::{wrap, wrap_exact};
