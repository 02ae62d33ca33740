//! `apply_patch`.

use std::os::unix::fs::PermissionsExt;

use agentos::approvals::{Mode, Subject};

use super::*;

impl Desk {
    fn patch(&self, sections: &str) -> Result<Output> {
        self.call("apply_patch", json!({"patch": format!("*** Begin Patch\n{sections}\n*** End Patch\n")}))
    }
}

#[test]
fn one_patch_adds_changes_moves_and_deletes() {
    let desk = Desk::with("a", "one\ntwo\n");
    desk.put("run.sh", "echo old\n");
    desk.put("gone", "bye\n");
    fs::set_permissions(desk.path("run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
    let sections = "*** Add File: new/b\n+first\n+\n+third\n\n*** Update File: a\n@@\n one\n-two\n+2\n\
                    *** Update File: run.sh\n*** Move to: tools/run.sh\n-echo old\n+echo new\n*** Delete File: gone";
    let output = desk.patch(sections).unwrap();
    assert_eq!(
        ["new/b", "a", "tools/run.sh"].map(|name| desk.text(name)),
        ["first\n\nthird\n", "one\n2\n", "echo new\n"]
    );
    assert!(!desk.path("run.sh").exists() && !desk.path("gone").exists());
    assert_eq!(fs::metadata(desk.path("tools/run.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    assert!(output.text.starts_with("Created new/b (+3 -0).\nChanged a (+1 -1).") && output.summary == "5 files");
    assert!(output.diff.unwrap().contains("--- gone\n+++ /dev/null\n"));
}

#[test]
fn hunks_find_their_place_and_keep_every_other_byte() {
    let twins = b"fn a\n  x\nfn b\n  x\n";
    let cases: [(&[u8], &str, &[u8]); 13] = [
        (b"a\r\nb\nc\r\nd\r\n", "-a\n+A\n b\n-c\n+C\n+C2", b"A\r\nb\nC\r\nC2\r\nd\r\n"),
        (b"a\nb\n", " a\r\n-b\r\n+B\r", b"a\nB\n"),
        (b"\xef\xbb\xbfa\n\xe9\nb", "-a\n+A\n@@\n-b\n+B\n+C", b"\xef\xbb\xbfA\n\xe9\nB\nC"),
        (b"a\r\nb", "+c", b"a\r\nb\r\nc"),
        (b"", "+a", b"a\n"),
        (b"a\n\nb\n", " a\n\n-b", b"a\n\n"),
        (twins, "@@ fn b\n-  x\n+  y", b"fn a\n  x\nfn b\n  y\n"),
        (twins, "@@ -9,2 +9,2 @@ fn a\n fn a\n-  x\n+  y", b"fn a\n  y\nfn b\n  x\n"),
        (twins, "-  x\n+  y\n*** End of File", b"fn a\n  x\nfn b\n  y\n"),
        (twins, "@@ fn a\n+  w", b"fn a\n  w\n  x\nfn b\n  x\n"),
        (b"a\nb\nc\n", "-a\n+A\n b\n@@\n b\n-c\n+C", b"A\nb\nC\n"),
        (b"if a\n\tb\n", " if a\n-    b\n+    c\n+        d", b"if a\n\tc\n\t\td\n"),
        (b"x\n  x\n", "-  x\n+  y", b"x\n  y\n"),
    ];
    for (before, hunks, after) in cases {
        let desk = Desk::with("f", before);
        desk.patch(&format!("*** Update File: f\n{hunks}")).unwrap_or_else(|error| panic!("{hunks}: {error}"));
        assert_eq!(desk.bytes("f").escape_ascii().to_string(), after.escape_ascii().to_string(), "{hunks}");
    }
    let desk = Desk::with("f", utf16("正\n"));
    desk.patch("*** Update File: f\n*** Move to: g\n-正\n+界").unwrap();
    assert_eq!(desk.bytes("g"), utf16("界\n"));
}

#[test]
fn one_bad_section_leaves_every_file_alone() {
    let desk = Desk::with("f", "alpha\nsame\nomega\nsame\n");
    desk.put("binary", [0, 1]);
    desk.link("link", "f");
    let many: String = (0..200).map(|n| format!("*** Add File: n{n}\n")).collect();
    for (section, code, words) in [
        ("*** Update File: f\n-alphas\n+b", Code::NotFound, "1\talpha"),
        ("*** Update File: f\n-same\n+b", Code::Ambiguous, "2 places"),
        ("*** Update File: f\n-omega\n@@\n-alpha", Code::NotFound, "hunk 2"),
        ("*** Update File: f\n@@ nowhere\n-same", Code::NotFound, "`nowhere`"),
        ("*** Update File: f\nalpha", Code::InvalidArgument, "a space, `-`, `+`"),
        ("*** Update File: f", Code::InvalidArgument, "no change"),
        ("*** Update File: f\n-alpha\n*** Update File: link\n-omega", Code::InvalidArgument, "twice"),
        ("*** Update File: f\n*** Move to: binary", Code::Conflict, "exists already"),
        ("*** Update File: f\n+[secret:KEY]", Code::InvalidArgument, "stands for a secret"),
        ("*** Update File: none\n+a", Code::NotFound, "does not exist"),
        ("*** Update File: binary\n+a", Code::InvalidArgument, "not a text file"),
        ("*** Add File: f\n+a", Code::Conflict, "exists already"),
        ("*** Add File: g\n正", Code::InvalidArgument, "`+`"),
        ("*** Add File: .ssh/config\n+a", Code::Denied, "no file was changed"),
        ("*** Add File: ../outside\n+a", Code::Denied, "outside"),
        ("*** Delete File: link", Code::InvalidArgument, "symbolic link"),
        ("*** Rename File: f", Code::InvalidArgument, "`*** Add File: `"),
        (&many, Code::TooLarge, "200 files"),
        // Only writing shows that `first` cannot be both a file and a folder.
        ("*** Delete File: f\n*** Add File: first/inner\n+a", Code::Io, "no file was changed"),
    ] {
        refused(desk.patch(&format!("*** Add File: first\n+a\n{section}")), code, words);
        assert!(!desk.path("first").exists() && desk.text("f") == "alpha\nsame\nomega\nsame\n", "{section}");
    }
    let cut_short = json!({"patch": "*** Begin Patch\n*** Add File: first\n+a\n+*** End Patch"});
    refused(desk.call("apply_patch", cut_short), Code::InvalidArgument, "not whole");
}

#[test]
fn a_file_that_changed_since_it_was_read_takes_only_exact_hunks() {
    let desk = Desk::with("f", "a\n");
    desk.read("f").unwrap();
    desk.put("f", "a\nthe user's line\n");
    refused(desk.patch("*** Delete File: f"), Code::Conflict, "has changed");
    refused(desk.patch("*** Update File: f\n-  a\n+  b"), Code::Conflict, "has changed");
    desk.patch("*** Update File: f\n-a\n+b").unwrap();
    assert_eq!(desk.text("f"), "b\nthe user's line\n");
}

#[test]
fn every_question_comes_before_any_write() {
    let desk = Desk::with("a", "old\n");
    let sections = "*** Update File: a\n-old\n+new\n*** Add File: b\n+b";
    desk.cx.gate.set_mode(Mode::ReadOnly);
    refused(desk.patch(sections), Code::Denied, "read-only");

    desk.cx.gate.set_mode(Mode::AskFirst);
    let (operator, late) = (Arc::new(Mutex::new(0)), desk.path("b"));
    desk.answer(move || {
        *operator.lock().unwrap() += 1;
        if *operator.lock().unwrap() == 2 {
            fs::write(&late, "the user's").unwrap();
        }
        Some(Decision::Once)
    });
    refused(desk.patch(sections), Code::Conflict, "b has changed");
    assert_eq!([desk.text("a"), desk.text("b")], ["old\n", "the user's"]);
    assert!(matches!(&desk.questions()[0].subject, Subject::Diff(diff) if diff.contains("-old\n+new")));
}
