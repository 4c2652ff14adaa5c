//! Finds the reviewers and the packs that are available for a change.
//!
//! Configured reviewers are used if there are any. Otherwise the installed agents are detected.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::assign::DEFAULT_PACKS;
use super::available::AvailableReviewers;
use super::consent;
use crate::config::{
    Config, Folders, PackFolder, Packs, RepositorySettings, ReviewerSettings, SandboxMode,
};
use crate::engine::demo;
use crate::engine::event_log::EventLog;
use crate::engine::options::{RemoteReviewers, RunOptions, Subject};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, Family, Panelist, RunConditions, UserError};
use crate::reviewers::{self, Candidate, RecordedReviewer, ReviewerResolver, RulesReviewer};
use crate::store::{PrimaryPacks, StoreError};

const DEMO_WARNING: &str =
    "This is a demo: the reviewers are scripted, and no model has read the change.";

impl AvailableReviewers {
    pub async fn discover(
        options: &RunOptions,
        log: &EventLog,
        change: &Arc<Change>,
    ) -> Result<Self, UserError> {
        let config = &options.config;
        let site = ReviewerResolver::new(config, &options.folders, Some(&change.info));
        let enabled = enabled_agents(config);
        let required = [enabled.as_slice(), &options.panel.reviewers].concat();

        let mut configured = Vec::new();
        let mut detected = Vec::new();
        let mut warnings = Vec::new();
        if let Some(step) = options.panel.demo_step {
            configured = demo::scripted_reviewers(step);
            warnings.push(DEMO_WARNING.to_owned());
        } else if let Some(remote) = &options.panel.remote_reviewers {
            configured = remote_candidates(config, &**remote, &change.info);
        } else if !config.reviewers.is_empty() {
            configured = site.configured().await;
        } else if options.panel.reviewers != [ReviewerSettings::RULES] {
            detected = usable_agents(site.detected().await, &enabled, &mut warnings);
            leave_out_unknown_models(&mut detected, &required, &mut warnings);
        }

        let packs = if options.panel.demo_step.is_some() {
            Packs::shipped()
        } else {
            load_packs(&options.folders, &change.info)
        };
        warnings.extend(packs.warnings());
        for (layer, reason) in &change.info.external_context.gaps {
            warnings.push(format!(
                "Some context for the reviewers ({layer}) is missing: {reason}"
            ));
        }

        let mut rules = None;
        if config.review.rules {
            rules = Some(Arc::new(RulesReviewer {
                change: Arc::clone(change),
                packs: packs.clone(),
                // A stored run has only its redacted change.
                is_redacted: !matches!(options.subject, Subject::Change { .. }),
            }));
        }
        let mut panel_options = options.panel.clone();
        if config.review.council && panel_options.packs.is_empty() {
            panel_options.council = true;
        }

        let mut reviewers = Self {
            bots: bots(change, &[configured.as_slice(), &detected].concat()),
            packs,
            configured,
            detected,
            required,
            rules,
            assigned_packs: PrimaryPacks::new(),
            options: panel_options,
            context_tokens: config.review.context_tokens,
            warnings,
            sandbox_error: site.sandbox_error().cloned(),
        };
        consent::apply(log.store(), options, &mut reviewers)?;
        reviewers.assigned_packs = reviewers.preferred_packs(log)?;
        Ok(reviewers)
    }

    /// The packs that the series has begun with. A new series gives each pack to the agent that
    /// people's marks show to be best at it.
    fn preferred_packs(&self, log: &EventLog) -> Result<PrimaryPacks, StoreError> {
        let mut assigned = log.store().primary_packs(log.series())?;
        if assigned.is_empty() && self.assigns_packs() && self.detected.len() > 1 {
            let detected = self.detected.iter();
            let names: Vec<&str> = detected.map(|agent| &*agent.settings.name).collect();
            let track_record = log.store().track_record()?;
            for (name, pack, reason) in track_record.best_by_category(&names, &DEFAULT_PACKS) {
                assigned.insert(name, (pack, Some(reason)));
            }
        }
        Ok(assigned)
    }
}

