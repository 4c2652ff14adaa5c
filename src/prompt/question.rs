//! The prompt of a person's question. The question comes last, so that the start of a follow-up is
//! the same as that of the first question, and a provider can cache it.

use super::PromptInput;
use super::diff::{DIFF_LEGEND, numbered_diff, one_line_path};
use super::fence::fenced;
use super::summary::change_description;
use crate::model::{AnswerState, Exchange, Topic};

/// Older questions and answers are left out beyond this size.
const MAX_HISTORY_BYTES: usize = 80_000;
const MAX_DESCRIPTION_TOKENS: u64 = 1_000;

pub fn compose_question(
    instructions: &str,
    input: &PromptInput,
    topic: &Topic,
    earlier: &[Exchange],
    question: &str,
) -> String {
    let tokens = input.context_tokens.min(MAX_DESCRIPTION_TOKENS);
    let description = change_description(input.change, input.context, tokens);
    let mut prompt = format!("{instructions}\n# The change\n\n{}", fenced(&description));
    if !input.hunks.is_empty() {
        prompt += &format!("\n# From its diff\n\n{DIFF_LEGEND}");
        let files = input.change.files.iter();
        if files.map(|file| file.hunks.len()).sum::<usize>() > input.hunks.len() {
            prompt += " The change has further hunks.";
        }
        prompt += &format!("\n\n{}", fenced(&numbered_diff(input)));
    }

    if let Some(place) = &topic.place {
        prompt += "\n# The code in question\n\n";
        if !place.is_whole_file() {
            prompt += "The person has chosen the lines that are marked with `>`. ";
        }
        if topic.revision != input.change.info.revision {
            prompt += "They are looking at another revision than the diff shows.";
        }
        let code = format!("{}\n{}", one_line_path(&place.to_string()), topic.code);
        prompt += &format!("\n\n{}", fenced(code.trim_end()));
    }
    if let Some(finding) = &topic.finding {
        prompt +=
            "\n# The finding in question\n\nA reviewer has reported this. It may be wrong.\n\n";
        prompt += &fenced(finding);
    }
    prompt += &history(earlier);
    // A person's question is an instruction, so it stays outside any fence.
    prompt + &format!("\n# The question\n\n{question}\n")
}

fn history(earlier: &[Exchange]) -> String {
    let mut sections = Vec::new();
    let mut size = 0;
    for exchange in earlier.iter().rev() {
        let answer = match &exchange.state {
            _ if exchange.answer.is_empty() => "It got no answer.\n".to_owned(),
            AnswerState::Complete => format!("The answer:\n\n{}", fenced(&exchange.answer)),
            _ => format!("The answer, cut short:\n\n{}", fenced(&exchange.answer)),
        };
        let question = &exchange.question;
        let section = format!("\n# An earlier question\n\n{question}\n\n{answer}");
        size += section.len();
        if size > MAX_HISTORY_BYTES {
            sections.push("\n(Still earlier questions are left out.)\n".to_owned());
            break;
        }
        sections.push(section);
    }
    sections.reverse();
    sections.concat()
}
