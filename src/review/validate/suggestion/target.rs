//! The lines that a suggestion replaces, and those around them.

use std::collections::BTreeMap;

use super::{Subject, non_blank};
use crate::model::{Hunk, Side};
use crate::syntax::{LanguageGroup, SyntaxTree, mask, open_brackets};

/// This many lines on either side tell how the file is indented. A hunk always shows them.
const NEARBY_LINES: usize = 3;

/// The lines of a file that a suggestion must fit into. None of them has its line end.
pub struct Target<'a> {
    pub subject: Subject<'a>,
    pub syntax: LanguageGroup,
    /// The lines above the cited ones, as far as they are known without a gap.
    pub above: Vec<&'a str>,
    pub cited: Vec<&'a str>,
    /// The lines below the cited ones, likewise.
    pub below: Vec<&'a str>,
}

impl<'a> Target<'a> {
    /// Returns `None` unless all the cited lines are in the new version.
    pub fn new(subject: Subject<'a>) -> Option<Self> {
        let Subject {
            file, text, place, ..
        } = subject;
        if place.side != Side::New {
            return None;
        }
        let mut shown = BTreeMap::new();
        if text.is_none() {
            let is_near = |hunk: &&Hunk| {
                let lines = hunk.range(Side::New);
                lines.start <= place.line_end + 1 && place.line_start <= lines.end
            };
            let lines = file
                .hunks
                .iter()
                .filter(is_near)
                .flat_map(|hunk| hunk.lines());
            shown.extend(lines.filter_map(|line| Some((line.new?, line.text))));
        }
        let line = |number: u32| {
            let line = match text {
                Some(text) => text.line(number)?,
                None => *shown.get(&number)?,
            };
            Some(line.trim_start_matches('\u{feff}').trim_end_matches('\r'))
        };
        let mut above: Vec<&str> = (1..place.line_start).rev().map_while(line).collect();
        above.reverse();
        let cited: Vec<&str> = place.lines().map(line).collect::<Option<_>>()?;
        if cited.is_empty() {
            return None;
        }
        let below = (place.lines().end..u32::MAX).map_while(line).collect();
        Some(Self {
            subject,
            syntax: LanguageGroup::of(&file.path),
            above,
            cited,
            below,
        })
    }

    /// The cited lines and a few on either side, without the blank ones.
    pub fn nearby(&self) -> Vec<&str> {
        let above = &self.above[self.above.len().saturating_sub(NEARBY_LINES)..];
        let below = &self.below[..self.below.len().min(NEARBY_LINES)];
        non_blank(above)
            .chain(non_blank(&self.cited))
            .chain(non_blank(below))
            .collect()
    }

    /// Whether a cited line reads like `line`, whatever their indentation.
    pub fn has_cited_line(&self, line: &str) -> bool {
        self.cited.iter().any(|cited| cited.trim() == line.trim())
    }

    /// The code of `lines`, with its strings and comments masked.
    pub fn masked(&self, lines: &[impl AsRef<str>]) -> String {
        let code: String = lines
            .iter()
            .flat_map(|line| [line.as_ref(), "\n"])
            .collect();
        mask(&self.syntax, &code)
    }

    /// How many more brackets `lines` leave open than the cited lines do.
    pub fn extra_brackets(&self, lines: &[String]) -> i32 {
        // In these languages a bracket need not have a partner.
        if matches!(
            self.syntax,
            LanguageGroup::Prose | LanguageGroup::Yaml | LanguageGroup::Shell | LanguageGroup::Make
        ) {
            return 0;
        }
        open_brackets(&self.masked(lines)) - open_brackets(&self.masked(&self.cited))
    }

    /// Whether the file has more syntax errors with `lines` than without, as far as that can be
    /// told.
    pub fn is_broken_by(&self, lines: &[String]) -> bool {
        let Subject {
            file,
            text: Some(text),
            place,
            ..
        } = self.subject
        else {
            return false;
        };
        let Some(changed) =
            text.replacing(place.line_start, place.line_end, &(lines.join("\n") + "\n"))
        else {
            return true;
        };
        match count_errors(&file.path, &changed) {
            Some(0) => false,
            Some(after) => {
                count_errors(&file.path, &text.text).is_some_and(|before| after > before)
            }
            None => {
                let before = open_brackets(&mask(&self.syntax, &text.text));
                (before + self.extra_brackets(lines)).abs() > before.abs()
            }
        }
    }
}

/// Counts syntax errors. Returns `None` for a language that cannot be parsed.
fn count_errors(path: &str, text: &str) -> Option<usize> {
    if path.ends_with(".json") {
        return Some(usize::from(
            serde_json::from_str::<serde::de::IgnoredAny>(text).is_err(),
        ));
    }
    if path.ends_with(".toml") {
        return Some(usize::from(text.parse::<toml::Table>().is_err()));
    }
    Some(SyntaxTree::parse(path, text)?.errors()?.len())
}
