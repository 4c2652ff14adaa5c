//! What people have said about a change, folded from the series' log.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::hunks::HunkIndex;
use super::marks::{self, Given, GivenMark, MarkState};
use crate::model::{
    Annotation, ChangeInfo, Comment, CommentId, FindingId, HunkId, LineKind, Miss, Passage, Place,
    RawFinding, Severity, Signed,
};

/// In bytes. A shorter line may be in another file by chance.
const MIN_MOVED_LINE: usize = 12;

#[derive(Default)]
pub struct Annotations {
    /// By source, oldest first.
    marks: HashMap<FindingId, Vec<Given<GivenMark>>>,
    grades: HashMap<FindingId, Vec<Given<Severity>>>,
    /// Who last gave or took back each source's mark.
    pub marked_by: HashMap<FindingId, Signature>,
    pub wordings: BTreeMap<Passage, String>,
    pub apart: HashSet<FindingId>,
    pub notes: HashMap<FindingId, String>,
    pub seen: HashSet<HunkId>,
    pub comments: BTreeMap<CommentId, PlacedComment>,
    /// By the id of a comment or a commit.
    pub misses: BTreeMap<String, Miss>,
    /// The latest annotation that was folded.
    pub seq: i64,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub seq: i64,
    pub at: i64,
    /// A name from a forge begins with `@`.
    pub author: String,
    /// Whether it was given in another series.
    pub is_inherited: bool,
}

/// A comment, with its lines as they are numbered in this revision.
#[derive(Clone, Debug)]
pub struct PlacedComment {
    pub comment: Comment,
    pub author: String,
    /// The hunk that holds its last line. None once that line has left the diff.
    pub hunk: Option<usize>,
    pub place: Place,
}

impl Annotations {
    pub(super) fn mark(&self, raw: &RawFinding) -> MarkState<'_> {
        marks::mark_state(
            self.marks.get(&raw.id).map_or(&[], Vec::as_slice),
            Some(&raw.code),
        )
    }

    /// A record that failed the check cites no lines. It lasts only as long as its hunks, and its
    /// mark with it.
    pub(super) fn mark_of_rejection(&self, id: &FindingId) -> MarkState<'_> {
        marks::mark_state(self.marks.get(id).map_or(&[], Vec::as_slice), None)
    }

    /// The severity that a person has given to `raw`, if that still counts.
    pub fn grade(&self, raw: &RawFinding) -> Option<Severity> {
        marks::grade(self.grades.get(&raw.id)?, raw)
    }

    pub(super) fn apply(&mut self, signed: &Signed, info: &ChangeInfo, index: &HunkIndex) {
        self.seq = self.seq.max(signed.seq);
        match &signed.annotation {
            Annotation::Mark {
                sources,
                mark,
                reason,
            } => {
                let value = mark.map(|mark| GivenMark {
                    mark,
                    reason: reason.clone(),
                });
                for source in sources {
                    add_in_order(
                        self.marks.entry(source.clone()).or_default(),
                        signed,
                        source,
                        value.clone(),
                    );
                    if self
                        .marked_by
                        .get(source)
                        .is_none_or(|last| last.seq < signed.seq)
                    {
                        let Signed {
                            seq,
                            at,
                            is_inherited,
                            ..
                        } = *signed;
                        let signature = Signature {
                            seq,
                            at,
                            author: signed.author.clone(),
                            is_inherited,
                        };
                        self.marked_by.insert(source.clone(), signature);
                    }
                }
            }
            Annotation::Regrade { sources, severity } => {
                for source in sources {
                    add_in_order(
                        self.grades.entry(source.clone()).or_default(),
                        signed,
                        source,
                        *severity,
                    );
                }
            }
            Annotation::Wording { passage, text } if text.is_empty() => {
                drop(self.wordings.remove(passage))
            }
            Annotation::Wording { passage, text } => {
                drop(self.wordings.insert(passage.clone(), text.clone()))
            }
            Annotation::Note { source, text } if text.is_empty() => drop(self.notes.remove(source)),
            Annotation::Note { source, text } => {
                drop(self.notes.insert(source.clone(), text.clone()))
            }
            Annotation::Split {
                source,
                apart: true,
            } => self.apart.extend([source.clone()]),
            Annotation::Split {
                source,
                apart: false,
            } => self.apart.retain(|own| own != source),
            Annotation::Miss {
                id,
                miss: Some(miss),
            } => drop(self.misses.insert(id.clone(), miss.clone())),
            Annotation::Miss { id, miss: None } => drop(self.misses.remove(id)),
            Annotation::Seen { hunks, seen: true } => self.seen.extend(hunks),
            Annotation::Seen { hunks, seen: false } => {
                self.seen.retain(|hunk| !hunks.contains(hunk))
            }
            Annotation::Comment(comment) if comment.text.is_empty() => {
                drop(self.comments.remove(&comment.id))
            }
            Annotation::Comment(comment) => {
                let (hunk, place) = relocate(comment, info, index).unzip();
                let placed = PlacedComment {
                    comment: comment.clone(),
                    author: signed.author.clone(),
                    hunk,
                    place: place.unwrap_or_else(|| comment.place.clone()),
                };
                self.comments.insert(comment.id.clone(), placed);
            }
        }
    }
}

/// What was said in another series arrives with its finding, which can be after later words in this
/// one.
fn add_in_order<T>(
    history: &mut Vec<Given<T>>,
    signed: &Signed,
    source: &FindingId,
    value: Option<T>,
) {
    let position = history.partition_point(|given| given.seq <= signed.seq);
    history.insert(
        position,
        Given {
            seq: signed.seq,
            value,
            code: signed.code.get(source).cloned(),
        },
    );
}

/// In another revision, a comment goes to the nearest line with the text that it was written on,
/// however indented. If its file has none, it follows a line that has turned up in just one other
/// place.
pub(super) fn relocate(
    comment: &Comment,
    info: &ChangeInfo,
    index: &HunkIndex,
) -> Option<(usize, Place)> {
    let Place {
        path,
        side,
        line_start,
        line_end,
    } = &comment.place;
    let is_same_revision = comment.revision == info.revision;
    let quote = comment.quote.trim();
    let is_in_own_file = |hunk: &usize| {
        let file = index.file(*hunk);
        file.path == *path || file.former_path() == path || comment.later_paths.contains(&file.path)
    };
    let fitting_lines = |hunk: usize| {
        index.hunk(hunk).lines().filter_map(move |line| {
            let number = line.number(*side)?;
            let fits = if is_same_revision {
                number == *line_end
            } else {
                line.text.trim() == quote
            };
            if fits {
                Some((hunk, number, line.kind))
            } else {
                None
            }
        })
    };
    let in_own_file = index.all().filter(is_in_own_file).flat_map(fitting_lines);
    let mut found = in_own_file.min_by_key(|(_, number, _)| number.abs_diff(*line_end));
    if found.is_none() && !is_same_revision && quote.len() >= MIN_MOVED_LINE {
        let mut added = index
            .all()
            .flat_map(fitting_lines)
            .filter(|(.., kind)| *kind == LineKind::Added);
        found = added.next().filter(|_| added.next().is_none());
    }
    let (hunk, end, _) = found?;
    let line_start = end
        .saturating_sub(line_end.saturating_sub(*line_start))
        .max(1);
    Some((
        hunk,
        Place {
            path: index.file(hunk).path.clone(),
            side: *side,
            line_start,
            line_end: end,
        },
    ))
}
