//! A session's to-do list, processes and artifacts, joined to this engine's events and to other engines.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Engine, socket};
use crate::agent::TurnEvent;
use crate::error::Result;
use crate::sessions::Session;
use crate::tasks::process::{self, Process, Supervisor};
use crate::tasks::{News, Tasks};

impl Engine {
    pub fn tasks_of(&self, session: &Session) -> Result<Tasks> {
        let (events, key) = (self.0.events.clone(), session.key.clone());
        let tell = Arc::new(move |news| match news {
            News::Card(entry) => events.publish_turn(&key, TurnEvent::Entry { entry }),
            News::Process(process) => events.publish_turn(&key, TurnEvent::Process { process }),
        });
        Ok(Tasks { store: self.store()?, session: session.clone(), processes: self.0.processes.clone(), tell })
    }

    pub fn supervisor(&self) -> &Supervisor {
        &self.0.processes
    }

    /// An engine that was killed could not record the end of its processes, so whoever looks next does.
    pub async fn notice_lost_processes(&self, session: Option<&Session>) -> Result<()> {
        let running = process::list(&self.store()?, session)?.into_iter().filter(Process::is_running);
        for owner in running.map(|process| process.owner).collect::<BTreeSet<_>>() {
            if !self.is_listening_as(&owner) && socket::connect(self.folders(), &owner).await.is_err() {
                process::mark_lost(&self.store()?, &owner)?;
            }
        }
        Ok(())
    }
}
