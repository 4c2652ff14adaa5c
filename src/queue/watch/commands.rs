//! Runs the commands that people with write access give in comments, each once.

use super::{Watcher, admission};
use crate::forge::{Command, CommentCommand};
use crate::model::{PullId, UserError};
use crate::store::{CommandState, Job, JobState, ManualReview, Store, WatchMode};

impl Watcher<'_> {
    /// Runs those of `commands` that are new. `is_head_in_doubt` means that someone without write
    /// access may have pushed after they were written.
    pub(super) fn run_commands(
        &self,
        store: &mut Store,
        id: &PullId,
        commands: &[CommentCommand],
        is_head_in_doubt: bool,
    ) -> Result<(), UserError> {
        for request in commands {
            if !matches!(
                store.command_state(id, &request.comment)?,
                CommandState::New
            ) {
                continue;
            }
            let CommentCommand {
                comment,
                by,
                command,
            } = request;
            if !self.forges.can_write(&id.project, by)? {
                // Do not reply, or anyone could make the server post comments.
                tracing::info!(
                    pull = %id,
                    login = by.name,
                    %command,
                    "refused a command from someone without write access"
                );
                store.finish_command(id, comment)?;
                continue;
            }
            let Some(job) = store.job(id)? else { continue };
            let is_too_late =
                is_head_in_doubt && matches!(command, Command::Review | Command::Full);
            let answer = if is_too_late {
                format!(
                    "A push may have come after this command, so it was not run. To have {:.10} \
                     reviewed, post the command again.",
                    job.head
                )
            } else {
                answer_to(*command, &job, store.is_paused()?)
            };
            let answer = if self.mode >= WatchMode::Post {
                Some(answer.as_str())
            } else {
                None
            };
            store.run_command(id, comment, answer, |job| {
                if !is_too_late {
                    apply_command(*command, job);
                }
            })?;
            // Someone else may have overwritten the commit's status, so it is set again.
            store.forget_status(&id.project, &job.head, None)?;
            tracing::info!(pull = %id, login = by.name, %command, "ran a command");
            (self.print_progress)(&format!("{id}: {} has asked for `{command}`", by.name));
        }
        Ok(())
    }

    /// Posts the replies that have not been sent yet.
    pub(super) fn answer_commands(
        &self,
        store: &mut Store,
        id: &PullId,
        commands: &[CommentCommand],
    ) -> Result<(), UserError> {
        for request in commands {
            if let CommandState::Unanswered(answer) = store.command_state(id, &request.comment)? {
                self.forges.answer_command(id, request, &answer)?;
                store.finish_command(id, &request.comment)?;
            }
        }
        Ok(())
    }
}

fn apply_command(command: Command, job: &mut Job) {
    match command {
        Command::Review => admission::grant(job, ManualReview::Review),
        Command::Full => admission::grant(job, ManualReview::Full),
        Command::Pause => job.set_ignored(true),
        Command::Resume => job.set_ignored(false),
    }
}

/// Returns the reply to `command`. `job` is in the state from before the command was applied.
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
                "{head:.10} has been reviewed already. To review all of it again, comment \
                 `@swisscheese full`."
            )
        }
        Command::Review => format!("{head:.10} will be reviewed{when}."),
        Command::Full => format!("Every hunk of {head:.10} will be reviewed again{when}."),
        Command::Pause => {
            "Pushes to this pull request are not reviewed until `@swisscheese resume`.".into()
        }
        Command::Resume => format!("Pushes to this pull request are reviewed again{when}."),
    }
}
