//! What a reviewer is asked about the text of its answer that was no record.
//!
//! Most such text is a friendly sentence, so the question must be cheap: it has no diff, no context
//! and no persona. The call starts afresh, and so is told which lines were under review and which
//! findings have arrived.

use std::fmt::Write;

use super::{Brief, MOST_LISTED_FILES, fenced, seat};
use crate::model::{Correction, Observation, Side, one_line};

const FOLLOW_UP: &str = include_str!("follow_up.md");
const MAX_LISTED_FINDINGS: usize = 50;
const MAX_CLAIM_CHARS: usize = 200;

/// The whole prompt, when nothing else needs correcting. `recorded` are the findings that need not
/// be written again.
pub fn compose_follow_up(brief: &Brief, recorded: &[Observation]) -> String {
    let mut prompt = format!("{FOLLOW_UP}{}", seat::ladder(brief.pack));
    let _ = writeln!(
        prompt,
        "\n`category` is one of: {}.",
        seat::known_categories(brief.pack).join(", ")
    );
    let _ = write!(
        prompt,
        "\n# The lines under review\n\n{}",
        fenced(&lines_under_review(brief))
    );
    if !recorded.is_empty() {
        let mut list = String::new();
        for finding in recorded.iter().take(MAX_LISTED_FINDINGS) {
            let claim = one_line(&finding.claim, MAX_CLAIM_CHARS);
            let _ = writeln!(list, "{} at {}: {claim}", finding.severity, finding.place);
        }
        let _ = write!(
            prompt,
            "\n# Recorded already\n\n{}",
            fenced(list.trim_end())
        );
    }
    for text in brief.corrections.iter().filter_map(Correction::leftover) {
        let _ = write!(prompt, "\n# The text\n\n{}", fenced(text));
    }
    prompt
}

/// The same question, as a part of a correction that has the diff anyway.
pub fn section(text: &str) -> String {
    format!(
        "# Leftover text\n\nThis text of your answer was no record. Write a finding for each defect that it tells of \
         and does not withdraw. Always end your reply with {{\"type\":\"nothing-more\"}}.\n\n{}\n",
        fenced(text)
    )
}

/// Each file of the task, with the new line numbers of its hunks.
fn lines_under_review(brief: &Brief) -> String {
    let mut files: Vec<String> = Vec::new();
    let mut last_path = None;
    for (file, hunk) in brief.hunks() {
        if last_path.replace(&file.path) != Some(&file.path) {
            files.push(file.path.replace('\n', "\\n"));
        }
        let range = hunk.range(Side::New);
        if let Some(line) = files.last_mut()
            && !range.is_empty()
        {
            let _ = write!(line, " {}-{}", range.start, range.end - 1);
        }
    }
    if files.len() > MOST_LISTED_FILES {
        let more = files.split_off(MOST_LISTED_FILES).len();
        files.push(format!("and {more} more"));
    }
    files.join("\n")
}
