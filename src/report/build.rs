//! Builds the `Report` of a review.

use std::collections::HashSet;

use super::Filter;
use crate::model::{
    FileDiff, Finding, FindingDetails, Head, History, HunkId, Panelist, REPORT_SCHEMA, Report,
    ReportCell, ReportChange, ReportComment, ReportFile, ReportFinding, ReportHunk,
    ReportRejection, ReportReviewer, ReportSince, ReportSource, Side, is_notebook_path,
};
use crate::review::Review;

/// The report of `review`. `filter` only decides which findings are listed.
pub fn report(review: &Review, filter: &Filter) -> Report {
    let outcome = review.outcome();
    let (shown, filtered): (Vec<&Finding>, _) = review
        .findings
        .ranked()
        .into_iter()
        .partition(|finding| filter.matches(finding));
    let changed_hunks = review
        .baseline
        .as_ref()
        .map(|since| since.changed_hunks.iter().collect());
    Report {
        schema: REPORT_SCHEMA,
        run: review.run.clone(),
        decision: outcome.decision,
        reasons: outcome.reasons,
        holes: outcome.holes,
        warnings: review.warnings.clone(),
        change: change(review),
        since: since(review),
        reviewers: review
            .panel
            .panelists
            .iter()
            .map(|panelist| reviewer(review, panelist))
            .collect(),
        files: files(review),
        hunks: review
            .reviewable_hunks()
            .map(|number| hunk(review, number, changed_hunks.as_ref()))
            .collect(),
        findings: shown
            .into_iter()
            .map(|shown| finding(review, shown))
            .collect(),
        filtered: filtered.len(),
        trade_offs: review.trade_offs(),
        rejected: rejections(review),
        comments: comments(review),
    }
}

fn change(review: &Review) -> ReportChange {
    let info = &review.info;
    let head = match &info.head {
        Head::Commit(id) => Some(id.clone()),
        _ => None,
    };
    ReportChange {
        title: info.title.clone(),
        scope: info.scope.clone(),
        base: info.base.clone(),
        head,
        author_families: info.author_families.clone(),
        pull: info.pull.as_ref().map(|pull| pull.summary.clone()),
    }
}

fn files(review: &Review) -> Vec<ReportFile> {
    let files = review.index.files().iter();
    files
        .map(|file| ReportFile {
            path: file.path.clone(),
            old_path: file.old_path.clone(),
            status: file.status,
            added: file.added,
            removed: file.removed,
            skipped: review.info.skip_reason(file),
        })
        .collect()
}

fn rejections(review: &Review) -> Vec<ReportRejection> {
    let rejected = review.findings.rejected.iter();
    rejected
        .map(|rejection| ReportRejection {
            id: rejection.id.clone(),
            reviewer: rejection.origin.reviewer.clone(),
            severity: rejection.error.severity,
            reason: rejection.error.reason.clone(),
            finding: rejection.error.record.clone(),
            mark: review.mark_of(&rejection.id).map(|given| given.mark),
        })
        .collect()
}

/// People's comments, in the order of their places.
fn comments(review: &Review) -> Vec<ReportComment> {
    let mut comments = Vec::new();
    for placed in review.annotations.comments.values() {
        comments.push(ReportComment {
            id: placed.comment.id.clone(),
            place: review.place_in_file(&placed.place),
            outdated: placed.is_outdated,
            bug: review.is_bug(&placed.comment),
            author: placed.author.clone(),
            text: placed.comment.text.clone(),
        });
    }
    comments.sort_by(|a, b| a.place.cmp(&b.place));
    comments
}

/// What has changed since the run that `review` is compared with. None for a first review.
pub fn since(review: &Review) -> Option<ReportSince> {
    let since = review.baseline.as_ref()?;
    let (readings, reused_readings) = review.panel.total_and_reused_hunks();
    let count_unfixed = |history| {
        review
            .findings
            .all()
            .filter(|finding| !finding.is_fixed() && finding.history == history)
            .count()
    };
    let fixed = review
        .findings
        .all()
        .filter(|finding| finding.is_fixed() && finding.differs_from_baseline)
        .count();
    Some(ReportSince {
        run: since.run.clone(),
        new: count_unfixed(History::New),
        fixed,
        carried: count_unfixed(History::Carried),
        unaddressed: count_unfixed(History::Unaddressed),
        changed_hunks: since.changed_hunks.len(),
        readings,
        reused_readings,
        saved_tokens: review.panel.saved_tokens,
    })
}

/// One reviewer's status and usage.
pub fn reviewer(review: &Review, panelist: &Panelist) -> ReportReviewer {
    let (status, detail) = review.panel.status(panelist);
    let activity = review.panel.activity(&panelist.name);
    ReportReviewer {
        name: panelist.name.clone(),
        agent: panelist.agent.clone(),
        model: activity
            .and_then(|activity| activity.model.clone())
            .or(panelist.model.clone()),
        family: panelist.family.clone(),
        pack: panelist.pack.clone(),
        voter: panelist.is_voter,
        judge_only: panelist.judge_only,
        status,
        detail: detail.map(str::to_owned),
        conditions: panelist.conditions.clone(),
        estimated_tokens: activity.map_or(0, |activity| activity.estimated_tokens),
        usage: activity.map(|activity| activity.usage).unwrap_or_default(),
    }
}

