//! What each page says.

use ratatui::text::{Line, Span};

use super::{Topic, Writer};
use crate::cockpit::actions::Action;
use crate::cockpit::draw::signs;
use crate::cockpit::model::{Entry, Model};
use crate::cockpit::text::width;
use crate::cockpit::theme::Role;
use crate::engine::{Proposal, ProposedSeat};
use crate::model::{HunkState, Vote, rounded};

const HELP_COLUMN: usize = 43;
const LOG_LINES: usize = 500;

/// Writes the page, and returns its title and its hints.
pub fn write(
    topic: &Topic,
    model: &Model,
    writer: &mut Writer,
) -> (String, Vec<(String, &'static str)>) {
    let keys = |hints: &[(Action, &'static str)]| {
        hints
            .iter()
            .map(|(action, what)| (model.keymap.label(*action), *what))
            .collect()
    };
    let closing = [(Action::Down, "scroll"), (Action::Back, "close")];
    match topic {
        Topic::Help => {
            help(model, writer);
            ("Keys".into(), keys(&closing))
        }
        Topic::TradeOffs => {
            writer.trade_offs(model);
            ("Trade-offs".into(), keys(&closing))
        }
        Topic::Context(hunk) => {
            writer.context(model, *hunk);
            (
                format!(
                    "Around this hunk of {}",
                    model.review.index.file(*hunk).path
                ),
                keys(&closing),
            )
        }
        Topic::Pull => {
            model
                .review
                .info
                .pull
                .iter()
                .for_each(|pull| writer.pull(pull));
            (model.review.info.scope.clone(), keys(&closing))
        }
        Topic::Thread(number) => {
            let thread = model
                .thread(*number)
                .inspect(|thread| writer.thread(thread));
            (
                thread
                    .map(|thread| format!("{}{}", thread.place, super::about(thread)))
                    .unwrap_or_default(),
                keys(&closing),
            )
        }
        Topic::Preview(preview) => {
            writer.preview(model, preview);
            let fixed = vec![
                ("Space".into(), "in or out"),
                ("Enter".into(), "choose a verdict and post"),
            ];
            let hints = [
                keys(&[(Action::Down, "select"), (Action::Edit, "edit")]),
                fixed,
                keys(&[(Action::Back, "not now")]),
            ];
            (
                format!("Post to {}", model.review.info.scope),
                hints.concat(),
            )
        }
        Topic::Receipt(text) => {
            writer.text(text, Role::Text);
            ("Posting".into(), keys(&[(Action::Back, "close")]))
        }
        Topic::Apply(id) => {
            let place = model
                .review
                .findings
                .get(id)
                .and_then(|finding| writer.suggestion(model, finding));
            (
                format!("Write this to {}?", place.unwrap_or_default()),
                vec![("Enter".into(), "apply"), ("Esc".into(), "leave it")],
            )
        }
        Topic::Stats(dimension) => {
            writer.stats(model.stats.as_deref(), *dimension);
            (
                "Statistics".into(),
                keys(&[&[(Action::Right, "by something else")], &closing[..]].concat()),
            )
        }
        Topic::Task(task) => {
            task.lines().for_each(|line| {
                writer.text(
                    line,
                    if line.starts_with('#') {
                        Role::Heading
                    } else {
                        Role::Text
                    },
                )
            });
            (
                "A task for the author".into(),
                keys(&[&[(Action::Copy, "copy")], &closing[..]].concat()),
            )
        }
        Topic::Summary => {
            writer.summary(model);
            ("This review".into(), keys(&closing))
        }
        Topic::Finding(id) => {
            model
                .entry(id)
                .into_iter()
                .for_each(|entry| writer.entry(model, entry, true));
            let title = if let Some(Entry::Finding(it)) = model.entry(id) {
                format!("{} · {id}", it.said().place)
            } else {
                id.to_string()
            };
            let verdicts = [
                (Action::Accept, "accept"),
                (Action::Dismiss, "dismiss"),
                (Action::FalsePositive, "false positive"),
            ];
            (
                title,
                keys(
                    &[
                        &verdicts[..],
                        &[
                            (Action::Next, "next"),
                            (Action::Comment, "note"),
                            (Action::Debate, "debate"),
                            (Action::Severity, "severity"),
                            (Action::Back, "close"),
                        ],
                    ]
                    .concat(),
                ),
            )
        }
        Topic::Log(reviewer, log) => {
            for line in log
                .lines()
                .skip(log.lines().count().saturating_sub(LOG_LINES))
            {
                writer.text(
                    line,
                    if line.starts_with("──") {
                        Role::Heading
                    } else if line.starts_with('·') {
                        Role::Dim
                    } else {
                        Role::Text
                    },
                );
            }
            let status = model
                .review
                .roster
                .seat(reviewer)
                .map_or("unseated".into(), |seat| {
                    model.review.roster.status(seat).0.to_string()
                });
            (
                format!("{reviewer} · {status}"),
                [
                    keys(&closing),
                    vec![
                        (model.keymap.label(Action::Cancel), ""),
                        (model.keymap.label(Action::Rerun), ""),
                    ],
                ]
                .concat(),
            )
        }
        Topic::Proposal(proposal) => {
            self::proposal(proposal, writer);
            (
                "Start this panel?".into(),
                vec![("Enter".into(), "start"), ("Esc".into(), "not now")],
            )
        }
        Topic::Leave(_) => {
            writer.text("Reviewers are still at work, and will be stopped. What they have found and finished is kept, and the rest is run when you come back.", Role::Text);
            (
                "Leave?".into(),
                vec![("Enter".into(), "leave"), ("Esc".into(), "stay")],
            )
        }
    }
}

fn proposal(proposal: &Proposal, writer: &mut Writer) {
    writer.text("These agents were found on this machine. They will get the change and a copy of the code, with secrets redacted.", Role::Text);
    writer.space();
    let widest = proposal
        .seats
        .iter()
        .map(|seat| seat.name.as_str().len())
        .max()
        .unwrap_or(0);
    for ProposedSeat {
        name,
        duty,
        destination,
        payer,
    } in &proposal.seats
    {
        writer.item(
            writer.span(format!("  {name:widest$}  "), Role::Heading),
            &format!("{duty}; sent to {destination}; billed to {payer}"),
            Role::Text,
        );
    }
    writer.space();
    let [estimate, cap] = [proposal.estimated_tokens, proposal.run_tokens].map(rounded);
    writer.text(
        &format!("This review should take about {estimate} tokens. No task starts that would take it past {cap}."),
        Role::Text,
    );
    writer.text(
        "You will be asked again only for a new agent, server or way of billing.",
        Role::Dim,
    );
}

/// The groups of the key map, in as many columns as fit, and what the signs mean.
fn help(model: &Model, writer: &mut Writer) {
    let mut groups: Vec<Vec<Line<'static>>> = Vec::new();
    for actions in Action::ALL.chunk_by(|a, b| a.group() == b.group()) {
        let row = |action: &Action| {
            let keys: Vec<String> = model
                .keymap
                .keys(*action)
                .take(2)
                .map(|key| key.to_string())
                .collect();
            let keys = if keys.is_empty() {
                model.keymap.label(*action)
            } else {
                keys.join(" ")
            };
            Line::from(vec![
                writer.span(format!("{keys:>11}  "), Role::Key),
                writer.span(action.help(), Role::Text),
            ])
        };
        let title =
            Line::from(writer.span(format!("{:13}{}", "", actions[0].group()), Role::Heading));
        groups.push(
            std::iter::once(title)
                .chain(actions.iter().map(row))
                .collect(),
        );
    }
    let states = [
        (HunkState::Flagged, "all who looked flag it"),
        (HunkState::Contested, "some flag, some clear"),
        (HunkState::Unreviewed, "nobody has looked"),
        (HunkState::Clear, "nobody flags it"),
    ];
    let votes = [
        (Vote::Flagged, "this reviewer flags it"),
        (Vote::Cleared, "read it, found nothing"),
        (Vote::Abstained, "has no say here"),
        (Vote::Pending, "is still at work"),
        (Vote::Unseen, "never read it: a hole"),
    ];
    let states = states.map(|(state, what)| ((signs::state(state), state.into()), what));
    let signs = states
        .into_iter()
        .chain([
            (("!", Role::Accent), "it needs a person"),
            ((signs::UNTESTED, Role::Warning), "no test runs this line"),
        ])
        .chain(votes.map(|(vote, what)| (signs::vote(vote), what)));
    let legend = signs.map(|((sign, role), what)| {
        Line::from(vec![
            writer.span(format!("{sign:>11}  "), role),
            writer.span(what, Role::Text),
        ])
    });
    groups.push(
        std::iter::once(Line::from(
            writer.span(format!("{:13}Signs", ""), Role::Heading),
        ))
        .chain(legend)
        .collect(),
    );

    let mut columns: Vec<Vec<Line>> = vec![Vec::new(); (writer.width / HELP_COLUMN).max(1)];
    for group in groups {
        if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
            shortest.extend(shortest.first().map(|_| Line::default()));
            shortest.extend(group);
        }
    }
    for row in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
        writer.line(columns.iter().flat_map(|column| {
            let spans = column
                .get(row)
                .map(|line| line.spans.clone())
                .unwrap_or_default();
            let used: usize = spans.iter().map(|span| width(&span.content)).sum();
            spans.into_iter().chain([Span::raw(
                " ".repeat((HELP_COLUMN + 2).saturating_sub(used)),
            )])
        }));
    }
}

