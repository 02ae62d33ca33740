//! The OpenAI Chat Completions format, with the departures of the servers that imitate it.

mod calls;
mod reader;
mod request;
mod think;

pub(super) use reader::Reader;
pub(super) use request::body;

/// Keys of a reply's replay data. The first is only a marker, as the text is in the reply's `reasoning`.
const REASONING_CONTENT: &str = "reasoning_content";
const REASONING_DETAILS: &str = "reasoning_details";
