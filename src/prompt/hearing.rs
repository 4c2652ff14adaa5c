//! What is asked in a debate, of a judge and in a recheck. It is short, since it is sent in every
//! round.

use std::fmt::Write;

use super::{Brief, diff, fenced};
use crate::model::{Case, HearingKind};

const DEBATE: &str = include_str!("debate.md");
const JUDGE: &str = include_str!("judge.md");
const RECHECK: &str = include_str!("recheck.md");
const CHECK: &str = "These findings have had no second opinion. Try to break each one.";

pub fn compose_hearing(brief: &Brief, kind: HearingKind, cases: &[Case]) -> String {
    let persona = brief.pack.body.split("\n\n").next().unwrap_or_default();
    let mut prompt = match kind {
        HearingKind::Debate => format!("{DEBATE}\n{persona}\n"),
        HearingKind::Check => format!("{DEBATE}\n{CHECK}\n"),
        HearingKind::Judge => JUDGE.into(),
        HearingKind::Recheck => RECHECK.into(),
    };
    if !brief.corrections.is_empty() {
        let list: String = brief
            .corrections
            .iter()
            .map(|it| format!("{}\nProblem: {}\n", it.finding, it.problem))
            .collect();
        let _ = write!(
            prompt,
            "\n# Corrections\n\nThese could not be used. This is your one chance to mend them.\n\n{}",
            fenced(list.trim_end())
        );
    }
    let _ = write!(
        prompt,
        "\n# Hunks\n\nEach line has its old and its new number.\n\n{}",
        fenced(&diff(brief))
    );
    for case in cases {
        let you = case
            .you
            .as_ref()
            .map(|letter| format!("You are peer {letter}.\n"))
            .unwrap_or_default();
        let questions: String = case
            .questions
            .iter()
            .filter(|it| it.starts_with("A person"))
            .map(|question| format!("{question}\n"))
            .collect();
        let _ = write!(
            prompt,
            "\n# Finding {}\n\n{you}{questions}{}",
            case.id,
            fenced(&transcript(case))
        );
    }
    prompt
}

/// The judge's doubts are a model's words too, and so are in here.
fn transcript(case: &Case) -> String {
    let mut text = format!(
        "{} {} at {}",
        case.said.severity, case.said.category, case.said.place
    );
    if let Some(lines) = &case.was {
        let _ = write!(
            text,
            "\n{}\n{}\nThe lines were:\n{lines}",
            case.said.claim, case.said.evidence
        );
    }
    for message in &case.debate {
        let reply = message
            .stance
            .replies_to
            .as_ref()
            .map(|id| format!(" in reply to {id}"))
            .unwrap_or_default();
        let verb = if message.round == 0 {
            "raises it".into()
        } else {
            message.stance.verb()
        };
        let _ = write!(
            text,
            "\n{}, round {}: {} {verb}{reply}: {}",
            message.id,
            message.round,
            message.peer,
            message.stance.argument.replace('\n', " ")
        );
    }
    text + &case
        .questions
        .iter()
        .filter(|it| !it.starts_with("A person"))
        .map(|doubt| format!("\n{doubt}"))
        .collect::<String>()
}
