//! The short report on the automated review, which follows the user's own summary.
//!
//! It is all that many readers see, so it names what was not reviewed as well as the result. It
//! assumes that they know nothing of this program.

use crate::forge::markdown::escape_line;
use crate::forge::threads::uncounted_bot_comments;
use crate::model::{Decision, Thread, one_line, pluralize};
use crate::report;
use crate::review::Review;

const MAX_ITEM_LENGTH: usize = 300;

/// Writes the report. `threads` are the current threads of the reviewed change. `later_change`
/// says how the pull request has changed since it was reviewed, if it has.
pub fn report(review: &Review, threads: &[Thread], later_change: Option<&str>) -> String {
    let mut items = review.public_reasons();
    items.extend(progress(review));
    let uncounted = uncounted_bot_comments(review, threads);
    if uncounted > 0 {
        let comments = pluralize(uncounted, "comment");
        items.push(format!("not counted here: {comments} by other bots"));
    }
    items.extend(later_change.map(str::to_owned));

    let mut text = headline(review) + "\n";
    for item in items {
        text += &format!("\n- {}", escape_line(&one_line(&item, MAX_ITEM_LENGTH)));
    }
    text
}

fn headline(review: &Review) -> String {
    let result = match review.outcome().decision {
        Decision::Block => "do not merge yet",
        Decision::Escalate => "needs a person's decision",
        Decision::RequestChanges => "changes needed",
        Decision::Incomplete => "incomplete",
        Decision::Skipped => "skipped",
        Decision::Approve => "passed",
        Decision::NoFindings => "no findings",
    };
    let commit = match &review.info.pull {
        Some(pull) if review.info.only_paths.is_empty() => format!(" on {:.10}", pull.summary.head),
        Some(pull) => format!(" on part of {:.10}", pull.summary.head),
        None => String::new(),
    };
    format!("**Automated review: {result}**{commit}")
}

/// How the findings have changed since an earlier review. None if they have not.
fn progress(review: &Review) -> Option<String> {
    let since = report::since(review)?;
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
        return None;
    }
    Some(format!("since an earlier review: {}", counts.join(", ")))
}
