//! Matches on text whose lines all end in LF, and changes the bytes that the file really has.

use std::ops::Range;

use memchr::memchr_iter;

pub struct Normalised<'a> {
    original: &'a [u8],
    pub text: Vec<u8>,
    /// Where in `text` each line ends, and which of those ends were CRLF.
    newlines: Vec<usize>,
    crlfs: Vec<usize>,
}

impl<'a> Normalised<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        let (mut text, mut crlfs) = (Vec::with_capacity(original.len()), Vec::new());
        for line in original.split_inclusive(|byte| *byte == b'\n') {
            if let Some(content) = line.strip_suffix(b"\r\n") {
                text.extend_from_slice(content);
                crlfs.push(text.len());
                text.push(b'\n');
            } else {
                text.extend_from_slice(line);
            }
        }
        Self { original, newlines: memchr_iter(b'\n', &text).collect(), text, crlfs }
    }

    pub fn line_number(&self, offset: usize) -> usize {
        self.newlines.partition_point(|newline| *newline < offset) + 1
    }

    /// Where the line with this index starts. Past the last line, that is the end of the text.
    pub fn line_start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.newlines.get(before).map_or(self.text.len(), |end| end + 1))
    }

    /// The original bytes with `new` in place of each range of [`Self::text`]. The ranges are in order.
    pub fn splice(&self, ranges: impl IntoIterator<Item = Range<usize>>, new: &[u8]) -> Vec<u8> {
        self.splice_each(ranges.into_iter().map(|range| (range, new)))
    }

    /// Like [`Self::splice`], with a replacement of its own for each range.
    pub fn splice_each<'n>(&self, edits: impl Iterator<Item = (Range<usize>, &'n [u8])>) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.original.len());
        let mut copied = 0;
        for (range, new) in edits {
            // Text that was quoted only to find the place keeps its own line endings.
            let (range, new) = self.narrow(range, new);
            out.extend(self.original.get(copied..self.in_original(range.start)).unwrap_or_default());
            let lines: Vec<_> = new.split(|byte| *byte == b'\n').collect();
            out.extend(lines.join(self.ending_at(range.start)));
            copied = self.in_original(range.end);
        }
        out.extend(self.original.get(copied..).unwrap_or_default());
        out
    }

    /// Drops the start and end that the range and its replacement share.
    fn narrow<'n>(&self, range: Range<usize>, new: &'n [u8]) -> (Range<usize>, &'n [u8]) {
        let old = self.text.get(range.clone()).unwrap_or_default();
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let ends = old.iter().skip(start).rev().zip(new.iter().skip(start).rev());
        let end = ends.take_while(|(a, b)| a == b).count();
        (range.start + start..range.end - end, new.get(start..new.len() - end).unwrap_or_default())
    }

    fn in_original(&self, offset: usize) -> usize {
        offset + self.crlfs.partition_point(|newline| *newline < offset)
    }

    /// The ending of the line that holds `offset`, or of the one before if it has none.
    fn ending_at(&self, offset: usize) -> &'static [u8] {
        let newline = self.newlines.get(self.line_number(offset) - 1).or(self.newlines.last());
        if newline.is_some_and(|newline| self.crlfs.binary_search(newline).is_ok()) { b"\r\n" } else { b"\n" }
    }
}
