//! Undo and redo: each is worked out first, so that it can be shown, and then carried out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ledger::{self, Checkpoint};
use super::node::Change;
use super::objects::Objects;
use super::plan::{self, Edits, FileChange, Plan};
use super::{Checkpoints, chat, restore};
use crate::error::{Code, Error, Result};
use crate::sessions::Session;
use crate::text::count;

/// How many paths a sentence names.
const NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parts {
    Both,
    Files,
    Chat,
}

/// What an undo or a redo does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// How many turns an undo takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<usize>,
    /// Whether messages leave the conversation, or return to it.
    pub chat: bool,
    /// The first message that an undo takes out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub files: Vec<FileChange>,
    /// Paths that someone else has changed too, and that stay as they are.
    pub kept: Vec<String>,
    /// Paths that stay as they are for want of a copy.
    pub uncovered: Vec<String>,
    pub warnings: Vec<String>,
}

/// An undo or a redo that is ready to be carried out. Its session must stay locked.
pub struct Rewind {
    pub summary: Summary,
    session_id: i64,
    steps: Vec<Change>,
    objects: Objects,
    direction: Direction,
}

enum Direction {
    Undo {
        turns: Vec<Checkpoint>,
        first_entry: Option<i64>,
    },
    /// `marker` is there if the conversation has not gone on since the undo.
    Redo {
        undo_id: i64,
        marker: Option<i64>,
    },
}

impl Checkpoints {
    /// Plans to take back the latest `most` turns. For files alone, only turns that changed some count.
    pub fn plan_undo(&self, session: &Session, most: u32, parts: Parts, edits: Edits) -> Result<Rewind> {
        let objects = self.objects()?;
        self.close_abandoned(session.id, &objects)?;
        let mut turns = self.store.read(|db| ledger::turns(db, session.id))?;
        let (mut summary, mut first_entry) = (Summary::default(), None);
        if parts == Parts::Files {
            turns.truncate(most as usize);
            summary.turns = Some(turns.len()).filter(|turns| *turns > 0);
        } else {
            let starts = self.store.read(|db| chat::starts(db, session.id, most))?;
            if let Some(first) = starts.last() {
                turns.retain(|turn| parts == Parts::Both && turn.at >= first.at);
                let message = self.store.read(|db| chat::message(db, first.id))?;
                summary = Summary { turns: Some(starts.len()), chat: true, message, ..summary };
                first_entry = Some(first.id);
                if parts == Parts::Both
                    && session.parent_key.is_some()
                    && first.at < session.created_at
                    && turns.is_empty()
                {
                    summary.warnings.push("A turn from before a fork is undone without its changes to files.".into());
                }
            }
        }
        if summary.turns.is_none() {
            return Err(Error::new(Code::NotFound, format!("session {} has nothing to undo", session.key))
                .hint("`agentos sessions diff` shows the file changes that stand; --files takes them back alone"));
        }
        if parts == Parts::Both && !self.settings.enabled {
            summary.warnings.push("`checkpoints.enabled` is off, so changes to files are not recorded.".into());
        }
        let changes = self.changes_of(&turns, &mut summary)?;
        let steps = summarize(Plan::to_reverse(changes, edits, &objects), edits, session, &mut summary)?;
        Ok(Rewind {
            summary,
            session_id: session.id,
            steps,
            objects,
            direction: Direction::Undo { turns, first_entry },
        })
    }

    /// Plans to take back the latest undo.
    pub fn plan_redo(&self, session: &Session, edits: Edits) -> Result<Rewind> {
        let objects = self.objects()?;
        self.close_abandoned(session.id, &objects)?;
        let undo = self.store.read(|db| ledger::undos(db, session.id))?.into_iter().next().ok_or_else(|| {
            Error::new(Code::NotFound, format!("session {} has nothing to redo", session.key))
                .hint("redo takes back an earlier `agentos sessions undo`")
        })?;
        let is_last =
            undo.marker.map(|marker| self.store.read(|db| chat::ends_at(db, session.id, marker))).transpose()?;
        let marker = undo.marker.filter(|_| is_last == Some(true));
        let had_chat = self.store.read(|db| chat::was_taken_out(db, undo.id))?;
        let mut summary = Summary { chat: had_chat && marker.is_some(), ..Summary::default() };
        if had_chat && marker.is_none() {
            summary.warnings.push("The conversation has gone on since the undo, so its messages cannot return.".into());
        }
        let direction = Direction::Redo { undo_id: undo.id, marker };
        let changes = self.changes_of(&[undo], &mut summary)?;
        let steps = summarize(Plan::to_reverse(changes, edits, &objects), edits, session, &mut summary)?;
        Ok(Rewind { summary, session_id: session.id, steps, objects, direction })
    }

