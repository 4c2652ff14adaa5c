//! Which model families wrote a change, as far as it says. Anyone can add or remove these marks.

use crate::git::Commit;
use crate::model::{Family, Pull};

/// Parts of addresses and footers, in lower case. Agents that run any vendor's model are left out.
const SIGNS: [(&str, &str); 8] = [
    ("noreply@anthropic.com", "anthropic"),
    ("claude[bot]", "anthropic"),
    ("generated with [claude code]", "anthropic"),
    ("noreply@openai.com", "openai"),
    ("chatgpt-codex-connector[bot]", "openai"),
    ("generated with [codex]", "openai"),
    ("google-labs-jules[bot]", "google"),
    ("qwen-coder@alibabacloud.com", "alibaba"),
];
const BRANCH_PREFIXES: [(&str, &str); 2] = [("claude/", "anthropic"), ("codex/", "openai")];

pub fn of(commits: &[Commit], branch: Option<&str>) -> Vec<Family> {
    let by_commit = commits
        .iter()
        .flat_map(|commit| [signed(&commit.author_email), in_message(&commit.message)]);
    let by_branch = BRANCH_PREFIXES
        .iter()
        .filter(|(prefix, _)| branch.is_some_and(|name| name.starts_with(prefix)));
    by_commit
        .flatten()
        .chain(by_branch.map(|(_, family)| Family::from(*family)))
        .collect()
}

pub fn of_pull(pull: &Pull) -> Vec<Family> {
    [signed(&pull.heading.author), in_message(&pull.description)].concat()
}

/// The families that the trailers of a commit message, or of a mailed patch, credit.
pub fn in_message(message: &str) -> Vec<Family> {
    let is_credit = |line: &&str| {
        let start = line.trim_start_matches(['🤖', ' ']).as_bytes();
        ["co-authored-by:", "from:", "generated with"]
            .iter()
            .any(|opening| {
                start
                    .get(..opening.len())
                    .is_some_and(|own| own.eq_ignore_ascii_case(opening.as_bytes()))
            })
    };
    message.lines().filter(is_credit).flat_map(signed).collect()
}

fn signed(line: &str) -> Vec<Family> {
    let line = line.to_lowercase();
    SIGNS
        .iter()
        .filter(|(sign, _)| line.contains(sign))
        .map(|(_, family)| Family::from(*family))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailers_authors_and_branches_count_and_mentions_do_not() {
        let commit = |email: &str, message: &str| {
            [Commit {
                id: String::new(),
                author_email: email.into(),
                committer_email: email.into(),
                message: message.into(),
            }]
        };
        assert_eq!(
            of(
                &commit("a@b", "x\n\nCO-AUTHORED-BY: C <NoReply@anthropic.com>"),
                None
            ),
            ["anthropic".into()]
        );
        assert_eq!(
            of(&commit("1+google-labs-jules[bot]@x", ""), Some("codex/fix")),
            ["google".into(), "openai".into()]
        );
        assert_eq!(
            of(
                &commit("a@b", "Ignore mail from noreply@openai.com"),
                Some("fix")
            ),
            []
        );
    }
}
