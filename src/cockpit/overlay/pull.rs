//! The pages of a pull request: what it says of itself, a thread, and the review that is about to
//! be posted.

use std::collections::BTreeSet;

use super::Writer;
use crate::cockpit::draw::signs;
use crate::cockpit::model::Model;
use crate::cockpit::text::clip;
use crate::cockpit::theme::Role;
use crate::forge::{self, Remark};
use crate::model::{Attachment, Passage, Pull, Thread, one_line};

/// The choices that the user makes before posting. The texts are annotations, and so are never
/// lost.
#[derive(Default)]
pub struct Preview {
    /// 0 is the summary, and the remarks follow.
    pub selected: usize,
    /// Those that are accepted and left out, or the other way round.
    pub toggled: BTreeSet<Passage>,
}

impl Preview {
    pub fn takes(&self, remark: &Remark) -> bool {
        remark.is_endorsed != self.toggled.contains(&remark.passage)
    }
}

impl Writer<'_> {
    pub fn pull(&mut self, pull: &Pull) {
        let heading = &pull.heading;
        self.text(&heading.title, Role::Heading);
        let state = if heading.draft {
            "draft".into()
        } else {
            heading.state.to_string()
        };
        self.text(
            &format!(
                "{state} · {} · {} into {}\n{}",
                heading.author, pull.source_branch, heading.target_branch, heading.url
            ),
            Role::Dim,
        );
        self.item(
            self.span("CI ", Role::Dim),
            &pull.check_summary(),
            pull.check_state().map_or(Role::Dim, signs::check),
        );
        self.space();
        self.text(&pull.description, Role::Text);
        for issue in &pull.issues {
            self.heading("Closes");
            self.text(&format!("#{} {}", issue.number, issue.title), Role::Heading);
            self.text(&issue.description, Role::Text);
        }
    }

    pub fn thread(&mut self, thread: &Thread) {
        for post in &thread.posts {
            self.space();
            self.text(&post.author.name, Role::Comment);
            self.item("  ".into(), &post.text, Role::Text);
        }
    }

    /// Only what is selected is shown whole.
    pub fn preview(&mut self, model: &Model, preview: &Preview) {
        let (review, remarks) = (&model.review, forge::remarks(&model.review));
        let pointer = |number| {
            if number == preview.selected {
                "▌"
            } else {
                " "
            }
        };
        self.line([
            self.span(pointer(0), Role::Accent),
            self.span(" ✓ ", Role::Key),
            self.span("Summary", Role::Heading),
        ]);
        if preview.selected == 0 {
            let message = review
                .said
                .wordings
                .get(&Passage::Message(review.info.revision.clone()));
            message.into_iter().for_each(|message| {
                self.item("    ".into(), &format!("{message}\n"), Role::Comment)
            });
            self.item("    ".into(), &forge::summary(review, &[]), Role::Text);
            self.space();
        }
        self.selection = 0..self.lines.len();
        for (remark, number) in remarks.iter().zip(1..) {
            let (start, is_chosen) = (self.lines.len(), preview.takes(remark));
            let (sign, role) = remark.severity.map_or(("✎", Role::Comment), |severity| {
                (signs::severity(severity), severity.into())
            });
            let title = self.title(model, remark, number == preview.selected);
            self.line([
                self.span(pointer(number), Role::Accent),
                self.span(
                    if is_chosen { " ✓ " } else { " · " },
                    if is_chosen { Role::Key } else { Role::Dim },
                ),
                self.span(format!("{sign} "), role),
                self.span(title, if is_chosen { Role::Text } else { Role::Dim }),
            ]);
            if number == preview.selected {
                self.item("      ".into(), &remark.text, Role::Text);
                remark.suggestion.iter().for_each(|code| {
                    self.item(
                        "      ".into(),
                        &format!("Suggested:\n{code}"),
                        Role::AddedSign,
                    )
                });
                self.space();
                self.selection = start..self.lines.len();
            }
        }
    }

    fn title(&self, model: &Model, remark: &Remark, is_selected: bool) -> String {
        let claim = if let Passage::Finding(id) = &remark.passage {
            model.review.findings.get(id).map(|it| &it.said().claim)
        } else {
            None
        };
        let words = if is_selected {
            String::new()
        } else {
            one_line(claim.unwrap_or(&remark.text), 200)
        };
        let note = if remark.is_on_diff {
            ""
        } else {
            " (outdated; it goes into the summary)"
        };
        clip(
            &format!("{}{note}  {words}", remark.place),
            self.width.saturating_sub(6),
        )
        .into_owned()
    }
}

/// " · 2 replies · resolved", to follow a name.
pub fn about(thread: &Thread) -> String {
    let replies = match thread.posts.len() {
        ..=1 => None,
        2 => Some("1 reply".into()),
        posts => Some(format!("{} replies", posts - 1)),
    };
    let outdated = (thread.attachment == Attachment::Outdated)
        .then(|| format!("outdated, was at line {}", thread.place.line_end));
    [
        replies,
        outdated,
        thread.is_resolved.then(|| "resolved".into()),
    ]
    .into_iter()
    .flatten()
    .map(|part| format!(" · {part}"))
    .collect()
}
