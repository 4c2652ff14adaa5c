//! The kinds of finding that people in one repository keep calling false.

use std::collections::BTreeSet;

use serde::Serialize;

use super::terms::{Terms, are_alike, terms};
use crate::contract::{FindingId, Observation, Severity, count};

const MARKS_TO_MUTE: usize = 3;

pub struct Claim {
    pub id: FindingId,
    pub claim: String,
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
    #[serde(skip)]
    ratings: Vec<(String, Severity)>,
}

impl Mute {
    /// Its claim, after the ratings that it holds for.
    pub fn rated(&self) -> String {
        let ratings: BTreeSet<_> =
            self.ratings.iter().map(|(category, severity)| format!("{category} {severity}")).collect();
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
        for Claim { id, claim, category, severity } in wrong {
            let wording = terms(&claim);
            match kinds
                .iter_mut()
                .find(|kind| kind.wordings.iter().take(MARKS_TO_MUTE).any(|own| are_alike(own, &wording)))
            {
                Some(kind) => {
                    kind.findings.push(id);
                    kind.wordings.push(wording);
                    kind.ratings.push((category, severity));
                }
                None => kinds.push(Mute {
                    id: id.clone(),
                    claim,
                    findings: vec![id],
                    wordings: vec![wording],
                    ratings: vec![(category, severity)],
                }),
            }
        }
        kinds.retain(|kind| kind.findings.len() >= MARKS_TO_MUTE);
        let accepted: Vec<Terms> = accepted.iter().filter(|_| !kinds.is_empty()).map(|claim| terms(claim)).collect();
        kinds.retain(|kind| !kind.wordings.iter().any(|own| accepted.iter().any(|right| are_alike(own, right))));
        Self { all: kinds, accepted }
    }

    /// Why `said` is taken for a false positive. Marks on nits of style say nothing of a warning on security.
    pub fn of(&self, said: &Observation) -> Option<String> {
        let wording = terms(&said.claim);
        let covers = |(category, severity): &(String, Severity)| {
            *category == said.category.to_string() && *severity >= said.severity
        };
        let mute = self.all.iter().find(|mute| {
            mute.ratings.iter().any(covers) && mute.wordings.iter().filter(|own| are_alike(own, &wording)).count() >= 2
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
