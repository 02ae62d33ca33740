//! A running turn: its events become blocks of the transcript.

use std::time::Duration;

use super::Chat;
use crate::agent::TurnEvent;
use crate::approvals::{Request, Subject};
use crate::engine::Notify;
use crate::sessions::{Body, Card, Entry, Status};
use crate::text::fit;
use crate::tui::event::Effect;
use crate::tui::state::State;
use crate::tui::widgets::feed::{BlockId, Content, RunningTool};
use crate::view::units;

#[derive(Default)]
pub(super) struct Turn {
    pub started: Duration,
    pub questions: Vec<(u64, Request)>,
    pub is_stopping: bool,
    /// Why the request is being made again.
    pub retry: Option<String>,
    /// The blocks that are still growing.
    pub thought: Option<BlockId>,
    pub answer: Option<BlockId>,
    pub tools: Vec<(String, BlockId)>,
    /// The row of each subagent, by its key.
    pub subagents: Vec<(String, BlockId)>,
}

impl Turn {
    pub fn new(started: Duration) -> Self {
        Self { started, ..Self::default() }
    }
}

/// What a question needs of the user.
pub(super) fn need(request: &Request) -> &'static str {
    if matches!(request.subject, Subject::Choices(_)) { "Needs your answer" } else { "Needs your approval" }
}

impl Chat {
    fn apply(&mut self, event: TurnEvent, now: Duration) {
        // These also come with no turn around them.
        match event {
            TurnEvent::Process { process } => self.tasks.take_process(process),
            TurnEvent::Entry { entry } => {
                if let Body::Card(Card::Todos(todos)) = &entry.body {
                    self.tasks.todos = todos.clone();
                }
                self.settle(entry);
            }
            TurnEvent::Usage { totals } => self.standing.iter_mut().for_each(|standing| standing.totals = totals),
            event => self.apply_to_turn(event, now),
        }
    }

    fn apply_to_turn(&mut self, event: TurnEvent, now: Duration) {
        let (turn, feed) = (self.turn.get_or_insert_with(|| Turn::new(now)), &mut self.feed);
        match event {
            TurnEvent::Text { delta } => {
                if turn.answer.is_none()
                    && let Some(Content::Reasoning { streaming, .. }) = turn.thought.and_then(|id| feed.content_mut(id))
                {
                    *streaming = false;
                }
                let id = *turn
                    .answer
                    .get_or_insert_with(|| feed.push(Content::Answer { text: String::new(), streaming: true }));
                feed.grow(id, &delta);
                turn.retry = None;
            }
            TurnEvent::Reasoning { delta } => {
                let id = *turn
                    .thought
                    .get_or_insert_with(|| feed.push(Content::Reasoning { text: String::new(), streaming: true }));
                feed.grow(id, &delta);
                turn.retry = None;
            }
            TurnEvent::Retry { attempt, of, wait_ms, reason } => {
                [turn.thought.take(), turn.answer.take()].into_iter().flatten().for_each(|id| feed.settle(id, ""));
                turn.retry = Some(format!(
                    "Retry {attempt} of {of} after {}: {reason}",
                    units::elapsed(Duration::from_millis(wait_ms))
                ));
            }
            TurnEvent::ToolStarted { call_id, name, subject } => {
                turn.tools.push((
                    call_id,
                    feed.push(Content::Running(RunningTool { name, subject, started: now, tail: String::new() })),
                ));
            }
            TurnEvent::ToolOutput { call_id, tail } => {
                let block =
                    turn.tools.iter().find(|(id, _)| *id == call_id).and_then(|(_, block)| feed.content_mut(*block));
                if let Some(Content::Running(tool)) = block {
                    tool.tail = tail;
                }
            }
            TurnEvent::ApprovalAsked { id, request } => turn.questions.push((id, request)),
            TurnEvent::ApprovalClosed { id } => turn.questions.retain(|(open, _)| *open != id),
            TurnEvent::PlanApproved => self.standing.iter_mut().for_each(|standing| standing.session.planning = false),
            TurnEvent::Subagent { subagent } => self.show_subagent(subagent),
            TurnEvent::Entry { .. } | TurnEvent::Usage { .. } | TurnEvent::Process { .. } => {}
            TurnEvent::TurnStarted { session } => {
                self.tasks.forget_failures();
                self.standing.iter_mut().for_each(|standing| standing.session = session.clone())
            }
            TurnEvent::TurnEnded { session } => {
                // Left only when the store failed under the turn.
                for (_, id) in &turn.tools {
                    feed.content_mut(*id)
                        .into_iter()
                        .for_each(|row| *row = Content::Notice("A tool's outcome is unknown.".into()));
                }
                self.standing.iter_mut().for_each(|standing| standing.session = session.clone());
                self.turn = None;
            }
        }
    }

