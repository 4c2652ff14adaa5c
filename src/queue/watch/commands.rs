//! Obeys the commands that people with write access give in comments, each once.

use super::{Watcher, admission};
use crate::forge::{Command, GivenCommand};
use crate::model::{PullId, UserError};
use crate::store::{CommandState, Duty, Job, JobState, ReviewRequest, Store};

impl Watcher<'_> {
    /// With `is_head_in_doubt`, a stranger may have pushed after the commands were written.
    pub(super) fn obey_commands(
        &self,
        store: &mut Store,
        id: &PullId,
        commands: &[GivenCommand],
        is_head_in_doubt: bool,
    ) -> Result<(), UserError> {
        for given in commands {
            if !matches!(store.command_state(id, &given.comment)?, CommandState::New) {
                continue;
            }
            let GivenCommand {
                comment,
                by,
                command,
            } = given;
            if !self.forges.can_write(&id.project, by)? {
                // It gets no answer, or anyone could make the server write.
                tracing::info!(pull = %id, login = by.name, %command, "refused a command from someone without write access");
                store.end_command(id, comment)?;
                continue;
            }
            let Some(job) = store.job(id)? else { continue };
            let is_too_late =
                is_head_in_doubt && matches!(command, Command::Review | Command::Full);
            let answer = if is_too_late {
                format!(
                    "A push may have come after it. To have {:.10} reviewed, say it again.",
                    job.head
                )
            } else {
                answer_to(*command, &job, store.is_paused()?)
            };
            let answer = if self.duty >= Duty::Post {
                Some(answer.as_str())
            } else {
                None
            };
            store.obey_command(id, comment, answer, |job| {
                if !is_too_late {
                    obey(*command, job);
                }
            })?;
            // Someone else may have written over it.
            store.forget_status(&id.project, &job.head, None)?;
            tracing::info!(pull = %id, login = by.name, %command, "obeyed a command");
            (self.say)(&format!("{id}: {} has asked for `{command}`", by.name));
        }
        Ok(())
    }

    pub(super) fn answer_commands(
        &self,
        store: &mut Store,
        id: &PullId,
        commands: &[GivenCommand],
    ) -> Result<(), UserError> {
        for given in commands {
            if let CommandState::Unanswered(answer) = store.command_state(id, &given.comment)? {
                self.forges.answer_command(id, given, &answer)?;
                store.end_command(id, &given.comment)?;
            }
        }
        Ok(())
    }
}

fn obey(command: Command, job: &mut Job) {
    match command {
        Command::Review => admission::grant(job, ReviewRequest::Review),
        Command::Full => admission::grant(job, ReviewRequest::Full),
        Command::Pause => job.set_ignored(true),
        Command::Resume => job.set_ignored(false),
    }
}

/// `job` is as it was before the command.
fn answer_to(command: Command, job: &Job, is_queue_paused: bool) -> String {
    let head = &job.head;
    let when = if is_queue_paused {
        " once the server's queue is resumed"
    } else {
        ""
    };
    match command {
        Command::Review if job.state == JobState::Done => {
            format!(
                "{head:.10} has been reviewed already. To have all of it read again, comment `@swisscheese full`."
            )
        }
        Command::Review => format!("{head:.10} will be reviewed{when}."),
        Command::Full => format!("Every hunk of {head:.10} will be read afresh{when}."),
        Command::Pause => {
            "Pushes to this pull request are not reviewed until `@swisscheese resume`.".into()
        }
        Command::Resume => format!("Pushes to this pull request are reviewed again{when}."),
    }
}
