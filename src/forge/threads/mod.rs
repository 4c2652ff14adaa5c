//! Reads the comment threads of a pull request, and works out whose each one is: ours, another
//! bot's or a person's.
//!
//! Our threads show what has been posted and what the team thinks of it. The threads of other bots
//! are added to the review as findings.

mod answers;
mod bots;
mod marks;
mod matching;
mod past_comments;

pub use bots::{bot_findings, uncounted_bot_comments};
pub use marks::{TeamAnswer, hash_team_answers, team_answers};
pub use matching::{ThreadUpdate, find_thread, thread_updates};

use self::answers::AnswerReader;
use super::connection::Connection;
use super::marker::{Marker, without_marker};
use super::{Forges, Result, is_same_account};
use crate::model::{Attachment, OwnThreadInfo, Pull, PullId, Thread, now_millis};

impl Forges {
    /// The pull request as it is now, with its threads.
    pub fn refresh(&self, id: &PullId) -> Result<Pull> {
        let connection = self.connect(&id.project)?;
        // Fail without a login, since our own threads could not be recognised.
        connection.viewer()?;
        self.with_threads(connection.pull(id)?)
    }

    pub fn with_threads(&self, pull: Pull) -> Result<Pull> {
        let connection = self.connect(&pull.summary.id.project)?;
        let threads = self.threads(&connection, &pull)?;
        Ok(Pull { threads, ..pull })
    }

    pub(super) fn threads(&self, connection: &Connection, pull: &Pull) -> Result<Vec<Thread>> {
        let mut threads = connection.forge.threads(pull)?;
        let mut answers = AnswerReader::new(&*connection.forge, pull, self.is_gate);
        for thread in &mut threads {
            self.classify(thread, connection, &mut answers)?;
        }
        tracing::debug!(pull = %pull.summary.id, threads = threads.len(), "read the threads");
        Ok(threads)
    }

    /// Records whether `thread` is ours or another bot's finding, and strips its marker.
    fn classify(
        &self,
        thread: &mut Thread,
        connection: &Connection,
        answers: &mut AnswerReader,
    ) -> Result<()> {
        let Some(first) = thread.posts.first_mut() else {
            return Ok(());
        };
        let Some(marker) = Marker::parse(&first.text) else {
            thread.is_bot_finding = self.is_bot(&first.author)
                && thread.attachment == Attachment::Lines
                && !thread.is_resolved;
            return Ok(());
        };
        first.text = without_marker(&first.text).into();

        // Anyone can paste a marker, so a thread is ours only if it is also by the user.
        if !connection.has_token() || !is_same_account(connection.viewer()?, &first.author.name) {
            return Ok(());
        }
        let started_at = now_millis();
        let is_finding = marker.severity.is_some();
        let answer = if is_finding {
            answers.latest_answer(&thread.posts)?
        } else {
            None
        };
        thread.ours = Some(OwnThreadInfo {
            keys: marker.keys,
            severity: marker.severity,
            team_mark: answer,
            read_at: if answers.knows_all_permissions() {
                Some(started_at)
            } else {
                None
            },
        });
        Ok(())
    }
}
