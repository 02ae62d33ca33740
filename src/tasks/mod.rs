//! What a long task keeps beside its chat: a to-do list, background processes and artifacts. `docs/tasks.md` is the
//! manual.

pub mod artifact;
pub mod process;
mod todo;

use std::sync::Arc;

use crate::error::{Code, Error, Result};
use crate::sessions::{Body, Card, Entry, Session, transcript};
use crate::store::Store;
use crate::text::{did_you_mean, head};
use crate::tools::{AnyTool, ExecuteCode};

/// What those who watch a session are told.
pub enum News {
    Card(Entry),
    Process(process::Process),
}

/// One session's tasks.
#[derive(Clone)]
pub struct Tasks {
    pub store: Store,
    pub session: Session,
    pub processes: Arc<process::Supervisor>,
    pub tell: Arc<dyn Fn(News) + Send + Sync>,
}

impl Tasks {
    pub fn tools(self) -> Vec<Box<dyn AnyTool>> {
        let mut tools: Vec<Box<dyn AnyTool>> = vec![
            Box::new(todo::TodoTool(self.clone())),
            Box::new(process::StartTool(self.clone())),
            Box::new(process::ManageTool(self.clone())),
            Box::new(ExecuteCode),
        ];
        // A subagent's card would be in a chat that nobody is reading. Its parent publishes for it.
        tools.extend((!self.session.is_subagent()).then(|| Box::new(artifact::PublishTool(self)) as _));
        tools
    }

    /// Puts a card in the chat.
    pub fn show(&self, card: Card) -> Result<()> {
        let entry = self.store.write(|db| transcript::append(db, self.session.id, Body::Card(card)))?;
        (self.tell)(News::Card(entry));
        Ok(())
    }
}

/// The one of `all` that has this id, or else this name or the start of it. `noun` is the group of verbs that lists them.
fn pick<T: Clone>(all: &[T], typed: &str, noun: &str, named: impl Fn(&T) -> (i64, &str)) -> Result<T> {
    let (typed, id) = (head(typed.trim(), 200), typed.trim().parse::<i64>().ok());
    let matching = |fits: &dyn Fn((i64, &str)) -> bool| all.iter().filter(|one| fits(named(one))).collect::<Vec<_>>();
    let found = [
        matching(&|(own, _)| Some(own) == id),
        matching(&|(_, name)| name == typed),
        matching(&|(_, name)| id.is_none() && !typed.is_empty() && name.starts_with(typed)),
    ];
    match found.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
        Some([one]) => Ok((*one).clone()),
        Some(many) => {
            let ids: Vec<_> = many.iter().take(10).map(|one| named(one).0.to_string()).collect();
            Err(Error::new(Code::Ambiguous, format!("`{typed}` fits more than one: {}", ids.join(", ")))
                .hint(format!("give the id from `agentos {noun} list`")))
        }
        None => {
            let names = all.iter().map(|one| head(named(one).1, 200));
            Err(Error::new(Code::NotFound, format!("`{typed}` is not in the {noun} list")).hint(did_you_mean(
                typed,
                names,
                &format!("see `agentos {noun} list`"),
            )))
        }
    }
}
