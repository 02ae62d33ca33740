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

/// Hides the user name and password of a URL. Other text is returned as it is.
pub fn conceal_url(text: &str) -> String {
    let parts = text.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    parts.map_or_else(|| text.into(), |(scheme, host)| format!("{scheme}://****@{host}"))
}
