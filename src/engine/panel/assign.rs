//! Which reviewer gets which pack, and who is skipped. Everything here is pure.

use std::collections::BTreeSet;

use crate::config::{CrossModel, Pack};
use crate::model::{Family, Panelist, ReviewerName};
use crate::store::PrimaryPacks;

/// The packs that detected agents get.
pub const DEFAULT_PACKS: [&str; 3] = ["security", "correctness", "performance"];

pub struct Assignment {
    /// The name of the panelist.
    pub panelist: String,
    pub reviewer: String,
    pub pack: String,
}

/// Puts each detected agent on the panel once, with a different pack, and a lone agent three times.
/// Panelists in `kept` or in `preferred` keep their packs.
pub fn assign_packs(
    agents: &[String],
    kept: &[Panelist],
    preferred: &PrimaryPacks,
) -> Vec<Assignment> {
    let panelists: Vec<(String, &String)> = match agents {
        [only] => vec![
            (only.clone(), only),
            (format!("{only}-2"), only),
            (format!("{only}-3"), only),
        ],
        _ => agents.iter().map(|agent| (agent.clone(), agent)).collect(),
    };
    let fixed_pack = |name: &str| match kept.iter().find(|panelist| panelist.name.as_str() == name)
    {
        Some(panelist) => Some(panelist.pack.as_str()),
        None => preferred.get(name).map(|(pack, _)| pack.as_str()),
    };

    let taken: Vec<&str> = panelists
        .iter()
        .filter_map(|(it, _)| fixed_pack(it))
        .collect();
    let unused = DEFAULT_PACKS
        .into_iter()
        .filter(|pack| !taken.contains(pack));
    let mut next_packs = unused.chain(DEFAULT_PACKS.into_iter().cycle());

    let mut assignments = Vec::new();
    for (panelist, agent) in panelists {
        if let Some(pack) = fixed_pack(&panelist).or_else(|| next_packs.next()) {
            assignments.push(Assignment {
                panelist,
                reviewer: agent.clone(),
                pack: pack.to_owned(),
            });
        }
    }
    assignments
}

/// The panelists of the council. The voters take its packs in turn, except for the panelists in
/// `kept`.
///
/// With more voters than packs, the packs go round again, so that every voter is on the panel.
pub fn assign_council(voters: &[String], kept: &[Panelist]) -> Vec<Assignment> {
    let mut assignments = Vec::new();
    for (pack, next_voter) in Pack::COUNCIL.into_iter().zip(voters.iter().cycle()) {
        let keeps_pack = |voter: &&String| {
            let name = council_panelist(voter, pack).panelist;
            kept.iter().any(|panelist| panelist.name.as_str() == name)
        };
        let voter = voters.iter().find(keeps_pack).unwrap_or(next_voter);
        assignments.push(council_panelist(voter, pack));
    }

    let without_panelist: Vec<&String> = voters
        .iter()
        .filter(|voter| {
            assignments
                .iter()
                .all(|assignment| assignment.reviewer != **voter)
        })
        .collect();
    let packs = Pack::COUNCIL.into_iter().cycle();
    for (voter, pack) in without_panelist.into_iter().zip(packs) {
        assignments.push(council_panelist(voter, pack));
    }
    assignments
}

fn council_panelist(voter: &str, pack: &str) -> Assignment {
    Assignment {
        panelist: format!("{voter}-{pack}"),
        reviewer: voter.to_owned(),
        pack: pack.to_owned(),
    }
}

/// Skips the voters whose model family wrote the change, because a model tends to miss its own
/// mistakes. With `Prefer`, that takes two other families and none of their voters having `failed`.
pub fn skip_author_families(
    panelists: &mut [Panelist],
    authors: &[Family],
    mode: CrossModel,
    failed: &[ReviewerName],
) {
    let others = panelists
        .iter()
        .filter(|panelist| panelist.is_voter && !panelist.is_in_families(authors));
    let other_families: BTreeSet<_> = others.clone().map(|panelist| &panelist.family).collect();
    let has_other_failed = others
        .clone()
        .any(|panelist| failed.contains(&panelist.name));
    let should_skip = match mode {
        CrossModel::Require => true,
        CrossModel::Prefer => other_families.len() >= 2 && !has_other_failed,
        CrossModel::Off => false,
    };

    for panelist in panelists
        .iter_mut()
        .filter(|panelist| panelist.is_voter && panelist.is_in_families(authors))
    {
        panelist.skip_reason = match &panelist.family {
            Some(family) if should_skip => {
                Some(format!("a model of its family, {family}, wrote the change"))
            }
            _ => None,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::testing::voter;

    fn assigned(agents: &[&str], kept: &[Panelist]) -> Vec<String> {
        let agents: Vec<String> = agents.iter().map(|agent| agent.to_string()).collect();
        assign_packs(&agents, kept, &PrimaryPacks::new())
            .into_iter()
            .map(|assignment| format!("{} {}", assignment.panelist, assignment.pack))
            .collect()
    }

    #[test]
    fn agents_get_different_packs() {
        assert_eq!(
            assigned(&["claude", "codex"], &[]),
            ["claude security", "codex correctness"]
        );
    }

    #[test]
    fn a_lone_agent_gets_three_panelists_and_keeps_its_pack() {
        let kept = Panelist {
            pack: "correctness".into(),
            ..voter("codex", "openai")
        };
        assert_eq!(
            assigned(&["codex"], &[kept]),
            [
                "codex correctness",
                "codex-2 security",
                "codex-3 performance"
            ]
        );
    }

    #[test]
    fn a_council_has_a_panelist_for_every_voter() {
        let voters: Vec<String> = (1..=7).map(|number| format!("voter{number}")).collect();
        let in_council: Vec<String> = assign_council(&voters, &[])
            .into_iter()
            .map(|assignment| assignment.reviewer)
            .collect();
        assert_eq!(in_council, voters);
    }

    #[test]
    fn the_authors_family_is_skipped_while_two_others_can_do_the_work() {
        let is_skipped = |count: usize, mode, failed: &[ReviewerName]| {
            let mut panelists = [
                voter("ann", "anthropic"),
                voter("oli", "openai"),
                voter("gus", "google"),
            ];
            skip_author_families(&mut panelists[..count], &["anthropic".into()], mode, failed);
            panelists[0].skip_reason.is_some()
        };
        assert!(is_skipped(3, CrossModel::Prefer, &[]));
        assert!(!is_skipped(3, CrossModel::Prefer, &["gus".into()]));
        assert!(!is_skipped(2, CrossModel::Prefer, &[]));
        assert!(is_skipped(1, CrossModel::Require, &[]));
        assert!(!is_skipped(3, CrossModel::Off, &[]));
    }
}
