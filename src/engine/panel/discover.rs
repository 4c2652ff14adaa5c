//! Finds the reviewers and the packs that are available for a change.
//!
//! Configured reviewers are used if there are any. Otherwise the installed agents are detected.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::assign::DEFAULT_PACKS;
use super::available::AvailableReviewers;
use super::consent;
use super::size::PanelSize;
use crate::config::{
    Config, Folders, PackFolder, Packs, RepositorySettings, ReviewerSettings, SandboxMode,
};
use crate::engine::demo;
use crate::engine::event_log::EventLog;
use crate::engine::options::{RemoteReviewers, RunOptions, Subject};
use crate::git::Repo;
use crate::model::{Category, Change, ChangeInfo, Family, Panelist, RunConditions, UserError};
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

        let rules = Arc::new(RulesReviewer {
            change: Arc::clone(change),
            packs: packs.clone(),
            // A stored run has only its redacted change.
            is_redacted: !matches!(options.subject, Subject::Change { .. }),
        });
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
            rules: None,
            size: None,
            assigned_packs: PrimaryPacks::new(),
            options: panel_options,
            context_tokens: config.review.context_tokens,
            warnings,
            sandbox_error: site.sandbox_error().cloned(),
        };
        consent::apply(log.store(), options, &mut reviewers)?;
        let is_users_choice = !reviewers.assigns_packs() || !options.panel.reviewers.is_empty();
        if config.review.size_by_risk && !is_users_choice {
            let repository = repository_settings(&change.info);
            reviewers.size = Some(PanelSize::new(&rules, &repository, config.policy().quorum));
        }
        if config.review.rules {
            reviewers.rules = Some(rules);
        }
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
        // If a lone agent may review only once, that is best spent on correctness.
        if assigned.is_empty()
            && self.needed_voters().is_some()
            && let [only] = &self.detected[..]
        {
            let pack = Category::CORRECTNESS.to_owned();
            assigned.insert(only.settings.name.clone(), (pack, None));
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
    if let Some((repo, commit)) = settings_source(info) {
        repository_packs = PackFolder::all_in_commit(&repo, commit);
        settings = read_settings(&repo, commit);
    }
    let mut packs = Packs::load(&folders.packs(), repository_packs);
    packs.add_to_all(&settings.packs);
    packs
}

fn repository_settings(info: &ChangeInfo) -> RepositorySettings {
    match settings_source(info) {
        Some((repo, commit)) => read_settings(&repo, commit),
        None => RepositorySettings::default(),
    }
}

/// The repository of a change, and the commit that has its settings and packs.
fn settings_source(info: &ChangeInfo) -> Option<(Repo, &str)> {
    let commit = info.settings_commit()?;
    match Repo::discover(info.root.as_ref()?) {
        Ok(repo) => Some((repo, commit)),
        Err(error) => {
            tracing::debug!(%error, "cannot read the repository's settings and packs");
            None
        }
    }
}

fn read_settings(repo: &Repo, commit: &str) -> RepositorySettings {
    RepositorySettings::load(repo, commit).unwrap_or_else(|_| {
        tracing::warn!(commit, "cannot read .swisscheese.toml");
        RepositorySettings::default()
    })
}
