//! `todo`: the agent's list of steps.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Tasks;
use crate::error::{Code, Error, Result};
use crate::sessions::{Card, Todo, TodoStatus, card};
use crate::text::one_line;
use crate::tools::{Output, Tool, ToolContext};

const MOST_ITEMS: usize = 50;
const LONGEST_TEXT: usize = 200;

pub struct TodoTool(pub Tasks);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// The whole list, which replaces the old one. Leave it out to read the list.
    #[serde(alias = "todos")]
    items: Option<Vec<Todo>>,
}

impl Tool for TodoTool {
    type Args = Args;
    const NAME: &'static str = "todo";
    const DESCRIPTION: &'static str = "Keep a to-do list for a task of several steps; the user sees it beside the chat. \
        Mark a step in_progress when you start it, and done as soon as it is.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        let current = args.items.iter().flatten().find(|todo| todo.status == TodoStatus::InProgress);
        current.map_or("list".into(), |todo| todo.text.clone())
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let Self(tasks) = self;
        let progress = |todos: &[Todo]| format!("{} of {} done", Todo::count_done(todos), todos.len());
        let Some(mut todos) = args.items else {
            let todos = tasks.store.read(|db| card::todos(db, tasks.session.id))?;
            return Ok(Output::ok(format!("{}\n{}", progress(&todos), Todo::listing(&todos)), progress(&todos)));
        };
        if todos.len() > MOST_ITEMS || todos.iter().any(|todo| todo.text.chars().count() > LONGEST_TEXT) {
            let limit = format!("a list holds {MOST_ITEMS} items of {LONGEST_TEXT} characters, so it was not changed");
            return Err(Error::new(Code::TooLarge, limit).hint("drop what is done, and keep each item short"));
        }
        todos.iter_mut().for_each(|todo| todo.text = one_line(&cx.secrets.mask(&todo.text)));
        if todos.iter().any(|todo| todo.text.is_empty()) {
            return Err(Error::invalid("an item is blank, so the list was not changed").hint("give each a `text`"));
        }
        let progress = progress(&todos);
        tasks.show(Card::Todos(todos))?;
        Ok(Output::ok(format!("Saved: {progress}."), progress))
    }
}
