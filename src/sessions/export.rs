//! A transcript as Markdown.

use super::{Body, Content, Entry, Session};
use crate::text::{one_line, plain};
use crate::view::Page;

pub fn markdown(session: &Session, entries: &[Entry]) -> String {
    let about =
        format!("`{}` · {} · {}", session.key, session.workspace.display(), session.created_at.strftime("%F %R UTC"));
    format!("# {}\n\n{about}\n\n{}", session.title, transcript(entries))
}

pub fn transcript(entries: &[Entry]) -> String {
    let mut blocks = Vec::new();
    for entry in entries {
        match &entry.body {
            Body::User(prompt) => {
                blocks.extend(["## You".into(), prompt.text.clone()]);
                for attachment in &prompt.attachments {
                    blocks.push(format!("Attached: {}", one_line(&attachment.name)));
                    if let Content::Text(text) = &attachment.content {
                        blocks.push(fenced("", text));
                    }
                }
            }
            Body::Assistant(answer) => {
                let reply = &answer.reply;
                blocks.push(format!(
                    "## Assistant ({}{})",
                    answer.model,
                    if answer.partial { ", cut short" } else { "" }
                ));
                blocks.extend([quoted(&reply.reasoning), reply.text.clone()]);
                for call in &reply.calls {
                    blocks.extend([format!("**Call: {}**", one_line(&call.name)), fenced("json", &call.arguments)]);
                }
            }
            Body::Tool(record) => {
                blocks.push(format!("**Result of {}: {}**", one_line(&record.name), record.result.status));
                blocks.push(fenced("", &record.result.output));
                blocks.extend(record.diff.iter().map(|diff| fenced("diff", diff)));
            }
            Body::Card(card) => {
                let rows = card.view().rows(Page { width: 80, wraps: false });
                blocks.push(fenced("", &rows.iter().map(|row| row.text() + "\n").collect::<String>()));
            }
            Body::Notice { message } => blocks.push(quoted(message)),
            Body::Compaction(compaction) => blocks.extend([quoted(&compaction.notice()), quoted(&compaction.summary)]),
            Body::Failure(error) => blocks.push(quoted(&format!("Stopped: {error}"))),
        }
    }
    blocks.retain(|block| !block.trim().is_empty());
    plain(&(blocks.join("\n\n") + "\n")).into_owned()
}

/// A code block whose fence is longer than any run of backticks inside it.
fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn quoted(text: &str) -> String {
    text.trim().lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}
