//! Finds whole lines that the model quoted with the wrong white space, or nearly right.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use memchr::{memchr_iter, memmem};

use crate::text;

const TAB_WIDTH: usize = 4;
/// Likeness is slow to measure, so only the start of so many lines is compared.
const MOST_LINES_COMPARED: usize = 20_000;
const COMPARED_BYTES: usize = 200;
const MOST_LINES_QUOTED: usize = 30;

pub struct Lines<'a> {
    lines: Vec<&'a [u8]>,
    length: usize,
    /// The text as [`squeeze`] gives it.
    squeezed: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let lines = split(text);
        Self { squeezed: squeeze(&lines), lines, length: text.len() }
    }

    /// The index of the first line of each place that equals `old` but for white space.
    pub fn find(&self, old: &str) -> Vec<usize> {
        if old.trim().is_empty() {
            return Vec::new();
        }
        let wanted = squeeze(&split(old.as_bytes()));
        let finder = memmem::Finder::new(&wanted);
        let (mut places, mut rest, mut line) = (Vec::new(), self.squeezed.as_slice(), 0);
        // Matches may overlap, and each costs a pass over `wanted`, so this keeps the search linear.
        let most = 2 * self.squeezed.len() / wanted.len();
        while let Some((before, after)) = finder.find(rest).and_then(|at| rest.split_at_checked(at + 1)) {
            line += memchr_iter(b'\n', before).count();
            places.push(line - 1);
            rest = if places.len() < most { after } else { &[] };
        }
        places
    }

    /// The bytes of a place from [`Self::find`], and `new` indented as they are. `None` if `old` misstates how the
    /// lines nest, since there is then no telling where the new ones belong.
    pub fn replacement(&self, first: usize, old: &str, new: &str) -> Option<(Range<usize>, Vec<u8>)> {
        let (quoted, new_lines) = (split(old.as_bytes()), new.split('\n').map(str::as_bytes).collect::<Vec<_>>());
        let matched = self.lines.get(first..first + quoted.len())?;
        let indents = Indents::learn(&quoted, matched, &new_lines, &self.lines)?;
        let unchanged: HashMap<_, _> = quoted.iter().zip(matched).filter(|(line, _)| !line.is_empty()).collect();
        let fit = |line: &&[u8]| unchanged.get(line).map_or_else(|| indents.apply(line), |original| original.to_vec());
        let mut text = new_lines.iter().map(fit).collect::<Vec<_>>().join(&b'\n');

        let length = |lines: &[&[u8]]| lines.iter().map(|line| line.len() + 1).sum::<usize>();
        let start = length(self.lines.get(..first)?);
        let takes_newline = old.ends_with('\n') && start + length(matched) <= self.length;
        if old.ends_with('\n') && !takes_newline {
            text.pop_if(|last| *last == b'\n');
        }
        Some((start..start + length(matched) - usize::from(!takes_newline), text))
    }

    /// The numbered lines that are most like `old`.
    pub fn nearest(&self, old: &str) -> Option<String> {
        let quoted: Vec<_> = old.lines().map(str::trim).collect();
        let first = self.best_aligned(&quoted).or_else(|| self.most_alike(&quoted))?;
        let lines = self.lines.iter().zip(1..).skip(first).take(quoted.len().min(MOST_LINES_QUOTED));
        Some(lines.map(|(line, number)| format!("{number}\t{}\n", String::from_utf8_lossy(line))).collect())
    }

    /// The first line of the place where the most quoted text is right.
    fn best_aligned(&self, quoted: &[&str]) -> Option<usize> {
        let telling = quoted.iter().zip(0..).filter(|(line, _)| line.contains(char::is_alphanumeric));
        let positions: HashMap<_, usize> = telling.map(|(line, position)| (line.as_bytes(), position)).collect();
        let mut votes = BTreeMap::new();
        for (index, line) in self.lines.iter().map(|line| line.trim_ascii()).enumerate() {
            if let Some(position) = positions.get(line) {
                *votes.entry(index.saturating_sub(*position)).or_insert(0) += line.len();
            }
        }
        votes.into_iter().rev().max_by_key(|(_, votes)| *votes).map(|(first, _)| first)
    }

    fn most_alike(&self, quoted: &[&str]) -> Option<usize> {
        let (position, longest) = quoted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
        let likeness = |line: &&[u8]| {
            let line = String::from_utf8_lossy(line);
            strsim::sorensen_dice(text::head(longest, COMPARED_BYTES), text::head(&line, COMPARED_BYTES))
        };
        let scores = self.lines.iter().take(MOST_LINES_COMPARED).map(likeness).enumerate();
        let (index, _) = scores.filter(|(_, score)| *score >= 0.5).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(index.saturating_sub(position))
    }
}