    /// `checkpoints` has the latest first.
    fn changes_of(&self, checkpoints: &[Checkpoint], summary: &mut Summary) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for checkpoint in checkpoints.iter().rev() {
            if checkpoint.is_pruned {
                return Err(Error::new(
                    Code::NotFound,
                    "the copies of the files have been pruned, so nothing was changed",
                )
                .hint("undo fewer turns, or the conversation alone with --chat; `checkpoints.max_mb` keeps more"));
            }
            changes.extend(self.store.read(|db| ledger::changes(db, checkpoint.id))?);
            summary.warnings.extend(checkpoint.gap.clone().filter(|gap| !summary.warnings.contains(gap)));
        }
        Ok(plan::combine(changes))
    }

    /// Files come first and the record of being done last, so that after a failure the same command can go on.
    pub fn carry_out(&self, rewind: Rewind) -> Result<Summary> {
        let Rewind { summary, session_id, mut steps, objects, direction } = rewind;
        restore::verify(&steps, &objects)?;
        let paths = || sentence(&summary.files.iter().map(|file| file.path.clone()).collect::<Vec<_>>());
        match direction {
            Direction::Undo { turns, first_entry } => {
                steps.iter_mut().for_each(|step| step.doubtful = false);
                let id = self.store.write(|db| {
                    ledger::add_space(db, objects.take_added())?;
                    let id = ledger::begin_undo(db, session_id)?;
                    ledger::add_changes(db, id, &steps).map(|()| id)
                })?;
                restore::apply(&steps, &objects)?;
                let undone = count(summary.turns.unwrap_or_default(), "turn");
                self.store.write(|db| {
                    let marker = match first_entry {
                        Some(first) => chat::take_out(db, session_id, id, first, format!("Undid {undone}."))?,
                        None => {
                            let news = format!("The user undid the file changes of your last {undone}: {}", paths());
                            chat::tell_model(db, session_id, &news)?
                        }
                    };
                    ledger::end_undo(db, id, &turns, marker)
                })?;
            }
            Direction::Redo { undo_id, marker } => {
                restore::apply(&steps, &objects)?;
                self.store.write(|db| {
                    match marker {
                        Some(marker) => chat::put_back(db, session_id, undo_id, marker)?,
                        None if steps.is_empty() => {}
                        None => _ = chat::tell_model(db, session_id, &format!("The user redid changes: {}", paths()))?,
                    }
                    ledger::add_space(db, objects.take_added())?;
                    ledger::remove(db, undo_id)
                })?;
            }
        }
        Ok(summary)
    }
}

/// Returns the steps, unless they need a choice that was not made.
fn summarize(plan: Plan, edits: Edits, session: &Session, summary: &mut Summary) -> Result<Vec<Change>> {
    let names = |paths: &[PathBuf]| paths.iter().map(|path| plan::name(path, &session.workspace)).collect();
    (summary.kept, summary.uncovered) = (names(&plan.kept), names(&plan.uncovered));
    if edits == Edits::Refuse && !summary.kept.is_empty() {
        let (number, paths) = (count(summary.kept.len(), "file"), sentence(&summary.kept));
        return Err(Error::new(Code::Conflict, format!("{number} may hold edits that are not the agent's: {paths}"))
            .hint("nothing was changed; add --keep-edits to leave those as they are, or --force to overwrite them")
            .detail("paths", summary.kept.clone()));
    }
    let describe = |step: &Change| FileChange {
        note: step.doubtful.then(|| "overwrites an edit".into()),
        ..FileChange::of(step, &session.workspace)
    };
    summary.files = plan.steps.iter().map(describe).collect();
    // A preview may show only the first few.
    summary.files.sort_by_key(|file| file.note.is_none());
    Ok(plan.steps)
}

/// "a, b and 3 more".
pub fn sentence(paths: &[String]) -> String {
    match paths.split_at_checked(NAMED).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => paths.join(", "),
    }
}
