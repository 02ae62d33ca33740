//! What a block holds, and how each kind looks.

use std::time::Duration;

use crate::command::verbs::sessions::{status_mark, subagent_mark};
use crate::error::{Code, Error};
use crate::provider::ToolStatus;
use crate::sessions::{Body, Card, Entry, Prompt, Subagent, ToolRecord};
use crate::text::{count, fit, head, one_line, plain, tail};
use crate::tui::widgets::spinner;
use crate::view::{Look, Page, Role, Row, Span, View, columns, diff_rows, units, wrap, wrap_exact};

/// How much of a block shows while it is folded.
const FOLDED_MESSAGE: usize = 12;
const FOLDED_DIFF: usize = 16;
const FOLDED_OUTPUT: usize = 5;
const FOLDED_THOUGHT: usize = 3;
const WIDEST_PROSE: usize = 120;

pub enum Content {
    User {
        entry_id: i64,
        text: String,
        files: Vec<String>,
    },
    Answer {
        text: String,
        streaming: bool,
    },
    Reasoning {
        text: String,
        streaming: bool,
    },
    Running(RunningTool),
    Tool(Box<ToolRecord>),
    /// Under the call that started it.
    Subagent(Subagent),
    Notice(String),
    /// What the model was told in place of the earlier messages, folded under a notice.
    Summary {
        notice: String,
        text: String,
    },
    Failure(Error),
    /// A command that was typed in the chat, and its output.
    Card {
        title: String,
        view: View,
    },
    Artifact(View),
    Plain(View),
    /// One of many lines with no space between them.
    Line(View),
}

pub struct RunningTool {
    pub name: String,
    pub subject: String,
    pub started: Duration,
    /// The latest output.
    pub tail: String,
}

impl Content {
    pub fn of_entry(entry: Entry) -> Vec<Self> {
        match entry.body {
            Body::User(Prompt { ref text, .. }) if let Some(ours) = text.strip_prefix(Prompt::OURS) => {
                vec![Self::Notice(ours.into())]
            }
            Body::User(prompt) => {
                let files = prompt.attachments.into_iter().map(|attachment| attachment.name).collect();
                vec![Self::User { entry_id: entry.id, text: prompt.text, files }]
            }
            Body::Assistant(answer) => {
                let (thought, text) = (answer.reply.reasoning, answer.reply.text);
                let thought = (!thought.is_empty()).then_some(Self::Reasoning { text: thought, streaming: false });
                thought
                    .into_iter()
                    .chain((!text.is_empty()).then_some(Self::Answer { text, streaming: false }))
                    .collect()
            }
            Body::Tool(mut record) => {
                let subagents = std::mem::take(&mut record.subagents).into_iter().map(Self::Subagent);
                [Self::Tool(record.into())].into_iter().chain(subagents).collect()
            }
            // The to-do list has a place of its own.
            Body::Card(Card::Todos(_)) => Vec::new(),
            Body::Card(card) => vec![Self::Artifact(card.view())],
            Body::Notice { message } => vec![Self::Notice(message)],
            Body::Failure(error) => vec![Self::Failure(error)],
            Body::Compaction(compaction) => {
                vec![Self::Summary { notice: compaction.notice(), text: compaction.summary }]
            }
        }
    }

    /// A command's output, for showing under a summary that has its exit code already.
    pub fn without_exit_code(output: &str) -> &str {
        let output = output.trim_end();
        output.strip_prefix("exit_code=").map_or(output, |rest| rest.split_once('\n').map_or("", |(_, rest)| rest))
    }

    pub(super) fn indent(&self) -> usize {
        if matches!(self, Self::User { .. } | Self::Plain(_) | Self::Line(_) | Self::Card { .. }) { 0 } else { 2 }
    }

    /// Two such blocks need no blank row between them.
    pub(super) fn hugs(&self) -> bool {
        matches!(self, Self::Running(_) | Self::Tool(_) | Self::Subagent(_) | Self::Line(_))
    }

    /// A block that grows past this many rows gets a blank row after it all the same.
    pub(super) fn usual_rows(&self) -> usize {
        if matches!(self, Self::Line(_)) { usize::MAX } else { 1 }
    }

    pub(super) fn folds(&self) -> bool {
        matches!(self, Self::User { .. } | Self::Reasoning { .. } | Self::Summary { .. } | Self::Tool(_))
    }

    pub(super) fn markdown(&self) -> Option<&str> {
        match self {
            Self::Answer { text, .. } | Self::Plain(View::Markdown(text)) => Some(text),
            _ => None,
        }
    }

    /// Whether `word`, in lower case, can be in this block. It spares a search from laying out the others.
    pub(super) fn may_hold(&self, word: &str) -> bool {
        let holds = |text: &str| text.to_lowercase().contains(word);
        match self {
            Self::User { text, .. } | Self::Answer { text, .. } | Self::Reasoning { text, .. } | Self::Notice(text) => {
                holds(text)
            }
            Self::Tool(tool) => [&tool.name, &tool.subject, &tool.summary, &tool.result.output]
                .into_iter()
                .chain(&tool.diff)
                .any(|text| holds(text)),
            _ => true,
        }
    }

