//! Reads the line comments of other review bots as findings.
//!
//! Bots state a severity and a category in prose, if at all, so both are guessed from the text.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::model::{Change, Place, Post, Thread};
use crate::review::Review;

const MAX_REVIEWER_NAME_LENGTH: usize = 40;

/// Matches a fenced `suggestion` block, and captures the code in it.
static SUGGESTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?ms)^```suggestion(?::-0\+0)?[ \t]*\n(.*?)\n```[ \t]*$"));
/// Hidden and folded text, code blocks and formatting.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?s)<!--.*?-->|<details>.*</details>|```.*?```",
        r"|</?(?:sub|sup|b|p|br|a|img)\b[^>]*>|\*\*",
    ))
});
static IMAGE: LazyLock<Regex> = LazyLock::new(|| regex(r"!\[([^\]]*)\]\([^)]*\)"));
/// What bots put before their text: `_⚠️ Potential issue_ | _🔴 Critical_`, `![high](…)`,
/// `[nitpick]` or `nit:`.
static LABELS: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)^(?:[\s|]*(?:_[^_\n]+_|\[[^\]\n]{1,20}\]",
        r"|(?:nit|nitpick|critical|minor|question)\s*:))+",
    ))
});
static SECURITY_WORDS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)security|vulnerab|injection|\bxss\b|\bcsrf\b|\bssrf\b|traversal"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Converts the bots' comments to finding records in the reviewers' format, grouped by bot.
/// Comments on lines outside `change` are skipped.
pub fn bot_findings(change: &Change) -> BTreeMap<String, Vec<Value>> {
    let mut findings: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    let Some(pull) = &change.info.pull else {
        return findings;
    };
    for thread in &pull.threads {
        let place = match change
            .files
            .iter()
            .rfind(|file| file.path == thread.place.path)
        {
            Some(file) => file.place_in_hunks(&thread.place),
            None => continue,
        };
        if thread.is_bot_finding
            && is_in_change(&place, change)
            && let Some(comment) = thread.posts.first()
        {
            let record = finding_record(comment, &place);
            findings
                .entry(reviewer_name(&comment.author.name))
                .or_default()
                .push(record);
        }
    }
    findings
}

/// How many of the bots' comments among `threads` are not findings of `review`, mostly because they
/// came after it.
pub fn uncounted_bot_comments(review: &Review, threads: &[Thread]) -> usize {
    threads
        .iter()
        .filter(|thread| thread.is_bot_finding && !has_bot_finding_at(review, &thread.place))
        .count()
}

/// Whether a bot's comment at `place` has become a finding of `review`.
pub fn has_bot_finding_at(review: &Review, place: &Place) -> bool {
    review
        .findings
        .all()
        .flat_map(|finding| &finding.sources)
        .any(|source| {
            let reviewer = review.panel.panelist(&source.origin.reviewer);
            reviewer.is_some_and(|reviewer| reviewer.is_bot())
                && review.place_in_file(&source.details.place).distance(place) == Some(0)
        })
}

fn is_in_change(place: &Place, change: &Change) -> bool {
    change
        .files
        .iter()
        .filter(|file| file.path == place.path)
        .flat_map(|file| file.text_hunks())
        .any(|hunk| hunk.range(place.side).contains(&place.line_end))
}

/// Turns a bot's account name into a valid reviewer name: `My.Bot[bot]` becomes `my-bot`.
fn reviewer_name(account: &str) -> String {
    account
        .trim_end_matches("[bot]")
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '_' {
                c.to_ascii_lowercase()
            } else {
                '-'
            }
        })
        .take(MAX_REVIEWER_NAME_LENGTH)
        .collect()
}

fn finding_record(comment: &Post, place: &Place) -> Value {
    let mut record = parse_comment(&comment.text);
    // GitLab's `suggestion:-0+0` replaces one line even if the comment is on a range, so it does
    // not match the finding's lines.
    if place.line_start < place.line_end && comment.text.contains("```suggestion:") {
        record["suggestion"] = Value::Null;
    }
    if let Value::Object(place_fields) = json!(place) {
        for (name, value) in place_fields {
            record[name] = value;
        }
    }
    record
}

/// Parses a bot's comment into a finding record that has no place yet.
fn parse_comment(text: &str) -> Value {
    let text = text.replace('\r', "");
    let without_markup = MARKUP.replace_all(&text, "");
    let plain = IMAGE.replace_all(&without_markup, "[$1]");

    let labels_end = LABELS.find(&plain).map_or(0, |labels| labels.end());
    let (labels, body) = plain.split_at(labels_end);
    let body = match body.trim() {
        "" => "It suggests a change to these lines",
        body => body,
    };
    let (claim, evidence) = split_first_sentence(body);
    let category = if SECURITY_WORDS.is_match(&plain) {
        "security"
    } else {
        "correctness"
    };
    let suggestion = SUGGESTION
        .captures(&text)
        .map(|captures| captures[1].to_owned());

    json!({
        "type": "finding",
        "severity": severity(labels),
        "category": category,
        "claim": claim.trim(),
        "evidence": evidence.trim(),
        "suggestion": suggestion,
    })
}

/// Maps a bot's labels to a severity: `[P0]` is critical, `nit:` a nit, and no label a warning.
fn severity(labels: &str) -> &'static str {
    let labels = labels.to_lowercase();
    let has_any = |names: &[&str]| {
        labels
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| names.contains(&word))
    };
    if has_any(&["critical", "p0"]) {
        "critical"
    } else if has_any(&["nit", "nitpick", "trivial", "minor", "low", "p3"]) {
        "nit"
    } else if has_any(&["question"]) {
        "question"
    } else {
        "warning"
    }
}

/// Splits `text` after its first sentence, which ends at a full stop or a line break.
fn split_first_sentence(text: &str) -> (&str, &str) {
    let line_end = text.find('\n').unwrap_or(text.len());
    let sentence_end = text.find(". ").map_or(text.len(), |stop| stop + 1);
    text.split_at(line_end.min(sentence_end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_claim_and_suggestion_are_told_apart() {
        let read = |text| {
            ["severity", "category", "claim", "evidence", "suggestion"]
                .map(|field| {
                    parse_comment(text)[field]
                        .as_str()
                        .unwrap_or("-")
                        .to_owned()
                })
                .join("|")
        };
        let folded = concat!(
            "_⚠️ Potential issue_ | _🔴 Critical_\n\n**SQL injection.**\n\nBind it.\n",
            "<details>\n```suggestion\nx\n```\n</details><!-- a -->"
        );
        assert_eq!(read(folded), "critical|security|SQL injection.|Bind it.|x");
        assert_eq!(
            read("[nitpick] Rename it. It is unclear."),
            "nit|correctness|Rename it.|It is unclear.|-"
        );
        assert_eq!(
            read("![high](https://example.test/a.svg)\n\nA minor slip leaks the file"),
            "warning|correctness|A minor slip leaks the file||-"
        );
        assert_eq!(
            read("_Buffer overflow_ It is cut"),
            "warning|correctness|It is cut||-"
        );
        assert_eq!(
            read("```suggestion\ny\n```"),
            "warning|correctness|It suggests a change to these lines||y"
        );
    }
}
