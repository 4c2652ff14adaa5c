//! Puts the reasons for a decision into words.
//!
//! A message says what happened in this review, with the reviewers and the files, and not which
//! rule applied. No code compares these texts, so they can be reworded freely. What is posted to
//! a pull request is in `public`.

use std::collections::BTreeSet;

use super::AllClearKind;
use super::reasons::{HoleSummary, Reason};
use crate::model::{
    Concern, ConcernKind, DebateResult, FailureReason, Finding, FindingId, Mark, ReviewerName,
    Severity, join_with_and, one_line, pluralize, printable,
};
use crate::review::debate::effects::is_critical_security;
use crate::review::state::Review;

/// A message names this many files or findings, and counts the rest.
const MAX_NAMED: usize = 5;
const MAX_CLAIM_CHARS: usize = 80;

pub fn describe(review: &Review, reason: &Reason) -> String {
    match reason {
        Reason::BlockingFindings(ids) => {
            describe_worst(review, findings(review, ids), describe_blocking)
        }
        Reason::EscalatedHunks(hunks) => {
            let ids: BTreeSet<&FindingId> = hunks
                .iter()
                .flat_map(|hunk| review.escalated_findings(*hunk))
                .map(|finding| &finding.id)
                .collect();
            describe_worst(review, findings(review, ids), describe_escalated)
        }
        Reason::OutstandingFindings(ids) => {
            describe_worst(review, findings(review, ids), describe_finding)
        }
        Reason::CommentsOnBugs(places) => match &places[..] {
            [place] => format!("a comment points out a bug at {place}"),
            _ => format!("comments point out bugs at {}", list_some(places)),
        },
        Reason::AllClear(kind) => describe_all_clear(review, *kind),
        Reason::Hole(hole) => describe_hole(review, hole),
        Reason::MutedWarnings(warnings) => {
            let named: Vec<String> = warnings
                .iter()
                .map(|(id, place)| format!("{} [{id}]", review.place_in_file(place)))
                .collect();
            format!(
                "{} muted as a likely false positive; read and mark {}",
                count_was(warnings.len(), "warning"),
                list_some(&named)
            )
        }
        Reason::RejectedWarnings(ids) => describe_rejected(review, ids, "warning"),
        Reason::RandomStrings(places) => format!(
            "a string that may be a secret was hidden from the reviewers, so read it yourself: {}",
            list_some(places)
        ),
        Reason::OnlyPaths(paths) => format!("only these paths were reviewed: {}", list_some(paths)),
        Reason::OutOfScope(ids) => format!(
            "an earlier review left {} open in lines that this one does not cover: {}",
            pluralize(ids.len(), "finding"),
            list_out_of_scope(review, ids)
        ),
        Reason::ExcludedFiles(paths) => format!("excluded from review: {}", list_some(paths)),
        Reason::UnreadFiles(files) => describe_unread(files),
        Reason::NotebookConcern(path, concern) => describe_concern(path, *concern),
        Reason::NotebookOutputs(paths) => format!(
            "notebook outputs and embedded images are left out of the review: {}",
            list_some(paths)
        ),
    }
}

/// Lists paths, each with the reason that comes with it.
pub(super) fn list_with_reasons(files: &[(String, String)]) -> String {
    let named: Vec<String> = files
        .iter()
        .map(|(path, reason)| format!("{path} ({reason})"))
        .collect();
    list_some(&named)
}

fn describe_unread(files: &[(String, String)]) -> String {
    let (pronoun, example) = match files {
        [(path, _)] => ("it", path.as_str()),
        _ => ("them", "PATH"),
    };
    format!(
        "left unread: {}; check {pronoun} yourself, or add \"!{example}\" to `exclude` in the \
         settings to have {pronoun} reviewed",
        list_with_reasons(files)
    )
}

pub(super) fn describe_concern(path: &str, Concern { kind, line }: Concern) -> String {
    let subject = match kind {
        ConcernKind::ScriptInOutput => "a script",
        ConcernKind::SecretInOutput => "what may be a secret",
        ConcernKind::Invalid => {
            return format!("{path} is not a valid notebook; repair it at line {line}");
        }
    };
    format!(
        "an output at {path}:{line} holds {subject}, and was not reviewed; check it, or clear \
         the output"
    )
}

