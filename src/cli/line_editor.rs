//! The prompt of inline mode: arrow keys, history, and a paste that stays one message.

use std::io::stdin;

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;

use super::print::Printer;
use crate::command::parse::slash_command;

pub struct LineEditor {
    /// Away on its thread while a line is being read.
    editor: Option<DefaultEditor>,
    usual_mode: Termios,
}

impl LineEditor {
    pub fn new() -> Option<Self> {
        Some(Self { editor: Some(DefaultEditor::new().ok()?), usual_mode: tcgetattr(stdin()).ok()? })
    }

    /// `None` at Ctrl+C, Ctrl+D or the end of the input.
    pub async fn read(&mut self, prompt: &'static str) -> Option<String> {
        let mut editor = self.editor.take()?;
        let (line, mut editor) =
            tokio::task::spawn_blocking(move || (editor.readline(prompt).ok(), editor)).await.ok()?;
        // A command may hold a secret.
        line.iter().filter(|line| slash_command(line).is_none()).for_each(|line| _ = editor.add_history_entry(line));
        self.editor = Some(editor);
        line
    }
}

impl Drop for LineEditor {
    /// A signal can end the chat in the middle of a line.
    fn drop(&mut self) {
        if self.editor.is_none() {
            let _ = tcsetattr(stdin(), SetArg::TCSANOW, &self.usual_mode);
            let _ = Printer::stdout().write("\x1b[?2004l\n");
        }
    }
}
