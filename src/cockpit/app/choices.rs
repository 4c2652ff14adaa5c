//! The actions that need a choice, and the command line, which makes the same choices by name.

use std::collections::BTreeSet;

use strum::VariantArray;

use super::{App, Effect, Pane};
use crate::cockpit::Leave;
use crate::cockpit::actions::Action;
use crate::cockpit::overlay::{Choice, Overlay, Pick, Picker, Topic};
use crate::config::Pack;
use crate::engine::Command;
use crate::model::{ReviewerStatus, Severity, count};
use crate::report::{Filter, Status};

impl App {
    /// Opens the picker for `action`, or makes the choices that `words` name.
    pub(super) fn offer(&mut self, action: Action, words: &[&str]) {
        if action == Action::Packs && self.model.is_stored {
            return self.say("This run keeps its packs; open a change to review it with another");
        } else if action == Action::Packs && self.model.packs.is_empty() {
            self.asked_pack = words.iter().map(|word| (*word).to_owned()).collect();
            return self.command(Command::ListPacks);
        }
        let Some(choices) = self.choices(action) else {
            return;
        };
        if words.is_empty() {
            let mut picker = Picker::new(action, choices);
            picker.theme_before = (action == Action::Theme).then(|| self.model.theme.name.clone());
            picker.select(&self.model.theme.name);
            return self.overlays.push(Overlay::Picker(Box::new(picker)));
        }
        if action == Action::Packs && words.len() > 1 {
            return self.complain(":packs takes one; --pack deals several");
        }
        for word in words {
            let mut begun = choices
                .iter()
                .filter(|choice| choice.label.starts_with(word));
            let named = choices
                .iter()
                .find(|choice| choice.label == *word)
                .or_else(|| begun.next().filter(|_| begun.next().is_none()));
            match named {
                Some(choice) => self.take_pick(choice.pick.clone()),
                None if action == Action::Theme => self.take_pick(Pick::Theme((*word).to_owned())),
                None if action == Action::Filter && self.is_known(word) => {
                    self.take_pick(Pick::Facet((*word).to_owned()))
                }
                None => {
                    return self.complain(format!(
                        "`{word}` is not one of the choices; :{action} lists them"
                    ));
                }
            }
        }
    }

    fn choices(&mut self, action: Action) -> Option<Vec<Choice>> {
        let finding = if matches!(action, Action::Severity | Action::Split) {
            Some(self.seen_finding()?)
        } else {
            None
        };
        let (model, review) = (&self.model, &self.model.review);
        let finding = finding.and_then(|id| review.findings.get(&id));
        let seats = |is_offered: fn(ReviewerStatus) -> bool, pick: fn(_) -> Pick| {
            let seats = review
                .roster
                .seated()
                .map(|seat| (seat, review.roster.status(seat)))
                .filter(|(_, (status, _))| is_offered(*status));
            let choice =
                |(seat, (status, why)): (&crate::model::Seat, (ReviewerStatus, Option<&str>))| {
                    Choice::new(
                        &seat.name,
                        format!("{status} {}", why.unwrap_or_default()),
                        pick(seat.name.clone()),
                    )
                };
            seats.map(choice).collect::<Vec<_>>()
        };
        let (choices, if_none): (Vec<Choice>, _) = match action {
            Action::Files => {
                let files = review.index.files().iter().enumerate();
                (
                    files
                        .map(|(at, file)| {
                            Choice::new(
                                &file.path,
                                format!("+{} -{}", file.added, file.removed),
                                Pick::File(at),
                            )
                        })
                        .collect(),
                    "There are no files",
                )
            }
            Action::Theme => (
                self.theme_names
                    .iter()
                    .map(|name| Choice::new(name, "", Pick::Theme(name.clone())))
                    .collect(),
                "",
            ),
            Action::Filter => (self.facets(), ""),
            Action::Packs => {
                let choice = |pack: &Pack| {
                    let seats = review
                        .roster
                        .seated()
                        .filter(|seat| seat.voter && seat.pack == pack.id);
                    let seats: String = seats.map(|seat| format!("✓ {}  ", seat.name)).collect();
                    Choice::new(
                        &pack.id,
                        format!("{seats}{} · {}", pack.provenance, pack.field()),
                        Pick::Pack(Some(pack.id.clone())),
                    )
                };
                let own = Choice::new("default", "each voter with its own pack", Pick::Pack(None));
                (
                    model
                        .packs
                        .iter()
                        .map(|pack| choice(pack))
                        .chain([own])
                        .collect(),
                    "",
                )
            }
            Action::Severity => {
                let grades = finding.into_iter().flat_map(|it| {
                    Severity::VARIANTS
                        .iter()
                        .rev()
                        .map(|grade| (*grade, it.severity, it.source_ids()))
                });
                let choice = |(grade, now, sources)| {
                    Choice::new(
                        grade,
                        if grade == now { "as it is" } else { "" },
                        Pick::Severity(sources, grade),
                    )
                };
                (
                    grades.map(choice).collect(),
                    "A rejected finding has no severity to change",
                )
            }
            Action::Split => {
                let sources = finding
                    .into_iter()
                    .filter(|it| it.sources.len() > 1)
                    .flat_map(|it| &it.sources);
                (
                    sources
                        .map(|raw| {
                            Choice::new(
                                &raw.origin.reviewer,
                                &raw.said.claim,
                                Pick::Split(raw.id.clone()),
                            )
                        })
                        .collect(),
                    "This finding has one source",
                )
            }
            Action::Log => (seats(|_| true, Pick::Log), "No reviewer is seated"),
            Action::Cancel => (
                seats(|status| status == ReviewerStatus::Running, Pick::Cancel),
                "No reviewer is at work",
            ),
            Action::Rerun if review.run.is_none() => {
                self.command(Command::Rerun(None));
                return None;
            }
            Action::Rerun => (
                seats(|status| status != ReviewerStatus::Running, Pick::Rerun),
                "Every reviewer is still at work",
            ),
            _ => {
                let detail = |action: Action| {
                    format!(
                        "{:5} {}",
                        model
                            .keymap
                            .keys(action)
                            .next()
                            .map(|key| key.to_string())
                            .unwrap_or_default(),
                        action.help()
                    )
                };
                let actions = Action::ALL
                    .iter()
                    .filter(|action| **action != Action::Commands);
                (
                    actions
                        .map(|action| Choice::new(action, detail(*action), Pick::Action(*action)))
                        .collect(),
                    "",
                )
            }
        };
        if choices.is_empty() {
            self.say(if_none);
        }
        Some(choices).filter(|choices| !choices.is_empty())
    }