impl Writer<'_> {
    /// The decision with its reasons, who reviewed, and the warnings.
    pub fn summary(&mut self, model: &Model) {
        let review = &model.review;
        let Some(outcome) = &model.outcome else {
            return self.text(
                &format!(
                    "Nothing has been reviewed yet. {} starts the panel.",
                    model.keymap.label(Action::Rerun)
                ),
                Role::Dim,
            );
        };
        let (word, role) = signs::decision(outcome.decision, review.roster.is_working());
        self.line([
            self.span(word, role),
            self.span(
                review
                    .run
                    .as_ref()
                    .map(|run| format!(" · run {run}"))
                    .unwrap_or_default(),
                Role::Dim,
            ),
        ]);
        outcome
            .reasons
            .iter()
            .for_each(|reason| self.item(self.span("• ", Role::Dim), reason, Role::Text));
        crate::report::since(review).iter().for_each(|since| {
            self.item(self.span("• ", Role::Dim), &since.to_string(), Role::Text)
        });
        review
            .roster
            .seats
            .first()
            .into_iter()
            .for_each(|_| self.heading("Panel"));
        for seat in &review.roster.seats {
            let ((status, why), shown) = (
                review.roster.status(seat),
                crate::report::reviewer(review, seat),
            );
            let (sign, role) = signs::status(status, 0);
            let duty = match seat.voter {
                true => format!(
                    "{}, {} pack",
                    shown.model.as_ref().unwrap_or(&seat.agent),
                    seat.pack
                ),
                false if seat.judge_only => "only judges".into(),
                false => "can flag, and never clear".into(),
            };
            let details = [
                duty,
                if seat.terms.sandboxed {
                    "sandboxed".into()
                } else {
                    String::new()
                },
                shown.cost(),
            ];
            let details = details
                .into_iter()
                .filter(|detail| !detail.is_empty())
                .collect::<Vec<_>>()
                .join(", ");
            self.line([
                self.span(format!("{sign} "), role),
                self.span(seat.name.as_str(), Role::Heading),
            ]);
            self.item("  ".into(), &details, Role::Dim);
            why.into_iter()
                .for_each(|why| self.item("  ".into(), why, role));
        }
        review
            .warnings
            .first()
            .into_iter()
            .for_each(|_| self.heading("Warnings"));
        review
            .warnings
            .iter()
            .for_each(|warning| self.item(self.span("• ", Role::Warning), warning, Role::Text));
    }
}
