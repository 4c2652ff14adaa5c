//! Moves seen marks and comments to the files that have been renamed. They would be lost otherwise,
//! because the id of a hunk depends on its path.

use super::trace::Tracer;
use crate::model::Annotation;

/// The annotations that the renamed files need, each with its author if it has one.
pub fn moved_annotations(tracer: &Tracer) -> Vec<(Option<String>, Annotation)> {
    let annotations = &tracer.earlier.annotations;
    let mut moved = Vec::new();
    for file in tracer.earlier.index.files() {
        if file
            .hunks
            .iter()
            .any(|hunk| tracer.current.index.number(hunk.id).is_some())
        {
            continue;
        }
        let Some(renamed) = tracer.current_file(file) else {
            continue;
        };
        if renamed.path == file.path {
            continue;
        }
        let seen: Vec<_> = file
            .hunks
            .iter()
            .filter(|hunk| annotations.seen.contains(&hunk.id))
            .collect();
        let hunks = tracer.equal_hunks(file, &seen);
        if !hunks.is_empty() {
            moved.push((None, Annotation::Seen { hunks, seen: true }));
        }
        for placed in annotations.comments.values() {
            if placed.place.path == file.path {
                let mut comment = placed.comment.clone();
                comment.later_paths.push(renamed.path.clone());
                moved.push((Some(placed.author.clone()), Annotation::Comment(comment)));
            }
        }
    }
    moved
}
