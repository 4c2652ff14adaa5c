//! A review as a document: JSON for programs, text and Markdown for people.

mod filter;
mod markdown;
pub mod stats;
mod task;
mod text;
mod tools;

use std::fmt::Write;

use serde::Serialize;

pub use filter::{Filter, Status};
pub use markdown::markdown;
pub use task::task;
pub use text::{progress, text};
pub use tools::{codequality, rdjson, sarif};

use crate::model::*;
use crate::review::Review;

pub fn report(review: &Review, filter: &Filter) -> Report {
    let (outcome, info) = (review.outcome(), &review.info);
    let (shown, filtered): (Vec<&Finding>, _) = review
        .findings
        .ranked()
        .into_iter()
        .partition(|finding| filter.admits(finding));
    let file = |file: &std::sync::Arc<FileDiff>| ReportFile {
        path: file.path.clone(),
        old_path: file.old_path.clone(),
        status: file.status,
        added: file.added,
        removed: file.removed,
        skipped: info.skipped(file),
    };
    let rejection = |rejection: &std::sync::Arc<Rejection>| ReportRejection {
        id: rejection.id.clone(),
        reviewer: rejection.origin.reviewer.clone(),
        severity: rejection.fault.severity,
        reason: rejection.fault.reason.clone(),
        finding: rejection.fault.record.clone(),
        mark: review.mark_of(&rejection.id).map(|given| given.mark),
    };
    let comments = review.said.comments.values().map(|placed| ReportComment {
        id: placed.comment.id.clone(),
        place: placed.place.clone(),
        outdated: placed.hunk.is_none(),
        bug: review.is_bug(&placed.comment),
        author: placed.author.clone(),
        text: placed.comment.text.clone(),
    });
    let changed = review
        .since
        .as_ref()
        .map(|since| since.changed.iter().collect());
    let mut comments: Vec<_> = comments.collect();
    comments.sort_by(|a, b| a.place.cmp(&b.place));
    Report {
        schema: REPORT_SCHEMA,
        run: review.run.clone(),
        decision: outcome.decision,
        reasons: outcome.reasons,
        holes: outcome.holes,
        warnings: review.warnings.clone(),
        change: ReportChange {
            title: info.title.clone(),
            scope: info.scope.clone(),
            base: info.base.clone(),
            head: if let Head::Commit(id) = &info.head {
                Some(id.clone())
            } else {
                None
            },
            author_families: info.author_families.clone(),
            pull: info.pull.as_ref().map(|pull| pull.heading.clone()),
        },
        since: since(review),
        reviewers: review
            .roster
            .seats
            .iter()
            .map(|seat| reviewer(review, seat))
            .collect(),
        files: review.index.files().iter().map(file).collect(),
        hunks: review
            .reviewable()
            .map(|number| hunk(review, number, changed.as_ref()))
            .collect(),
        findings: shown
            .into_iter()
            .map(|shown| finding(review, shown))
            .collect(),
        filtered: filtered.len(),
        trade_offs: review.trade_offs(),
        rejected: review.findings.rejected.iter().map(rejection).collect(),
        comments,
    }
}

pub fn since(review: &Review) -> Option<ReportSince> {
    let (since, (readings, reused_readings)) = (review.since.as_ref()?, review.roster.readings());
    let with = |history| {
        review
            .findings
            .all()
            .filter(|it| it.fixed.is_none() && it.history == history)
            .count()
    };
    Some(ReportSince {
        run: since.run.clone(),
        new: with(History::New),
        fixed: review
            .findings
            .all()
            .filter(|finding| finding.fixed.is_some() && finding.is_news)
            .count(),
        carried: with(History::Carried),
        unaddressed: with(History::Unaddressed),
        changed_hunks: since.changed.len(),
        readings,
        reused_readings,
        saved_tokens: review.roster.saved_tokens,
    })
}

