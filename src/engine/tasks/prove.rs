//! Asks a reviewer for a test of each of some findings. The reviewer runs nothing.
//!
//! - `scheduler/proofs.rs` starts it, as an optional task.
//! - It sends the findings with their hunks, the change's description and tests, and what the
//!   runner has found out about the project. A second try is a task of its own, with `corrections`.
//! - It expects a `reproduction` record for each finding.
//! - Each test gives a `ReproductionWritten` event as it arrives, so that a call which fails later
//!   has not been paid for in vain. Any other answer gives an inconclusive proof.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::Task;
use super::common::{Answer, Request, TaskEvent, TaskInput};
use crate::model::{
    Correction, Finding, FindingId, PresentedFinding, Proof, ProofStage, RawFinding, Reproduction,
    ReproductionNotes, ReviewEvent, ReviewerName, TaskKind, one_line,
};
use crate::prompt::{self, ProofMaterial, schema};
use crate::reviewers::Failure;

const RECORD_TYPE: &str = "reproduction";
const MAX_SENTENCE_CHARS: usize = 600;
/// A reproduction is stored, shown and posted in full.
const MAX_TEST_BYTES: usize = 100_000;
const MAX_FILES: usize = 20;

/// One claim that is to be tested.
pub struct Claim {
    finding: PresentedFinding,
    /// The other sources at the same place, which the test may cover too.
    others: Vec<FindingId>,
    /// The result of the first try, if this is the second.
    first_try: Option<Arc<Proof>>,
}

impl Claim {
    /// The claim of `source`, which is one of the sources of `finding`.
    pub fn new(finding: &Finding, source: &RawFinding, first_try: Option<Arc<Proof>>) -> Self {
        let mut details = source.details.clone();
        let mut others = Vec::new();
        for other in &finding.sources {
            if other.id != source.id && other.details.is_at_same_place(&source.details) {
                let id = &other.id;
                let place = &other.details.place;
                let claim = &other.details.claim;
                details.evidence += &format!("\nOther report {id}, at {place}: {claim}");
                others.push(id.clone());
            }
        }
        let finding = PresentedFinding {
            id: source.id.clone(),
            details,
            original_lines: None,
            own_letter: None,
            questions: Vec::new(),
            debate: Vec::new(),
        };
        Self {
            finding,
            others,
            first_try,
        }
    }

    fn correction(&self) -> Option<Correction> {
        let proof = self.first_try.as_ref()?;
        let mut problem = proof.detail.clone().unwrap_or_default();
        if let Some(head) = &proof.head {
            problem += &format!("\nIt printed:\n{}", head.output);
        }
        let finding = json!({
            "type": RECORD_TYPE,
            "finding": self.finding.id,
            "expects": proof.reproduction.expects,
            "files": proof.reproduction.files,
            "command": proof.reproduction.command,
        });
        Some(Correction { finding, problem })
    }
}

pub struct Prove {
    reviewer: ReviewerName,
    claims: Vec<Claim>,
    material: ProofMaterial,
    answered: HashSet<FindingId>,
    /// What was wrong with the last invalid record on each finding.
    problems: HashMap<FindingId, String>,
}

impl Prove {
    pub fn new(reviewer: ReviewerName, claims: Vec<Claim>, material: ProofMaterial) -> Self {
        Self {
            reviewer,
            claims,
            material,
            answered: HashSet::new(),
            problems: HashMap::new(),
        }
    }

    /// Returns the event to store, or what is wrong with the record.
    fn read(&self, record: &Value, claim: &Claim) -> Result<ReviewEvent, String> {
        let reviewer = &self.reviewer;
        let source = claim.finding.id.clone();
        let declined = |reason: String| {
            let proof = Proof::inconclusive(Reproduction::missing(reviewer.clone()), reason);
            Ok(proof_event(&source, Arc::new(proof), ProofStage::Done))
        };
        // A test of intended behaviour would always be "reproduced", so it is not even run.
        if let Some(reason) = stated_reason(&record["intended"]) {
            return declined(format!("{reviewer} takes this to be intended: {reason}"));
        }
        if let Some(reason) = stated_reason(&record["unable"]) {
            return declined(format!("{reviewer} wrote no test: {reason}"));
        }

        let reproduction = Reproduction {
            reviewer: reviewer.clone(),
            expects: sentence(&record["expects"]),
            basis: sentence(&record["basis"]),
            files: read_files(&record["files"])?,
            command: read_command(&record["command"])?,
        };
        let mut covers = claim.others.clone();
        let named = record["covers"].as_array();
        covers.retain(|id| named.is_some_and(|ids| ids.iter().any(|it| it == id.as_str())));
        let notes = ReproductionNotes {
            covers,
            is_second_try: claim.first_try.is_some(),
        };
        Ok(ReviewEvent::ReproductionWritten {
            source,
            reproduction,
            notes,
        })
    }

