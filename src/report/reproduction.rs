//! A finding's reproduction in Markdown: what it expects, its files, its command and its results.
//!
//! A model wrote the test and the change's own code wrote the output, so both go only into code
//! blocks that they cannot close. Texts are shortened before they are fenced, so a size limit never
//! cuts through the markup.

use super::fence::{code_block, language_of};
use crate::model::{
    Execution, ExecutionResult, Proof, ProofOutcome, ReportFinding, one_line, printable,
};

const MAX_SENTENCE_LENGTH: usize = 400;
/// The limit for each run's output. Its end is kept, since that is where a test says what failed.
const MAX_OUTPUT_BYTES: usize = 2_000;
const LEFT_OUT: &str = "[…]";

/// Makes one line of a model's text safe for the place that the Markdown goes to.
type Escape = fn(&str) -> String;

/// The reproduction with its files in full, for an agent that is to fix the defect.
pub fn reproduction_text(proof: &Proof) -> String {
    let as_written: Escape = |text| printable(text).replace('\n', " ");
    let body = body(proof, as_written, usize::MAX);
    format!("{}.\n\n{body}", proof.headline())
}

/// The reproduction in a block that opens on a click. If it does not fit into `max_bytes`, its
/// files are shortened, and in the end only the headline is left.
pub fn folded_reproduction(proof: &Proof, escape: Escape, max_bytes: usize) -> String {
    let headline = proof.headline();
    let mut max_block_bytes = max_bytes;
    while max_block_bytes > LEFT_OUT.len() {
        let body = body(proof, escape, max_block_bytes);
        let text = format!("<details>\n<summary>{headline}</summary>\n\n{body}</details>");
        if text.len() <= max_bytes {
            return text;
        }
        max_block_bytes = max_block_bytes / 4 * 3;
    }
    format!("{headline}. The test is too long to show here.")
}

/// What was shown, in a few lines of plain text.
pub(super) fn summary_lines(proof: &Proof) -> Vec<String> {
    let mut lines = vec![format!("{}.", proof.headline())];
    lines.extend(sentences(proof));
    if let Some(line) = proof.head.as_ref().and_then(Execution::defect_line) {
        lines.push(one_line(line, MAX_SENTENCE_LENGTH));
    }
    lines
}

/// What the reproduction has shown about the finding's suggestion.
pub(super) fn suggestion_note(finding: &ReportFinding) -> Option<&'static str> {
    let proof = finding.proof.as_ref()?;
    if proof.is_suggestion_withdrawn() {
        Some("A suggestion was withdrawn, since the test still fails with it.")
    } else if proof.is_suggestion_tested() && finding.suggested_code().is_some() {
        Some(TESTED_SUGGESTION)
    } else {
        None
    }
}

pub const TESTED_SUGGESTION: &str = "This suggestion is tested: the test passes with it.";

/// What a reader must know to judge the outcome.
fn sentences(proof: &Proof) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some(detail) = &proof.detail {
        let label = if proof.outcome == ProofOutcome::Inconclusive {
            "Reason"
        } else {
            "Note"
        };
        sentences.push(format!(
            "{label}: {}",
            one_line(detail, MAX_SENTENCE_LENGTH)
        ));
    }
    if let Some(expects) = &proof.reproduction.expects {
        let expects = one_line(expects, MAX_SENTENCE_LENGTH);
        sentences.push(format!("The test expects: {expects}"));
    }
    if let Some(basis) = proof.basis_of_defect() {
        let basis = one_line(basis, MAX_SENTENCE_LENGTH);
        sentences.push(format!("Why, in its writer's view: {basis}"));
    }
    sentences
}

fn body(proof: &Proof, escape: Escape, max_block_bytes: usize) -> String {
    let reproduction = &proof.reproduction;
    let mut text = String::new();
    for sentence in sentences(proof) {
        text += &format!("{}\n\n", escape(&sentence));
    }
    for (path, code) in &reproduction.files {
        text += &format!("{}\n\n", escape(&format!("New file {path}:")));
        text += &code_block(language_of(path), &start_of(code, max_block_bytes));
    }
    if reproduction.can_run() {
        text += "Run from the root of the repository:\n\n";
        text += &code_block(
            "sh",
            &start_of(&reproduction.command_line(), max_block_bytes),
        );
    }
    for (label, execution) in proof.executions() {
        let mut sentence = format!("{label}, the test {}", execution.result.label());
        if let Some(detail) = &execution.detail {
            sentence += &format!(" ({})", one_line(detail, MAX_SENTENCE_LENGTH));
        }
        text += &format!("{}.\n\n", escape(&sentence));
        if execution.result != ExecutionResult::Passed && !execution.output.trim().is_empty() {
            let limit = max_block_bytes.min(MAX_OUTPUT_BYTES);
            text += &code_block("", &shortened_output(execution, limit));
        }
    }
    text
}

fn start_of(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(max_bytes)];
    format!("{start}\n{LEFT_OUT}")
}

/// The end of the output, after the line that names the defect if that came earlier.
fn shortened_output(execution: &Execution, max_bytes: usize) -> String {
    let output = execution.output.trim_end();
    if output.len() <= max_bytes {
        return output.to_owned();
    }
    let end = &output[output.ceil_char_boundary(output.len() - max_bytes)..];
    match execution.defect_line() {
        Some(line) if !end.contains(line) => {
            let line = one_line(line, MAX_SENTENCE_LENGTH);
            format!("{line}\n{LEFT_OUT}\n{end}")
        }
        _ => format!("{LEFT_OUT}\n{end}"),
    }
}
