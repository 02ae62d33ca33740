//! Server-sent events, decoded from bytes that may be split anywhere.
//!
//! Ours rather than a library's, because model servers put errors and whole replies outside any event, and those
//! must be kept, and because an endless line must not grow without limit.

use super::failure::Failure;

const LARGEST_EVENT: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Decoder {
    line: Vec<u8>,
    after_return: bool,
    data: String,
    stray: String,
}

impl Decoder {
    /// Takes bytes from the front of `bytes` until they complete an event, and returns its data.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<String>, Failure> {
        while let Some(piece) = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).next() {
            *bytes = bytes.get(piece.len()..).unwrap_or_default();
            if self.line.len() + self.data.len() + self.stray.len() + piece.len() > LARGEST_EVENT {
                return Err(Failure::endless("an event", LARGEST_EVENT));
            }
            let after_return = std::mem::replace(&mut self.after_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if after_return => {}
                [content @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(content);
                    if self.line.is_empty() && !self.data.is_empty() {
                        return Ok(Some(std::mem::take(&mut self.data)));
                    }
                    self.end_line();
                }
                unfinished => self.line.extend_from_slice(unfinished),
            }
        }
        Ok(None)
    }

    /// At the end of the body: the data of an event left open, and all the text that was no part of any event.
    pub fn finish(mut self) -> (String, String) {
        self.end_line();
        (self.data, self.stray)
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        let line = line.trim_start_matches('\u{feff}');
        match line.split_once(':').unwrap_or((line, "")) {
            ("data", value) => self.data.extend([value.strip_prefix(' ').unwrap_or(value), "\n"]),
            ("" | "event" | "id" | "retry", _) => {}
            _ => self.stray.extend([line, "\n"]),
        }
        self.line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_split() {
        let body =
            "\u{feff}: alive\r\n\r\ndata:世界\r\n\r\nevent: x\ndata: a\r\ndata:  b\n\noops\ndata: c\r\rdata: open";
        for at in 0..=body.len() {
            let (mut decoder, mut events) = (Decoder::default(), Vec::new());
            for mut part in <[&[u8]; 2]>::from(body.as_bytes().split_at(at)) {
                events.extend(std::iter::from_fn(|| decoder.next(&mut part).unwrap()));
            }
            assert_eq!(events, ["世界\n", "a\n b\n", "c\n"], "split at {at}");
            assert_eq!(decoder.finish(), ("open\n".into(), "oops\n".into()));
        }
    }
}