    fn unanswered_event(&self, claim: &Claim) -> ReviewEvent {
        let source = &claim.finding.id;
        if let Some(first_try) = &claim.first_try {
            return proof_event(source, Arc::clone(first_try), ProofStage::Done);
        }
        let reviewer = &self.reviewer;
        let reason = match self.problems.get(source) {
            Some(problem) => format!("the answer of {reviewer} could not be used: {problem}"),
            None => format!("the answer of {reviewer} had no `reproduction` for this finding"),
        };
        let proof = Proof::inconclusive(Reproduction::missing(reviewer.clone()), reason);
        proof_event(source, Arc::new(proof), ProofStage::Faulty)
    }
}

impl Task for Prove {
    fn first_request(&self, input: &TaskInput) -> Request {
        let claims = self.claims.iter();
        let findings: Vec<_> = claims.clone().map(|claim| claim.finding.clone()).collect();
        let corrections: Vec<_> = claims.filter_map(Claim::correction).collect();
        let prompt = prompt::compose_proof(
            include_str!("prove.md"),
            &input.for_prompt(&input.hunks, &[]),
            &self.material,
            &findings,
            &corrections,
        );
        // A strict schema has no maps, so it asks for the files as a list.
        let file = json!({"path": schema::string(), "text": schema::string()});
        let record = json!({
            "type": schema::one_of(&[RECORD_TYPE]),
            "finding": schema::string(),
            "intended": schema::optional_string(),
            "unable": schema::optional_string(),
            "basis": schema::optional_string(),
            "expects": schema::optional_string(),
            "files": schema::array_of(schema::strict_object(file)),
            "command": schema::array_of(schema::string()),
            "covers": schema::array_of(schema::string()),
        });
        Request {
            findings,
            corrections,
            ..Request::new(TaskKind::PROVE, prompt, input.hunks.clone()).expecting(vec![record])
        }
    }

    fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
        let id = record["finding"].as_str().unwrap_or_default().trim();
        let claim = self.claims.iter().find(|it| it.finding.id.as_str() == id);
        let claim = match claim {
            Some(claim) if record["type"] == RECORD_TYPE => claim,
            _ => {
                answer.add_unexpected(record);
                return None;
            }
        };
        if !answer.count_finding() {
            return None;
        }
        let source = claim.finding.id.clone();
        match self.read(record, claim) {
            Ok(event) => {
                self.answered.insert(source);
                Some(TaskEvent::store(event))
            }
            Err(problem) => {
                self.answered.remove(&source);
                self.problems.insert(source, problem);
                None
            }
        }
    }

    fn take_invalid_json(&mut self, text: &str, _answer: &mut Answer) {
        for claim in &self.claims {
            let source = &claim.finding.id;
            if text.contains(source.as_str()) {
                self.answered.remove(source);
                let problem = "its record is not valid JSON on one line";
                self.problems.insert(source.clone(), problem.into());
            }
        }
    }

    fn retract(&mut self) {
        self.answered.clear();
    }

    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
        let mut events = Vec::new();
        for claim in &self.claims {
            if !self.answered.contains(&claim.finding.id) {
                events.push(TaskEvent::store(self.unanswered_event(claim)));
            }
        }
        Ok(events)
    }
}

fn proof_event(source: &FindingId, proof: Arc<Proof>, stage: ProofStage) -> ReviewEvent {
    ReviewEvent::Proved {
        source: source.clone(),
        proof,
        suggestion: None,
        stage,
    }
}

/// The text of a field, unless it only says that the field does not apply.
pub(super) fn sentence(field: &Value) -> Option<String> {
    let text = one_line(field.as_str()?.trim(), MAX_SENTENCE_CHARS);
    let word = text.trim_end_matches('.').to_lowercase();
    if ["", "null", "none", "no", "false", "n/a"].contains(&word.as_str()) {
        return None;
    }
    Some(text)
}

fn stated_reason(field: &Value) -> Option<String> {
    if *field == true {
        return Some("it gave no reason".into());
    }
    sentence(field)
}

