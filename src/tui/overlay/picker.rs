//! A fuzzy list to choose from.

use std::rc::Rc;

use ratatui::layout::Rect;

use super::{Overlay, Run};
use crate::tui::canvas::{Canvas, below};
use crate::tui::state::State;
use crate::tui::widgets::list::{self, Item, fuzzy};
use crate::tui::widgets::{Input, Motion};
use crate::view::{Role, Span};

const MOST_ROWS: usize = 14;

/// Takes a row's label, or what was typed.
pub(super) type WithText = Rc<dyn Fn(&mut State, &str)>;

#[derive(Default)]
pub struct Picker {
    pub query: Input,
    /// An index into `matches`.
    pub chosen: usize,
    title: String,
    entries: Vec<(Item, Run)>,
    matches: Vec<usize>,
    is_step: bool,
    /// Said while there are no entries.
    when_empty: &'static str,
    /// Takes what was typed when no row matches it.
    pub typed: Option<WithText>,
    /// The second thing that can be done with a row.
    pub options: Option<WithText>,
    /// Shows the effect of the chosen row, and with `None` takes that back.
    pub(super) preview: Option<fn(&mut State, Option<&str>)>,
}

impl From<Picker> for Overlay {
    fn from(picker: Picker) -> Self {
        Self::Picker(picker.into())
    }
}

impl Picker {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), when_empty: "There is nothing here yet.", ..Self::default() }
    }

    /// One that stays under whatever its choice opens, as a step to go back to.
    pub fn step(title: &str, when_empty: &'static str) -> Self {
        Self { is_step: true, when_empty, ..Self::new(title) }
    }

    pub fn add(&mut self, item: Item, run: impl Fn(&mut State) + 'static) {
        self.matches.push(self.entries.len());
        self.entries.push((item, Rc::new(run)));
    }

    pub fn previewing(self, preview: fn(&mut State, Option<&str>)) -> Self {
        Self { preview: Some(preview), ..self }
    }

    pub fn starting_at(self, chosen: usize) -> Self {
        Self { chosen, ..self }
    }

    pub fn searching(mut self, text: &str) -> Self {
        if !text.is_empty() {
            self.query.set(text);
            self.search();
        }
        self
    }

    pub fn is_titled(&self, title: &str) -> bool {
        self.title == title
    }

    pub fn labelled(&self, label: &str) -> Option<Run> {
        self.entries.iter().find(|(item, _)| item.label == label).map(|(_, run)| run.clone())
    }

    pub(super) fn has_options(&self) -> bool {
        self.options.is_some()
    }

    /// Labels match fuzzily, and after them come the rows whose detail holds the text as typed.
    pub(super) fn search(&mut self) {
        let query = self.query.text().to_lowercase();
        let mut matches = fuzzy(&query, self.entries.iter().map(|(item, _)| item.label.as_str()));
        let by_detail =
            self.entries.iter().enumerate().filter(|(_, (item, _))| item.detail.to_lowercase().contains(&query));
        let by_detail: Vec<_> =
            by_detail.map(|(index, _)| index).filter(|index| !query.is_empty() && !matches.contains(index)).collect();
        matches.extend(by_detail);
        (self.matches, self.chosen) = (matches, 0);
    }

    fn entry(&self) -> Option<&(Item, Run)> {
        self.entries.get(*self.matches.get(self.chosen)?)
    }

    pub(super) fn go(&mut self, motion: Motion) {
        match list::moved(self.chosen, self.matches.len(), motion) {
            Some(chosen) => self.chosen = chosen,
            None => _ = self.query.go(motion),
        }
    }

    /// It does not change with the search, so the box holds still.
    pub(super) fn height(&self) -> usize {
        self.entries.len().clamp(1, MOST_ROWS) + 4
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let inside = canvas.panel(area, &[Span::new(crate::text::one_line(&self.title), Role::Text)], Role::Focus);
        let field = canvas.spans(inside, &[Span::new("› ", Role::Accent)]);
        self.query.draw(canvas, field, "Type to search", true);
        let items: Vec<_> =
            self.matches.iter().filter_map(|index| self.entries.get(*index)).map(|(item, _)| item).collect();
        let advice = match () {
            () if !items.is_empty() => return list::draw(canvas, below(inside, 2), &items, self.chosen, None),
            () if self.typed.is_some() && !self.query.is_empty() => "Enter takes it as typed.",
            () if self.entries.is_empty() => self.when_empty,
            () => "Nothing matches.",
        };
        canvas.text(below(inside, 2), advice, Role::Muted);
    }
}

impl State {
    pub(super) fn pick(&mut self, wants_options: bool) {
        let Some(Overlay::Picker(picker)) = self.overlays.last() else { return };
        let with = |take: &WithText, text: String| -> Run {
            let take = take.clone();
            Rc::new(move |state| take(state, &text))
        };
        let run = match (picker.entry(), &picker.options, &picker.typed) {
            (Some((item, _)), Some(options), _) if wants_options => with(options, item.label.clone()),
            (Some((_, run)), ..) => run.clone(),
            (None, _, Some(typed)) if !picker.query.is_empty() && !wants_options => with(typed, picker.query.text()),
            _ => return,
        };
        if !picker.is_step {
            self.overlays.pop();
        }
        run(self);
    }

    pub(super) fn preview_choice(&mut self) {
        if let Some(Overlay::Picker(picker)) = self.overlays.last()
            && let Some(preview) = picker.preview
        {
            preview(self, picker.entry().map(|(item, _)| item.label.clone()).as_deref());
        }
    }
}
