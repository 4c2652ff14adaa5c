//! A debate about a finding, round by round.

use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::{DebateMessage, Finding, Judgement};

pub fn write(out: &mut TextBuilder, model: &ViewModel, finding: &Finding) {
    let Some(debate) = model.review.debate_of(finding) else {
        return;
    };
    for round in 1..=debate.round {
        let mut messages = debate.messages();
        let is_check = match messages.find(|message| message.round == round) {
            Some(message) => message.is_check,
            None => debate.is_self_check,
        };
        if is_check {
            out.heading("Sceptical check");
        } else {
            out.heading(&format!("Round {round}"));
        }

        for (_, question) in debate
            .questions
            .iter()
            .filter(|(before, _)| *before == round)
        {
            out.item(out.span("✎ ", Role::Comment), question, Role::Comment);
        }
        for message in debate.messages().filter(|message| message.round == round) {
            let replies_to = message.stance.replies_to.as_ref();
            let answered = debate
                .messages()
                .find(|earlier| Some(&earlier.id) == replies_to);
            write_message(out, message, answered);
        }
        for (_, ruling) in debate.rulings().filter(|(after, _)| *after == round) {
            let role = if ruling.outcome == Judgement::Upheld {
                Role::Flagged
            } else {
                Role::Dim
            };
            out.heading("Ruling");
            out.line([
                out.span("§ ", role),
                out.span(ruling.judge.as_str(), Role::Heading),
                out.span(format!(" {}", ruling.outcome), Role::Dim),
            ]);
            out.markdown(2, &ruling.root_cause, Role::Text);
        }
    }
}

fn write_message(out: &mut TextBuilder, message: &DebateMessage, answered: Option<&DebateMessage>) {
    let (sign, sign_role) = signs::debate_message(message);
    let mut details = format!(" {}", message.summary());
    if let Some(answered) = answered {
        details += &format!(" · to {}", answered.reviewer);
    }
    out.line([
        out.span(format!("{sign} "), sign_role),
        out.span(message.reviewer.as_str(), Role::Heading),
        out.span(details, Role::Dim),
    ]);

    let role = if message.stance.position.is_some() {
        Role::Text
    } else {
        Role::Dim
    };
    out.markdown(2, &message.stance.argument, role);
}
