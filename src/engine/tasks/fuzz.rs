//! The rules that the fuzzer checks on a `reproduction` record.

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

use super::prove::{read_command, read_files, sentence};
use crate::model::{Proof, Reproduction};
use crate::{proof, report};

const MAX_COMMENT_BYTES: usize = 600;

/// Panics unless `text` is either refused, or read as a test that is safe to write and to post.
pub fn check_reproduction_record(text: &str) {
    let Ok(record) = serde_json::from_str::<Value>(text) else {
        return;
    };
    let Ok(files) = read_files(&record["files"]) else {
        return;
    };
    let Ok(command) = read_command(&record["command"]) else {
        return;
    };
    let reproduction = Reproduction {
        expects: sentence(&record["expects"]),
        files,
        command,
        ..Reproduction::missing("ann".into())
    };
    assert!(reproduction.can_run());
    proof::check_new_files(&reproduction);

    let expected_blocks = reproduction.files.len() + 1;
    let proof = Proof::inconclusive(reproduction, "");
    let comment = report::folded_reproduction(&proof, |_| "Text".into(), MAX_COMMENT_BYTES);
    assert!(comment.len() <= MAX_COMMENT_BYTES);
    if comment.starts_with("<details>") {
        let blocks = Parser::new(&comment);
        let blocks = blocks.filter(|event| matches!(event, Event::Start(Tag::CodeBlock(_))));
        assert_eq!(blocks.count(), expected_blocks, "a file leaves its block");
    }
}
