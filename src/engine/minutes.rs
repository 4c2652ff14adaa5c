//! Takes in stances, rulings or rechecks: checks each, and keeps what must go back for correction.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::task::News;
use crate::model::*;
use crate::review::Checker;

const LONGEST_ARGUMENT: usize = 1_500;

/// What a task that is no review has before it.
#[derive(Clone)]
pub struct Docket {
    pub kind: HearingKind,
    pub cases: Vec<Case>,
}

pub struct Minutes {
    docket: Docket,
    speaker: ReviewerName,
    answered: HashSet<FindingId>,
    /// They count only once the task has ended well.
    rechecks: HashMap<FindingId, Recheck>,
    /// The last record on each finding that was not valid.
    faults: HashMap<FindingId, Correction>,
    /// Once a correction is asked for: those that the earlier calls have answered.
    kept: Option<HashSet<FindingId>>,
}

impl Minutes {
    pub fn new(docket: Docket, speaker: ReviewerName) -> Self {
        Self {
            docket,
            speaker,
            answered: HashSet::new(),
            rechecks: HashMap::new(),
            faults: HashMap::new(),
            kept: None,
        }
    }

    /// The type of record that is due.
    pub fn expects(&self) -> &'static str {
        match self.docket.kind {
            HearingKind::Debate | HearingKind::Check => "stance",
            HearingKind::Judge => "ruling",
            HearingKind::Recheck => "recheck",
        }
    }

    /// Whether a record is of the type that is due, and about a finding of the docket.
    pub fn takes(&self, record: &Value) -> bool {
        record["type"] == self.expects() && self.case_of(record).is_some()
    }

    fn case_of(&self, record: &Value) -> Option<&Case> {
        let id = record["finding"].as_str()?.trim();
        self.docket.cases.iter().find(|case| case.id.as_str() == id)
    }

    pub fn record(&mut self, record: &Value, checker: &Checker) -> Option<News> {
        let case = self.case_of(record)?;
        let finding = case.id.clone();
        let news = match self.docket.kind {
            HearingKind::Judge => self
                .ruling(record, case, checker)
                .map(|ruling| News::Ruling(finding.clone(), Some(ruling))),
            HearingKind::Recheck => word(record, "outcome")
                .map(|outcome| News::Recheck(finding.clone(), outcome))
                .ok_or_else(|| "`outcome` must be fixed or still-present".into()),
            _ => stance(record, case).map(|stance| News::Stance(finding.clone(), stance)),
        };
        match news {
            Ok(News::Recheck(_, outcome)) => {
                self.answered.insert(finding.clone());
                self.rechecks.insert(finding, outcome);
                None
            }
            Ok(news) => {
                self.answered.insert(finding);
                Some(news)
            }
            // What it said before this was not its last word.
            Err(problem) => {
                self.answered.remove(&finding);
                self.faults.insert(
                    finding,
                    Correction {
                        finding: record.clone(),
                        problem,
                    },
                );
                None
            }
        }
    }

    fn ruling(&self, record: &Value, case: &Case, checker: &Checker) -> Result<Ruling, String> {
        let outcome =
            word(record, "outcome").ok_or("`outcome` must be upheld, rejected or uncertain")?;
        let root_cause = prose(record, "root_cause");
        if root_cause.is_empty() && outcome != Judgement::Uncertain {
            return Err("`root_cause` must give the reason".into());
        }
        let offered = record["suggestion"]
            .as_str()
            .filter(|code| !code.is_empty() && outcome == Judgement::Upheld);
        let mended = offered.map(|code| {
            json!(Observation {
                suggestion: Some(code.into()),
                ..case.said.clone()
            })
        });
        let suggestion = mended.and_then(|finding| checker.check(&finding).ok()?.suggestion);
        if offered.is_some() && suggestion.is_none() && self.kept.is_none() {
            return Err(
                "`suggestion` cannot replace the cited lines; shorten it, or leave it out".into(),
            );
        }
        Ok(Ruling {
            judge: self.speaker.clone(),
            outcome,
            root_cause,
            suggestion,
        })
    }

    /// What a call that failed has said does not count.
    pub fn forget(&mut self) {
        self.answered
            .retain(|id| self.kept.as_ref().is_some_and(|kept| kept.contains(id)));
    }

    /// A record that cannot be read may have taken back an earlier one: on the finding that it
    /// names, or else on any.
    pub fn garbled(&mut self, text: &str) {
        let is_named = |id: &FindingId| text.contains(id.as_str());
        let names_one = self.docket.cases.iter().any(|case| is_named(&case.id));
        self.answered.retain(|id| names_one && !is_named(id));
    }

    fn unanswered(&self) -> impl Iterator<Item = (&Case, Correction)> {
        let missing = |case: &Case| Correction {
            finding: json!({"finding": case.id}),
            problem: format!("it gave no {}", self.expects()),
        };
        let cases = self
            .docket
            .cases
            .iter()
            .filter(|case| !self.answered.contains(&case.id));
        cases.map(move |case| {
            (
                case,
                self.faults
                    .get(&case.id)
                    .cloned()
                    .unwrap_or_else(|| missing(case)),
            )
        })
    }

    /// The cases to ask about again, and what was wrong.
    pub fn ask_for_correction(&mut self) -> (Vec<Case>, Vec<Correction>) {
        self.keep_answers();
        self.unanswered()
            .map(|(case, correction)| (case.clone(), correction))
            .unzip()
    }

    /// A further call begins. What has been answered so far stands, even if that call has to be
    /// made again.
    pub fn keep_answers(&mut self) {
        self.kept = Some(self.answered.clone());
    }

    /// The findings of the docket that it has not called fixed.
    pub fn open_findings(&self) -> Vec<Observation> {
        let open = self
            .docket
            .cases
            .iter()
            .filter(|case| self.rechecks.get(&case.id) != Some(&Recheck::Fixed));
        open.map(|case| case.said.clone()).collect()
    }

    /// The text beside its records told of a defect, which may be one that it has called fixed.
    pub fn doubt_fixes(&mut self) {
        for (id, outcome) in &self.rechecks {
            if *outcome == Recheck::Fixed {
                self.answered.remove(id);
                let problem = "it said `fixed`, but its answer also told of a defect".into();
                self.faults.insert(
                    id.clone(),
                    Correction {
                        finding: json!({"finding": id}),
                        problem,
                    },
                );
            }
        }
    }

    /// Puts on record the rechecks, and what is still without an answer.
    pub fn close(&self) -> Vec<News> {
        let news = |(case, correction): (&Case, Correction)| match self.docket.kind {
            HearingKind::Judge => News::Ruling(case.id.clone(), None),
            HearingKind::Recheck => News::Warning(format!(
                "{} stays open without a recheck: {}",
                case.id, correction.problem
            )),
            _ => News::Stance(case.id.clone(), Stance::none(correction.problem)),
        };
        let answered = self
            .docket
            .cases
            .iter()
            .filter(|case| self.answered.contains(&case.id));
        let rechecks = answered.filter_map(|case| {
            Some(News::Recheck(
                case.id.clone(),
                *self.rechecks.get(&case.id)?,
            ))
        });
        rechecks.chain(self.unanswered().map(news)).collect()
    }
}

