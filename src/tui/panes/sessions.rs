//! The Sessions pane: a list that is searched as you type, and a preview.

use ratatui::layout::Rect;

use super::{Fetch, under_filter};
use crate::command::verbs::sessions::{List, Search, Show};
use crate::sessions::{Session, Status};
use crate::text::count;
use crate::tui::canvas::{Canvas, indented};
use crate::tui::layout::split_off;
use crate::tui::state::{FeedId, Pane, State};
use crate::tui::view::dotted;
use crate::tui::widgets::feed::{Content, Feed};
use crate::tui::widgets::list::{self, Item};
use crate::tui::widgets::{Input, Motion};
use crate::view::{Role, Span, units};

const PAGE: usize = 100;
const PREVIEW_ENTRIES: u32 = 40;
/// The index cannot serve shorter words, and a scan of every message is too slow to repeat at each key.
const SHORTEST_TEXT_SEARCH: usize = 3;

#[derive(Default)]
pub struct Sessions {
    pub query: Input,
    pub preview: Feed,
    /// Each session, and the text in it that matched.
    rows: Vec<(Session, String)>,
    chosen: usize,
    /// The session to choose when the list next comes.
    pub start_at: Option<String>,
    /// The query that `rows` answer.
    answered: String,
    further_pages: usize,
    pub fetch: Fetch,
    previewed: Option<Session>,
}

impl Sessions {
    pub fn selected(&self) -> Option<&Session> {
        self.rows.get(self.chosen).map(|(session, _)| session)
    }

    pub fn all(&self) -> impl Iterator<Item = &Session> {
        self.rows.iter().map(|(session, _)| session)
    }

    pub fn is_asked_for(&self) -> bool {
        self.fetch.ticket > 0
    }

    fn limit(&self) -> usize {
        PAGE * (self.further_pages + 1)
    }

    /// The choice stays on its session, so that a list which changes under a key cannot redirect it.
    fn take(&mut self, query: String, rows: Vec<(Session, String)>) {
        let start_at = self.start_at.take().inspect(|_| self.chosen = 0);
        let chosen = start_at.or_else(|| self.selected().map(|session| session.key.clone()));
        let kept = rows.iter().position(|(session, _)| Some(&session.key) == chosen.as_ref());
        self.chosen =
            if query == self.answered { kept.unwrap_or(self.chosen.min(rows.len().saturating_sub(1))) } else { 0 };
        (self.answered, self.rows) = (query, rows);
    }
}

/// The list and the preview: side by side, one over the other, or with no room for the preview.
pub fn split(area: Rect) -> (Rect, Rect) {
    match area {
        Rect { width: 100.., .. } => {
            (Rect { width: area.width / 2, ..area }, indented(area, (area.width / 2 + 1).into()))
        }
        Rect { height: 18.., .. } => split_off(area, area.height / 2),
        _ => (area, Rect::default()),
    }
}

impl State {
    /// Titles that match come first, then sessions that hold the words somewhere.
    pub(super) fn fetch_sessions(&mut self) {
        let (query, limit) = (self.sessions.query.text().trim().to_owned(), Some(self.sessions.limit()));
        let ticket = self.sessions.fetch.begin();
        let search = Some(query.clone()).filter(|query| !query.is_empty());
        self.call(&List { search, limit, ..List::default() }, move |state, listed| {
            let Some(listed) = state.sessions.fetch.end(ticket, listed) else { return };
            let mut rows: Vec<_> = listed.sessions.into_iter().map(|session| (session, String::new())).collect();
            if query.split(' ').all(|word| word.len() < SHORTEST_TEXT_SEARCH) {
                return state.take_sessions(query, rows);
            }
            state.call(&Search { words: vec![query.clone()], limit }, move |state, found| {
                let Some(mut found) = state.sessions.fetch.end(ticket, found) else { return };
                found.sessions.retain(|hit| rows.iter().all(|(session, _)| session.key != hit.session.key));
                rows.extend(found.sessions.into_iter().map(|hit| (hit.session, hit.snippet)));
                state.take_sessions(query, rows);
            });
        });
    }

    fn take_sessions(&mut self, query: String, rows: Vec<(Session, String)>) {
        self.sessions.take(query, rows);
        self.fetch_preview();
        if self.composer.input.around_caret().0.starts_with('/') && self.composer.completion.is_none() {
            self.offer_completion();
        }
    }

