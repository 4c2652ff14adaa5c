//! The kinds of task, with a file for each.
//!
//! A task is one request to one reviewer, with the corrections that follow it. The file of a kind
//! says when such a task is due, what it sends, what it expects and which events follow. Calls,
//! retries, timeouts, budgets and redaction are the same for all kinds, and are not its concern.
//!
//! To add a kind:
//!
//! 1. Write a file here with a [`Definition`] and a type that implements [`Task`]. The unit test
//!    below has a complete small kind.
//!    - Build the request with [`Request::with_diff`] or [`Request::new`].
//!    - Declare the record types of the answer with [`Request::expecting`]. A record of an
//!      undeclared type counts as unparsed text.
//!    - Give the definition a planner, which returns one `TaskPlanned` event for each task.
//!    - To ask one question about each of several findings, implement
//!      `common::per_finding::Question` instead of [`Task`], as `judge.rs` does.
//! 2. Declare the module, and add its definition to [`KINDS`].
//!
//! Such a task is required: if it fails, its reviewer has failed. A task that the review can do
//! without is started in another way, which `scheduler/optional.rs` has.

pub mod ask;
pub mod common;
mod debate;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod judge;
mod plain_review;
pub mod prove;
mod recheck;
mod review;
mod self_check;
pub mod summarise;

use serde_json::Value;

use self::common::{Answer, Request, TaskEvent, TaskInput};
use super::event_log::EventLog;
use crate::model::{ReviewEvent, TaskKind, TaskSpec};
use crate::redact::Redacted;
use crate::review::Review;
use crate::reviewers::Failure;
use crate::store::StoreError;

/// Every kind of task. When no task is running, the first kind that has any due goes next. Rechecks
/// come before debates, because a finding that turns out to be fixed needs no debate.
const KINDS: &[Definition] = &[
    review::DEFINITION,
    recheck::DEFINITION,
    debate::DEFINITION,
    self_check::DEFINITION,
    judge::DEFINITION,
    summarise::DEFINITION,
];

/// Describes how the tasks of one kind are planned and created.
pub struct Definition {
    pub kind: TaskKind,
    /// Plans the tasks that are due. `None` for a kind whose tasks are planned elsewhere.
    pub plan: Option<Planner>,
    /// Makes the task that a `TaskPlanned` event describes, just before it runs.
    pub create: fn(&Review, &TaskInput, &TaskSpec) -> Box<dyn Task>,
}

/// Returns the events that plan the tasks that are due. It is called again whenever all tasks have
/// ended, so it must not plan the same work twice, or the run never ends.
type Planner = fn(&mut EventLog) -> Result<Vec<ReviewEvent>, StoreError>;

/// One attempt at a task, as a conversation with its reviewer.
pub trait Task: Send {
    /// Builds the first request to the reviewer.
    fn first_request(&self, input: &TaskInput) -> Request;

    /// Takes one JSON record of the reviewer's answer. A record that the task has no use for must
    /// go to [`Answer::add_unexpected`], because its text may describe a defect.
    fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent>;

    /// Takes text that was meant as a record, but is not valid JSON.
    fn take_invalid_json(&mut self, text: &str, answer: &mut Answer) {
        answer.unparsed.add(text);
    }

    /// Takes all of a plain-text answer so far. Only a task that asks for text gets any.
    fn take_text(&mut self, _text: Redacted<String>) -> Option<TaskEvent> {
        None
    }

    /// Discards what the current call has cleared, because the call failed or its output was only a
    /// draft.
    fn retract(&mut self) {}

    /// Returns the correction to send after a successful call, if one is due. Later records are the
    /// reply to that correction.
    fn next_request(&mut self, input: &TaskInput, answer: &mut Answer) -> Option<Request> {
        answer.follow_up_request(input, &[])
    }

    /// Ends the task, and returns the events that are stored only if the whole task succeeds.
    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure>;
}

