//! The status of a comment thread on a pull request.

use crate::model::{Attachment, Thread};

/// Returns text such as " · 2 replies · resolved", to follow a name.
pub fn status_suffix(thread: &Thread) -> String {
    let mut suffix = match thread.posts.len() {
        0 | 1 => String::new(),
        2 => " · 1 reply".into(),
        posts => format!(" · {} replies", posts - 1),
    };
    if thread.attachment == Attachment::Outdated {
        suffix += &format!(" · outdated, was at line {}", thread.place.line_end);
    }
    if thread.is_resolved {
        suffix += " · resolved";
    }
    suffix
}