    fn fetch_preview(&mut self) {
        let selected = self.sessions.selected().cloned();
        if std::mem::replace(&mut self.sessions.previewed, selected.clone()) == selected {
            return;
        }
        let Some(session) = selected else { return self.sessions.preview = Feed::default() };
        self.call(
            &Show { session: session.key.clone(), limit: Some(PREVIEW_ENTRIES), before: None },
            move |state, shown| {
                if state.sessions.previewed == Some(session) {
                    state.sessions.preview = Feed::default();
                    let contents = shown.map(|shown| shown.messages.into_iter().flat_map(Content::of_entry).collect());
                    state
                        .sessions
                        .preview
                        .prepend(contents.unwrap_or_else(|error| vec![Content::Failure(error)]).into_iter());
                }
            },
        );
    }

    pub(in crate::tui) fn move_in_sessions(&mut self, motion: Motion) {
        let sessions = &mut self.sessions;
        sessions.chosen = list::moved(sessions.chosen, sessions.rows.len(), motion).unwrap_or(sessions.chosen);
        if sessions.rows.len() >= sessions.limit() && sessions.chosen + PAGE / 2 > sessions.rows.len() {
            sessions.further_pages += 1;
            self.fetch_sessions();
        }
        self.fetch_preview();
    }

    pub(in crate::tui) fn click_session(&mut self, index: usize, opens: bool) {
        // The list may have moved under the first click of two.
        match opens {
            true => self.run_binding("sessions resume {selected}"),
            false => self.sessions.chosen = index,
        }
        self.fetch_preview();
    }

    pub(in crate::tui) fn draw_sessions(&self, canvas: &mut Canvas, area: Rect) {
        let (sessions, (listing, preview)) = (&self.sessions, split(area));
        let more = if sessions.rows.len() >= sessions.limit() { "+" } else { "" };
        let title = dotted([
            Span::new("Sessions", Role::Text),
            Span::new(format!("{}{more}", sessions.rows.len()), Role::Muted),
        ]);
        self.draw_filtered(canvas, Pane::Sessions, listing, &title, (&sessions.query, "Search titles and messages"));
        let advice = if sessions.answered.is_empty() {
            "No sessions yet. Each chat is kept here from its first message."
        } else {
            "Nothing matches. Esc clears the search."
        };
        if sessions.fetch.draw(canvas, under_filter(listing), sessions.rows.is_empty().then_some(advice)) {
            let item = |(session, snippet): &(Session, String)| Item {
                aside: self.session_state(session),
                ..Item::new(&session.title, snippet)
            };
            let items: Vec<_> = sessions.rows.iter().map(item).collect();
            list::draw(
                canvas,
                under_filter(listing),
                &items.iter().collect::<Vec<_>>(),
                sessions.chosen,
                Some(Pane::Sessions),
            );
        }
        let about = sessions.selected().into_iter().flat_map(|session| {
            let folder = session.workspace.file_name().map(|name| name.to_string_lossy().into_owned());
            [Some(count(session.message_count as usize, "message")), session.model.clone(), folder]
        });
        let about = dotted(about.flatten().map(|text| Span::new(crate::text::one_line(&text), Role::Muted)));
        canvas.panel(preview, &about, Role::Border);
        self.draw_feed(canvas, FeedId::Pane(Pane::Sessions), &sessions.preview);
    }

    fn session_state(&self, session: &Session) -> Vec<Span> {
        let chat = self.parked.iter().chain([&self.chat]).find(|chat| chat.key == session.key);
        let (state, role) = match session.status {
            _ if chat.is_some_and(|chat| chat.question().is_some()) => ("● needs approval", Role::Warning),
            Status::Running => ("● running", Role::Accent),
            Status::Failed => ("× failed", Role::Danger),
            Status::Interrupted => ("⊘ interrupted", Role::Muted),
            Status::Done if chat.is_some_and(|chat| chat.is_unseen) => ("• done", Role::Success),
            Status::Done if session.key == self.chat.key => ("open", Role::Muted),
            Status::Done => ("", Role::Muted),
        };
        vec![
            Span::new(state, role),
            Span::new(format!(" {:>7}", units::ago(session.updated_at, self.time)), Role::Faint),
        ]
    }
}
