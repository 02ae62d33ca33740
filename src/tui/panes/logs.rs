//! The Logs pane: the application log, the audit trail and errors, followed as they grow.

use jiff::tz::TimeZone;
use ratatui::layout::Rect;

use super::{Fetch, under_filter};
use crate::command::Call;
use crate::command::verbs::logs::{self, Excerpt, Tail};
use crate::logging::LogLevel;
use crate::tui::actions::LogFilter;
use crate::tui::canvas::{Canvas, row};
use crate::tui::state::{FeedId, Pane, State};
use crate::tui::view::dotted;
use crate::tui::widgets::Input;
use crate::tui::widgets::feed::{Content, Feed};
use crate::view::{Look, Role, Span};

const FIRST_LINES: u32 = 1000;
const MOST_LINES: usize = 10_000;

#[derive(Clone, Copy, Default, PartialEq)]
enum Source {
    #[default]
    Log,
    Audit,
    Errors,
}

#[derive(Clone, Default, PartialEq)]
struct Filter {
    source: Source,
    /// `None` shows every level.
    level: Option<LogLevel>,
    search: String,
}

#[derive(Default)]
pub struct Logs {
    pub query: Input,
    pub feed: Feed,
    filter: Filter,
    /// The filter that the feed answers, and how far it has read.
    shown: Option<(Filter, String)>,
    pub fetch: Fetch,
}

impl State {
    pub(in crate::tui) fn filter_logs(&mut self, what: LogFilter) {
        let Filter { source, level, .. } = &mut self.logs.filter;
        match what {
            LogFilter::Source => {
                *source = match source {
                    Source::Log => Source::Audit,
                    Source::Audit => Source::Errors,
                    Source::Errors => Source::Log,
                };
            }
            LogFilter::Level => {
                *source = Source::Log;
                *level = match level {
                    None => Some(LogLevel::Info),
                    Some(LogLevel::Info) => Some(LogLevel::Warn),
                    Some(LogLevel::Warn) => Some(LogLevel::Error),
                    Some(_) => None,
                };
            }
        }
        self.fetch_logs();
    }

    pub(super) fn fetch_logs(&mut self) {
        self.logs.filter.search = self.logs.query.text();
        let (filter, ticket) = (self.logs.filter.clone(), self.logs.fetch.begin());
        let after = self.logs.shown.clone().filter(|(shown, _)| *shown == filter).map(|(_, cursor)| cursor);
        let is_fresh = after.is_none();
        let tail =
            Tail { search: Some(filter.search.clone()), limit: is_fresh.then_some(FIRST_LINES), after, follow: false };
        let call = match filter.source {
            Source::Log => Call::new(&logs::Logs { level: filter.level, tail }),
            Source::Audit => Call::new(&logs::Audit { tail }),
            Source::Errors => Call::new(&logs::Errors { tail }),
        };
        let Some(call) = self.reported(call) else { return };
        let read = |excerpt: Excerpt| (excerpt.lines(&TimeZone::system()), excerpt.cursor);
        self.send(
            call,
            move |output| output.decode().map(read),
            move |Self { logs, .. }, excerpt| {
                let Some((lines, cursor)) = logs.fetch.end(ticket, excerpt) else { return };
                if is_fresh {
                    logs.feed = Feed::default();
                }
                lines.into_iter().for_each(|line| _ = logs.feed.push(Content::Line(line)));
                logs.feed.keep_latest(MOST_LINES);
                logs.shown = Some((filter, cursor));
            },
        );
    }

    pub(in crate::tui) fn draw_logs(&self, canvas: &mut Canvas, area: Rect) {
        let Logs { query, feed, filter, fetch, .. } = &self.logs;
        let tab = |(source, name)| match source == filter.source {
            true => Span::new(format!("[{name}]"), Look::from(Role::Text).bold()),
            false => Span::new(name, Role::Muted),
        };
        let title = dotted([(Source::Log, "Log"), (Source::Audit, "Audit"), (Source::Errors, "Errors")].map(tab));
        self.draw_filtered(canvas, Pane::Logs, area, &title, (query, "Filter"));
        let level = filter.level.filter(|_| filter.source == Source::Log).map(|level| format!("{level}+"));
        let follow = if feed.is_following() { "following" } else { "paused" };
        canvas.label(
            row(area, 0),
            &dotted(level.into_iter().chain([follow.into()]).map(|text| Span::new(text, Role::Muted))),
            true,
        );
        let advice = if filter.search.is_empty() {
            "Nothing yet. New lines appear as they are written."
        } else {
            "Nothing matches. Esc clears the filter."
        };
        if fetch.draw(canvas, under_filter(area), feed.is_empty().then_some(advice)) {
            self.draw_feed(canvas, FeedId::Pane(Pane::Logs), feed);
        }
    }
}
