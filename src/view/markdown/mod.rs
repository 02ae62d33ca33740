//! CommonMark, with tables, task lists and strikethrough, as rows.
//!
//! Layout can start again at a [`Checkpoint`], which is what lets a stream leave settled rows alone. For that, a
//! block's rows must not depend on later text: list items are spaced as the source spaces them, whether or not the
//! list turns out to be loose, and numbers are not aligned to the last one.

mod blocks;
mod code;
mod inline;
mod links;
mod page;
mod stream;
mod table;

use std::ops::Range;

use pulldown_cmark::Event;
pub use stream::MarkdownStream;

use super::highlight::Highlights;
use super::line::Row;

/// Lays out a whole document. A line break inside a paragraph stays one.
pub fn markdown(source: &str, width: usize, code: &mut dyn Highlights) -> Vec<Row> {
    let mut stream = MarkdownStream::new(width);
    stream.push(source);
    stream.finish();
    stream.paint(0..usize::MAX, code);
    stream.into_rows()
}

/// Parser events, each with its place in the whole source.
type Events<'e, 'text> = &'e mut dyn Iterator<Item = (Event<'text>, Range<usize>)>;

/// The start of a source line, with the number of rows that the text before it gave.
#[derive(Clone, Default)]
struct Checkpoint {
    offset: usize,
    rows: usize,
    inside: Inside,
}

/// The top-level block that is open at a checkpoint.
#[derive(Clone, Default)]
enum Inside {
    #[default]
    Nothing,
    List {
        next_number: Option<u64>,
    },
    Code {
        fence: String,
    },
    Table {
        start: usize,
        head: String,
        widths: Vec<usize>,
    },
}

impl Inside {
    /// The text that puts a new parser inside this block.
    fn opening(&self) -> &str {
        match self {
            Self::Nothing | Self::List { .. } => "",
            Self::Code { fence } => fence,
            Self::Table { head, .. } => head,
        }
    }
}

/// New text changed the earlier rows of the block that layout started inside.
struct NeedsWholeBlock;
