//! The current marks, comments and notes on a change, built from the log of annotations.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::drafts::Drafts;
use super::hunks::HunkIndex;
use super::marks::{self, GivenMark, HistoryEntry, MarkState};
use crate::model::{
    Annotation, ChangeInfo, Comment, CommentId, FileDiff, FindingId, HunkId, LineKind, MissedBug,
    Place, PostablePart, RawFinding, Severity, StoredAnnotation,
};

/// A comment follows its line into another file only if the line has this many bytes. A shorter
/// line may be there by chance.
const MIN_MOVED_LINE_BYTES: usize = 12;

#[derive(Default)]
pub struct Annotations {
    /// Every mark that each source was given, oldest first.
    marks: HashMap<FindingId, Vec<HistoryEntry<GivenMark>>>,
    /// Every severity that each source was given, oldest first.
    severities: HashMap<FindingId, Vec<HistoryEntry<Severity>>>,
    /// Who last gave or removed each source's mark.
    pub marked_by: HashMap<FindingId, MarkAuthor>,
    /// The texts that a person wants posted in place of the default ones.
    pub edited_texts: BTreeMap<PostablePart, String>,
    pub drafts: Drafts,
    /// The sources that a person keeps out of every merge.
    pub split_off: HashSet<FindingId>,
    pub notes: HashMap<FindingId, String>,
    pub seen: HashSet<HunkId>,
    pub comments: BTreeMap<CommentId, PlacedComment>,
    /// The bugs that no reviewer reported, by the id of the comment or commit that revealed each.
    pub missed_bugs: BTreeMap<String, MissedBug>,
    /// The highest sequence number of any annotation that was applied.
    pub seq: i64,
}

/// Who gave or removed a mark, and when.
#[derive(Clone, Debug)]
pub struct MarkAuthor {
    pub seq: i64,
    pub at: i64,
    /// A name from a forge begins with `@`.
    pub author: String,
    /// Whether the mark was given in another series.
    pub is_inherited: bool,
}

/// A comment, with its lines as they are numbered in this revision.
#[derive(Clone, Debug)]
pub struct PlacedComment {
    pub comment: Comment,
    pub author: String,
    /// The hunk that holds its last line, or `None` once that line has left the diff. A comment
    /// on a whole file has none.
    pub hunk: Option<usize>,
    /// Whether its line, or its file if it is on a whole file, has left the diff.
    pub is_outdated: bool,
    pub place: Place,
}

impl Annotations {
    /// The user's summary of the revision with this id, unless it has been sent.
    pub fn unsent_summary(&self, revision: &str) -> Option<&str> {
        let part = PostablePart::Introduction(revision.to_owned());
        let text = self.edited_texts.get(&part)?;
        if self.drafts.was_sent(&part, text) {
            return None;
        }
        Some(text)
    }

    pub(super) fn mark_state(&self, raw: &RawFinding) -> MarkState<'_> {
        marks::mark_state(self.mark_history(&raw.id), Some(&raw.code_hash))
    }

    /// Returns the mark of an invalid record. The record cites no lines, so its mark cannot lapse.
    /// It lasts only as long as its hunks, and its mark goes with it.
    pub(super) fn mark_state_of_rejection(&self, id: &FindingId) -> MarkState<'_> {
        marks::mark_state(self.mark_history(id), None)
    }

    fn mark_history(&self, id: &FindingId) -> &[HistoryEntry<GivenMark>] {
        self.marks.get(id).map_or(&[], Vec::as_slice)
    }

    /// The severity that a person has given to `raw`, if that still counts.
    pub fn severity_override(&self, raw: &RawFinding) -> Option<Severity> {
        marks::severity_override(self.severities.get(&raw.id)?, raw)
    }

    pub(super) fn apply(
        &mut self,
        stored: &StoredAnnotation,
        info: &ChangeInfo,
        index: &HunkIndex,
    ) {
        self.seq = self.seq.max(stored.seq);
        match &stored.annotation {
            Annotation::Mark {
                sources,
                mark,
                reason,
            } => {
                let given = mark.map(|mark| GivenMark {
                    mark,
                    reason: reason.clone(),
                });
                for source in sources {
                    self.add_mark(stored, source, given.clone());
                }
            }
            Annotation::SetSeverity { sources, severity } => {
                for source in sources {
                    let history = self.severities.entry(source.clone()).or_default();
                    insert_in_order(history, stored, source, *severity);
                }
            }
            Annotation::ThreadDraft(draft) => self.drafts.put(draft),
            Annotation::Sent { part, text } => self.drafts.record_as_sent(part, text),
            Annotation::EditedText { part, text } => {
                // A summary starts empty once it is sent, so whatever is typed next is a new one.
                if matches!(part, PostablePart::Introduction(_)) {
                    self.drafts.forget_as_sent(part);
                }
                if text.is_empty() {
                    self.edited_texts.remove(part);
                } else {
                    self.edited_texts.insert(part.clone(), text.clone());
                }
            }
            Annotation::Note { source, text } => {
                if text.is_empty() {
                    self.notes.remove(source);
                } else {
                    self.notes.insert(source.clone(), text.clone());
                }
            }
            Annotation::Split { source, is_split } => {
                if *is_split {
                    self.split_off.insert(source.clone());
                } else {
                    self.split_off.remove(source);
                }
            }
            Annotation::MissedBug { id, bug } => {
                if let Some(bug) = bug {
                    self.missed_bugs.insert(id.clone(), bug.clone());
                } else {
                    self.missed_bugs.remove(id);
                }
            }
            Annotation::Seen { hunks, seen } => {
                if *seen {
                    self.seen.extend(hunks);
                } else {
                    self.seen.retain(|hunk| !hunks.contains(hunk));
                }
            }
            Annotation::Comment(comment) => {
                if comment.text.is_empty() {
                    self.comments.remove(&comment.id);
                } else {
                    let placed = PlacedComment::new(comment, &stored.author, info, index);
                    self.comments.insert(comment.id.clone(), placed);
                }
            }
        }
    }

    fn add_mark(&mut self, stored: &StoredAnnotation, source: &FindingId, mark: Option<GivenMark>) {
        let history = self.marks.entry(source.clone()).or_default();
        insert_in_order(history, stored, source, mark);
        let last_author = self.marked_by.get(source);
        if last_author.is_none_or(|last| last.seq < stored.seq) {
            let author = MarkAuthor {
                seq: stored.seq,
                at: stored.at,
                author: stored.author.clone(),
                is_inherited: stored.is_inherited,
            };
            self.marked_by.insert(source.clone(), author);
        }
    }
}

