//! What each file held when the model last read it.

#[derive(Default)]
pub struct SeenFiles;
