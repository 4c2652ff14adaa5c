//! Turns what has been run and reviewed into the result of a patch, and ranks such results.

use std::sync::Arc;

use crate::change::patch_warnings;
use crate::model::{
    CheckedPatch, Execution, ExecutionResult, Finding, FindingCheck, FindingFixStatus, FindingId,
    FixEvidence, FixKind, NewFinding, Patch, PatchWarning, PatchWarningKind, Proof, ReviewerName,
    TaskKind, TestCheck, TestOutcome,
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
    let mut reproduction_files = Vec::new();
    for Target { finding, proof } in targets {
        if let Some(proof) = proof {
            reproduction_files.extend(proof.reproduction.files.keys().map(String::as_str));
        }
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
        warnings: patch_warnings(&patch, &places, &reproduction_files),
        patch,
        findings,
        new_findings: Vec::new(),
        tests: TestCheck::not_run("the fix had not come that far"),
        holes: vec!["The panel has not reviewed the patch.".into()],
        later_holes: Vec::new(),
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
                let reviewers = reported_again_by(finding, unpatched, patched);
                if reviewers.is_empty() {
                    check.status = FindingFixStatus::Fixed;
                    continue;
                }
                check.status = FindingFixStatus::NotFixed;
                check.evidence = FixEvidence::Recheck { reviewers };
                checked.notes.push(format!(
                    "The reproduction of {} passes, but the patch may cure only that example.",
                    check.finding
                ));
            }
            // If its test passes, it has a claim that the test is not about.
            Some(finding) => (check.status, check.evidence) = recheck_of(patched, finding),
            None if has_run => {}
            None => check.evidence = missing("its lines could not be followed into the patch"),
        }
    }
    checked.new_findings = new_findings(unpatched, patched);
    for new in &checked.new_findings {
        let hunks = &new.details.hunks;
        if !hunks.is_empty() && hunks.iter().all(|id| unpatched.has_reviewable_hunk(*id)) {
            checked.notes.push(format!(
                "The new finding at {} is on lines that the patch has not changed.",
                new.details.place
            ));
        }
    }

    checked.holes = patched.holes_beyond(unpatched);
    for edit in &checked.patch.edits {
        if let Some(reason) = patched.info.excluded.get(&edit.path) {
            let path = &edit.path;
            let hole = format!("No reviewer has read the edit to {path} (excluded: {reason}).");
            checked.holes.push(hole);
        }
    }
    add_reverts(checked, unpatched, patched);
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

/// The reviewers that have read the patch's own lines, and report `finding` in them. A reproduction
/// tries one example, so its pass does not overrule them.
pub fn reported_again_by(
    finding: &Finding,
    unpatched: &Review,
    patched: &Review,
) -> Vec<ReviewerName> {
    let mut hunks = finding.hunks.iter();
    if hunks.all(|id| unpatched.has_reviewable_hunk(*id)) {
        return Vec::new();
    }
    reported_by(patched, finding)
}

/// The reviewers that have reported `finding` in this very review.
fn reported_by(review: &Review, finding: &Finding) -> Vec<ReviewerName> {
    let findings = &review.findings;
    let mut reviewers = Vec::new();
    for source in &finding.sources {
        if findings.is_repeated(&source.id) || findings.carry_info(&source.id).is_none() {
            reviewers.push(source.origin.reviewer.clone());
        }
    }
    reviewers.sort();
    reviewers.dedup();
    reviewers
}

/// Names each file that the patch takes back to the base, which leaves no hunk for a reviewer to
/// object to. That is a fix only if the findings are about all of the file's hunks.
fn add_reverts(checked: &mut CheckedPatch, unpatched: &Review, patched: &Review) {
    let mut faulty_hunks = Vec::new();
    for check in &checked.findings {
        if let Some(finding) = unpatched.findings.get(&check.finding) {
            faulty_hunks.extend(finding.hunks.iter().copied());
        }
    }
    for edit in &checked.patch.edits {
        let path = &edit.path;
        let mut files = unpatched.index.files().iter();
        let Some(file) = files.rfind(|file| file.path == *path) else {
            continue;
        };
        if patched.index.files().iter().any(|file| file.path == *path) {
            continue;
        }
        let text = format!("The patch takes back all that the change did to {path}");
        if file.hunks.iter().all(|it| faulty_hunks.contains(&it.id)) {
            checked.notes.push(format!("{text}."));
            continue;
        }
        checked.warnings.push(PatchWarning {
            path: path.clone(),
            kind: PatchWarningKind::RevertsChange,
            text: format!("{text}, including lines that no accepted finding is about"),
        });
    }
    checked.warnings.sort_by_key(|warning| warning.kind);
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
    let mut reviewers = reported_by(patched, finding);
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
            // What such a patch fixes is not known.
            checked.has_warning(PatchWarningKind::EvadesChecks),
            checked.findings.len() - checked.count(FindingFixStatus::Fixed),
            checked.count(FindingFixStatus::NotFixed),
            checked.has_standing_warning(),
            broken_tests,
            // A review that has a hole may only have missed what the other has found.
            !checked.holes.is_empty(),
            new_findings.clone().map(|it| it.details.severity).max(),
            new_findings.count(),
        )
    };
    distance(new) < distance(old)
}