/// The agents that the settings turn on explicitly.
fn enabled_agents(config: &Config) -> Vec<String> {
    config
        .agent
        .iter()
        .filter(|(_, settings)| settings.enabled == Some(true))
        .map(|(agent, _)| agent.to_string())
        .collect()
}

fn remote_candidates(
    config: &Config,
    remote: &dyn RemoteReviewers,
    info: &ChangeInfo,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for entry in &config.reviewers {
        let settings = entry.get_ref();
        let mut candidate = Candidate::new(settings.clone(), Ok(remote.reviewer(settings, info)));
        candidate.terms = RunConditions {
            sandboxed: config.review.sandbox != SandboxMode::Off
                && settings.agent.starts_a_process(),
            ..RunConditions::default()
        };
        candidates.push(candidate);
    }
    candidates
}

/// Keeps the agents that can run or are `enabled`, and warns about other installed ones.
fn usable_agents(
    agents: Vec<Candidate>,
    enabled: &[String],
    warnings: &mut Vec<String>,
) -> Vec<Candidate> {
    let mut usable = Vec::new();
    for agent in agents {
        let name = &agent.settings.name;
        match &agent.reviewer {
            Ok(_) => usable.push(agent),
            Err(_) if enabled.contains(name) => usable.push(agent),
            Err(error) if agent.is_installed => {
                warnings.push(format!("{name} was skipped: {error}"))
            }
            Err(_) => {}
        }
    }
    usable
}

/// Leaves out the agents whose model is unknown, unless they were asked for or all agents are like
/// that. Such an agent may run the same model as another, and would wrongly count as a second model
/// family.
fn leave_out_unknown_models(
    detected: &mut Vec<Candidate>,
    required: &[String],
    warnings: &mut Vec<String>,
) {
    let is_known = |agent: &Candidate| reviewers::family_of(&agent.settings) != Family::unknown();
    if !detected.iter().any(is_known) {
        return;
    }
    for agent in std::mem::take(detected) {
        let name = &agent.settings.name;
        if is_known(&agent) || required.contains(name) || agent.settings.model.is_some() {
            detected.push(agent);
        } else {
            warnings.push(format!(
                "{name} was skipped: its model is unknown; name it under [agent.{name}] in \
                 config.toml"
            ));
        }
    }
}

/// The bots that have commented on the pull request, under names that no other reviewer can have.
fn bots(change: &Change, others: &[Candidate]) -> BTreeMap<String, Arc<RecordedReviewer>> {
    let mut bots = BTreeMap::new();
    for (mut name, records) in crate::forge::bot_findings(change) {
        let mut other_names = others.iter().map(|other| &other.settings.name);
        if name == Panelist::RULES || other_names.any(|other| name.starts_with(other)) {
            name = format!("bot-{name}");
        }
        bots.insert(name, Arc::new(RecordedReviewer(records)));
    }
    bots
}

/// The shipped packs, the user's and the repository's. The repository's are read from before the
/// change, so that a change cannot rewrite the instructions that it is reviewed by.
pub fn load_packs(folders: &Folders, info: &ChangeInfo) -> Packs {
    let mut repository_packs = Vec::new();
    let mut settings = RepositorySettings::default();
    if let Some(root) = &info.root
        && let Some(commit) = info.settings_commit()
    {
        match Repo::discover(root) {
            Ok(repo) => {
                repository_packs = PackFolder::all_in_commit(&repo, commit);
                match RepositorySettings::load(&repo, commit) {
                    Ok(found) => settings = found,
                    Err(_) => tracing::warn!(commit, "cannot read .swisscheese.toml"),
                }
            }
            Err(error) => tracing::debug!(%error, "cannot read the repository's packs"),
        }
    }
    let mut packs = Packs::load(&folders.packs(), repository_packs);
    packs.add_to_all(&settings.packs);
    packs
}
