//! Findings and comments as boxes under the lines that they are about.

use ratatui::text::{Line, Span};

use crate::cockpit::draw::signs;
use crate::cockpit::model::Model;
use crate::cockpit::overlay::{self, about};
use crate::cockpit::text::{clip, paragraphs};
use crate::cockpit::theme::Role;
use crate::model::{
    Attachment, CommentId, Finding, FindingId, FindingState, Message, Place, Thread, one_line,
};
use crate::review::PlacedComment;

const WIDEST: usize = 96;
/// Enter shows the rest.
const MOST_ROWS: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Finding(FindingId),
    Comment(CommentId),
    /// By its number in the pull request.
    Thread(usize),
}

/// One row of a box.
pub struct Card {
    pub item: Item,
    pub is_first: bool,
    pub is_last: bool,
    pub content: Line<'static>,
    pub frame: Role,
    pub indent: usize,
    pub width: usize,
}

pub fn of_hunk(model: &Model, hunk: usize, width: usize, indent: usize) -> Vec<(Place, Vec<Card>)> {
    let findings = model
        .cards(hunk)
        .into_iter()
        .map(|own| (own.said().place.clone(), finding(model, own, width, indent)));
    let comments = model
        .review
        .said
        .comments
        .values()
        .filter(|placed| placed.hunk == Some(hunk));
    let comments =
        comments.map(|placed| (placed.place.clone(), comment(model, placed, width, indent)));
    let threads = model
        .threads(model.review.index.file_number(hunk))
        .filter(|(.., home)| *home == Some(hunk));
    let threads = threads
        .map(|(number, own, _)| (own.place.clone(), thread(model, number, own, width, indent)));
    findings.chain(threads).chain(comments).collect()
}

/// One that is settled takes a line, and any other shows its first post and its last.
pub fn thread(
    model: &Model,
    number: usize,
    thread: &Thread,
    width: usize,
    indent: usize,
) -> Vec<Card> {
    let (Some(first), Some(last)) = (thread.posts.first(), thread.posts.last()) else {
        return Vec::new();
    };
    let is_settled = thread.is_resolved || thread.attachment == Attachment::Outdated;
    let title = vec![
        Span::styled(
            format!("» {}", first.author.name),
            model
                .theme
                .style(if is_settled { Role::Dim } else { Role::Heading }),
        ),
        Span::styled(about(thread), model.theme.style(Role::Dim)),
    ];
    // One of ours repeats the card above it.
    let is_brief = is_settled || thread.ours.is_some() || thread.joins;
    let opening = if is_brief {
        one_line(
            first.text.lines().next().unwrap_or_default(),
            width.min(WIDEST).saturating_sub(8).max(8),
        )
    } else {
        first.text.clone()
    };
    let reply = (thread.posts.len() > 1 && !is_settled)
        .then(|| format!("{}: {}", last.author.name, last.text));
    let texts: Vec<_> = [(&*opening, if is_brief { Role::Dim } else { Role::Text })]
        .into_iter()
        .chain(reply.as_deref().map(|reply| (reply, Role::Comment)))
        .collect();
    boxed(
        model,
        &Item::Thread(number),
        Role::Border,
        title.into(),
        &texts,
        (width, indent),
    )
}

