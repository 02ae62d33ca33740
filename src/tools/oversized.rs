//! Output that is too long for the model.

use std::path::{Path, PathBuf};

use super::ToolContext;
use crate::folders::create_private;
use crate::sandbox::Capture;
use crate::text::{head, untrusted};

/// `read_file` pages by lines and cuts long ones, so those are folded.
const LINE_BYTES: usize = 2000;
/// How the name of a file that holds outside text starts, so that what is paged from it is marked too.
const OUTSIDE_PREFIX: &str = "untrusted-";
/// What the marker and a line before it take of a call's limit.
const MARKER_ROOM: usize = 300;

impl ToolContext {
    /// `text` without secrets. If it is over the limit: its start, its end, and the path of a file that holds it all.
    pub fn fitted(&self, text: &str) -> String {
        self.fit(text, Capture::new)
    }

    /// Outside text is fitted before it is marked, so that the marker stays whole.
    pub fn fitted_and_marked(&self, source: &str, text: &str) -> String {
        untrusted(source, &self.with_room_for_marking().fit(text, |folder| Capture::new(folder).named(OUTSIDE_PREFIX)))
    }

    /// Marking can add three bytes for every ten.
    pub(super) fn with_room_for_marking(&self) -> Self {
        Self { output_limit: self.output_limit.saturating_sub(MARKER_ROOM) * 10 / 13, ..self.clone() }
    }

    /// Whether this real path is a file that [`Self::fitted_and_marked`] stored.
    pub(super) fn holds_outside_text(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(OUTSIDE_PREFIX.as_bytes()))
            && path.starts_with(self.policy.resolve(&self.policy.temp_folder()))
    }

    fn fit(&self, text: &str, capture_in: fn(PathBuf) -> Capture) -> String {
        let masked = self.secrets.mask(text);
        if masked.len() <= self.output_limit {
            return masked.into_owned();
        }
        let folder = self.policy.temp_folder();
        // Without the folder the start and end still come back, and name no file.
        let _ = create_private(&folder);
        let mut capture = capture_in(folder);
        capture.push(folded(&masked).as_bytes());
        capture.into_text(self.output_limit, &self.secrets)
    }
}

fn folded(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for mut line in text.split_inclusive('\n') {
        while line.len() > LINE_BYTES + 1 {
            let (start, rest) = line.split_at(head(line, LINE_BYTES).len());
            folded.extend([start, "\n"]);
            line = rest;
        }
        folded.push_str(line);
    }
    folded
}
