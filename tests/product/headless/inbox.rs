//! Questions that wait in the inbox, and the ways to answer them.

use super::undo::write;
use super::*;

impl Home {
    /// Starts a turn that waits for its answers.
    pub(super) fn start_waiting(&self, flags: &[&str]) -> Child {
        self.command(&[&["agent", "--json", "-m", "go", "--wait-for-answers"], flags].concat()).spawn().unwrap()
    }

    pub(super) fn inbox(&self) -> Vec<Value> {
        self.json(&["approvals", "list"])["approvals"].as_array().unwrap().clone()
    }

    /// The id of the question whose JSON holds `words`, once it waits.
    pub(super) fn await_question(&self, words: &str) -> String {
        let find = || self.inbox().into_iter().find(|question| question.to_string().contains(words));
        eventually(|| find().is_some());
        find().unwrap()["id"].to_string()
    }
}

pub(super) fn ask(question: &str, options: &[&str]) -> Step {
    Step::call("ask_user", json!({"questions": [{"question": question, "options": options}]}))
}

#[test]
fn another_process_approves_and_denies_and_an_answer_counts_once() {
    let (home, model) = scripted([write("a", "1"), write("b", "2"), write("a", "3"), Step::text("ok")]);
    let turn = home.start_waiting(&["--mode", "ask-first"]);
    let id = home.await_question("change a.");
    assert_holds(&home.run(&["approvals", "list"]).ok(), &["change a.", "+", &format!("approvals approve {id}")]);
    assert_error(&home.error(&["approvals", "answer", &id, "yes"]), (2, "INVALID_ARGUMENT"), &["needs an approval"]);
    assert!(!home.workspace().join("a").exists());
    home.json(&["approvals", "approve", &id, "--session"]);

    let second = home.await_question("change b.");
    assert_error(&home.error(&["approvals", "approve", &id]), (2, "NOT_FOUND"), &["not waiting", "approvals list"]);
    let too_long = home.error(&["approvals", "deny", &second, "--reason", &"x".repeat(9000)]);
    assert_error(&too_long, (2, "TOO_LARGE"), &["8000"]);
    assert_error(&home.error(&["approvals", "deny", &u64::MAX.to_string()]), (2, "NOT_FOUND"), &["not waiting"]);
    home.json(&["approvals", "deny", &second, "--reason", "not b"]);

    let ran = finish(turn);
    assert_holds(&ran.stderr, &[&format!("question {id} is waiting")]);
    assert_eq!(column(&ran.json()["toolCalls"], "status"), ["ok", "denied", "ok"]);
    assert_holds(&sent_by(&model, "tool")[1], &["denied this: not b"]);
    assert_eq!((fs::read_to_string(home.workspace().join("a")).unwrap(), home.inbox()), ("3".into(), vec![]));
}

#[test]
fn a_question_dies_with_its_turn_or_its_process() {
    for kills in [false, true] {
        let (home, _model) = scripted([write("a", "1")]);
        let mut turn = home.start_waiting(&["--mode", "ask-first"]);
        let id = home.await_question("change a.");
        if kills {
            turn.kill().unwrap();
        } else {
            home.json(&["sessions", "abort", "go"]);
        }
        finish(turn);
        assert_error(&home.error(&["approvals", "approve", &id]), (2, "NOT_FOUND"), &["not waiting"]);
        assert!(home.inbox().is_empty() && !home.workspace().join("a").exists());
        assert!(!home.database().prepare("SELECT 1 FROM inbox").unwrap().exists([]).unwrap());
    }
}

