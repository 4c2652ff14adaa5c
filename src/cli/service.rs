//! What `serve` and `worker` share. Both review strangers' code with nobody watching.

use super::context::Context;
use super::logging;
use crate::config::{Config, SandboxMode};
use crate::model::UserError;
use crate::reviewers::ReviewerResolver;
use crate::runtime::block_on;

/// Reads the settings, and starts the log. The sandbox is required unless it is turned off.
pub fn start(context: &Context) -> Result<Config, UserError> {
    let mut config = context.config()?;
    if config.review.sandbox != SandboxMode::Off {
        let checked =
            block_on(ReviewerResolver::new(&config, &context.folders, None).check_sandbox());
        if let Err(error) = checked {
            let cause = format!("there is no sandbox: {}", error.cause);
            let hint = format!("{}, or set sandbox = \"off\" under [review]", error.hint);
            return Err(UserError::config(cause, hint).with_source(error));
        }
        config.review.sandbox = SandboxMode::Require;
    }
    logging::start_service_log(context);
    Ok(config)
}

#[cfg(not(feature = "workers"))]
pub fn workers_not_built() -> UserError {
    UserError::usage(
        "this build of swisscheese has no support for workers and PostgreSQL",
        "build it again with `--features workers`",
    )
}