    /// A stored step takes the place of what was shown while it ran.
    fn settle(&mut self, entry: Entry) {
        self.count_as_shown(entry.id);
        let Some(turn) = &mut self.turn else { return self.append(entry) };
        turn.retry = None;
        let running = match &entry.body {
            Body::Tool(record) => turn.tools.extract_if(.., |(id, _)| *id == record.result.call_id).next(),
            _ => None,
        };
        match (entry.body, running) {
            (Body::Tool(record), Some((_, id))) => {
                self.feed.content_mut(id).into_iter().for_each(|row| *row = Content::Tool(record.clone().into()))
            }
            (Body::Assistant(mut answer), _) => {
                for (block, text) in
                    [(turn.thought.take(), &mut answer.reply.reasoning), (turn.answer.take(), &mut answer.reply.text)]
                {
                    block.inspect(|id| self.feed.settle(*id, &std::mem::take(text)));
                }
                self.append(Entry { body: Body::Assistant(answer), ..entry });
            }
            (body, _) => self.append(Entry { body, ..entry }),
        }
    }
}

impl State {
    pub(in crate::tui) fn turn_event(&mut self, key: &str, event: TurnEvent) {
        let (now, is_known) = (self.now, self.chat_mut(key).is_some());
        // A subagent's news is its row in the parent's chat.
        let is_subagent = self.parent_of(key).is_some();
        self.show_activity(key, &event);
        match &event {
            // A turn that a command started, such as `/agent`, may have questions too.
            TurnEvent::TurnStarted { .. } if !is_known => {
                self.parked.push(Chat::new(key.into(), self.looks.label.clone()))
            }
            TurnEvent::ApprovalClosed { .. } if self.chat_mut(key).is_none_or(|chat| chat.turn.is_none()) => return,
            TurnEvent::ApprovalAsked { request, .. } => self.call_attention(key, &need(request).to_lowercase()),
            _ if is_subagent => {}
            TurnEvent::TurnEnded { session } if session.status == Status::Failed => self.call_attention(key, "failed"),
            TurnEvent::TurnEnded { session } if session.status == Status::Done => self.call_attention(key, "is done"),
            _ => {}
        }
        let ending = match &event {
            TurnEvent::TurnEnded { session } => Some(session.status),
            _ => None,
        };
        let Some(chat) = self.chat_mut(key) else { return };
        chat.apply(event, now);
        if let Some(status) = ending {
            chat.is_unseen = !is_subagent;
            chat.has_stopped_short = status != Status::Done;
            self.advance(key);
            self.parked.retain(|chat| !is_subagent || chat.key != key || chat.is_busy() || !chat.queue.is_empty());
        }
    }

    /// For work that is out of sight.
    fn call_attention(&mut self, key: &str, news: &str) {
        let is_in_sight = key == self.root_chat().key && self.areas.chat.is_some();
        let title = self.chat_mut(key).and_then(|chat| Some(fit(&chat.session()?.title, 40).into_owned()));
        let message = format!("{} {news}", title.map_or("A chat".into(), |title| format!("“{title}”")));
        if !is_in_sight {
            self.say(&message);
        }
        if (!is_in_sight || self.window_is_hidden) && self.looks.settings.notify != Notify::Off {
            self.outbox.push(Effect::Notify(self.looks.settings.notify, message));
        }
    }
}
