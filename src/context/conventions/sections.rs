//! Picks from a long `AGENTS.md` or `CLAUDE.md` what bears on a review.
//!
//! These files are written for agents that work in the repository, so beside rules for the code
//! they hold tours of it, and instructions on releases and pull requests. The words that tell these
//! apart are English. A file in another language is kept whole, so that no rule of it is lost.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
use regex::Regex;

/// A file of up to this many bytes is kept whole.
const SHORT_FILE_SIZE: usize = 1_500;
/// English has one of its commonest words at least once in this many.
const WORDS_PER_COMMON_WORD: usize = 25;

static WORKFLOW_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(releases?|releasing|commits|commit messages?|git workflow)$|\brelease (process|notes)
        |\b(pull requests?|PRs?|tone|triaging|worktrees?|new branch)\b
        |^((development|dev|build|common|useful) )?commands$
        |^(setup|installation|getting started)$",
    )
});
static RULES_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(rules?|conventions?|guidelines?|style|invariants?|security|pitfalls?|gotchas?)\b")
});
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(must|never|always|should|shall|do not|don['’]t|may not|cannot|avoid|prefer)\b
        |\b(required|forbidden|banned|not allowed|ha(s|ve) to|needs? to)\b
        |^\W*(use|keep|add|put|name|no|only|every|all|ensure|make|write|preserve)\b",
    )
});

/// Compiles a pattern that ignores case, and may be written on several lines.
fn pattern(lines: &str) -> Regex {
    let joined: String = lines.lines().map(str::trim_start).collect();
    Regex::new(&format!("(?i){joined}")).expect("the pattern is valid")
}

/// The rules of one section, or the rest of it, below its heading.
#[derive(Debug, PartialEq)]
pub struct Excerpt {
    pub text: String,
    pub is_rules: bool,
}