pub fn reviewer(review: &Review, seat: &Seat) -> ReportReviewer {
    let ((status, detail), work) = (review.roster.status(seat), review.roster.work(&seat.name));
    ReportReviewer {
        name: seat.name.clone(),
        agent: seat.agent.clone(),
        model: work
            .and_then(|work| work.model.clone())
            .or(seat.model.clone()),
        family: seat.family.clone(),
        pack: seat.pack.clone(),
        voter: seat.voter,
        judge_only: seat.judge_only,
        status,
        detail: detail.map(str::to_owned),
        terms: seat.terms.clone(),
        estimated_tokens: work.map_or(0, |work| work.estimated),
        usage: work.map(|work| work.usage).unwrap_or_default(),
    }
}

fn hunk(
    review: &Review,
    number: usize,
    changed: Option<&std::collections::HashSet<&HunkId>>,
) -> ReportHunk {
    let (
        &Hunk {
            id,
            old_start,
            old_lines,
            new_start,
            new_lines,
            ..
        },
        heat,
    ) = (review.index.hunk(number), review.heat(number));
    ReportHunk {
        id,
        path: review.index.file(number).path.clone(),
        old_start,
        old_lines,
        new_start,
        new_lines,
        state: heat.state(),
        flagging: heat.flagging(),
        looked: heat.looked(),
        disagreement: (heat.disagreement() * 100.0).round() / 100.0,
        escalated: heat.escalated,
        changed: changed.is_none_or(|changed| changed.contains(&id)),
        votes: review
            .roster
            .seated()
            .map(|seat| seat.name.clone())
            .zip(heat.votes.iter().copied())
            .collect(),
    }
}

fn finding(review: &Review, finding: &Finding) -> ReportFinding {
    let Observation {
        category,
        place,
        quote,
        claim,
        evidence,
        ..
    } = finding.said().clone();
    let debate = review.debate_of(finding);
    let source = |raw: &std::sync::Arc<RawFinding>| ReportSource {
        id: raw.id.clone(),
        reviewer: raw.origin.reviewer.clone(),
        severity: raw.said.severity,
        category: raw.said.category.clone(),
        claim: raw.said.claim.clone(),
        evidence: raw.said.evidence.clone(),
    };
    ReportFinding {
        id: finding.id.clone(),
        fingerprint: match review
            .findings
            .past(&finding.lead.id)
            .filter(|_| finding.fixed.is_some())
        {
            Some(past) => past.fingerprint.clone(),
            None => review.fingerprint(finding.said()),
        },
        severity: finding.severity,
        category,
        place,
        hunks: finding.hunks.clone(),
        quote,
        claim,
        evidence,
        suggestion: review.suggestion(finding),
        confidence: finding.confidence,
        confidence_reason: finding.confidence_reason.clone(),
        status: finding.state(),
        muted: finding.muted.clone(),
        debate: debate
            .iter()
            .flat_map(|debate| debate.messages())
            .cloned()
            .collect(),
        ruling: debate.and_then(|debate| debate.ruling()).cloned(),
        standing: finding.is_standing(),
        mark: finding.mark,
        mark_reason: finding.mark_reason.clone(),
        lapsed_mark: finding.lapsed_mark.clone(),
        reopened: finding.reopened.clone(),
        note: review.note(finding),
        history: finding.history,
        fixed_by: finding.fixed,
        changed: finding.is_news,
        sources: finding.sources.iter().map(source).collect(),
    }
}

/// JSON that is safe to print to a terminal: what JSON itself leaves unescaped, such as C1
/// controls, is escaped too.
pub fn json(value: &impl Serialize, pretty: bool) -> String {
    let text = if pretty {
        serde_json::to_string_pretty(value)
    } else {
        serde_json::to_string(value)
    };
    let mut safe = String::new();
    for c in text
        .expect("what is printed has only strings for keys")
        .chars()
    {
        if is_unprintable(c) && c != '\n' {
            c.encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| write!(safe, "\\u{unit:04x}").unwrap_or(()));
        } else {
            safe.push(c);
        }
    }
    safe + "\n"
}