impl PlacedComment {
    fn new(comment: &Comment, author: &str, info: &ChangeInfo, index: &HunkIndex) -> Self {
        let mut placed = Self {
            comment: comment.clone(),
            author: author.to_owned(),
            hunk: None,
            is_outdated: true,
            place: comment.place.clone(),
        };
        if comment.is_on_file() {
            if let Some(file) = index.files().iter().find(|file| is_file_of(comment, file)) {
                placed.is_outdated = false;
                placed.place.path.clone_from(&file.path);
            }
        } else if let Some((hunk, place)) = place_comment(comment, info, index) {
            placed.hunk = Some(hunk);
            placed.is_outdated = false;
            placed.place = place;
        }
        placed
    }
}

/// Whether `comment` was written in `file`, under its present name or an earlier one.
fn is_file_of(comment: &Comment, file: &FileDiff) -> bool {
    let path = &comment.place.path;
    file.path == *path || file.base_path() == path || comment.later_paths.contains(&file.path)
}

/// Inserts an annotation into `history` by sequence number. It cannot simply be appended, because
/// an annotation from another series can arrive after later ones from this series.
fn insert_in_order<T>(
    history: &mut Vec<HistoryEntry<T>>,
    stored: &StoredAnnotation,
    source: &FindingId,
    value: Option<T>,
) {
    let entry = HistoryEntry {
        seq: stored.seq,
        value,
        code: stored.code_hashes.get(source).cloned(),
    };
    let position = history.partition_point(|earlier| earlier.seq <= stored.seq);
    history.insert(position, entry);
}

/// Finds the hunk and the lines that a comment is on in this revision.
///
/// A comment from another revision goes to the nearest line that has the text it was written on,
/// however that is indented. If its file has no such line, it follows a line that was added in
/// exactly one other place. One on lines that the change had lost already is not followed, since
/// any line with the same text is another line.
pub(super) fn place_comment(
    comment: &Comment,
    info: &ChangeInfo,
    index: &HunkIndex,
) -> Option<(usize, Place)> {
    if comment.is_on_file() || comment.is_on_history() {
        return None;
    }
    let Place {
        side,
        line_start,
        line_end,
        ..
    } = &comment.place;
    let is_same_revision = comment.revision == info.revision;
    let quote = comment.quote.trim();
    let is_in_same_file = |hunk: &usize| is_file_of(comment, index.file(*hunk));
    let matching_lines = |hunk: usize| {
        index.hunk(hunk).lines().filter_map(move |line| {
            let number = line.number(*side)?;
            let is_match = if is_same_revision {
                number == *line_end
            } else {
                line.text.trim() == quote
            };
            if !is_match {
                return None;
            }
            Some((hunk, number, line.kind))
        })
    };

    let in_same_file = index.all().filter(is_in_same_file).flat_map(matching_lines);
    let mut found = in_same_file.min_by_key(|(_, number, _)| number.abs_diff(*line_end));
    if found.is_none() && !is_same_revision && quote.len() >= MIN_MOVED_LINE_BYTES {
        let anywhere = index.all().flat_map(matching_lines);
        let mut added = anywhere.filter(|(.., kind)| *kind == LineKind::Added);
        found = added.next();
        if found.is_some() && added.next().is_some() {
            return None;
        }
    }

    let (hunk, last_line, _) = found?;
    let lines_above = line_end.saturating_sub(*line_start);
    let place = Place {
        path: index.file(hunk).path.clone(),
        side: *side,
        line_start: last_line.saturating_sub(lines_above).max(1),
        line_end: last_line,
    };
    Some((hunk, place))
}
