//! Seeing and answering what waits for the operator, from any process.

use jiff::Timestamp;

use super::Done;
use super::prelude::*;
use crate::approvals::inbox::Question;
use crate::approvals::{Decision, Request, Subject};
use crate::text::visible;
use crate::view::{Look, units};

const LONGEST_ANSWER: usize = 8000;

arguments! {
    /// Show what waits for your answer, in any agentos process.
    pub struct List {}

    /// Approve a call or a plan that is waiting.
    pub struct Approve {
        /// The id in `approvals list`.
        pub id: u64,
        /// Also for the rest of the session.
        #[arg(long)]
        pub session: bool,
        /// Also from now on, in this workspace.
        #[arg(long, conflicts_with = "session")]
        pub always: bool,
    }

    /// Deny a call or a plan that is waiting, or decline to answer.
    pub struct Deny {
        /// The id in `approvals list`.
        pub id: u64,
        /// What the agent is told.
        #[arg(long)]
        pub reason: Option<String>,
    }

    /// Answer a question that the agent asked.
    pub struct Answer {
        /// The id in `approvals list`.
        pub id: u64,
        /// A choice, its number, or your own words.
        #[arg(required = true, allow_negative_numbers = true)]
        pub text: Vec<String>,
    }
}

outputs! {
    pub struct Waiting {
        pub approvals: Vec<Question>,
    }
}

impl Command for List {
    const SPEC: Spec = Spec::new("approvals list").reads();
    type Output = Waiting;

    async fn run(self, cx: &Context) -> Result<Waiting> {
        Ok(Waiting { approvals: cx.engine.inbox().await? })
    }
}

/// Each is shown whole and not as a table's row, since it may be approved on what is seen here.
impl Present for Waiting {
    fn view(&self) -> View {
        let shown = |Question { id, session_key, request, asked_at, .. }: &Question| {
            let about = format!(" · {session_key} · {}", units::ago(*asked_at, Timestamp::now()));
            let heading = View::Text(vec![Span::new(format!("● {id}"), Role::Warning), Span::new(about, Role::Muted)]);
            let remembers = request.remembers().map(|grants| format!("--session or --always would allow: {grants}"));
            let next = match request.subject {
                Subject::Choices(_) => format!("agentos approvals answer {id} TEXT"),
                _ => format!("agentos approvals approve {id}, or deny {id}"),
            };
            let advice = remembers.into_iter().chain([next]).map(View::muted);
            View::Lines([heading, reason_view(request), subject_view(request)].into_iter().chain(advice).collect())
        };
        match self.approvals.as_slice() {
            [] => View::muted("Nothing is waiting for you."),
            waiting => View::Sections(waiting.iter().map(shown).collect()),
        }
    }
}

pub fn reason_view(request: &Request) -> View {
    View::Text(vec![Span::new(visible(&request.reason), Look::default().bold())])
}

/// Exactly what would happen, or what there is to choose from.
pub fn subject_view(request: &Request) -> View {
    match &request.subject {
        Subject::Diff(diff) => View::Diff(diff.clone()),
        Subject::Plan(plan) => View::Markdown(plan.clone()),
        Subject::Command(text) | Subject::Path(text) => View::Verbatim(visible(text).into()),
        Subject::Choices(choices) => {
            View::Lines((1..).zip(choices).map(|(number, choice)| View::text(format!("{number}  {choice}"))).collect())
        }
    }
}

/// Gives the decision to the question, in the process that waits for it.
async fn settle<C: Command<Output = Done>>(
    cx: &Context,
    (id, command): (u64, &C),
    decide: impl FnOnce(&Subject) -> Result<Decision>,
) -> Result<()> {
    let Question { session_key, request, owner, .. } = cx.engine.question(id).await?;
    // A question's id means nothing once it is closed, so the audit row gets the question itself.
    cx.note("asker", &session_key);
    cx.note("question", &request.reason);
    request.remembers().inspect(|grants| cx.note("grants", grants));
    // A diff stays out: it is the content of a file, which the transcript holds.
    if let Subject::Command(text) | Subject::Path(text) = &request.subject {
        cx.note("subject", text);
    }
    let decision = decide(&request.subject)?;
    match cx.engine.is_listening_as(&owner) {
        true => cx.engine.answer(id, decision),
        false => cx.run_in(&owner, command).await.map(drop),
    }
}

fn bounded(text: &str) -> Result<Option<String>> {
    if text.len() > LONGEST_ANSWER {
        return Err(Error::new(Code::TooLarge, format!("an answer takes at most {LONGEST_ANSWER} bytes"))
            .hint("put the rest in a file, and name that"));
    }
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

impl Command for Approve {
    const SPEC: Spec = Spec::new("approvals approve");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let id = self.id;
        let decide = |subject: &Subject| match (subject, &self) {
            (Subject::Choices(_), _) => Err(Error::invalid(format!("question {id} needs an answer, not an approval"))
                .hint(format!("use `agentos approvals answer {id} TEXT`"))),
            (_, Self { always: true, .. }) => Ok(Decision::Always),
            (_, Self { session: true, .. }) => Ok(Decision::Session),
            _ => Ok(Decision::Once),
        };
        settle(cx, (id, &self), decide).await?;
        Done::new("Approved")
    }
}

impl Command for Deny {
    const SPEC: Spec = Spec::new("approvals deny");
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let reason = bounded(self.reason.as_deref().unwrap_or_default())?;
        settle(cx, (self.id, &self), |_| Ok(Decision::Deny { reason })).await?;
        Done::new("Denied")
    }
}

impl Command for Answer {
    const SPEC: Spec = Spec::new("approvals answer").private(&["text"]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let id = self.id;
        let empty = || Error::invalid("the answer is empty").hint(format!("to decline, use `approvals deny {id}`"));
        let typed = bounded(&self.text.join(" "))?.ok_or_else(empty)?;
        let decide = |subject: &Subject| match subject {
            Subject::Choices(choices) => Ok(Decision::Reply { text: chosen(&typed, choices).into() }),
            _ => Err(Error::invalid(format!("question {id} needs an approval, not an answer"))
                .hint(format!("use `agentos approvals approve {id}` or `deny {id}`"))),
        };
        settle(cx, (id, &self), decide).await?;
        Done::new("Answered")
    }
}

/// A number picks a choice, unless it is one itself.
fn chosen<'a>(typed: &'a str, choices: &'a [String]) -> &'a str {
    let numbered = typed.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?));
    numbered.filter(|_| !choices.iter().any(|choice| choice == typed)).map_or(typed, String::as_str)
}
