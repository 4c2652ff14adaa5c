//! Makes panelists of the available reviewers. A panelist is one reviewer with one pack, as a run
//! stores it.

use super::assign;
use super::available::{AvailableReviewers, model_family};
use crate::config::{Pack, ReviewerSettings};
use crate::model::{Category, Panelist};
use crate::prompt;
use crate::reviewers::Candidate;

impl AvailableReviewers {
    /// The panelists that the user has selected, with none skipped. Those in `kept` keep their
    /// packs.
    pub(super) fn panelists(&self, kept: &[Panelist]) -> Vec<Panelist> {
        let selected = &self.options.reviewers;
        let mut panelists = self.all_panelists(kept);
        if !selected.is_empty() {
            panelists.retain(|panelist| selected.contains(&panelist.name.to_string()));
        }
        if self.detected.len() == 1
            && let Some(needed) = self.needed_voters()
        {
            // The voters come first.
            let voters = panelists.iter().filter(|it| it.is_voter).count();
            panelists.drain(needed.min(voters)..voters);
        }
        panelists
    }

    /// The panel of a plain request: the first of these voters that can run, without its pack.
    pub(super) fn plain_panel(&self, panelists: Vec<Panelist>) -> Vec<Panelist> {
        let first = panelists.into_iter().find(|panelist| {
            panelist.is_voter && panelist.skip_reason.is_none() && self.resolve(panelist).is_ok()
        });
        let Some(mut panelist) = first else {
            return Vec::new();
        };
        // A panelist of the council is found by the pack in its name.
        if let Some(candidate) = self.candidate_for(&panelist) {
            panelist.name = candidate.settings.name.as_str().into();
        }
        panelist.pack = Pack::DEFAULT.into();
        panelist.categories = None;
        panelist.conditions.prompt_version = Some(Panelist::PLAIN_PROMPT.into());
        vec![panelist]
    }

    pub(super) fn all_panelists(&self, kept: &[Panelist]) -> Vec<Panelist> {
        let mut chosen_packs = self.options.packs.iter().cycle();
        let mut panelists = Vec::new();
        for (settings, candidate) in self.settings_of_panelists(kept) {
            let next_chosen = if is_voter(candidate) {
                chosen_packs.next()
            } else {
                None
            };
            let kept_panelist = kept
                .iter()
                .find(|panelist| panelist.name.as_str() == settings.name);
            let pack = kept_panelist
                .map(|panelist| &panelist.pack)
                .or(next_chosen)
                .or(settings.pack.as_ref())
                .map_or(Pack::DEFAULT, String::as_str);
            panelists.push(self.new_panelist(&settings, candidate, pack));
        }

        if self.rules.is_some() {
            panelists.push(Panelist::non_voter(
                Panelist::RULES,
                Panelist::RULES,
                Pack::DEFAULT,
            ));
        }
        for name in self.bots.keys() {
            panelists.push(Panelist::non_voter(name, Panelist::BOT, Pack::DEFAULT));
        }
        panelists
    }

    /// The settings of each panelist, with its reviewer. One reviewer may be on the panel several
    /// times.
    fn settings_of_panelists(&self, kept: &[Panelist]) -> Vec<(ReviewerSettings, &Candidate)> {
        let candidates: Vec<&Candidate> = self.configured.iter().chain(&self.detected).collect();
        let assignments = if self.options.council {
            let voters = candidates.iter().filter(|candidate| is_voter(candidate));
            let names: Vec<String> = voters.map(|voter| voter.settings.name.clone()).collect();
            assign::assign_council(&names, kept)
        } else {
            let detected = self.detected.iter();
            let agents: Vec<String> = detected
                .map(|candidate| candidate.settings.agent.to_string())
                .collect();
            assign::assign_packs(&agents, kept, &self.assigned_packs)
        };

        let mut all = Vec::new();
        for assignment in assignments {
            let is_assigned = |it: &&&Candidate| it.settings.name == assignment.reviewer;
            if let Some(candidate) = candidates.iter().find(is_assigned) {
                let settings = ReviewerSettings {
                    name: assignment.panelist,
                    pack: Some(assignment.pack),
                    ..candidate.settings.clone()
                };
                all.push((settings, *candidate));
            }
        }
        for candidate in &self.configured {
            let is_in_council = self.options.council && is_voter(candidate);
            if !is_in_council {
                all.push((candidate.settings.clone(), candidate));
            }
        }
        all
    }

    fn new_panelist(
        &self,
        settings: &ReviewerSettings,
        candidate: &Candidate,
        pack_id: &str,
    ) -> Panelist {
        let mut categories = None;
        let mut conditions = candidate.terms.clone();
        conditions.prompt_version = None;
        // A reviewer whose pack is broken is still on the panel, and reports the error when it
        // runs.
        if let Ok(pack) = self.packs.get(pack_id) {
            categories = pack.categories.clone();
            if is_voter(candidate) {
                conditions.prompt_version = Some(prompt::version(&pack));
            }
        }
        if let Some(categories) = &mut categories
            && self.shares_core_categories()
        {
            categories.extend([Category::CORRECTNESS, Category::SECURITY].map(Category::from));
            categories.sort();
            categories.dedup();
        }

        let agent = if self.is_demo() {
            "scripted".into()
        } else {
            settings.agent.to_string()
        };
        Panelist {
            name: settings.name.as_str().into(),
            agent,
            model: settings.model.clone(),
            family: model_family(settings),
            pack: pack_id.into(),
            categories,
            is_voter: is_voter(candidate),
            judge_only: settings.judge_only,
            skip_reason: None,
            is_in_reserve: false,
            conditions,
        }
    }
}

fn is_voter(candidate: &Candidate) -> bool {
    candidate.settings.agent.can_vote() && !candidate.settings.judge_only
}
