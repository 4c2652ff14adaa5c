//! The entries of the preview, and how each looks.
//!
//! Whatever is ticked is shown whole, and not rendered as Markdown, which would hide some of what
//! is sent, such as comments.

use super::choices::Choices;
use crate::cockpit::render::text::clip;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::theme::Role;
use crate::forge::{Destination, Preview, RemarkPreview, ThreadWrite};
use crate::model::{PostablePart, ThreadAction, one_line, pluralize};
use crate::review::Review;

const BODY_INDENT: usize = 6;

pub enum Entry {
    /// The user's summary, as it is posted.
    Summary(String),
    /// A summary that the user wrote for another revision, and did not send.
    EarlierSummary {
        part: PostablePart,
        text: String,
    },
    Report(String),
    Remark(Box<RemarkPreview>),
    Thread(Box<ThreadWrite>),
}

/// Identifies an entry while others come and go.
#[derive(PartialEq)]
pub enum EntryKey {
    Summary,
    Part(PostablePart),
    Thread(String),
}

/// Lists the entries in the order in which readers meet them.
pub fn entries(preview: Preview, review: &Review) -> Vec<Entry> {
    let mut entries = vec![Entry::Summary(preview.summary)];
    for part in review.annotations.edited_texts.keys() {
        if let PostablePart::Introduction(revision) = part
            && *revision != review.info.revision
            && let Some(text) = review.annotations.unsent_summary(revision)
        {
            entries.push(Entry::EarlierSummary {
                part: part.clone(),
                text: text.to_owned(),
            });
        }
    }
    entries.extend(preview.report.map(Entry::Report));
    for remark in preview.remarks {
        entries.push(Entry::Remark(Box::new(remark)));
    }
    for write in preview.thread_writes {
        entries.push(Entry::Thread(Box::new(write)));
    }
    entries
}

/// What an entry shows.
struct Look<'a> {
    is_sent: bool,
    sign: (&'static str, Role),
    title: String,
    /// Says in the cockpit's own words what is special about the entry.
    note: Option<String>,
    body: &'a str,
}

impl Entry {
    pub fn key(&self) -> EntryKey {
        match self {
            Self::Summary(_) => EntryKey::Summary,
            Self::EarlierSummary { part, .. } => EntryKey::Part(part.clone()),
            Self::Report(_) => EntryKey::Part(PostablePart::Report),
            Self::Remark(shown) => EntryKey::Part(shown.remark.part.clone()),
            Self::Thread(write) if write.is_automatic => {
                EntryKey::Thread(write.draft.thread.clone())
            }
            Self::Thread(write) => EntryKey::Part(write.part()),
        }
    }

    pub fn write(&self, out: &mut TextBuilder, choices: &Choices, is_selected: bool) {
        let look = self.look(choices);
        let is_whole = look.is_sent || is_selected;
        let (tick, tick_role, text_role) = if look.is_sent {
            (" ✓ ", Role::Key, Role::Text)
        } else {
            (" · ", Role::Dim, Role::Dim)
        };
        let title_role = if look.is_sent {
            Role::Heading
        } else {
            Role::Dim
        };
        let mut title = look.title;
        if !is_whole {
            title += &format!("  {}", one_line(look.body, 200));
        }

        let start = out.lines.len();
        let (sign, sign_role) = look.sign;
        out.line([
            out.span(if is_selected { "▌" } else { " " }, Role::Accent),
            out.span(tick, tick_role),
            out.span(format!("{sign} "), sign_role),
            out.span(
                clip(&title, out.width.saturating_sub(BODY_INDENT)),
                title_role,
            ),
        ]);
        if let Some(note) = &look.note {
            out.indented(BODY_INDENT, note, Role::Warning);
        }
        if is_whole && !look.body.is_empty() {
            out.indented(BODY_INDENT, look.body, text_role);
            out.blank_line();
        }
        if is_selected {
            out.selection = start..out.lines.len();
        }
    }

    fn look(&self, choices: &Choices) -> Look<'_> {
        let own = ("✎", Role::Comment);
        match self {
            Self::Summary(text) => Look {
                is_sent: !text.is_empty(),
                sign: own,
                title: if text.is_empty() {
                    "Your summary is empty".into()
                } else {
                    "Your summary".into()
                },
                note: None,
                body: text,
            },
            Self::EarlierSummary { text, .. } => Look {
                is_sent: false,
                sign: own,
                title: "Your summary of another revision".into(),
                note: Some("Space moves it into this summary.".into()),
                body: text,
            },
            Self::Report(text) => Look {
                is_sent: choices.has_report(),
                sign: ("§", Role::Dim),
                title: "The panel's report, below your summary".into(),
                note: None,
                body: text,
            },
            Self::Remark(shown) => remark_look(shown),
            Self::Thread(write) => thread_look(write, choices),
        }
    }
}

fn remark_look(shown: &RemarkPreview) -> Look<'_> {
    let remark = &shown.remark;
    let suffix = match shown.destination {
        Destination::Lines | Destination::LeftOut => "",
        Destination::File => ", on the whole file",
        Destination::Summary if remark.is_on_diff => ", at the end of the summary",
        Destination::Summary => ", outdated, so at the end of the summary",
        Destination::NextPost => ", too much for this review, so left for the next",
    };
    Look {
        is_sent: shown.destination != Destination::LeftOut,
        sign: match remark.severity {
            Some(severity) => (signs::severity(severity), severity.into()),
            None => ("✎", Role::Comment),
        },
        title: format!("{}{suffix}", remark.place),
        note: None,
        body: &shown.text,
    }
}

fn thread_look<'a>(write: &'a ThreadWrite, choices: &Choices) -> Look<'a> {
    let name = write.draft.thread_name();
    let title = match write.draft.action {
        Some(ThreadAction::Resolve) if write.is_automatic => {
            format!("Resolve {name}, whose finding is fixed")
        }
        Some(ThreadAction::Reopen) if write.is_automatic => {
            format!("Reopen {name}, whose finding is back")
        }
        Some(ThreadAction::Resolve) => format!("Resolve {name}"),
        Some(ThreadAction::Reopen) => format!("Reopen {name}"),
        _ => format!("Reply in {name}"),
    };
    let note = match &write.thread {
        None if write.draft.is_reply() => {
            Some("The thread has been deleted. Space moves your reply into your summary.".into())
        }
        None => Some("The thread has been deleted.".into()),
        Some(thread) if !write.draft.is_reply() && thread.can_resolve == Some(false) => {
            Some("The forge says that your token may not do this.".into())
        }
        Some(_) => match write.later_comments {
            0 => None,
            later => Some(format!(
                "The thread has had {} since you began this.",
                pluralize(later, "more comment")
            )),
        },
    };
    Look {
        is_sent: write.thread.is_some() && choices.has_write(write),
        sign: ("»", Role::Comment),
        title,
        note,
        body: &write.body,
    }
}
