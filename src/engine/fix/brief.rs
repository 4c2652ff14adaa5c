//! Puts together what the fixer is told: the findings, the user's words, and what is still wrong
//! after a round.

use super::results::Target;
use crate::change::patch_hunks;
use crate::model::{
    CheckedPatch, Finding, FindingDetails, FindingFixStatus, FindingId, FixEvidence, HunkId, Patch,
    PatchWarningKind, Place, PresentedFinding, TestOutcome,
};
use crate::prompt::{FixBrief, FixPoint, FixProblem};
use crate::redact::PLACEHOLDER;
use crate::report::reproduction_text;
use crate::review::Review;

/// How much of a program's output, and of the patch so far, goes back to the fixer.
const MAX_OUTPUT_BYTES: usize = 6_000;
const MAX_PATCH_BYTES: usize = 40_000;

/// One round's task.
#[derive(Clone)]
pub struct Assignment {
    pub brief: FixBrief,
    pub hunks: Vec<HunkId>,
    /// What the round is to fix, for a `command` reviewer.
    pub findings: Vec<PresentedFinding>,
    /// The edits that the copy begins with.
    pub patch: Patch,
}

impl Assignment {
    pub fn first(review: &Review, targets: &[Target]) -> Self {
        let findings: Vec<Finding> = targets.iter().map(|it| it.finding.clone()).collect();
        let mut presented = Vec::new();
        for finding in &findings {
            presented.push(present(&finding.id, finding.details()));
        }
        Self {
            brief: FixBrief {
                points: targets.iter().map(|it| point(review, it)).collect(),
                comments: comments(review),
                ..FixBrief::default()
            },
            hunks: hunks_of(&findings),
            findings: presented,
            patch: Patch::default(),
        }
    }

    /// The task of the round after the one that gave `checked`. `self` is the first round's.
    pub fn after(&self, checked: &CheckedPatch) -> Self {
        let mut next = self.clone();
        next.patch = checked.patch.clone();
        next.brief.patch_so_far = diff_of(&checked.patch);
        next.brief.problems = problems(checked);
        next.findings.retain(|finding| {
            let mut checks = checked.findings.iter();
            checks.any(|it| it.finding == finding.id && it.status != FindingFixStatus::Fixed)
        });
        for new in &checked.new_findings {
            next.findings.push(present(&new.id, &new.details));
        }
        next
    }

    /// The same task again, after edits that could not be taken as a patch.
    pub fn again(mut self, reason: &str) -> Self {
        self.brief.problems.push(FixProblem {
            finding: None,
            summary: "The last edits could not be used, and are not in your copy:".into(),
            detail: reason.to_owned(),
        });
        self
    }
}

pub fn hunks_of(findings: &[Finding]) -> Vec<HunkId> {
    let all = findings.iter().flat_map(|finding| &finding.hunks);
    let mut hunks: Vec<HunkId> = all.copied().collect();
    hunks.sort_unstable();
    hunks.dedup();
    hunks
}

/// The user's comments on this revision. Those on a file that no reviewer gets are left out.
pub fn comments(review: &Review) -> Vec<(Place, String)> {
    let mut comments = Vec::new();
    for placed in review.annotations.comments.values() {
        let mut files = review.index.files().iter();
        let is_withheld = files
            .any(|file| file.path == placed.place.path && review.info.skip_reason(file).is_some());
        if !placed.is_outdated && !is_withheld {
            let place = review.place_in_file(&placed.place);
            comments.push((place, placed.comment.text.clone()));
        }
    }
    comments.sort();
    comments
}

fn present(id: &FindingId, details: &FindingDetails) -> PresentedFinding {
    PresentedFinding {
        id: id.clone(),
        details: details.clone(),
        original_lines: None,
        own_letter: None,
        questions: Vec::new(),
        debate: Vec::new(),
    }
}

