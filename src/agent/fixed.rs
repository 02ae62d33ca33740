//! The part of a request that is there before anything is said.

use std::sync::Arc;

use super::instructions::{Budget, Finder, quote, system_prompt};
use super::window::BYTES_PER_TOKEN;
use crate::config::Secrets;
use crate::provider::ToolSpec;
use crate::sandbox::Policy;

/// The keys and punctuation around a tool on the wire.
const TOOL_WRAPPING: usize = 74;

/// The system prompt's size in bytes, by part.
pub struct SystemSize {
    pub own: usize,
    /// Each instruction file, by its path.
    pub files: Vec<(String, usize)>,
}

impl SystemSize {
    pub fn of(policy: Policy, secrets: Secrets, budget: Budget) -> Self {
        let policy = Arc::new(policy);
        let found = Finder::new(policy.clone(), Arc::new(secrets), budget, []).standing();
        let files: Vec<_> =
            found.iter().map(|file| (policy.folders.abbreviate(&file.path), quote(file).len())).collect();
        let own = system_prompt(&policy, &found).len() - files.iter().map(|(_, bytes)| bytes).sum::<usize>();
        Self { own, files }
    }

    pub fn total(&self) -> usize {
        self.own + self.files.iter().map(|(_, bytes)| bytes).sum::<usize>()
    }
}

pub fn tool_bytes(spec: &ToolSpec) -> usize {
    TOOL_WRAPPING + spec.name.len() + spec.description.len() + spec.parameters.to_string().len()
}

/// An estimate, since every model cuts text into tokens in its own way.
pub fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}
