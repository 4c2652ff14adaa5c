//! Works out which model families wrote a change, from its trailers, addresses and branch name.
//!
//! This is only what the change says about itself. Anyone can add or remove these signatures.

use crate::git::Commit;
use crate::model::{Family, Pull};

/// Parts of addresses and footers, in lower case. Agents that run any vendor's model are left out.
const SIGNATURES: [(&str, &str); 8] = [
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

/// Returns the model families credited by the commits or their branch name.
pub fn of_commits(commits: &[Commit], branch: Option<&str>) -> Vec<Family> {
    let mut families = Vec::new();
    for commit in commits {
        families.extend(families_named_in(&commit.author_email));
        families.extend(in_message(&commit.message));
    }
    for (prefix, family) in BRANCH_PREFIXES {
        if branch.is_some_and(|name| name.starts_with(prefix)) {
            families.push(Family::from(family));
        }
    }
    families
}

pub fn of_pull(pull: &Pull) -> Vec<Family> {
    [
        families_named_in(&pull.summary.author),
        in_message(&pull.description),
    ]
    .concat()
}

/// The families that the trailers of a commit message, or of a mailed patch, credit.
pub fn in_message(message: &str) -> Vec<Family> {
    message
        .lines()
        .filter(|line| is_credit(line))
        .flat_map(families_named_in)
        .collect()
}

/// Whether a line names an author, and does not merely mention one.
fn is_credit(line: &str) -> bool {
    let line = line.trim_start_matches(['🤖', ' ']).as_bytes();
    ["co-authored-by:", "from:", "generated with"]
        .iter()
        .any(|prefix| {
            line.get(..prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
        })
}

fn families_named_in(line: &str) -> Vec<Family> {
    let line = line.to_lowercase();
    SIGNATURES
        .iter()
        .filter(|(signature, _)| line.contains(signature))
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
            of_commits(
                &commit("a@b", "x\n\nCO-AUTHORED-BY: C <NoReply@anthropic.com>"),
                None
            ),
            ["anthropic".into()]
        );
        assert_eq!(
            of_commits(&commit("1+google-labs-jules[bot]@x", ""), Some("codex/fix")),
            ["google".into(), "openai".into()]
        );
        assert_eq!(
            of_commits(
                &commit("a@b", "Ignore mail from noreply@openai.com"),
                Some("fix")
            ),
            []
        );
    }
}
