//! The worker that follows the code, so that git and the parsers never hold up a key.
//!
//! Only the newest question matters. Each has a ticket, and the worker drops an older one as soon
//! as there is a newer.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};

use crate::context::navigation::{
    Candidates, Location, Name, NavigationError, Revision, find_definitions, find_uses,
    names_on_line,
};
use crate::engine::FileText;
use crate::model::{ChangeInfo, FileDiff};

/// What the user wants to know about a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Definition,
    Uses,
}

/// A search for one name of the line at `from`.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub goal: Goal,
    pub name: Name,
    pub from: Location,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// Asks for the paths of the files that the change does not touch.
    Paths,
    /// Asks for the names on a line. `changed` has the bytes that the change has edited there.
    Names {
        goal: Goal,
        from: Location,
        changed: Vec<Range<usize>>,
    },
    Find(Lookup),
    /// Asks for the text of a file, to show it at a line.
    Open(Location),
}

#[derive(Debug)]
pub enum Answer {
    Paths(Vec<String>),
    Names(Vec<Lookup>),
    Found(Lookup, Candidates),
    Opened {
        location: Location,
        text: FileText,
        added_lines: BTreeSet<u32>,
    },
}

#[derive(Debug, PartialEq)]
pub struct Request {
    pub ticket: usize,
    pub question: Question,
    pub info: Box<ChangeInfo>,
    pub files: Vec<Arc<FileDiff>>,
}

pub struct Reply {
    pub ticket: usize,
    pub answer: Result<Answer, NavigationError>,
}

/// The way to the worker, which ends when this is dropped.
pub struct Navigator {
    requests: Sender<Request>,
    newest_ticket: Arc<AtomicUsize>,
}

impl Navigator {
    pub fn spawn(reply: impl Fn(Reply) + Send + 'static) -> Self {
        let (requests, received) = channel::<Request>();
        let newest_ticket = Arc::new(AtomicUsize::new(0));
        let newest = Arc::clone(&newest_ticket);
        std::thread::spawn(move || {
            let mut revision = None;
            for request in received {
                let ticket = request.ticket;
                let is_cancelled = || newest.load(Ordering::Relaxed) != ticket;
                if !is_cancelled() {
                    let answer = answer(&mut revision, request, &is_cancelled);
                    reply(Reply { ticket, answer });
                }
            }
        });
        Self {
            requests,
            newest_ticket,
        }
    }

    pub fn send(&self, request: Request) {
        self.newest_ticket.store(request.ticket, Ordering::Relaxed);
        if self.requests.send(request).is_err() {
            tracing::debug!("the navigator has stopped");
        }
    }
}

/// Answers one request. The revision is listed for the first, and kept in `cache` for the rest.
fn answer(
    cache: &mut Option<Revision>,
    request: Request,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Answer, NavigationError> {
    let revision = match cache {
        Some(revision) => revision,
        None => cache.insert(Revision::open(&request.info, &request.files)?),
    };
    match request.question {
        Question::Paths => Ok(Answer::Paths(revision.unchanged_paths())),
        Question::Names {
            goal,
            from,
            changed,
        } => {
            let text = revision.read(&from.path, from.side)?;
            let mut lookups = Vec::new();
            for name in names_on_line(&from.path, &text, from.line, &changed) {
                lookups.push(Lookup {
                    goal,
                    name,
                    from: from.clone(),
                });
            }
            Ok(Answer::Names(lookups))
        }
        Question::Find(lookup) => {
            let find = match lookup.goal {
                Goal::Definition => find_definitions,
                Goal::Uses => find_uses,
            };
            let candidates = find(revision, &lookup.name, &lookup.from, is_cancelled)?;
            Ok(Answer::Found(lookup, candidates))
        }
        Question::Open(location) => Ok(Answer::Opened {
            text: revision.read(&location.path, location.side)?,
            added_lines: revision
                .diff(&location.path)
                .map(added_lines)
                .unwrap_or_default(),
            location,
        }),
    }
}

fn added_lines(diff: &FileDiff) -> BTreeSet<u32> {
    let lines = diff.text_hunks().flat_map(|hunk| hunk.lines());
    lines
        .filter(|line| line.old.is_none())
        .filter_map(|line| line.new)
        .collect()
}
