//! What people have said about a change, folded from the series' log.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::hunks::HunkIndex;
use crate::contract::{
    Annotation, ChangeInfo, Comment, CommentId, FindingId, HunkId, Mark, Miss, Passage, Place, Severity, Signed,
};

#[derive(Default)]
pub struct Annotations {
    /// By source, each with its reason.
    pub marks: HashMap<FindingId, (Mark, Option<String>)>,
    /// Who last gave or took back each source's mark, and when. A name from a forge begins with `@`.
    pub marked_by: HashMap<FindingId, (String, i64)>,
    pub wordings: BTreeMap<Passage, String>,
    pub grades: HashMap<FindingId, Severity>,
    pub apart: HashSet<FindingId>,
    pub notes: HashMap<FindingId, String>,
    pub seen: HashSet<HunkId>,
    pub comments: BTreeMap<CommentId, PlacedComment>,
    /// By the id of a comment or a commit.
    pub misses: BTreeMap<String, Miss>,
    /// The last annotation that was folded.
    pub seq: i64,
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
    pub(super) fn apply(&mut self, signed: &Signed, info: &ChangeInfo, index: &HunkIndex) {
        fn set<T>(map: &mut HashMap<FindingId, T>, source: &FindingId, value: Option<T>) {
            match value {
                Some(value) => map.insert(source.clone(), value),
                None => map.remove(source),
            };
        }
        self.seq = signed.seq;
        match &signed.annotation {
            Annotation::Wording { passage, text } if text.is_empty() => drop(self.wordings.remove(passage)),
            Annotation::Wording { passage, text } => drop(self.wordings.insert(passage.clone(), text.clone())),
            Annotation::Mark { sources, mark, reason } => {
                self.marked_by
                    .extend(sources.iter().map(|source| (source.clone(), (signed.author.clone(), signed.at))));
                sources.iter().for_each(|source| set(&mut self.marks, source, mark.map(|mark| (mark, reason.clone()))));
            }
            Annotation::Regrade { sources, severity } => {
                sources.iter().for_each(|source| set(&mut self.grades, source, *severity));
            }
            Annotation::Note { source, text } => {
                set(&mut self.notes, source, Some(text.clone()).filter(|text| !text.is_empty()))
            }
            Annotation::Split { source, apart: true } => self.apart.extend([source.clone()]),
            Annotation::Split { source, apart: false } => self.apart.retain(|own| own != source),
            Annotation::Miss { id, miss: Some(miss) } => drop(self.misses.insert(id.clone(), miss.clone())),
            Annotation::Miss { id, miss: None } => drop(self.misses.remove(id)),
            Annotation::Seen { hunks, seen: true } => self.seen.extend(hunks),
            Annotation::Seen { hunks, seen: false } => self.seen.retain(|hunk| !hunks.contains(hunk)),
            Annotation::Comment(comment) if comment.text.is_empty() => drop(self.comments.remove(&comment.id)),
            Annotation::Comment(comment) => {
                let (hunk, place) = relocate(comment, info, index).unzip();
                let (author, place) = (signed.author.clone(), place.unwrap_or_else(|| comment.place.clone()));
                self.comments
                    .insert(comment.id.clone(), PlacedComment { comment: comment.clone(), author, hunk, place });
            }
        }
    }
}

/// In another revision, a comment goes to the nearest line with the text that it was written on.
fn relocate(comment: &Comment, info: &ChangeInfo, index: &HunkIndex) -> Option<(usize, Place)> {
    let Place { path, side, line_start, line_end } = &comment.place;
    let hunks = index.all().filter(|hunk| {
        let file = index.file(*hunk);
        file.path == *path || file.former_path() == path || comment.later_paths.contains(&file.path)
    });
    let lines = hunks
        .flat_map(|hunk| index.hunk(hunk).lines().filter_map(move |line| Some((hunk, line.number(*side)?, line.text))));
    let fits = |number, text: &str| {
        if comment.revision == info.revision { number == *line_end } else { text == comment.quote }
    };
    let (hunk, end, _) = lines
        .filter(|(_, number, text)| fits(*number, text))
        .min_by_key(|(_, number, _)| number.abs_diff(*line_end))?;
    let line_start = end.saturating_sub(line_end.saturating_sub(*line_start)).max(1);
    Some((hunk, Place { path: index.file(hunk).path.clone(), side: *side, line_start, line_end: end }))
}
