//! A page that grows with a command's output, as `--follow` does in a shell.

use super::{Dialog, Overlay};
use crate::command::registry::Verb;
use crate::command::{Action, Call};
use crate::tui::state::State;
use crate::tui::widgets::feed::{Content, Feed};
use crate::view::View;

const MOST_LINES: usize = 2000;

pub struct Followed {
    verb: &'static Verb,
    /// The call for what is not shown yet. `None` while it is on its way.
    next: Option<Call>,
    /// There was news meanwhile.
    is_behind: bool,
}

impl Dialog {
    /// A reader who has scrolled back keeps the old lines, so in a flood it is the new ones that are left out.
    fn add(&mut self, view: View) {
        let is_full = !self.body.is_following() && self.body.contents().count() > 5 * MOST_LINES;
        match view {
            View::Lines(parts) | View::Sections(parts) => parts.into_iter().for_each(|part| self.add(part)),
            View::Verbatim(_) if is_full => {}
            View::Verbatim(text) => {
                let latest = text.lines().skip(text.lines().count().saturating_sub(MOST_LINES));
                latest.for_each(|line| _ = self.body.push(Content::Line(View::Verbatim(line.into()))));
            }
            other => _ = self.body.push(Content::Line(other)),
        }
        self.body.keep_latest(MOST_LINES);
    }
}

impl State {
    pub(in crate::tui) fn open_followed(&mut self, title: &str, view: View, verb: &'static Verb, next: Call) {
        let mut dialog = Dialog::page(title, View::text(""));
        dialog.body = Feed::default();
        dialog.followed = Some(Followed { verb, next: Some(next), is_behind: false });
        dialog.add(view);
        self.open(dialog);
    }

    pub(in crate::tui) fn is_following(&self) -> bool {
        self.overlays.iter().any(|overlay| matches!(overlay, Overlay::Dialog(dialog) if dialog.followed.is_some()))
    }

    fn followed_page(&mut self) -> Option<&mut Dialog> {
        self.overlays.iter_mut().rev().find_map(|overlay| match overlay {
            Overlay::Dialog(dialog) if dialog.followed.is_some() => Some(&mut **dialog),
            _ => None,
        })
    }

    pub(in crate::tui) fn fetch_followed(&mut self) {
        let Some(followed) = self.followed_page().and_then(|page| page.followed.as_mut()) else { return };
        followed.is_behind = followed.next.is_none();
        let (verb, Some(call)) = (followed.verb, followed.next.take()) else { return };
        self.send(
            call.clone(),
            |output| (verb.present)(&output),
            move |state, presented| {
                let is_waiting =
                    |page: &&mut Dialog| page.followed.as_ref().is_some_and(|followed| followed.next.is_none());
                let Some(page) = state.followed_page().filter(is_waiting) else { return };
                let (view, action) = presented.unwrap_or_else(|error| (View::error(&error), None));
                page.add(view);
                let is_behind = page.followed.take().is_some_and(|followed| followed.is_behind);
                if let Some(Action::Follow { cursor }) = action {
                    page.followed = Some(Followed { verb, next: Some(call.after(&cursor)), is_behind: false });
                    if is_behind {
                        state.fetch_followed();
                    }
                }
            },
        );
    }
}
