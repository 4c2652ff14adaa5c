//! A finding in full: who reported what, on which evidence, and what they suggest.

use super::{code, debate, proof};
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{Entry, ViewModel};
use crate::model::{Finding, FindingDetails, InvalidFinding, RawFinding, Vote, sureness};

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// For a pane that has the diff beside it.
    Short,
    /// Adds the cited lines, and the reason for the confidence.
    Full,
}

pub fn write(out: &mut TextBuilder, model: &ViewModel, entry: Entry, length: Length) {
    match entry {
        Entry::Finding(finding) => write_finding(out, model, finding, length),
        Entry::Rejected(rejection) => write_rejection(out, model, rejection),
    }
}

fn write_finding(out: &mut TextBuilder, model: &ViewModel, finding: &Finding, length: Length) {
    let mut title = signs::severity_and_mark(out.theme, finding.severity, finding.mark);
    title.extend(signs::proof_label(out.theme, finding));
    title.push(out.span(format!(" · {}", finding.details().category), Role::Dim));
    if let Some(percent) = finding.shown_confidence() {
        title.push(out.span(format!(" · {percent}%"), Role::Dim));
    }
    title.extend(signs::history(model, finding));
    out.line(title);
    out.bold_sentence(&finding.details().claim);
    write_status(out, model, finding);
    proof::write_summary(out, model, finding);

    // A suggestion shows the cited lines anyway.
    let has_suggestion = finding
        .sources
        .iter()
        .any(|source| source.details.suggestion.is_some());
    if length == Length::Full && !has_suggestion {
        out.blank_line();
        code::write_cited(out, model, finding.details());
    }

    let mut sources: Vec<_> = finding.sources.iter().collect();
    sources.sort_by_key(|source| source.id != finding.lead.id);
    for source in sources {
        write_source(out, model, finding, source);
    }
    debate::write(out, model, finding);
    if let Some(suggestion) = &finding.judge_suggestion {
        let with_fix = FindingDetails {
            suggestion: finding.judge_suggestion.clone(),
            ..finding.details().clone()
        };
        code::write_suggestion(out, model, &with_fix);
        proof::write_tested_label(out, model, finding, suggestion);
    }

    out.blank_line();
    let reviewers = model.review.support(finding);
    out.text(&format!("It was {reviewers}."), Role::Dim);
    if length == Length::Full
        && let Some(percent) = finding.shown_confidence()
    {
        out.item(
            out.span(format!("{percent}%: "), Role::Dim),
            &finding.confidence_reason,
            Role::Dim,
        );
    }
    write_other_reviewers(out, model, finding);
}

/// What has happened to the finding since it was reported, and what the user has said about it.
fn write_status(out: &mut TextBuilder, model: &ViewModel, finding: &Finding) {
    if let Some(reason) = model.why_reopened(finding) {
        out.text(&reason, Role::Warning);
    }
    if let Some(fix) = finding.fixed_by() {
        out.text(&format!("Fixed: {}", fix.description()), Role::Clear);
    }
    if finding.needs_recheck() && finding.reported_fixed_by.is_empty() {
        out.text(
            "Its lines have changed, and nobody has rechecked it.",
            Role::Dim,
        );
    }
    if let Some(reason) = &finding.mute_reason {
        out.text(&format!("Muted as {reason}"), Role::Dim);
    }
    if let Some(trade_off) = model.review.trade_off(finding) {
        out.item(
            out.span("§ ", Role::Dim),
            &trade_off.summary(),
            signs::debate_outcome(trade_off.state),
        );
    }
    if let Some(reason) = &finding.mark_reason {
        out.item(out.span("Reason: ", Role::Dim), reason, Role::Text);
    }
    for (_, note) in model.review.notes(finding) {
        out.item(out.span("✎ ", Role::Comment), note, Role::Comment);
    }
}

/// One reviewer's report. It repeats nothing that the finding's heading has said.
fn write_source(out: &mut TextBuilder, model: &ViewModel, finding: &Finding, source: &RawFinding) {
    let report = &source.details;
    let is_elsewhere = !report.overlaps(finding.details());
    let mut details = String::new();
    if is_elsewhere {
        details += &format!(" · at {}", report.place);
    }
    if let Some(name) = &source.origin.model {
        details += &format!(" · {name}");
    }
    if report.severity != finding.severity {
        details += &format!(" · {}", report.severity);
    }
    if let Some(confidence) = report.confidence {
        details += &format!(" · {}", sureness(confidence));
    }
    out.blank_line();
    out.line([
        out.span("● ", report.severity),
        out.span(source.origin.reviewer.as_str(), Role::Heading),
        out.span(details, Role::Dim),
    ]);

    if report.claim == finding.details().claim {
        out.markdown(2, &report.evidence, Role::Text);
    } else {
        out.sentence("  ".into(), &report.claim, Role::Text);
        out.markdown(2, &report.evidence, Role::Dim);
    }
    if let Some(suggestion) = &report.suggestion {
        code::write_suggestion(out, model, report);
        proof::write_tested_label(out, model, finding, suggestion);
    } else if is_elsewhere {
        code::write_cited(out, model, report);
    }
    if report.suggestion.is_none() && report.lost_suggestion {
        out.indented(
            2,
            "Its suggestion was dropped: it was not safe to apply.",
            Role::Dim,
        );
    }
}

/// What the voters that neither reported nor debated the finding made of its hunk.
fn write_other_reviewers(out: &mut TextBuilder, model: &ViewModel, finding: &Finding) {
    let review = &model.review;
    let Some(hunk) = model.hunk_of(finding) else {
        return;
    };
    let debaters = review
        .debate_of(finding)
        .map_or(&[][..], |debate| &debate.debaters);

    for (panelist, vote) in review
        .panel
        .active_panelists()
        .zip(&review.heat(hunk).votes)
    {
        if !panelist.is_voter
            || finding.is_from(&panelist.name)
            || debaters.contains(&panelist.name)
        {
            continue;
        }
        let outcome = match vote {
            Vote::Cleared if review.is_raised_by_family_of(panelist, finding) => {
                "raised nothing, but is of the same model family"
            }
            Vote::Cleared => "read it and raised nothing",
            Vote::Flagged => "raised something else here",
            Vote::Abstained if finding.flagged_elsewhere_by.contains(&panelist.name) => {
                "reported the same cause at another place"
            }
            Vote::Abstained => "has no say here",
            Vote::Pending => "is still at work",
            Vote::Unseen => "never read it",
        };
        let (sign, role) = signs::vote(*vote);
        out.item(
            out.span(format!("{sign} "), role),
            &format!("{} {outcome}", panelist.name),
            Role::Dim,
        );
    }
}

/// A report that failed validation, shown with its fields as the reviewer sent them.
fn write_rejection(out: &mut TextBuilder, model: &ViewModel, rejection: &InvalidFinding) {
    let fault = &rejection.error;
    let mut title = signs::severity_and_mark(out.theme, fault.severity, model.mark(&rejection.id));
    title.push(out.span(
        format!(" · rejected · {}", rejection.origin.reviewer),
        Role::Dim,
    ));
    out.line(title);
    out.text(
        &format!("This report was rejected: {}.", fault.reason),
        Role::Warning,
    );
    out.blank_line();

    let Some(fields) = fault.record.as_object() else {
        return;
    };
    for (name, value) in fields {
        if name != "type" {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            out.item(
                out.span(format!("{name:.20}: "), Role::Dim),
                &text,
                Role::Text,
            );
        }
    }
}
