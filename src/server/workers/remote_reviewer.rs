//! The server's stand-in for a reviewer that runs on workers.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::dispatcher::{CallEvent, Dispatcher, MAX_ATTEMPTS};
use super::{Report, ReviewerCall, Revision, Work, reviewer_label};
use crate::config::ReviewerSettings;
use crate::engine::RemoteReviewers;
use crate::model::{ChangeInfo, Usage};
use crate::prompt::estimate_tokens;
use crate::reviewers::{self, Call, Failure, Output, Reviewer};

impl RemoteReviewers for Dispatcher {
    fn reviewer(&self, settings: &ReviewerSettings, info: &ChangeInfo) -> Arc<dyn Reviewer> {
        Arc::new(RemoteReviewer {
            dispatcher: self.clone(),
            settings: settings.clone(),
            revision: Revision::of(info),
        })
    }
}

struct RemoteReviewer {
    dispatcher: Dispatcher,
    settings: ReviewerSettings,
    revision: Option<Revision>,
}

impl RemoteReviewer {
    /// Queues a ticket for `call`, and forwards the workers' outputs until the call ends.
    async fn call_worker(&self, call: Call<'_>) -> Result<(), Failure> {
        let Some(revision) = self.revision.clone() else {
            return Err(Failure::new("workers review only pull requests"));
        };
        let label = reviewer_label(&self.settings, self.dispatcher.is_sandboxed());
        let work = Work::Call(Box::new(ReviewerCall {
            reviewer: label.clone(),
            run: call.tag.run(),
            request: (**call.request).clone(),
            schema: call.schema.cloned(),
            caps: call.caps,
            withheld_tools: call.withheld_tools.to_vec(),
            idle_timeout: call.idle_timeout,
        }));
        let mut ticket = self.dispatcher.open_ticket(label, revision, work)?;
        (call.out)(Output::Activity("waiting for a worker".into()));

        // The tokens that lost workers used, or are estimated to have used.
        let mut lost_usage = Usage::default();
        let mut lost_workers = 0;
        // What the current worker has reported.
        let mut current_usage = Usage::default();
        loop {
            match ticket.next_event().await {
                CallEvent::WorkerLost => {
                    // Even if it reported nothing, it may have sent the prompt.
                    if current_usage.weighted_tokens() == 0 {
                        current_usage.input_tokens =
                            estimate_tokens(call.request.prompt.len()) + self.overhead_tokens();
                        (call.out)(Output::Turn(Some(current_usage)));
                    }
                    lost_usage += std::mem::take(&mut current_usage);
                    lost_workers += 1;
                    (call.out)(Output::Retracted);
                    (call.out)(Output::Warning("a worker was lost during its call".into()));
                    if lost_workers >= MAX_ATTEMPTS {
                        return Err(Failure::new(format!(
                            "{lost_workers} workers were lost during this call"
                        )));
                    }
                }
                CallEvent::Report(Report { outputs, end, .. }) => {
                    for mut output in outputs {
                        match &mut output {
                            Output::Turn(Some(usage)) => current_usage += *usage,
                            Output::Usage(total) => *total += lost_usage,
                            _ => {}
                        }
                        (call.out)(output.map_text(|text| call.redactor.text(&text)));
                    }
                    if let Some(result) = end {
                        return result.map(drop);
                    }
                }
            }
        }
    }
}

impl Reviewer for RemoteReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.call_worker(call))
    }

    fn overhead_tokens(&self) -> u64 {
        reviewers::overhead_of(&self.settings)
    }

    fn reports_cost(&self) -> bool {
        reviewers::reports_cost(&self.settings)
    }

    fn is_remote(&self) -> bool {
        true
    }
}