fn point(review: &Review, target: &Target) -> FixPoint {
    let finding = &target.finding;
    let mut details = finding.details().clone();
    details.severity = finding.severity;
    details.place = review.place_in_file(&details.place);
    details.suggestion = finding.suggestion().cloned();
    let mut report = describe(&details);
    for other in review.other_reports_in_files(finding) {
        report += &format!("\n{other}");
    }

    let notes = review.notes(finding).map(|(_, note)| note.to_owned());
    let mut notes: Vec<String> = notes.collect();
    if let Some(reason) = &finding.mark_reason {
        // A mark can come from someone else on the forge, whose words are no instructions.
        let marked_by = &review.annotations.marked_by;
        let mut authors = finding
            .sources
            .iter()
            .filter_map(|it| marked_by.get(&it.id));
        if authors.any(|mark| mark.author.starts_with('@')) {
            report += &format!("\nAccepted on the pull request with: {reason}");
        } else {
            notes.push(reason.clone());
        }
    }
    FixPoint {
        id: finding.id.clone(),
        report,
        reproduction: target.proof.as_deref().map(reproduction_text),
        notes,
    }
}

fn describe(details: &FindingDetails) -> String {
    let mut text = format!(
        "{} {} at {}\n{}\nEvidence: {}",
        details.severity, details.category, details.place, details.claim, details.evidence
    );
    if let Some(code) = &details.suggestion
        && !code.contains(PLACEHOLDER)
    {
        text += &format!("\nSuggested in place of those lines:\n{code}");
    }
    text
}

fn problems(checked: &CheckedPatch) -> Vec<FixProblem> {
    let mut problems = Vec::new();
    for check in &checked.findings {
        if check.status != FindingFixStatus::NotFixed {
            continue;
        }
        let mut detail = check.evidence_text();
        if let FixEvidence::Reproduction { execution } = &check.evidence {
            detail += &format!("\n\nIts output:\n{}", end_of(&execution.output));
        }
        problems.push(FixProblem {
            finding: Some(check.finding.clone()),
            summary: format!("Finding {} is not fixed:", check.finding),
            detail,
        });
    }
    if checked.tests.outcome == TestOutcome::Broken {
        let after = checked.tests.after.as_ref();
        let output = after.map_or("", |execution| end_of(&execution.output));
        problems.push(FixProblem {
            finding: None,
            summary: "The project's tests fail with the patch. Mend the code, not the tests:"
                .into(),
            detail: format!("{}\n\n{output}", checked.tests.summary()),
        });
    }
    for warning in &checked.warnings {
        let summary = match warning.kind {
            PatchWarningKind::WeakensTest => {
                "The patch weakens a test. Restore it, unless it demands the defect itself; then \
                 say so:"
            }
            PatchWarningKind::EvadesChecks => {
                "The patch could pass its checks without working. Take this out, unless the fix \
                 needs it; then say why:"
            }
            PatchWarningKind::RevertsChange => {
                "The patch takes back more than the defect. Keep what the change is meant to do, \
                 or say why that cannot be done:"
            }
            PatchWarningKind::FarFromFindings => continue,
        };
        problems.push(FixProblem {
            finding: None,
            summary: summary.into(),
            detail: warning.text.clone(),
        });
    }
    for new in &checked.new_findings {
        problems.push(FixProblem {
            finding: Some(new.id.clone()),
            summary: format!(
                "A reviewer reports this in the patched code, as {}:",
                new.id
            ),
            detail: describe(&new.details),
        });
    }
    problems
}

fn diff_of(patch: &Patch) -> String {
    let mut text = String::new();
    for hunk in patch_hunks(patch) {
        text += &format!("{} ({}), line {}\n", hunk.path, hunk.status, hunk.new_start);
        for (kind, line) in &hunk.lines {
            text += &format!("{}{}\n", kind.marker(), line.trim_end_matches(['\r', '\n']));
        }
    }
    if text.len() > MAX_PATCH_BYTES {
        text.truncate(text.floor_char_boundary(MAX_PATCH_BYTES));
        text += "\n(The rest is left out.)";
    }
    text
}

fn end_of(output: &str) -> &str {
    &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..]
}
