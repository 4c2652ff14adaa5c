//! What the forge says about a pull request: its description, and its comment threads.

use crate::cockpit::actions::Action;
use crate::cockpit::details;
use crate::cockpit::overlays::page::Page;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::model::Pull;

pub struct PullPage;

impl Page for PullPage {
    const TOGGLED_BY: Option<Action> = Some(Action::Pull);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let info = &state.model.review.info;
        if let Some(pull) = &info.pull {
            write_pull(out, pull);
        }
        info.scope.clone()
    }
}

fn write_pull(out: &mut TextBuilder, pull: &Pull) {
    let heading = &pull.summary;
    let status = if heading.draft {
        "draft".into()
    } else {
        heading.state.to_string()
    };
    let byline = format!(
        "{status} · {} · {} into {}\n{}",
        heading.author, pull.source_branch, heading.target_branch, heading.url
    );
    out.text(&heading.title, Role::Heading);
    out.text(&byline, Role::Dim);
    let check_role = pull.check_state().map_or(Role::Dim, signs::check);
    out.item(
        out.span("CI ", Role::Dim),
        &pull.check_summary(),
        check_role,
    );

    out.blank_line();
    out.markdown(0, &pull.description, Role::Text);
    for issue in &pull.issues {
        out.heading("Closes");
        out.text(&format!("#{} {}", issue.number, issue.title), Role::Heading);
        out.markdown(0, &issue.description, Role::Text);
    }
}

pub struct ThreadPage {
    /// The thread's position in the pull request.
    pub number: usize,
}

impl Page for ThreadPage {
    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let Some(thread) = state.model.thread(self.number) else {
            return String::new();
        };
        for post in &thread.posts {
            out.blank_line();
            out.text(&post.author.name, Role::Comment);
            out.markdown(2, &post.text, Role::Text);
        }
        format!("{}{}", thread.place, details::thread::status_suffix(thread))
    }
}
