//! Plans the reviews of a panel: which hunks each reviewer gets, in which batches and which order.

use serde_json::Value;

use super::available::AvailableReviewers;
use crate::change::WithheldFiles;
use crate::config::Agent;
use crate::engine::event_log::EventLog;
use crate::model::{
    Change, FileDiff, Hunk, HunkId, Panelist, ReviewEvent, ReviewerName, TaskId, UserError,
    one_line,
};
use crate::prompt;
use crate::review::Review;

const COMPARED_CLAIM_CHARS: usize = 60;

/// The events that make `panelists` the panel, and plan reviews for those that have none yet.
pub(super) fn plan_reviews(
    log: &EventLog,
    reviewers: &AvailableReviewers,
    panelists: Vec<Panelist>,
) -> Vec<ReviewEvent> {
    let mut events = vec![ReviewEvent::PanelChosen {
        panelists: panelists.clone(),
    }];
    let mut tasks = Vec::new();
    let mut voter_batches = Vec::new();
    for panelist in &panelists {
        if panelist.skip_reason.is_some()
            || panelist.judge_only
            || log.review().panel.has_hunks_to_review(&panelist.name)
        {
            continue;
        }
        if panelist.is_voter {
            let batches = batches_for_voter(log, reviewers, panelist, &mut events);
            for (position, hunks) in batches.into_iter().enumerate() {
                voter_batches.push((position, panelist.name.clone(), hunks));
            }
        } else {
            let hunks = hunks_for_non_voter(log.change(), panelist);
            if !hunks.is_empty() {
                tasks.push((panelist.name.clone(), hunks));
            }
        }
    }

    // Every voter reads its riskiest batch before any reads its second.
    voter_batches.sort_by_key(|(position, ..)| *position);
    for (_, reviewer, hunks) in voter_batches {
        tasks.push((reviewer, hunks));
    }
    events.extend(task_events(log.review(), tasks));
    events
}

/// The batches that a voter must read. Adds events for the hunks that it need not read, because its
/// pack does not apply to them or their results are cached.
fn batches_for_voter(
    log: &EventLog,
    reviewers: &AvailableReviewers,
    panelist: &Panelist,
    events: &mut Vec<ReviewEvent>,
) -> Vec<Vec<HunkId>> {
    let pack_applies = pack_scope(reviewers, panelist);
    let cached = |hunk: &Hunk| log.cached_results().get(&panelist.name, hunk.id);

    let mut out_of_scope = Vec::new();
    let mut reused = Vec::new();
    for file in log.change().reviewable_files() {
        if !pack_applies(file) {
            out_of_scope.extend(file.hunks.iter().map(|hunk| hunk.id));
            continue;
        }
        for hunk in &file.hunks {
            if let Some(result) = cached(hunk) {
                reused.push((hunk, result.confidence));
            }
        }
    }
    if !out_of_scope.is_empty() {
        events.push(ReviewEvent::Abstained {
            reviewer: panelist.name.clone(),
            hunks: out_of_scope,
        });
    }

    let batches = prompt::batches(log.change(), |file, hunk| {
        pack_applies(file) && cached(hunk).is_none()
    });
    // A call that is not made at all saves its instructions too.
    let mut saved_instructions = 0;
    if batches.is_empty() && !reused.is_empty() {
        saved_instructions = reviewers.estimate_review(log, panelist, &[]);
    }
    for same_confidence in reused.chunk_by(|(_, one), (_, other)| one == other) {
        let hunks = same_confidence.iter().map(|(hunk, _)| *hunk);
        events.push(ReviewEvent::Reused {
            reviewer: panelist.name.clone(),
            hunks: hunks.clone().map(|hunk| hunk.id).collect(),
            confidence: same_confidence[0].1,
            tokens: prompt::estimate_diff(hunks) + saved_instructions,
        });
        saved_instructions = 0;
    }
    batches
}

