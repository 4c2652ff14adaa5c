//! A review in the user's own words, and what its readers see.

use regex::Regex;

use crate::support::forge::{Fault, Forge, Kind, Response, on_both_forges};
use crate::support::output::{assert_contains, assert_lacks};
use crate::support::terminal::Terminal;
use crate::support::world::{negative_total_finding, print_record};

fn one_finding() -> String {
    print_record(&negative_total_finding()) + "cover"
}

fn open_reviewed(forge: &Forge) -> Terminal {
    let terminal = Terminal::open(&forge.world, "7");
    terminal.wait_for_text("✓ ann");
    terminal
}

/// A posted text without its hidden last line.
fn visible(body: &str) -> &str {
    let (text, _) = body.rsplit_once("<!--").unwrap();
    text.trim_end()
}

#[test]
fn a_summary_from_the_editor_is_posted_without_the_report_and_the_next_starts_empty() {
    on_both_forges(&one_finding(), |forge| {
        let editor = r#"printf 'Nearly there.\n' >> "$1""#;
        forge.world.install("my-editor", editor);
        forge.world.set_env("EDITOR", "my-editor");
        let mut terminal = open_reviewed(forge);

        terminal.press(":submit\r");
        terminal.wait_for_text("Your summary is empty");
        terminal.press("eThanks!\x07");
        terminal.wait_for_text("Nearly there.");
        terminal.press("\x13j \rcomment\r");
        terminal.wait_for_text("Posted the summary");

        let (comments, summaries) = forge.posted();
        assert!(comments.is_empty(), "{comments:?}");
        assert_eq!(visible(&summaries[0].body), "Thanks!\nNearly there.");
        terminal.press(":submit\r");
        terminal.wait_for_text("Your summary is empty");

        // A later report must not take the place of the user's words.
        forge.world.json("post", 0);
        let summaries = forge.summaries();
        assert_eq!(visible(&summaries[0].body), "Thanks!\nNearly there.");
        assert_contains(&summaries[1].body, "Automated review");
    });
}

#[test]
fn a_suggestion_and_a_comment_on_a_file_arrive_once_although_a_response_is_lost() {
    on_both_forges("cover", |forge| {
        let mut terminal = open_reviewed(forge);
        terminal.press(":files shop/cart.py\rcSplit this file.\x13");
        terminal.wait_for_text("on the whole file");
        terminal.press("]jvjjm or 0\x13");
        terminal.wait_for_text("lines 1-2");

        let (request, tag) = match forge.kind {
            Kind::GitHub => (
                "POST /api/v3/repos/acme/shop/pulls/7/comments",
                "suggestion",
            ),
            Kind::GitLab => (
                "POST /api/v4/projects/5/merge_requests/7/disc",
                "suggestion:-1+0",
            ),
        };
        forge.stage_fault(request, Fault::After(Response::lost()));
        terminal.press(":submit\r\rcomment\r");
        terminal.wait_for_text("Posted 1 line comment, 1 file comment and the summary");

        let [on_file, on_lines] = &forge.line_comments()[..] else {
            panic!("{:?}", forge.posted());
        };
        assert_eq!(visible(&on_file.body), "Split this file.");
        assert_eq!((on_file.path.as_str(), on_file.new), ("shop/cart.py", None));
        let code = "def total(amount, discount):\n    return amount - discount or 0";
        assert_contains(&on_lines.body, &format!("```{tag}\n{code}\n```"));
        assert_eq!(on_lines.new, Some(2));
    });
}

#[test]
fn what_is_posted_names_no_reviewer_and_none_of_our_terms() {
    let jargon = r"(?i)\b(ann|seats?|famil(y|ies)|panel\w*|hunks?|holes?|voters?|swisscheese)\b";
    let jargon = Regex::new(jargon).unwrap();
    for script in [
        one_finding(),
        "cover".into(),
        "echo Broken >&2; exit 1".into(),
    ] {
        let forge = Forge::new(Kind::GitHub, &script);
        forge.world.run("review 7");
        let run = forge.world.latest_report()["run"].clone();

        forge.world.json("post", 0);

        let (comments, summaries) = forge.posted();
        assert_eq!(summaries.len(), 1);
        for note in comments.iter().chain(&summaries) {
            let text = visible(&note.body);
            assert!(!jargon.is_match(text), "{text}");
            assert_lacks(text, run.as_str().unwrap());
            assert_lacks(text, "Broken");
        }
    }
}

#[test]
fn a_pull_request_that_no_reviewer_has_read_gets_my_words_and_no_report() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let thread = forge.start_thread("owner", "Why is this safe?");
    let mut terminal = Terminal::open(&forge.world, "7 --no-review");
    terminal.wait_for_text("» owner");
    terminal.press("tcIt is checked above\x13");
    terminal.wait_for_text("a draft until :submit");

    terminal.press(":submit\r");
    terminal.wait_for_text("Your summary is empty");
    terminal.press("\rapprove\r");

    terminal.wait_for_text("Posted 1 reply and your verdict (approve)");
    assert_eq!(forge.replies_to(thread), ["It is checked above"]);
    assert_eq!(visible(&forge.summaries()[0].body), "");
    assert!(forge.is_approved(7));
}
