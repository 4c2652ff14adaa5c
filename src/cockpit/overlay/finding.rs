//! A finding in full: who said what, on which evidence, and what they suggest.

use super::Writer;
use crate::cockpit::draw::signs;
use crate::cockpit::model::{Entry, Model};
use crate::cockpit::text::{paragraphs, width};
use crate::cockpit::theme::Role;
use crate::model::{Finding, Observation, RawFinding, Rejection, Vote};

/// The cited code is shown up to this many lines.
const MOST_LINES: usize = 12;

impl Writer<'_> {
    /// `with_code` adds the cited lines, for where the diff is not beside it.
    pub fn entry(&mut self, model: &Model, entry: Entry, with_code: bool) {
        match entry {
            Entry::Finding(finding) => self.finding(model, finding, with_code),
            Entry::Rejected(rejection) => self.rejection(model, rejection),
        }
    }

    fn finding(&mut self, model: &Model, finding: &Finding, with_code: bool) {
        let mut title = signs::verdict(self.theme, finding.severity, finding.mark);
        title.push(self.span(
            format!(
                " · {} · {:.0}%",
                finding.said().category,
                finding.confidence * 100.0
            ),
            Role::Dim,
        ));
        title.extend(signs::course(model, finding));
        self.line(title);
        let first = self.lines.len();
        self.text(&finding.said().claim, Role::Text);
        self.lines[first..]
            .iter_mut()
            .flat_map(|line| &mut line.spans)
            .for_each(|span| span.style = span.style.bold());
        if let Some(why) = model.why_reopened(finding) {
            self.text(&why, Role::Warning);
        }
        finding
            .fixed
            .iter()
            .for_each(|remedy| self.text(&format!("Fixed: {}", remedy.phrase()), Role::Clear));
        if finding.is_in_doubt && finding.said_fixed_by.is_empty() {
            self.text(
                "Its lines have changed, and nobody has rechecked it.",
                Role::Dim,
            );
        }
        finding
            .muted
            .iter()
            .for_each(|why| self.text(&format!("Muted as {why}"), Role::Dim));
        model.review.trade_off(finding).iter().for_each(|entry| {
            self.item(
                self.span("§ ", Role::Dim),
                &entry.summary(),
                super::role(entry.state),
            )
        });
        finding
            .mark_reason
            .iter()
            .for_each(|reason| self.item(self.span("Reason: ", Role::Dim), reason, Role::Text));
        model
            .review
            .notes(finding)
            .for_each(|(_, note)| self.item(self.span("✎ ", Role::Comment), note, Role::Comment));
        if with_code
            && finding
                .sources
                .iter()
                .all(|source| source.said.suggestion.is_none())
        {
            self.space();
            self.code(model, finding.said(), false);
        }
        let mut sources: Vec<&RawFinding> =
            finding.sources.iter().map(|source| &**source).collect();
        sources.sort_by_key(|source| source.id != finding.lead.id);
        sources
            .into_iter()
            .for_each(|source| self.source(model, finding, source));
        self.debate(model, finding);
        if finding.fix.is_some() {
            self.code(
                model,
                &Observation {
                    suggestion: finding.fix.clone(),
                    ..finding.said().clone()
                },
                true,
            );
        }
        self.space();
        if with_code {
            self.item(
                self.span(format!("{:.0}%: ", finding.confidence * 100.0), Role::Dim),
                &finding.confidence_reason,
                Role::Dim,
            );
        }
        let debaters = model
            .review
            .debate_of(finding)
            .map_or(&[][..], |debate| &debate.debaters);
        let votes = model
            .home(finding)
            .map_or(&[][..], |hunk| &model.review.heat(hunk).votes);
        for (seat, vote) in model.review.roster.seated().zip(votes).filter(|(seat, _)| {
            seat.voter && !finding.is_from(&seat.name) && !debaters.contains(&seat.name)
        }) {
            let what = match vote {
                Vote::Cleared => "read it and raised nothing",
                Vote::Flagged => "raised something else here",
                Vote::Abstained => "abstains",
                Vote::Pending => "is still at work",
                Vote::Unseen => "never read it",
            };
            let (sign, role) = signs::vote(*vote);
            self.item(
                self.span(format!("{sign} "), role),
                &format!("{} {what}", seat.name),
                Role::Dim,
            );
        }
    }

    /// Returns the place that it is for.
    pub fn suggestion(&mut self, model: &Model, finding: &Finding) -> Option<String> {
        let (place, code) = model.review.best_suggestion(finding)?;
        self.text(&finding.said().claim, Role::Text);
        self.space();
        let said = Observation {
            place: place.clone(),
            hunks: finding.hunks.clone(),
            suggestion: Some(code),
            ..finding.said().clone()
        };
        self.code(model, &said, true);
        Some(place.to_string())
    }

    fn source(&mut self, model: &Model, finding: &Finding, source: &RawFinding) {
        let RawFinding { origin, said, .. } = source;
        let mut about: String = origin
            .model
            .iter()
            .map(|model| format!(" · {model}"))
            .collect();
        about.extend((said.severity != finding.severity).then(|| format!(" · {}", said.severity)));
        about.extend(
            said.confidence
                .map(|sure| format!(" · {:.0}% sure", sure * 100.0)),
        );
        self.space();
        self.line([
            self.span("● ", said.severity),
            self.span(origin.reviewer.as_str(), Role::Heading),
            self.span(about, Role::Dim),
        ]);
        if said.claim != finding.said().claim {
            self.item("  ".into(), &said.claim, Role::Text);
        }
        self.item(
            "  ".into(),
            &said.evidence,
            if said.claim == finding.said().claim {
                Role::Text
            } else {
                Role::Dim
            },
        );
        if said.suggestion.is_some() {
            self.code(model, said, true);
        } else if said.lost_suggestion {
            self.item(
                "  ".into(),
                "Its suggestion was dropped: it was not safe to apply.",
                Role::Dim,
            );
        }
    }

    /// The cited lines, or the suggestion as a diff against them, without the indentation that all
    /// share.
    fn code(&mut self, model: &Model, said: &Observation, as_diff: bool) {
        let old = model.review.cited(said);
        let new: Vec<&str> = said
            .suggestion
            .iter()
            .filter(|_| as_diff)
            .flat_map(|code| code.lines())
            .collect();
        let indents = old
            .iter()
            .chain(&new)
            .filter(|line| !line.trim().is_empty())
            .map(|line| line.len() - line.trim_start_matches([' ', '\t']).len());
        let shared = indents.min().unwrap_or(0);
        let before = if as_diff {
            ("- ", Role::RemovedSign, Role::Removed)
        } else {
            ("│ ", Role::Border, Role::Text)
        };
        for (lines, (sign, sign_role, role)) in
            [(old, before), (new, ("+ ", Role::AddedSign, Role::Added))]
        {
            let (style, room) = (self.theme.style(role), self.width.saturating_sub(4).max(8));
            // What a suggestion would write, and write over, is shown whole.
            let most = if as_diff { usize::MAX } else { MOST_LINES };
            for line in lines.iter().take(most) {
                let line = line
                    .get(shared..)
                    .filter(|rest| !rest.is_empty())
                    .unwrap_or(" ");
                for (part, row) in paragraphs(line, room).take(most).enumerate() {
                    let sign = self
                        .span(if part == 0 { sign } else { "  " }, sign_role)
                        .patch_style(style);
                    self.line([
                        "  ".into(),
                        sign,
                        self.span(
                            format!("{row}{}", " ".repeat(room.saturating_sub(width(row)))),
                            role,
                        ),
                    ]);
                }
            }
        }
    }

    fn rejection(&mut self, model: &Model, rejection: &Rejection) {
        let mut title = signs::verdict(
            self.theme,
            rejection.fault.severity,
            model.mark(&rejection.id),
        );
        title.push(self.span(
            format!(" · rejected · {}", rejection.origin.reviewer),
            Role::Dim,
        ));
        self.line(title);
        self.text(
            &format!("It failed the check: {}.", rejection.fault.reason),
            Role::Warning,
        );
        self.space();
        for (name, value) in rejection
            .fault
            .record
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "type")
        {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            self.item(
                self.span(format!("{name:.20}: "), Role::Dim),
                &text,
                Role::Text,
            );
        }
    }
}
