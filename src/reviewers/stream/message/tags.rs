//! The tags that models put around their reasoning, which some servers leave in the answer.

use std::sync::LazyLock;

use regex::Regex;

/// Pairs of special tokens, each as it opens and as it closes.
const TOKEN_PAIRS: [(&str, &str); 4] = [
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    (
        "<|channel|>analysis<|message|>",
        "<|channel|>final<|message|>",
    ),
    ("<|channel>thought", "<channel|>"),
];

/// What some of the same models put around the answer that follows.
const ANSWER_TOKENS: [&str; 7] = [
    "<answer>",
    "</answer>",
    "<|begin_of_solution|>",
    "<|end_of_solution|>",
    "<|START_RESPONSE|>",
    "<|END_RESPONSE|>",
    "<|return|>",
];

/// `<think>`, `</seed:think>`, `<|thinking|>`, `[THINK]`, `◁/think▷` and the like.
static NAMED_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xi-u)
        ^ (?: <\|? | \[ | (?u:◁) )
        (?<slash> /? )
        (?: [a-z]{1,12} : )?
        (?<name> think | thinking | thoughts? | reasoning | reflection | scratch_?pad
               | inner_monologue | analysis | reason )
        (?: \x20 [a-z_]{1,20} = "[a-z0-9_.\x20-]{0,40}" )*
        (?: \x20? \|?> | \] | (?u:▷) )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether models also put a part of their answer in the tag of this name.
pub fn may_hold_answer(name: &str) -> bool {
    matches!(name, "analysis" | "reason")
}

#[derive(Debug, PartialEq)]
pub enum Tag {
    /// Reasoning begins. Only a closing tag of the same name ends it.
    Opening(String),
    Closing(String),
    /// A tag around the answer, such as `<answer>`, which has no content of its own.
    Answer,
}

/// The tag that `text` starts with, and its length in bytes.
pub fn tag_at(text: &str) -> Option<(Tag, usize)> {
    let starts_with = |token: &str| {
        text.get(..token.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(token))
    };
    for (opening, closing) in TOKEN_PAIRS {
        if starts_with(opening) {
            return Some((Tag::Opening(opening.into()), opening.len()));
        }
        if starts_with(closing) {
            return Some((Tag::Closing(opening.into()), closing.len()));
        }
    }
    if let Some(token) = ANSWER_TOKENS.into_iter().find(|token| starts_with(token)) {
        return Some((Tag::Answer, token.len()));
    }
    let captures = NAMED_TAG.captures(text)?;
    let name = captures["name"].to_ascii_lowercase();
    let tag = if captures["slash"].is_empty() {
        Tag::Opening(name)
    } else {
        Tag::Closing(name)
    };
    Some((tag, captures[0].len()))
}
