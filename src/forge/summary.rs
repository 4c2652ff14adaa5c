//! The text that heads a posted review.

use super::markup::{code, inert_line};
use crate::model::{HunkState, ReviewerStatus, Thread, Usage, count, one_line};
use crate::report::{self, Filter};
use crate::review::Review;

const MOST_LISTED: usize = 20;

/// The decision, the hunks that need eyes, the holes, who reviewed, and what it cost. `threads` are
/// those on the reviewed change now.
pub fn summary(review: &Review, threads: &[Thread]) -> String {
    let report = report::report(review, &Filter::default());
    let part = if review.info.only.is_empty() {
        ""
    } else {
        "part of "
    };
    let commit = report
        .change
        .head
        .as_deref()
        .map(|head| format!(" on {part}{head:.10}"))
        .unwrap_or_default();
    let mut text = format!(
        "**Swisscheese: {}**{commit}\n",
        report.decision.to_string().replace('-', " ")
    );
    let line = |said: &String| inert_line(&one_line(said, 300));
    let uncounted = super::bots::uncounted(review, threads);
    let late = (uncounted > 0).then(|| {
        format!(
            "not counted here: {} by other bots",
            count(uncounted, "comment")
        )
    });
    text += &list(
        "",
        report
            .reasons
            .iter()
            .filter(|reason| !report.holes.contains(reason))
            .map(line)
            .chain(late)
            .collect(),
    );
    let course = report.since.iter().flat_map(|it| {
        [
            (it.new, "new"),
            (it.fixed, "fixed"),
            (it.unaddressed, "unaddressed"),
        ]
    });
    let course: Vec<String> = course
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{number} {what}"))
        .collect();
    text.extend(course.first().map(|_| {
        format!(
            "\nFindings since an earlier revision: {}.\n",
            course.join(", ")
        )
    }));
    let needy = report
        .hunks
        .iter()
        .filter(|hunk| hunk.escalated)
        .map(|hunk| {
            let votes = if hunk.state == HunkState::Contested {
                format!(", {} of {}", hunk.flagging, hunk.looked)
            } else {
                String::new()
            };
            format!("{} {}{votes}", code(&hunk.location()), hunk.state)
        });
    text += &list("**Hunks that need eyes**\n\n", needy.collect());
    text += &list("**Holes**\n\n", report.holes.iter().map(line).collect());
    let seated = report
        .reviewers
        .iter()
        .filter(|seat| seat.status != ReviewerStatus::Benched);
    let names = seated.clone().map(|seat| {
        let details = [
            seat.model.clone(),
            Some(seat.status)
                .filter(|status| *status != ReviewerStatus::Done)
                .map(|status| status.to_string()),
        ];
        let details: Vec<String> = details.into_iter().flatten().collect();
        inert_line(&if details.is_empty() {
            seat.name.to_string()
        } else {
            format!("{} ({})", seat.name, details.join(", "))
        })
    });
    let mut usage = Usage::default();
    seated.clone().for_each(|seat| usage += seat.usage);
    usage
        .cost_usd
        .take_if(|_| seated.clone().any(|seat| seat.estimated_tokens > 0));
    let unknown = if review.roster.charged > 0 {
        "cost unknown"
    } else {
        "no cost"
    };
    let cost = inert_line(&usage.summary().unwrap_or(unknown.into()));
    text + &format!(
        "\n{} reviewed by {}; {cost}.",
        count(report.hunks.len(), "hunk"),
        names.collect::<Vec<_>>().join(", ")
    )
}

fn list(title: &str, items: Vec<String>) -> String {
    let more = items
        .len()
        .checked_sub(MOST_LISTED + 1)
        .map(|more| format!("and {} more", more + 1));
    let lines: String = items
        .into_iter()
        .take(MOST_LISTED)
        .chain(more)
        .map(|item| format!("- {item}\n"))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{title}{lines}")
    }
}
