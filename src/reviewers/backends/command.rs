//! Any program as a reviewer. It gets one request on its stdin, and prints records on its stdout.

use futures_util::future::BoxFuture;

use crate::model::ReviewRequest;
use crate::reviewers::{Call, Failure, Reviewer, stream};
use crate::sandbox::process::Program;

pub struct CommandReviewer {
    pub program: Program,
}

impl Reviewer for CommandReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            // Interpreters import from the folder that they start in, so it must not be the code
            // under review.
            let mut launch = self.program.launch(call.scratch);
            let request = ReviewRequest {
                prompt: call.prompt_with_path(self),
                ..ReviewRequest::clone(call.request)
            };
            let request =
                serde_json::to_string(&request).map_err(|error| Failure::new(error.to_string()))?;
            launch.stdin = request + "\n";
            let process = call.start_process(&self.program, launch)?;
            stream::read_process(process, None, call)
                .await
                .map_err(|failure| failure.with_sandbox_hint(&self.program))
        })
    }

    fn can_fix(&self) -> bool {
        self.program.sandbox.is_some()
    }
}
