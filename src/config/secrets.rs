//! Keeps the secrets we know out of what the model reads.

use std::borrow::Cow;

/// Shorter values, such as a local server's placeholder key, would match ordinary text.
const SHORTEST_SECRET: usize = 12;

/// Exact values only: guessing by pattern would mangle code such as `TOKEN=get()`.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

#[derive(Clone)]
struct Secret {
    value: String,
    mask: String,
}

impl Secrets {
    pub fn new<'a>(named_values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut secrets: Vec<_> = named_values
            .into_iter()
            .filter(|(_, value)| value.len() >= SHORTEST_SECRET)
            .map(|(name, value)| Secret { value: value.into(), mask: format!("[secret:{name}]") })
            .collect();
        // Longest first, in case one secret contains another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        Self(secrets)
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(Cow::Borrowed(text), |text, secret| match text.contains(&secret.value) {
            true => Cow::Owned(text.replace(&secret.value, &secret.mask)),
            false => text,
        })
    }

    /// The first of our masks that `text` holds.
    pub fn mask_in(&self, text: &str) -> Option<&str> {
        self.0.iter().map(|secret| secret.mask.as_str()).find(|mask| text.contains(mask))
    }
}

/// Enough of a secret to recognise it, and nothing of a short one.
pub fn conceal(secret: &str) -> String {
    format!("****{}", if secret.len() >= 20 { crate::text::tail(secret, 4) } else { "" })
}

/// Hides a URL's user name, password and query. A proxy's address needs no scheme. Other text is returned as it is.
pub fn conceal_url(text: &str) -> String {
    let (scheme, rest) = text.split_at_checked(text.find("://").map_or(0, |at| at + 3)).unwrap_or_default();
    let login = rest.rsplit_once('@').filter(|(login, _)| !scheme.is_empty() || login.contains(':'));
    let (login, place) = login.map_or(("", rest), |(_, place)| ("****@", place));
    let query = place.split_once('?').filter(|_| !scheme.is_empty());
    let (place, query) = query.map_or((place, ""), |(place, _)| (place, "?****"));
    format!("{scheme}{login}{place}{query}")
}

/// Whether `text` has a longer run of letters and digits than names and words have.
pub fn looks_like_token(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= 16)
}

/// The start of `typed` that reads as the name of a setting or variable. People type `NAME=secret` where a name
/// belongs, or the secret alone, so only this much may be repeated or stored.
pub fn name_part(typed: &str) -> String {
    let name = typed.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.')).next().unwrap_or_default();
    let words = crate::text::head(name, 100).split_inclusive(['_', '.']);
    let name: String = words.take_while(|word| !looks_like_token(word)).collect();
    if name.len() < typed.len() { name + "…" } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_parts_of_an_address_are_hidden() {
        assert_eq!(conceal_url("http://me:p@ss@host/v1?key=1"), "http://****@host/v1?****");
        assert_eq!(conceal_url("me:pass@proxy:3128"), "****@proxy:3128");
        for harmless in ["http://host/v1", "claude@2026", "why?"] {
            assert_eq!(conceal_url(harmless), harmless);
        }
    }

    #[test]
    fn a_name_is_kept_and_a_token_is_not() {
        assert_eq!(name_part("tools.workspace_write_deny_globs"), "tools.workspace_write_deny_globs");
        assert_eq!(name_part("MY_KEY=hunter2"), "MY_KEY…");
        assert_eq!(name_part("ghp_0123456789abcdefghij"), "ghp_…");
    }
}