fn finding(model: &Model, finding: &Finding, width: usize, indent: usize) -> Vec<Card> {
    let theme = &model.theme;
    let is_set_aside =
        finding.mark.is_some_and(|mark| !mark.upholds()) || finding.state() != FindingState::Open;
    let (frame, body) = if is_set_aside {
        (Role::Border, Role::Dim)
    } else {
        (finding.severity.into(), Role::Text)
    };
    let mut title = signs::verdict(theme, finding.severity, finding.mark);
    title.push(Span::styled(
        format!(
            " · {} · {}",
            finding.said().category,
            finding.reviewers().join(", ")
        ),
        theme.style(Role::Dim),
    ));
    title.extend(signs::course(model, finding));
    let note = model.review.note(finding).map(|note| format!("✎ {note}"));
    let reopened = model.why_reopened(finding);
    let muted = finding.muted.as_ref().map(|why| format!("Muted as {why}"));
    let texts = [
        (Some(&finding.said().claim), body),
        (muted.as_ref(), Role::Dim),
        (reopened.as_ref(), Role::Warning),
        (note.as_ref(), Role::Comment),
    ];
    let thread = debate(
        model,
        finding,
        width.saturating_sub(1).min(WIDEST).saturating_sub(4).max(8),
    );
    let texts = texts
        .into_iter()
        .chain(thread.iter().map(|(line, role)| (Some(line), *role)));
    let texts: Vec<(&str, Role)> = texts
        .into_iter()
        .filter_map(|(text, role)| Some((text?.as_str(), role)))
        .collect();
    boxed(
        model,
        &Item::Finding(finding.id.clone()),
        frame,
        title.into(),
        &texts,
        (width, indent),
    )
}

/// Each debater's last word on a line, and where that leaves it. Enter shows every round.
fn debate(model: &Model, finding: &Finding, width: usize) -> Vec<(String, Role)> {
    let Some((debate, entry)) = model
        .review
        .debate_of(finding)
        .zip(model.review.trade_off(finding))
    else {
        return Vec::new();
    };
    let last_words = debate.debaters.iter().filter_map(|name| {
        debate
            .messages()
            .rfind(|it| it.reviewer == *name && it.round > 0)
    });
    let line = |message: &Message| {
        let text = format!(
            "{} {} {}: {}",
            overlay::sign(message).0,
            message.reviewer,
            message.stance.verb(),
            message.stance.argument
        );
        (clip(&text, width).into_owned(), Role::Dim)
    };
    last_words
        .map(line)
        .chain([(format!("§ {}", entry.outcome), overlay::role(entry.state))])
        .collect()
}

pub fn comment(model: &Model, placed: &PlacedComment, width: usize, indent: usize) -> Vec<Card> {
    let Place {
        line_start,
        line_end,
        ..
    } = placed.place;
    let about = match placed.hunk {
        None if placed.place.is_whole_file() => " · outdated".into(),
        None => format!(" · outdated, was at line {line_end}"),
        Some(_) if line_start < line_end => format!(" · lines {line_start}-{line_end}"),
        Some(_) => String::new(),
    };
    let theme = &model.theme;
    let title = vec![
        Span::styled(format!("✎ {}", placed.author), theme.style(Role::Comment)),
        Span::styled(about, theme.style(Role::Dim)),
        Span::styled(
            if model.review.is_bug(&placed.comment) {
                " · a bug"
            } else {
                ""
            },
            theme.style(Role::Critical),
        ),
    ];
    boxed(
        model,
        &Item::Comment(placed.comment.id.clone()),
        Role::Comment,
        title.into(),
        &[(&placed.comment.text, Role::Text)],
        (width, indent),
    )
}

fn boxed(
    model: &Model,
    item: &Item,
    frame: Role,
    title: Line<'static>,
    texts: &[(&str, Role)],
    (width, indent): (usize, usize),
) -> Vec<Card> {
    let width = width.saturating_sub(1).min(WIDEST);
    let inside = width.saturating_sub(4).max(8);
    let mut contents = vec![title];
    for (text, role) in texts {
        let mut rows: Vec<String> = paragraphs(text, inside)
            .take(MOST_ROWS + 1)
            .map(str::to_owned)
            .collect();
        if rows.len() > MOST_ROWS {
            let rest = rows.split_off(MOST_ROWS - 1).join(" ") + "…";
            rows.push(clip(&rest, inside).into_owned());
        }
        contents.extend(
            rows.into_iter()
                .map(|row| Line::from(Span::styled(row, model.theme.style(*role)))),
        );
    }
    contents.push(Line::default());
    let last = contents.len() - 1;
    let card = |(row, content)| Card {
        item: item.clone(),
        is_first: row == 0,
        is_last: row == last,
        content,
        frame,
        indent,
        width,
    };
    contents.into_iter().enumerate().map(card).collect()
}
