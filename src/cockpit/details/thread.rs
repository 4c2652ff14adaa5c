//! A comment thread of a pull request, as text: where it is, how it stands, and its posts.

use crate::cockpit::render::TextBuilder;
use crate::cockpit::theme::Role;
use crate::model::{Attachment, Post, Thread, ThreadAction, abbreviate_age};
use crate::review::Review;

/// The heading of a reply that the user has not sent.
pub const DRAFT_HEADING: &str = "✎ your reply · a draft until :submit";

/// Returns text such as " · 2 replies · resolved", to follow a name.
pub fn status_suffix(thread: &Thread) -> String {
    let mut suffix = match thread.posts.len() {
        0 | 1 => String::new(),
        2 => " · 1 reply".into(),
        posts => format!(" · {} replies", posts - 1),
    };
    let line = thread.place.line_end;
    match thread.attachment {
        Attachment::Outdated => suffix += &format!(" · outdated, was at line {line}"),
        Attachment::NewerPush => suffix += &format!(" · at line {line} of a newer push"),
        Attachment::File => suffix += " · on the whole file",
        Attachment::Lines | Attachment::Pull => {}
    }
    if thread.is_resolved {
        suffix += " · resolved";
    }
    suffix
}

/// What `:submit` will do to a thread besides replying, such as " · to be resolved".
pub fn resolution_suffix(review: &Review, thread: &Thread) -> &'static str {
    let draft = review.annotations.drafts.unsent_resolution(thread);
    match draft.and_then(|draft| draft.action.as_ref()) {
        Some(ThreadAction::Resolve) => " · to be resolved",
        Some(ThreadAction::Reopen) => " · to be reopened",
        _ => "",
    }
}

/// What a thread is about, such as "cart.py:3".
pub fn subject(thread: &Thread) -> String {
    match thread.attachment {
        Attachment::Lines => thread.place.to_string(),
        Attachment::Pull => "General thread".into(),
        Attachment::File | Attachment::Outdated | Attachment::NewerPush => {
            thread.place.path.clone()
        }
    }
}

/// Returns text such as " · 3d ago", or nothing if the forge gave no time.
pub fn age_suffix(at: i64, now: i64) -> String {
    match now - at {
        _ if at == 0 => String::new(),
        ..60_000 => " · just now".into(),
        age => format!(" · {} ago", abbreviate_age(age)),
    }
}

/// Writes a post under its author's name. `deed` follows the name, as in "sam approved".
pub fn write_post(
    out: &mut TextBuilder,
    indent: usize,
    post: &Post,
    deed: Option<(&str, Role)>,
    now: i64,
) {
    let name = format!("{}{}", " ".repeat(indent), post.author.name);
    let mut spans = vec![out.span(name, Role::Comment)];
    if let Some((text, role)) = deed {
        spans.push(out.span(format!(" {text}"), role));
    }
    spans.push(out.span(age_suffix(post.at, now), Role::Dim));
    if post.is_edited_by_another {
        spans.push(out.span(" · edited by someone else", Role::Warning));
    }
    out.line(spans);
    if !post.text.trim().is_empty() {
        out.markdown(indent + 2, &post.text, Role::Text);
    }
}