/// Returns the hunks for a reviewer that does not vote. They include the files that voters skip. A
/// linter does not get the files that the snapshot withholds.
fn hunks_for_non_voter(change: &Change, panelist: &Panelist) -> Vec<HunkId> {
    let withheld = WithheldFiles::new(&change.info, None);
    let is_linter = panelist.agent == Agent::Sarif.to_string();
    change
        .files
        .iter()
        .filter(|file| !(is_linter && withheld.is_changed_file_withheld(file)))
        .flat_map(|file| &file.hunks)
        .map(|hunk| hunk.id)
        .collect()
}

/// Returns a predicate for whether the panelist's pack applies to a file. A broken pack applies to
/// all files, so that its reviewer fails on them and leaves a hole.
fn pack_scope(
    reviewers: &AvailableReviewers,
    panelist: &Panelist,
) -> impl Fn(&FileDiff) -> bool + use<> {
    let scope = match reviewers.packs.get(&panelist.pack) {
        Ok(pack) => pack.applies_to.clone(),
        Err(_) => Default::default(),
    };
    move |file| scope.matches(&file.path) || scope.matches(file.base_path())
}

fn task_events(review: &Review, tasks: Vec<(ReviewerName, Vec<HunkId>)>) -> Vec<ReviewEvent> {
    let mut events = Vec::new();
    for ((reviewer, hunks), id) in tasks.into_iter().zip(review.panel.next_task_id..) {
        events.push(ReviewEvent::TaskPlanned {
            task: TaskId(id),
            reviewer,
            hunks,
            spec: None,
        });
    }
    events
}

/// Plans reviews of the hunks that a voter has no task for: those whose results were cached, and
/// those that its pack has come to apply to.
pub fn plan_unassigned_hunks(
    log: &EventLog,
    reviewers: &AvailableReviewers,
    name: &ReviewerName,
) -> Result<Vec<ReviewEvent>, UserError> {
    let panel = &log.review().panel;
    let Some(panelist) = panel
        .active_panelists()
        .find(|panelist| panelist.name == *name && panelist.is_voter)
    else {
        return Ok(Vec::new());
    };
    // Planning a task discards the cached result, so first make sure that the task can run.
    reviewers.resolve(panelist)?;

    let pack_applies = pack_scope(reviewers, panelist);
    let batches = prompt::batches(log.change(), |file, hunk| {
        pack_applies(file) && panel.task_for(name, hunk.id).is_none()
    });
    let tasks = batches.into_iter().map(|hunks| (name.clone(), hunks));
    Ok(task_events(log.review(), tasks.collect()))
}

/// The work for what bots have said on the pull request since the run began. Returns the tasks to
/// run again, for bots that have said more, and the events that add new bots to the panel.
pub fn late_bot_work(
    log: &EventLog,
    reviewers: &AvailableReviewers,
) -> (Vec<TaskId>, Vec<ReviewEvent>) {
    let review = log.review();
    let mut tasks = Vec::new();
    let mut new_bots = Vec::new();
    for bot in reviewers
        .panelists(&[])
        .into_iter()
        .filter(Panelist::is_bot)
    {
        if review.panel.panelist(&bot.name).is_none() {
            new_bots.push(bot);
        } else if let Some(recorded) = reviewers.bots.get(bot.name.as_str())
            && !recorded
                .0
                .iter()
                .all(|record| is_stored(review, &bot.name, record))
        {
            tasks.extend(review.panel.tasks_of(&bot.name).map(|(id, _)| id));
        }
    }
    if new_bots.is_empty() {
        return (tasks, Vec::new());
    }
    let panelists = [review.panel.panelists.clone(), new_bots].concat();
    (tasks, plan_reviews(log, reviewers, panelists))
}

/// Whether the run already has this record as a finding of `bot`.
fn is_stored(review: &Review, bot: &ReviewerName, record: &Value) -> bool {
    let Some(claim) = record["claim"].as_str() else {
        return false;
    };
    let claim = one_line(claim, COMPARED_CLAIM_CHARS);
    review.findings.raw_findings.iter().any(|finding| {
        finding.origin.reviewer == *bot
            && record["path"] == finding.details.place.path
            && one_line(&finding.details.claim, COMPARED_CLAIM_CHARS) == claim
    })
}
