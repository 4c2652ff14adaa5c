//! Moves seen marks and comments to the files that have got another name. The id of a hunk depends
//! on its path.

use super::trace::Tracer;
use crate::model::Annotation;

/// Each comes with its author, if it has one.
pub fn annotations(tracer: &Tracer) -> Vec<(Option<String>, Annotation)> {
    let said = &tracer.then.said;
    let mut annotations = Vec::new();
    for file in tracer.then.index.files() {
        if file
            .hunks
            .iter()
            .any(|hunk| tracer.now.index.number(hunk.id).is_some())
        {
            continue;
        }
        let Some(renamed) = tracer.successor(file).filter(|now| now.path != file.path) else {
            continue;
        };
        let seen: Vec<_> = file
            .hunks
            .iter()
            .filter(|hunk| said.seen.contains(&hunk.id))
            .collect();
        let hunks = tracer.equals(file, &seen);
        if !hunks.is_empty() {
            annotations.push((None, Annotation::Seen { hunks, seen: true }));
        }
        for placed in said
            .comments
            .values()
            .filter(|placed| placed.place.path == file.path)
        {
            let mut comment = placed.comment.clone();
            comment.later_paths.push(renamed.path.clone());
            annotations.push((Some(placed.author.clone()), Annotation::Comment(comment)));
        }
    }
    annotations
}
