//! Other review bots' line comments, read as findings. They state severity and category in prose,
//! if at all.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::model::{Change, Seat, Thread};
use crate::review::Review;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Finding records, by the name of the bot. Those on lines that are not in `change` are left out.
pub fn findings_of_bots(change: &Change) -> BTreeMap<String, Vec<Value>> {
    let is_in_change = |thread: &Thread| {
        let hunks = change
            .files
            .iter()
            .filter(|file| file.path == thread.place.path)
            .flat_map(|file| file.text_hunks());
        hunks.into_iter().any(|hunk| {
            hunk.range(thread.place.side)
                .contains(&thread.place.line_end)
        })
    };
    let mut findings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for thread in change
        .info
        .pull
        .iter()
        .flat_map(|pull| &pull.threads)
        .filter(|thread| thread.joins && is_in_change(thread))
    {
        let Some(post) = thread.posts.first() else {
            continue;
        };
        let name = post
            .author
            .name
            .trim_end_matches("[bot]")
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let mut record = record(&post.text);
        // On GitLab such a suggestion replaces one line, whatever range its comment is on.
        if thread.place.line_start < thread.place.line_end && post.text.contains("```suggestion:") {
            record["suggestion"] = Value::Null;
        }
        record
            .as_object_mut()
            .into_iter()
            .zip(json!(thread.place).as_object())
            .for_each(|(record, place)| record.extend(place.clone()));
        findings
            .entry(name.chars().take(40).collect::<String>().to_lowercase())
            .or_default()
            .push(record);
    }
    findings
}

/// How many of the bots' comments among `threads` are no finding of `review`, mostly because they
/// came after it.
pub fn uncounted(review: &Review, threads: &[Thread]) -> usize {
    let is_of_bot = |name| review.roster.seat(name).is_some_and(Seat::is_bot);
    let sources = || review.findings.all().flat_map(|finding| &finding.sources);
    let is_counted = |thread: &Thread| {
        sources().any(|source| {
            is_of_bot(&source.origin.reviewer)
                && source.said.place.distance(&thread.place) == Some(0)
        })
    };
    threads
        .iter()
        .filter(|thread| thread.joins && !is_counted(thread))
        .count()
}

fn record(text: &str) -> Value {
    static SUGGESTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?ms)^```suggestion(?::-0\+0)?[ \t]*\n(.*?)\n```[ \t]*$"));
    static EXTRAS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?s)<!--.*?-->|<details>.*</details>|```.*?```|</?(?:sub|sup|b|p|br|a|img)\b[^>]*>|\*\*",
        )
    });
    static IMAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"!\[([^\]]*)\]\([^)]*\)"));
    /// What bots put before their words: `_⚠️ Potential issue_ | _🔴 Critical_`, `![high](…)`,
    /// `[nitpick]`, `nit:`.
    static LABELS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:[\s|]*(?:_[^_\n]+_|\[[^\]\n]{1,20}\]|(?:nit|nitpick|critical|minor|question)\s*:))+",
        )
    });
    static SECURITY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)security|vulnerab|injection|\bxss\b|\bcsrf\b|\bssrf\b|traversal")
    });
    let text = text.replace('\r', "");
    let plain = IMAGE
        .replace_all(&EXTRAS.replace_all(&text, ""), "[$1]")
        .into_owned();
    let (labels, words) = plain.split_at(LABELS.find(&plain).map_or(0, |found| found.end()));
    let has = |names: &[&str]| {
        labels
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| names.contains(&word))
    };
    let severity = match () {
        () if has(&["critical", "p0"]) => "critical",
        () if has(&["nit", "nitpick", "trivial", "minor", "low", "p3"]) => "nit",
        () if has(&["question"]) => "question",
        () => "warning",
    };
    let words = Some(words.trim())
        .filter(|words| !words.is_empty())
        .unwrap_or("It suggests a change to these lines");
    let end = words
        .find('\n')
        .into_iter()
        .chain(words.find(". ").map(|stop| stop + 1))
        .min()
        .unwrap_or(words.len());
    json!({
        "type": "finding", "severity": severity, "category": if SECURITY.is_match(&plain) { "security" } else { "correctness" },
        "claim": words[..end].trim(), "evidence": words[end..].trim(),
        "suggestion": SUGGESTION.captures(&text).map(|found| found[1].to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_claim_and_suggestion_are_told_apart() {
        let read = |text| {
            ["severity", "category", "claim", "evidence", "suggestion"]
                .map(|field| record(text)[field].as_str().unwrap_or("-").to_owned())
                .join("|")
        };
        let folded = "_⚠️ Potential issue_ | _🔴 Critical_\n\n**SQL injection.**\n\nBind it.\n<details>\n```suggestion\nx\n```\n</details><!-- a -->";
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
