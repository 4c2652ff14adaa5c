//! Prepares Markdown that the user wrote. It is posted as written, but for its code blocks.
//!
//! A block tagged `suggestion` can be committed with one click, so it keeps that power only where
//! it would replace the right lines with the right code.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::rules::PostingRules;
use crate::forge::markdown::{code_block, escape_quick_actions};

const SUGGESTION: &str = "suggestion";

struct FencedBlock {
    /// The offset of the opening fence.
    start: usize,
    end: usize,
    tag: String,
    code: String,
}

/// The block in which the user writes what should replace `code`.
pub fn suggestion_block(code: &str) -> String {
    code_block(SUGGESTION, &format!("{code}\n"))
}

pub fn has_suggestion(text: &str) -> bool {
    let blocks = fenced_blocks(text);
    blocks.iter().any(|block| block.tag.starts_with(SUGGESTION))
}

/// Gives each suggestion in `text` the forge's `tag`, or makes plain code of it if there is no tag
/// or the forge would commit other code than was written.
pub fn with_suggestions_tagged(text: &str, tag: Option<&str>, rules: &PostingRules) -> String {
    let mut text = with_closed_fence(&text.replace('\r', ""));
    for block in fenced_blocks(&text).iter().rev() {
        if !block.tag.starts_with(SUGGESTION) {
            continue;
        }
        let new_tag = match tag {
            Some(_) if !rules.can_commit(&block.code) => "",
            Some(tag) if block.tag == SUGGESTION => tag,
            // The user has given the range themselves.
            Some(_) => continue,
            None => "",
        };
        let retagged = text[block.start..block.end].replacen(&block.tag, new_tag, 1);
        text.replace_range(block.start..block.end, &retagged);
    }
    text
}

/// The body of a reply. A suggestion in it is for the lines of the thread.
pub fn reply_body(text: &str, rules: &PostingRules) -> String {
    as_posted(
        &with_suggestions_tagged(text, Some(SUGGESTION), rules),
        rules,
    )
}

/// `text` as the forge gets it, without any hidden marker.
pub fn as_posted(text: &str, rules: &PostingRules) -> String {
    let text = text.replace('\r', "");
    if rules.has_quick_actions {
        escape_quick_actions(&text)
    } else {
        text
    }
}

/// Closes a code block that `text` leaves open, which would swallow whatever we add after it.
fn with_closed_fence(text: &str) -> String {
    let continued = format!("{text}\n\nmore");
    match fenced_blocks(&continued).last() {
        Some(block) if block.end == continued.len() => {
            let opening = text[block.start..].trim_start().chars();
            let fence: String = opening.take_while(|c| matches!(c, '`' | '~')).collect();
            format!("{text}\n{fence}")
        }
        _ => text.to_owned(),
    }
}

fn fenced_blocks(text: &str) -> Vec<FencedBlock> {
    let mut blocks = Vec::new();
    let mut open = None;
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(tag))) => {
                open = Some(FencedBlock {
                    start: range.start,
                    end: range.end,
                    tag: tag.to_string(),
                    code: String::new(),
                });
            }
            Event::Text(code) => {
                if let Some(block) = &mut open {
                    block.code += &code;
                }
            }
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::platform_for;
    use crate::model::ForgeKind;
    use crate::redact::PLACEHOLDER;

    fn on_gitlab(text: &str, tag: Option<&str>) -> String {
        with_suggestions_tagged(text, tag, platform_for(ForgeKind::Gitlab).posting_rules())
    }

    #[test]
    fn a_suggestion_gets_the_forges_tag_and_other_blocks_keep_theirs() {
        assert_eq!(
            on_gitlab(
                "A suggestion:\n```suggestion\na\n```\n```py\nb\n```",
                Some("suggestion:-1+0")
            ),
            "A suggestion:\n```suggestion:-1+0\na\n```\n```py\nb\n```"
        );
    }

    #[test]
    fn an_empty_suggestion_stays_empty_so_that_it_deletes_its_lines() {
        assert_eq!(on_gitlab("```suggestion\n```", Some("tag")), "```tag\n```");
    }

    #[test]
    fn a_suggestion_that_would_commit_other_code_becomes_plain_code() {
        for code in [PLACEHOLDER, "/usr/bin/env"] {
            let text = on_gitlab(&suggestion_block(code), Some("suggestion:-0+0"));
            assert_eq!(text, format!("```\n{code}\n```"));
        }
        assert_eq!(on_gitlab("```suggestion\na\n```", None), "```\na\n```");
    }

    #[test]
    fn a_block_that_was_left_open_is_closed() {
        assert_eq!(on_gitlab("See\n````py\na", None), "See\n````py\na\n````");
    }
}
