//! The short ways to call us, spelled out as a verb and its arguments.

use std::ffi::OsString;

use crate::error::{Error, Result};

/// `agentos` alone is `chat`, `agentos -q TEXT` is `agent`, and common options may come before the verb.
pub fn read(typed: Vec<OsString>) -> Result<Vec<String>> {
    let not_text =
        |word: OsString| Error::invalid(format!("{} is not UTF-8", word.display())).hint("pipe such text in instead");
    let mut words = typed.into_iter().map(|word| word.into_string().map_err(not_text)).collect::<Result<Vec<_>>>()?;
    let mut leading = 0;
    while let Some(word) = words.get(leading) {
        leading += match word.as_str() {
            "--config" => 2,
            "--json" | "--yes" | "-y" => 1,
            _ if word.starts_with("--config=") => 1,
            _ => break,
        };
    }
    match words.get(leading).map(String::as_str) {
        Some("-h" | "--help" | "-V" | "--version") => drop(words.drain(..leading)),
        Some(word) if !word.starts_with('-') => {
            let options: Vec<_> = words.drain(..leading).collect();
            let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
            words.splice(end..end, options);
        }
        _ if words
            .iter()
            .any(|word| ["-q", "--query", "-m", "--message"].iter().any(|flag| word.starts_with(flag))) =>
        {
            words.insert(0, "agent".into())
        }
        _ => words.insert(0, "chat".into()),
    }
    Ok(words)
}
