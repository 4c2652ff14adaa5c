//! Reads all that is said on a pull request, again and again, for the screen.
//!
//! A part that cannot be read keeps what it had, and is named among the problems. Nothing that is
//! read here becomes a mark or a finding.

use std::collections::HashMap;
use std::sync::Arc;

use crate::forge::connection::Connection;
use crate::forge::marker::without_marker;
use crate::forge::{ForgeError, Forges, Result, is_same_account};
use crate::model::{Attachment, Pull, PullSummary, Thread};

pub struct ConversationReader {
    forges: Arc<Forges>,
    /// The revision on screen, whose line numbers the threads must have.
    shown: PullSummary,
    latest: Pull,
}

impl ConversationReader {
    /// `pull` is what is known so far.
    pub fn new(forges: Arc<Forges>, pull: Pull) -> Self {
        Self {
            forges,
            shown: pull.summary.clone(),
            latest: pull,
        }
    }

    /// Whether the pull request had another diff than the one on screen, when it was last read.
    pub fn is_superseded(&self) -> bool {
        !self.latest.summary.is_same_change(&self.shown)
    }

    /// Reads the pull request again, and returns it if anything is new. Unless `is_thorough`, an
    /// unchanged one takes only conditional requests.
    pub fn read(&mut self, is_thorough: bool) -> Option<&Pull> {
        let mut pull = match self.read_all(is_thorough) {
            Ok(pull) => pull,
            Err(error) => {
                let mut pull = self.latest.clone();
                pull.conversation.problems = vec![problem("the pull request", &error)];
                pull
            }
        };
        pull.conversation.is_read = true;
        if pull == self.latest {
            return None;
        }
        self.latest = pull;
        Some(&self.latest)
    }

    fn read_all(&self, is_thorough: bool) -> Result<Pull> {
        let last = &self.latest;
        let connection = self.forges.connect(&self.shown.id.project)?;
        let mut pull = connection.pull(&self.shown.id)?;
        let has_changed = pull.summary != last.summary;
        // Without a token even a conditional request counts against a low limit.
        let is_complete = last.conversation.is_read && last.conversation.problems.is_empty();
        if !connection.has_token() && is_complete && !has_changed && !is_thorough {
            return Ok(last.clone());
        }

        let mut problems = Vec::new();
        if connection.has_token() {
            match connection.viewer() {
                Ok(viewer) => {
                    pull.is_mine = is_same_account(viewer, &pull.summary.author);
                    pull.conversation.viewer = Some(viewer.into());
                }
                Err(error) => problems.push(problem("whose token this is", &error)),
            }
        }
        pull.issues.clone_from(&last.issues);
        pull.lacks_details = last.lacks_details;
        match self.read_threads(&connection, &pull, is_thorough || has_changed) {
            Ok(threads) => pull.threads = threads,
            Err(error) => {
                pull.threads.clone_from(&last.threads);
                problems.push(problem("the threads", &error));
            }
        }
        match connection.forge.checks(&pull) {
            Ok(checks) => pull.checks = Some(checks),
            // The last ones are not kept, since a check that passed then may fail by now.
            Err(error) => problems.push(problem("the checks", &error)),
        }
        self.read_comments(&connection, &mut pull, &mut problems);
        pull.conversation.problems = problems;
        Ok(pull)
    }

    /// Fills in the general comments and the reviews.
    fn read_comments(&self, connection: &Connection, pull: &mut Pull, problems: &mut Vec<String>) {
        let last = &self.latest.conversation;
        let (last_texts, last_comments) = last
            .comments
            .iter()
            .cloned()
            .partition(|comment| comment.verdict.is_some());
        let mut comments = match connection.forge.general_comments(pull) {
            Ok(comments) => comments,
            Err(error) => {
                problems.push(problem("the comments", &error));
                last_comments
            }
        };
        match connection.forge.reviews(pull) {
            Ok(reviews) => {
                comments.extend(reviews.texts);
                pull.conversation.participants = reviews.participants;
            }
            Err(error) => {
                problems.push(problem("the verdicts", &error));
                comments.extend(last_texts);
                pull.conversation
                    .participants
                    .clone_from(&last.participants);
            }
        }
        for comment in &mut comments {
            comment.post.text = without_marker(&comment.post.text).into();
        }
        comments.sort_by_key(|comment| comment.post.at);
        pull.conversation.comments = comments;
    }

    fn read_threads(
        &self,
        connection: &Connection,
        pull: &Pull,
        is_thorough: bool,
    ) -> Result<Vec<Thread>> {
        let mut threads = if is_thorough {
            connection.forge.threads(pull)?
        } else {
            connection.forge.poll_threads(pull)?
        };
        if !pull.summary.is_same_change(&self.shown) {
            self.keep_places(&mut threads);
        }
        for thread in &mut threads {
            self.forges.classify(thread, connection)?;
        }
        Ok(threads)
    }

    /// After a push the forge has the line numbers of a revision that is not on screen. So a known
    /// thread stays where it was, and a new one is put on no line.
    fn keep_places(&self, threads: &mut [Thread]) {
        let known: HashMap<_, _> = self
            .latest
            .threads
            .iter()
            .map(|thread| (thread.key(), thread))
            .collect();
        for thread in threads {
            if let Some(before) = known.get(&thread.key()) {
                thread.place = before.place.clone();
                thread.attachment = before.attachment;
            } else if thread.attachment == Attachment::Lines {
                thread.attachment = Attachment::NewerPush;
            }
        }
    }
}

fn problem(what: &str, error: &ForgeError) -> String {
    tracing::debug!(%error, "cannot read {what}");
    match error {
        // The time that is left would make a new message of each poll.
        ForgeError::RateLimited { host, .. } => {
            format!("Cannot read {what}: {host} limits the rate of requests")
        }
        error => format!("Cannot read {what}: {error}"),
    }
}
