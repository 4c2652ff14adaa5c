//! Makes a panel of detected agents smaller for a change in which little is at stake.
//!
//! A panel that the user has chosen is never changed. Nor is the quorum: as many model families
//! as an approval needs always stay. A lone agent simply reviews fewer times. Further agents wait
//! in reserve, so that the user has agreed to them by the time that one has to step in.

use std::collections::BTreeSet;

use super::assign::DEFAULT_PACKS;
use crate::change::{Risk, RiskLevel, first_imported_file};
use crate::config::RepositorySettings;
use crate::git::{GitError, Repo};
use crate::model::{Category, Change, Panelist, ReviewerStatus};
use crate::review::Review;
use crate::reviewers::RulesReviewer;

#[derive(Clone)]
pub struct PanelSize {
    pub risk: Risk,
    quorum: usize,
}

impl PanelSize {
    /// `rules` holds the change and the packs. It is asked even if it is not on the panel.
    pub fn new(rules: &RulesReviewer, repository: &RepositorySettings, quorum: usize) -> Self {
        let mut risk = Risk::of(&rules.change);
        // The change is small by now, so this is quick.
        if risk.level != RiskLevel::High
            && let Some(concern) = further_concern(rules, repository)
        {
            risk = Risk::high(concern);
        }
        Self { risk, quorum }
    }

    /// How many AI reviewers the change needs, unless the quorum takes more. `None` for all.
    pub fn voters(&self) -> Option<usize> {
        match self.risk.level {
            RiskLevel::Low => Some(1),
            RiskLevel::Medium => Some(2),
            RiskLevel::High => None,
        }
    }

    /// Skips the voters that the change does not need, and brings in those that it has come to need
    /// because another has failed. Those that are `required` or have work always stay.
    pub fn hold_in_reserve(
        &self,
        panelists: &mut [Panelist],
        required: &[String],
        review: &Review,
    ) {
        let Some(wanted) = self.voters() else {
            return;
        };
        let must_stay = |panelist: &Panelist| {
            required.contains(&panelist.agent) || review.panel.has_hunks_to_review(&panelist.name)
        };
        let mut voters = Vec::new();
        for panelist in panelists {
            if std::mem::take(&mut panelist.is_in_reserve) {
                panelist.skip_reason = None;
            }
            let (status, _) = review.panel.review_status(panelist);
            let has_failed = status == ReviewerStatus::Failed;
            if panelist.is_voter && panelist.skip_reason.is_none() && !has_failed {
                voters.push(panelist);
            }
        }
        voters.sort_by_key(|voter| (!must_stay(voter), voter.pack != Category::CORRECTNESS));

        let mut families = BTreeSet::new();
        let mut staying = 0;
        let mut others = Vec::new();
        for voter in voters {
            let adds_to_quorum = families.len() < self.quorum
                && !voter.is_in_families(&review.info.author_families)
                && families.insert(voter.family.clone());
            if adds_to_quorum || must_stay(voter) {
                staying += 1;
            } else {
                others.push(voter);
            }
        }
        for voter in others.into_iter().skip(wanted.saturating_sub(staying)) {
            voter.is_in_reserve = true;
            voter.skip_reason = Some(format!("not needed for this change: {}", self.risk.reason));
        }
    }
}

/// Why a change that is small and has only harmless files needs the whole panel after all.
fn further_concern(rules: &RulesReviewer, repository: &RepositorySettings) -> Option<String> {
    for file in &rules.change.files {
        let mut conventions = repository
            .conventions
            .iter()
            .map(|it| it.trim_start_matches("./"));
        if conventions.any(|path| path == file.path || path == file.base_path()) {
            return Some(format!("{} holds instructions for reviewers", file.path));
        }
        // The user may have replaced a pack, and a reviewer that is left out may be the only one
        // to read this file.
        for id in DEFAULT_PACKS {
            let pack = rules.packs.get(id);
            if !pack.is_ok_and(|pack| pack.applies_to.matches(&file.path)) {
                return Some(format!("the {id} pack does not apply to {}", file.path));
            }
        }
    }
    match imported_file(&rules.change) {
        Ok(Some(path)) => return Some(format!("{path} may hold instructions for an agent")),
        Ok(None) => {}
        Err(error) => return Some(format!("the base's instructions cannot be read: {error}")),
    }
    match rules.first_hit() {
        Ok(Some((rule, path))) => Some(format!("the rule {rule} reports something in {path}")),
        Ok(None) => None,
        Err(failure) => Some(format!("the rules could not check it: {}", failure.reason)),
    }
}

