//! Any program as a voter: one request on its stdin, records on its stdout.

use futures_util::future::BoxFuture;

use super::process::Launch;
use super::{Call, Failure, Reviewer, environment, stream};
use crate::config::ReviewerSettings;

pub struct CommandReviewer {
    pub settings: ReviewerSettings,
}

impl Reviewer for CommandReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let (program, args) =
                self.settings.command.split_first().ok_or_else(|| Failure::new("it has no program"))?;
            let request = serde_json::to_string(&**call.request).map_err(|error| Failure::new(error.to_string()))?;
            let launch = Launch {
                program: program.into(),
                args: args.iter().map(Into::into).collect(),
                // Interpreters import from the folder that they start in, so it must not be the code under review.
                cwd: call.scratch.to_owned(),
                env: environment::allowing(self.settings.env.iter().map(String::as_str)),
                stdin: request + "\n",
            };
            stream::converse(launch, None, call).await
        })
    }
}