    pub(super) fn rows(&self, width: usize, expanded: bool, now: Duration) -> Vec<Row> {
        let prose = width.min(WIDEST_PROSE);
        let limit = |rows| if expanded { usize::MAX } else { rows };
        match self {
            Self::User { text, files, .. } => message_rows(text, files, prose, limit(FOLDED_MESSAGE)),
            Self::Answer { text, .. } => View::Markdown(text.clone()).rows(Page { width, wraps: true }),
            Self::Reasoning { text, streaming } => thought_rows(text, *streaming, prose, expanded),
            Self::Running(tool) => {
                let elapsed = now.saturating_sub(tool.started);
                let heading =
                    tool_heading(Span::new(spinner(now), Role::Accent), &tool.name, &tool.subject, "", elapsed, width);
                [heading].into_iter().chain(last_lines(&tool.tail, width)).collect()
            }
            Self::Tool(record) => tool_rows(record, width, expanded),
            Self::Subagent(Subagent { title, status, summary, .. }) => {
                let row = tool_heading(
                    subagent_mark(*status),
                    "agent",
                    title,
                    summary,
                    Duration::ZERO,
                    width.saturating_sub(2),
                );
                vec![row.prefixed(Span::padding(2))]
            }
            Self::Summary { notice, text } => {
                let mark = Span::decoration(if expanded { "▾ " } else { "▸ " }, Role::Muted);
                let text =
                    if expanded { wrap(&[Span::new(text, Role::Muted)], prose.saturating_sub(2)) } else { Vec::new() };
                hanging(mark, &[Span::new(notice, Role::Muted)], prose)
                    .into_iter()
                    .chain(guttered("  ", text))
                    .collect()
            }
            Self::Notice(message) => {
                hanging(Span::decoration("! ", Role::Warning), &[Span::new(message, Role::Muted)], prose)
            }
            Self::Failure(error) if error.code == Code::Interrupted => {
                hanging(Span::decoration("⊘ ", Role::Warning), &[Span::new("Interrupted", Role::Muted)], prose)
            }
            Self::Failure(error) => {
                let hint = error.hint.iter().map(|hint| Span::new(format!("\n{hint}"), Role::Muted));
                let spans: Vec<_> = [Span::new(&error.message, Role::Danger)].into_iter().chain(hint).collect();
                hanging(Span::decoration("× ", Role::Danger), &spans, prose)
            }
            Self::Card { title, view } => {
                let title = hanging(Span::decoration("› ", Role::Accent), &[Span::new(title, Role::Muted)], width);
                title
                    .into_iter()
                    .chain(guttered("  ", view.rows(Page { width: width.saturating_sub(2), wraps: true })))
                    .collect()
            }
            Self::Artifact(view) | Self::Plain(view) | Self::Line(view) => view.rows(Page { width, wraps: true }),
        }
    }
}

/// Wrapped text with a mark before its first row.
pub fn hanging(mark: Span, spans: &[Span], width: usize) -> Vec<Row> {
    let mut mark = Some(mark);
    wrap(spans, width.saturating_sub(2))
        .into_iter()
        .map(|row| row.prefixed(mark.take().unwrap_or(Span::padding(2))))
        .collect()
}

fn guttered(gutter: &'static str, rows: Vec<Row>) -> impl Iterator<Item = Row> {
    rows.into_iter().map(move |row| row.prefixed(Span::decoration(gutter, Role::Faint)))
}

/// Cuts `rows` down to `limit` and says so, unless that would save next to nothing.
fn folded(mut rows: Vec<Row>, limit: usize) -> Vec<Row> {
    if rows.len() > limit.saturating_add(2) {
        rows.truncate(limit);
        rows.last_mut().into_iter().for_each(|row| row.joins_next = None);
        rows.push(vec![Span::decoration("… more", Role::Faint)].into());
    }
    rows
}

fn message_rows(text: &str, files: &[String], width: usize, limit: usize) -> Vec<Row> {
    // Enough for the rows that show, so that a pasted log is not laid out whole.
    let shown = head(text, limit.saturating_add(4).saturating_mul(WIDEST_PROSE * 8));
    let mut rows = folded(wrap(&[Span::new(shown.trim_end(), Look::default().bold())], width.saturating_sub(2)), limit);
    rows.extend(
        files
            .iter()
            .flat_map(|name| wrap(&[Span::decoration(format!("+ {name}"), Role::Muted)], width.saturating_sub(2))),
    );
    rows.into_iter().map(|row| row.prefixed(Span::decoration("▌ ", Role::Accent))).collect()
}

