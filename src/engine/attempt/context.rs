//! What all attempts of a run share.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::sync::mpsc::UnboundedSender;

use crate::change::{ChangedFileReader, write_snapshot};
use crate::engine::event_log::EventLog;
use crate::engine::options::RunOptions;
use crate::engine::tasks::common::{RunContext, TaskEvent};
use crate::model::{RunId, Side, TaskId, random_id};
use crate::redact::Redactor;
use crate::review::HeadText;
use crate::reviewers::Failure;
use crate::store::RunFolder;

pub struct TaskContext {
    pub run: RunId,
    pub for_prompts: RunContext,
    pub max_turns: u64,
    pub(super) data_folder: PathBuf,
    pub(super) head_text: HeadText,
    pub(super) redactor: Arc<Redactor>,
    pub(super) folder: RunFolder,
    pub(super) timeout: Duration,
    pub(super) idle_timeout: Duration,
    snapshot: OnceCell<Result<PathBuf, Failure>>,
    events: UnboundedSender<(TaskId, TaskEvent)>,
}

impl TaskContext {
    pub fn new(
        run: &RunId,
        log: &EventLog,
        options: &RunOptions,
        events: UnboundedSender<(TaskId, TaskEvent)>,
    ) -> Self {
        // Most findings are validated against the diff, so the files are opened only on demand.
        let texts = OnceLock::new();
        let info = log.change().info.clone();
        let head_text: HeadText = Arc::new(move |file| {
            let open = texts.get_or_init(|| ChangedFileReader::opener(&info));
            open().read(file, Side::New)
        });

        let settings = &options.config.review;
        Self {
            run: run.clone(),
            for_prompts: RunContext {
                change: Arc::clone(log.change()),
                context: log.context_or_empty(),
                context_tokens: settings.context_tokens,
            },
            max_turns: options.config.budget.max_turns.0,
            data_folder: options.folders.data.clone(),
            head_text,
            redactor: Arc::clone(log.redactor()),
            folder: log.store().run_folder(run),
            timeout: Duration::from_secs(settings.timeout.0),
            idle_timeout: Duration::from_secs(settings.idle_timeout.0),
            snapshot: OnceCell::new(),
            events,
        }
    }

    pub fn send(&self, task: TaskId, event: TaskEvent) {
        if self.events.send((task, event)).is_err() {
            tracing::debug!(task = task.0, "a task has outlived its session");
        }
    }

    /// The folder with the snapshot of the code. The first task that asks writes it.
    pub(super) async fn snapshot(&self) -> Result<PathBuf, Failure> {
        let written = self.snapshot.get_or_init(|| self.write_snapshot());
        written.await.clone()
    }

    async fn write_snapshot(&self) -> Result<PathBuf, Failure> {
        let change = Arc::clone(&self.for_prompts.change);
        let redactor = Arc::clone(&self.redactor);
        let folder = self.folder.scratch().join(random_id('s'));
        let writing = tokio::task::spawn_blocking(move || {
            write_snapshot(&change, &redactor, &folder).map_err(snapshot_failure)?;
            Ok(folder)
        });
        writing.await.map_err(snapshot_failure)?
    }
}

fn snapshot_failure(error: impl Display) -> Failure {
    Failure::new(format!("cannot copy the code for it to read: {error}"))
}
