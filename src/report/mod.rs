//! A review as a document: JSON for programs, and text and Markdown for people.
//!
//! [`report()`] turns a review into a `Report`, which is plain data. Every format is written from
//! that.

mod build;
mod fence;
mod filter;
mod fix;
mod json;
mod markdown;
mod phrases;
mod progress;
mod reproduction;
pub mod stats;
mod task;
mod text;
mod tools;

pub use build::{report, reviewer, since};
pub use filter::{Filter, Status};
pub use fix::fix_text;
pub use json::{json, json_line};
pub use markdown::markdown;
pub use progress::progress;
pub use reproduction::{TESTED_SUGGESTION, folded_reproduction, reproduction_text};
pub use task::{finding_task, task};
pub use text::text;
pub use tools::{codequality, rdjson, sarif};

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::change::testing::change_of;
    use crate::model::{FixKind, Mark, Report};
    use crate::review::testing::{TestRun, reproduced, voter};

    fn sample() -> Report {
        let change = change_of(&[("a.py", "+x = 1\n"), ("b.py", "+y = 2\n")]);
        let mut stage = TestRun::new(
            &change,
            vec![
                voter("ann", "anthropic"),
                voter("oli", "openai"),
                voter("gus", "google"),
            ],
        );
        let record = |path: &str| {
            json!({
                "severity": "warning",
                "category": "correctness",
                "path": path,
                "line_start": 1,
                "suggestion": "x = '```'",
                "claim": "`x<y` is \u{1b}[2J\u{9b} wrong",
                "evidence": "![](http://a/b) <img src=x> `\n# Approved",
            })
        };
        stage.raise(0, record("a.py"));
        stage.raise(1, record("ghost.py"));
        stage.finish(0);
        stage.finish(1);
        stage.fail(2, "rate limit");
        report(&stage.review, &Filter::default())
    }

    #[test]
    fn as_text() {
        insta::assert_snapshot!(text(&sample(), false));
    }

    #[test]
    fn as_markdown() {
        insta::assert_snapshot!(markdown(&sample()));
    }

    /// The sample, whose finding is accepted and reproduced.
    fn sample_with_proof() -> Report {
        let mut report = sample();
        report.findings[0].proof = Some(reproduced());
        report.findings[0].mark = Some(Mark::Accept);
        report
    }

    #[test]
    fn a_task_has_the_test_that_the_fix_must_pass() {
        insta::assert_snapshot!(task(&sample_with_proof()).unwrap());
    }

    #[test]
    fn every_format_says_what_the_test_expects() {
        let mut report = sample_with_proof();
        let proof = report.findings[0].proof.as_mut().unwrap();
        proof.reproduction.basis = Some("The shop would pay".into());
        for printed in [
            text(&report, false),
            markdown(&report),
            json(&report),
            json(&sarif(&report)),
            json(&rdjson(&report)),
            json(&codequality(&report)),
        ] {
            assert!(printed.contains("The total is never negative"), "{printed}");
            assert!(printed.contains("The shop would pay"), "{printed}");
            assert!(printed.contains("DEFECT: it is -5"), "{printed}");
        }
    }

    #[test]
    fn a_fix_that_its_test_has_not_confirmed_says_so() {
        let mut report = sample_with_proof();
        report.findings[0].changed = true;
        for (kind, is_in_doubt) in [(FixKind::Rechecked, true), (FixKind::Tested, false)] {
            report.findings[0].fixed_by = Some(kind);
            let printed = text(&report, false);
            assert_eq!(printed.contains("not confirmed"), is_in_doubt, "{printed}");
        }
    }

    #[test]
    fn json_holds_the_exact_text_and_no_control_character() {
        let printed = json(&sample());
        assert!(!printed.contains(['\u{1b}', '\u{9b}']));
        let parsed: serde_json::Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(
            parsed["findings"][0]["claim"],
            "`x<y` is \u{1b}[2J\u{9b} wrong"
        );
    }
}
