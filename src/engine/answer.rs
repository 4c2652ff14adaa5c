//! Takes in a reviewer's records for one task: checks each, and keeps what must go back for correction.

use std::collections::HashSet;

use serde_json::Value;

use super::minutes::Minutes;
use super::task::News;
use crate::contract::{Correction, Fault, HunkId, Observation, Severity, one_line};
use crate::synthesis::Checker;

/// Past this a reviewer is not reviewing, and its task fails.
pub const MOST_FINDINGS: usize = 2_000;
/// More faults than this are rejected without a second try.
const MOST_CORRECTIONS: usize = 50;
const MOST_WARNINGS: usize = 10;

const NO_COVERAGE: &str = "the answer had no coverage record that names a hunk of this task. Review the hunks now: \
                           write your findings, and then the coverage record";

pub struct Answer {
    checker: Checker,
    /// Present in a debate or a judge's task, which takes no findings.
    pub minutes: Option<Minutes>,
    /// Those of the first call, as long as no corrected finding has taken their place.
    faults: Vec<Fault>,
    /// Those of the correction.
    late_faults: Option<Vec<Fault>>,
    covered: HashSet<HunkId>,
    confidence: Option<f64>,
    /// A correction is not asked to review, so its coverage counts only where the first answer had none.
    takes_coverage: bool,
    /// The claims that have passed the check. To repeat one mends nothing else.
    passed: HashSet<String>,
    findings: usize,
    warnings: HashSet<String>,
}

impl Answer {
    pub fn new(checker: Checker) -> Self {
        let (faults, covered, passed, warnings) = Default::default();
        Self {
            passed,
            checker,
            minutes: None,
            faults,
            late_faults: None,
            covered,
            confidence: None,
            takes_coverage: true,
            findings: 0,
            warnings,
        }
    }

    pub fn record(&mut self, record: &Value) -> Option<News> {
        let kind = record["type"].as_str().unwrap_or_default();
        if let Some(minutes) = &mut self.minutes {
            self.findings += 1;
            return match kind {
                _ if self.findings > MOST_FINDINGS => None,
                _ if kind == minutes.expects() => minutes.record(record, &self.checker),
                // It is listed, and a critical holds up the decision. To debate it in turn could go on for ever.
                "finding" => {
                    let why = "it was raised in a debate, which takes no new finding";
                    let fault = self.checker.fault(record.clone(), why.into());
                    self.faults.extend(Some(fault).filter(|fault| !self.faults.contains(fault)));
                    None
                }
                _ => None,
            };
        }
        match kind {
            "finding" => self.finding(self.checker.check(record)),
            "coverage" => {
                let (hunks, confidence) = self.checker.coverage(record);
                if self.takes_coverage && !hunks.is_empty() {
                    let lower = self.confidence.zip(confidence).map(|(a, b)| a.min(b));
                    self.confidence = if self.covered.is_empty() { confidence } else { lower };
                    self.covered.extend(hunks);
                }
                None
            }
            other => self.warning(format!("unknown record `{other}`")),
        }
    }

    /// A call that failed has cleared nothing. Its findings stand.
    pub fn forget_coverage(&mut self) {
        self.minutes.iter_mut().for_each(Minutes::forget);
        if self.takes_coverage {
            self.covered.clear();
        }
    }

    pub fn garbled(&mut self, text: &str) -> Option<News> {
        let Some(minutes) = &mut self.minutes else { return self.finding(Err(self.checker.garbled(text))) };
        if text.starts_with('{') {
            minutes.garbled(text);
        }
        None
    }

    pub fn warning(&mut self, message: String) -> Option<News> {
        let message = one_line(&message, 200);
        (self.warnings.len() < MOST_WARNINGS && self.warnings.insert(message.clone())).then_some(News::Warning(message))
    }

    fn finding(&mut self, checked: Result<Observation, Fault>) -> Option<News> {
        self.findings += 1;
        match checked {
            _ if self.is_overflowing() => None,
            Ok(said) => {
                let mended = self.late_faults.as_ref().and_then(|_| self.mended_by(&said));
                self.passed.insert(said.claim.clone());
                Some(News::Finding { said, mends: mended.map(|at| self.faults.remove(at).reason) })
            }
            Err(fault) => {
                let list = self.late_faults.as_mut().unwrap_or(&mut self.faults);
                list.extend(Some(fault).filter(|fault| !list.contains(fault)));
                None
            }
        }
    }

