//! A command's output in bounded memory: its start, its end, and a file for the whole.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::config::Secrets;
use crate::text;

/// How much of each end is held. Escape sequences can make it far more than is shown.
const HELD: usize = 128 << 10;

/// The most of one command's output that goes to disk.
const FILE_LIMIT: usize = 16 << 20;

/// Room for the line that stands in for what was cut.
const MARKER_ROOM: usize = 200;

const USUAL_PREFIX: &str = "output-";

pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
    temp_folder: PathBuf,
    prefix: &'static str,
    /// `None` until it is needed, and `Some(None)` when it could not be made.
    log: Option<Option<Log>>,
}

/// A file in the temp folder that silently stops growing at the limit.
pub struct Log {
    pub path: PathBuf,
    file: File,
    room: usize,
}

impl Log {
    pub fn create(temp_folder: &std::path::Path) -> Option<Self> {
        Self::named(temp_folder, USUAL_PREFIX)
    }

    fn named(temp_folder: &std::path::Path, prefix: &str) -> Option<Self> {
        let file = tempfile::Builder::new().prefix(prefix).suffix(".log").tempfile_in(temp_folder).ok()?;
        file.keep().ok().map(|(file, path)| Self { path, file, room: FILE_LIMIT })
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let fitting = bytes.get(..self.room).unwrap_or(bytes);
        self.room = if self.file.write_all(fitting).is_ok() { self.room - fitting.len() } else { 0 };
    }
}

impl Capture {
    pub fn new(temp_folder: PathBuf) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), total: 0, temp_folder, prefix: USUAL_PREFIX, log: None }
    }

    /// The name of its file starts with `prefix`.
    pub fn named(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (start, rest) = bytes.split_at(bytes.len().min(HELD - self.head.len()));
        self.head.extend(start);
        self.total = self.total.saturating_add(bytes.len());
        if !rest.is_empty() {
            self.log().into_iter().for_each(|log| log.write(rest));
            self.tail.extend(rest);
            self.tail.drain(..self.tail.len().saturating_sub(HELD));
        }
    }

    fn log(&mut self) -> Option<&mut Log> {
        let create = || {
            let mut log = Log::named(&self.temp_folder, self.prefix)?;
            log.write(&self.head);
            Some(log)
        };
        self.log.get_or_insert_with(create).as_mut()
    }

    /// Plain text of at most `limit` bytes. Secrets are masked first, so that a cut cannot leave half of one.
    pub fn into_text(mut self, limit: usize, secrets: &Secrets) -> String {
        let clean = |bytes: &[u8]| secrets.mask(&text::plain(&String::from_utf8_lossy(bytes))).into_owned();
        let tail = Vec::from(std::mem::take(&mut self.tail));
        let is_whole = self.total == self.head.len() + tail.len();
        let (start, end) = match is_whole {
            true => (clean(&[self.head.as_slice(), &tail].concat()), None),
            false => (clean(&self.head), Some(clean(&tail))),
        };
        if is_whole && start.len() <= limit {
            return start;
        }
        let saved = if self.total > FILE_LIMIT { format!("first {} MiB", FILE_LIMIT >> 20) } else { "whole".into() };
        let place = self.log().map(|log| format!("; read_file can page the {saved} of it in {}", log.path.display()));
        let place = place.unwrap_or_default();
        // Failures and summaries come last, so the end gets more.
        let room = limit.saturating_sub(MARKER_ROOM + place.len());
        let (start, end) = (text::head(&start, room / 3), text::tail(end.as_ref().unwrap_or(&start), room - room / 3));
        let cut = self.total.saturating_sub(start.len() + end.len());
        format!("{start}\n[{cut} of {} bytes of output cut here{place}]\n{end}", self.total)
    }
}
