//! The prompt that asks a reviewer about the text of its answer that was not a JSON record.
//!
//! Most such text is a friendly sentence, so the question must be cheap: it has no diff, no context
//! and no persona. The call starts afresh, and so is told which lines were under review and which
//! findings have arrived.

use super::diff::one_line_path;
use super::fence::fenced;
use super::{MAX_LISTED_FILES, PromptInput, pack};
use crate::model::{Correction, FindingDetails, Side, one_line};

const INSTRUCTIONS: &str = include_str!("request.md");
const MAX_LISTED_FINDINGS: usize = 50;
const MAX_CLAIM_CHARS: usize = 200;

/// Builds the whole follow-up prompt, for when nothing else needs correcting. `recorded` lists the
/// findings that need not be written again.
pub fn compose_follow_up(input: &PromptInput, recorded: &[FindingDetails]) -> String {
    let mut prompt = INSTRUCTIONS.to_owned();
    prompt += &pack::severity_section(input.pack);

    let categories = pack::known_categories(input.pack).join(", ");
    prompt += &format!("\n`category` is one of: {categories}.\n");

    prompt += "\n# The lines under review\n\n";
    prompt += &fenced(&lines_under_review(input));

    if !recorded.is_empty() {
        let mut list = String::new();
        for finding in recorded.iter().take(MAX_LISTED_FINDINGS) {
            let claim = one_line(&finding.claim, MAX_CLAIM_CHARS);
            list += &format!("{} at {}: {claim}\n", finding.severity, finding.place);
        }
        prompt += "\n# Recorded already\n\n";
        prompt += &fenced(list.trim_end());
    }

    for text in input
        .corrections
        .iter()
        .filter_map(Correction::unparsed_text)
    {
        prompt += "\n# The text\n\n";
        prompt += &fenced(text);
    }
    prompt
}

/// Builds the same question as a section of a correction prompt, which already has the diff.
pub fn section(text: &str) -> String {
    format!(
        "\n# Leftover text\n\nThis text of your answer was no record. Write a finding for each \
         defect that it tells of and does not withdraw. Always end your reply with \
         {{\"type\":\"nothing-more\"}}.\n\n{}",
        fenced(text)
    )
}

/// Each file of the task, with the new line numbers of its hunks.
fn lines_under_review(input: &PromptInput) -> String {
    let mut files: Vec<String> = Vec::new();
    let mut last_path = None;
    for (file, hunk) in input.hunks() {
        if last_path != Some(&file.path) {
            files.push(one_line_path(&file.path));
            last_path = Some(&file.path);
        }
        let range = hunk.range(Side::New);
        if let Some(line) = files.last_mut()
            && !range.is_empty()
        {
            *line += &format!(" {}-{}", range.start, range.end - 1);
        }
    }
    if files.len() > MAX_LISTED_FILES {
        let more = files.len() - MAX_LISTED_FILES;
        files.truncate(MAX_LISTED_FILES);
        files.push(format!("and {more} more"));
    }
    files.join("\n")
}
