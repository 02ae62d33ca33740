//! One session's shell.

#[derive(Default)]
pub struct Shell;
