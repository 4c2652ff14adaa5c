//! Lays a hunk's folds over its lines: which lines are shown, in which order, and what the row that
//! stands for the others says.

use std::sync::Arc;

use super::folds::cited_places;
use super::line::CodeLine;
use super::outline::Outline;
use crate::change::{Fold, FoldKind, FoldLine, OtherEnd, Spacing};
use crate::cockpit::view_model::ViewModel;
use crate::model::{LineKind, Place, pluralize};

/// The row that heads a fold.
pub struct FoldRow {
    /// The fold's index in its hunk.
    pub index: usize,
    pub is_open: bool,
    /// How many cards are about its lines.
    pub cards: usize,
    /// All its lines, shown or not, as indices into the layout's lines.
    pub lines: Vec<usize>,
    /// Those of them that have no row.
    pub hidden: Vec<usize>,
    pub label: Label,
}

/// What a fold's row says. It is in parts, so that a long path can be cut and the rest kept.
#[derive(Default)]
pub struct Label {
    pub start: String,
    pub place: String,
    pub end: String,
}

/// Lines to show, under the row of their fold if they have one.
#[derive(Default)]
pub struct Section {
    pub fold: Option<FoldRow>,
    pub shown: Vec<usize>,
}

/// Divides a hunk's `lines` into sections. It adds the former lines of moved blocks to `lines`.
pub fn sections(
    model: &ViewModel,
    outline: &Outline,
    hunk: usize,
    lines: &mut Vec<CodeLine>,
) -> Vec<Section> {
    let count = lines.len();
    let folds = outline.folds.in_effect(hunk);
    if folds.is_empty() {
        return vec![Section {
            fold: None,
            shown: (0..count).collect(),
        }];
    }

    let places = cited_places(model, hunk);
    let mut order = Order {
        owners: vec![None; count],
        is_placed: vec![false; count],
        folded: Vec::new(),
        sections: Vec::new(),
    };
    for (index, fold) in folds {
        let members = members(fold, lines);
        let all: Vec<usize> = members.iter().map(|member| member.line).collect();
        let cards = count_cards(&places, &all, lines);
        let is_open = outline.folds.is_open(hunk, index, cards);
        let shows_edits = match &fold.kind {
            FoldKind::MovedTo(end) => !shows_arrival(model, outline, end),
            _ => true,
        };

        let mut shown = Vec::new();
        let mut hidden = Vec::new();
        for member in members {
            if member.line < count {
                order.owners[member.line] = Some(order.folded.len());
            }
            if is_open || (member.is_edit && shows_edits) {
                shown.push(member.line);
            } else {
                hidden.push(member.line);
            }
        }
        let label = label(model, fold, &all, lines);
        let row = FoldRow {
            index,
            is_open,
            cards,
            lines: all,
            hidden,
            label,
        };
        order.folded.push(Section {
            fold: Some(row),
            shown,
        });
    }
    for line in 0..count {
        order.place(line, lines);
    }
    order.sections
}

/// A line of a fold, as an index into the layout's lines.
struct Member {
    line: usize,
    is_edit: bool,
}

fn members(fold: &Fold, lines: &mut Vec<CodeLine>) -> Vec<Member> {
    let first_in_hunk = lines.iter().take_while(|line| !line.is_in_hunk).count();
    let mut members: Vec<Member> = Vec::new();
    for fold_line in &fold.lines {
        let line = match fold_line {
            FoldLine::Twinned { position } | FoldLine::Edited { position } => {
                first_in_hunk + position
            }
            FoldLine::Former(former) => {
                let source = Arc::clone(&former.source);
                lines.push(CodeLine::former(
                    former.number,
                    source,
                    former.span.clone(),
                    former.has_newline,
                ));
                lines.len() - 1
            }
        };
        // The unchanged blank lines inside a re-indented block fold with it.
        if matches!(fold.kind, FoldKind::Respaced)
            && let Some(previous) = members.last().map(|member| member.line)
        {
            for between in (previous + 1..line).filter(|at| lines[*at].kind == LineKind::Context) {
                members.push(Member {
                    line: between,
                    is_edit: false,
                });
            }
        }
        members.push(Member {
            line,
            is_edit: fold_line.is_edit(),
        });
    }
    members
}

