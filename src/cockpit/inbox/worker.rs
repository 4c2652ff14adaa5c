//! Does the inbox's slow work on other threads, so that no key waits for a forge or a server.
//!
//! Commands have a thread of their own. They reach the queue in order, and never wait for a list.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::model::{PullId, PullSummary, UserError};
use crate::queue::{Activity, Inbox, Queue, QueueBackend, QueueCommand};

type Activities = Vec<(PullId, Activity)>;
type ActivityLoader = Arc<dyn Fn(&[PullSummary]) -> Activities + Send + Sync>;

/// Where the inbox gets what it shows. Both may be slow.
pub struct InboxSources {
    pub list: Arc<dyn Fn() -> Result<Inbox, UserError> + Send + Sync>,
    pub activities: ActivityLoader,
}

/// Shows a notice from a forge, such as a wait for its rate limit.
pub type Notifier = Box<dyn Fn(&str) + Send + Sync>;

pub enum Reply {
    Loaded(Result<Inbox, UserError>),
    Activities(Result<Activities, UserError>),
    Applied(Result<Queue, UserError>),
    Notice(String),
}

pub struct Worker {
    sources: InboxSources,
    commands: Sender<QueueCommand>,
    sender: UnboundedSender<Reply>,
    pub replies: UnboundedReceiver<Reply>,
}

impl Worker {
    pub fn start(
        mut queue: QueueBackend,
        new_sources: impl FnOnce(Notifier) -> InboxSources,
    ) -> Self {
        let (sender, replies) = unbounded_channel();
        let (commands, received) = channel();
        let results = sender.clone();
        std::thread::spawn(move || {
            for command in received {
                let result = catch_panic(|| queue.apply(&command));
                reply(&results, Reply::Applied(result));
            }
        });

        let notices = sender.clone();
        let notify = move |text: &str| reply(&notices, Reply::Notice(text.to_owned()));
        Self {
            sources: new_sources(Box::new(notify)),
            commands,
            sender,
            replies,
        }
    }

    /// Asks for a [`Reply::Loaded`].
    pub fn load(&self) {
        let loader = Arc::clone(&self.sources.list);
        let sender = self.sender.clone();
        std::thread::spawn(move || reply(&sender, Reply::Loaded(catch_panic(|| loader()))));
    }

    /// Asks for a [`Reply::Activities`].
    pub fn load_activities(&self, pulls: Vec<PullSummary>) {
        let loader = Arc::clone(&self.sources.activities);
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            reply(
                &sender,
                Reply::Activities(catch_panic(|| Ok(loader(&pulls)))),
            );
        });
    }

    /// Asks for a [`Reply::Applied`].
    pub fn apply(&self, command: QueueCommand) {
        if self.commands.send(command).is_err() {
            reply(&self.sender, Reply::Applied(Err(crashed())));
        }
    }
}

fn reply(sender: &UnboundedSender<Reply>, reply: Reply) {
    if sender.send(reply).is_err() {
        tracing::debug!("a background result arrived after the inbox had closed");
    }
}

/// Runs `work`, and makes an error of a panic, so that the inbox does not wait for ever.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, UserError>) -> Result<T, UserError> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| Err(crashed()))
}

fn crashed() -> UserError {
    UserError::new(
        "a request of the inbox crashed",
        "this is a bug in Swisscheese; refresh the inbox to try again",
    )
}
