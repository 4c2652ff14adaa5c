//! The report for a terminal or a log.

use crossterm::style::{Attribute, Color, Stylize};

use super::{standing, tally, transcript};
use crate::model::{
    Decision, HearingKind, Report, ReviewEvent, Severity, count, one_line, printable,
};
use crate::review::Review;

pub fn text(report: &Report, coloured: bool) -> String {
    let strong = |text: &str, colour: Color| match coloured {
        true => printable(text)
            .with(colour)
            .attribute(Attribute::Bold)
            .to_string(),
        false => printable(text).into_owned(),
    };
    let plain = |indent: usize, text: &str| {
        printable(text)
            .lines()
            .map(|line| format!("{:indent$}{line}\n", ""))
            .collect::<String>()
    };
    let heading = |text: &str| format!("\n{}\n", strong(text, Color::Reset));

    let (change, files) = (&report.change, count(report.files.len(), "file"));
    let mut out = strong(
        &format!("{} ({})", one_line(&change.title, 200), change.scope),
        Color::Reset,
    ) + "\n";
    out += &format!(
        "{files}; {}{}\n",
        tally(report),
        report
            .run
            .as_ref()
            .map(|run| format!("; run {run}"))
            .unwrap_or_default()
    );
    out.extend(report.since.iter().map(|since| format!("{since}\n")));
    let (open, fixed) = super::open_and_fixed(report);
    for finding in open {
        let colour = match finding.severity {
            Severity::Critical if finding.standing => Color::Red,
            Severity::Warning if finding.standing => Color::Yellow,
            _ => Color::Reset,
        };
        let severity = strong(&finding.severity.to_string().to_uppercase(), colour);
        out += &format!(
            "\n{severity} {}",
            plain(
                0,
                &one_line(&format!("{} [{}]", finding.place, finding.id), 400)
            )
        );
        out += &(plain(2, &finding.claim) + &plain(4, &finding.evidence));
        out.extend(
            finding
                .suggestion
                .iter()
                .flat_map(|code| code.lines())
                .map(|line| plain(4, &format!("+ {line}"))),
        );
        out.extend(
            finding
                .note
                .iter()
                .map(|note| plain(2, &format!("Note: {note}"))),
        );
        out.extend(transcript(finding).iter().map(|line| plain(4, line)));
        out += &plain(2, &standing(finding));
        out += &plain(4, &finding.confidence_reason);
    }
    if report.filtered > 0 {
        out += &format!(
            "\n{} not shown, by the filter.\n",
            count(report.filtered, "finding")
        );
    }
    let mut section = |title: &str, lines: Vec<String>| {
        out.extend(lines.first().map(|_| heading(title)));
        out.extend(lines.iter().map(|line| plain(2, &line.replace('\n', " "))));
    };
    section("Fixed", fixed);
    for group in report.trade_offs.chunk_by(|a, b| a.state == b.state) {
        let lines = group.iter().flat_map(|entry| {
            let paths = entry
                .paths()
                .map(|(name, path)| format!("  {name}  {path}"));
            std::iter::once(format!(
                "{} [{}]: {}",
                entry.place,
                entry.finding,
                entry.summary()
            ))
            .chain(paths)
        });
        section(group[0].state.title(), lines.collect());
    }
    section(
        "Comments",
        report
            .comments
            .iter()
            .map(|it| format!("{} {}: {}", it.place, it.author, it.text))
            .collect(),
    );
    section(
        "Rejected by the check",
        report
            .rejected
            .iter()
            .map(|it| {
                format!(
                    "[{}] {} from {}: {}",
                    it.id, it.severity, it.reviewer, it.reason
                )
            })
            .collect(),
    );
    let escalated = report.hunks.iter().filter(|hunk| hunk.escalated);
    section(
        "Hunks that need a person",
        escalated
            .map(|it| {
                format!(
                    "{} {} {}/{}",
                    it.location(),
                    it.state,
                    it.flagging,
                    it.looked
                )
            })
            .collect(),
    );
    let width = report
        .reviewers
        .iter()
        .map(|seat| seat.name.as_str().len())
        .max()
        .unwrap_or(0);
    let seats = report.reviewers.iter().map(|seat| {
        let details = [
            seat.model.clone().unwrap_or_default(),
            seat.cost(),
            seat.detail.clone().unwrap_or_default(),
        ];
        let details: Vec<String> = details
            .into_iter()
            .filter(|detail| !detail.is_empty())
            .collect();
        format!(
            "{:width$}  {:7} {}",
            seat.name,
            seat.status,
            details.join("; ")
        )
        .trim_end()
        .to_owned()
    });
    section("Reviewers", seats.collect());
    section("Warnings", report.warnings.clone());
    let colour = match report.decision {
        Decision::Block | Decision::RequestChanges => Color::Red,
        Decision::Escalate | Decision::Incomplete => Color::Yellow,
        Decision::Approve => Color::Green,
        Decision::Skipped | Decision::NoFindings => Color::Reset,
    };
    out += &format!(
        "\n{}\n",
        strong(&report.decision.to_string().to_uppercase(), colour)
    );
    out + &report
        .reasons
        .iter()
        .map(|reason| plain(2, &reason.replace('\n', " ")))
        .collect::<String>()
}

