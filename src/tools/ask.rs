//! `ask_user`: puts questions to the operator, and waits for the answers.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Output, Tool, ToolContext};
use crate::approvals::{Decision, Request, Subject};
use crate::error::{Code, Error, Result};
use crate::text::{head, one_line};

const MOST_QUESTIONS: usize = 4;
/// One digit picks any of them.
const MOST_OPTIONS: usize = 9;
const LONGEST_QUESTION: usize = 4000;
const LONGEST_OPTION: usize = 300;

pub struct AskUser;

#[derive(Deserialize, JsonSchema)]
pub struct AskArgs {
    /// At most 4.
    questions: Vec<Question>,
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    question: String,
    /// Short answers to pick from, the best first. The user can always write another.
    #[serde(default)]
    options: Vec<String>,
}

impl Question {
    fn is_valid(&self) -> bool {
        let fits = |text: &str, limit| !one_line(text).is_empty() && text.len() <= limit;
        fits(&self.question, LONGEST_QUESTION)
            && self.options.len() <= MOST_OPTIONS
            && self.options.iter().all(|option| fits(option, LONGEST_OPTION))
    }
}

impl Tool for AskUser {
    type Args = AskArgs;
    const NAME: &'static str = "ask_user";
    const DESCRIPTION: &'static str = "Ask the user a question, with choices or for free text, and wait for the answer. \
        Only for a decision that is theirs to make.";
    const READ_ONLY: bool = true;

    fn subject(args: &AskArgs) -> String {
        args.questions.iter().map(|asked| asked.question.as_str()).collect::<Vec<_>>().join("\n")
    }

    async fn run(&self, AskArgs { questions }: AskArgs, cx: &ToolContext) -> Result<Output> {
        if !(1..=MOST_QUESTIONS).contains(&questions.len()) || !questions.iter().all(Question::is_valid) {
            return Err(Error::invalid(
                "nothing was asked: a question or an option is empty, too long or one too many",
            )
            .hint(format!(
                "ask 1 to {MOST_QUESTIONS} questions of up to {LONGEST_QUESTION} bytes, each with up to \
                     {MOST_OPTIONS} options of up to {LONGEST_OPTION}"
            )));
        }
        let (mut text, mut answers) = (String::new(), Vec::new());
        for Question { question, options } in questions {
            let choices = Subject::Choices(options.iter().map(|option| one_line(option)).collect());
            let decision = cx.cancel.run_until_cancelled(cx.gate.ask(Request::once(&question, choices))).await;
            let answer = match decision.filter(|_| !cx.cancel.is_cancelled()) {
                None if answers.is_empty() => return Err(Error::interrupted()),
                None => break,
                Some(None) => {
                    return Err(Error::new(Code::Denied, "nobody is there to answer")
                        .hint("do not ask again: take the most sensible course, and say what you assumed"));
                }
                Some(Some(Decision::Reply { text })) => text,
                Some(Some(Decision::Deny { reason: Some(reason) })) => format!("(declined to answer: {reason})"),
                Some(Some(_)) => "(declined to answer)".into(),
            };
            text += &format!("Question: {question}\nThe user's answer: {answer}\n");
            answers.push(one_line(head(&answer, 200)));
        }
        Ok(Output::ok(text, answers.join("; ")))
    }
}
