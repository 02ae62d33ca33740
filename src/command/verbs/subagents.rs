//! Listing the subagents of a session.

use super::prelude::*;
use super::sessions::Listing;
use crate::sessions::Filter;

const DEFAULT_LIMIT: usize = 200;

arguments! {
    /// List the subagents that a session started, latest first.
    pub struct Subagents {
        /// A key, a name or the start of either.
        pub session: String,
        /// The most to show [default: 200].
        #[arg(long, short = 'n')]
        pub limit: Option<usize>,
    }
}

impl Command for Subagents {
    const SPEC: Spec = Spec::new("sessions subagents").reads().for_agent();
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let parent = cx.session(&self.session)?;
        let filter = Filter { subagents_of: Some(&parent.key), workspace: cx.scope(), ..Filter::default() };
        Ok(Listing { sessions: cx.engine.sessions()?.list(&filter, self.limit.unwrap_or(DEFAULT_LIMIT))? })
    }
}