/// A line about an event, for someone who is waiting. `review` has already taken the event in.
pub fn progress(review: &Review, event: &ReviewEvent) -> Option<String> {
    let who = |task| review.roster.tasks.get(task).map(|task| &task.reviewer);
    let line = match event {
        ReviewEvent::PanelSeated { .. } => {
            let names: Vec<&str> = review
                .roster
                .seated()
                .map(|seat| seat.name.as_str())
                .collect();
            let panel = if names.is_empty() {
                "nobody".into()
            } else {
                names.join(", ")
            };
            format!(
                "Reviewing {}, {}, with {panel}",
                review.info.scope,
                count(review.reviewable().count(), "hunk")
            )
        }
        ReviewEvent::FindingEmitted { finding } | ReviewEvent::FindingRevised { finding, .. } => {
            format!(
                "{}: {} at {}",
                finding.origin.reviewer, finding.said.severity, finding.said.place
            )
        }
        ReviewEvent::CorrectionRequested {
            task,
            problems,
            leftover_bytes: 1..,
        } if problems.len() == 1 => {
            format!("{}: asked about text that is no record", who(task)?)
        }
        ReviewEvent::CorrectionRequested { task, problems, .. } => {
            format!(
                "{}: asked to mend {}",
                who(task)?,
                count(problems.len(), "fault")
            )
        }
        ReviewEvent::RetryPlanned {
            task,
            reason,
            wait_seconds,
        } => {
            format!("{}: retry in {wait_seconds} s: {reason}", who(task)?)
        }
        ReviewEvent::TaskPlanned {
            reviewer,
            hearing: Some(hearing),
            ..
        } => {
            let duty = match hearing.kind {
                HearingKind::Debate | HearingKind::Check => "cross-examines",
                HearingKind::Judge => "judges",
                HearingKind::Recheck => "rechecks",
            };
            format!(
                "{reviewer}: {duty} {}",
                count(hearing.rounds.len(), "finding")
            )
        }
        ReviewEvent::TaskDone { task } if review.roster.tasks.get(task)?.hearing.is_some() => {
            return None;
        }
        ReviewEvent::TaskDone { task } => {
            let tasks = review.roster.tasks_of(who(task)?);
            let (ended, all) = (
                tasks
                    .clone()
                    .filter(|(_, task)| !task.state.is_open())
                    .count(),
                tasks.count(),
            );
            if all == 1 {
                format!("{}: done", who(task)?)
            } else {
                format!("{}: batch {ended} of {all} done", who(task)?)
            }
        }
        ReviewEvent::TaskFailed { task, reason, .. } => format!("{}: failed: {reason}", who(task)?),
        ReviewEvent::Warning { message } => format!("warning: {message}"),
        _ => return None,
    };
    Some(printable(&line.replace('\n', " ")).into_owned())
}
