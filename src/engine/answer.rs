//! Takes in a reviewer's answer to one task: checks each record, and keeps what must go back for
//! correction.
//!
//! Faulty findings go back once, with the diff. Leftover text goes back once, and needs no diff.
//! The two share a call when both are due, so a review takes at most two corrections.

use std::collections::HashSet;

use serde_json::Value;

use super::leftover::Leftover;
use super::minutes::Minutes;
use super::task::News;
use crate::model::{Correction, Fault, HunkId, Observation, Severity, one_line};
use crate::review::Checker;

/// Past this a reviewer is not reviewing, and its task fails.
pub const MOST_FINDINGS: usize = 2_000;
/// More faults than this are rejected without a second try.
const MOST_CORRECTIONS: usize = 50;
const MOST_WARNINGS: usize = 10;
/// How much of a text is stored with its rejection. The reviewer's log has all of it.
const MAX_REJECTED_CHARS: usize = 8_000;

const NO_COVERAGE: &str = "the answer had no coverage record that names a hunk of this task. Review the hunks now: \
                           write your findings, and then the coverage record";

pub struct Answer {
    checker: Checker,
    /// Present in a debate, a judge's task or a recheck, which take no findings.
    pub minutes: Option<Minutes>,
    pub leftover: Leftover,
    call: CallKind,
    has_mended: bool,
    /// Those of earlier calls, as long as no corrected finding has taken their place.
    faults: Vec<Fault>,
    /// Those of the call under way.
    new_faults: Vec<Fault>,
    /// Findings that were no valid JSON. They go back as leftover text, and are rejected unless the
    /// reply writes them again or says that there is nothing more.
    garbled: Vec<Fault>,
    covered: HashSet<HunkId>,
    confidence: Option<f64>,
    /// A correction is not asked to review, so its coverage counts only where the first answer had
    /// none.
    takes_coverage: bool,
    /// The findings that have passed the check. To repeat one mends nothing else.
    passed: Vec<Observation>,
    findings: usize,
    warnings: HashSet<String>,
}

/// What the call under way is for.
#[derive(Clone, Copy, PartialEq)]
enum CallKind {
    First,
    /// Mends faults, with the diff at hand.
    Mending,
    /// Asks only about leftover text.
    FollowUp,
}

/// A `correct` task that is due.
pub enum CorrectionTask {
    /// These hunks go with it.
    Mending(Vec<Correction>, Vec<HunkId>),
    FollowUp(Correction),
}

impl Answer {
    pub fn new(checker: Checker) -> Self {
        Self {
            checker,
            minutes: None,
            leftover: Leftover::default(),
            call: CallKind::First,
            has_mended: false,
            faults: Vec::new(),
            new_faults: Vec::new(),
            garbled: Vec::new(),
            covered: HashSet::new(),
            confidence: None,
            takes_coverage: true,
            passed: Vec::new(),
            findings: 0,
            warnings: HashSet::new(),
        }
    }

    pub fn record(&mut self, record: &Value) -> Option<News> {
        let kind = record["type"].as_str().unwrap_or_default();
        self.leftover.note_record(kind);
        match (kind, &mut self.minutes) {
            ("finding", None) if self.call == CallKind::FollowUp => {
                return self.finding(self.checker.check_without_diff(record));
            }
            ("finding", None) => return self.finding(self.checker.check(record)),
            // It is listed, and a critical holds up the decision. To debate it in turn could go on
            // for ever.
            ("finding", Some(minutes)) => {
                let why = "it was raised in a debate or a recheck, which takes no new finding";
                let fault = self.checker.fault(record.clone(), why.into());
                if fault.severity.is_serious() && self.call == CallKind::FollowUp {
                    minutes.doubt_fixes();
                }
                return self.finding(Err(fault));
            }
            ("coverage", None) => self.take_coverage(record),
            ("coverage" | "nothing-more", _) => {}
            (_, Some(minutes)) if minutes.takes(record) => {
                self.findings += 1;
                if self.findings <= MOST_FINDINGS {
                    return minutes.record(record, &self.checker);
                }
            }
            // This task has no use for it, but its text may tell of a defect.
            _ => self.leftover.add(&record.to_string()),
        }
        None
    }

    fn take_coverage(&mut self, record: &Value) {
        let (hunks, confidence) = self.checker.coverage(record);
        if self.takes_coverage && !hunks.is_empty() {
            let lower = self.confidence.zip(confidence).map(|(a, b)| a.min(b));
            self.confidence = if self.covered.is_empty() {
                confidence
            } else {
                lower
            };
            self.covered.extend(hunks);
        }
    }

    /// A call that failed, or a draft, has cleared and settled nothing. Its findings and its
    /// leftover text stand.
    pub fn retract(&mut self) {
        if let Some(minutes) = &mut self.minutes {
            minutes.forget();
        }
        if self.takes_coverage {
            self.covered.clear();
        }
        self.leftover.forget_records();
    }