/// Makes a planned task. `spec` is `None` for a review.
pub fn create(
    review: &Review,
    input: &TaskInput,
    spec: Option<&TaskSpec>,
) -> Result<Box<dyn Task>, Failure> {
    if spec.is_none() && input.panelist.is_plain() {
        return Ok(Box::new(plain_review::PlainReview));
    }
    let review_spec = TaskSpec::new(TaskKind::REVIEW);
    let spec = spec.unwrap_or(&review_spec);
    let Some(definition) = KINDS.iter().find(|known| known.kind == spec.kind) else {
        return Err(Failure::new(format!(
            "this version of swisscheese cannot run `{}` tasks; upgrade it",
            spec.kind
        )));
    };
    Ok((definition.create)(review, input, spec))
}

/// Returns the events that plan the next tasks. Called once all tasks have ended. An empty list
/// means that the run is over.
pub fn plan_next(log: &mut EventLog) -> Result<Vec<ReviewEvent>, StoreError> {
    for plan in KINDS.iter().filter_map(|definition| definition.plan) {
        let events = plan(log)?;
        if !events.is_empty() {
            return Ok(events);
        }
    }
    Ok(Vec::new())
}

#[cfg(test)]
mod tests {
    use std::process::ExitStatus;
    use std::sync::Arc;

    use serde_json::json;

    use super::common::RunContext;
    use super::*;
    use crate::change::testing::change_of;
    use crate::config::Packs;
    use crate::model::TaskId;
    use crate::prompt::schema;
    use crate::redact::Redactor;
    use crate::review::Validator;
    use crate::review::testing::{TestRun, voter};
    use crate::reviewers::{Output, StreamReader};
    use crate::sandbox::process::Channel;

    /// A kind that asks for a title for the change, and shows it as a notice.
    const SUGGEST_TITLE: Definition = Definition {
        kind: TaskKind::new("title"),
        plan: Some(|log| Ok(plan_title(log.review()))),
        create: |_, _, _| Box::new(SuggestTitle::default()),
    };

    /// Plans one task in a run, for its first voter.
    fn plan_title(review: &Review) -> Vec<ReviewEvent> {
        let panel = &review.panel;
        let mut specs = panel.tasks.values().filter_map(|task| task.spec.as_ref());
        if specs.any(|spec| spec.kind == SUGGEST_TITLE.kind) {
            return Vec::new();
        }
        let Some(voter) = panel.active_panelists().find(|panelist| panelist.is_voter) else {
            return Vec::new();
        };
        let hunks = review
            .reviewable_hunks()
            .map(|hunk| review.index.hunk(hunk).id);
        vec![ReviewEvent::TaskPlanned {
            task: TaskId(panel.next_task_id),
            reviewer: voter.name.clone(),
            hunks: hunks.collect(),
            spec: Some(TaskSpec::new(SUGGEST_TITLE.kind)),
        }]
    }

    #[test]
    fn a_new_kind_is_planned_once() {
        let change = change_of(&[("a.py", "+leak()\n")]);
        let mut run = TestRun::new(&change, vec![voter("ann", "openai")]);

        let events = plan_title(&run.review);
        assert_eq!(events.len(), 1);

        run.apply(events[0].clone());
        assert!(plan_title(&run.review).is_empty());
    }

    #[derive(Default)]
    struct SuggestTitle {
        title: Option<String>,
    }

    impl Task for SuggestTitle {
        fn first_request(&self, input: &TaskInput) -> Request {
            let instructions = r#"Suggest a title, as {"type":"title","text":"..."}."#;
            let record = json!({"type": schema::one_of(&["title"]), "text": schema::string()});
            Request::with_diff(SUGGEST_TITLE.kind, instructions, input).expecting(vec![record])
        }

        fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
            match record["text"].as_str() {
                Some(text) if record["type"] == "title" => self.title = Some(text.into()),
                _ => answer.add_unexpected(record),
            }
            None
        }

        fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
            match self.title.take() {
                Some(title) => Ok(vec![TaskEvent::Notice(title)]),
                None => Err(Failure::new("it suggested no title")),
            }
        }
    }

    pub(super) fn optional_input() -> TaskInput {
        let change = change_of(&[("a.py", "+leak()\n")]);
        TaskInput {
            id: TaskId(0),
            panelist: voter("sec", "openai"),
            pack: Packs::shipped().get("security").unwrap(),
            hunks: vec![change.files[0].hunks[0].id],
            is_optional: true,
            run: RunContext {
                change: Arc::new(Redactor::default().change(&change).unwrap()),
                context: Arc::default(),
                context_tokens: 0,
            },
        }
    }

    /// Passes what a reviewer has printed through the real stream reader, and on to `task`.
    pub(super) fn read_answer(task: &mut dyn Task, schema: Option<&Value>, stdout: &str) -> Answer {
        let mut answer = Answer::new(Validator {
            files: Vec::new(),
            assigned_hunks: Vec::new(),
            categories: Vec::new(),
            needs_quote: false,
            head_text: Arc::new(|_| None),
        });
        let mut on_output = |output| match output {
            Output::Record(record) => drop(task.take_record(&record, &mut answer)),
            Output::UnparsedText(text) => answer.unparsed.add(&text),
            _ => {}
        };
        let redactor = Redactor::default();
        let mut reader = StreamReader::new(None, &redactor, &mut on_output).with_schema(schema);
        reader.read_lines(Channel::Stdout, stdout).unwrap();
        reader.finish(Ok(ExitStatus::default())).unwrap();
        answer
    }

    #[test]
    fn a_new_kind_sends_the_diff_and_receives_its_own_record_type() {
        for (stdout, unparsed) in [
            (r#"{"type":"title","text":"Fix it"}"#, ""),
            (r#"{"records":[{"Type":"Title","Text":"Fix it"}]}"#, ""),
            (r#"Sure! {"type":"title","text":"Fix it"}"#, "Sure!"),
            (
                r#"{"type":"title","text":"Fix it","note":"It leaks"}"#,
                r#"{"note":"It leaks"}"#,
            ),
        ] {
            let input = optional_input();
            let mut task = SuggestTitle::default();
            let request = task.first_request(&input);
            assert!(request.prompt.contains("+leak()"));

            let mut answer = read_answer(&mut task, request.schema.as_ref(), stdout);
            assert_eq!(answer.unparsed.text(), unparsed);
            assert!(task.next_request(&input, &mut answer).is_none());
            let events = task.finish().unwrap();
            assert!(matches!(&events[..], [TaskEvent::Notice(title)] if title == "Fix it"));
        }
    }

    #[test]
    fn a_record_of_an_undeclared_type_is_unparsed_text() {
        let stdout = r#"{"type":"title","text":"It leaks"}"#;
        let mut task = SuggestTitle::default();
        let answer = read_answer(&mut task, None, stdout);
        assert_eq!(answer.unparsed.text(), stdout);
        assert!(task.finish().is_err());
    }

    #[test]
    fn a_stored_task_is_optional_only_if_it_says_so() {
        let required = json!({"kind": "title", "rounds": {}});
        assert_eq!(json!(TaskSpec::new(SUGGEST_TITLE.kind)), required);
        let optional = json!(TaskSpec::optional(SUGGEST_TITLE.kind));
        for (stored, is_optional) in [(required, false), (optional, true)] {
            let spec: TaskSpec = serde_json::from_value(stored).unwrap();
            assert_eq!(spec.is_optional, is_optional);
        }
    }

    #[test]
    fn each_kind_is_defined_once() {
        for definition in KINDS {
            let same = KINDS.iter().filter(|other| other.kind == definition.kind);
            assert_eq!(same.count(), 1, "{}", definition.kind);
        }
    }
}
