//! The baseline of a trial: one plain request to the agent that the panel uses.
//!
//! It is a run like any other, so budgets, redaction and the sandbox apply to it. It shares the
//! limits of the panel's run, so that comparing does not double what a commit may cost.

use crate::engine::RunOptions;
use crate::model::DebateMode;
use crate::review::Review;

/// Turns the options of the panel's run into those of the plain request.
pub fn plain_options(mut options: RunOptions) -> RunOptions {
    options.panel.is_plain_request = true;
    options.config.review.debate = DebateMode::Off;
    options.config.review.context_tokens = 0;
    options
}

/// Lowers the limits for one run and one change by what the panel's `review` has cost.
pub fn deduct_spending(options: &mut RunOptions, review: &Review) {
    let mut usd = 0.0;
    for panelist in &review.panel.panelists {
        if let Some(activity) = review.panel.activity(&panelist.name) {
            usd += activity.usage.cost_usd.unwrap_or(0.0);
        }
    }
    options
        .config
        .budget
        .deduct(review.panel.charged_tokens, usd);
}