    pub fn garbled(&mut self, text: &str) {
        if let Some(minutes) = &mut self.minutes {
            return minutes.garbled(text);
        }
        self.findings += 1;
        if !self.is_overflowing() {
            // The reply to the follow-up is not followed up in its turn.
            let list = if self.leftover.is_asked() {
                &mut self.new_faults
            } else {
                &mut self.garbled
            };
            add_once(list, self.checker.garbled(text));
        }
    }

    pub fn warning(&mut self, message: String) -> Option<News> {
        let message = one_line(&message, 200);
        (self.warnings.len() < MOST_WARNINGS && self.warnings.insert(message.clone()))
            .then_some(News::Warning(message))
    }

    fn finding(&mut self, checked: Result<Observation, Fault>) -> Option<News> {
        self.findings += 1;
        match checked {
            _ if self.is_overflowing() => None,
            Ok(said) => {
                let mends = self.take_mended(&said).map(|fault| fault.reason);
                self.passed.push(said.clone());
                Some(News::Finding { said, mends })
            }
            Err(fault) => {
                add_once(&mut self.new_faults, fault);
                None
            }
        }
    }

    fn take_mended(&mut self, said: &Observation) -> Option<Fault> {
        if let Some(at) = self.mended_by(said, &self.faults) {
            return Some(self.faults.remove(at));
        }
        if self.leftover.is_asked() {
            return self
                .mended_by(said, &self.garbled)
                .map(|at| self.garbled.remove(at));
        }
        None
    }

    /// The fault that a corrected finding answers. One that comes back less severe has not been
    /// answered.
    fn mended_by(&self, said: &Observation, faults: &[Fault]) -> Option<usize> {
        let answers = |fits: &dyn Fn(&Fault) -> bool| {
            let stated = |fault: &Fault| {
                fault.record["severity"]
                    .as_str()?
                    .trim()
                    .parse::<Severity>()
                    .ok()
            };
            let is_lowered = |fault: &Fault| stated(fault) > Some(said.severity);
            faults
                .iter()
                .position(|fault| !is_lowered(fault) && fits(fault))
        };
        answers(&|fault| {
            fault
                .claim()
                .is_some_and(|claim| one_line(claim, 100) == one_line(&said.claim, 100))
        })
        .or_else(|| {
            let is_here = |fault: &Fault| fault.hunks.iter().any(|hunk| said.hunks.contains(hunk));
            let is_new = || {
                self.passed
                    .iter()
                    .all(|earlier| earlier.claim != said.claim)
            };
            answers(&|fault| is_here(fault) && said.severity >= fault.severity && is_new())
        })
    }

    pub fn is_overflowing(&self) -> bool {
        self.findings > MOST_FINDINGS
    }

    /// The call has ended well.
    pub fn end_call(&mut self) {
        if self.leftover.close_reply() {
            self.garbled.clear();
        }
        self.collect_faults();
    }

    /// What to send back next in a review. From here on, records are taken as the reply to it.
    pub fn next_correction(&mut self) -> Option<CorrectionTask> {
        let lacks_coverage = self.covered.is_empty();
        if self.leftover.is_asked() || (self.has_mended && lacks_coverage) {
            // The task is a hole whatever a further call says.
            return None;
        }
        if self.has_mended || (self.faults.is_empty() && !lacks_coverage) {
            return self.follow_up().map(CorrectionTask::FollowUp);
        }
        self.call = CallKind::Mending;
        self.has_mended = true;
        self.takes_coverage = lacks_coverage;
        let faults = self.faults.iter().take(MOST_CORRECTIONS);
        let mut corrections: Vec<_> = faults
            .map(|fault| Correction {
                finding: fault.record.clone(),
                problem: fault.reason.clone(),
            })
            .collect();
        if lacks_coverage {
            corrections.push(Correction {
                finding: serde_json::json!({}),
                problem: NO_COVERAGE.into(),
            });
        }
        corrections.extend(self.leftover.ask());
        Some(CorrectionTask::Mending(corrections, self.hunks_to_mend()))
    }

    /// The question about leftover text, if one is due. From here on, records are taken as the
    /// reply to it.
    pub fn follow_up(&mut self) -> Option<Correction> {
        let correction = self.leftover.ask()?;
        self.call = CallKind::FollowUp;
        self.takes_coverage = false;
        if let Some(minutes) = &mut self.minutes {
            minutes.keep_answers();
        }
        Some(correction)
    }

    /// The findings that a follow-up need not write again.
    pub fn recorded(&self) -> Vec<Observation> {
        self.minutes
            .as_ref()
            .map_or_else(|| self.passed.clone(), Minutes::open_findings)
    }