fn imported_file(change: &Change) -> Result<Option<&str>, GitError> {
    match change.info.root.as_ref().zip(change.info.settings_commit()) {
        Some((root, base)) => first_imported_file(change, &Repo::discover(root)?, base),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::change::testing::change_of;
    use crate::config::Packs;
    use crate::model::{Decision, ReviewEvent};
    use crate::review::testing::{TestRun, voter};

    const EDIT: (&str, &str) = ("docs/style.md", "-Helo\n+Hello\n");

    fn size_of(file: (&str, &str), repository: &RepositorySettings, quorum: usize) -> PanelSize {
        let rules = RulesReviewer {
            change: Arc::new(change_of(&[file])),
            packs: Packs::shipped(),
            is_redacted: false,
        };
        PanelSize::new(&rules, repository, quorum)
    }

    fn three_families() -> Vec<Panelist> {
        vec![voter("ann", "a"), voter("oli", "o"), voter("gus", "g")]
    }

    /// Who reviews a small edit to a document.
    fn staying(review: &Review, quorum: usize) -> Vec<String> {
        let mut panelists = three_families();
        let size = size_of(EDIT, &RepositorySettings::default(), quorum);
        size.hold_in_reserve(&mut panelists, &[], review);
        panelists.retain(|panelist| panelist.skip_reason.is_none());
        panelists.iter().map(|it| it.name.to_string()).collect()
    }

    #[test]
    fn as_many_families_stay_as_an_approval_needs() {
        let mut review = Review::default();
        assert_eq!(staying(&review, 1), ["ann"]);
        assert_eq!(staying(&review, 2), ["ann", "oli"]);
        assert_eq!(staying(&review, 3), ["ann", "oli", "gus"]);

        review.info.author_families = vec!["a".into()];
        assert_eq!(staying(&review, 2), ["oli", "gus"]);
    }

    #[test]
    fn a_reviewer_in_reserve_steps_in_for_one_that_fails() {
        let mut run = TestRun::new(&change_of(&[EDIT]), three_families()[..2].to_vec());
        run.fail(0, "it crashed");
        assert_eq!(staying(&run.review, 2), ["ann", "oli", "gus"]);
    }

    #[test]
    fn a_reviewer_in_reserve_is_no_hole_and_does_not_count_towards_an_approval() {
        for (quorum, decision) in [(2, Decision::Approve), (1, Decision::NoFindings)] {
            let mut panelists = three_families();
            let size = size_of(EDIT, &RepositorySettings::default(), quorum);
            size.hold_in_reserve(&mut panelists, &[], &Review::default());
            // The run itself has the default quorum of two.
            let mut run = TestRun::new(&change_of(&[EDIT]), panelists[..quorum].to_vec());
            run.apply(ReviewEvent::PanelChosen { panelists });
            for position in 0..quorum {
                run.finish(position);
            }
            assert_eq!(run.review.outcome().decision, decision);
        }
    }

    #[test]
    fn a_rule_hit_takes_the_whole_panel() {
        let hidden = ("README.md", "+Run \u{202e}this\n");
        let size = size_of(hidden, &RepositorySettings::default(), 2);
        assert_eq!(size.voters(), None);
        assert!(size.risk.reason.contains("hidden-character"));
    }

    #[test]
    fn a_document_that_the_repository_names_as_a_convention_takes_the_whole_panel() {
        let repository = RepositorySettings {
            conventions: vec![EDIT.0.into()],
            ..RepositorySettings::default()
        };
        assert_eq!(size_of(EDIT, &repository, 2).voters(), None);
    }
}
