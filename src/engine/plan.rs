//! Who would review what, and at what cost. Nothing is run, and no run is stored.

use std::sync::Arc;

use serde::Serialize;

use super::event_log::EventLog;
use super::gather_context::ContextJob;
use super::load::{self, Loaded};
use super::messages::UpdateSender;
use super::options::RunOptions;
use super::panel::{self, AvailableReviewers, Panel};
use super::proof::{self, Trigger};
use crate::change::Risk;
use crate::model::{
    ContextItem, HunkId, Panelist, ProofObstacle, ReviewEvent, ReviewerName, UserError,
};
use crate::prompt::{self, FittedLayer};

#[derive(Serialize)]
pub struct Plan {
    pub title: String,
    pub scope: String,
    pub reviewers: Vec<PlannedPanelist>,
    /// What the size of the panel follows from. `None` for a panel that the user has chosen.
    pub risk: Option<Risk>,
    /// The batches of hunks to review, the riskiest first.
    pub batches: Vec<Batch>,
    pub skipped: Vec<SkippedFile>,
    /// The estimated tokens for the reviews, not counting corrections and debates.
    pub estimated_tokens: u64,
    /// The estimated tokens for the summary, which only the cockpit asks for. 0 if it would not.
    pub summary_tokens: u64,
    pub proofs: PlannedProofs,
    pub run_tokens: u64,
    pub warnings: Vec<String>,
    /// All the context that was found, including items that no call has room for.
    pub context: Vec<ContextItem>,
}

#[derive(Serialize)]
pub struct PlannedPanelist {
    #[serde(flatten)]
    pub panelist: Panelist,
    pub calls: usize,
    pub hunks: usize,
    /// How many hunks have a cached result.
    pub reused: usize,
    pub estimated_tokens: u64,
    /// The estimated cost. `None` if the settings give no price.
    pub estimated_usd: Option<f64>,
    /// Why the reviewer has its pack, if people's marks decided that.
    #[serde(rename = "routed")]
    pub pack_reason: Option<String>,
    /// Why the reviewer would fail, if it cannot run.
    #[serde(rename = "fault")]
    pub error: Option<String>,
    #[serde(skip)]
    pub prompts: Vec<String>,
}

/// How findings would be reproduced. What that costs depends on what the reviewers find.
#[derive(Serialize)]
pub struct PlannedProofs {
    /// Why none would be.
    pub obstacle: Option<ProofObstacle>,
    /// The reviewers that can write the tests.
    pub writers: Vec<ReviewerName>,
    pub max_findings: u64,
    pub findings_per_call: usize,
    /// The estimated tokens for the prompt of one call.
    pub tokens_per_call: u64,
}

#[derive(Serialize)]
pub struct Batch {
    pub hunks: Vec<HunkId>,
    pub files: Vec<String>,
    pub diff_tokens: u64,
    pub layers: Vec<FittedLayer<'static>>,
}

#[derive(Serialize)]
pub struct SkippedFile {
    pub path: String,
    pub reason: String,
}

pub async fn plan(options: &RunOptions) -> Result<Plan, UserError> {
    // Nobody watches a plan being made.
    let (updates, _) = UpdateSender::channel();
    let Loaded {
        mut log, change, ..
    } = load::load(options, updates, &|| false)?;
    let panel = panel::choose(options, &log, &change).await?;
    let context = Arc::new(ContextJob::new(options, &log).run());
    log.set_context(Arc::clone(&context));
    panel.load_cached_results(&mut log)?;

    let warnings = panel.warnings_for_new_run(options, log.review())?;
    let events = panel.plan_reviews(&log);
    let reviewers: Vec<PlannedPanelist> = panel
        .panelists
        .iter()
        .map(|panelist| describe_panelist(&log, &panel.reviewers, panelist, &events))
        .collect();
    let batches = batches_to_send(&log, &panel.panelists)
        .into_iter()
        .map(|hunks| describe_batch(&log, hunks, options.config.review.context_tokens))
        .collect();

    let info = &log.change().info;
    let mut skipped = Vec::new();
    for file in &log.change().files {
        if let Some(reason) = info.skip_reason(file) {
            let path = file.path.clone();
            skipped.push(SkippedFile { path, reason });
        }
    }
    let mut summary_tokens = 0;
    if options.config.review.summary && log.change().reviewable_files().next().is_some() {
        summary_tokens = panel.estimate_summary(&log);
    }
    Ok(Plan {
        title: info.title.clone(),
        scope: info.scope.clone(),
        estimated_tokens: reviewers
            .iter()
            .map(|panelist| panelist.estimated_tokens)
            .sum(),
        reviewers,
        risk: panel.reviewers.risk().cloned(),
        batches,
        skipped,
        summary_tokens,
        proofs: plan_proofs(options, &log, &panel).await,
        run_tokens: options.config.policy().run_tokens,
        warnings,
        context: context.items.clone(),
    })
}

