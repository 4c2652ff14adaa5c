//! What checking a patch has shown. Whatever speaks against the patch comes first.

use super::proof::write_execution;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::theme::Role;
use crate::model::{
    CheckedPatch, FindingCheck, FixEvidence, NewFinding, TestOutcome, join_with_and,
};

/// With `shows_output`, each run of a test is followed by what it printed.
pub fn write_check(out: &mut TextBuilder, checked: &CheckedPatch, shows_output: bool) {
    write_warnings(out, checked);
    let (sign, role) = signs::fix_verdict(checked.verdict());
    let headline = format!("{}.", checked.headline());
    out.item(out.span(format!("{sign} "), role), &headline, role);

    out.blank_line();
    let mut checks: Vec<&FindingCheck> = checked.findings.iter().collect();
    checks.sort_by_key(|check| std::cmp::Reverse(check.status));
    for check in checks {
        write_finding(out, check, shows_output);
    }
    for finding in &checked.new_findings {
        write_new_finding(out, finding);
    }
    for hole in checked.all_holes() {
        let label = out.span("? not checked ", Role::Unreviewed);
        out.item(label, hole, Role::Text);
    }
    write_tests(out, checked, shows_output);
    for note in &checked.notes {
        out.item(out.span("• ", Role::Dim), note, Role::Dim);
    }
}

fn write_warnings(out: &mut TextBuilder, checked: &CheckedPatch) {
    let mut warnings = Vec::new();
    for warning in &checked.warnings {
        let role = if warning.kind.stands() {
            Role::Critical
        } else {
            Role::Warning
        };
        if warning.text.contains(&warning.path) {
            warnings.push((warning.text.clone(), role));
        } else {
            warnings.push((format!("{}: {}", warning.path, warning.text), role));
        }
    }
    if checked.tests.outcome == TestOutcome::Broken {
        warnings.push((checked.tests.summary(), Role::Critical));
    }
    warnings.sort_by_key(|(_, role)| *role != Role::Critical);
    for (text, role) in warnings {
        out.item(out.span("! ", role), &text, role);
    }
}

fn write_finding(out: &mut TextBuilder, check: &FindingCheck, shows_output: bool) {
    let (sign, word, role) = signs::finding_fix(check.status);
    let label = out.span(format!("{sign} {word} "), role);
    out.sentence(label, &check.claim, Role::Text);
    let evidence = format!("{}: {}", check.place, check.evidence_text());
    out.indented(2, &evidence, Role::Dim);
    if shows_output && let FixEvidence::Reproduction { execution } = &check.evidence {
        write_execution(out, "Its test, with the patch", execution);
        out.blank_line();
    }
}

fn write_new_finding(out: &mut TextBuilder, finding: &NewFinding) {
    let details = &finding.details;
    let severity = details.severity;
    let label = format!("{} new {severity} ", signs::severity(severity));
    out.sentence(out.span(label, severity), &details.claim, Role::Text);
    let names: Vec<&str> = finding.reviewers.iter().map(|name| name.as_str()).collect();
    let origin = format!(
        "{} with the patch, from {}",
        details.place,
        join_with_and(&names)
    );
    out.indented(2, &origin, Role::Dim);
    out.markdown(2, &details.evidence, Role::Dim);
}

fn write_tests(out: &mut TextBuilder, checked: &CheckedPatch, shows_output: bool) {
    let tests = &checked.tests;
    let sign = match tests.outcome {
        TestOutcome::Passed => Some(("✓", Role::Clear)),
        TestOutcome::NoNewFailures => Some(("=", Role::Minor)),
        TestOutcome::Unknown | TestOutcome::NotRun => Some(("?", Role::Unreviewed)),
        // That is among the warnings.
        TestOutcome::Broken => None,
    };
    if let Some((sign, role)) = sign {
        out.item(
            out.span(format!("{sign} "), role),
            &tests.summary(),
            Role::Text,
        );
    }
    if !shows_output {
        return;
    }
    for (label, execution) in [
        ("The project's tests, with the patch", &tests.after),
        ("The project's tests, without it", &tests.before),
    ] {
        if let Some(execution) = execution {
            out.blank_line();
            write_execution(out, label, execution);
        }
    }
}
