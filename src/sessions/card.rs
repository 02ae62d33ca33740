//! What the agent puts before people apart from its words. A card is an entry, so it is forked and rewound with its
//! transcript.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Body;
use crate::store::Json;
use crate::text::head;
use crate::view::{Chart, Look, Role, Span, View, units};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Card {
    /// The whole to-do list, as it is from here on.
    Todos(Vec<Todo>),
    Artifact(Box<Shown>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    #[serde(alias = "content")]
    pub text: String,
    #[serde(default)]
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    #[default]
    Pending,
    InProgress,
    #[serde(alias = "completed")]
    Done,
}
crate::text::display_as_serialized!(TodoStatus);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub id: i64,
    pub session_key: String,
    pub name: String,
    pub mime: String,
    /// In bytes.
    pub size: u32,
    pub created_at: Timestamp,
}

/// An artifact, with what a terminal can draw of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    #[serde(flatten)]
    pub artifact: Artifact,
    pub preview: Option<Preview>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Preview {
    Chart(Chart),
    Markdown(String),
    Text(String),
}

impl Card {
    pub fn view(&self) -> View {
        match self {
            Self::Todos(todos) => View::Lines(todos.iter().map(|todo| View::Text(todo.spans().into())).collect()),
            Self::Artifact(shown) => shown.view(),
        }
    }
}

impl Todo {
    /// Its mark and its text.
    pub fn spans(&self) -> [Span; 2] {
        let (mark, role, look) = match self.status {
            TodoStatus::Pending => ("☐ ", Role::Muted, Look::default()),
            TodoStatus::InProgress => ("▸ ", Role::Accent, Look::default().bold()),
            TodoStatus::Done => ("✓ ", Role::Success, Role::Muted.into()),
        };
        [Span::new(mark, role), Span::new(&self.text, look)]
    }

    pub fn count_done(todos: &[Self]) -> usize {
        todos.iter().filter(|todo| todo.status == TodoStatus::Done).count()
    }

    /// The list as the model reads it.
    pub fn listing(todos: &[Self]) -> String {
        todos.iter().map(|todo| format!("[{}] {}\n", todo.status, todo.text)).collect()
    }

    /// What the model is told of an unfinished list after a compaction. Past `room` bytes, it is only the next steps.
    pub fn reminder(mut todos: Vec<Self>, room: usize) -> String {
        let whole = Self::listing(&todos);
        todos.retain(|todo| todo.status != TodoStatus::Done);
        match () {
            () if todos.is_empty() => String::new(),
            () if whole.len() <= room => format!("\n\nYour to-do list:\n{whole}"),
            () => format!(
                "\n\nThe next steps of your to-do list; `todo` reads it all:\n{}",
                head(&Self::listing(&todos), room)
            ),
        }
    }
}

impl Shown {
    pub fn view(&self) -> View {
        let Artifact { id, name, size, .. } = &self.artifact;
        let about = Span::new(format!(" · {} · artifact {id}", units::bytes((*size).into())), Role::Muted);
        let heading = View::Text(vec![Span::decoration("◆ ", Role::Accent), Span::new(name, Role::Text), about]);
        let preview = self.preview.clone().map(|preview| match preview {
            Preview::Chart(chart) => View::Chart(chart),
            Preview::Markdown(text) => View::Markdown(text),
            Preview::Text(text) => View::Verbatim(text),
        });
        View::Lines([heading].into_iter().chain(preview).collect())
    }
}

/// A session's to-do list as it is now.
pub fn todos(db: &Connection, session_id: i64) -> rusqlite::Result<Vec<Todo>> {
    let sql = "SELECT body FROM entries WHERE session_id = ? AND role = 'card'
               AND iif(json_valid(body), body -> 'todos', NULL) IS NOT NULL ORDER BY id DESC LIMIT 1";
    Ok(match db.prepare_cached(sql)?.query_row([session_id], |row| Ok(row.get(0))).optional()? {
        Some(Ok(Json(Body::Card(Card::Todos(todos))))) => todos,
        _ => Vec::new(),
    })
}
