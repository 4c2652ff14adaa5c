//! Commands that people write in comments, such as `@swisscheese review`, and our answers to them.

use super::markup::{Marker, code};
use super::{Forges, Result, is_same_account};
use crate::model::{Account, PullId, words};

const MENTION: &str = "@swisscheese";
/// The hidden last line of an answer names the comment that it answers. It is no [`Marker`], which
/// would make the answer a summary.
const ANSWER_PREFIX: &str = "<!-- swisscheese-answer ";

words!(Command {
    Review,
    Full,
    Pause,
    Resume
});

pub(super) struct Comment {
    /// Unique within the pull request.
    pub id: String,
    pub author: Account,
    pub text: String,
}

#[derive(Debug)]
pub struct GivenCommand {
    /// The id of the comment that holds it.
    pub comment: String,
    pub by: Account,
    pub command: Command,
}

impl Forges {
    /// The commands that the token's account has not answered, oldest first. Their authors' rights
    /// are not checked.
    pub fn unanswered_commands(&self, id: &PullId) -> Result<Vec<GivenCommand>> {
        let connection = self.connect(&id.project)?;
        if connection.host.token.is_none() {
            // Without a token the forge does not say who may give one.
            return Ok(Vec::new());
        }
        let mut commands: Vec<GivenCommand> = Vec::new();
        let mut answered = Vec::new();
        for comment in connection.forge.comments(id)? {
            if let Some(asked_in) = answered_comment(&comment.text) {
                if is_same_account(connection.viewer()?, &comment.author.name) {
                    answered.push(asked_in.to_owned());
                }
            } else if let Some(command) = command_in(&comment.text) {
                commands.push(GivenCommand {
                    comment: comment.id,
                    by: comment.author,
                    command,
                });
            }
        }
        commands.retain(|given| !answered.contains(&given.comment));
        Ok(commands)
    }

    /// `words` are the program's own, and say what happens now.
    pub fn answer_command(&self, id: &PullId, given: &GivenCommand, words: &str) -> Result<()> {
        let GivenCommand {
            comment,
            by,
            command,
        } = given;
        let text = format!(
            "Got `{command}` from {}. {words}\n\n{ANSWER_PREFIX}{comment} -->",
            code(&by.name)
        );
        self.connect(&id.project)?.forge.add_comment(id, &text)
    }
}

fn answered_comment(text: &str) -> Option<&str> {
    text.trim_end()
        .lines()
        .last()?
        .strip_prefix(ANSWER_PREFIX)?
        .strip_suffix(" -->")
}

/// A command begins a line. One that is quoted, in code, or in a finding that we have posted is
/// none.
fn command_in(text: &str) -> Option<Command> {
    if Marker::of(text).is_some() {
        return None;
    }
    let mut is_in_code = false;
    for line in text.lines() {
        if line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~") {
            is_in_code = !is_in_code;
        }
        if is_in_code || line.starts_with("    ") || line.starts_with('\t') {
            continue;
        }
        let mut words = line
            .split_whitespace()
            .map(|word| word.trim_end_matches(['.', ',', ':', '!']));
        if words
            .next()
            .is_some_and(|first| first.eq_ignore_ascii_case(MENTION))
            && let Some(Ok(command)) = words.next().map(str::parse)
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
        assert_eq!(command_in("@swisscheese review"), Some(Command::Review));
        assert_eq!(
            command_in("Thanks!\r\n\r\n@Swisscheese: Full, please"),
            Some(Command::Full)
        );
        assert_eq!(
            command_in(" @swisscheese\u{a0}pause."),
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
            assert_eq!(command_in(text), None, "{text}");
        }
        assert_eq!(
            command_in(&Marker::default().seal("@swisscheese full", false)),
            None
        );
    }
}
