//! Source code that is shown by itself, highlighted and wrapped.
//!
//! Pages are written again for every frame, so the rows of recent texts are cached.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use ratatui::text::Line;

use super::code_colours;
use super::styled::StyledText;
use crate::cockpit::render::text::file_name;
use crate::cockpit::theme::{Role, Theme};

/// The cache starts afresh when it holds this many texts.
const MAX_CACHED_TEXTS: usize = 1024;
const MIN_WIDTH: usize = 8;

thread_local! {
    static CACHE: RefCell<HashMap<u64, WrappedCode>> = RefCell::default();
}

struct WrappedCode {
    lines: Vec<Vec<StyledText>>,
    /// While its colours are still to come, how many other texts had theirs when it was made.
    waits_since: Option<u64>,
}

impl WrappedCode {
    fn new(language: &str, code: &str, width: usize) -> Self {
        let finished = code_colours::finished_count();
        let (lines, is_waiting) = code_colours::lines(language, code);
        Self {
            lines: lines.iter().map(|line| line.wrap(width)).collect(),
            waits_since: if is_waiting { Some(finished) } else { None },
        }
    }

    fn may_have_new_colours(&self) -> bool {
        self.waits_since
            .is_some_and(|finished| finished != code_colours::finished_count())
    }
}

/// The rows of each line of `code` at `width` columns, in the language of the file `path`.
pub fn code_rows(theme: &Theme, path: &str, code: &str, width: usize) -> Vec<Vec<Line<'static>>> {
    let name = file_name(path);
    let language = name
        .rsplit_once('.')
        .map_or(name, |(_, extension)| extension);
    let width = width.max(MIN_WIDTH);
    let mut hasher = DefaultHasher::new();
    (language, code, width).hash(&mut hasher);

    CACHE.with_borrow_mut(|cache| {
        if cache.len() >= MAX_CACHED_TEXTS {
            cache.clear();
        }
        let wrap = || WrappedCode::new(language, code, width);
        let wrapped = cache.entry(hasher.finish()).or_insert_with(wrap);
        if wrapped.may_have_new_colours() {
            *wrapped = wrap();
        }
        let mut lines = Vec::new();
        for rows in &wrapped.lines {
            lines.push(
                rows.iter()
                    .map(|row| row.to_line(theme, Role::Text))
                    .collect(),
            );
        }
        lines
    })
}