fn stance(record: &Value, case: &Case) -> Result<Stance, String> {
    let position = word(record, "position")
        .ok_or("`position` must be agree, challenge, compromise or pass")?;
    let (argument, severity) = (
        prose(record, "argument"),
        word(record, "severity").filter(|_| position == Position::Compromise),
    );
    let replies_to = Some(&record["replies_to"]).filter(|id| !id.is_null() && *id != "");
    match replies_to
        .map(|id| {
            case.debate
                .iter()
                .find(|message| *id == message.id)
                .ok_or(id)
        })
        .transpose()
    {
        Err(id) => Err(format!(
            "`replies_to` names {}, which is no message of an earlier round",
            one_line(&id.to_string(), 40)
        )),
        _ if position == Position::Compromise && severity.is_none() => {
            Err("a compromise needs a `severity`".into())
        }
        _ if argument.is_empty()
            && matches!(position, Position::Challenge | Position::Compromise) =>
        {
            Err("`argument` must give the evidence".into())
        }
        Ok(message) => {
            let confidence = record["confidence"]
                .as_f64()
                .filter(|share| (0.0..=1.0).contains(share));
            Ok(Stance {
                position: Some(position),
                severity,
                replies_to: message.map(|message| message.id.clone()),
                argument,
                confidence,
            })
        }
    }
}

fn word<T: std::str::FromStr>(record: &Value, field: &str) -> Option<T> {
    record[field].as_str()?.trim().parse().ok()
}

fn prose(record: &Value, field: &str) -> String {
    one_line(record[field].as_str().unwrap_or_default(), LONGEST_ARGUMENT)
}