    /// The fault that a corrected finding answers. One that comes back less severe has not been answered.
    fn mended_by(&self, said: &Observation) -> Option<usize> {
        let answers = |fits: &dyn Fn(&Fault) -> bool| {
            let stated = |fault: &Fault| fault.record["severity"].as_str()?.trim().parse::<Severity>().ok();
            let is_lowered = |fault: &Fault| stated(fault) > Some(said.severity);
            self.faults.iter().position(|fault| !is_lowered(fault) && fits(fault))
        };
        answers(&|fault| fault.claim().is_some_and(|claim| one_line(claim, 100) == one_line(&said.claim, 100))).or_else(
            || {
                let is_here = |fault: &Fault| fault.hunks.iter().any(|hunk| said.hunks.contains(hunk));
                answers(&|fault| {
                    is_here(fault) && said.severity >= fault.severity && !self.passed.contains(&said.claim)
                })
            },
        )
    }

    pub fn is_overflowing(&self) -> bool {
        self.findings > MOST_FINDINGS
    }

    /// What to send back, and the hunks that it concerns. From here on, records are taken as the correction.
    pub fn ask_for_correction(&mut self) -> Option<(Vec<Correction>, Vec<HunkId>)> {
        let faults = self.faults.iter().take(MOST_CORRECTIONS);
        let mut corrections: Vec<_> =
            faults.map(|fault| Correction { finding: fault.record.clone(), problem: fault.reason.clone() }).collect();
        self.takes_coverage = self.covered.is_empty();
        corrections.extend(
            self.takes_coverage.then(|| Correction { finding: serde_json::json!({}), problem: NO_COVERAGE.into() }),
        );
        self.late_faults = Some(Vec::new());
        let mut hunks = self.checker.assigned.clone();
        if !self.takes_coverage {
            // The right line may be elsewhere in the same file.
            let files =
                self.checker.files.iter().filter(|file| {
                    file.hunks.iter().any(|hunk| self.faults.iter().any(|it| it.hunks.contains(&hunk.id)))
                });
            let nearby: HashSet<HunkId> = files.flat_map(|file| file.hunks.iter().map(|hunk| hunk.id)).collect();
            if hunks.iter().any(|hunk| nearby.contains(hunk)) {
                hunks.retain(|hunk| nearby.contains(hunk));
            }
        }
        (!corrections.is_empty()).then_some((corrections, hunks))
    }

    pub fn coverage(&self) -> Option<News> {
        let hunks: Vec<HunkId> =
            self.checker.assigned.iter().copied().filter(|hunk| self.covered.contains(hunk)).collect();
        (!hunks.is_empty()).then_some(News::Coverage { hunks, confidence: self.confidence })
    }

    /// What is still wrong. A fault that came back faulty is listed once.
    pub fn into_faults(mut self) -> Vec<Fault> {
        let first = self.faults.len();
        for late in self.late_faults.unwrap_or_default() {
            let is_repeat = |fault: &Fault| {
                fault.claim() == late.claim()
                    && fault.severity >= late.severity
                    && late.hunks.iter().all(|hunk| fault.hunks.contains(hunk))
            };
            if !self.faults[..first].iter().any(is_repeat) {
                self.faults.push(late);
            }
        }
        self.faults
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

    /// An answer with one misquoted critical and coverage of the first of two hunks, once it was sent back.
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
        let (corrections, hunks) = answer.ask_for_correction().unwrap();
        assert_eq!((corrections.len(), &hunks[..]), (1, &assigned[..1]));
        (answer, assigned)
    }

    #[test]
    fn a_fault_is_gone_only_if_it_comes_back_whole_and_as_severe() {
        for (correction, left) in
            [(finding("critical", "leak()"), 0), (finding("nit", "leak()"), 1), (finding("critical", "no"), 1)]
        {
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
        assert!(matches!(answer.coverage(), Some(News::Coverage { hunks, .. }) if hunks == assigned[..1]));
    }
}
