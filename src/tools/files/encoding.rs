//! Takes a file's byte-order mark and UTF-16 off its text, and puts them back.

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

/// How a file stores its text. Without a mark the bytes are taken as they are, UTF-8 or not.
#[derive(Clone, Copy, Default)]
pub struct Storage(Option<&'static Encoding>);

impl Storage {
    /// `None` for a binary file, and for UTF-16 that could not be written back as it was.
    pub fn unpack(bytes: &[u8]) -> Option<(Self, Vec<u8>)> {
        let (encoding, mark_length) = Encoding::for_bom(bytes).unzip();
        let body = bytes.get(mark_length.unwrap_or(0)..)?;
        let text = match encoding.filter(|encoding| *encoding != UTF_8) {
            Some(utf16) => utf16.decode_without_bom_handling_and_without_replacement(body)?.into_owned().into_bytes(),
            None => body.to_vec(),
        };
        (!is_binary(&text)).then_some((Self(encoding), text))
    }

    pub fn pack(self, text: &[u8]) -> Vec<u8> {
        let Some(encoding) = self.0 else { return text.to_vec() };
        let marked = ["\u{feff}".as_bytes(), text].concat();
        if encoding == UTF_8 {
            return marked;
        }
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        String::from_utf8_lossy(&marked).encode_utf16().flat_map(to_bytes).collect()
    }
}

/// Git's rule: a zero byte near the start.
pub fn is_binary(text: &[u8]) -> bool {
    text.get(..8_000).unwrap_or(text).contains(&0)
}
