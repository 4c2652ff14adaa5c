//! A finding's reproduction: a few lines for its card, and the test beside its results.

use crate::cockpit::actions::Action;
use crate::cockpit::render::{COLUMN_GAP, TextBuilder, markdown, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::{
    Execution, ExecutionResult, Finding, Proof, ProofOutcome, Reproduction, one_line,
};

/// The test's share of the width, where the results are beside it.
const TEST_PERCENT: usize = 60;
/// How many rows a result may take while it is above the test. The rest follows below the test.
const MAX_RESULT_ROWS: usize = 6;
/// Output after this many lines is counted, and not shown.
const MAX_OUTPUT_LINES: usize = 200;
const MAX_SENTENCE_LENGTH: usize = 600;

pub const TESTED_LABEL: &str = "✓ Tested: the finding's test passes with this.";

/// Whether the suggestion that is offered for `finding` has made its test pass.
pub fn has_tested_fix(model: &ViewModel, finding: &Finding) -> bool {
    let proof = finding.proof.as_ref();
    proof.is_some_and(|proof| proof.is_suggestion_tested())
        && model.review.best_suggestion(finding).is_some()
}

/// Follows the suggestion `code`, if that is the one with which the test has passed.
pub fn write_tested_label(out: &mut TextBuilder, model: &ViewModel, finding: &Finding, code: &str) {
    let offered = finding.offered_suggestion();
    if has_tested_fix(model, finding) && offered.is_some_and(|(_, offered)| offered == code) {
        out.indented(2, TESTED_LABEL, Role::Clear);
    }
}

/// What a reader must know besides the outcome, a sentence each.
pub fn remarks(finding: &Finding) -> Vec<(String, Role)> {
    let Some(proof) = &finding.proof else {
        return Vec::new();
    };
    let mut remarks = Vec::new();
    let is_inconclusive = proof.outcome == ProofOutcome::Inconclusive;
    if let Some(expects) = &proof.reproduction.expects
        && !is_inconclusive
    {
        let expects = one_line(expects, MAX_SENTENCE_LENGTH);
        remarks.push((format!("**The test expects:** {expects}"), Role::Text));
    }
    if let Some(basis) = proof.basis_of_defect() {
        let basis = one_line(basis, MAX_SENTENCE_LENGTH);
        remarks.push((format!("Why, in its writer's view: {basis}"), Role::Dim));
    }
    if let Some(detail) = &proof.detail {
        let label = if !proof.reproduction.can_run() {
            ""
        } else if is_inconclusive {
            "No result: "
        } else {
            "Note: "
        };
        let detail = one_line(detail, MAX_SENTENCE_LENGTH);
        remarks.push((format!("{label}{detail}"), Role::Dim));
    }
    if let Some(note) = finding.later_result() {
        remarks.push((note, Role::Text));
    }
    if proof.is_suggestion_withdrawn() {
        let text = "Its suggestion was withdrawn: the test still fails with it.";
        remarks.push((text.into(), Role::Warning));
    }
    remarks
}

/// The outcome, for the finding in full.
pub fn write_summary(out: &mut TextBuilder, model: &ViewModel, finding: &Finding) {
    let Some(proof) = &finding.proof else {
        return;
    };
    out.blank_line();
    write_outcome(out, finding, proof);
    if let Some(line) = proof.head.as_ref().and_then(Execution::defect_line) {
        out.indented(2, &one_line(line, MAX_SENTENCE_LENGTH), Role::Critical);
    }
    if proof.reproduction.can_run() {
        let key = model.keymap.label(Action::Prove);
        out.indented(2, &format!("{key} shows the test."), Role::Dim);
    }
}

pub fn write_outcome(out: &mut TextBuilder, finding: &Finding, proof: &Proof) {
    if finding.is_proof_from_earlier_revision {
        out.text("On an earlier revision:", Role::Dim);
    }
    let (sign, role) = signs::proof(proof.outcome.into());
    let headline = format!("{}.", proof.headline());
    out.item(out.span(format!("{sign} "), role), &headline, role);
    for (text, role) in remarks(finding) {
        out.sentence("  ".into(), &text, role);
    }
}

/// The test on the left, and its results under each other on the right.
pub fn write_side_by_side(out: &mut TextBuilder, proof: &Proof) {
    let mut test = out.column(out.width * TEST_PERCENT / 100);
    write_test(&mut test, &proof.reproduction);
    let mut results = out.column(out.width.saturating_sub(test.width + COLUMN_GAP));
    for (label, execution) in proof.executions() {
        results.blank_line();
        write_execution(&mut results, label, execution);
    }
    out.columns(vec![test, results]);
}

/// The results beside each other, and the test below them at full width.
pub fn write_stacked(out: &mut TextBuilder, proof: &Proof) {
    let executions = proof.executions();
    let count = executions.len().max(1);
    let width = out.width.saturating_sub(COLUMN_GAP * (count - 1)) / count;
    let mut columns = Vec::new();
    let mut cut_short = Vec::new();
    for (label, execution) in executions {
        let mut column = out.column(width);
        write_execution(&mut column, label, execution);
        if column.lines.len() > MAX_RESULT_ROWS {
            column.lines.clear();
            write_result(&mut column, label, execution);
            if let Some(line) = execution.defect_line() {
                column.text(line, Role::Critical);
            }
            column.lines.truncate(MAX_RESULT_ROWS - 1);
            column.text("… more below the test", Role::Dim);
            cut_short.push((label, execution));
        }
        columns.push(column);
    }
    out.columns(columns);

    out.blank_line();
    write_test(out, &proof.reproduction);
    for (label, execution) in cut_short {
        out.blank_line();
        write_execution(out, label, execution);
    }
}

/// The files with their line numbers, and the command.
pub fn write_test(out: &mut TextBuilder, reproduction: &Reproduction) {
    for (path, code) in &reproduction.files {
        out.blank_line();
        out.rule(path, Role::Heading);
        let digits = code.lines().count().to_string().len();
        let width = out.width.saturating_sub(digits + 1);
        for (number, rows) in (1..).zip(markdown::code_rows(out.theme, path, code, width)) {
            let mut gutter = format!("{number:>digits$} ");
            for row in rows {
                let mut spans = vec![out.span(gutter, Role::LineNumber)];
                spans.extend(row.spans);
                out.line(spans);
                gutter = format!("{:>digits$} ", "↪");
            }
        }
    }
    out.blank_line();
    out.item(
        out.span("$ ", Role::Dim),
        &reproduction.command_line(),
        Role::Text,
    );
}

/// One run of a test, with all that it printed.
pub fn write_execution(out: &mut TextBuilder, label: &str, execution: &Execution) {
    write_result(out, label, execution);
    let lines: Vec<&str> = execution.output.trim_end().lines().collect();
    let skipped = lines.len().saturating_sub(MAX_OUTPUT_LINES);
    let defect_line = execution.defect_line();
    for (index, line) in lines.iter().enumerate() {
        if defect_line == Some(line.trim()) {
            out.text(line, Role::Critical);
        } else if index >= skipped {
            out.text(line, Role::Dim);
        }
        if index + 1 == skipped {
            out.text(&format!("… {skipped} earlier lines"), Role::Border);
        }
    }
}

fn write_result(out: &mut TextBuilder, label: &str, execution: &Execution) {
    out.rule(label, Role::Heading);
    let (sign, role) = signs::execution(execution.result);
    let result = format!("{sign} {}", execution.result.label());
    out.line([out
        .span(result, role)
        .patch_style(ratatui::style::Modifier::BOLD)]);
    if let Some(detail) = &execution.detail
        && execution.result == ExecutionResult::Error
    {
        out.text(detail, Role::Text);
    }
}