fn count_cards(places: &[Place], members: &[usize], lines: &[CodeLine]) -> usize {
    let is_inside = |place: &&Place| members.iter().any(|line| lines[*line].is_within(place));
    places.iter().filter(is_inside).count()
}

/// Whether the edits to a moved block are on show where it arrives. If not, the place that it left
/// must show the lines that it lost.
fn shows_arrival(model: &ViewModel, outline: &Outline, end: &OtherEnd) -> bool {
    let is_shown = |hunk| !outline.folds.is_held(hunk) && !outline.is_hunk_folded(model, hunk);
    outline.queue.is_none()
        && outline.only.is_none()
        && !outline.is_file_folded(model, end.file)
        && end.hunks.clone().all(is_shown)
}

fn label(model: &ViewModel, fold: &Fold, members: &[usize], lines: &[CodeLine]) -> Label {
    let count = |kind| {
        members
            .iter()
            .filter(|line| lines[**line].is_in_hunk && lines[**line].kind == kind)
            .count()
    };
    let removed = count(LineKind::Removed);
    let added = count(LineKind::Added);
    let edits = fold.lines.iter().filter(|line| line.is_edit()).count();

    let (start, other) = match &fold.kind {
        FoldKind::MovedTo(end) => (format!("{} moved to ", pluralize(removed, "line")), end),
        FoldKind::MovedFrom(end) => (format!("{} moved from ", pluralize(added, "line")), end),
        FoldKind::Respaced => {
            let start = describe_respaced(fold.spacing, removed, added);
            return Label {
                start,
                ..Label::default()
            };
        }
    };
    let mut end = String::new();
    if fold.spacing != Spacing::Same {
        end += ", re-indented";
    }
    match fold.kind {
        _ if edits == 0 => {}
        FoldKind::MovedTo(_) => end += &format!(", {edits} edited or dropped"),
        _ => end += ", with these edits:",
    }
    let place = format!(
        "{}:{}",
        model.shown().index.files()[other.file].path,
        other.line
    );
    Label { start, place, end }
}

/// The counts differ where a long block goes on in another hunk.
fn describe_respaced(spacing: Spacing, removed: usize, added: usize) -> String {
    let lines = match (removed, added) {
        _ if removed == added => pluralize(added, "line"),
        (_, 0) => pluralize(removed, "old line"),
        (0, _) => pluralize(added, "new line"),
        _ => format!("{removed} old and {}", pluralize(added, "new line")),
    };
    if spacing == Spacing::Reindented {
        format!("{lines} re-indented")
    } else {
        format!("{lines} changed only in white space")
    }
}

/// Puts the lines and the folds of a hunk in the order in which they are shown.
struct Order {
    /// For each line, the index in `folded` of the fold that has it.
    owners: Vec<Option<usize>>,
    is_placed: Vec<bool>,
    folded: Vec<Section>,
    sections: Vec<Section>,
}

impl Order {
    fn place(&mut self, line: usize, lines: &[CodeLine]) {
        if std::mem::replace(&mut self.is_placed[line], true) {
            return;
        }
        let Some(owner) = self.owners[line] else {
            match self.sections.last_mut() {
                Some(section) if section.fold.is_none() => section.shown.push(line),
                _ => self.sections.push(Section {
                    fold: None,
                    shown: vec![line],
                }),
            }
            return;
        };

        let section = std::mem::take(&mut self.folded[owner]);
        let Some(fold) = &section.fold else { return };
        // A re-indented block has old and new lines. What was added above it goes above its row.
        let is_added = |at: &usize| lines[*at].kind == LineKind::Added;
        let first_added = fold.lines.iter().copied().find(is_added).unwrap_or(line);
        for above in (line..first_added).filter(is_added) {
            self.place(above, lines);
        }
        self.sections.push(section);
    }
}
