//! Reviewing a session's changes, taking them back, and bringing them back.

use super::prelude::*;
use crate::checkpoint::{Checkpoints, Edits, FileChange, Kind, Parts, Review, Rewind, Summary, sentence};
use crate::sessions::Session;
use crate::text::{count, fit, one_line};

/// How many files a question lists.
const PREVIEWED: usize = 12;

arguments! {
    /// Show what a session's turns changed in files.
    pub struct Diff {
        /// A key, a name or the start of either.
        pub session: String,
        /// Only this many of the latest turns that changed files.
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        pub turns: Option<u32>,
        /// List the files only.
        #[arg(long)]
        pub stat: bool,
    }

    /// Take back a session's latest turns: their changes to files, and their messages.
    pub struct Undo {
        /// A key, a name or the start of either.
        pub session: String,
        /// How many turns [default: 1].
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        pub turns: Option<u32>,
        /// Every turn.
        #[arg(long, conflicts_with = "turns")]
        pub all: bool,
        /// Restore the files, and keep the conversation.
        #[arg(long)]
        pub files: bool,
        /// Rewind the conversation, and keep the files.
        #[arg(long)]
        pub chat: bool,
        #[command(flatten)]
        #[serde(flatten)]
        pub flags: RewindFlags,
    }

    /// Bring back what the latest undo took away.
    pub struct Redo {
        /// A key, a name or the start of either.
        pub session: String,
        #[command(flatten)]
        #[serde(flatten)]
        pub flags: RewindFlags,
    }

    pub struct RewindFlags {
        /// Leave the files that you have edited too, and restore the rest.
        #[arg(long)]
        pub keep_edits: bool,
        /// Overwrite the files that you have edited too.
        #[arg(long, conflicts_with = "keep_edits")]
        pub force: bool,
        /// Show what would happen, and change nothing.
        #[arg(long)]
        pub dry_run: bool,
        /// Open the session in the workstation afterwards.
        #[arg(long)]
        pub open: bool,
    }
}

outputs! {
    pub struct Reviewed {
        pub key: String,
        #[serde(flatten)]
        pub review: Review,
    }

    pub struct Rewound {
        pub key: String,
        /// False after a dry run.
        pub done: bool,
        #[serde(flatten)]
        pub summary: Summary,
        /// Whether the workstation is to open it.
        pub open: bool,
    }
}

fn checkpoints(cx: &Context) -> Result<Checkpoints> {
    cx.engine.checkpoints(&cx.engine.config(None)?)
}

impl Command for Diff {
    const SPEC: Spec = Spec::new("sessions diff").reads().shortcuts(&[("diff", "{session} {args}")]);
    type Output = Reviewed;

    async fn run(self, cx: &Context) -> Result<Reviewed> {
        let (session, most) = (cx.session(&self.session)?, self.turns.unwrap_or(u32::MAX));
        let key = session.key.clone();
        let review = checkpoints(cx)?.blocking(move |all| all.review(&session, most)).await?;
        let diff = if self.stat { String::new() } else { cx.engine.secrets().mask(&review.diff).into_owned() };
        Ok(Reviewed { key, review: Review { diff, ..review } })
    }
}

impl Present for Reviewed {
    fn view(&self) -> View {
        let Review { files, diff, warnings } = &self.review;
        let warnings = View::Lines(warnings.iter().map(|warning| View::warning(warning)).collect());
        let files = match files.as_slice() {
            [] => View::muted("No changes to files."),
            files => View::Lines(files.iter().map(|file| View::Text(file_line(file))).collect()),
        };
        View::Sections(vec![warnings, files, View::Diff(diff.clone())])
    }
}

fn file_line(FileChange { path, change, note }: &FileChange) -> Vec<Span> {
    let sign = match change {
        Kind::Created => Span::new("+ ", Role::Success),
        Kind::Changed => Span::new("~ ", Role::Warning),
        Kind::Deleted => Span::new("- ", Role::Danger),
    };
    let note = note.iter().map(|note| Span::new(format!(" · {note}"), Role::Muted));
    [sign, Span::new(path, Role::Text)].into_iter().chain(note).collect()
}

impl Command for Undo {
    const SPEC: Spec = Spec::new("sessions undo").confirms().shortcuts(&[("undo", "{session} --open {args}")]);
    type Output = Rewound;

