//! Reading the log back.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::LogLevel;
use crate::error::{Error, IoContext, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    #[serde(alias = "timestamp")]
    pub at: Timestamp,
    pub level: LogLevel,
    #[serde(default)]
    pub message: String,
    #[serde(flatten)]
    pub fields: serde_json::Map<String, serde_json::Value>,
}

pub struct Query<'a> {
    /// This level and those more severe.
    pub level: LogLevel,
    pub search: &'a str,
    /// The cursor that an earlier read returned.
    pub after: Option<&'a str>,
    pub limit: usize,
}

/// The latest lines that match, oldest first, and a cursor for reading on.
pub fn read(folder: &Path, query: &Query) -> Result<(Vec<Line>, String)> {
    let (first_file, first_byte) = match query.after.map(|cursor| cursor.rsplit_once('@')) {
        None => ("", 0),
        Some(cursor) => cursor.and_then(|(file, byte)| Some((file, byte.parse().ok()?))).ok_or_else(bad_cursor)?,
    };
    // The date in their names puts them in order.
    let listed =
        folder.read_dir().into_iter().flatten().flatten().filter_map(|file| file.file_name().into_string().ok());
    let mut names: Vec<_> = listed.filter(|name| name.ends_with(".log") && name.as_str() >= first_file).collect();
    names.sort();
    let (mut lines, mut cursor) = (Vec::new(), None);
    while let Some(name) = names.pop().filter(|_| cursor.is_none() || lines.len() < query.limit) {
        let (path, start) = (folder.join(&name), if name == first_file { first_byte } else { 0 });
        let (found, end) = matches(&path, start, query, query.limit - lines.len()).cannot("read", path.display())?;
        cursor.get_or_insert(format!("{name}@{end}"));
        lines.splice(..0, found);
    }
    Ok((lines, cursor.unwrap_or_else(|| format!("{first_file}@{first_byte}"))))
}

/// The last `limit` matches from `start` on, and where the last whole line ends.
fn matches(path: &Path, start: u64, query: &Query, limit: usize) -> std::io::Result<(Vec<Line>, u64)> {
    let mut file = BufReader::new(File::open(path)?);
    let mut end = file.seek(SeekFrom::Start(start))?;
    let (search, mut bytes, mut found) = (query.search.to_lowercase(), Vec::new(), std::collections::VecDeque::new());
    while file.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
        end += bytes.len() as u64;
        if search.is_empty() || String::from_utf8_lossy(&bytes).to_lowercase().contains(&search) {
            found.extend(serde_json::from_slice::<Line>(&bytes).ok().filter(|line| line.level <= query.level));
            found.drain(..found.len().saturating_sub(limit));
        }
        bytes.clear();
    }
    Ok((found.into(), end))
}

pub fn bad_cursor() -> Error {
    Error::invalid("this is not a cursor").hint("pass the `cursor` of an earlier --json result")
}
