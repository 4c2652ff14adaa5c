//! Matches paths against the `exclude` setting, which is read as a `.gitignore` is.
//!
//! The last pattern that matches wins, and one that starts with `!` takes a file back in. There is
//! one difference: git cannot take back a file whose folder is excluded. Here a `!` pattern can, if
//! it spells out where the file is.

use globset::GlobSet;

use crate::config::PathPattern;

pub struct ExcludePatterns {
    /// The patterns as they were written, in the order of `globs`.
    texts: Vec<String>,
    globs: GlobSet,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatternMatch<'a> {
    None,
    /// The path is excluded by this pattern.
    Excluded(&'a str),
    /// The path is taken back in by a pattern that starts with `!`.
    Included,
}

impl ExcludePatterns {
    pub fn new(patterns: &[String]) -> Self {
        let mut texts = Vec::new();
        let mut globs = Vec::new();
        for text in patterns {
            // Each was a valid pattern when the settings were read.
            if let Ok(pattern) =
                PathPattern::try_from(text.strip_prefix('!').unwrap_or(text).to_owned())
            {
                let [whole_path, _] = pattern.globs;
                globs.push(whole_path);
                texts.push(text.clone());
            }
        }
        Self {
            texts,
            globs: GlobSet::new(globs).unwrap_or_default(),
        }
    }

    pub fn excludes(&self, path: &str) -> bool {
        matches!(self.find(path), PatternMatch::Excluded(_))
    }

    /// What the patterns say about `path`. They are tried on each of its folders from the top, and
    /// then on the file itself.
    pub fn find(&self, path: &str) -> PatternMatch<'_> {
        // The number of the pattern that excludes the path so far.
        let mut excluded_by: Option<usize> = None;
        let mut is_included = false;
        let folder_ends = path.match_indices('/').map(|(at, _)| at);
        for end in folder_ends.chain([path.len()]) {
            let is_folder = end < path.len();
            let mut matches = self.globs.matches(&path[..end]);
            matches.sort_unstable();
            let parent_excluded_by = excluded_by;
            for number in matches {
                let Some(pattern) = self.texts[number].strip_prefix('!') else {
                    excluded_by = excluded_by.max(Some(number));
                    continue;
                };
                if pattern.ends_with('/') && !is_folder {
                    continue;
                }
                // Only a later pattern that names the place reaches into an excluded folder.
                if parent_excluded_by.is_none_or(|parent| parent < number && is_anchored(pattern)) {
                    excluded_by = None;
                    is_included |= !is_folder || is_anchored(pattern);
                }
            }
        }
        match excluded_by {
            Some(number) => PatternMatch::Excluded(&self.texts[number]),
            None if is_included => PatternMatch::Included,
            None => PatternMatch::None,
        }
    }
}

/// Whether a pattern names a place, as `vendor/mine.py` does, and not a name at any depth, as
/// `*.py` does.
fn is_anchored(pattern: &str) -> bool {
    pattern.trim_end_matches('/').contains('/') && !pattern.starts_with("**")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excludes(patterns: &str, path: &str) -> bool {
        ExcludePatterns::new(&patterns.split(' ').map(String::from).collect::<Vec<_>>())
            .excludes(path)
    }

    #[test]
    fn the_last_match_wins() {
        assert!(!excludes("vendor/* !vendor/mine.py", "vendor/mine.py"));
        assert!(excludes("vendor/* !vendor/mine.py", "vendor/other.py"));
        assert!(excludes("!vendor/mine.py vendor/*", "vendor/mine.py"));
        assert!(excludes("!vendor/mine.py vendor/", "vendor/mine.py"));
        assert!(!excludes("vendor/* !vendor/mine/", "vendor/mine/a.py"));
        assert!(excludes(
            "vendor/* !vendor/mine/ *.csv",
            "vendor/mine/a.csv"
        ));
    }

    #[test]
    fn a_folder_that_is_taken_back_keeps_the_exclusions_of_its_files() {
        assert!(excludes("*.log !keep/", "keep/a.log"));
        assert!(excludes("* !*/ !*.py", "shop/pay.csv"));
        assert!(!excludes("* !*/ !*.py", "shop/cart.py"));
    }

    #[test]
    fn only_a_pattern_that_names_the_place_reaches_into_an_excluded_folder() {
        assert!(!excludes("vendor/ !vendor/mine.py", "vendor/mine.py"));
        assert!(excludes("private/ !*.md", "private/pay.md"));
    }

    #[test]
    fn a_backslash_makes_the_mark_a_part_of_the_name() {
        assert!(excludes("\\!notes", "!notes"));
    }
}
