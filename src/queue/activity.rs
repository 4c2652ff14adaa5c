//! What the inbox learns of a pull request only by asking for that one: its checks, its size, and
//! the replies that wait for the user.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::forge::{ConversationReader, Forges};
use crate::model::{CheckState, Pull, PullId, PullSize, PullSummary};

/// How many pull requests are read at once. Forges limit concurrent requests.
const PARALLEL_READS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The worst state of any check. `None` if there are none, or they could not be read.
    pub ci: Option<CheckState>,
    /// How many threads and mentions wait for an answer from the user.
    pub replies: usize,
    pub size: PullSize,
    pub is_mine: bool,
    /// What could not be read, and why.
    pub problems: Vec<String>,
}

impl Activity {
    /// Reads each of `pulls`. It leaves out those of a host without a token, where one inbox would
    /// use up the requests of an hour.
    pub fn read_all(forges: &Arc<Forges>, pulls: &[PullSummary]) -> Vec<(PullId, Self)> {
        let mut activities = Vec::new();
        for group in pulls.chunks(PARALLEL_READS) {
            std::thread::scope(|scope| {
                let mut reads = Vec::new();
                for pull in group {
                    reads.push((pull, scope.spawn(|| Self::read(forges, pull))));
                }
                for (pull, read) in reads {
                    match read.join() {
                        Ok(Some(activity)) => activities.push((pull.id.clone(), activity)),
                        Ok(None) => {}
                        Err(panic) => std::panic::resume_unwind(panic),
                    }
                }
            });
        }
        activities
    }

    fn read(forges: &Arc<Forges>, summary: &PullSummary) -> Option<Self> {
        if !forges.has_token(&summary.id.project) {
            return None;
        }
        let listed =
            Pull::without_details(summary.clone(), String::new(), String::new(), String::new());
        let mut reader = ConversationReader::new(Arc::clone(forges), listed);
        let pull = reader.read(false)?;
        let waiting = pull
            .threads
            .iter()
            .filter(|thread| pull.awaits_answer(thread));
        Some(Self {
            ci: pull.check_state(),
            replies: waiting.count() + pull.conversation.unanswered_mentions(),
            size: pull.size,
            is_mine: pull.is_mine,
            problems: pull.conversation.problems.clone(),
        })
    }
}
