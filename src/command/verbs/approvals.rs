//! The rules that "always" leaves behind.

use super::Done;
use super::prelude::*;
use crate::approvals::rules::{self, Rule};
use crate::text::count;

arguments! {
    /// List what was approved with "always" in a workspace.
    pub struct Rules {
        /// The workspace, in place of the current folder.
        #[arg(long, value_name = "DIR")]
        pub workspace: Option<PathBuf>,
    }

    /// Revoke a rule, so that the agent must ask again.
    pub struct Revoke {
        /// The rule's id in `approvals rules`.
        #[arg(required_unless_present = "all")]
        pub id: Option<i64>,
        /// Revoke every rule of the workspace, and what this process granted for a session.
        #[arg(long, conflicts_with = "id")]
        pub all: bool,
        /// The workspace, in place of the current folder.
        #[arg(long, value_name = "DIR")]
        pub workspace: Option<PathBuf>,
    }
}

outputs! {
    pub struct Listing {
        pub rules: Vec<Rule>,
    }
}

impl Command for Rules {
    const SPEC: Spec = Spec::new("approvals rules").reads().for_agent().shortcuts(&[("approvals", "{args}")]);
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        Ok(Listing { rules: rules::list(&cx.engine.store()?, &cx.workspace(self.workspace.as_deref())?)? })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        let rows = self.rules.iter().map(|rule| [Cell::muted(rule.id), Cell::plain(&rule.grant)]);
        View::table(
            [Column::Number("ID"), Column::Shrinks("THE AGENT MAY")],
            rows,
            "Nothing is always allowed in this workspace.",
        )
    }
}

impl Command for Revoke {
    const SPEC: Spec = Spec::new("approvals revoke").shortcuts(&[("forget", "{args}")]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let workspace = cx.workspace(self.workspace.as_deref())?;
        let id = if self.all { None } else { Some(self.id.unwrap_or_default()) };
        let revoked = rules::revoke(&cx.engine.store()?, &workspace, id)?;
        match id {
            None => cx.engine.forget_session_grants(&workspace),
            Some(id) if revoked == 0 => {
                let message = format!("this workspace has no rule {id}");
                return Err(Error::new(Code::NotFound, message).hint("`agentos approvals rules` lists them"));
            }
            Some(_) => {}
        }
        Done::new(format!("Revoked {}", count(revoked, "rule")))
    }
}
