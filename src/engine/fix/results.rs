//! Turns what has been run and reviewed into the result of a patch, and ranks such results.

use std::sync::Arc;

use crate::change::patch_warnings;
use crate::model::{
    CheckedPatch, Execution, ExecutionResult, Finding, FindingCheck, FindingFixStatus, FindingId,
    FixEvidence, FixKind, NewFinding, Patch, Proof, TaskKind, TestCheck, TestOutcome,
};
use crate::review::{Review, TaskState};

/// An accepted finding.
pub struct Target {
    pub finding: Finding,
    /// Its proof, if the reproduction shows the defect on the unpatched code today.
    pub proof: Option<Arc<Proof>>,
}

/// The result of a patch of which nothing is known yet.
pub fn unchecked(round: u32, patch: Patch, targets: &[Target]) -> CheckedPatch {
    let mut places = Vec::new();
    let mut findings = Vec::new();
    for Target { finding, .. } in targets {
        let sources = finding.sources.iter();
        places.extend(sources.map(|source| source.details.place.clone()));
        findings.push(FindingCheck {
            finding: finding.id.clone(),
            place: finding.details().place.clone(),
            claim: finding.details().claim.clone(),
            status: FindingFixStatus::Unconfirmed,
            evidence: missing("it has not been checked"),
        });
    }
    CheckedPatch {
        round,
        warnings: patch_warnings(&patch, &places),
        patch,
        findings,
        new_findings: Vec::new(),
        tests: TestCheck::not_run("the fix had not come that far"),
        holes: vec!["The panel has not reviewed the patch.".into()],
        notes: Vec::new(),
        explanation: String::new(),
    }
}

pub fn missing(reason: &str) -> FixEvidence {
    FixEvidence::Missing {
        reason: reason.to_owned(),
    }
}

/// Only a pass shows a fix. The reproduction worked without the patch, so the patch is to blame for
/// an error, and no model is asked to overrule that.
pub fn apply_replay(check: &mut FindingCheck, finding: &Finding, execution: Execution) {
    let tests_every_claim = finding.tested_sources.len() == finding.sources.len();
    check.status = match execution.result {
        ExecutionResult::Passed if tests_every_claim => FindingFixStatus::Fixed,
        ExecutionResult::Passed => FindingFixStatus::Unconfirmed,
        ExecutionResult::Defect | ExecutionResult::Error => FindingFixStatus::NotFixed,
    };
    check.evidence = FixEvidence::Reproduction { execution };
}

/// Adds what the panel has said in `patched`, which is the review of the patched change.
pub fn apply_review(checked: &mut CheckedPatch, unpatched: &Review, patched: &Review) {
    for check in &mut checked.findings {
        let has_run = matches!(check.evidence, FixEvidence::Reproduction { .. });
        if has_run && check.status == FindingFixStatus::NotFixed {
            continue;
        }
        match part_to_judge(&check.finding, unpatched, patched) {
            Some(finding) if has_run && finding.is_fixed() => {
                check.status = FindingFixStatus::Fixed;
            }
            // If its test passes, it has a claim that the test is not about.
            Some(finding) => (check.status, check.evidence) = recheck_of(patched, finding),
            None if has_run => {}
            None => check.evidence = missing("its lines could not be followed into the patch"),
        }
    }
    checked.new_findings = new_findings(unpatched, patched);

    checked.holes = patched.holes_beyond(unpatched);
    for edit in &checked.patch.edits {
        if let Some(reason) = patched.info.excluded.get(&edit.path) {
            let path = &edit.path;
            let hole = format!("No reviewer has read the edit to {path} (excluded: {reason}).");
            checked.holes.push(hole);
        }
        // That leaves no hunk for anyone to object to.
        let has_file = |review: &Review| review.index.files().iter().any(|it| it.path == edit.path);
        if has_file(unpatched) && !has_file(patched) {
            let path = &edit.path;
            let note = format!("The patch takes back all that the change did to {path}.");
            checked.notes.push(note);
        }
    }
    for warning in &patched.warnings {
        if !unpatched.warnings.contains(warning) {
            checked.notes.push(warning.clone());
        }
    }
}