fn thought_rows(text: &str, streaming: bool, width: usize, expanded: bool) -> Vec<Row> {
    let text = text.trim();
    if text.is_empty() {
        return Vec::new();
    }
    let look = Look { italic: true, ..Role::Muted.into() };
    let wrapped = |text| wrap(&[Span::new(text, look)], width.saturating_sub(2));
    let (title, mut rows) = match (expanded, streaming) {
        (true, _) => ("▾ Thought".into(), wrapped(text)),
        // From the start of a line, so that the rows do not shift as text is added.
        (false, true) => (
            "▸ Thinking".into(),
            wrapped(
                tail(text, 4000)
                    .split_once('\n')
                    .filter(|_| text.len() > 4000)
                    .map_or(tail(text, 4000), |(_, rest)| rest),
            ),
        ),
        (false, false) => (format!("▸ Thought · {}", count(text.split_whitespace().count(), "word")), Vec::new()),
    };
    if !expanded {
        rows.drain(..rows.len().saturating_sub(FOLDED_THOUGHT));
    }
    [vec![Span::decoration(title, Role::Muted)].into()].into_iter().chain(guttered("  ", rows)).collect()
}

/// `✓ edit   src/lib.rs · +2 -1        0.1s`
fn tool_heading(mark: Span, name: &str, subject: &str, summary: &str, took: Duration, width: usize) -> Row {
    let name = match name {
        "read_file" | "write_file" | "edit_file" | "list_dir" | "glob_search" | "grep_search" => {
            name.split('_').next().unwrap_or(name)
        }
        "exec_command" => "run",
        "sessions_spawn" => "start",
        "ask_user" => "ask",
        "exit_plan_mode" => "plan",
        "execute_code" => "python",
        "background_process" => "start",
        "publish_artifact" => "share",
        other => other,
    };
    let name = format!(" {:5} ", fit(&one_line(name), 24));
    let time = if took >= Duration::from_millis(100) { format!("  {}", units::elapsed(took)) } else { String::new() };
    let room = width.saturating_sub(1 + columns(&name) + columns(&time));
    let (whole_subject, summary) =
        (one_line(subject), if summary.is_empty() { String::new() } else { format!(" · {}", one_line(summary)) });
    let summary = fit(&summary, room.saturating_sub(columns(&whole_subject).min(room / 2))).into_owned();
    let shown = fit(&whole_subject, room.saturating_sub(columns(&summary))).into_owned();
    let spare = room.saturating_sub(columns(&shown) + columns(&summary));
    // A subject that was cut or put on one line still copies as it was.
    let subject = if shown == subject {
        Span::new(shown, Role::Text)
    } else {
        Span::new(shown, Role::Text).copied_as(plain(subject))
    };
    let mut spans = vec![
        Span::decoration(mark.text, mark.look),
        Span::decoration(name, Role::Muted),
        subject,
        Span::decoration(summary, Role::Muted),
    ];
    spans.extend(
        [Span::padding(spare), Span::decoration(time.clone(), Role::Faint)].into_iter().filter(|_| !time.is_empty()),
    );
    spans.into()
}

fn tool_rows(record: &ToolRecord, width: usize, expanded: bool) -> Vec<Row> {
    let took = Duration::from_millis(record.duration_ms);
    if record.name == "exit_plan_mode" {
        let heading = tool_heading(status_mark(record.result.status), &record.name, &record.summary, "", took, width);
        let plan = View::Markdown(record.subject.clone()).rows(Page { width: width.saturating_sub(2), wraps: true });
        return [heading]
            .into_iter()
            .chain(guttered("  ", folded(plan, if expanded { usize::MAX } else { FOLDED_MESSAGE })))
            .collect();
    }
    let mut rows = vec![tool_heading(
        status_mark(record.result.status),
        &record.name,
        &record.subject,
        &record.summary,
        took,
        width,
    )];
    let output = Content::without_exit_code(&record.result.output);
    let exact = |text: &str, role| wrap_exact(&[Span::new(plain(text), role)], width.saturating_sub(4));
    if expanded && rows.iter().any(|heading| !heading.text().contains(&record.subject)) {
        rows.extend(guttered("    ", exact(&record.subject, Role::Text)));
    }
    match &record.diff {
        Some(diff) if expanded => rows.extend(guttered("  ", diff_rows(diff, width.saturating_sub(2)))),
        Some(diff) => {
            rows.extend(guttered("  ", folded(diff_rows(head(diff, 16_000), width.saturating_sub(2)), FOLDED_DIFF)))
        }
        None if expanded && !output.is_empty() => rows.extend(guttered("  │ ", exact(output, Role::Muted))),
        None if record.result.status != ToolStatus::Ok
            && matches!(record.name.as_str(), "exec_command" | "execute_code" | "background_process") =>
        {
            rows.extend(last_lines(output, width))
        }
        None => {}
    }
    rows
}

/// The end of a command's output, where its result is.
fn last_lines(output: &str, width: usize) -> Vec<Row> {
    let text = plain(tail(output, 2000));
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines.get(lines.len().saturating_sub(FOLDED_OUTPUT)..).unwrap_or_default().join("\n");
    let mut rows =
        if last.is_empty() { Vec::new() } else { wrap(&[Span::new(last, Role::Muted)], width.saturating_sub(4)) };
    rows.drain(..rows.len().saturating_sub(FOLDED_OUTPUT));
    guttered("  │ ", rows).collect()
}