    /// A mistyped name would hide every finding.
    fn is_known(&self, facet: &str) -> bool {
        let review = &self.model.review;
        match facet.split_once([':', '=']) {
            Some(("category", name)) => review.knows_category(name),
            Some(("reviewer", name)) => review
                .roster
                .seats
                .iter()
                .any(|seat| seat.name.as_str() == name),
            _ => true,
        }
    }

    /// Each way to narrow the findings, with how many it admits.
    fn facets(&self) -> Vec<Choice> {
        let (review, now) = (&self.model.review, self.model.filter.facets());
        let categories: BTreeSet<_> = review
            .findings
            .raws
            .iter()
            .map(|raw| format!("category:{}", raw.said.category))
            .collect();
        let facets = (Severity::VARIANTS[1..]
            .iter()
            .rev()
            .map(|severity| format!("severity:{severity}")))
        .chain(
            Status::VARIANTS
                .iter()
                .map(|status| format!("status:{status}")),
        )
        .chain(categories)
        .chain(
            review
                .roster
                .seated()
                .map(|seat| format!("reviewer:{}", seat.name)),
        )
        .chain([30, 50, 70].map(|percent| format!("confidence:{percent}")));
        let choice = |facet: String| {
            let mut alone = Filter::default();
            alone.toggle(&facet);
            let admitted = count(
                review
                    .findings
                    .all()
                    .filter(|finding| alone.admits(finding))
                    .count(),
                "finding",
            );
            Choice::new(
                &facet,
                if now.contains(&facet) {
                    format!("{admitted}  ✓ on")
                } else {
                    admitted
                },
                Pick::Facet(facet.clone()),
            )
        };
        facets
            .map(choice)
            .chain([Choice::new(
                "none",
                "show every finding",
                Pick::Facet("none".into()),
            )])
            .collect()
    }

    /// Enter in a picker.
    pub(super) fn choose(&mut self) {
        let Some(Overlay::Picker(picker)) = self.overlays.pop() else {
            return;
        };
        let query = picker.query.text();
        let words: Vec<&str> = query.split_whitespace().skip(1).collect();
        match picker.chosen().map(|choice| choice.pick.clone()) {
            Some(Pick::Action(action)) if action.takes_a_choice() => self.offer(action, &words),
            Some(Pick::Action(action)) if !words.is_empty() => {
                self.complain(format!(":{action} takes nothing after its name"))
            }
            Some(pick) => self.take_pick(pick),
            None => {
                self.close(Overlay::Picker(picker));
                self.complain(format!("Nothing matches {query}"));
            }
        }
    }

    /// A theme is shown as soon as it is pointed at.
    pub(super) fn preview(&mut self) {
        if let Some(Overlay::Picker(picker)) = self.overlays.last()
            && let Some(Choice {
                pick: Pick::Theme(name),
                ..
            }) = picker.chosen()
        {
            self.effects.push(Effect::LoadTheme(name.clone()));
        }
    }

    fn take_pick(&mut self, pick: Pick) {
        match pick {
            Pick::Verdict(verdict) => self.submit(verdict),
            Pick::Action(action) => self.perform(action),
            Pick::File(file) => {
                self.focus = Pane::Diff;
                self.diff.go_to_file(&self.model, file);
                self.follow_cursor();
            }
            Pick::Theme(name) => self.effects.push(Effect::LoadTheme(name)),
            Pick::Facet(facet) if self.model.filter.toggle(&facet) => {
                self.model.shows_all = false;
                self.narrow_to_changes();
                self.refilter();
            }
            Pick::Facet(facet) => {
                self.complain(format!("`{facet}` is no filter; :filter lists them"))
            }
            Pick::Severity(sources, severity) => self.regrade(sources, severity),
            Pick::Pack(pack) => self.leave(Leave::WithPack(pack)),
            Pick::Split(source) => self.split(source),
            Pick::Log(reviewer) => {
                self.show(Topic::Log(reviewer, String::new()));
                self.follow_log();
            }
            Pick::Cancel(reviewer) => self.command(Command::Cancel(Some(reviewer))),
            Pick::Rerun(reviewer) => self.command(Command::Rerun(Some(reviewer))),
        }
    }
}

impl Action {
    fn takes_a_choice(self) -> bool {
        matches!(
            self,
            Self::Files
                | Self::Theme
                | Self::Filter
                | Self::Severity
                | Self::Split
                | Self::Log
                | Self::Rerun
                | Self::Cancel
                | Self::Packs
        )
    }
}