/// What has become of the finding `id`. If the patch has fixed only some of its places or claims,
/// the finding has been divided, and this is a part that is left.
fn part_to_judge<'a>(
    id: &FindingId,
    unpatched: &Review,
    patched: &'a Review,
) -> Option<&'a Finding> {
    for source in &unpatched.findings.get(id)?.sources {
        if let Some(part) = patched.findings.get(&source.id)
            && !part.is_fixed()
        {
            return Some(part);
        }
    }
    patched.findings.get(id)
}

fn recheck_of(patched: &Review, finding: &Finding) -> (FindingFixStatus, FixEvidence) {
    let said_fixed = FixEvidence::Recheck {
        reviewers: finding.reported_fixed_by.clone(),
    };
    match finding.fixed_by() {
        Some(FixKind::Rechecked) => return (FindingFixStatus::Fixed, said_fixed),
        Some(fixed_by) => return (FindingFixStatus::Fixed, FixEvidence::Lines { fixed_by }),
        None => {}
    }
    if finding.needs_recheck() {
        let evidence = if finding.reported_fixed_by.is_empty() {
            missing("no reproduction settles it, and no reviewer could check it again")
        } else {
            said_fixed
        };
        return (FindingFixStatus::Unconfirmed, evidence);
    }

    // It was reported again, or the last reviewer to check it has found it still there.
    let mut reviewers = Vec::new();
    for source in &finding.sources {
        let findings = &patched.findings;
        if findings.is_repeated(&source.id) || findings.carry_info(&source.id).is_none() {
            reviewers.push(source.origin.reviewer.clone());
        }
    }
    let last_recheck = patched.panel.tasks.values().rfind(|task| {
        let mut specs = task.spec.iter();
        task.state == TaskState::Done
            && specs.any(|it| it.kind == TaskKind::RECHECK && it.rounds.contains_key(&finding.id))
    });
    reviewers.extend(last_recheck.map(|task| task.reviewer.clone()));
    reviewers.sort();
    reviewers.dedup();
    let evidence = if reviewers.is_empty() {
        missing("the patched code still has it")
    } else {
        FixEvidence::Recheck { reviewers }
    };
    (FindingFixStatus::NotFixed, evidence)
}

/// What stands in the patched code, and was unknown or fixed without the patch.
fn new_findings(unpatched: &Review, patched: &Review) -> Vec<NewFinding> {
    let mut found = Vec::new();
    for finding in patched.findings.ranked() {
        // A report that has been merged with an older finding is about that one.
        let is_new = finding.sources.iter().all(|source| {
            let earlier = unpatched.findings.get(&source.id);
            earlier.is_none_or(|earlier| earlier.is_fixed() && !finding.needs_recheck())
        });
        if is_new && finding.is_outstanding() {
            let mut details = finding.details().clone();
            details.severity = finding.severity;
            found.push(NewFinding {
                id: finding.id.clone(),
                reviewers: finding.reviewers().into_iter().map(Into::into).collect(),
                details,
            });
        }
    }
    found
}

/// Whether `new` is closer to working than `old`. Fixing more comes first, since a later round can
/// still mend what that has broken.
pub fn is_better(new: &CheckedPatch, old: &CheckedPatch) -> bool {
    let distance = |checked: &CheckedPatch| {
        let tests = &checked.tests;
        let broken_tests = match tests.outcome {
            TestOutcome::Broken if tests.new_failures.is_empty() => usize::MAX,
            TestOutcome::Broken => tests.new_failures.len(),
            _ => 0,
        };
        let new_findings = checked.new_findings.iter();
        (
            checked.findings.len() - checked.count(FindingFixStatus::Fixed),
            checked.count(FindingFixStatus::NotFixed),
            checked.weakens_tests(),
            broken_tests,
            // A review that has a hole may only have missed what the other has found.
            !checked.holes.is_empty(),
            new_findings.clone().map(|it| it.details.severity).max(),
            new_findings.count(),
        )
    };
    distance(new) < distance(old)
}