pub(super) fn findings<'a>(
    review: &'a Review,
    ids: impl IntoIterator<Item = &'a FindingId>,
) -> Vec<&'a Finding> {
    ids.into_iter()
        .filter_map(|id| review.findings.get(id))
        .collect()
}

/// Describes the worst of the findings, and says where the others are.
fn describe_worst(
    review: &Review,
    mut findings: Vec<&Finding>,
    describe_one: fn(&Review, &Finding) -> String,
) -> String {
    // A reproduced warning must not keep a critical bug out of the sentence.
    findings.sort_by(|a, b| b.severity.cmp(&a.severity).then(a.cmp_worst_first(b)));
    let Some((worst, others)) = findings.split_first() else {
        return String::new();
    };
    let sentence = describe_one(review, worst);
    if others.is_empty() {
        return sentence;
    }
    let places: Vec<_> = others
        .iter()
        .map(|other| review.place_in_file(&other.details().place))
        .collect();
    format!(
        "{sentence} ({} at {})",
        pluralize(others.len(), "more finding"),
        list_some(&places)
    )
}

/// Describes a finding, such as "codex and gemini both report a critical bug at ctx.py:477".
fn describe_finding(review: &Review, finding: &Finding) -> String {
    // After a debate, the supporters are not always those who raised it.
    let mut names: Vec<&str> = finding
        .supporters
        .iter()
        .filter(|(_, severity)| **severity >= finding.severity)
        .map(|(name, _)| name.as_str())
        .collect();
    if names.is_empty() {
        names = finding.reviewers();
    }
    let verb = match names.len() {
        1 => "reports",
        2 => "both report",
        _ => "all report",
    };
    let noun = if finding.severity == Severity::Critical {
        "a critical bug"
    } else {
        "a problem"
    };
    let mut subject = join_with_and(&names);
    if review.panel.are_one_family(&names) {
        subject += " (one model family)";
    }
    let place = review.place_in_file(&finding.details().place);
    format!("{subject} {verb} {noun} at {place}")
}

fn describe_blocking(review: &Review, finding: &Finding) -> String {
    let report = describe_finding(review, finding);
    if finding.is_reproduced_in_full() {
        format!("{report}, and a test has reproduced it")
    } else if finding.mark.is_some_and(Mark::is_acceptance) {
        format!("{report}, and a person has accepted it")
    } else if finding.is_upheld() {
        format!("{report}, and the judge agrees")
    } else {
        report
    }
}

fn describe_escalated(review: &Review, finding: &Finding) -> String {
    let report = describe_finding(review, finding);
    if is_critical_security(finding) {
        format!("{report}; it concerns security, so a person must decide")
    } else if finding.debate_result == DebateResult::Undecided {
        format!("{report}; the judge could not settle it, so a person must decide")
    } else {
        format!("{report}; the reviewers disagree, so a person must decide")
    }
}

/// The ids of findings outside the target, worst first, each with its severity if that is known.
fn list_out_of_scope(review: &Review, ids: &[FindingId]) -> String {
    let mut ids: Vec<&FindingId> = ids.iter().collect();
    ids.sort_by_key(|id| std::cmp::Reverse(out_of_scope_severity(review, id)));
    let named: Vec<String> = ids
        .into_iter()
        .map(|id| match out_of_scope_severity(review, id) {
            Some(severity) => format!("{id} ({severity})"),
            None => id.to_string(),
        })
        .collect();
    list_some(&named)
}

fn out_of_scope_severity(review: &Review, id: &FindingId) -> Option<Severity> {
    let baseline = review.baseline.as_ref()?;
    baseline.out_of_scope_severities.get(id).copied()
}

