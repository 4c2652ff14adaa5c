//! Serves a handle whose run is in a server's store, so that the cockpit can show it like any
//! other.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;

use super::gather_context;
use super::history::HistoryUpdate;
use super::messages::{Command, PostTargetAnswer, Update, UpdateSender, WeakUpdateSender};
use super::options::RunOptions;
use super::pull::conversation::{self, PullWatcher};
use super::server_client::{CockpitVerdict, Cursor, RunChanges, ServerClient};
use crate::change::Rewrite;
use crate::forge::PostReceipt;
use crate::git::Repo;
use crate::model::{Annotation, Change, RunId, UserError, Verdict};

const RETRY_DELAY: Duration = Duration::from_secs(2);

pub fn serve(
    options: &RunOptions,
    server: &ServerClient,
    id: Option<&str>,
    cwd: &Path,
    mut commands: UnboundedReceiver<Command>,
    updates: UpdateSender,
) -> Result<(), UserError> {
    let path = format!("/runs/{}/change", id.unwrap_or("latest"));
    let (run, mut change): (RunId, Change) = server.get(&path)?;
    change.info.root = local_clone(cwd, &change);
    updates.send_change(&change);
    let mut pull_watcher = None;
    if options.on_screen
        && let Some(pull) = change.info.pull.clone()
    {
        let forges = conversation::forges(options, &updates);
        pull_watcher = Some(PullWatcher::start(options, forges, *pull, false, &updates));
    }
    let no_history = UserError::new(
        "this run is on a server",
        "open its pull request to see revisions and commits",
    );
    let revisions = HistoryUpdate::Revisions(Err(no_history.clone()));
    updates.send(Update::History(revisions));
    updates.send(Update::History(HistoryUpdate::Commits(Err(no_history))));

    let follower = Follower {
        server: server.clone(),
        run,
        cursor: Arc::default(),
        updates: updates.downgrade(),
    };
    follower.catch_up(false)?;
    updates.send(Update::Idle);
    let in_background = follower.clone();
    std::thread::spawn(move || in_background.follow());

    while let Some(command) = commands.blocking_recv() {
        let update = match command {
            Command::Annotate(annotations) => Update::Stored(follower.annotate(&annotations)),
            Command::Apply(place, code) => {
                let undo = Rewrite::of(&change, &place, &code).and_then(|rewrite| rewrite.apply());
                Update::Applied(undo)
            }
            Command::Undo(rewrite) => Update::Undone(rewrite.apply().map(drop)),
            Command::ReadContext => {
                let context = gather_context::unavailable("this run is on a server");
                Update::Context(Arc::new(context))
            }
            Command::Post(submission) => {
                Update::Posted(send_verdict(server, &change, submission.verdict).map(Box::new))
            }
            Command::ReadPostTarget => Update::PostTarget(PostTargetAnswer::Server),
            Command::Ask(question) => {
                let error = UserError::new(
                    "this run is on a server, whose reviewers take no questions",
                    "review the change on this machine to ask about it",
                );
                Update::QuestionRefused(question.topic, error)
            }
            Command::Prove(finding) | Command::ProveAnew(finding) => {
                let error = UserError::new(
                    "this run is on a server, which runs no code on request",
                    "review the change on this machine to test a finding",
                );
                Update::ProofEnded(finding, Err(error))
            }
            Command::Bookmark(_) | Command::ReadHistory(_) => continue,
            Command::ReadConversation => {
                if let Some(watcher) = &pull_watcher {
                    watcher.read_now();
                }
                continue;
            }
            _ => Update::Refused(UserError::new(
                "this run is on a server",
                "you can read it, mark it and comment on it",
            )),
        };
        updates.send(update);
    }
    Ok(())
}

/// The root of the repository at `cwd`, if that has the change's base. With it, the cockpit can
/// show whole files and apply fixes.
fn local_clone(cwd: &Path, change: &Change) -> Option<PathBuf> {
    let repo = Repo::discover(cwd).ok()?;
    repo.commit_id(change.info.base.as_ref()?)?;
    Some(repo.root().to_owned())
}

/// Sends the user's verdict to the server. The server posts the findings itself.
fn send_verdict(
    server: &ServerClient,
    change: &Change,
    verdict: Verdict,
) -> Result<PostReceipt, UserError> {
    let pull = match &change.info.pull {
        Some(pull) if verdict != Verdict::Comment => pull,
        _ => {
            return Err(UserError::new(
                "this run is on a server, which posts it",
                "give your marks, or approve it",
            ));
        }
    };
    let body = CockpitVerdict {
        pull: pull.summary.clone(),
        base: change.info.base.clone(),
        approves: verdict == Verdict::Approve,
    };
    server.post::<()>("/approvals", &body)?;
    Ok(PostReceipt::for_verdict_on_server(&pull.summary, verdict))
}

/// Passes on each event and annotation once, whichever of two threads receives it first.
#[derive(Clone)]
struct Follower {
    server: ServerClient,
    run: RunId,
    cursor: Arc<Mutex<Cursor>>,
    updates: WeakUpdateSender,
}

impl Follower {
    fn annotate(&self, annotations: &[Annotation]) -> Result<(), UserError> {
        let is_on_thread = |annotation| matches!(annotation, &Annotation::ThreadDraft(_));
        if annotations.iter().any(is_on_thread) {
            return Err(UserError::new(
                "this run is on a server, which cannot answer a thread in your name",
                "open the pull request by its number or URL, and answer there",
            ));
        }
        let path = format!("/runs/{}/annotations", self.run);
        self.server.post::<()>(&path, &annotations)?;
        // The annotations are stored even if this fails. The background thread then delivers them.
        if let Err(error) = self.catch_up(false) {
            tracing::debug!(%error, "cannot read back an annotation");
        }
        Ok(())
    }

    /// Fetches and forwards new events and annotations. With `waits`, the server delays its answer
    /// until there are some.
    fn catch_up(&self, waits: bool) -> Result<(), UserError> {
        let before = *self.lock_cursor();
        let changes: RunChanges = self.server.get(&format!(
            "/runs/{}/news?events={}&annotations={}&is_alive={}&waits={waits}",
            self.run, before.events, before.annotations, before.is_alive
        ))?;

        let mut cursor = self.lock_cursor();
        // If the other thread has received events meanwhile, it knows better who is alive.
        let is_latest_answer = cursor.events == before.events;

        let mut events = changes.events;
        events.retain(|event| event.seq > cursor.events);
        if let Some(last) = events.last() {
            cursor.events = last.seq;
            self.updates.send(Update::Events(events));
        }
        for annotation in changes.annotations {
            if annotation.seq > cursor.annotations {
                cursor.annotations = annotation.seq;
                self.updates.send(Update::Annotated(annotation));
            }
        }
        if is_latest_answer {
            cursor.is_alive = changes.is_alive;
            if !changes.is_alive {
                self.updates.send(Update::Interrupted);
            }
        }
        Ok(())
    }

    /// Follows the run until the handle closes. An outage is reported once, and so is its end.
    fn follow(&self) {
        let mut is_connected = true;
        while self.updates.is_open() {
            let result = self.catch_up(is_connected);
            let was_connected = std::mem::replace(&mut is_connected, result.is_ok());
            match result {
                Ok(()) if was_connected => {}
                Ok(()) => self
                    .updates
                    .send(Update::Notice("The server is back".into())),
                Err(error) if was_connected => self.updates.send(Update::Refused(error)),
                Err(_) => std::thread::sleep(RETRY_DELAY),
            }
        }
    }

    fn lock_cursor(&self) -> MutexGuard<'_, Cursor> {
        self.cursor.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