impl Excerpt {
    pub fn whole(text: &str) -> Self {
        Self {
            text: text.into(),
            is_rules: true,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Rules,
    Workflow,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum BlockKind {
    Heading(HeadingLevel),
    Code,
    Text,
}

/// A heading, a paragraph, a listing, or one entry of a list.
struct Block {
    kind: BlockKind,
    bytes: Range<usize>,
}

pub fn excerpts(text: &str) -> Vec<Excerpt> {
    if text.len() <= SHORT_FILE_SIZE || !is_english(text) {
        return vec![Excerpt::whole(text)];
    }

    let blocks = blocks(text);
    let mut excerpts = Vec::new();
    // The headings that the present section is under.
    let mut open: Vec<(HeadingLevel, Subject)> = Vec::new();
    let sections = blocks.chunk_by(|_, next| !matches!(next.kind, BlockKind::Heading(_)));
    for (position, section) in sections.enumerate() {
        let mut heading = "";
        if let BlockKind::Heading(level) = section[0].kind {
            heading = text[section[0].bytes.clone()].trim();
            open.retain(|(outer, _)| *outer < level);
            // The title of the file says nothing of its parts.
            if position > 0 || level != HeadingLevel::H1 {
                let outer = open.last().map_or(Subject::Other, |(_, subject)| *subject);
                open.push((level, subject_of(heading).unwrap_or(outer)));
            }
        }
        let subject = open.last().map_or(Subject::Other, |(_, subject)| *subject);
        if subject != Subject::Workflow {
            excerpts.extend(split_section(text, heading, subject, section));
        }
    }
    excerpts
}

fn is_english(text: &str) -> bool {
    let words = || text.split_whitespace();
    let is_common = |word: &&str| ["the", "and", "to", "of", "for", "with", "is"].contains(word);
    words().filter(is_common).count() * WORDS_PER_COMMON_WORD >= words().count()
}

fn subject_of(heading: &str) -> Option<Subject> {
    let words = heading.trim_matches(|c: char| !c.is_alphanumeric());
    if RULES_HEADING.is_match(words) {
        Some(Subject::Rules)
    } else if WORKFLOW_HEADING.is_match(words) {
        Some(Subject::Workflow)
    } else {
        None
    }
}

fn split_section(text: &str, heading: &str, subject: Subject, blocks: &[Block]) -> Vec<Excerpt> {
    let mut rules = Vec::new();
    let mut others = Vec::new();
    for block in blocks {
        let own_text = text[block.bytes.clone()].trim_end();
        match block.kind {
            BlockKind::Heading(_) => {}
            _ if subject == Subject::Rules => rules.push(own_text),
            BlockKind::Text if is_rule(own_text) => rules.push(own_text),
            BlockKind::Text | BlockKind::Code => others.push(own_text),
        }
    }

    let mut excerpts = Vec::new();
    for (texts, is_rules) in [(rules, true), (others, false)] {
        if !texts.is_empty() {
            let text = format!("{heading}\n{}", texts.join("\n")).trim().to_owned();
            excerpts.push(Excerpt { text, is_rules });
        }
    }
    excerpts
}

fn is_rule(text: &str) -> bool {
    let mut outside_listings = text.split("```").step_by(2);
    outside_listings.any(|prose| RULE.is_match(prose))
}

/// The outermost blocks of a document. What a colon announces stays with the text before it.
fn blocks(text: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for (event, bytes) in Parser::new(text).into_offset_iter() {
        let Event::Start(tag) = event else {
            continue;
        };
        if let Some(last) = blocks.last_mut() {
            if bytes.start < last.bytes.end {
                continue;
            }
            let last_text = text[last.bytes.clone()].trim_end().trim_end_matches('*');
            let is_announced = last.kind == BlockKind::Text && last_text.ends_with(':');
            if is_announced && matches!(tag, Tag::List(_) | Tag::CodeBlock(_)) {
                last.bytes.end = bytes.end;
                continue;
            }
        }
        let kind = match tag {
            Tag::List(_) => continue,
            Tag::Heading { level, .. } => BlockKind::Heading(level),
            Tag::CodeBlock(_) => BlockKind::Code,
            _ => BlockKind::Text,
        };
        blocks.push(Block { kind, bytes });
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The excerpts of `text` at the end of a long file.
    fn in_long_file(text: &str, is_rules: bool) -> Vec<String> {
        let tour = "The shop is one of the parts. ".repeat(60);
        let all = excerpts(&format!("# Guidelines\n\n{tour}\n\n{text}"));
        let wanted = all.into_iter().skip(1).filter(|it| it.is_rules == is_rules);
        wanted.map(|excerpt| excerpt.text).collect()
    }

    #[test]
    fn rules_are_told_from_descriptions_and_keep_their_heading() {
        let text = "## Money\n\n- It lives in `pay/`.\n- Never round twice.\n\n\
                    Avoid these:\n\n- floats\n- strings\n\n## Code style\n\nTabs.";
        assert_eq!(
            in_long_file(text, true),
            [
                "## Money\n- Never round twice.\nAvoid these:\n\n- floats\n- strings",
                "## Code style\nTabs."
            ]
        );
        assert_eq!(
            in_long_file(text, false),
            ["## Money\n- It lives in `pay/`."]
        );
    }

    #[test]
    fn sections_on_workflow_are_left_out_with_their_subsections() {
        let text = "## Cutting a release\n\n```sh\n# Rules\n```\n\n### Tags\n\nAlways sign.\n\n\
                    ## Command handlers\n\nThey must be idempotent.";
        assert_eq!(
            in_long_file(text, true),
            ["## Command handlers\nThey must be idempotent."]
        );
        assert!(in_long_file(text, false).is_empty());
    }

    #[test]
    fn a_short_file_and_one_in_another_language_are_kept_whole() {
        for text in [
            "## Releases\n\nOn Monday.",
            &"Preise sind ganze Cent.\n\n".repeat(90),
        ] {
            assert_eq!(excerpts(text), [Excerpt::whole(text)]);
        }
    }
}