/// Where the unfixed findings that were reported as critical and have this `mark` are. One that
/// failed validation has no place, and is given by its id.
pub(super) fn criticals_marked(review: &Review, mark: Mark) -> Vec<String> {
    let mut named = Vec::new();
    for finding in review.findings.all() {
        let is_critical = finding.severity == Severity::Critical
            || finding
                .sources
                .iter()
                .any(|source| source.details.severity == Severity::Critical);
        if is_critical && finding.mark == Some(mark) && !finding.is_fixed() {
            named.push(review.place_in_file(&finding.details().place).to_string());
        }
    }
    for rejection in &review.findings.rejected {
        let has_mark = review
            .mark_of(&rejection.id)
            .is_some_and(|given| given.mark == mark);
        if has_mark && rejection.error.severity == Severity::Critical {
            named.push(rejection.id.to_string());
        }
    }
    named.sort();
    named
}

/// "no open problems", with the exceptions that do not count against this change.
fn describe_no_problems(review: &Review) -> String {
    let mut exceptions = Vec::new();
    for mark in [Mark::Dismiss, Mark::FalsePositive] {
        let named = criticals_marked(review, mark);
        if !named.is_empty() {
            exceptions.push(format!(
                "{} that a person {} ({})",
                pluralize(named.len(), "critical finding"),
                mark.past_tense(),
                list_some(&named)
            ));
        }
    }
    if let Some(baseline) = &review.baseline
        && !baseline.out_of_scope.is_empty()
    {
        let total = baseline.out_of_scope.len();
        let severities = baseline.out_of_scope_severities.values();
        let counted = match severities
            .filter(|severity| **severity == Severity::Critical)
            .count()
        {
            0 => pluralize(total, "finding"),
            criticals if criticals == total => pluralize(total, "critical finding"),
            criticals => format!("{total} findings ({criticals} critical)"),
        };
        exceptions.push(format!("{counted} outside the reviewed lines"));
    }
    if exceptions.is_empty() {
        return "no open problems".into();
    }
    format!("no open problems apart from {}", join_with_and(&exceptions))
}

fn describe_nothing_to_review(review: &Review) -> String {
    match review.info.excluded.len() {
        0 => "there are no changed lines to review".into(),
        _ if !review.info.unread.is_empty() => "no changed file was reviewed".into(),
        1 => "the only changed file is excluded".into(),
        files => format!("all {files} changed files are excluded"),
    }
}

fn describe_all_clear(review: &Review, kind: AllClearKind) -> String {
    let policy = &review.policy;
    let no_problems = describe_no_problems(review);
    let families = match policy.quorum {
        1 => "1 model family other than the author's".to_owned(),
        quorum => format!("{quorum} model families other than the author's"),
    };
    let obstacle = match kind {
        AllClearKind::NothingToReview => return describe_nothing_to_review(review),
        AllClearKind::Approved => {
            return format!("{no_problems}, and at least {families} reviewed every hunk");
        }
        AllClearKind::PartOfPull => {
            "only part of the pull request was reviewed; review all of it to get an approval".into()
        }
        AllClearKind::UnmarkedWarnings => {
            "a muted or invalid warning has no mark; mark it to get an approval".into()
        }
        AllClearKind::RandomStrings => "possible secrets were hidden from the reviewers".into(),
        AllClearKind::UnreadCode => "part of the change is unread".into(),
        AllClearKind::BelowQuorum {
            hunks,
            fewest,
            most,
        } => {
            let cleared = if fewest == most {
                most.to_string()
            } else {
                format!("{fewest} to {most}")
            };
            let noun = if policy.quorum == 1 {
                "family"
            } else {
                "families"
            };
            let author = if review.fixes.has_written_lines() {
                "neither the author's nor that of the agent whose fix is in the hunk"
            } else {
                "not the author's"
            };
            format!(
                "{cleared} of the {} required model {noun} cleared {}; a family counts if it is \
                 {author}, and checks correctness and security with a confidence of at \
                 least {}",
                policy.quorum,
                pluralize(hunks, "hunk"),
                policy.approve_confidence
            )
        }
    };
    format!("{no_problems}, but {obstacle}")
}

