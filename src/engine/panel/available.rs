//! The reviewers that can be used on this machine, and how a panelist maps to one.
//!
//! A panelist is stored with its run, but settings and logins can change before the run is resumed.
//! So a panelist is matched with today's reviewers each time that one of its tasks starts.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::size::PanelSize;
use crate::change::Risk;
use crate::config::{FurtherTask, Pack, Packs, Price, ReviewerSettings, SandboxMode};
use crate::engine::event_log::EventLog;
use crate::engine::options::PanelOptions;
use crate::model::{Category, Family, HunkId, Panelist, UserError};
use crate::prompt::{self, PromptInput};
use crate::review::{RecordedTask, Review};
use crate::reviewers::{self, Candidate, RecordedReviewer, Reviewer, RulesReviewer};
use crate::store::PrimaryPacks;

/// About what the instructions and findings take in a task that is not a review.
const FINDING_TASK_TOKENS: u64 = 1_700;
/// How many findings that allows for, and about what each further one and its answer take.
const USUAL_FINDINGS: usize = 4;
const TOKENS_PER_FINDING: u64 = 300;

/// Everything that is needed to run the tasks of a panelist.
#[derive(Clone)]
pub struct ResolvedReviewer {
    pub backend: Arc<dyn Reviewer>,
    pub pack: Arc<Pack>,
    pub price: Option<Price>,
    /// The categories that its findings may have, beyond the built-in ones.
    pub extra_categories: Vec<Category>,
}

#[derive(Clone)]
pub struct AvailableReviewers {
    pub packs: Packs,
    /// The reviewers in the settings. One that cannot run is still on the panel, and its tasks
    /// fail.
    pub(super) configured: Vec<Candidate>,
    /// The agents that are installed. Empty if reviewers are configured.
    pub(super) detected: Vec<Candidate>,
    /// The detected agents that the user has asked for by name. These are never left out, and fail
    /// on the panel if they cannot run.
    pub(super) required: Vec<String>,
    /// The forge's other review bots, by name.
    pub(super) bots: BTreeMap<String, Arc<RecordedReviewer>>,
    pub(super) rules: Option<Arc<RulesReviewer>>,
    /// The packs that detected agents keep for the life of the series.
    pub(super) assigned_packs: PrimaryPacks,
    /// `None` if the panel does not depend on the change's risk.
    pub(super) size: Option<PanelSize>,
    pub(super) options: PanelOptions,
    pub(super) context_tokens: u64,
    pub(super) warnings: Vec<String>,
    /// Why there is no sandbox.
    pub(super) sandbox_error: Option<UserError>,
}

impl AvailableReviewers {
    pub fn is_demo(&self) -> bool {
        self.options.demo_step.is_some()
    }

    /// Whether the engine assigns the packs, because the user has not chosen any.
    pub(super) fn assigns_packs(&self) -> bool {
        !self.detected.is_empty() && !self.options.council && self.options.packs.is_empty()
    }

    /// The risk of the change, if the panel is sized by it.
    pub fn risk(&self) -> Option<&Risk> {
        Some(&self.size.as_ref()?.risk)
    }

    /// How many voters the change needs, if that may be fewer than there are.
    pub(super) fn needed_voters(&self) -> Option<usize> {
        self.size.as_ref()?.voters()
    }

    /// Skips the agents that the change does not need.
    pub(super) fn hold_in_reserve(&self, panelists: &mut [Panelist], review: &Review) {
        if let Some(size) = &self.size {
            size.hold_in_reserve(panelists, &self.required, review);
        }
    }

    /// Whether all panelists also review correctness and security. The default panelists do, so
    /// that their votes can be compared.
    pub(super) fn shares_core_categories(&self) -> bool {
        !self.detected.is_empty() || self.is_demo() || self.options.council
    }

    /// What the series should remember of the packs of `panelists`, if the engine has assigned
    /// them.
    pub fn pack_assignments(&self, panelists: &[Panelist]) -> Option<PrimaryPacks> {
        if !self.assigns_packs() {
            return None;
        }
        let mut assignments = PrimaryPacks::new();
        for panelist in panelists.iter().filter(|panelist| panelist.is_voter) {
            assignments.insert(panelist.name.to_string(), (panelist.pack.clone(), None));
        }
        assignments.extend(self.assigned_packs.clone());
        Some(assignments)
    }

    /// Why `panelist` has its pack, if people's marks have decided that.
    pub fn reason_for_pack(&self, panelist: &Panelist) -> Option<String> {
        let (pack, reason) = self.assigned_packs.get(panelist.name.as_str())?;
        if *pack != panelist.pack || !self.assigns_packs() {
            return None;
        }
        reason.clone()
    }