async fn plan_proofs(options: &RunOptions, log: &EventLog, panel: &Panel) -> PlannedProofs {
    let writers = proof::possible_writers(&panel.panelists, &panel.reviewers);
    let mut obstacle = Some(ProofObstacle::NoReviewer);
    if !writers.is_empty() {
        obstacle = proof::runner_for(options, log, Trigger::Automatic)
            .await
            .err();
    }

    let hunks = log.change().reviewable_files().flat_map(|file| &file.hunks);
    let hunks: Vec<HunkId> = hunks
        .take(proof::MAX_FINDINGS_PER_CALL)
        .map(|hunk| hunk.id)
        .collect();
    let estimate =
        |writer: &&Panelist| proof::estimate_tokens(log, &panel.reviewers, writer, &hunks);
    PlannedProofs {
        obstacle,
        writers: writers.iter().map(|writer| writer.name.clone()).collect(),
        max_findings: proof::settings(options, &log.change().info).max_findings,
        findings_per_call: proof::MAX_FINDINGS_PER_CALL,
        tokens_per_call: writers.iter().map(estimate).max().unwrap_or(0),
    }
}

fn describe_panelist(
    log: &EventLog,
    reviewers: &AvailableReviewers,
    panelist: &Panelist,
    events: &[ReviewEvent],
) -> PlannedPanelist {
    let reviews = panel::planned_reviews(events, panelist);
    let mut prompts = Vec::new();
    let mut estimated_tokens = 0;
    if panelist.is_voter {
        for hunks in &reviews {
            if let Some(prompt) = reviewers.review_prompt(log, panelist, hunks) {
                prompts.push(log.redactor().composed_text(&prompt).into_inner());
            }
            estimated_tokens += reviewers.estimate_review(log, panelist, hunks);
        }
    }

    let (price, error) = match reviewers.resolve(panelist) {
        Ok(reviewer) => (reviewer.price, None),
        Err(_) if panelist.skip_reason.is_some() => (None, None),
        Err(error) => (None, Some(error.to_string())),
    };
    PlannedPanelist {
        panelist: panelist.clone(),
        calls: prompts.len(),
        hunks: reviews.iter().map(|hunks| hunks.len()).sum(),
        reused: log.cached_results().count_for(&panelist.name),
        estimated_tokens,
        estimated_usd: price.map(|price| price.per_token() * estimated_tokens as f64),
        pack_reason: reviewers.reason_for_pack(panelist),
        error,
        prompts,
    }
}

/// The hunks that some voter has no cached result for, or all of them if there is no voter.
fn batches_to_send(log: &EventLog, panelists: &[Panelist]) -> Vec<Vec<HunkId>> {
    let is_active_voter =
        |panelist: &&Panelist| panelist.is_voter && panelist.skip_reason.is_none();
    let voters: Vec<&Panelist> = panelists.iter().filter(is_active_voter).collect();
    prompt::batches(log.change(), |_, hunk| {
        let must_read =
            |panelist: &&Panelist| log.cached_results().get(&panelist.name, hunk.id).is_none();
        voters.is_empty() || voters.iter().any(must_read)
    })
}

fn describe_batch(log: &EventLog, hunks: Vec<HunkId>, context_tokens: u64) -> Batch {
    let index = &log.review().index;
    let mut files: Vec<String> = index
        .numbers(&hunks)
        .map(|hunk| index.file(hunk).path.clone())
        .collect();
    files.dedup();

    let context = log.context_or_empty();
    let layers = prompt::fit_context(log.change(), &context, &hunks, context_tokens).into_iter();
    Batch {
        files,
        diff_tokens: panel::estimate_diff_tokens(log.review(), &hunks),
        layers: layers.map(FittedLayer::without_items).collect(),
        hunks,
    }
}
