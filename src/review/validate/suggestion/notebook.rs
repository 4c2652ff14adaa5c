//! In a notebook, a suggestion is text for one cell. It is never JSON, which only
//! `change::Rewrite` writes.

use crate::model::{FileDiff, IMAGE_LEFT_OUT, Place};

/// Whether `code` can take the place of the `cited` lines of a notebook.
pub fn fits_cell(code: &str, file: &FileDiff, place: &Place, cited: &[impl AsRef<str>]) -> bool {
    let cell = file.cell_at(place.side, place.line_start);
    if !cell.is_some_and(|cell| cell.has_source_at(&place.lines())) {
        return false;
    }
    let mut cited = cited.iter().map(AsRef::as_ref);
    // The image would be lost.
    if code.contains(IMAGE_LEFT_OUT) || cited.clone().any(|line| line.contains(IMAGE_LEFT_OUT)) {
        return false;
    }
    // A reviewer that has read the file itself may answer with lines of its JSON.
    !code.lines().all(is_json_string) || cited.all(is_json_string) && !code.contains("\\n\"")
}

fn is_json_string(line: &str) -> bool {
    serde_json::from_str::<String>(line.trim().trim_end_matches(',')).is_ok()
}