/// Builds the report of one hunk. `changed` holds the hunks that are new since the last review. It
/// is None for a first review, in which every hunk counts as changed.
fn hunk(review: &Review, number: usize, changed: Option<&HashSet<&HunkId>>) -> ReportHunk {
    let hunk = review.index.hunk(number);
    let heat = review.heat(number);
    let file = review.index.file(number);
    let (old_start, old_lines) = lines_in_file(file, Side::Old, hunk.old_start, hunk.old_lines);
    let (new_start, new_lines) = lines_in_file(file, Side::New, hunk.new_start, hunk.new_lines);
    ReportHunk {
        id: hunk.id,
        path: file.path.clone(),
        old_start,
        old_lines,
        new_start,
        new_lines,
        state: heat.state(),
        flagging: heat.flagged_count(),
        looked: heat.reviewed_count(),
        disagreement: (heat.disagreement() * 100.0).round() / 100.0,
        escalated: heat.escalated,
        changed: changed.is_none_or(|changed| changed.contains(&hunk.id)),
        votes: review
            .panel
            .active_panelists()
            .map(|panelist| panelist.name.clone())
            .zip(heat.votes.iter().copied())
            .collect(),
    }
}

/// The start and the length of one side of a hunk, in the lines of the file itself.
fn lines_in_file(file: &FileDiff, side: Side, start: u32, length: u32) -> (u32, u32) {
    let first = file.line_in_file(side, start);
    if length == 0 {
        return (first, 0);
    }
    let last = file.line_in_file(side, start.saturating_add(length - 1));
    (first, last.saturating_sub(first) + 1)
}

/// The cell that a finding is in, if it is in a notebook.
fn cell(review: &Review, finding: &Finding) -> Option<ReportCell> {
    let place = &finding.details().place;
    let notebook = review.notebook_at(place)?;
    let cell = notebook.cell_at(place.side, place.line_start)?;
    Some(ReportCell {
        number: cell.number?,
        line: place.line_start - cell.lines.start,
        suggestion: review.suggestion(finding),
    })
}

fn finding(review: &Review, finding: &Finding) -> ReportFinding {
    let FindingDetails {
        category,
        place,
        quote,
        claim,
        evidence,
        ..
    } = finding.details().clone();
    let debate = review.debate_of(finding);
    let sources = finding.sources.iter().map(|raw| ReportSource {
        id: raw.id.clone(),
        reviewer: raw.origin.reviewer.clone(),
        severity: raw.details.severity,
        category: raw.details.category.clone(),
        place: review.place_in_file(&raw.details.place),
        claim: raw.details.claim.clone(),
        evidence: raw.details.evidence.clone(),
    });
    // The code of a fixed finding is gone, so it keeps the fingerprint that it had.
    let fingerprint = match review.findings.carry_info(&finding.lead.id) {
        Some(carry_info) if finding.is_fixed() => carry_info.original_fingerprint.clone(),
        _ => review.fingerprint(finding.details()),
    };
    let messages = match debate {
        Some(debate) => debate.messages().cloned().collect(),
        None => Vec::new(),
    };
    let suggestion = if is_notebook_path(&place.path) {
        None
    } else {
        review.suggestion(finding)
    };
    ReportFinding {
        id: finding.id.clone(),
        fingerprint,
        severity: finding.severity,
        category,
        place: review.place_in_file(&place),
        places: finding
            .places()
            .into_iter()
            .map(|place| review.place_in_file(place))
            .collect(),
        other_reports: review.other_reports_in_files(finding),
        cell: cell(review, finding),
        hunks: finding.hunks.clone(),
        quote,
        claim,
        evidence,
        suggestion,
        proof: finding.proof_for_report(),
        confidence: finding.confidence,
        confidence_reason: finding.confidence_reason.clone(),
        shown_confidence: finding.shown_confidence(),
        is_from_one_family: review.panel.are_one_family(&finding.reviewers()),
        status: finding.state(),
        muted: finding.mute_reason.clone(),
        debate: messages,
        ruling: debate.and_then(|debate| debate.ruling()).cloned(),
        standing: finding.is_outstanding(),
        mark: finding.mark,
        mark_reason: finding.mark_reason.clone(),
        lapsed_mark: finding.lapsed_mark.clone(),
        reopened: finding.reopen_reason.clone(),
        note: review.joined_notes(finding),
        history: finding.history,
        fixed_by: finding.fixed_by(),
        changed: finding.differs_from_baseline,
        sources: sources.collect(),
    }
}
