//! Just enough of git's config format to find the paths in it, without running git in a folder that we do not trust.

/// What `git init` and `git clone` write, and other settings that cannot name a program.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
    core.precomposeunicode core.symlinks core.autocrlf extensions.objectformat extensions.refstorage remote.url
    remote.fetch remote.tagopt remote.promisor remote.partialclonefilter branch.remote branch.merge user.name
    user.email commit.gpgsign init.defaultbranch pull.rebase submodule.active submodule.url";

/// Each setting as `section.key` in lower case, without its subsection, and its value.
fn settings(text: &str) -> impl Iterator<Item = (String, &str)> {
    let mut section = "";
    text.lines().filter_map(move |line| {
        let mut line = line.trim();
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            section = header.split([' ', '\t', '.']).next().unwrap_or_default();
            line = rest.trim();
        }
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        let is_setting = !line.is_empty() && !line.starts_with(['#', ';']);
        is_setting.then(|| (format!("{section}.{}", key.trim()).to_lowercase(), value.trim()))
    })
}

/// Every value of the setting `name`.
pub fn values<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let unquoted = |value: &'a str| match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(['#', ';']).next().map(str::trim),
    };
    settings(text)
        .filter(move |(key, _)| key == name)
        .filter_map(move |(_, value)| unquoted(value))
        .filter(|v| !v.is_empty())
}

/// Whether git, reading this, would run nothing. Whatever git might parse differently from us counts against it.
pub fn is_harmless(text: &str) -> bool {
    let is_plain = |line: &str| match line.trim().strip_prefix('[') {
        Some(header) => header.find(']') == header.len().checked_sub(1),
        None => true,
    };
    !text.contains(['\\', '\r'])
        && text.lines().all(is_plain)
        && settings(text).all(|(key, value)| HARMLESS.split_whitespace().any(|ok| ok == key) && !value.contains("::"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_in_any_spelling() {
        let text = "[Core]\n\thooksPath = \"my hooks\" # why\n[includeIf \"gitdir:~/\"] path = extra ; why\n";
        assert_eq!(values(text, "core.hookspath").collect::<Vec<_>>(), ["my hooks"]);
        assert_eq!(values(text, "includeif.path").collect::<Vec<_>>(), ["extra"]);
    }

    #[test]
    fn only_settings_that_run_nothing_are_harmless() {
        assert!(is_harmless("[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://example.com/a.git\n"));
        for text in ["[core]\nfsmonitor = x", "[user][core] pager = x", "[remote \"a\"]\nurl = ext::x", "[a \"]#\"] b"]
        {
            assert!(!is_harmless(text), "{text}");
        }
    }
}
