//! The macOS sandbox profile. In a profile, the last rule that matches wins.

use std::path::Path;

use super::plan::Rules;

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
"#;

const DIRECT_NETWORK: &str = r#"(allow network* (local ip "*:*") (remote ip "*:*"))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
"#;

pub fn profile(rules: &Rules, run_folder: &Path, proxy_port: Option<u16>) -> String {
    let mut text = BASE.to_owned();
    let mut add = |action: &str, filter: &str, path: &Path| {
        let quoted = path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        text.push_str(&format!("({action} ({filter} \"{quoted}\"))\n"));
    };
    rules.writable.iter().for_each(|path| add("allow file-write*", "subpath", path));
    rules.read_only.iter().for_each(|path| add("deny file-write*", "subpath", path));
    rules.pinned().into_iter().for_each(|path| add("deny file-write-unlink", "literal", path));
    rules.own.iter().for_each(|path| add("allow file-write* network-bind network-outbound", "subpath", path));
    rules.hidden.iter().chain(&rules.blank).for_each(|path| add("deny file-read* file-write*", "subpath", path));
    add("allow network-outbound", "subpath", run_folder);
    text.extend(proxy_port.map(|port| format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n")));
    text.extend(rules.network.then_some(DIRECT_NETWORK));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_follow_what_they_narrow_and_paths_are_quoted() {
        let rules = Rules {
            writable: ["/w\"s".into()].into(),
            read_only: ["/w\"s/.git/hooks".into()].into(),
            own: ["/c/tmp".into()].into(),
            hidden: ["/h/.ssh".into()].into(),
            ..Rules::default()
        };
        let expected = r#"(allow file-write* (subpath "/w\"s"))
(deny file-write* (subpath "/w\"s/.git/hooks"))
(deny file-write-unlink (literal "/w\"s"))
(deny file-write-unlink (literal "/w\"s/.git"))
(allow file-write* network-bind network-outbound (subpath "/c/tmp"))
(deny file-read* file-write* (subpath "/h/.ssh"))
(allow network-outbound (subpath "/c/run"))
(allow network-outbound (remote ip "localhost:9000"))
"#;
        assert_eq!(profile(&rules, Path::new("/c/run"), Some(9000)), format!("{BASE}{expected}"));
        assert!(profile(&Rules { network: true, ..rules }, Path::new("/c/run"), None).ends_with(DIRECT_NETWORK));
    }
}
