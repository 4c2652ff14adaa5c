//! The text at the top of a posted review. It is all that many readers see, so it names what was
//! not reviewed as well as the decision.

use crate::forge::markdown::{code_span, escape_line};
use crate::forge::threads::uncounted_bot_comments;
use crate::model::{HunkState, Report, ReviewerStatus, Thread, Usage, one_line, pluralize};
use crate::report::{self, Filter};
use crate::review::Review;

const MAX_LIST_ITEMS: usize = 20;
const MAX_ITEM_LENGTH: usize = 300;

/// Writes the summary: the decision, the hunks that need a person, the holes, the reviewers and the
/// cost. `threads` are the current threads of the reviewed change.
pub fn summary(review: &Review, threads: &[Thread]) -> String {
    let report = report::report(review, &Filter::default());
    let holes: Vec<String> = report.holes.iter().map(|hole| list_item(hole)).collect();

    let mut text = headline(review, &report);
    text += &list("", &reasons(review, &report, threads));
    text += &progress(&report);
    text += &list("**Hunks that need eyes**\n\n", &escalated_hunks(&report));
    text += &list("**Holes**\n\n", &holes);
    text += &format!(
        "\n{} reviewed by {}; {}.",
        pluralize(report.hunks.len(), "hunk"),
        reviewer_names(&report).join(", "),
        cost(review, &report)
    );
    text
}

fn headline(review: &Review, report: &Report) -> String {
    let decision = report.decision.to_string().replace('-', " ");
    let commit = match &report.change.head {
        Some(head) if review.info.only_paths.is_empty() => format!(" on {head:.10}"),
        Some(head) => format!(" on part of {head:.10}"),
        None => String::new(),
    };
    format!("**Swisscheese: {decision}**{commit}\n")
}

/// The reasons for the decision, without the holes, which have their own list.
fn reasons(review: &Review, report: &Report, threads: &[Thread]) -> Vec<String> {
    let mut reasons: Vec<String> = report
        .reasons
        .iter()
        .filter(|reason| !report.holes.contains(reason))
        .map(|reason| list_item(reason))
        .collect();
    let uncounted = uncounted_bot_comments(review, threads);
    if uncounted > 0 {
        reasons.push(format!(
            "not counted here: {} by other bots",
            pluralize(uncounted, "comment")
        ));
    }
    reasons
}

/// How the findings have changed since an earlier review. Empty if there is nothing to say.
fn progress(report: &Report) -> String {
    let Some(since) = &report.since else {
        return String::new();
    };
    let counts: Vec<String> = [
        (since.new, "new"),
        (since.fixed, "fixed"),
        (since.unaddressed, "edited but not fixed"),
    ]
    .into_iter()
    .filter(|(number, _)| *number > 0)
    .map(|(number, label)| format!("{number} {label}"))
    .collect();
    if counts.is_empty() {
        return String::new();
    }
    format!(
        "\nFindings since an earlier revision: {}.\n",
        counts.join(", ")
    )
}

fn escalated_hunks(report: &Report) -> Vec<String> {
    let mut items = Vec::new();
    for hunk in report.hunks.iter().filter(|hunk| hunk.escalated) {
        let mut item = format!("{} {}", code_span(&hunk.location()), hunk.state);
        if hunk.state == HunkState::Contested {
            item += &format!(", {} of {}", hunk.flagging, hunk.looked);
        }
        items.push(item);
    }
    items
}

/// The reviewers that took part, each with its model, and with its status unless it has finished.
fn reviewer_names(report: &Report) -> Vec<String> {
    let mut names = Vec::new();
    for reviewer in &report.reviewers {
        if reviewer.status == ReviewerStatus::Skipped {
            continue;
        }
        let mut details = Vec::from_iter(reviewer.model.clone());
        if reviewer.status != ReviewerStatus::Done {
            details.push(reviewer.status.to_string());
        }
        let mut name = reviewer.name.to_string();
        if !details.is_empty() {
            name += &format!(" ({})", details.join(", "));
        }
        names.push(escape_line(&name));
    }
    names
}

/// Describes what the review cost, for the last line of the summary.
fn cost(review: &Review, report: &Report) -> String {
    let mut usage = Usage::default();
    let mut has_estimates = false;
    for reviewer in &report.reviewers {
        if reviewer.status != ReviewerStatus::Skipped {
            usage += reviewer.usage;
            has_estimates |= reviewer.estimated_tokens > 0;
        }
    }
    // If some usage was only estimated, the dollar amount would be incomplete, so omit it.
    if has_estimates {
        usage.cost_usd = None;
    }
    match usage.summary() {
        Some(summary) => escape_line(&summary),
        None if review.panel.charged_tokens > 0 => "cost unknown".to_owned(),
        None if review.panel.saved_tokens > 0 => {
            "no new cost, since earlier results were reused".to_owned()
        }
        None => "no cost".to_owned(),
    }
}

fn list_item(text: &str) -> String {
    escape_line(&one_line(text, MAX_ITEM_LENGTH))
}

/// A Markdown list under `title`, or nothing if there are no items.
fn list(title: &str, items: &[String]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{title}");
    for item in items.iter().take(MAX_LIST_ITEMS) {
        text += &format!("- {item}\n");
    }
    if items.len() > MAX_LIST_ITEMS {
        text += &format!("- and {} more\n", items.len() - MAX_LIST_ITEMS);
    }
    text
}
