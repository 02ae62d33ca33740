//! From the terminal's bytes to events. crossterm's reader is not used, because it types a late reply to a query into
//! the draft, loses a report that is split across reads, and drops xterm's form of Shift+Enter.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyModifiers};
use memchr::memmem;
use ratatui::layout::Position;

use crate::tui::chat::PASTE_LIMIT;
use crate::tui::looks::Key;
use crate::tui::{Event, Pointer};

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// No one types this much between two reads.
const LONGEST_TYPED_RUN: usize = 256;

/// How long to wait for the rest of what has begun.
const KEY_PATIENCE: Duration = Duration::from_millis(20);
const SEQUENCE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Decoder {
    pending: Vec<u8>,
    /// How much of a paste is known not to hold its end.
    searched: usize,
    /// The last thing given out was an Esc that had waited alone.
    gave_up_on_escape: bool,
}

/// How many bytes were used, and what they meant.
type Read = (usize, Vec<Event>);

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Event> {
        // A slow link can part a mouse report right after its first byte.
        if std::mem::take(&mut self.gave_up_on_escape) && bytes.starts_with(b"[<") {
            self.pending.push(ESC);
        }
        // The way out of a paste whose end never comes.
        if self.pending == PASTE_START && bytes == b"\x03" {
            self.pending.clear();
        }
        self.pending.extend(bytes);
        // What is kept of an endless paste is still over the limit, so that it is refused.
        let excess = PASTE_LIMIT + 64..self.pending.len().saturating_sub(bytes.len() + PASTE_END.len());
        if !excess.is_empty() {
            self.searched = self.searched.min(excess.start);
            self.pending.drain(excess);
        }
        self.drain(false)
    }

    /// When to call [`Self::give_up`], if no more has come by then.
    pub fn patience(&self) -> Option<Duration> {
        match self.pending.as_slice() {
            [] | PASTE_START => None,
            [ESC, _, _, ..] | [ESC, b'['] => Some(SEQUENCE_PATIENCE),
            text if ends_inside_a_character(text) => Some(SEQUENCE_PATIENCE),
            _ => Some(KEY_PATIENCE),
        }
    }

    pub fn give_up(&mut self) -> Vec<Event> {
        self.gave_up_on_escape = self.pending == [ESC];
        // A slow link can stall in a paste. What has come is shown, and the rest is still a paste.
        let is_pasting = self.pending.starts_with(PASTE_START);
        let events = self.drain(true);
        if is_pasting {
            self.pending.extend(PASTE_START);
        }
        events
    }

    fn drain(&mut self, is_final: bool) -> Vec<Event> {
        let (mut events, mut used) = (Vec::new(), 0);
        while let Some(rest) = self.pending.get(used..).filter(|rest| !rest.is_empty()) {
            let read = match rest.strip_prefix(PASTE_START) {
                Some(pasted) => paste(pasted, &mut self.searched, is_final),
                None => read(rest, is_final),
            };
            let Some((length, mut found)) = read.or(is_final.then(|| (rest.len(), Vec::new()))) else { break };
            events.append(&mut found);
            (used, self.searched) = (used + length, 0);
        }
        self.pending.drain(..used);
        events
    }
}

fn paste(pasted: &[u8], searched: &mut usize, is_final: bool) -> Option<Read> {
    let from = std::mem::replace(searched, pasted.len()).saturating_sub(2 * PASTE_END.len());
    let end = memmem::find(pasted.get(from..)?, PASTE_END).map(|at| (from + at, PASTE_END.len()));
    let (end, marker) = end.or(is_final.then_some((pasted.len(), 0)))?;
    Some((PASTE_START.len() + end + marker, vec![Event::Paste(String::from_utf8_lossy(pasted.get(..end)?).into())]))
}

/// `None` when the bytes are only the start of something.
fn read(bytes: &[u8], is_final: bool) -> Option<Read> {
    let key = |length, code, modifiers| Some((length, vec![Event::Key(Key::new(code, modifiers))]));
    match bytes {
        [ESC] | [ESC, b'O' | b']' | b'P' | b'_'] if !is_final => None,
        [ESC] | [ESC, ESC, ..] => key(1, KeyCode::Esc, KeyModifiers::NONE),
        [ESC, b'[', rest @ ..] => {
            let end = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            let (parameters, last) = (String::from_utf8_lossy(rest.get(..end)?), *rest.get(end)?);
            Some((2 + end + usize::from(last != ESC), control_sequence(&parameters, last).into_iter().collect()))
        }
        [ESC, b'O', last @ 0x40..0x7f, ..] => Some((
            3,
            named_key(*last, 1).map(|code| Event::Key(Key::new(code, KeyModifiers::NONE))).into_iter().collect(),
        )),
        // A reply to some query, perhaps an earlier program's.
        [ESC, b']', b'0'..=b'9', ..]
        | [ESC, b'P', b'0'..=b'9' | b'>' | b'!' | b'$' | b'+', ..]
        | [ESC, b'_', b'G', ..] => {
            let ends = [memchr::memchr(0x07, bytes).map(|at| at + 1), memmem::find(bytes, b"\x1b\\").map(|at| at + 2)];
            Some((ends.into_iter().flatten().min()?, Vec::new()))
        }
        [ESC, rest @ ..] => {
            let typed = rest.utf8_chunks().next()?.valid().chars().next()?;
            let Key { code, modifiers } = plain_key(typed);
            key(1 + typed.len_utf8(), code, modifiers | KeyModifiers::ALT)
        }
        _ => typed_run(bytes, is_final),
    }
}

