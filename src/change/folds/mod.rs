//! Finds the parts of a change that need little reading: blocks that moved, and lines in which only
//! white space changed. Reviewers still get every line; this is only for showing the diff.
//!
//! `lines` lists the changed lines. `respaced` pairs those that stayed in place, and `moved` those
//! that did not. No line is in two pairs, so a line that was copied still shows as new.
//! `indentation` says where white space has a meaning. This file cuts what they find into one
//! [`Fold`] for each hunk.

mod indentation;
mod lines;
mod moved;
mod respaced;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use self::indentation::{Indentation, ReadText};
use self::lines::ChangedLines;
use self::moved::{Move, Step};
use self::respaced::Respaced;
use crate::model::{ChangeInfo, FileDiff, FileStatus};

/// The folds of a change. Hunks are numbered from 0 through all the files.
#[derive(Debug, Default)]
pub struct Folds {
    by_hunk: HashMap<usize, Vec<Fold>>,
}

/// Changed lines of one hunk that a single row can stand for.
#[derive(Debug)]
pub struct Fold {
    pub kind: FoldKind,
    /// The lines in the order in which they are read.
    pub lines: Vec<FoldLine>,
    pub spacing: Spacing,
}

#[derive(Debug)]
pub enum FoldKind {
    /// The lines were removed here, and added at the other end.
    MovedTo(OtherEnd),
    MovedFrom(OtherEnd),
    /// The lines stayed in place.
    Respaced,
}

/// How the white space of a fold's lines differs from that of their twins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    Same,
    /// Only the indentation differs, and it has no meaning there.
    Reindented,
    /// The difference may have a meaning, so it is hidden only if the user asks.
    Significant,
}

/// Where moved lines went to, or came from.
#[derive(Debug)]
pub struct OtherEnd {
    pub file: usize,
    pub line: u32,
    /// The hunks that hold that end of the whole block.
    pub hunks: RangeInclusive<usize>,
}

/// A line of a fold. A position counts the hunk's lines from 0.
#[derive(Debug)]
pub enum FoldLine {
    /// A line that has a twin on the other side of the change, equal but for the fold's spacing.
    Twinned { position: usize },
    /// A line of a moved block that has no twin.
    Edited { position: usize },
    /// What the block had here before it moved.
    Former(FormerLine),
}

/// A line that was edited or dropped on the way. It belongs to the hunk that the block left.
#[derive(Debug)]
pub struct FormerLine {
    pub number: u32,
    /// The body of that hunk, and the line's bytes in it.
    pub source: Arc<str>,
    pub span: Range<usize>,
    pub has_newline: bool,
}

impl FoldLine {
    pub fn position(&self) -> Option<usize> {
        match self {
            Self::Twinned { position } | Self::Edited { position } => Some(*position),
            Self::Former(_) => None,
        }
    }

    pub fn is_edit(&self) -> bool {
        !matches!(self, Self::Twinned { .. })
    }
}

/// Whether a file has a new path, and nothing else about it has changed.
pub fn is_pure_rename(file: &FileDiff) -> bool {
    file.status == FileStatus::Renamed
        && file.mode.is_none()
        && file.unreadable.is_none()
        && matches!(&file.hunks[..], [hunk] if hunk.is_file_hunk() && hunk.heading == "renamed")
}

impl Folds {
    /// Finds the folds in time about linear in the size of the change. `read` gives a whole version
    /// of a file, if that is known. It is called only for files with re-indented lines.
    pub fn find(info: &ChangeInfo, files: &[Arc<FileDiff>], read: ReadText) -> Self {
        let mut lines = ChangedLines::of(info, files);
        let mut indentation = Indentation::new(files, read);

        // A lone bracket that seems to have stayed in place may really be part of a moved block, so
        // moves get their turn before the short runs do.
        let pairs = respaced::pair(&lines);
        let mut in_place = respaced::take_long_runs(&mut lines, &pairs);
        let moves = moved::find(&mut lines);
        in_place.extend(pairs.iter().filter(|pair| lines.are_free(**pair)));
        in_place.sort_unstable();

        let mut folds = Self::default();
        for block in respaced::blocks(&lines, &in_place, &mut indentation) {
            folds.add_respaced(&lines, &block);
        }
        for block in moves {
            folds.add_move(&lines, &block, block.spacing(&lines, &mut indentation));
        }
        folds
    }

    pub fn of_hunk(&self, hunk: usize) -> &[Fold] {
        self.by_hunk.get(&hunk).map_or(&[], Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.by_hunk.is_empty()
    }

    fn add_respaced(&mut self, lines: &ChangedLines, block: &Respaced) {
        let mut indices: Vec<usize> = block
            .pairs
            .iter()
            .flat_map(|pair| [pair.old, pair.new])
            .collect();
        indices.sort_unstable();
        for piece in indices.chunk_by(|a, b| lines[*a].hunk == lines[*b].hunk) {
            let twinned = |index: &usize| FoldLine::Twinned {
                position: lines[*index].position(),
            };
            let fold = Fold {
                kind: FoldKind::Respaced,
                lines: piece.iter().map(twinned).collect(),
                spacing: block.spacing,
            };
            self.by_hunk
                .entry(lines[piece[0]].hunk())
                .or_default()
                .push(fold);
        }
    }

    fn add_move(&mut self, lines: &ChangedLines, block: &Move, spacing: Spacing) {
        let end_at = |index: usize, all: &Range<usize>| OtherEnd {
            file: lines.file_number(index),
            line: lines[index].number,
            hunks: lines[all.start].hunk()..=lines[all.end - 1].hunk(),
        };
        let mut departure = Pieces::new(spacing);
        let mut arrival = Pieces::new(spacing);
        let mut next_old = block.old.start;
        let mut next_new = block.new.start;
        for step in &block.steps {
            let old = next_old.min(block.old.end - 1);
            let new = next_new.min(block.new.end - 1);
            let own_line = |index: usize| {
                let position = lines[index].position();
                if *step == Step::Kept {
                    FoldLine::Twinned { position }
                } else {
                    FoldLine::Edited { position }
                }
            };

            if *step != Step::Added {
                let kind = FoldKind::MovedTo(end_at(new, &block.new));
                departure.push(lines[old].hunk(), kind, own_line(old));
                next_old += 1;
            }
            let kind = FoldKind::MovedFrom(end_at(old, &block.old));
            if *step == Step::Removed {
                arrival.push(lines[new].hunk(), kind, FoldLine::Former(lines.former(old)));
            } else {
                arrival.push(lines[new].hunk(), kind, own_line(new));
                next_new += 1;
            }
        }
        for (hunk, fold) in departure.folds.into_iter().chain(arrival.folds) {
            self.by_hunk.entry(hunk).or_default().push(fold);
        }
    }
}

/// The folds at one end of a move, each with its hunk.
struct Pieces {
    folds: Vec<(usize, Fold)>,
    spacing: Spacing,
}

impl Pieces {
    fn new(spacing: Spacing) -> Self {
        Self {
            folds: Vec::new(),
            spacing,
        }
    }

    /// Adds a line. If it is the first in its hunk, it starts a fold of this `kind`.
    fn push(&mut self, hunk: usize, kind: FoldKind, line: FoldLine) {
        match self.folds.last_mut() {
            Some((last, fold)) if *last == hunk => fold.lines.push(line),
            _ => {
                let fold = Fold {
                    kind,
                    lines: vec![line],
                    spacing: self.spacing,
                };
                self.folds.push((hunk, fold));
            }
        }
    }
}
