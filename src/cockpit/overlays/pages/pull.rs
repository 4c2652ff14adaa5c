//! All that the forge says about a pull request: who has reviewed it, its checks, its description,
//! and what has been said on it outside the diff.

use crate::cockpit::actions::Action;
use crate::cockpit::details::thread::{age_suffix, status_suffix, subject, write_post};
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey, Scrolling};
use crate::cockpit::render::{TextBuilder, markdown, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{ThreadLocation, ViewModel};
use crate::model::{CheckState, Participant, Pull, ReviewStatus, one_line};

/// How many characters of its first post stand for a thread in the list.
const THREAD_PREVIEW_LENGTH: usize = 60;

pub struct PullPage;

impl Page for PullPage {
    const TOGGLED_BY: Option<Action> = Some(Action::Pull);
    const SCROLLING: Scrolling = Scrolling::KeepsPlace;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let info = &state.model.review.info;
        if let Some(pull) = &info.pull {
            write_heading(out, pull, state.now);
            write_participants(out, pull);
            write_description(out, pull);
            write_comments(out, pull, state.now);
            write_checks(out, pull, state.model.is_superseded);
            write_threads(out, &state.model, state.now);
        }
        info.scope.clone()
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        keymap.hints(&[
            (Action::Down, "scroll"),
            (Action::NextThread, "next thread"),
            (Action::Back, "close"),
        ])
    }

    fn handle_key(&mut self, key: PageKey, _state: &mut State) -> Option<Response> {
        key.perform_if_in(&[Action::NextThread])
    }
}

fn write_heading(out: &mut TextBuilder, pull: &Pull, now: i64) {
    let summary = &pull.summary;
    let status = if summary.draft {
        "draft".into()
    } else {
        summary.state.to_string()
    };
    let age = age_suffix(summary.created_at.unwrap_or(0), now);
    let byline = format!(
        "{status} · {} · {} into {}{age}\n{}",
        summary.author, pull.source_branch, summary.target_branch, summary.url
    );
    out.text(&summary.title, Role::Heading);
    out.text(&byline, Role::Dim);
    if !summary.labels.is_empty() {
        out.item(
            out.span("Labels ", Role::Dim),
            &summary.labels.join(", "),
            Role::Text,
        );
    }
    let check_role = pull.check_state().map_or(Role::Dim, signs::check);
    out.item(
        out.span("CI ", Role::Dim),
        &pull.check_summary(),
        check_role,
    );

    if !pull.conversation.is_read {
        out.text("Reading the conversation…", Role::Accent);
    }
    for problem in &pull.conversation.problems {
        out.text(problem, Role::Warning);
    }
}

fn write_participants(out: &mut TextBuilder, pull: &Pull) {
    for participant in &pull.conversation.participants {
        let (sign, role) = match participant.status {
            Some(ReviewStatus::Approved) => ("✓", Role::Clear),
            Some(ReviewStatus::ChangesRequested) => ("✗", Role::Warning),
            Some(ReviewStatus::Commented | ReviewStatus::Dismissed) => ("»", Role::Dim),
            None => ("…", Role::Dim),
        };
        let text = format!("{} {}", participant.name, standing(participant));
        out.item(out.span(format!("{sign} "), role), &text, Role::Text);
    }
}

/// Completes a sentence that starts with the participant's name.
fn standing(participant: &Participant) -> String {
    let Some(status) = participant.status else {
        return "is asked for a review".into();
    };
    let mut text = verdict_words(status).0.to_owned();
    if participant.is_outdated {
        text += " before the last push";
    }
    if participant.is_requested {
        text += ", and is asked again";
    }
    text
}

fn verdict_words(status: ReviewStatus) -> (&'static str, Role) {
    match status {
        ReviewStatus::Approved => ("approved", Role::Clear),
        ReviewStatus::ChangesRequested => ("requested changes", Role::Warning),
        ReviewStatus::Commented => ("commented", Role::Dim),
        ReviewStatus::Dismissed => ("had a review dismissed", Role::Dim),
    }
}

fn write_description(out: &mut TextBuilder, pull: &Pull) {
    out.blank_line();
    if pull.description.trim().is_empty() {
        out.text("There is no description.", Role::Dim);
    } else {
        out.markdown(0, &pull.description, Role::Text);
    }
    for issue in &pull.issues {
        out.heading("Closes");
        out.text(&format!("#{} {}", issue.number, issue.title), Role::Heading);
        out.markdown(0, &issue.description, Role::Text);
    }
}

fn write_comments(out: &mut TextBuilder, pull: &Pull, now: i64) {
    for (index, comment) in pull.conversation.comments.iter().enumerate() {
        if index == 0 {
            out.heading("Conversation");
        } else {
            out.blank_line();
        }
        write_post(
            out,
            0,
            &comment.post,
            comment.verdict.map(verdict_words),
            now,
        );
    }
}

/// Lists each check, the failing ones first.
fn write_checks(out: &mut TextBuilder, pull: &Pull, is_superseded: bool) {
    let mut checks: Vec<_> = pull.checks.iter().flatten().collect();
    checks.sort_by_key(|check| check.state);
    if !checks.is_empty() {
        out.heading(if is_superseded {
            "Checks of the new push"
        } else {
            "Checks"
        });
    }
    for check in checks {
        let (sign, role) = match check.state {
            CheckState::Failing => ("✗", signs::check(check.state)),
            CheckState::Running => ("…", signs::check(check.state)),
            // It has not passed, but neither does it hold anything up.
            CheckState::Passing if !check.detail.is_empty() => ("-", Role::Dim),
            CheckState::Passing => ("✓", signs::check(check.state)),
        };
        let state = match (check.state, check.detail.as_str()) {
            (state, "") => state.to_string(),
            (CheckState::Passing, detail) => detail.to_owned(),
            (state, detail) => format!("{state}, {detail}"),
        };
        let text = format!("{} · {state}", check.name);
        out.item(out.span(format!("{sign} "), role), &text, Role::Text);
    }
}

/// Lists the open threads of the diff, and shows in full those that the diff has no place for.
fn write_threads(out: &mut TextBuilder, model: &ViewModel, now: i64) {
    let mut open = model.open_threads_in_order();
    open.retain(|(thread, _)| model.locate_thread(thread) != ThreadLocation::Elsewhere);
    if !open.is_empty() {
        out.heading("Open threads in the diff");
    }
    for (thread, _) in open {
        let Some(first) = thread.posts.first() else {
            continue;
        };
        let mut spans = vec![out.span(format!("» {}", subject(thread)), Role::Heading)];
        if model.awaits_answer(thread) {
            spans.push(out.span(" · waits for you", Role::Key));
        }
        spans.push(out.span(format!(" · {}: ", first.author.name), Role::Dim));
        let preview = one_line(&first.text, THREAD_PREVIEW_LENGTH);
        spans.extend(markdown::one_line(out.theme, &preview, Role::Text));
        out.line(spans);
    }

    let mut elsewhere: Vec<_> = model.all_threads().iter().collect();
    elsewhere.retain(|thread| model.locate_thread(thread) == ThreadLocation::Elsewhere);
    if !elsewhere.is_empty() {
        out.heading("Threads outside the diff");
    }
    for (index, thread) in elsewhere.into_iter().enumerate() {
        if index > 0 {
            out.blank_line();
        }
        out.text(
            &format!("» {}{}", subject(thread), status_suffix(thread)),
            Role::Heading,
        );
        for post in &thread.posts {
            write_post(out, 2, post, None, now);
        }
    }
}