/// Reads a map from paths to texts, or a list of objects that each have a `path` and a `text`.
pub(super) fn read_files(field: &Value) -> Result<BTreeMap<String, String>, String> {
    const SHAPE: &str = "`files` must give a `path` and a `text` for each file";
    let entries: Vec<(Option<&str>, &Value)> = match field {
        Value::Null => Vec::new(),
        Value::Object(map) => map
            .iter()
            .map(|(path, text)| (Some(&**path), text))
            .collect(),
        Value::Array(list) => list
            .iter()
            .map(|file| (file["path"].as_str(), &file["text"]))
            .collect(),
        _ => return Err(SHAPE.into()),
    };
    let mut files = BTreeMap::new();
    for (path, text) in entries {
        let (Some(path), Some(text)) = (path, text.as_str()) else {
            return Err(SHAPE.into());
        };
        if files.insert(path.to_owned(), text.to_owned()).is_some() {
            return Err(format!("`files` has {} twice", one_line(path, 200)));
        }
    }
    let bytes: usize = files
        .iter()
        .map(|(path, text)| path.len() + text.len())
        .sum();
    if files.len() > MAX_FILES || bytes > MAX_TEST_BYTES {
        return Err(format!(
            "a test may have {MAX_FILES} files and {MAX_TEST_BYTES} bytes at most"
        ));
    }
    Ok(files)
}

pub(super) fn read_command(field: &Value) -> Result<Vec<String>, String> {
    match serde_json::from_value::<Vec<String>>(field.clone()) {
        Ok(command) if command.concat().len() > MAX_TEST_BYTES => {
            Err(format!("`command` may have {MAX_TEST_BYTES} bytes at most"))
        }
        Ok(command) if command.first().is_some_and(|program| !program.is_empty()) => Ok(command),
        _ => Err("`command` must be a list of a program and its arguments".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{optional_input, read_answer};
    use super::*;
    use crate::change::testing::change_of;
    use crate::redact::Redactor;
    use crate::review::testing::{TestRun, voter};
    use crate::reviewers::{Output, StreamReader};
    use crate::sandbox::process::Channel;

    fn task() -> Prove {
        let change = change_of(&[("a.py", "+leak()\n")]);
        let mut run = TestRun::new(&change, vec![voter("ann", "openai")]);
        let record = json!({"severity": "warning", "category": "correctness", "path": "a.py",
            "line_start": 1, "quote": "leak()", "claim": "It leaks"});
        let id = run.raise(0, record);
        let finding = run.review.findings.get(&id).unwrap();
        let claims = vec![Claim::new(finding, &finding.lead, None)];
        Prove::new("ann".into(), claims, ProofMaterial::default())
    }

    #[test]
    fn a_file_comes_through_the_stream_byte_for_byte_in_either_form() {
        let text =
            "\t<think>\r\n```\n{\"type\":\"finding\",\"claim\":\"\\\\n\"}\n</think> é\u{1b}  \n\n";
        for files in [
            json!({"claim": text}),
            json!([{"path": "claim", "text": text}]),
        ] {
            let task = task();
            let schema = task.first_request(&optional_input()).schema;
            let id = &task.claims[0].finding.id;
            let record = json!({"type": RECORD_TYPE, "finding": id, "files": files,
                "command": ["sh"], "intended": null});
            let mut records = Vec::new();
            let mut on_output = |output| {
                if let Output::Record(record) = output {
                    records.push(record);
                }
            };
            let redactor = Redactor::default();
            let mut reader =
                StreamReader::new(None, &redactor, &mut on_output).with_schema(schema.as_ref());
            reader
                .read_lines(
                    Channel::Stdout,
                    &format!("Here:\n```json\n{record:#}\n```\n"),
                )
                .unwrap();
            reader.finish(Ok(Default::default())).unwrap();

            assert_eq!(records.len(), 1);
            let event = task.read(&records[0], &task.claims[0]).unwrap();
            let ReviewEvent::ReproductionWritten { reproduction, .. } = event else {
                panic!("{event:?}");
            };
            assert_eq!(reproduction.files["claim"], text);
        }
    }

    #[test]
    fn an_invalid_record_goes_back_with_what_is_wrong() {
        let mut task = task();
        let schema = task.first_request(&optional_input()).schema;
        let id = &task.claims[0].finding.id;
        let record = json!({"type": RECORD_TYPE, "finding": id, "command": "sh test.sh"});
        read_answer(&mut task, schema.as_ref(), &record.to_string());

        let ReviewEvent::Proved { proof, stage, .. } = task.unanswered_event(&task.claims[0])
        else {
            panic!("it has no proof");
        };
        assert_eq!(stage, ProofStage::Faulty);
        assert!(
            proof
                .detail
                .as_ref()
                .unwrap()
                .contains("`command` must be a list")
        );
    }
}