fn split(text: &[u8]) -> Vec<&[u8]> {
    text.strip_suffix(b"\n").unwrap_or(text).split(|byte| *byte == b'\n').collect()
}

/// Each line between newlines, trimmed, with every other run of white space as one space.
fn squeeze(lines: &[&[u8]]) -> Vec<u8> {
    let mut out = vec![b'\n'];
    for line in lines {
        let words: Vec<_> = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        out.extend(words.join(&b' '));
        out.push(b'\n');
    }
    out
}

/// A line's indentation. `None` for a blank line.
fn indent(line: &[u8]) -> Option<&[u8]> {
    line.get(..line.iter().position(|byte| !byte.is_ascii_whitespace())?)
}

fn depth(indent: &[u8]) -> usize {
    indent.iter().map(|byte| if *byte == b'\t' { TAB_WIDTH } else { 1 }).sum()
}

/// The columns in one level of nesting. A step of one is alignment, as in a block comment.
fn step<'a>(lines: impl IntoIterator<Item = &'a &'a [u8]>) -> Option<usize> {
    let depths: BTreeSet<_> = lines.into_iter().filter_map(|line| indent(line)).map(depth).collect();
    depths.iter().zip(depths.iter().skip(1)).map(|(outer, inner)| inner - outer).filter(|step| *step > 1).min()
}

/// Translates the model's indentation to the file's.
struct Indents<'a> {
    /// The file's indentation for each depth that the model quoted.
    known: BTreeMap<usize, &'a [u8]>,
    model_step: usize,
    file_step: usize,
    uses_tabs: bool,
}

impl<'a> Indents<'a> {
    fn learn(quoted: &[&[u8]], matched: &[&'a [u8]], new: &[&[u8]], file: &[&[u8]]) -> Option<Self> {
        let mut known = BTreeMap::new();
        for (said, real) in quoted.iter().zip(matched).filter_map(|(said, real)| indent(said).zip(indent(real))) {
            if depth(known.entry(depth(said)).or_insert(real)) != depth(real) {
                return None;
            }
        }
        let first_indent = matched.iter().chain(file).filter_map(|line| indent(line)?.first()).next();
        let uses_tabs = first_indent == Some(&b'\t');
        let model_step = step(quoted).or_else(|| step(quoted.iter().chain(new))).unwrap_or(TAB_WIDTH);
        let file_step = if uses_tabs { TAB_WIDTH } else { step(matched).or_else(|| step(file)).unwrap_or(model_step) };
        Some(Self { known, model_step, file_step, uses_tabs })
    }

    fn apply(&self, line: &[u8]) -> Vec<u8> {
        let Some(wanted) = indent(line).map(depth) else { return Vec::new() };
        let scale = |columns: usize| columns / self.model_step * self.file_step + columns % self.model_step;
        let indentation = match self.known.range(..=wanted).next_back().or(self.known.first_key_value()) {
            Some((said, real)) if *said == wanted => real.to_vec(),
            Some((said, real)) if *said < wanted => self.spell(depth(real) + scale(wanted - said)),
            Some((said, real)) => self.spell(depth(real).saturating_sub(scale(said - wanted))),
            None => self.spell(wanted),
        };
        [&indentation, line.trim_ascii_start()].concat()
    }

    fn spell(&self, columns: usize) -> Vec<u8> {
        let tabs = if self.uses_tabs { columns / TAB_WIDTH } else { 0 };
        [b"\t".repeat(tabs), b" ".repeat(columns - tabs * TAB_WIDTH)].concat()
    }
}
