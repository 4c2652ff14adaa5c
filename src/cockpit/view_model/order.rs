//! The order in which the files of a change are shown.
//!
//! Files arrive one by one, in path order, and the first ones are painted before the last are
//! known. The order must not change under the reader, so it only ever grows at its end: core files
//! are added as they arrive, and the other chapters once the whole change is loaded.

use std::collections::HashMap;
use std::sync::Arc;

use crate::change::Chapter;
use crate::model::FileDiff;

/// What test files add to the name of the file that they test.
const TEST_PREFIXES: [&str; 1] = ["test_"];
const TEST_SUFFIXES: [&str; 5] = ["_tests", "_test", "_spec", "Tests", "Test"];

#[derive(Default)]
pub struct ReadingOrder {
    /// Whether the user has switched to plain path order.
    is_by_path: bool,
    /// The numbers of the files that are shown, in order.
    files: Vec<usize>,
    /// For each file that has arrived, its place in `files`, if it has one yet.
    positions: Vec<Option<usize>>,
    /// For each file that has arrived, its chapter.
    chapters: Vec<Chapter>,
}

impl ReadingOrder {
    pub fn is_by_path(&self) -> bool {
        self.is_by_path
    }

    pub fn files(&self) -> &[usize] {
        &self.files
    }

    pub fn position(&self, file: usize) -> Option<usize> {
        *self.positions.get(file)?
    }

    pub fn chapter(&self, file: usize) -> Chapter {
        self.chapters[file]
    }

    /// The chapter that begins with the file at `position`, if one does.
    pub fn chapter_starting_at(&self, position: usize) -> Option<Chapter> {
        let chapter = self.chapter(self.files[position]);
        let previous = position
            .checked_sub(1)
            .map(|before| self.chapter(self.files[before]));
        if self.is_by_path || previous == Some(chapter) {
            return None;
        }
        Some(chapter)
    }

    /// Starts again with the other kind of order. [`Self::extend`] must follow.
    pub fn toggle(&mut self) {
        *self = Self {
            is_by_path: !self.is_by_path,
            ..Self::default()
        };
    }

    /// Takes in the files that have arrived since the last call.
    pub fn extend(&mut self, all: &[Arc<FileDiff>], is_loaded: bool) {
        for (number, file) in all.iter().enumerate().skip(self.chapters.len()) {
            let chapter = Chapter::of(file);
            self.chapters.push(chapter);
            self.positions.push(None);
            if self.is_by_path || chapter == Chapter::Core {
                self.push(number);
            }
        }
        if is_loaded && self.files.len() < all.len() {
            self.add_later_chapters(all);
        }
    }

    /// Tests come in the order of the files that they test. Otherwise path order holds.
    fn add_later_chapters(&mut self, all: &[Arc<FileDiff>]) {
        let mut core_positions = HashMap::new();
        for (position, file) in self.files.iter().enumerate() {
            core_positions
                .entry(stem(&all[*file].path))
                .or_insert(position);
        }

        let mut waiting = Vec::new();
        for (number, file) in all.iter().enumerate() {
            if self.positions[number].is_some() {
                continue;
            }
            let chapter = self.chapters[number];
            let subject = match chapter {
                Chapter::Tests => core_positions.get(tested_stem(&file.path)).copied(),
                _ => None,
            };
            waiting.push((chapter, subject.unwrap_or(usize::MAX), number));
        }
        waiting.sort_unstable();
        for (_, _, number) in waiting {
            self.push(number);
        }
    }

    fn push(&mut self, file: usize) {
        self.positions[file] = Some(self.files.len());
        self.files.push(file);
    }
}

/// A file's name up to its first dot: `cart` for `src/cart.test.ts`.
fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().unwrap_or_default()
}

/// The stem of the file that a test file is probably about: `cart` for `tests/test_cart.py`.
fn tested_stem(path: &str) -> &str {
    let stem = stem(path);
    let without_prefix = TEST_PREFIXES
        .iter()
        .find_map(|prefix| stem.strip_prefix(prefix));
    let without_suffix = TEST_SUFFIXES
        .iter()
        .find_map(|suffix| stem.strip_suffix(suffix));
    without_prefix.or(without_suffix).unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    const PATHS: [&str; 8] = [
        "CHANGES.md",
        "Cargo.lock",
        "api/users.py",
        "pyproject.toml",
        "shop/cart.py",
        "tests/test_app.py",
        "tests/test_cart.py",
        "tests/test_users.py",
    ];

    fn files() -> Vec<Arc<FileDiff>> {
        change_of(&PATHS.map(|path| (path, "+x\n"))).files
    }

    fn paths(order: &ReadingOrder) -> Vec<&str> {
        order.files().iter().map(|file| PATHS[*file]).collect()
    }

    #[test]
    fn code_comes_first_and_its_tests_follow_in_the_same_order() {
        let mut order = ReadingOrder::default();
        order.extend(&files(), true);

        let expected = [
            "api/users.py",
            "shop/cart.py",
            "tests/test_users.py",
            "tests/test_cart.py",
            "tests/test_app.py",
            "pyproject.toml",
            "CHANGES.md",
            "Cargo.lock",
        ];
        assert_eq!(paths(&order), expected);
    }

    #[test]
    fn the_order_only_grows_at_its_end_while_files_arrive() {
        let files = files();
        let mut whole = ReadingOrder::default();
        whole.extend(&files, true);

        let mut order = ReadingOrder::default();
        for count in 0..=files.len() {
            order.extend(&files[..count], false);
            assert!(whole.files().starts_with(order.files()));
        }
        order.extend(&files, true);
        assert_eq!(order.files(), whole.files());
    }

    #[test]
    fn it_can_be_switched_to_path_order() {
        let mut order = ReadingOrder::default();
        order.toggle();
        order.extend(&files(), true);

        assert_eq!(paths(&order), PATHS);
    }
}