fn describe_hole(review: &Review, hole: &HoleSummary) -> String {
    match hole {
        HoleSummary::Recorded(reason) => reason.clone(),
        HoleSummary::StillWorking(reviewer) => format!("{reviewer} is still working"),
        HoleSummary::Failed { reviewer, reason } => {
            let reason = FailureReason::from_stored(reason).message();
            format!(
                "{reviewer} did not finish: {}",
                one_line(reason, usize::MAX)
            )
        }
        HoleSummary::NotRun { reviewer, reason } => format!("{reviewer} was not run: {reason}"),
        HoleSummary::NoTask(reviewer) => {
            format!("{reviewer} was not run: it was given nothing to review")
        }
        HoleSummary::SeveralMergeBases => {
            "the pull request has several merge bases, so merging it can change lines that the \
             diff does not show; merge the target branch into it"
                .into()
        }
        HoleSummary::UnreadHunks(hunks) => format!(
            "{} not reviewed in {}",
            count_was(hunks.len(), "hunk"),
            list_files(review, hunks)
        ),
        HoleSummary::PartlyReadHunks { hunks, missing } => {
            let names: Vec<&str> = missing.iter().map(ReviewerName::as_str).collect();
            format!(
                "{} left {} unread in {}",
                join_with_and(&names),
                pluralize(hunks.len(), "hunk"),
                list_files(review, hunks)
            )
        }
        HoleSummary::UnreadableFiles(files) => {
            let pronoun = if files.len() == 1 { "it" } else { "them" };
            format!(
                "no reviewer can read {}; check {pronoun} yourself",
                list_with_reasons(files)
            )
        }
        HoleSummary::WeakenedCriticals(ids) => {
            let named: Vec<String> = findings(review, ids)
                .iter()
                .map(|finding| {
                    let place = review.place_in_file(&finding.details().place);
                    format!("{place} [{}]", finding.id)
                })
                .collect();
            format!(
                "a debate refuted or downgraded {}; read and mark {}",
                pluralize(ids.len(), "critical finding"),
                list_some(&named)
            )
        }
        HoleSummary::RejectedCriticals(ids) => describe_rejected(review, ids, "critical finding"),
        HoleSummary::AcceptedRejections(ids) => format!(
            "a person accepted {} that could not be verified: {}",
            pluralize(ids.len(), "finding"),
            list_some(ids)
        ),
    }
}

/// Describes records that failed validation and have no mark.
fn describe_rejected(review: &Review, ids: &[FindingId], noun: &str) -> String {
    let wanted: BTreeSet<&FindingId> = ids.iter().collect();
    let mut names = BTreeSet::new();
    let mut claims = Vec::new();
    for rejection in &review.findings.rejected {
        if !wanted.contains(&rejection.id) {
            continue;
        }
        names.insert(rejection.origin.reviewer.as_str());
        claims.push(match rejection.error.claim() {
            Some(claim) => {
                let claim = one_line(claim, MAX_CLAIM_CHARS);
                format!("\"{}\" ({})", printable(&claim), rejection.id)
            }
            None => rejection.id.to_string(),
        });
    }
    let (pronoun, id) = match ids {
        [id] => ("it", id.as_str()),
        _ => ("each", "ID"),
    };
    format!(
        "{} reported {} that could not be verified: {}; read {pronoun}, and if it does not matter, \
         run `swisscheese mark {id} dismiss`",
        join_with_and(&Vec::from_iter(names)),
        pluralize(ids.len(), noun),
        list_some(&claims)
    )
}

/// Lists the files of these hunks, which are in the order of the diff.
pub(super) fn list_files(review: &Review, hunks: &[usize]) -> String {
    let mut paths: Vec<&str> = hunks
        .iter()
        .map(|hunk| review.index.file(*hunk).path.as_str())
        .collect();
    paths.dedup();
    list_some(&paths)
}

/// Lists the first few names, and counts the rest.
pub(super) fn list_some(names: &[impl ToString]) -> String {
    let first: Vec<String> = names
        .iter()
        .take(MAX_NAMED)
        .map(ToString::to_string)
        .collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// Formats a count with its verb, such as "1 hunk was" or "2 hunks were".
fn count_was(number: usize, noun: &str) -> String {
    let verb = if number == 1 { "was" } else { "were" };
    format!("{} {verb}", pluralize(number, noun))
}
