//! A debate as a thread, and the map of all of them.

use super::Writer;
use crate::cockpit::model::Model;
use crate::cockpit::theme::Role;
use crate::model::{Finding, Judgement, Message, Position, Standing};

/// The sign of a message, and its colour.
pub fn sign(message: &Message) -> (&'static str, Role) {
    match message.stance.position {
        Some(Position::Agree) => ("●", Role::Flagged),
        Some(Position::Compromise) => ("◐", Role::Contested),
        Some(Position::Challenge) => ("○", Role::Clear),
        Some(Position::Pass) => ("·", Role::Dim),
        None => ("✗", Role::Unreviewed),
    }
}

pub fn role(state: Standing) -> Role {
    match state {
        Standing::ForAPerson => Role::Warning,
        Standing::Disputed => Role::Contested,
        Standing::Resolved => Role::Dim,
    }
}

impl Writer<'_> {
    pub fn debate(&mut self, model: &Model, finding: &Finding) {
        let Some(debate) = model.review.debate_of(finding) else {
            return;
        };
        for round in 1..=debate.round {
            self.heading(&if debate.is_check {
                "Second look".into()
            } else {
                format!("Round {round}")
            });
            for (_, question) in debate
                .questions
                .iter()
                .filter(|(before, _)| *before == round)
            {
                self.item(self.span("✎ ", Role::Comment), question, Role::Comment);
            }
            for message in debate.messages().filter(|message| message.round == round) {
                let answered = debate
                    .messages()
                    .find(|earlier| Some(&earlier.id) == message.stance.replies_to.as_ref());
                let reply = answered
                    .map(|earlier| format!(" · to {}", earlier.reviewer))
                    .unwrap_or_default();
                let (sign, role) = sign(message);
                let name = self.span(message.reviewer.as_str(), Role::Heading);
                self.line([
                    self.span(format!("{sign} "), role),
                    name,
                    self.span(format!(" {}{reply}", message.gist()), Role::Dim),
                ]);
                self.item(
                    "  ".into(),
                    &message.stance.argument,
                    if message.stance.position.is_some() {
                        Role::Text
                    } else {
                        Role::Dim
                    },
                );
            }
            for (_, ruling) in debate.rulings().filter(|(after, _)| *after == round) {
                self.heading("Ruling");
                let role = if ruling.outcome == Judgement::Upheld {
                    Role::Flagged
                } else {
                    Role::Dim
                };
                self.line([
                    self.span("§ ", role),
                    self.span(ruling.judge.as_str(), Role::Heading),
                    self.span(format!(" {}", ruling.outcome), Role::Dim),
                ]);
                self.item("  ".into(), &ruling.root_cause, Role::Text);
            }
        }
    }

    pub fn trade_offs(&mut self, model: &Model) {
        let map = model.review.trade_offs();
        if map.is_empty() {
            self.text("Nothing has been debated.", Role::Dim);
        }
        for group in map.chunk_by(|a, b| a.state == b.state) {
            self.heading(group[0].state.title());
            for entry in group {
                self.space();
                self.item(
                    self.span(format!("{} ", entry.place), Role::Heading),
                    &entry.claim,
                    Role::Text,
                );
                self.item("  ".into(), &entry.summary(), role(entry.state));
                let widest = entry
                    .positions
                    .keys()
                    .map(|name| name.as_str().len())
                    .max()
                    .unwrap_or(0);
                entry.paths().for_each(|(name, path)| {
                    self.item(
                        self.span(format!("  {name:widest$}  "), Role::Text),
                        &path,
                        Role::Dim,
                    )
                });
            }
        }
    }
}
