//! Any program as a voter: one request on its stdin, records on its stdout.

use futures_util::future::BoxFuture;

use super::program::Program;
use super::{Call, Failure, Reviewer, stream};

pub struct CommandReviewer(pub Program);

impl Reviewer for CommandReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            // Interpreters import from the folder that they start in, so it must not be the code
            // under review.
            let mut launch = self.0.launch(call.scratch);
            launch.stdin = serde_json::to_string(&**call.request)
                .map_err(|error| Failure::new(error.to_string()))?
                + "\n";
            let process = self.0.start(launch, &call)?;
            stream::converse(process, None, call)
                .await
                .map_err(|failure| self.0.with_sandbox_hint(failure))
        })
    }
}