    fn hunks_to_mend(&self) -> Vec<HunkId> {
        let mut hunks = self.checker.assigned.clone();
        if !self.takes_coverage {
            // The right line may be elsewhere in the same file.
            let files = self.checker.files.iter().filter(|file| {
                file.hunks
                    .iter()
                    .any(|hunk| self.faults.iter().any(|it| it.hunks.contains(&hunk.id)))
            });
            let nearby: HashSet<HunkId> = files
                .flat_map(|file| file.hunks.iter().map(|hunk| hunk.id))
                .collect();
            if hunks.iter().any(|hunk| nearby.contains(hunk)) {
                hunks.retain(|hunk| nearby.contains(hunk));
            }
        }
        hunks
    }

    pub fn coverage(&self) -> Option<News> {
        let hunks: Vec<HunkId> = self
            .checker
            .assigned
            .iter()
            .copied()
            .filter(|hunk| self.covered.contains(hunk))
            .collect();
        (!hunks.is_empty()).then_some(News::Coverage {
            hunks,
            confidence: self.confidence,
        })
    }

    /// Lists the leftover text among the rejected findings. Nobody knows how severe it is, so it
    /// counts as a critical.
    pub fn reject_leftover(&mut self) {
        let record =
            serde_json::json!({"text": one_line(self.leftover.text(), MAX_REJECTED_CHARS)});
        let reason = format!(
            "its answer held {}, which is no record and was not settled",
            self.leftover.quote()
        );
        self.faults.push(self.checker.fault(record, reason));
    }

    /// What is still wrong.
    pub fn into_faults(mut self) -> Vec<Fault> {
        self.collect_faults();
        for fault in self.garbled {
            add_once(&mut self.faults, fault);
        }
        self.faults
    }

    /// Adds the faults of the last call to the earlier ones. A fault that came back faulty is
    /// listed once.
    fn collect_faults(&mut self) {
        let earlier = self.faults.len();
        for new in std::mem::take(&mut self.new_faults) {
            let is_repeat = |fault: &Fault| {
                fault.claim() == new.claim()
                    && fault.severity >= new.severity
                    && new.hunks.iter().all(|hunk| fault.hunks.contains(hunk))
            };
            if !self.faults[..earlier].iter().any(is_repeat) {
                self.faults.push(new);
            }
        }
    }
}

fn add_once(faults: &mut Vec<Fault>, fault: Fault) {
    if !faults.contains(&fault) {
        faults.push(fault);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::change::testing::change_of;

    fn finding(severity: &str, quote: &str) -> Value {
        json!({"type": "finding", "severity": severity, "category": "security", "path": "a.py", "line_start": 1, "quote": quote, "claim": "Leak"})
    }

    /// An answer with one misquoted critical and coverage of the first of two hunks, once it was
    /// sent back.
    fn sent_back() -> (Answer, Vec<HunkId>) {
        let files = change_of(&[("a.py", "+leak()\n"), ("b.py", "+fine()\n")]).files;
        let assigned: Vec<HunkId> = files.iter().map(|file| file.hunks[0].id).collect();
        let mut answer = Answer::new(Checker {
            files,
            assigned: assigned.clone(),
            categories: Vec::new(),
            needs_quote: true,
            head_text: std::sync::Arc::new(|_| None),
        });
        answer.record(&finding("critical", "nothing"));
        answer.record(&json!({"type": "coverage", "hunks": [assigned[0]]}));
        answer.end_call();
        let Some(CorrectionTask::Mending(corrections, hunks)) = answer.next_correction() else {
            unreachable!("a misquoted finding goes back with the diff")
        };
        assert_eq!((corrections.len(), &hunks[..]), (1, &assigned[..1]));
        (answer, assigned)
    }

    #[test]
    fn a_fault_is_gone_only_if_it_comes_back_whole_and_as_severe() {
        for (correction, left) in [
            (finding("critical", "leak()"), 0),
            (finding("nit", "leak()"), 1),
            (finding("critical", "no"), 1),
        ] {
            let (mut answer, _) = sent_back();
            answer.record(&correction);
            assert_eq!(answer.into_faults().len(), left, "{correction}");
        }
        assert_eq!(sent_back().0.into_faults().len(), 1);
    }

    #[test]
    fn a_lesser_finding_of_another_wording_mends_nothing() {
        let (mut answer, _) = sent_back();
        answer.faults[0].record["severity"] = "high".into();
        let mut other = finding("nit", "leak()");
        other["claim"] = "The name is short".into();
        answer.record(&other);
        assert_eq!(answer.into_faults().len(), 1);
    }

    #[test]
    fn a_correction_cannot_widen_the_coverage() {
        let (mut answer, assigned) = sent_back();
        answer.record(&json!({"type": "coverage", "hunks": assigned}));
        assert!(
            matches!(answer.coverage(), Some(News::Coverage { hunks, .. }) if hunks == assigned[..1])
        );
    }
}
