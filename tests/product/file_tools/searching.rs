use super::*;

fn project() -> Desk {
    let desk = Desk::with(".gitignore", "target/\n");
    for name in ["src/b.rs", "src/deep/a.rs", "a.rs", ".github/ci.yml", "target/built.rs", ".git/HEAD"] {
        desk.put(name, "first\r\nneedle\r\n");
    }
    desk.put("binary.bin", b"needle\n\0");
    desk.pipe("pipe");
    desk
}

#[test]
fn a_listing_is_one_sorted_level() {
    let desk = project();
    desk.link("link", "src");
    let expected = ".github/\n.gitignore\t8\na.rs\t15\nbinary.bin\t8\nlink -> src\npipe\t(not a file)\nsrc/\ntarget/\n";
    assert_eq!(desk.says("list_dir", json!({})), expected);
    refused(desk.call("list_dir", json!({ "path": "a.rs" })), Code::InvalidArgument, "not a folder");
    refused(desk.call("list_dir", json!({ "path": "srcs" })), Code::NotFound, "did you mean `src`?");
}

#[test]
fn a_glob_without_a_slash_matches_at_any_depth() {
    let desk = project();
    let find = |pattern: &str| desk.says("glob_search", json!({ "pattern": pattern }));
    assert_eq!(find("*.{rs,yml}"), ".github/ci.yml\na.rs\nsrc/b.rs\nsrc/deep/a.rs\n");
    assert_eq!(find("src/*.rs"), "src/b.rs\n");
    assert_eq!(find(desk.path("src/**/a.rs").to_str().unwrap()), "src/deep/a.rs\n");
    assert_eq!(find("target/*"), "target/built.rs\n");
    assert_eq!(find("HEAD"), "[0 files.]\n");
    refused(desk.call("glob_search", json!({ "pattern": "[" })), Code::InvalidArgument, "not valid");
}

#[test]
fn grep_skips_what_is_ignored_or_not_text() {
    let desk = project();
    desk.put("wide.txt", utf16("needle\n"));
    let all = ".github/ci.yml:2:needle\na.rs:2:needle\nsrc/b.rs:2:needle\nsrc/deep/a.rs:2:needle\nwide.txt:1:needle\n";
    assert_eq!(desk.says("grep_search", json!({ "pattern": "(?i)^NEEDLE$" })), all);
    let narrowed = json!({ "pattern": "first", "path": "src", "include": "a.*" });
    assert_eq!(desk.says("grep_search", narrowed), "src/deep/a.rs:1:first\n");
    let named = json!({ "pattern": "first", "path": "target/built.rs" });
    assert_eq!(desk.says("grep_search", named), "target/built.rs:1:first\n");
    refused(desk.call("grep_search", json!({ "pattern": "f(" })), Code::InvalidArgument, "backslash");
}

#[test]
fn limited_results_are_always_the_first_in_order() {
    let desk = Desk::new();
    (0..200).for_each(|n| desk.put(&format!("{}/{n:03}", n / 20), "hit\nhit\n"));
    let output = desk.call("grep_search", json!({ "pattern": "hit", "max_results": 3 })).unwrap();
    assert!(output.text.starts_with("0/000:1:hit\n0/000:2:hit\n0/001:1:hit\n[These are the first 3 matches;"));
    assert_eq!(output.summary, "first 3 matches");
}

#[test]
fn long_lines_are_shown_around_the_match() {
    let desk = Desk::with("a", format!("{0}needle{0}\n", "正".repeat(300)).repeat(200));
    let text = desk.says("grep_search", json!({ "pattern": "needle", "max_results": 200 }));
    assert_eq!(text.lines().next().unwrap(), format!("a:1:…{}needle{}…", "正".repeat(33), "正".repeat(98)));
    assert!(text.contains("[These are the first 9"));
}

#[test]
fn an_ignore_file_that_is_a_pipe_does_not_hang_a_search() {
    let desk = Desk::with("odd/a", "hit");
    desk.pipe("odd/.gitignore");
    assert_eq!(desk.says("grep_search", json!({ "pattern": "hit" })), "[0 matches.]\n");
    assert_eq!(desk.says("grep_search", json!({ "pattern": "hit", "path": "odd" })), "odd/a:1:hit\n");
}
