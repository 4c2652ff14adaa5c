//! The thread that reads the history. What the user waits for comes first, and nothing is read
//! twice.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use super::messages::{HistoryPart, HistoryRequest, HistoryUpdate};
use super::reader::{Reader, Subject};

/// In a change with more files, no commit is read before the user asks for one.
const MAX_FILES_TO_PREPARE: usize = 2_000;

/// Starts the thread. It ends when the sender is dropped.
pub fn spawn(
    subject: Subject,
    reply: impl Fn(HistoryUpdate) + Send + 'static,
) -> Sender<HistoryRequest> {
    let (sender, requests) = channel();
    std::thread::spawn(move || match Reader::open(subject) {
        Ok((reader, revisions)) => {
            let latest = revisions.latest_part();
            reply(HistoryUpdate::Revisions(Ok(revisions)));
            let mut worker = Worker {
                reader,
                reply: &reply,
                done: HashSet::new(),
                has_read_commits: false,
            };
            worker.serve(latest, &requests);
        }
        Err(error) => {
            reply(HistoryUpdate::Revisions(Err(error.clone())));
            reply(HistoryUpdate::Commits(Err(error)));
        }
    });
    sender
}

struct Worker<'a> {
    reader: Reader,
    reply: &'a dyn Fn(HistoryUpdate),
    done: HashSet<HistoryPart>,
    has_read_commits: bool,
}

impl Worker<'_> {
    fn serve(&mut self, latest: Option<HistoryPart>, requests: &Receiver<HistoryRequest>) {
        let mut queue = VecDeque::from_iter(latest.map(HistoryRequest::Prepare));
        if self.reader.file_count() <= MAX_FILES_TO_PREPARE {
            queue.push_back(HistoryRequest::Prepare(HistoryPart::Commit(0)));
        }
        loop {
            let request = if queue.is_empty() {
                requests.recv().map_err(TryRecvError::from)
            } else {
                requests.try_recv()
            };
            match request {
                Ok(request @ HistoryRequest::Show(_)) => queue.push_front(request),
                Ok(request) => queue.push_back(request),
                Err(TryRecvError::Disconnected) => return,
                Err(TryRecvError::Empty) => {
                    if let Some(request) = queue.pop_front() {
                        self.handle(request);
                    }
                }
            }
        }
    }

    fn handle(&mut self, request: HistoryRequest) {
        match request {
            HistoryRequest::Show(part) | HistoryRequest::Prepare(part) => {
                if matches!(part, HistoryPart::Commit(_)) && !self.has_read_commits {
                    self.read_commits();
                }
                if self.done.insert(part) {
                    let comparison = self.reader.compare(part).map(Arc::new);
                    (self.reply)(HistoryUpdate::Compared(part, comparison));
                }
            }
            HistoryRequest::Details(index) => match self.reader.details(index) {
                Ok(details) => (self.reply)(HistoryUpdate::Details(index, details)),
                Err(error) => tracing::debug!(%error, "cannot read the size of a revision"),
            },
        }
    }

    fn read_commits(&mut self) {
        self.has_read_commits = true;
        match self.reader.read_commits() {
            Ok((commits, uncommitted)) => {
                let part = HistoryPart::Commit(commits.list.len());
                (self.reply)(HistoryUpdate::Commits(Ok(commits)));
                if let Some(comparison) = uncommitted {
                    self.done.insert(part);
                    (self.reply)(HistoryUpdate::Compared(part, Ok(Arc::new(comparison))));
                }
            }
            Err(error) => (self.reply)(HistoryUpdate::Commits(Err(error))),
        }
    }
}