#[test]
fn the_agent_can_neither_see_nor_answer_the_inbox() {
    let lines = ["approvals list", "approvals approve 1", "approvals deny 1", "approvals answer 1 yes"];
    let tries = Step::calls(lines.map(|line| ("agentos", json!({"command": line}))));
    let (home, model) = scripted([write("a", "1"), tries, Step::text("tried"), Step::text("ok")]);
    let turn = home.start_waiting(&["--mode", "ask-first"]);
    assert_eq!(home.await_question("change a."), "1");
    home.json(&["agent", "-m", "try", "--permissions", "full"]);
    let heard = sent_by(&model, "tool");
    assert!(heard.len() == 4 && heard.iter().all(|result| result.contains("operator only")), "{heard:?}");
    home.json(&["approvals", "deny", "1"]);
    finish(turn).ok();
}

#[test]
fn the_inbox_holds_no_secret_and_no_terminal_code() {
    let secret = "sk-live-0123456789abcdefghij";
    let (home, _model) = scripted([shell(&format!("echo {secret} \x1b[2J")), Step::text("ok")]);
    home.json(&["env", "set", "SHOP_API_KEY", "--value", secret]);
    let turn = home.start_waiting(&["--mode", "ask-first"]);
    let id = home.await_question("echo");
    let stored: String = home.database().query_row("SELECT request FROM inbox", [], |row| row.get(0)).unwrap();
    let listed = home.run(&["approvals", "list"]).ok();
    assert!(!stored.contains(secret) && listed.contains("[2J") && !listed.contains('\x1b'), "{stored}\n{listed}");
    home.json(&["approvals", "deny", &id]);
    finish(turn).ok();
}

#[test]
fn ask_user_takes_a_number_a_choice_or_any_text() {
    let questions = json!([
        {"question": "Which database?", "options": ["SQLite", "Postgres"]},
        {"question": "How many workers?", "options": ["2", "4"]},
        {"question": "What name?"},
        {"question": "Which colour?"},
    ]);
    let (home, model) = scripted([Step::call("ask_user", json!({"questions": questions})), Step::text("ok")]);
    let turn = home.start_waiting(&[]);
    let id = home.await_question("database");
    assert_holds(&home.run(&["approvals", "list"]).ok(), &["2  Postgres", "approvals answer"]);
    assert_error(&home.error(&["approvals", "approve", &id]), (2, "INVALID_ARGUMENT"), &["approvals answer"]);
    assert_error(&home.error(&["approvals", "answer", &id, " "]), (2, "INVALID_ARGUMENT"), &["empty"]);
    home.json(&["approvals", "answer", &id, "2"]);
    home.json(&["approvals", "answer", &home.await_question("workers"), "2"]);
    home.json(&["approvals", "answer", &home.await_question("name?"), "the", "shop"]);
    home.json(&["approvals", "deny", &home.await_question("colour")]);
    finish(turn).ok();
    assert_holds(&sent_by(&model, "tool")[0], &["answer: Postgres\n", "answer: 2\n", "answer: the shop\n", "declined"]);
}

#[test]
fn ask_user_says_when_nobody_is_there_and_refuses_bad_questions() {
    let none = Step::call("ask_user", json!({"questions": []}));
    let (home, model) = scripted([ask("Which?", &["a"]), none, ask("Which?", &["a"; 10]), Step::text("ok")]);
    assert_eq!(column(&home.json(&["agent", "-m", "go"])["toolCalls"], "status"), ["denied", "error", "error"]);
    assert_holds(&sent_by(&model, "tool")[0], &["nobody is there", "say what you assumed"]);
}

#[test]
fn a_terminal_answers_inline_and_a_sentence_approves_nothing() {
    let steps = [ask("Which?", &["red", "blue"]), ask("Why?", &[]), write("a", "1"), Step::text("ok")];
    let (home, model) = scripted(steps);
    let dialogue =
        [("answer: ", ""), ("answer: ", "2"), ("answer: ", "no reason"), ("deny: ", "a moment"), ("deny: ", "d")];
    assert_holds(&home.in_terminal(&["agent", "-m", "go", "--mode", "ask-first"], &dialogue), &["1  red"]);
    assert_holds(&sent_by(&model, "tool").concat(), &["answer: blue", "answer: no reason", "denied this"]);
}
