//! The prompt of a fix. An agent remembers nothing between rounds, so each prompt is complete, and
//! what has come of the last round is at its end.

use super::PromptInput;
use super::diff::{DIFF_LEGEND, file_heading, numbered_diff, one_line_path};
use super::fence::fenced;
use super::summary::change_description;
use crate::model::{FindingId, Place};

const MAX_DESCRIPTION_TOKENS: u64 = 1_500;
const MAX_CONVENTION_BYTES: usize = 12_000;

/// One accepted finding, as the fixer gets it.
#[derive(Clone)]
pub struct FixPoint {
    pub id: FindingId,
    /// What reviewers have written about it.
    pub report: String,
    /// Its reproduction, with what that printed.
    pub reproduction: Option<String>,
    /// What the user has written about it.
    pub notes: Vec<String>,
}

/// Something that is wrong with the patch so far.
#[derive(Clone)]
pub struct FixProblem {
    pub finding: Option<FindingId>,
    /// A sentence of our own.
    pub summary: String,
    /// What a program or a model has written about it.
    pub detail: String,
}

/// What a fixer is told beside the change.
#[derive(Clone, Default)]
pub struct FixBrief {
    pub points: Vec<FixPoint>,
    pub comments: Vec<(Place, String)>,
    /// The diff that earlier rounds have left in the copy.
    pub patch_so_far: String,
    pub problems: Vec<FixProblem>,
}

pub fn compose_fix(instructions: &str, input: &PromptInput, brief: &FixBrief) -> String {
    let tokens = input.context_tokens.min(MAX_DESCRIPTION_TOKENS);
    let mut description = change_description(input.change, input.context, tokens);
    description += "\n\nIts files:";
    let files = input.change.reviewable_files();
    for file in files.take(super::MAX_LISTED_FILES) {
        description += &format!("\n{}", file_heading(file));
    }
    let mut prompt = format!("{instructions}\n# The change\n\n{}", fenced(&description));
    prompt += &conventions(input);
    prompt += &format!("\n# The hunks that the findings are on\n\n{DIFF_LEGEND}\n\n");
    prompt += &fenced(&numbered_diff(input));

    for point in &brief.points {
        prompt += &format!("\n# Finding {}\n\n{}", point.id, fenced(&point.report));
        if let Some(reproduction) = &point.reproduction {
            prompt += "\nIts reproduction, which is not in your copy, and must come to pass:\n\n";
            prompt += &fenced(reproduction.trim_end());
        }
        // A person's words are instructions, so they stay outside any fence.
        for note in &point.notes {
            prompt += &format!("\nThe person who accepted it says: {note}\n");
        }
    }
    for (place, text) in &brief.comments {
        let place = one_line_path(&place.to_string());
        prompt += &format!("\n# The person's comment at {place}\n\n{text}\n");
    }

    if !brief.patch_so_far.is_empty() {
        prompt += "\n# The patch so far\n\nYour copy has these edits already, so its lines may \
                   differ from those above. Keep what works, and change or take back the rest.\n\n";
        prompt += &fenced(brief.patch_so_far.trim_end());
    }
    if !brief.problems.is_empty() {
        prompt += "\n# What is still wrong\n";
    }
    for problem in &brief.problems {
        prompt += &format!("\n{}\n", problem.summary);
        if !problem.detail.is_empty() {
            prompt += &format!("\n{}", fenced(problem.detail.trim_end()));
        }
    }
    prompt
}

/// The repository's own rules for code. The copy lacks the files that most agents read them from.
fn conventions(input: &PromptInput) -> String {
    let mut text = String::new();
    for item in input.context.items.iter().filter(|item| item.is_convention) {
        let applies = match &item.hunks {
            Some(hunks) => hunks.iter().any(|hunk| input.hunks.contains(hunk)),
            None => true,
        };
        if applies && text.len() + item.text.len() <= MAX_CONVENTION_BYTES {
            text += &format!("{}\n\n", item.text);
        }
    }
    if text.is_empty() {
        return text;
    }
    format!(
        "\n# The project's conventions\n\nWrite your code in keeping with these.\n\n{}",
        fenced(text.trim_end())
    )
}
