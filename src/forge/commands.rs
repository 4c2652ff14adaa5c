//! Commands that people write in comments, such as `@swisscheese review`, and our answers to them.

use super::markdown::code_span;
use super::marker::Marker;
use super::{Forges, Result, is_same_account};
use crate::model::{Account, PullId, words};

const MENTION: &str = "@swisscheese";
/// Starts the hidden last line of an answer, which names the comment that it answers. This differs
/// from a [`Marker`], which would make the answer count as a summary.
const ANSWER_PREFIX: &str = "<!-- swisscheese-answer ";

words!(Command {
    Review,
    Full,
    Pause,
    Resume
});

/// A command that someone has written in a comment.
#[derive(Debug)]
pub struct CommentCommand {
    /// The id of the comment that contains the command.
    pub comment: String,
    pub by: Account,
    pub command: Command,
}

impl Forges {
    /// Returns the commands that the token's account has not answered yet, oldest first. This does
    /// not check whether their authors may give commands.
    pub fn unanswered_commands(&self, id: &PullId) -> Result<Vec<CommentCommand>> {
        let connection = self.connect(&id.project)?;
        if !connection.has_token() {
            // Without a token the forge does not say who may give a command.
            return Ok(Vec::new());
        }
        let mut commands: Vec<CommentCommand> = Vec::new();
        let mut answered = Vec::new();
        for comment in connection.forge.comments(id)? {
            if let Some(comment_id) = answered_comment_id(&comment.text) {
                if is_same_account(connection.viewer()?, &comment.author.name) {
                    answered.push(comment_id.to_owned());
                }
            } else if let Some(command) = parse_command(&comment.text) {
                commands.push(CommentCommand {
                    comment: comment.id,
                    by: comment.author,
                    command,
                });
            }
        }
        commands.retain(|command| !answered.contains(&command.comment));
        Ok(commands)
    }

    /// Replies to a command with `message`, which says what happens next. The message is not
    /// escaped, so it must be our own text and never a user's.
    pub fn answer_command(
        &self,
        id: &PullId,
        request: &CommentCommand,
        message: &str,
    ) -> Result<()> {
        let text = format!(
            "Got `{}` from {}. {message}\n\n{ANSWER_PREFIX}{} -->",
            request.command,
            code_span(&request.by.name),
            request.comment
        );
        self.connect(&id.project)?.forge.add_comment(id, &text)
    }
}

/// If `text` is one of our answers, returns the id of the comment that it answers.
fn answered_comment_id(text: &str) -> Option<&str> {
    let last_line = text.trim_end().lines().last()?;
    last_line.strip_prefix(ANSWER_PREFIX)?.strip_suffix(" -->")
}

/// Returns the first command in a comment. A command must start a line, and is ignored inside a
/// quote, inside code, or in a finding that we posted.
fn parse_command(text: &str) -> Option<Command> {
    if Marker::parse(text).is_some() {
        return None;
    }
    let mut is_in_code = false;
    for line in text.lines() {
        if line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~") {
            is_in_code = !is_in_code;
        }
        // Skip code: both fenced blocks and lines that are indented by four spaces or a tab.
        if is_in_code || line.starts_with("    ") || line.starts_with('\t') {
            continue;
        }
        // Ignore trailing punctuation, so that "@swisscheese, review!" is a command.
        let mut words = line
            .split_whitespace()
            .map(|word| word.trim_end_matches(['.', ',', ':', '!']));
        if let Some(first) = words.next()
            && first.eq_ignore_ascii_case(MENTION)
            && let Some(second) = words.next()
            && let Ok(command) = second.parse()
        {
            return Some(command);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_begins_a_line_in_any_letter_case() {
        assert_eq!(parse_command("@swisscheese review"), Some(Command::Review));
        assert_eq!(
            parse_command("Thanks!\r\n\r\n@Swisscheese: Full, please"),
            Some(Command::Full)
        );
        assert_eq!(
            parse_command(" @swisscheese\u{a0}pause."),
            Some(Command::Pause)
        );
    }

    #[test]
    fn talk_about_a_command_is_none() {
        for text in [
            "> @swisscheese review",
            "`@swisscheese review`",
            "```\n@swisscheese review\n```",
            "    @swisscheese review",
            "Write @swisscheese review to start it",
            "@swisscheese reviews are slow",
            "@swisscheese-fan review",
        ] {
            assert_eq!(parse_command(text), None, "{text}");
        }
        assert_eq!(
            parse_command(&Marker::default().append_to("@swisscheese full", false)),
            None
        );
    }
}
