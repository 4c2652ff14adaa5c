//! The part of a posted finding that shows its reproduction, folded.

use super::rules::PostingRules;
use crate::forge::markdown::{escape_line, is_quick_action};
use crate::model::{ExecutionResult, Proof};
use crate::report::{TESTED_SUGGESTION, folded_reproduction};

const MAX_BYTES: usize = 12_000;
const QUICK_ACTION_NOTE: &str = "<sub>In the test and its output, a backslash was put before each \
    line that GitLab would run as a command.</sub>";
/// What is kept free for the notes around the reproduction.
const NOTE_BYTES: usize = 300;

/// The paragraphs for `proof`, in at most `room` bytes. `has_suggestion` says whether they follow
/// the suggestion that was tested.
pub(super) fn paragraphs(
    proof: &Proof,
    has_suggestion: bool,
    rules: &PostingRules,
    room: usize,
) -> Vec<String> {
    if room < NOTE_BYTES {
        return Vec::new();
    }
    let mut paragraphs = Vec::new();
    let mut posted = proof.clone();
    if has_suggestion && proof.is_suggestion_tested() {
        paragraphs.push(TESTED_SUGGESTION.to_owned());
    } else {
        posted.suggestion = None;
    }
    // A failed build or import tells more about this machine than about the change.
    if let Some(base) = &mut posted.base
        && base.result == ExecutionResult::Error
    {
        base.output.clear();
    }

    let folded = folded_reproduction(&posted, escape_line, MAX_BYTES.min(room - NOTE_BYTES));
    let has_quick_action = rules.has_quick_actions && folded.lines().any(is_quick_action);
    paragraphs.push(folded);
    if has_quick_action {
        paragraphs.push(QUICK_ACTION_NOTE.to_owned());
    }
    paragraphs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

    use super::*;
    use crate::forge::posting::own_text::as_posted;
    use crate::review::testing::{execution, reproduced};

    const PIECES: &[&str] = &[
        "@all",
        "`",
        "```",
        "\n",
        "\r",
        " ",
        "</details>",
        "<img src=x>",
        "/merge",
        "~~~",
        "\x1b",
        "[a](http://a.test)",
        ".suggestion",
        "a",
    ];

    const GITLAB: PostingRules = PostingRules {
        has_quick_actions: true,
        has_range_comments: false,
        suggestion_tag: |_| String::new(),
        max_suggestion_lines_above: 0,
        summary_shows_verdict: false,
        can_author_give_verdict: true,
    };

    /// A proof that has `text` wherever a model or a program has a say.
    fn proof_with(text: &str) -> Proof {
        let mut proof = reproduced();
        proof.detail = Some(text.into());
        proof.reproduction.expects = Some(text.into());
        proof.reproduction.basis = Some(text.into());
        proof.reproduction.files = [(format!("a{text:.60}"), text.to_owned())].into();
        proof.reproduction.command = vec![text.into()];
        proof.head = Some(execution(ExecutionResult::Defect, text));
        proof
    }

    fn posted(proof: &Proof, room: usize) -> String {
        as_posted(
            &paragraphs(proof, true, &GITLAB, room).join("\n\n"),
            &GITLAB,
        )
    }

    #[test]
    fn a_huge_reproduction_is_shortened_and_stays_folded() {
        let text = posted(&proof_with(&"é``\n".repeat(50_000)), 30_000);

        assert!(text.len() <= MAX_BYTES + NOTE_BYTES, "{}", text.len());
        assert!(text.ends_with("</details>"), "{text}");
    }

    #[test]
    fn a_suggestion_that_is_not_posted_is_not_called_tested() {
        let text = paragraphs(&reproduced(), false, &GITLAB, 30_000).concat();

        assert!(!text.contains("suggestion"), "{text}");
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(500))]

        #[test]
        fn a_test_and_its_output_stay_text(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..10)
        ) {
            let text = posted(&proof_with(&pieces.concat()), 30_000);

            prop_assert!(!text.lines().any(is_quick_action) && !text.contains('\x1b'));
            let mut html = String::new();
            let mut is_in_code = false;
            for event in Parser::new_ext(&text, Options::all()) {
                match event {
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(tag))) => {
                        prop_assert!(matches!(&*tag, "" | "sh"), "{text}");
                        is_in_code = true;
                    }
                    Event::End(TagEnd::CodeBlock) => is_in_code = false,
                    Event::Text(prose) if !is_in_code => {
                        prop_assert!(!prose.contains('@') && !prose.contains("://"), "{text}");
                    }
                    Event::Html(tags) | Event::InlineHtml(tags) => html += &tags,
                    _ => {}
                }
            }
            prop_assert_eq!(html.matches("</details>").count(), 1, "{}", text);
            prop_assert!(!html.contains("<img"), "{text}");
        }
    }
}
