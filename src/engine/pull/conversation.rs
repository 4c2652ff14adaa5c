//! Keeps a pull request on screen in step with its forge, on threads of its own.
//!
//! The first reading of the threads runs while the diff is painted, and the review waits for it.
//! Later readings only go to the screen, so they change no finding and no decision.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use crate::engine::messages::{Update, UpdateSender, WeakUpdateSender};
use crate::engine::options::RunOptions;
use crate::forge::{ConversationReader, ForgeError, Forges};
use crate::model::{Pull, UserError};

/// How often a wait for the forge checks whether the user has left.
const LEAVE_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Clients for the forges, which show their notices in the cockpit.
pub fn forges(options: &RunOptions, updates: &UpdateSender) -> Arc<Forges> {
    let updates = updates.downgrade();
    let notify = move |notice: &str| updates.send(Update::Notice(notice.into()));
    Arc::new(Forges::new(&options.config, &options.folders, notify))
}

/// The issues, checks and threads of a pull request, while they are being read.
pub struct PendingDetails(Receiver<Result<Pull, ForgeError>>);

impl PendingDetails {
    pub fn request(forges: Arc<Forges>, mut pull: Pull) -> Self {
        let (sender, receiver) = channel();
        std::thread::spawn(move || {
            let result = forges.read_details(&mut pull).map(|()| pull);
            if sender.send(result).is_err() {
                tracing::debug!("the session ended before the threads were read");
            }
        });
        Self(receiver)
    }

    /// Waits for the pull request with its details. `None` if the user has left first.
    pub fn wait(self, has_left: &dyn Fn() -> bool) -> Result<Option<Pull>, UserError> {
        while !has_left() {
            match self.0.recv_timeout(LEAVE_CHECK_INTERVAL) {
                Ok(result) => return Ok(Some(result?)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(unread_threads_error()),
            }
        }
        Ok(None)
    }
}

/// Why no reviewer may start on a pull request that lacks its details.
pub fn unread_threads_error() -> UserError {
    UserError::new(
        "the threads of this pull request could not be read, and other bots' findings may be among \
         them",
        "open it again",
    )
}

/// Polls the forge until it is dropped.
pub struct PullWatcher {
    requests: Sender<()>,
}

impl PullWatcher {
    /// Reads `pull` at once, and then every `[review] poll` seconds. With `can_reload`, it also
    /// reports a new push.
    pub fn start(
        options: &RunOptions,
        forges: Arc<Forges>,
        pull: Pull,
        can_reload: bool,
        updates: &UpdateSender,
    ) -> Self {
        let interval = Duration::from_secs(options.config.review.poll.0);
        let updates = updates.downgrade();
        let (requests, received) = channel();
        std::thread::spawn(move || {
            // What was stored was read with a token, and is better than what anyone may read.
            if !can_reload && let Err(error) = forges.check_login(&pull.summary.id.project) {
                let mut pull = pull;
                pull.conversation.is_read = true;
                pull.conversation.problems = vec![format!(
                    "Only what was stored with the review is shown: {error}"
                )];
                updates.send(Update::Conversation(Box::new(pull)));
                return;
            }
            let reader = ConversationReader::new(forges, pull);
            poll(reader, interval, can_reload, &received, &updates);
        });
        Self { requests }
    }

    /// Has everything read again now.
    pub fn read_now(&self) {
        if self.requests.send(()).is_err() {
            tracing::debug!("the pull request is not being watched");
        }
    }
}

fn poll(
    mut reader: ConversationReader,
    interval: Duration,
    can_reload: bool,
    requests: &Receiver<()>,
    updates: &WeakUpdateSender,
) {
    let mut is_thorough = false;
    loop {
        let was_superseded = reader.is_superseded();
        if let Some(pull) = reader.read(is_thorough) {
            updates.send(Update::Conversation(Box::new(pull.clone())));
        }
        if can_reload && reader.is_superseded() != was_superseded {
            updates.send(Update::Outdated(reader.is_superseded()));
        }

        is_thorough = match requests.recv_timeout(interval) {
            Ok(()) => true,
            Err(RecvTimeoutError::Timeout) => false,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        // One reading answers all the requests that have piled up.
        while requests.try_recv().is_ok() {}
    }
}
