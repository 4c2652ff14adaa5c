//! The report as Markdown. Text from a change or a model stays text: it makes no titled link,
//! image, heading or HTML.

use super::{standing, tally};
use crate::model::{HunkState, Report, count, printable};

pub fn markdown(report: &Report) -> String {
    let mut out = format!("# {}\n\n", inert(&report.change.title));
    out += &format!(
        "**{}** for {}: {}.\n\n",
        report.decision,
        inert(&report.change.scope),
        tally(report)
    );
    out.extend(
        report
            .reasons
            .iter()
            .map(|reason| format!("- {}\n", inert(reason))),
    );
    out.extend(report.since.iter().map(|since| format!("\n{since}\n")));
    let (open, fixed) = super::open_and_fixed(report);
    out.extend(open.first().map(|_| "\n## Findings\n"));
    for finding in open {
        out += &format!(
            "\n### {} at {}\n\n{}\n\n",
            finding.severity,
            inert(&finding.place.to_string()),
            inert(&finding.claim)
        );
        out.extend(
            (!finding.evidence.is_empty()).then(|| format!("> {}\n\n", inert(&finding.evidence))),
        );
        out.extend(finding.suggestion.as_deref().map(fenced));
        out.extend(
            finding
                .note
                .as_deref()
                .map(|note| format!("Note: {}\n\n", inert(note))),
        );
        out.extend(
            super::transcript(finding)
                .iter()
                .map(|line| format!("- {}\n\n", inert(line))),
        );
        out += &format!("`{}`: {}\n", finding.id, inert(&standing(finding)));
    }
    if report.filtered > 0 {
        out += &format!(
            "\n{} not shown, by the filter.\n",
            count(report.filtered, "finding")
        );
    }
    out += &list("Fixed", fixed.into_iter());
    for group in report.trade_offs.chunk_by(|a, b| a.state == b.state) {
        out += &format!("\n## {}\n\n", group[0].state.title());
        for entry in group {
            out += &format!(
                "- {}\n",
                inert(&format!(
                    "{}, `{}`: {}",
                    entry.place,
                    entry.finding,
                    entry.summary()
                ))
            );
            out.extend(
                entry.paths().map(|(name, path)| {
                    format!("  - {}\n", inert(&format!("{name}, round {path}")))
                }),
            );
        }
    }
    out += &list(
        "Comments",
        report
            .comments
            .iter()
            .map(|it| format!("{}, {}: {}", it.place, it.author, it.text)),
    );
    out += &list(
        "Rejected by the check",
        report.rejected.iter().map(|it| {
            format!(
                "`{}`, {} from {}: {}",
                it.id, it.severity, it.reviewer, it.reason
            )
        }),
    );

    let voting: Vec<_> = report
        .reviewers
        .iter()
        .filter(|seat| {
            report
                .hunks
                .first()
                .is_some_and(|hunk| hunk.votes.contains_key(&seat.name))
        })
        .collect();
    let header = ["Hunk", "State"]
        .into_iter()
        .chain(voting.iter().map(|seat| seat.name.as_str()));
    let rows = report
        .hunks
        .iter()
        .filter(|hunk| hunk.state != HunkState::Clear)
        .map(|hunk| {
            let state = format!(
                "{}{}",
                hunk.state,
                if hunk.escalated { ", escalated" } else { "" }
            );
            let votes = voting.iter().map(|seat| {
                hunk.votes
                    .get(&seat.name)
                    .map(ToString::to_string)
                    .unwrap_or_default()
            });
            [hunk.location(), state].into_iter().chain(votes).collect()
        });
    out += &table("Hunks that are not clear", header.collect(), rows.collect());
    let seats = report.reviewers.iter().map(|seat| {
        let status = seat
            .detail
            .as_ref()
            .map_or(seat.status.to_string(), |detail| {
                format!("{}: {detail}", seat.status)
            });
        vec![
            seat.name.to_string(),
            seat.model.clone().unwrap_or(seat.agent.clone()),
            seat.pack.clone(),
            status,
            seat.cost(),
        ]
    });
    out += &table(
        "Reviewers",
        vec!["Name", "Model", "Pack", "Status", "Usage"],
        seats.collect(),
    );
    out + &list("Warnings", report.warnings.iter().cloned())
}

fn list(title: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("- {}\n", inert(&item))).collect();
    if items.is_empty() {
        items
    } else {
        format!("\n## {title}\n\n{items}")
    }
}

fn table(title: &str, header: Vec<&str>, rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let row = |cells: &Vec<String>| {
        format!(
            "| {} |\n",
            cells
                .iter()
                .map(|cell| inert(cell))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    format!(
        "\n## {title}\n\n| {} |\n|{}\n{}",
        header.join(" | "),
        "---|".repeat(header.len()),
        rows.iter().map(row).collect::<String>()
    )
}

pub(super) fn fenced(code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}\n{}\n{fence}\n\n",
        printable(code.trim_end_matches('\n'))
    )
}

/// `text` on one line, with every mark escaped but for simple code spans.
fn inert(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let mut out = String::new();
    let mut rest = text.trim();
    while let Some(c) = rest.chars().next() {
        let span = rest
            .strip_prefix('`')
            .filter(|_| !out.ends_with('`'))
            .and_then(|after| after.split_once('`'));
        let span = span.filter(|(code, after)| {
            !code.is_empty() && !code.contains('|') && !after.starts_with('`')
        });
        let length = span.map_or(c.len_utf8(), |(code, _)| code.len() + 2);
        if span.is_none() && ("\\`*_[]<>|&~".contains(c) || out.is_empty() && "#-+=".contains(c)) {
            out.push('\\');
        }
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out
}
