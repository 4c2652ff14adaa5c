//! Turns the replies and reactions on our posted findings into marks.
//!
//! Anyone can comment on a public pull request, so only people with write access count.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::forge::api::Forge;
use crate::forge::{ForgeError, Result, is_same_account};
use crate::model::{Account, Mark, Post, Pull, TeamMark, one_line};

/// How many characters of a reply are kept as the reason for its mark.
const MAX_REPLY_LENGTH: usize = 300;

/// Reads the answers on one pull request, and asks only once for each person's permission.
pub struct AnswerReader<'a> {
    forge: &'a dyn Forge,
    pull: &'a Pull,
    /// Whether to ignore answers in which the pull request's author rejects a finding.
    is_gate: bool,
    /// The permissions that have been looked up so far, by account id.
    permissions: HashMap<u64, WriteAccess>,
}

#[derive(Clone, Copy, PartialEq)]
enum WriteAccess {
    Granted,
    Denied,
    /// The token is not allowed to ask.
    Unknown,
}

/// A reply or a reaction that gives a mark.
struct Answer {
    author: Account,
    mark: Mark,
    created_at: i64,
    /// The text of the reply. None for a reaction.
    reply: Option<String>,
}

impl<'a> AnswerReader<'a> {
    pub fn new(forge: &'a dyn Forge, pull: &'a Pull, is_gate: bool) -> Self {
        Self {
            forge,
            pull,
            is_gate,
            permissions: HashMap::new(),
        }
    }

    /// The latest answer to the first of `posts` from someone with write access.
    pub fn latest_answer(&mut self, posts: &[Post]) -> Result<Option<TeamMark>> {
        let mut answers = self.all_answers(posts)?;
        answers.retain(|answer| !answer.author.is_bot);
        if self.is_gate {
            // The author's own dismissal would not count, and must not hide a teammate's answer.
            let author = &self.pull.summary.author;
            answers.retain(|answer| {
                answer.mark.is_acceptance() || !is_same_account(&answer.author.name, author)
            });
        }
        answers.sort_by_key(|answer| answer.created_at);

        for answer in answers.into_iter().rev() {
            if self.write_access(&answer.author)? == WriteAccess::Granted {
                return Ok(Some(TeamMark {
                    mark: answer.mark,
                    author: answer.author.name,
                    at: answer.created_at,
                    reply: answer.reply,
                }));
            }
        }
        Ok(None)
    }

    /// Whether every permission lookup succeeded. If not, an answer that counts may have been
    /// skipped.
    pub fn knows_all_permissions(&self) -> bool {
        self.permissions
            .values()
            .all(|access| *access != WriteAccess::Unknown)
    }

    fn all_answers(&self, posts: &[Post]) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        let Some((first, replies)) = posts.split_first() else {
            return Ok(answers);
        };
        if first.may_have_reactions {
            for reaction in self.forge.reactions(self.pull, first)? {
                answers.push(Answer {
                    author: reaction.author,
                    mark: reaction.mark,
                    created_at: reaction.created_at,
                    reply: None,
                });
            }
        }
        for reply in replies {
            if !reply.is_edited_by_another
                && let Some(mark) = parse_mark(&reply.text)
            {
                answers.push(Answer {
                    author: reply.author.clone(),
                    mark,
                    created_at: reply.at,
                    reply: Some(one_line(&reply.text, MAX_REPLY_LENGTH)),
                });
            }
        }
        Ok(answers)
    }

    fn write_access(&mut self, account: &Account) -> Result<WriteAccess> {
        if let Some(access) = self.permissions.get(&account.id) {
            return Ok(*access);
        }
        let access = match self.forge.can_write(&self.pull.summary.id.project, account) {
            Ok(true) => WriteAccess::Granted,
            Ok(false) | Err(ForgeError::NotFound { .. }) => WriteAccess::Denied,
            Err(error @ ForgeError::Refused { status: 403, .. }) => {
                tracing::debug!(login = account.name, %error, "cannot read who may write");
                WriteAccess::Unknown
            }
            Err(error) => return Err(error),
        };
        self.permissions.insert(account.id, access);
        Ok(access)
    }
}

/// Returns the mark that a reply starts with. The phrase must stand alone: "False positive, it is
/// checked above" gives a mark, but "False positive rates are high" does not.
fn parse_mark(reply: &str) -> Option<Mark> {
    static MARK_AT_START: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?i)^[\s*_]*(?:",
            r"(?<false_positive>false[ -]positive)",
            r"|(?<dismiss>dismiss(?:ed)?|won['’]?t ?fix)",
            r"|accept(?:ed)?|agreed|good catch",
            r")[*_]*[ \t]*(?:$|[\n.,:;!—–]|- )",
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    let captures = MARK_AT_START.captures(reply)?;
    if captures.name("false_positive").is_some() {
        Some(Mark::FalsePositive)
    } else if captures.name("dismiss").is_some() {
        Some(Mark::Dismiss)
    } else {
        Some(Mark::Accept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_gives_a_mark_only_if_it_opens_with_one() {
        assert_eq!(
            parse_mark("False positive: it is checked"),
            Some(Mark::FalsePositive)
        );
        assert_eq!(parse_mark("**won't fix**"), Some(Mark::Dismiss));
        assert_eq!(parse_mark("Good catch!"), Some(Mark::Accept));
        for reply in [
            "False positive? No",
            "Not a false positive",
            "> dismiss",
            "Dismiss button is hidden",
        ] {
            assert_eq!(parse_mark(reply), None, "{reply}");
        }
    }
}
