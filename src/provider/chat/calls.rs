//! Joins fragments into tool calls. Servers disagree on which of index, id and name tells calls apart.

use serde::Deserialize;
use serde_json::Value;

use crate::provider::completion::{Draft, PART_SIZE};
use crate::provider::failure::Failure;
use crate::provider::{Replay, ToolCall};

#[derive(Deserialize)]
pub struct Fragment {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    /// Holds Gemini's thought signature.
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: Option<String>,
    /// A piece of JSON text, or from some servers the whole object.
    arguments: Value,
}

#[derive(Default)]
pub struct Calls(Vec<Slot>);

struct Slot {
    index: Option<i64>,
    call: ToolCall,
}

impl Calls {
    pub fn push(&mut self, fragment: Fragment, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let Function { name, arguments } = fragment.function.unwrap_or_default();
        let piece = ToolCall {
            id: fragment.id.unwrap_or_default(),
            name: name.unwrap_or_default(),
            arguments: match arguments {
                Value::Null => String::new(),
                Value::String(text) => text,
                whole => whole.to_string(),
            },
            replay: fragment.extra_content.map(|data| Replay { origin: draft.endpoint.origin(), data }),
        };
        draft.grow(piece.arguments.len() + piece.replay.as_ref().map_or(0, |replay| replay.data.to_string().len()))?;
        let Some(Slot { call, .. }) = self.owner(fragment.index, &piece).and_then(|at| self.0.get_mut(at)) else {
            draft.grow(PART_SIZE + piece.id.len() + piece.name.len())?;
            self.0.push(Slot { index: fragment.index, call: piece });
            return Ok(());
        };
        for (field, value) in [(&mut call.id, piece.id), (&mut call.name, piece.name)] {
            if field.is_empty() {
                draft.grow(value.len())?;
                *field = value;
            }
        }
        call.arguments.push_str(&piece.arguments);
        call.replay = piece.replay.or(call.replay.take());
        Ok(())
    }

    pub fn finish(&mut self) -> Vec<ToolCall> {
        let calls = self.0.drain(..).map(|slot| slot.call);
        calls.filter(|call| !call.name.is_empty() || !call.arguments.is_empty()).collect()
    }

    /// The position of the call that `piece` continues, or none if it opens one.
    fn owner(&self, index: Option<i64>, piece: &ToolCall) -> Option<usize> {
        let at_index = |slot: &Slot| index.is_none() || slot.index.is_none() || slot.index == index;
        let same_id =
            self.0.iter().rposition(|slot| at_index(slot) && !piece.id.is_empty() && slot.call.id == piece.id);
        let Some(at) = same_id.or_else(|| self.0.iter().rposition(at_index)) else {
            let opens = !piece.name.is_empty() || (!piece.id.is_empty() && piece.arguments.is_empty());
            return self.0.len().checked_sub(1).filter(|_| !opens);
        };
        (!starts_another(&self.0.get(at)?.call, piece)).then_some(at)
    }
}

fn starts_another(open: &ToolCall, piece: &ToolCall) -> bool {
    let differ = |a: &str, b: &str| !a.is_empty() && !b.is_empty() && a != b;
    let second_object = || {
        piece.arguments.starts_with('{')
            && open.arguments.ends_with('}')
            && serde_json::from_str::<serde::de::IgnoredAny>(&open.arguments).is_ok()
    };
    let both_named = !open.name.is_empty() && !piece.name.is_empty();
    both_named && (differ(&open.id, &piece.id) || open.name != piece.name || second_object())
}
