//! Decides whether a change of white space may have a meaning. In doubt, it has one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Spacing;
use super::lines::{ChangedLines, Pair};
use crate::model::{FileDiff, Side};
use crate::syntax::{LanguageGroup, indent_of, mask};

/// The extensions of the languages that ignore indentation outside strings. Any other language may
/// not. Shell, Ruby, Perl and PHP are left out for their here-documents, and markup for `<pre>`.
const FREE_FORM_EXTENSIONS: &str = "c cc cjs cpp cs css cts cxx dart go h hh hpp hxx java js json \
    jsonc jsx kt kts less m mjs mm mts proto rs scss sol swift ts tsx zig";

/// Gives the whole text of one version of a file.
pub type ReadText<'a> = &'a mut dyn FnMut(&FileDiff, Side) -> Option<Arc<str>>;

pub struct Indentation<'a, 'b> {
    files: &'a [Arc<FileDiff>],
    read: ReadText<'b>,
    /// For each version of a file that was needed, the lines whose indentation is in a string.
    lines_in_strings: HashMap<(usize, Side), HashSet<u32>>,
    /// For each hunk that was needed, whether it may have a string of several lines.
    open_strings: HashMap<usize, bool>,
}

impl<'a, 'b> Indentation<'a, 'b> {
    pub fn new(files: &'a [Arc<FileDiff>], read: ReadText<'b>) -> Self {
        Self {
            files,
            read,
            lines_in_strings: HashMap::new(),
            open_strings: HashMap::new(),
        }
    }

    /// How two lines differ that are equal without their white space.
    pub fn spacing(&mut self, lines: &ChangedLines, pair: Pair) -> Spacing {
        let old = &lines[pair.old];
        let new = &lines[pair.new];
        if old.text == new.text {
            Spacing::Same
        } else if old.content() != new.content()
            || self.has_meaning(lines, pair.old, Side::Old)
            || self.has_meaning(lines, pair.new, Side::New)
        {
            Spacing::Significant
        } else {
            Spacing::Reindented
        }
    }

    fn has_meaning(&mut self, lines: &ChangedLines, index: usize, side: Side) -> bool {
        let number = lines.file_number(index);
        let file = &self.files[number];
        let path = match side {
            Side::Old => file.base_path(),
            Side::New => &file.path,
        };
        if !is_free_form(path) {
            return true;
        }

        // A patch has only its hunks, and `mask` does not know every kind of string.
        let check_hunk = || {
            lines
                .hunk_of(index)
                .lines()
                .any(|line| may_leave_string_open(line.text))
        };
        if *self
            .open_strings
            .entry(lines[index].hunk())
            .or_insert_with(check_hunk)
        {
            return true;
        }
        let check_file = || match (self.read)(file, side) {
            Some(text) => lines_in_strings(path, &text),
            None => HashSet::new(),
        };
        let in_strings = self
            .lines_in_strings
            .entry((number, side))
            .or_insert_with(check_file);
        in_strings.contains(&lines[index].number)
    }
}

fn is_free_form(path: &str) -> bool {
    let Some((_, extension)) = path.rsplit_once('.') else {
        return false;
    };
    FREE_FORM_EXTENSIONS
        .split(' ')
        .any(|known| known == extension)
}

/// Whether a string may start or end in this line without doing both.
fn may_leave_string_open(line: &str) -> bool {
    let unescaped = line.replace("\\\\", "").replace("\\\"", "");
    let is_unpaired = |quote: char| unescaped.matches(quote).count() % 2 == 1;
    is_unpaired('"') || is_unpaired('`') || line.contains("'''") || line.trim_end().ends_with('\\')
}

/// The numbers of the lines whose indentation is part of a string.
fn lines_in_strings(path: &str, text: &str) -> HashSet<u32> {
    let masked = mask(&LanguageGroup::of(path), text);
    let mut numbers = HashSet::new();
    for (number, (line, masked)) in (1..).zip(text.split('\n').zip(masked.split('\n'))) {
        if indent_of(masked).len() < indent_of(line).len() {
            numbers.insert(number);
        }
    }
    numbers
}