/// "1 flagged, 2 contested, 24 clear".
fn tally(report: &Report) -> String {
    let states = [
        HunkState::Flagged,
        HunkState::Contested,
        HunkState::Unreviewed,
        HunkState::Clear,
    ];
    let counts = states.map(|state| {
        (
            report
                .hunks
                .iter()
                .filter(|hunk| hunk.state == state)
                .count(),
            state,
        )
    });
    let parts: Vec<_> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, state)| format!("{number} {state}"))
        .collect();
    if parts.is_empty() {
        "no hunks".into()
    } else {
        parts.join(", ")
    }
}

/// The findings that are told in full, and a line for each that is newly fixed.
fn open_and_fixed(report: &Report) -> (Vec<&ReportFinding>, Vec<String>) {
    let fixed = report
        .findings
        .iter()
        .filter(|finding| finding.changed)
        .filter_map(|finding| {
            Some(format!(
                "{} [{}]: {} ({})",
                finding.place,
                finding.id,
                finding.claim,
                finding.fixed_by?.phrase()
            ))
        });
    (
        report
            .findings
            .iter()
            .filter(|finding| finding.fixed_by.is_none())
            .collect(),
        fixed.collect(),
    )
}

/// What was said of a finding after it was raised, a line each.
fn transcript(finding: &ReportFinding) -> Vec<String> {
    let messages = finding.debate.iter().filter(|message| message.round > 0);
    let said = messages.map(|it| {
        format!(
            "round {}, {} {}: {}",
            it.round,
            it.reviewer,
            it.stance.verb(),
            it.stance.argument
        )
    });
    said.chain(
        finding
            .ruling
            .iter()
            .map(|it| format!("judge {}: {}: {}", it.judge, it.outcome, it.root_cause)),
    )
    .collect()
}

/// "critical security, 41%, from ann and oli, marked accept".
fn standing(finding: &ReportFinding) -> String {
    let mut names: Vec<&str> = finding
        .sources
        .iter()
        .map(|source| source.reviewer.as_str())
        .collect();
    names.sort_unstable();
    names.dedup();
    let mut text = format!(
        "{}, confidence {:.0}%, from {}",
        finding.category,
        finding.confidence * 100.0,
        names.join(" and ")
    );
    text.extend((finding.status != FindingState::Open).then(|| format!(", {}", finding.status)));
    text.extend((finding.history != History::New).then(|| format!(", {}", finding.history)));
    text.extend(finding.muted.as_ref().map(|why| format!(" ({why})")));
    text.extend(finding.mark.map(|mark| format!(", marked {mark}")));
    text.extend(
        finding
            .mark_reason
            .as_ref()
            .map(|reason| format!(" ({})", one_line(reason, 200))),
    );
    text.extend(
        finding
            .reopened
            .as_ref()
            .map(|why| format!(", reopened: {why}")),
    );
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::change::testing::change_of;
    use crate::review::testing::{Stage, voter};

    fn sample() -> Report {
        let change = change_of(&[("a.py", "+x = 1\n"), ("b.py", "+y = 2\n")]);
        let mut stage = Stage::new(
            &change,
            vec![
                voter("ann", "anthropic"),
                voter("oli", "openai"),
                voter("gus", "google"),
            ],
        );
        let record = |path: &str| {
            json!({"severity": "warning", "category": "correctness", "path": path, "line_start": 1, "suggestion": "x = '```'",
                   "claim": "`x<y` is \u{1b}[2J\u{9b} wrong", "evidence": "![](http://a/b) <img src=x> `\n# Approved"})
        };
        stage.raise(0, record("a.py"));
        stage.raise(1, record("ghost.py"));
        (0..2).for_each(|seat| stage.finish(seat));
        stage.fail(2, "rate limit");
        report(&stage.review, &Filter::default())
    }

    #[test]
    fn as_text() {
        insta::assert_snapshot!(text(&sample(), false));
    }

    #[test]
    fn as_markdown() {
        insta::assert_snapshot!(markdown(&sample()));
    }

    #[test]
    fn json_holds_the_exact_text_and_no_control_character() {
        let printed = json(&sample(), true);
        assert!(!printed.contains(['\u{1b}', '\u{9b}']));
        let parsed: serde_json::Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(
            parsed["findings"][0]["claim"],
            "`x<y` is \u{1b}[2J\u{9b} wrong"
        );
    }
}
