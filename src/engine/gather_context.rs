//! Gathers the context: what reviewers are told beside the diff.
//!
//! That reads the repository and may ask the forge, which is too slow for the engine's thread. So
//! what comes from the store is read first, and the rest is a job that any thread can do.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::event_log::EventLog;
use super::options::RunOptions;
use crate::config::{Config, Folders};
use crate::context::{self, PastComment, PastReviews};
use crate::forge::Forges;
use crate::model::{Change, Context, Layer};
use crate::redact::{Redacted, Redactor};
use crate::store::StoreError;

/// How long to wait for the forge's past comments. After that, reviewers run without them.
const FORGE_TIMEOUT: Duration = Duration::from_secs(5);

/// Each comment with the path that it is on, or why there are none.
type ForgeComments = Result<Vec<(String, String)>, String>;

pub struct ContextJob {
    change: Arc<Redacted<Change>>,
    redactor: Arc<Redactor>,
    config: Config,
    folders: Folders,
    is_blind: bool,
    /// What earlier reviews have said about the same files.
    history: PastReviews,
}

impl ContextJob {
    pub fn new(options: &RunOptions, log: &EventLog) -> Self {
        let is_blind = options.panel.is_blind;
        let mut history = PastReviews::default();
        if !is_blind && let Err(error) = read_stored_history(log, &mut history) {
            let gap = format!("earlier findings are unknown: {error}");
            history.gaps.push(gap);
        }
        Self {
            change: Arc::clone(log.change()),
            redactor: Arc::clone(log.redactor()),
            config: options.config.clone(),
            folders: options.folders.clone(),
            is_blind,
            history,
        }
    }

    pub fn run(self) -> Redacted<Context> {
        let comments = self.request_forge_comments();
        let redactor = &self.redactor;
        let mut history = self.history;
        let wait_for_history = move || {
            add_comments(&mut history, &comments, redactor);
            history
        };
        let context = context::gather(&self.change, redactor, wait_for_history);
        tracing::debug!(items = context.items.len(), "gathered the context");
        match redactor.value(context) {
            Ok(context) => context,
            Err(error) => unavailable(&error.to_string()),
        }
    }

    /// Asks the forge on another thread, while the repository is being read.
    fn request_forge_comments(&self) -> Receiver<ForgeComments> {
        let (sender, receiver) = channel();
        let config = self.config.clone();
        let folders = self.folders.clone();
        let change = Arc::clone(&self.change);
        let is_blind = self.is_blind;
        std::thread::spawn(move || {
            if is_blind {
                return sender.send(Ok(Vec::new()));
            }
            let paths = reviewable_paths(&change).into_iter();
            let paths: HashSet<String> = paths.map(String::from).collect();
            let forges = Forges::new(&config, &folders, |_| ());
            let comments = forges.past_comments(&change.info, &paths);
            sender.send(comments.map_err(|error| error.to_string()))
        });
        receiver
    }
}

/// The old and new paths of the files that models get.
fn reviewable_paths(change: &Change) -> Vec<&str> {
    let mut paths = Vec::new();
    for file in change.reviewable_files() {
        paths.push(file.path.as_str());
        paths.extend(file.old_path.as_deref());
    }
    paths
}

fn read_stored_history(log: &EventLog, history: &mut PastReviews) -> Result<(), StoreError> {
    let paths = reviewable_paths(log.change());
    let findings = log.store().past_findings(log.series(), &paths)?;
    let mutes = log.store().mutes(log.series())?;
    history.findings = findings;
    history.muted = mutes.all.iter().map(|mute| mute.description()).collect();
    Ok(())
}

fn add_comments(history: &mut PastReviews, reply: &Receiver<ForgeComments>, redactor: &Redactor) {
    let reply = reply.recv_timeout(FORGE_TIMEOUT);
    match reply.unwrap_or_else(|_| Err("the forge took too long".into())) {
        Ok(comments) => {
            for (path, text) in comments {
                let text = redactor.text(&text).into_inner();
                history.comments.push(PastComment { path, text });
            }
        }
        Err(reason) => {
            let gap = format!("past review comments are unknown: {reason}");
            history.gaps.push(gap);
        }
    }
}

/// An empty context that says why it is empty.
pub fn unavailable(reason: &str) -> Redacted<Context> {
    let gap = format!("the context could not be gathered: {reason}");
    let context = Context {
        gaps: vec![(Layer::Diff, gap)],
        ..Context::default()
    };
    Redactor::default().value(context).unwrap_or_else(|error| {
        tracing::warn!(%error, "cannot redact an empty context");
        Redacted::default()
    })
}