/// Where the terminal does not mark a paste, text that arrives all at once with a line break inside it is one.
/// A single line and its Enter are taken as typed, as they are over a slow link or from `tmux send-keys`.
fn typed_run(bytes: &[u8], is_final: bool) -> Option<Read> {
    let is_text = |byte: &u8| !byte.is_ascii_control() || b"\r\n\t".contains(byte);
    let length = bytes.iter().take_while(|byte| is_text(byte)).count().max(1);
    let (run, may_go_on) = (bytes.get(..length)?, length == bytes.len() && !is_final);
    let has_break = |run: &[u8]| memchr::memchr2(b'\r', b'\n', run).is_some();
    if may_go_on && (ends_inside_a_character(run) || length > LONGEST_TYPED_RUN || (length > 1 && has_break(run))) {
        return None;
    }
    let text = String::from_utf8_lossy(run);
    let events = match length > LONGEST_TYPED_RUN || has_break(run.trim_ascii()) {
        true => vec![Event::Paste(text.into())],
        false => text.chars().map(|typed| Event::Key(plain_key(typed))).collect(),
    };
    Some((length, events))
}

fn ends_inside_a_character(bytes: &[u8]) -> bool {
    std::str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none())
}

fn plain_key(typed: char) -> Key {
    let control = |letter: u8| Key::new(KeyCode::Char(letter.into()), KeyModifiers::CONTROL);
    let code = match typed {
        '\r' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        '\x7f' => KeyCode::Backspace,
        '\0' => return control(b' '),
        '\x01'..='\x1a' => return control(typed as u8 + 0x60),
        '\x1c'..='\x1f' => return control(typed as u8 + 0x40),
        _ => KeyCode::Char(typed),
    };
    Key::new(code, KeyModifiers::NONE)
}

fn control_sequence(parameters: &str, last: u8) -> Option<Event> {
    let numbers = parameters
        .trim_start_matches('<')
        .split(';')
        .map(|part| part.split(':').next().filter(|digits| !digits.is_empty()));
    let numbers: Vec<u32> =
        numbers.map(|digits| digits.map_or(Some(1), |digits| digits.parse().ok())).collect::<Option<_>>()?;
    let (code, held) = match (numbers.as_slice(), last) {
        (&[button, x, y], b'M' | b'm') if parameters.starts_with('<') => return mouse(button, x, y, last == b'm'),
        (_, b'I' | b'O') => return Some(Event::Focus(last == b'I')),
        (_, b'Z') => (KeyCode::Tab, 2),
        (&[27, held, code], b'~') | (&[code, held, ..], b'u') => (coded_key(code)?, held),
        (&[code], b'u') => (coded_key(code)?, 1),
        // A report of the cursor's position ends like F3.
        (&[_, _], b'R') => return None,
        (&[number], _) => (named_key(last, number)?, 1),
        (&[number, held], _) => (named_key(last, number)?, held),
        _ => return None,
    };
    let bits = [(1, KeyModifiers::SHIFT), (2, KeyModifiers::ALT), (4, KeyModifiers::CONTROL), (8, KeyModifiers::SUPER)];
    let modifiers =
        bits.into_iter().filter(|(bit, _)| held.saturating_sub(1) & bit != 0).map(|(_, modifier)| modifier).collect();
    let key = Key::new(code, modifiers);
    // The one control key that has three names, by keyboard and protocol.
    let is_undo = key.modifiers == KeyModifiers::CONTROL && matches!(key.code, KeyCode::Char('-' | '/'));
    Some(Event::Key(if is_undo { plain_key('\x1f') } else { key }))
}

/// A key given by its code point. The kitty protocol puts the keypad among the private-use ones.
fn coded_key(code: u32) -> Option<KeyCode> {
    use KeyCode::*;
    match code {
        57414 => Some(Enter),
        57417..=57426 => {
            [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete].get(code as usize - 57417).copied()
        }
        57399..=57416 => "0123456789./*-+ =,".chars().nth(code as usize - 57399).map(Char),
        57344..=63743 => None,
        8 => Some(Backspace),
        _ => char::from_u32(code).map(|typed| plain_key(typed).code),
    }
}

fn named_key(last: u8, number: u32) -> Option<KeyCode> {
    Some(match (last, number) {
        (b'A', _) => KeyCode::Up,
        (b'B', _) => KeyCode::Down,
        (b'C', _) => KeyCode::Right,
        (b'D', _) => KeyCode::Left,
        (b'M', _) => KeyCode::Enter,
        (b'H', _) | (b'~', 1 | 7) => KeyCode::Home,
        (b'F', _) | (b'~', 4 | 8) => KeyCode::End,
        (b'P'..=b'S', _) => KeyCode::F(last - b'P' + 1),
        (b'~', 2) => KeyCode::Insert,
        (b'~', 3) => KeyCode::Delete,
        (b'~', 5) => KeyCode::PageUp,
        (b'~', 6) => KeyCode::PageDown,
        (b'~', 11..=15) => KeyCode::F(number as u8 - 10),
        (b'~', 17..=21) => KeyCode::F(number as u8 - 11),
        (b'~', 23..=24) => KeyCode::F(number as u8 - 12),
        _ => return None,
    })
}

fn mouse(button: u32, x: u32, y: u32, is_release: bool) -> Option<Event> {
    const MODIFIER_BITS: u32 = 0b11100;
    let pointer = match button & !MODIFIER_BITS {
        0 if is_release => Pointer::Release,
        0 => Pointer::Press,
        32 => Pointer::Drag,
        64 => Pointer::WheelUp,
        65 => Pointer::WheelDown,
        _ => return None,
    };
    let cell = |from_one: u32| u16::try_from(from_one.saturating_sub(1)).ok().filter(|cell| *cell < u16::MAX);
    Some(Event::Mouse(pointer, Position::new(cell(x)?, cell(y)?), None))
}
