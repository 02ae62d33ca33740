//! The text of a PDF, page by page.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::{Document, PlainTextOutput, output_doc_page};

use crate::error::{Error, Result};

/// Stops at the first page that takes the text past `limit` bytes.
pub fn text(bytes: &[u8], limit: usize) -> Result<String> {
    let unreadable = |why| Error::invalid(format!("the PDF {why}")).hint("look for another copy or format");
    let mut document = Document::load_mem(bytes).map_err(|_| unreadable("is damaged"))?;
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| unreadable("needs a password"))?;
    }
    let (mut text, mut has_text) = (String::new(), false);
    for number in document.get_pages().into_keys() {
        let mut page = String::new();
        // The library panics on fonts that it does not know, which must not cost the other pages.
        let read = AssertUnwindSafe(|| output_doc_page(&document, &mut PlainTextOutput::new(&mut page), number));
        let note = if matches!(catch_unwind(read), Ok(Ok(()))) { "" } else { ", which could not be read in full" };
        has_text |= !page.trim().is_empty();
        text += &format!("[Page {number}{note}]\n{}\n\n", page.trim());
        if text.len() > limit {
            break;
        }
    }
    if has_text { Ok(text) } else { Err(unreadable("has no text that can be read; it may be a scan")) }
}
