//! Draws the Chat pane.

use ratatui::layout::{Margin, Rect};

use super::Chat;
use crate::approvals::Mode;
use crate::command::verbs::chat::Standing;
use crate::sandbox::Posture;
use crate::text::{fit, head, one_line};
use crate::tui::canvas::{Canvas, Hit, below, indented, row};
use crate::tui::layout::{ChatAreas, TasksArea, split_off, typing_area};
use crate::tui::state::{FeedId, Pane, State};
use crate::tui::view::dotted;
use crate::tui::widgets::{list, spinner};
use crate::view::{Look, Role, Span, columns};

const MOST_OFFERS_SHOWN: usize = 8;
const WIDEST_OFFERS: u16 = 90;
const WORDMARK: [&str; 3] =
    ["╭─╮ ╭─╴ ╭─╴ ╭╮╷ ╶┬╴ ╭─╮ ╭─╴", "├─┤ │╶╮ ├─╴ │││  │  │ │ ╰─╮", "╵ ╵ ╰─╯ ╰─╴ ╵╰╯  ╵  ╰─╯ ╶─╯"];

impl State {
    pub(in crate::tui) fn draw_chat(&self, canvas: &mut Canvas, areas: ChatAreas) {
        self.draw_feed(canvas, FeedId::Pane(Pane::Chat), &self.chat.feed);
        if let Some(standing) = self
            .chat
            .standing
            .as_ref()
            .filter(|_| self.chat.is_loaded && self.chat.feed.is_empty() && self.chat.turn.is_none())
        {
            self.draw_welcome(canvas, areas.feed, standing);
        }
        match areas.tasks {
            TasksArea::Beside(area) => self.chat.tasks.draw_panels(canvas, area),
            TasksArea::Above(area) => self.chat.tasks.draw_rows(canvas, area),
        }
        let waiting = self.waiting_rows();
        for (index, (mark, text)) in
            waiting.iter().skip(waiting.len().saturating_sub(areas.waiting.height.into())).enumerate()
        {
            let rest =
                canvas.spans(row(areas.waiting.inner(Margin::new(2, 0)), index), &[Span::new(*mark, Role::Accent)]);
            canvas.text(rest, text, Role::Muted);
        }
        self.draw_composer(canvas, areas.composer);
        if let Some(completion) = self.composer.completion.as_ref().filter(|_| self.has_keyboard(Pane::Chat)) {
            let (above, _) = split_off(areas.whole, areas.composer.height);
            let (_, popup) = split_off(above, completion.offers.len().min(MOST_OFFERS_SHOWN) as u16 + 2);
            let inside = canvas.panel(Rect { width: popup.width.min(WIDEST_OFFERS), ..popup }, &[], Role::Border);
            let items: Vec<_> = completion.offers.iter().map(|(item, _)| item).collect();
            list::draw(canvas, inside, &items, completion.chosen, Some(Pane::Chat));
        }
    }

    /// What has been typed or attached, and has not reached the model yet.
    pub(in crate::tui) fn waiting_rows(&self) -> Vec<(&'static str, String)> {
        let steering = self.chat.steering.iter().map(|text| ("↳ steering  ", head(text, 1000).into()));
        let queued = self.chat.queue.iter().map(|message| ("↳ queued  ", head(&message.text, 1000).into()));
        let files = self.composer.files.iter().map(|path| ("+ ", path.display().to_string()));
        steering.chain(queued).chain(files).collect()
    }

    fn draw_composer(&self, canvas: &mut Canvas, area: Rect) {
        let (chat, composer) = (&self.chat, &self.composer);
        let activity = activity(chat).map(|(activity, role)| {
            let mark = if chat.is_working() { spinner(self.now) } else { "●" };
            let seconds = chat
                .turn
                .as_ref()
                .filter(|_| chat.is_working())
                .map(|turn| self.now.saturating_sub(turn.started).as_secs());
            let time = seconds.filter(|seconds| *seconds > 0).map(|seconds| format!(" {seconds}s")).unwrap_or_default();
            vec![Span::new(format!("{mark} {}", one_line(activity)), role), Span::new(time, Role::Muted)]
        });
        let shell = || vec![Span::new("Runs on this machine, outside the sandbox", Role::Warning)];
        let activity = composer.is_shell.then(shell).or(activity);
        let inside = canvas.panel(area, &activity.unwrap_or_default(), self.border(Pane::Chat));
        canvas.spans(inside, &[Span::new(if composer.is_normal { "▪" } else { "›" }, Role::Accent)]);
        let placeholder = match () {
            () if !chat.queue.is_empty() => "Press up to edit what is queued",
            () if chat.turn.is_some() => "Type to steer the turn",
            () => "Ask anything; / for commands, @ for files, ! for a shell",
        };
        composer.input.draw(canvas, typing_area(area), placeholder, self.has_keyboard(Pane::Chat));
        if chat.feed.overflow().1 && !chat.feed.is_following() {
            canvas.label(row(area, 0), &[Span::new("↓ more below", Role::Accent)], true);
            canvas.hit(
                indented(row(area, 0), usize::from(area.width).saturating_sub(16)),
                Hit::Command("scroll bottom".into()),
            );
        }
        if let Some(standing) = &chat.standing {
            let foot = split_off(area, 1).1;
            canvas.label(foot, &limits(standing, usize::from(area.width) / 3), true);
        }
    }