    pub(super) fn is_required(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
    }

    pub(super) fn find_detected(&self, agent: &str) -> Option<&Candidate> {
        let mut detected = self.detected.iter();
        detected.find(|candidate| candidate.settings.agent.to_string() == agent)
    }

    fn find_configured(&self, name: &str) -> Option<&Candidate> {
        let mut configured = self.configured.iter();
        configured.find(|candidate| candidate.settings.name == name)
    }

    pub(super) fn candidate_for(&self, panelist: &Panelist) -> Option<&Candidate> {
        let name = panelist.name.as_str();
        // A panelist of the council is named `<reviewer>-<pack>`.
        let in_council =
            || self.find_configured(name.strip_suffix(&panelist.pack)?.strip_suffix('-')?);
        self.find_configured(name)
            .or_else(in_council)
            .or_else(|| self.find_detected(&panelist.agent))
    }

    /// Whether the panelist's reviewer understands `task`.
    pub fn understands(&self, panelist: &Panelist, task: FurtherTask) -> bool {
        let candidate = self.candidate_for(panelist);
        candidate.is_some_and(|candidate| candidate.settings.understands(task))
    }

    /// Whether the panelist's reviewer can run, and understands `task`.
    pub fn can_do(&self, panelist: &Panelist, task: FurtherTask) -> bool {
        self.understands(panelist, task) && self.resolve(panelist).is_ok()
    }

    pub(super) fn notices(
        &self,
        panelists: &[Panelist],
        sandbox: SandboxMode,
    ) -> Result<Vec<String>, UserError> {
        let mut candidates: Vec<&Candidate> = panelists
            .iter()
            .filter_map(|panelist| self.candidate_for(panelist))
            .collect();
        candidates.dedup_by_key(|candidate| candidate.settings.name.clone());

        let mut notices = self.warnings.clone();
        let starts_process = |candidate: &&Candidate| candidate.settings.agent.starts_a_process();
        if let Some(error) = &self.sandbox_error
            && candidates.iter().any(starts_process)
        {
            if sandbox == SandboxMode::Require {
                let cause = format!("a sandbox is required, and {}", error.cause);
                return Err(UserError::new(cause, &error.hint));
            }
            notices.push(format!(
                "There is no sandbox, so only the agents' own read-only settings restrict them: \
                 {error}."
            ));
        }
        for candidate in candidates {
            let name = &candidate.settings.name;
            for warning in &candidate.warnings {
                notices.push(format!("{name}: {warning}"));
            }
            for degradation in &candidate.terms.degradations {
                notices.push(format!("{name}: {degradation}"));
            }
        }
        Ok(notices)
    }

    /// Fails if the panelist's reviewer cannot run, or if today's settings no longer describe the
    /// panelist.
    pub fn resolve(&self, panelist: &Panelist) -> Result<ResolvedReviewer, UserError> {
        let pack = self.packs.get(&panelist.pack)?;
        if let Some(rules) = &self.rules
            && panelist.agent == ReviewerSettings::RULES
        {
            let all_rules = self.packs.rules();
            let categories = all_rules.iter().map(|(rule, _)| rule.category.clone());
            return Ok(ResolvedReviewer {
                backend: rules.clone(),
                pack,
                price: None,
                extra_categories: categories.collect(),
            });
        }
        if panelist.is_bot() {
            let backend = match self.bots.get(panelist.name.as_str()) {
                Some(recorded) => Arc::clone(recorded),
                None => Arc::new(RecordedReviewer(Vec::new())),
            };
            return Ok(ResolvedReviewer {
                backend,
                pack,
                price: None,
                extra_categories: Vec::new(),
            });
        }

        let candidate = match self.candidate_for(panelist) {
            Some(candidate) if has_same_model(candidate, panelist) => candidate,
            _ => {
                return Err(changed_since_start(
                    panelist,
                    "has other settings or is gone",
                ));
            }
        };
        let backend = candidate.reviewer.clone()?;
        if !self.covers_same_categories(panelist, candidate, &pack) {
            return Err(changed_since_start(panelist, "covers fewer categories"));
        }
        if let Some(difference) = changed_conditions(panelist, candidate) {
            return Err(changed_since_start(panelist, difference));
        }
        Ok(ResolvedReviewer {
            backend,
            extra_categories: pack.custom_categories(),
            pack,
            price: candidate.settings.price,
        })
    }

