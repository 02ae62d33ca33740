//! Turns a process's bytes into whole, clean lines, in bounded memory. Only what will be kept is cleaned, so a flood
//! costs little.

use std::collections::VecDeque;

use super::log::{Chunk, LIMIT};
use crate::config::Secrets;
use crate::sandbox::Stream;
use crate::text::{head, plain};

const LONGEST_LINE: usize = 4_000;
/// Far more than is kept, so that a secret is masked whole before the cut.
const HELD_OF_A_LINE: usize = 16 << 10;
/// What a run costs beside its text, so that many tiny ones are bounded too.
const RUN_COST: usize = 64;
const LONGEST_RUN: usize = 32 << 10;

#[derive(Default)]
pub struct Lines {
    stdout: Unfinished,
    stderr: Unfinished,
    /// Runs of whole lines.
    waiting: VecDeque<(Stream, Vec<u8>)>,
    waiting_cost: usize,
    /// The lines and bytes that have left, whether taken or dropped.
    lines: i64,
    bytes: i64,
}

#[derive(Default)]
struct Unfinished {
    bytes: Vec<u8>,
    has_grown: bool,
}

impl Lines {
    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let (whole, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1));
        if !whole.is_empty() {
            self.finish(stream, whole);
        }
        let line = self.unfinished(stream);
        line.bytes.extend(rest);
        line.has_grown = true;
        // A progress bar rewrites one line for ever.
        let overwritten = line.bytes.trim_ascii_end().iter().rposition(|byte| *byte == b'\r');
        line.bytes.drain(..overwritten.unwrap_or(0));
        line.bytes.truncate(HELD_OF_A_LINE);
    }

    fn unfinished(&mut self, stream: Stream) -> &mut Unfinished {
        match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        }
    }

    fn finish(&mut self, stream: Stream, end: &[u8]) {
        let run = [std::mem::take(&mut self.unfinished(stream).bytes).as_slice(), end].concat();
        self.waiting_cost += run.len();
        match self.waiting.back_mut() {
            Some((same, last)) if *same == stream && last.len() < LONGEST_RUN => last.extend(run),
            _ => {
                self.waiting_cost += RUN_COST;
                self.waiting.push_back((stream, run));
            }
        }
        while self.waiting_cost > LIMIT
            && let Some((_, dropped)) = self.waiting.pop_front()
        {
            self.waiting_cost -= dropped.len() + RUN_COST;
            self.pass(&dropped);
        }
    }

    fn pass(&mut self, run: &[u8]) {
        self.lines += memchr::memchr_iter(b'\n', run).count() as i64;
        self.bytes += (run.len() + RUN_COST) as i64;
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.stdout.bytes.is_empty() && self.stderr.bytes.is_empty()
    }

    /// The lines so far. An unfinished one, such as a prompt, counts once it has not grown since the last call.
    pub fn take(&mut self, is_last: bool, secrets: &Secrets) -> Vec<Chunk> {
        for stream in [Stream::Stdout, Stream::Stderr] {
            let line = self.unfinished(stream);
            if (!std::mem::take(&mut line.has_grown) || is_last) && !line.bytes.is_empty() {
                self.finish(stream, b"\n");
            }
        }
        self.waiting_cost = 0;
        let waiting = std::mem::take(&mut self.waiting);
        let chunk = |(stream, run): (Stream, Vec<u8>)| {
            let mut text = String::new();
            for line in secrets.mask(&plain(&String::from_utf8_lossy(&run))).lines() {
                text.extend([head(line, LONGEST_LINE), if line.len() > LONGEST_LINE { "…\n" } else { "\n" }]);
            }
            let first_line = self.lines + 1;
            self.pass(text.as_bytes());
            Chunk { first_line, end_byte: self.bytes, stream, text }
        };
        waiting.into_iter().map(chunk).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(lines: &mut Lines) -> String {
        let secrets = Secrets::new([("KEY", "0123456789abcdef")]);
        lines.take(false, &secrets).into_iter().map(|chunk| chunk.text).collect()
    }

    #[test]
    fn a_line_that_comes_in_pieces_is_cleaned_whole() {
        let mut lines = Lines::default();
        lines.push(Stream::Stdout, b"10%\r\x1b[1m90%\rkey 01234567");
        lines.push(Stream::Stderr, b"oops\r\n");
        assert_eq!(text(&mut lines), "oops\n");
        lines.push(Stream::Stdout, b"89abcdef \xe6\xad");
        lines.push(Stream::Stdout, b"\xa3\n>>> ");
        assert_eq!(text(&mut lines), "key [secret:KEY] 正\n");
        assert_eq!(text(&mut lines), ">>> \n");
        assert!(lines.is_empty());
    }

    #[test]
    fn a_flood_and_an_endless_line_are_bounded_and_counted() {
        let mut lines = Lines::default();
        (0..100).for_each(|_| lines.push(Stream::Stdout, &b"y\n".repeat(32_000)));
        (0..100).for_each(|_| lines.push(Stream::Stdout, &[b'x'; 64_000]));
        let chunks = lines.take(true, &Secrets::default());
        assert!(chunks.iter().map(|chunk| chunk.text.len()).sum::<usize>() <= LIMIT);
        let last = chunks.last().unwrap();
        assert_eq!((last.first_line, last.text.chars().count()), (3_200_001, LONGEST_LINE + 2));
    }
}
