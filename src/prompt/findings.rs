//! The prompt of a task that asks about findings, such as a debate round, a ruling or a recheck.
//!
//! It has no context and no pack, because it is sent again in every round.

use super::PromptInput;
use super::diff::{DIFF_LEGEND, numbered_diff};
use super::fence::fenced;
use crate::model::{PresentedFinding, PresentedMessage};

/// Builds a prompt of `instructions`, followed by the hunks and the findings.
pub fn compose_about_findings(
    instructions: String,
    input: &PromptInput,
    findings: &[PresentedFinding],
) -> String {
    let mut prompt = instructions;
    if !input.corrections.is_empty() {
        let mut list = String::new();
        for correction in input.corrections {
            list += &format!("{}\nProblem: {}\n", correction.finding, correction.problem);
        }
        prompt += "\n# Corrections\n\n";
        prompt += "These could not be used. This is your one chance to mend them.\n\n";
        prompt += &fenced(list.trim_end());
    }

    prompt += &format!("\n# Hunks\n\n{DIFF_LEGEND}\n\n");
    prompt += &fenced(&numbered_diff(input));

    for finding in findings {
        prompt += &format!("\n# Finding {}\n\n", finding.id);
        if let Some(letter) = &finding.own_letter {
            prompt += &format!("You are peer {letter}.\n");
        }
        // A person's question is an instruction, so it stays outside the fence.
        for question in &finding.questions {
            if question.starts_with(PresentedFinding::PERSON_QUESTION_PREFIX) {
                prompt += &format!("{question}\n");
            }
        }
        prompt += &fenced(&transcript(finding));
    }
    prompt
}

/// All that models have said about a finding, including the judge's doubts.
fn transcript(finding: &PresentedFinding) -> String {
    let details = &finding.details;
    let mut lines = vec![format!(
        "{} {} at {}",
        details.severity, details.category, details.place
    )];
    if let Some(original_lines) = &finding.original_lines {
        lines.push(details.claim.clone());
        lines.push(details.evidence.clone());
        lines.push(format!("The lines were:\n{original_lines}"));
    }
    lines.extend(finding.debate.iter().map(message_line));
    for question in &finding.questions {
        if !question.starts_with(PresentedFinding::PERSON_QUESTION_PREFIX) {
            lines.push(question.clone());
        }
    }
    lines.join("\n")
}

fn message_line(message: &PresentedMessage) -> String {
    let PresentedMessage {
        id,
        round,
        peer,
        stance,
    } = message;
    let mut action = match round {
        0 => "raises it".to_owned(),
        _ => stance.verb(),
    };
    if let Some(earlier) = &stance.replies_to {
        action += &format!(" in reply to {earlier}");
    }
    let argument = stance.argument.replace('\n', " ");
    format!("{id}, round {round}: {peer} {action}: {argument}")
}
