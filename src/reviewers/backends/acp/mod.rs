//! Any agent that speaks the Agent Client Protocol, as a reviewer. It gets one session, one prompt,
//! and permission only to read. If its task is to fix, it may also edit its copy of the code.
//!
//! The crate agent-client-protocol-schema is not used. Its version 1.20 has no `session/set_model`
//! and no list of models, by which Gemini CLI offers its models. It would also add some 54,000
//! lines to the build, for the few messages that we read.

mod client;
mod files;
mod messages;

use futures_util::future::BoxFuture;

use self::client::Client;
use super::agents;
use crate::config::ReviewerSettings;
use crate::reviewers::route::Route;
use crate::reviewers::{Call, Failure, Reviewer, stream};
use crate::sandbox::process::Program;

pub struct AcpReviewer {
    pub program: Program,
    pub settings: ReviewerSettings,
    /// The agent's route. Set only if its program is one of the known agent CLIs.
    pub route: Option<Route>,
}

impl Reviewer for AcpReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let folder = agents::empty_start_folder(call.scratch)
                .map_err(|error| Failure::new(format!("cannot prepare its folder: {error}")))?;
            let mut launch = self.program.launch(&folder);
            let fresh_secrets = match &self.route {
                Some(route) => route.apply(&mut launch, call.scratch, None).await?,
                None => Vec::new(),
            };
            let redactor = call.redactor.also_hiding(fresh_secrets);
            let call = Call {
                redactor: &redactor,
                out: &mut *call.out,
                ..call
            };
            let prompt = call.prompt_with_path(self);
            let mut client = Client::new(&self.settings, &call.request.checkout, &prompt);
            client.can_edit = call.is_fix();
            launch.stdin = format!("{}\n", client.initialize());
            launch.keeps_stdin_open = true;
            let process = call.start_process(&self.program, launch)?;
            stream::read_process(process, Some(Box::new(client)), call).await
        })
    }

    fn can_fix(&self) -> bool {
        self.program.sandbox.is_some()
    }

    fn overhead_tokens(&self) -> u64 {
        agents::OVERHEAD_TOKENS
    }
}

/// A client that has sent its first request.
#[cfg(any(test, fuzzing))]
pub fn test_parser() -> Box<dyn stream::Parser> {
    let settings = ReviewerSettings::new("acp".into(), crate::config::Agent::Acp);
    let mut client = Client::new(&settings, "/checkout".as_ref(), "Review this");
    client.initialize();
    Box::new(client)
}
