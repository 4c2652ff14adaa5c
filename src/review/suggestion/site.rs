//! The lines that a suggestion replaces, and those around them.

use std::collections::BTreeMap;

use super::{Subject, written};
use crate::model::{Hunk, Side};
use crate::syntax::{Kin, Tree, mask, open_brackets};

/// So many lines on either side tell how the file is indented. A hunk always shows them.
const NEARBY_LINES: usize = 3;

pub struct Site<'a> {
    pub subject: Subject<'a>,
    pub kin: Kin,
    /// As far as the lines are known without a gap. None has its line end.
    pub above: Vec<&'a str>,
    pub cited: Vec<&'a str>,
    pub below: Vec<&'a str>,
}

impl<'a> Site<'a> {
    /// None unless all the cited lines are in the new version.
    pub fn of(subject: Subject<'a>) -> Option<Self> {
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
            let line =
                text.map_or_else(|| shown.get(&number).copied(), |text| text.line(number))?;
            Some(line.trim_start_matches('\u{feff}').trim_end_matches('\r'))
        };
        let mut above: Vec<&str> = (1..place.line_start).rev().map_while(line).collect();
        above.reverse();
        let cited = place
            .lines()
            .map(line)
            .collect::<Option<Vec<_>>>()
            .filter(|lines| !lines.is_empty())?;
        let below = (place.lines().end..u32::MAX).map_while(line).collect();
        Some(Self {
            subject,
            kin: Kin::of(&file.path),
            above,
            cited,
            below,
        })
    }

    /// The cited lines and a few on either side, without the blank ones.
    pub fn nearby(&self) -> Vec<&str> {
        let above = &self.above[self.above.len().saturating_sub(NEARBY_LINES)..];
        let below = &self.below[..self.below.len().min(NEARBY_LINES)];
        written(above)
            .chain(written(&self.cited))
            .chain(written(below))
            .collect()
    }

    /// Whether a cited line reads like `line`, whatever their indentation.
    pub fn cites(&self, line: &str) -> bool {
        self.cited.iter().any(|own| own.trim() == line.trim())
    }

    pub fn masked(&self, lines: &[impl AsRef<str>]) -> String {
        mask(
            &self.kin,
            &lines
                .iter()
                .flat_map(|line| [line.as_ref(), "\n"])
                .collect::<String>(),
        )
    }

    /// How many more brackets `lines` leave open than the cited lines do.
    pub fn extra_brackets(&self, lines: &[String]) -> i32 {
        // There a bracket need not have a partner.
        if matches!(self.kin, Kin::Prose | Kin::Yaml | Kin::Shell | Kin::Make) {
            return 0;
        }
        open_brackets(&self.masked(lines)) - open_brackets(&self.masked(&self.cited))
    }

    /// Whether the file is less sound with `lines` than without, as far as that can be told.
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
                let before = open_brackets(&mask(&self.kin, &text.text));
                (before + self.extra_brackets(lines)).abs() > before.abs()
            }
        }
    }
}

/// None for a language that cannot be parsed.
fn count_errors(path: &str, text: &str) -> Option<usize> {
    if path.ends_with(".json") {
        return Some(usize::from(
            serde_json::from_str::<serde::de::IgnoredAny>(text).is_err(),
        ));
    }
    if path.ends_with(".toml") {
        return Some(usize::from(text.parse::<toml::Table>().is_err()));
    }
    Some(Tree::parse(path, text)?.errors()?.len())
}
