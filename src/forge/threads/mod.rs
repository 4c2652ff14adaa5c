//! Reads the comment threads of a pull request, and works out whose each one is: ours, another
//! bot's or a person's.
//!
//! Our threads show what has been posted and what the team thinks of it. The threads of other bots
//! are added to the review as findings.

mod answers;
mod bots;
mod conversation;
mod marks;
mod matching;
mod ownership;
mod past_comments;

pub use bots::{bot_findings, has_bot_finding_at, uncounted_bot_comments};
pub use conversation::ConversationReader;
pub use marks::{TeamAnswer, hash_team_answers, team_answers};
pub use matching::{find_thread, thread_updates};

use self::answers::AnswerReader;
use super::connection::Connection;
use super::{Forges, Result};
use crate::model::{Pull, PullId, Thread, now_millis};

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
            self.classify(thread, connection)?;
            let Some(ours) = &mut thread.ours else {
                continue;
            };
            let started_at = now_millis();
            if ours.severity.is_some() {
                ours.team_mark = answers.latest_answer(&thread.posts)?;
            }
            if answers.knows_all_permissions() {
                ours.read_at = Some(started_at);
            }
        }
        tracing::debug!(pull = %pull.summary.id, threads = threads.len(), "read the threads");
        Ok(threads)
    }
}