    fn draw_welcome(&self, canvas: &mut Canvas, area: Rect, standing: &Standing) {
        let key = |line| {
            self.looks.keymap.key_for(&[crate::tui::looks::Context::Chat, crate::tui::looks::Context::Global], line)
        };
        let tips = [
            ("palette", "every command"),
            ("pane next", "sessions and logs"),
            ("mode", "read-only, default or ask-first"),
            ("keys", "all the keys"),
        ];
        let tips = tips.into_iter().filter_map(|(line, tip)| {
            Some(vec![Span::new(format!("{:11}", key(line)?), Role::Text), Span::new(tip, Role::Muted)])
        });
        let mark = WORDMARK
            .iter()
            .filter(|_| !self.looks.theme.ascii)
            .map(|line| vec![Span::new(*line, Look::from(Role::Accent).bold())]);
        let model = standing.next_model.as_deref().map_or("no model yet: /onboard".into(), one_line);
        let about =
            dotted([format!("agentos {}", env!("CARGO_PKG_VERSION")), model].map(|text| Span::new(text, Role::Muted)));
        let lines: Vec<_> = mark.chain([Vec::new(), about, Vec::new()]).chain(tips).collect();
        let width = lines.iter().map(|line| line.iter().map(Span::width).sum()).max().unwrap_or(0);
        let area = below(area, usize::from(area.height).saturating_sub(lines.len()) * 2 / 5);
        let area = indented(area, usize::from(area.width).saturating_sub(width) / 2);
        lines.iter().enumerate().for_each(|(index, line)| _ = canvas.spans(row(area, index), line));
    }
}

fn activity(chat: &Chat) -> Option<(&str, Role)> {
    let Some(turn) = &chat.turn else {
        return chat.runs_elsewhere().then_some(("Running in another process", Role::Accent));
    };
    Some(match &turn.retry {
        _ if turn.is_stopping => ("Stopping", Role::Warning),
        _ if let Some((_, request)) = chat.question() => (super::turn::need(request), Role::Warning),
        Some(retry) => (retry, Role::Warning),
        None if turn.answer.is_some() => ("Writing", Role::Accent),
        None if turn.tools.is_empty() => ("Thinking", Role::Accent),
        None => ("Working", Role::Accent),
    })
}

/// Where the agent works, and what it may do there. The end of a long path says the most.
fn limits(standing: &Standing, room: usize) -> Vec<Span> {
    let place = one_line(&standing.place);
    let name = || fit(&format!("…/{}", place.rsplit('/').next().unwrap_or_default()), room).into_owned();
    let place = Span::new(if columns(&place) <= room { place.clone() } else { name() }, Role::Muted);
    let mode = standing.session.mode;
    let mode = (mode != Mode::Default).then(|| Span::new(mode.to_string(), Role::Accent));
    let planning = standing.session.planning.then(|| Span::new("plan mode", Role::Accent));
    let subagent = standing.session.is_subagent().then(|| Span::new("subagent", Role::Accent));
    let sandbox = standing.posture.map(|posture| match posture {
        Posture::On => Span::new("sandbox on", Role::Muted),
        Posture::Ask => Span::new("no sandbox, commands ask", Role::Warning),
        Posture::Bypass => Span::new("! sandbox bypassed", Role::Danger),
        Posture::Full => Span::new("! full access", Role::Danger),
    });
    dotted([subagent, Some(place), planning.or(mode), sandbox].into_iter().flatten())
}
