//! The agent's to-do list.

use super::Done;
use super::prelude::*;
use crate::sessions::{Card, Todo, card};

arguments! {
    /// Show the agent's to-do list for a session.
    pub struct List {
        /// A key, a name or the start of either.
        pub session: String,
    }

    /// Empty a session's to-do list.
    pub struct Clear {
        /// A key, a name or the start of either.
        pub session: String,
    }
}

outputs! {
    pub struct Listing {
        pub todos: Vec<Todo>,
    }
}

impl Command for List {
    const SPEC: Spec = Spec::new("todo list").reads().for_agent().shortcuts(&[("todo", "{session}")]);
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let session = cx.session(&self.session)?;
        Ok(Listing { todos: cx.engine.store()?.read(|db| card::todos(db, session.id))? })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        if self.todos.is_empty() { View::muted("The list is empty.") } else { Card::Todos(self.todos.clone()).view() }
    }
}

impl Command for Clear {
    const SPEC: Spec = Spec::new("todo clear").shortcuts(&[("clear-todo", "{session}")]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        cx.engine.tasks_of(&cx.session(&self.session)?)?.show(Card::Todos(Vec::new()))?;
        Done::new("Emptied the to-do list")
    }
}
