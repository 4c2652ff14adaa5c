//! What the prompt of a summary says about a change, beside its diff: what its author says that it
//! does, and which files are in which chapter. Both are bounded, however large the change is.

use std::collections::HashSet;

use super::PromptInput;
use super::batch::BYTES_PER_TOKEN;
use super::diff::file_heading;
use super::fence::fenced;
use crate::model::{Change, Context, ContextItem, FileDiff, Layer, one_line};

const MAX_DESCRIPTION_TOKENS: u64 = 4_000;
const MAX_FILES_PER_CHAPTER: usize = 40;
const MAX_HEADING_CHARS: usize = 200;

/// The title, the pull request's text, the spec and the commit messages, as far as they fit.
pub fn change_description(change: &Change, context: &Context, context_tokens: u64) -> String {
    // The state of CI is no part of the description, and changes by the minute.
    let is_description =
        |item: &&ContextItem| item.layer == Layer::Intent && item.topic != ContextItem::CI_TOPIC;
    let items: Vec<&ContextItem> = context.items.iter().filter(is_description).collect();

    let mut room = context_tokens.min(MAX_DESCRIPTION_TOKENS) as usize * BYTES_PER_TOKEN;
    let mut text = format!("Title: {}", one_line(&change.info.title, 200));
    let mut topic = "";
    for (position, item) in items.iter().enumerate() {
        if room == 0 {
            text += "\n(The rest is left out.)";
            break;
        }
        if item.topic != topic {
            topic = &item.topic;
            text += &format!("\n\n{topic}");
        }
        // A long spec leaves some room for what follows it.
        let is_last = position + 1 == items.len();
        let share = if is_last { room } else { room - room / 3 };
        let end = item.text.floor_char_boundary(share);
        text += &format!("\n{}", &item.text[..end]);
        if end < item.text.len() {
            text += " (cut short)";
        }
        room = room.saturating_sub(end + topic.len());
    }
    text
}

/// The sections on the description and on the chapters. Each chapter is a title with its files.
pub fn summary_sections(input: &PromptInput, chapters: &[(&str, Vec<&FileDiff>)]) -> String {
    let shown: HashSet<_> = input.hunks.iter().collect();
    let mut lines = Vec::new();
    let mut hunk_count = 0;
    for (title, files) in chapters {
        hunk_count += files.iter().map(|file| file.hunks.len()).sum::<usize>();
        lines.push((*title).to_owned());
        for file in files.iter().take(MAX_FILES_PER_CHAPTER) {
            let heading = one_line(&file_heading(file), MAX_HEADING_CHARS);
            let is_whole = file.hunks.iter().all(|hunk| shown.contains(&hunk.id));
            let note = if is_whole { "" } else { ", not all shown" };
            let (added, removed) = (file.added, file.removed);
            lines.push(format!("  {heading} +{added} -{removed}{note}"));
        }
        if files.len() > MAX_FILES_PER_CHAPTER {
            let more = files.len() - MAX_FILES_PER_CHAPTER;
            lines.push(format!("  and {more} more"));
        }
    }

    let description = change_description(input.change, input.context, input.context_tokens);
    let mut text = format!(
        "# The description\n\n{}\n# The chapters\n\n{}",
        fenced(&description),
        fenced(&lines.join("\n"))
    );
    if hunk_count > shown.len() {
        let left_out = hunk_count - shown.len();
        text += &format!(
            "\n{left_out} of {hunk_count} hunks are left out of the diff. Say that you saw only \
             a part.\n"
        );
    }
    if input.change.reviewable_files().count() < input.change.files.len() {
        text += "\nThe change has further files, such as lock files, that no model is shown.\n";
    }
    text
}
