//! The kinds of finding that people in one repository keep calling false.

use std::collections::BTreeSet;

use serde::Serialize;

use super::terms::{Terms, are_alike, terms};
use crate::model::{Category, FindingId, Observation, Severity, count};

const MARKS_TO_MUTE: usize = 3;

pub struct Claim {
    pub id: FindingId,
    pub claim: String,
    /// The lines that the person saw.
    pub code: String,
    pub category: String,
    pub severity: Severity,
}

#[derive(Clone, Debug, Serialize)]
pub struct Mute {
    /// That of its first finding.
    pub id: FindingId,
    pub claim: String,
    pub findings: Vec<FindingId>,
    #[serde(skip)]
    wordings: Vec<Terms>,
    /// The words of the code that each was about.
    #[serde(skip)]
    codes: Vec<Terms>,
    #[serde(skip)]
    ratings: Vec<(String, Severity)>,
}

impl Mute {
    /// Its claim, after the ratings that it holds for.
    pub fn rated(&self) -> String {
        let ratings: BTreeSet<_> = self
            .ratings
            .iter()
            .map(|(category, severity)| format!("{category} {severity}"))
            .collect();
        format!("({}) {}", Vec::from_iter(ratings).join(", "), self.claim)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mutes {
    pub all: Vec<Mute>,
    accepted: Vec<Terms>,
}

impl Mutes {
    /// From the claims that were marked false, oldest first, and those that were accepted.
    pub fn learn(wrong: Vec<Claim>, accepted: &[String]) -> Self {
        let mut kinds: Vec<Mute> = Vec::new();
        for Claim {
            id,
            claim,
            code,
            category,
            severity,
        } in wrong
        {
            if category == Category::SECURITY {
                continue;
            }
            let wording = terms(&claim);
            match kinds.iter_mut().find(|kind| {
                kind.wordings
                    .iter()
                    .take(MARKS_TO_MUTE)
                    .any(|own| are_alike(own, &wording))
            }) {
                Some(kind) => {
                    kind.findings.push(id);
                    kind.wordings.push(wording);
                    kind.codes.push(terms(&code));
                    kind.ratings.push((category, severity));
                }
                None => kinds.push(Mute {
                    id: id.clone(),
                    claim,
                    findings: vec![id],
                    wordings: vec![wording],
                    codes: vec![terms(&code)],
                    ratings: vec![(category, severity)],
                }),
            }
        }
        kinds.retain(|kind| kind.findings.len() >= MARKS_TO_MUTE);
        let accepted: Vec<Terms> = accepted
            .iter()
            .filter(|_| !kinds.is_empty())
            .map(|claim| terms(claim))
            .collect();
        kinds.retain(|kind| {
            !kind
                .wordings
                .iter()
                .any(|own| accepted.iter().any(|right| are_alike(own, right)))
        });
        Self {
            all: kinds,
            accepted,
        }
    }

    /// Why `said`, which cites `code`, is taken for a false positive. That takes two marks on a
    /// like claim about like code, and marks on nits of style say nothing of a warning on
    /// correctness.
    pub fn of(&self, said: &Observation, code: &str) -> Option<String> {
        if self.all.is_empty() {
            return None;
        }
        let wording = terms(&said.claim);
        let code = terms(code);
        let covers = |(category, severity): &(String, Severity)| {
            *category == said.category.to_string() && *severity >= said.severity
        };
        let mute = self.all.iter().find(|mute| {
            let marked = mute.wordings.iter().zip(&mute.codes);
            let alike = marked
                .filter(|(claim, lines)| are_alike(claim, &wording) && are_alike(lines, &code));
            mute.ratings.iter().any(covers) && alike.count() >= 2
        })?;
        let is_spared = self.accepted.iter().any(|right| are_alike(right, &wording));
        (!is_spared).then(|| {
            format!(
                "like {} marked false here; `swisscheese mutes lift {}` ends that",
                count(mute.findings.len(), "finding"),
                mute.id
            )
        })
    }
}
