//! Standard input and attached files.

use super::*;

#[test]
fn a_pipe_or_a_file_is_joined_to_the_message() {
    let (home, model) = agreeable();
    let asked = || sent_by(&model, "user").concat();
    home.pipe("+ a line", &["agent", "-m", "review this"]).ok();
    assert!(asked().starts_with("review this\n\n<attachment name=\"stdin\">\n+ a line\n</attachment>"), "{}", asked());

    let file = fs::File::open(home.write("task", "the whole task")).unwrap();
    Ran::from(home.command(&["agent"]).stdin(file).output().unwrap()).ok();
    assert!(asked().starts_with("the whole task\n\n<date>"), "{}", asked());

    home.pipe("\n", &["-m", "- alone"]).ok();
    assert!(asked().starts_with("- alone\n\n<date>"), "{}", asked());
    assert_error(&home.pipe("", &["agent", "--json"]).error(), (2, "INVALID_ARGUMENT"), &["no message", "-m"]);
}

#[test]
fn a_slow_pipe_gets_a_notice_and_is_not_dropped() {
    let (home, model) = agreeable();
    let mut child = home.spawn(&["agent", "--json", "-m", "review"]);
    await_line(&mut child.stderr, "Waiting for standard input");
    child.stdin.take().unwrap().write_all(b"at last").unwrap();
    finish(child).json();
    assert_holds(&sent_by(&model, "user")[0], &["at last"]);
}

#[test]
fn a_silent_pipe_is_given_up_on_unless_a_flag_decides() {
    let (home, model) = agreeable();
    let patient = home.spawn(&["agent", "--json", "-m", "patient", "--stdin"]);
    let with_open_pipe = |args: &[&str]| {
        let mut child = home.spawn(args);
        let _open = child.stdin.take();
        finish(child)
    };
    with_open_pipe(&["agent", "-m", "go", "--no-stdin"]).ok();
    let failure = with_open_pipe(&["agent", "--json", "-m", "go"]).error();
    assert_error(&failure, (2, "STDIN_SILENT"), &["30 s", "--stdin", "--no-stdin"]);
    assert_eq!(model.requests().len(), 1);
    assert_eq!(finish(patient).json()["text"], "ok");
}

#[test]
fn text_and_images_are_attached() {
    let (home, model) = agreeable();
    home.write("notes.txt", b"\xff\xfec\0a\0f\0\xe9\0");
    home.write("shot", b"\x89PNG\r\n");
    home.json(&["agent", "-m", "look", "-f", "notes.txt", "-f", "shot"]);
    let parts = sent(&model)[1]["content"].to_string();
    assert_holds(&parts, &[r#"name=\"notes.txt\">\ncafé\n"#, "data:image/png;base64,iVBORw0K"]);
}

#[test]
fn what_cannot_be_attached_is_refused_before_any_call() {
    let (home, model) = agreeable();
    home.write("program", b"\x7fELF\0\0");
    for (path, code, cause) in [
        ("missing", "NOT_FOUND", "missing"),
        ("program", "INVALID_ARGUMENT", "neither text nor an image"),
        (".", "INVALID_ARGUMENT", "directory"),
        ("/dev/zero", "TOO_LARGE", "32 MiB"),
    ] {
        assert_error(&home.error(&["agent", "-m", "look", "-f", path]), (2, code), &[cause]);
    }
    assert!(model.requests().is_empty());
}
