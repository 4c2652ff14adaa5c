//! The change's history in words: what is new since the last look, and what a comparison shows.

use ratatui::text::Line;

use crate::change::FileNote;
use crate::cockpit::actions::Action;
use crate::cockpit::render::TextBuilder;
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{HistoryDiff, ViewModel};
use crate::engine::{HistoryPart, Revisions};
use crate::git::LoggedCommit;
use crate::model::{Finding, pluralize, time_ago};

/// Such as "Since you last looked, 2 hours ago: 3 files changed, 1 new finding". `None` on a first
/// visit, and if there is nothing to tell.
pub fn news(model: &ViewModel, now: i64) -> Option<String> {
    let revisions = model.history.revisions()?;
    let Some((index, at)) = revisions.last_look() else {
        let previous = revisions.previous?;
        let code = code_news(model, revisions);
        return Some(format!(
            "You have not looked at this before. Since revision {}: {code}",
            previous + 1
        ));
    };

    let mut parts = finding_news(model, revisions, index != revisions.current);
    let comments = new_comment_count(model, at);
    if comments > 0 {
        parts.push(pluralize(comments, "new comment"));
    }
    if index != revisions.current {
        parts.insert(0, code_news(model, revisions));
    } else if parts.is_empty() && revisions.previous.is_none() {
        return None;
    } else {
        parts.insert(0, "no new code".into());
    }
    let when = time_ago(at, now);
    Some(format!(
        "Since you last looked, {when}: {}",
        parts.join(", ")
    ))
}

fn code_news(model: &ViewModel, revisions: &Revisions) -> String {
    let Some(diff) = revisions
        .latest_part()
        .and_then(|part| model.history.diff(part))
    else {
        return "a new revision".into();
    };
    match (diff.index.files().len(), has_new_base(model, diff.part)) {
        (0, true) => "only the base has moved".into(),
        (0, false) => "no file changed".into(),
        (count, true) => format!("{} changed, new base", pluralize(count, "file")),
        (count, false) => format!("{} changed", pluralize(count, "file")),
    }
}

fn finding_news(model: &ViewModel, revisions: &Revisions, has_new_code: bool) -> Vec<String> {
    let is_known = |finding: &Finding| {
        let mut sources = finding.sources.iter();
        sources.any(|source| revisions.known_sources.contains(&source.id))
    };
    let mut new = 0;
    let mut fixed = 0;
    for finding in model.review.findings.all() {
        if !is_known(finding) {
            new += usize::from(finding.is_outstanding());
        } else if has_new_code && finding.is_fixed() && finding.differs_from_baseline {
            fixed += 1;
        }
    }
    let mut parts = Vec::new();
    if new > 0 {
        parts.push(pluralize(new, "new finding"));
    }
    if fixed > 0 {
        parts.push(format!("{} fixed", pluralize(fixed, "finding")));
    }
    parts
}

fn new_comment_count(model: &ViewModel, since: i64) -> usize {
    let Some(pull) = &model.review.info.pull else {
        return 0;
    };
    let viewer = pull.conversation.viewer.as_deref().unwrap_or_default();
    let in_threads = pull.threads.iter().flat_map(|thread| &thread.posts);
    let general = pull
        .conversation
        .comments
        .iter()
        .map(|comment| &comment.post);
    in_threads
        .chain(general)
        .filter(|post| post.at > since && !post.author.is_bot && !post.author.is(viewer))
        .count()
}

fn has_new_base(model: &ViewModel, part: HistoryPart) -> bool {
    match (part, model.history.revisions()) {
        (HistoryPart::Revisions { from, to }, Some(revisions)) => {
            revisions.list[from].base != revisions.list[to].base
        }
        _ => false,
    }
}

/// What a diff of the history is, in a few words.
pub fn description(model: &ViewModel, part: HistoryPart, now: i64) -> String {
    let title = model.history.title(part);
    let (HistoryPart::Revisions { from, .. }, Some(revisions)) = (part, model.history.revisions())
    else {
        return match model.history.commit(part) {
            Some(commit) => format!("Only {title}: {}", commit.subject()),
            None => "Only the work that is not committed yet".into(),
        };
    };
    match revisions.list[from].looked_at {
        Some(at) if revisions.latest_part() == Some(part) => format!(
            "What changed since you looked at revision {}, {}",
            from + 1,
            time_ago(at, now)
        ),
        _ => format!("What changed from {}", title.replace('→', "to")),
    }
}

/// Such as "3 files +10 -2".
pub fn size(diff: &HistoryDiff) -> String {
    let files = diff.index.files();
    let added: u64 = files.iter().map(|file| u64::from(file.added)).sum();
    let removed: u64 = files.iter().map(|file| u64::from(file.removed)).sum();
    format!("{} +{added} -{removed}", pluralize(files.len(), "file"))
}

/// The rows that head a diff of the history, in place of the overview.
pub fn heading(
    model: &ViewModel,
    diff: &HistoryDiff,
    width: usize,
    max_rows: usize,
) -> Vec<Line<'static>> {
    let mut out = TextBuilder::new(&model.theme, width);
    match model.history.commit(diff.part) {
        Some(commit) => {
            out.bold_text(commit.subject());
            let about = format!(
                "{} by {} · {}",
                commit.short_id(),
                commit.author,
                size(diff)
            );
            out.text(&about, Role::Dim);
            if commit.parents.len() == 2 {
                out.text(
                    "A merge shows only what was edited in it, such as conflicts.",
                    Role::Dim,
                );
            }
            write_message_body(&mut out, commit, 0);
        }
        None => {
            let title = model.history.title(diff.part);
            out.text(&format!("{} in {title}", size(diff)), Role::Heading);
            if has_new_base(model, diff.part) {
                out.text(
                    "The base has moved. What came in with it is left out.",
                    Role::Dim,
                );
            }
        }
    }
    if out.lines.len() > max_rows {
        out.lines.truncate(max_rows - 1);
        let key = model.keymap.label(Action::Commits);
        out.text(&format!("… {key} has the whole message"), Role::Dim);
    }
    out.lines
}

/// Writes what a commit's message says below its subject, as plain text.
pub fn write_message_body(out: &mut TextBuilder, commit: &LoggedCommit, indent: usize) {
    if let Some((_, body)) = commit.message.split_once('\n') {
        out.indented(indent, body.trim_start_matches(['\r', '\n']), Role::Text);
    }
}

/// The sentence below the last file of a diff of the history.
pub fn ending(model: &ViewModel, diff: &HistoryDiff) -> String {
    let key = |action| model.keymap.label(action);
    let title = model.history.title(diff.part);
    let start = if !diff.index.files().is_empty() {
        format!("End of {title}.")
    } else if has_new_base(model, diff.part) {
        "The author has changed nothing: only the base has moved.".into()
    } else {
        format!("Nothing is edited in {title}.")
    };
    let steps = model.history.commits().map_or(0, |all| all.step_count());
    match diff.part {
        HistoryPart::Commit(index) if index + 1 < steps => {
            format!("{start} {} goes to the next.", key(Action::NextCommit))
        }
        _ => format!("{start} {} shows the whole change.", key(Action::Back)),
    }
}

pub fn file_note(note: FileNote) -> &'static str {
    match note {
        FileNote::TakenBack => "taken back",
        FileNote::Conflict => "conflict with the new base",
        FileNote::WholeHunks => "changed hunks are shown whole",
        FileNote::MayHaveChanged => "cannot tell if it changed",
    }
}