    /// Whether the pack still has the categories that the panelist recorded. If not, the panelist's
    /// votes would count for categories that the pack has since dropped.
    fn covers_same_categories(
        &self,
        panelist: &Panelist,
        candidate: &Candidate,
        pack: &Pack,
    ) -> bool {
        let Some(covered_now) = &pack.categories else {
            return true;
        };
        let Some(covered_before) = &panelist.categories else {
            return false;
        };
        let has_core_categories =
            self.shares_core_categories() || panelist.name.as_str() != candidate.settings.name;
        covered_before.iter().all(|category| {
            let is_core = [Category::CORRECTNESS, Category::SECURITY].contains(&category.as_str());
            (is_core && has_core_categories) || covered_now.contains(category)
        })
    }

    /// What `panelist` would be asked about `hunks`. `None` if its pack is missing or broken.
    pub fn review_prompt(
        &self,
        log: &EventLog,
        panelist: &Panelist,
        hunks: &[HunkId],
    ) -> Option<String> {
        let pack = self.packs.get(&panelist.pack).ok()?;
        let compose = if panelist.is_plain() {
            prompt::compose_plain
        } else {
            prompt::compose_review
        };
        Some(compose(&PromptInput {
            change: log.change(),
            context: &log.context_or_empty(),
            context_tokens: self.context_tokens,
            panelist,
            pack: &pack,
            hunks,
            corrections: &[],
        }))
    }

    /// The tokens that a model is expected to spend on a review of `hunks`.
    pub fn estimate_review(&self, log: &EventLog, panelist: &Panelist, hunks: &[HunkId]) -> u64 {
        let prompt = self.review_prompt(log, panelist, hunks).unwrap_or_default();
        prompt::estimate_tokens(prompt.len()) + self.overhead_tokens(panelist)
    }

    /// The tokens that a model is expected to spend on a task of any kind.
    pub fn estimate_task(&self, log: &EventLog, panelist: &Panelist, task: &RecordedTask) -> u64 {
        if task.is_review() {
            return self.estimate_review(log, panelist, &task.hunks);
        }
        let findings = task.spec.as_ref().map_or(0, |spec| spec.rounds.len());
        let further_tokens = findings.saturating_sub(USUAL_FINDINGS) as u64 * TOKENS_PER_FINDING;
        self.estimate_diff_task(log, panelist, &task.hunks) + further_tokens
    }

    /// The tokens that a model is expected to spend on a task about `hunks` that is not a review.
    pub fn estimate_diff_task(&self, log: &EventLog, panelist: &Panelist, hunks: &[HunkId]) -> u64 {
        let diff_tokens = estimate_diff_tokens(log.review(), hunks);
        FINDING_TASK_TOKENS + diff_tokens + self.overhead_tokens(panelist)
    }

    fn overhead_tokens(&self, panelist: &Panelist) -> u64 {
        match self.resolve(panelist) {
            Ok(reviewer) => reviewer.backend.overhead_tokens(),
            // Its tasks fail before they spend anything.
            Err(_) => 0,
        }
    }
}

/// The tokens that these hunks take in a prompt.
pub fn estimate_diff_tokens(review: &Review, hunks: &[HunkId]) -> u64 {
    let numbers = review.index.numbers(hunks);
    prompt::estimate_diff(numbers.map(|number| review.index.hunk(number)))
}

fn has_same_model(candidate: &Candidate, panelist: &Panelist) -> bool {
    let settings = &candidate.settings;
    settings.model == panelist.model && model_family(settings) == panelist.family
}

/// Returns the reviewer's model family, or `None` if it is not a model.
pub(super) fn model_family(settings: &ReviewerSettings) -> Option<Family> {
    if settings.agent.can_vote() {
        Some(reviewers::family_of(settings))
    } else {
        None
    }
}

/// Describes how the candidate would now run differently from what the run recorded, if at all.
fn changed_conditions(panelist: &Panelist, candidate: &Candidate) -> Option<&'static str> {
    let recorded = &panelist.conditions;
    let now = &candidate.terms;
    if recorded.billing.is_some() && recorded.billing != now.billing {
        Some("would be billed differently")
    } else if recorded.destination.is_some() && recorded.destination != now.destination {
        Some("would send the code to another host")
    } else if recorded.sandboxed && !now.sandboxed {
        Some("would run without its sandbox")
    } else {
        None
    }
}

fn changed_since_start(panelist: &Panelist, difference: &str) -> UserError {
    UserError::new(
        format!(
            "{} has changed since this run began: it {difference}",
            panelist.name
        ),
        "start a new review with --full",
    )
}
