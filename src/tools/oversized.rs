//! Output that is too long for the model.

use super::ToolContext;
use crate::folders::create_private;
use crate::sandbox::Capture;
use crate::text::head;

/// `read_file` pages by lines and cuts long ones, so those are folded.
const LINE_BYTES: usize = 2000;

impl ToolContext {
    /// `text` without secrets. If it is over the limit: its start, its end, and the path of a file that holds it all.
    pub fn fitted(&self, text: &str) -> String {
        let masked = self.secrets.mask(text);
        if masked.len() <= self.output_limit {
            return masked.into_owned();
        }
        let folder = self.policy.temp_folder();
        // Without the folder the start and end still come back, and name no file.
        let _ = create_private(&folder);
        let mut capture = Capture::new(folder);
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
