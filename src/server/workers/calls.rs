//! Makes a call to a reviewer on a worker, with a copy of the code that the worker has made itself.

use std::path::Path;
use std::sync::Arc;

use super::host::{Host, unbilled_failure, worker_failure};
use super::{ReviewerCall, Revision, reviewer_label};
use crate::change::write_snapshot;
use crate::config::{Config, Folders, ReviewerSettings, SandboxMode};
use crate::model::{ChangeInfo, ReviewRequest};
use crate::redact::Redactor;
use crate::reviewers::{Call, CallTag, Failure, Output, Reviewer, ReviewerResolver};

pub struct OfferedReviewers {
    host: Arc<Host>,
    /// The reviewers that work here, under each label that they can serve.
    offers: Vec<(String, ReviewerSettings)>,
}

impl OfferedReviewers {
    /// Offers the reviewers named in `only`, or all working ones if it is empty.
    pub async fn new(host: Arc<Host>, only: &[String]) -> Self {
        let offers = working_reviewers(&host.config, &host.folders, only).await;
        Self { host, offers }
    }

    pub fn labels(&self) -> Vec<String> {
        self.offers.iter().map(|(label, _)| label.clone()).collect()
    }

    /// Makes the call in a temporary folder, and sends its outputs to `outputs`.
    pub async fn call(
        &self,
        revision: &Revision,
        assignment: &ReviewerCall,
        outputs: &(dyn Fn(Output<String>) + Sync),
    ) -> Result<(), Failure> {
        let offer = self
            .offers
            .iter()
            .find(|(label, _)| *label == assignment.reviewer);
        let (_, settings) =
            offer.ok_or_else(|| worker_failure("this reviewer is not configured"))?;
        let parent = self.host.folders.data.join("calls");
        std::fs::create_dir_all(&parent).map_err(worker_failure)?;
        let folder = tempfile::tempdir_in(parent).map_err(worker_failure)?;
        let copy = folder.path().join("copy");
        let empty = folder.path().join("empty");
        let scratch = folder.path().join("scratch");
        std::fs::create_dir(&empty).map_err(worker_failure)?;
        std::fs::create_dir(&scratch).map_err(worker_failure)?;

        let (info, redactor) = self.write_copy(revision, &copy).await?;
        let reviewer = self.resolve_reviewer(settings, &info).await?;
        // A reviewer whose tools cannot be withheld gets no files to use them on.
        let checkout = if assignment.withheld_tools.is_empty() || reviewer.can_restrict_tools() {
            copy
        } else {
            empty
        };
        let request = ReviewRequest {
            checkout,
            ..assignment.request.clone()
        };
        let request = redactor.composed_value(request).map_err(worker_failure)?;
        let mut out = |output: Output| {
            let mut output = output.map_text(|text| text.into_inner());
            if let Output::FileRead(path) = &mut output
                && let Ok(relative) = Path::new(path).strip_prefix(&request.checkout)
            {
                *path = relative.display().to_string();
            }
            // The server does not know this host's keys, and so could not hide them.
            match redactor.value(output) {
                Ok(output) => outputs(output.into_inner()),
                Err(_) => tracing::debug!("dropped an output that cannot be redacted"),
            }
        };
        let call = Call {
            request: &request,
            schema: assignment.schema.as_ref(),
            caps: assignment.caps,
            withheld_tools: &assignment.withheld_tools,
            tag: CallTag::new(&self.host.folders.data, &assignment.run, &request.reviewer),
            scratch: &scratch,
            idle_timeout: assignment.idle_timeout,
            pause: Default::default(),
            redactor: &redactor,
            out: &mut out,
        };
        reviewer.answer(call).await.map_err(|failure| Failure {
            reason: redactor.text(&failure.reason).into_inner(),
            ..failure
        })
    }

    /// Resolves the reviewer for `settings`. Fails if it no longer works on this host, or if it
    /// needs a sandbox and has none.
    async fn resolve_reviewer(
        &self,
        settings: &ReviewerSettings,
        info: &ChangeInfo,
    ) -> Result<Arc<dyn Reviewer>, Failure> {
        let candidate = ReviewerResolver::new(&self.host.config, &self.host.folders, Some(info))
            .resolve(settings.clone())
            .await;
        let needs_sandbox = self.host.config.review.sandbox != SandboxMode::Off
            && settings.agent.starts_a_process();
        if needs_sandbox && !candidate.terms.sandboxed {
            return Err(unbilled_failure("the sandbox has stopped working"));
        }
        candidate.reviewer.map_err(unbilled_failure)
    }

    /// Fetches the commits, and writes a redacted copy of the code to `copy`.
    async fn write_copy(
        &self,
        revision: &Revision,
        copy: &Path,
    ) -> Result<(ChangeInfo, Redactor), Failure> {
        let revision = revision.clone();
        let copy = copy.to_owned();
        let writing = self.host.run_blocking(move |host| {
            let (change, redactor) = host.load_change(&revision)?;
            write_snapshot(&change, &redactor, &copy)?;
            Ok((change.info, redactor))
        });
        writing.await
    }
}

/// The configured reviewers that work on this host, under each label that they can serve. A
/// sandboxed one also takes the calls of a server that does not ask for a sandbox.
async fn working_reviewers(
    config: &Config,
    folders: &Folders,
    only: &[String],
) -> Vec<(String, ReviewerSettings)> {
    let site = ReviewerResolver::new(config, folders, None);
    let is_sandboxed = config.review.sandbox != SandboxMode::Off;
    let mut offers = Vec::new();
    for entry in &config.reviewers {
        let settings = entry.get_ref();
        if !only.is_empty() && !only.contains(&settings.name) {
            continue;
        }
        if let Err(error) = site.resolve(settings.clone()).await.reviewer {
            tracing::warn!(reviewer = settings.name, %error, "the reviewer does not work here");
            continue;
        }
        for in_sandbox in [false, is_sandboxed] {
            offers.push((reviewer_label(settings, in_sandbox), settings.clone()));
        }
    }
    offers.dedup_by(|a, b| a.0 == b.0);
    offers
}
