//! Refuses to fix code that is no longer the latest version of its change.

use super::context::FixContext;
use crate::change::has_moved_on;
use crate::forge::Forges;
use crate::model::{Head, UserError};

/// Returns a note if that cannot be told.
pub async fn check_is_current(context: &FixContext) -> Result<Option<String>, UserError> {
    let outdated = |cause: &str| {
        Err(UserError::new(
            format!("{cause} since the review {}", context.run),
            "review it again, and then fix what still stands; your marks are kept",
        ))
    };
    if has_moved_on(&context.repository()?, &context.change)? {
        return outdated("the code has changed");
    }
    let info = &context.change.info;
    let Some(pull) = &info.pull else {
        return Ok(None);
    };
    if context.options.panel.demo_step.is_some() {
        return Ok(None);
    }

    let id = pull.summary.id.clone();
    let options = context.options.clone();
    let reading = tokio::task::spawn_blocking(move || {
        let forges = Forges::new(&options.config, &options.folders, |_| ());
        forges.pull_summary(&id).map_err(|error| error.to_string())
    });
    let Ok(answer) = context.stop.guard(reading).await else {
        return Err(UserError::new("you stopped it", "nothing was spent"));
    };
    match answer.unwrap_or_else(|error| Err(error.to_string())) {
        Ok(now) if info.head == Head::Commit(now.head.clone()) => Ok(None),
        Ok(_) => outdated("the pull request has had a push"),
        Err(reason) => Ok(Some(format!(
            "It is unknown whether the pull request has had a push since its review: {reason}."
        ))),
    }
}