    async fn run(self, cx: &Context) -> Result<Rewound> {
        let most = if self.all { u32::MAX } else { self.turns.unwrap_or(1) };
        let parts = match (self.files, self.chat) {
            (true, false) => Parts::Files,
            (false, true) => Parts::Chat,
            _ => Parts::Both,
        };
        rewind(cx, &self.session, self.flags, move |all, session, edits| all.plan_undo(session, most, parts, edits))
            .await
    }
}

impl Command for Redo {
    const SPEC: Spec = Spec::new("sessions redo").confirms().shortcuts(&[("redo", "{session} --open {args}")]);
    type Output = Rewound;

    async fn run(self, cx: &Context) -> Result<Rewound> {
        rewind(cx, &self.session, self.flags, Checkpoints::plan_redo).await
    }
}

async fn rewind(
    cx: &Context,
    typed: &str,
    flags: RewindFlags,
    plan: impl FnOnce(&Checkpoints, &Session, Edits) -> Result<Rewind> + Send + 'static,
) -> Result<Rewound> {
    let (session, checkpoints) = (cx.session(typed)?, checkpoints(cx)?);
    let (key, _idle) = (session.key.clone(), cx.engine.sessions()?.lock(&session)?);
    let edits = match flags {
        RewindFlags { force: true, .. } => Edits::Overwrite,
        RewindFlags { keep_edits: true, .. } => Edits::Keep,
        _ => Edits::Refuse,
    };
    let running = crate::tasks::process::list(&cx.engine.store()?, Some(&session))?
        .into_iter()
        .filter(|process| process.is_running());
    let mut planned = checkpoints.blocking(move |all| plan(all, &session, edits)).await?;
    planned.summary.warnings.extend(running.map(|process| {
        format!(
            "`{}` keeps running, and may write again: `agentos process stop {}`",
            fit(&one_line(&process.command), 40),
            process.id
        )
    }));
    if flags.dry_run {
        return Ok(Rewound { key, done: false, summary: planned.summary, open: false });
    }
    cx.confirm(question(&planned.summary))?;
    let summary = checkpoints.blocking(move |all| all.carry_out(planned)).await?;
    Ok(Rewound { key, done: true, summary, open: flags.open })
}

/// "2 turns: the conversation and 3 paths".
fn extent(Summary { turns, chat, files, .. }: &Summary) -> String {
    let what = match (chat, count(files.len(), "path")) {
        (true, _) if files.is_empty() => "the conversation only".into(),
        (true, paths) => format!("the conversation and {paths}"),
        (false, paths) => paths,
    };
    turns.map_or(what.clone(), |turns| format!("{}: {what}", count(turns, "turn")))
}

fn cautions(Summary { kept, uncovered, warnings, .. }: &Summary) -> impl Iterator<Item = String> {
    let lists = [("Left with their edits", kept), ("Left for want of a copy", uncovered)];
    let lists = lists.into_iter().filter(|(_, paths)| !paths.is_empty());
    lists.map(|(label, paths)| format!("{label}: {}", sentence(paths))).chain(warnings.iter().cloned())
}

fn question(summary: &Summary) -> String {
    let back_to = summary.message.iter().map(|message| format!("Back to before “{}”", fit(&one_line(message), 60)));
    let line = |file| file_line(file).iter().map(|span| &*span.text).collect::<String>();
    let more = summary.files.len().checked_sub(PREVIEWED).filter(|more| *more > 0);
    let more = more.map(|more| format!("… and {more} more; --dry-run lists them"));
    let verb = if summary.turns.is_some() { "Undo" } else { "Redo" };
    let lines = back_to.chain(summary.files.iter().take(PREVIEWED).map(line)).chain(more).chain(cautions(summary));
    lines.chain([format!("{verb} {}?", extent(summary))]).collect::<Vec<_>>().join("\n")
}

impl Present for Rewound {
    fn view(&self) -> View {
        let (summary, extent) = (&self.summary, extent(&self.summary));
        let outcome = match (self.done, summary.turns.is_some()) {
            (true, true) => View::done(format!("Undid {extent}")),
            (true, false) => View::done(format!("Redid {extent}")),
            (false, true) => View::muted(format!("This would undo {extent}.")),
            (false, false) => View::muted(format!("This would redo {extent}.")),
        };
        let files = summary.files.iter().filter(|file| !self.done || file.note.is_some());
        let cautions = cautions(summary).map(|caution| View::warning(&caution));
        View::Lines(files.map(|file| View::Text(file_line(file))).chain(cautions).chain([outcome]).collect())
    }

    fn action(&self) -> Option<Action> {
        self.open.then(|| Action::OpenChat { session_key: self.key.clone() })
    }
}
