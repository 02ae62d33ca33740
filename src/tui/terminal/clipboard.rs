//! The routes to the user's clipboard.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{is_set, through_tmux, write};

/// On X11 and Wayland a copy is served by the program that made it, so the connection is kept.
#[derive(Default)]
pub struct Clipboard(Option<arboard::Clipboard>);

impl Clipboard {
    /// Says where the text went. No terminal tells whether it took an OSC 52, so that route comes with advice.
    pub fn copy(&mut self, text: &str) -> String {
        let is_remote = is_set("SSH_CONNECTION") || is_set("SSH_TTY");
        let to_system = !is_remote && self.set_system(text);
        let to_tmux = is_set("TMUX") && load_tmux_buffer(text);
        if !to_system {
            // tmux forwards its buffer with no selector, which some terminals ignore.
            write(&through_tmux(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))));
        }
        match (to_system, to_tmux) {
            (true, true) => "to the system clipboard and tmux",
            (true, false) => "to the system clipboard",
            (false, true) => "through tmux",
            (false, false) => "through OSC 52; if it does not paste, use /mouse or /save",
        }
        .into()
    }

    fn set_system(&mut self, text: &str) -> bool {
        self.0 = self.0.take().or_else(|| arboard::Clipboard::new().ok());
        self.0.as_mut().is_some_and(|system| system.set_text(text).is_ok())
    }
}

/// On its default settings tmux drops OSC 52 from a program, but sends its own buffer on.
fn load_tmux_buffer(text: &str) -> bool {
    let run = || -> std::io::Result<bool> {
        let mut tmux = Command::new("tmux");
        let mut tmux = tmux
            .args(["load-buffer", "-w", "-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let written = tmux.stdin.take().is_some_and(|mut input| input.write_all(text.as_bytes()).is_ok());
        Ok(tmux.wait()?.success() && written)
    };
    run().unwrap_or(false)
}
