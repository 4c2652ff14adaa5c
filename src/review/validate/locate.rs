//! Finds the lines that a finding is about.
//!
//! Models often get a line number wrong and seldom a quote, so the quote decides. The numbers only
//! choose among the places that hold it.

use std::sync::Arc;

use crate::model::{FileDiff, Hunk, HunkId, Place, Side};

/// The lines that hunks show of one side of a file.
pub struct VisibleLines<'a> {
    lines: Vec<VisibleLine<'a>>,
    /// What happened to the file as a whole. There are several only if the change lists the path
    /// more than once.
    file_hunks: Vec<&'a Hunk>,
}

struct VisibleLine<'a> {
    number: u32,
    text: &'a str,
    hunk: HunkId,
}

/// Where a finding is.
pub struct Located {
    pub place: Place,
    pub hunks: Vec<HunkId>,
    /// Whether these are the cited lines, at most shifted.
    pub is_what_was_cited: bool,
}

/// The place nearest to `cited` that holds `quote`, or the reason why there is none.
pub fn locate<'a>(
    cited: &Place,
    quote: Option<&str>,
    lines_on: impl Fn(Side) -> VisibleLines<'a>,
) -> Result<Located, String> {
    let file_hunks = lines_on(cited.side).file_hunks;
    let Some(first) = file_hunks.first() else {
        return locate_in_text(cited, quote, lines_on);
    };
    let on_whole_file = |hunk: &Hunk| Located {
        place: Place::whole_file(cited.path.clone()),
        hunks: vec![hunk.id],
        // No suggestion can replace a rename or a mode.
        is_what_was_cited: false,
    };
    let Some(quote) = quote else {
        if cited.is_whole_file() {
            return Ok(on_whole_file(first));
        }
        return locate_in_text(cited, None, lines_on);
    };
    let quoted = file_hunks.iter().find(|hunk| is_quoted(hunk, quote));
    if let Some(hunk) = quoted
        && cited.is_whole_file()
    {
        return Ok(on_whole_file(hunk));
    }
    // Where no line has changed, a finding can only be about what happened to the file, whatever it
    // quotes.
    if lines_on(Side::Old).lines.is_empty() && lines_on(Side::New).lines.is_empty() {
        return Ok(on_whole_file(quoted.unwrap_or(first)));
    }
    match (locate_in_text(cited, Some(quote), lines_on), quoted) {
        (Err(_), Some(hunk)) => Ok(on_whole_file(hunk)),
        (result, _) => result,
    }
}

fn is_quoted(file_hunk: &Hunk, quote: &str) -> bool {
    let text: String = normalized(&file_hunk.text()).collect();
    let wanted: String = normalized(quote).collect();
    !wanted.is_empty() && text.contains(&wanted)
}

fn locate_in_text<'a>(
    cited: &Place,
    quote: Option<&str>,
    lines_on: impl Fn(Side) -> VisibleLines<'a>,
) -> Result<Located, String> {
    let cited_lines = lines_on(cited.side);
    let Some(quote) = quote else {
        let Some(hunks) = cited_lines.hunks_holding(cited) else {
            return Err(format!("{cited} is not in a hunk"));
        };
        return Ok(Located {
            place: cited.clone(),
            hunks,
            is_what_was_cited: true,
        });
    };
    let other_side = match cited.side {
        Side::Old => Side::New,
        Side::New => Side::Old,
    };
    let other_lines = lines_on(other_side);
    for quote in [quote.to_owned(), without_gutter(quote)] {
        for (side, lines) in [(cited.side, &cited_lines), (other_side, &other_lines)] {
            let cited = Place {
                side,
                ..cited.clone()
            };
            if let Some(quoted) = lines.nearest_occurrence(&quote, &cited)? {
                return Ok(lines.choose_place(cited, quoted));
            }
        }
    }
    Err(format!(
        "the quote is not in the hunks of {}; cite a changed line, and copy its text exactly",
        cited.path
    ))
}

impl<'a> VisibleLines<'a> {
    pub fn new(files: impl Iterator<Item = &'a Arc<FileDiff>>, side: Side) -> Self {
        let mut lines = Vec::new();
        let mut file_hunks = Vec::new();
        for hunk in files.flat_map(|file| &file.hunks) {
            if hunk.is_file_hunk() {
                file_hunks.push(hunk);
                continue;
            }
            for line in hunk.lines() {
                if let Some(number) = line.number(side) {
                    lines.push(VisibleLine {
                        number,
                        text: line.text,
                        hunk: hunk.id,
                    });
                }
            }
        }
        Self { lines, file_hunks }
    }

    /// The occurrence of `quote` that is nearest to `cited`. It is an error if `cited` does not
    /// tell which of several is meant.
    fn nearest_occurrence(&self, quote: &str, cited: &Place) -> Result<Option<Place>, String> {
        let occurrences = self.occurrences(quote).into_iter();
        let mut places: Vec<Place> = occurrences
            .map(|(line_start, line_end)| Place {
                line_start,
                line_end,
                ..cited.clone()
            })
            .collect();
        places.sort_by_key(|place| place.distance(cited));
        if let [nearest, next, ..] = &places[..] {
            let distance = nearest.distance(cited);
            let is_ambiguous = cited.line_start == 0 || next.distance(cited) == distance;
            if distance != Some(0) && is_ambiguous {
                return Err(format!(
                    "the quote is not at {cited}, and stands at more than one place"
                ));
            }
        }
        Ok(places.into_iter().next())
    }

    /// Chooses the cited lines if they hold the quote and are all in hunks, and otherwise the lines
    /// of the quote.
    fn choose_place(&self, cited: Place, quoted: Place) -> Located {
        let holds_quote =
            cited.line_start <= quoted.line_start && quoted.line_end <= cited.line_end;
        if holds_quote && let Some(hunks) = self.hunks_holding(&cited) {
            return Located {
                place: cited,
                hunks,
                is_what_was_cited: true,
            };
        }
        let has_same_length =
            cited.line_end - cited.line_start == quoted.line_end - quoted.line_start;
        Located {
            hunks: self.hunks_holding(&quoted).unwrap_or_default(),
            place: quoted,
            is_what_was_cited: has_same_length,
        }
    }

    /// The hunks that hold `place`, if they hold all of it.
    fn hunks_holding(&self, place: &Place) -> Option<Vec<HunkId>> {
        let numbers = place.line_start..=place.line_end;
        let inside = self
            .lines
            .iter()
            .filter(|line| numbers.contains(&line.number));
        let mut hunks: Vec<HunkId> = inside.map(|line| line.hunk).collect();
        let has_every_line = hunks.len() > (place.line_end - place.line_start) as usize;
        if !has_every_line {
            return None;
        }
        hunks.dedup();
        Some(hunks)
    }

    /// The first and last line of each place that holds `quote`, whatever the white space and
    /// letter case.
    fn occurrences(&self, quote: &str) -> Vec<(u32, u32)> {
        let wanted: String = normalized(quote).collect();
        if wanted.is_empty() {
            return Vec::new();
        }
        let mut text = String::new();
        let mut line_starts = Vec::with_capacity(self.lines.len());
        for (index, line) in self.lines.iter().enumerate() {
            // A normalized quote has no line feed, so it cannot reach across a gap between hunks.
            if index > 0 && self.lines[index - 1].number + 1 != line.number {
                text.push('\n');
            }
            line_starts.push(text.len());
            text.extend(normalized(line.text));
        }
        let line_at = |offset: usize| {
            let index = line_starts.partition_point(|start| *start <= offset) - 1;
            self.lines[index].number
        };
        let mut places: Vec<_> = text
            .match_indices(&wanted)
            .map(|(offset, found)| (line_at(offset), line_at(offset + found.len() - 1)))
            .collect();
        places.dedup();
        places
    }
}

/// The characters of `text` in lower case, without white space.
fn normalized(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| !c.is_whitespace())
        .flat_map(char::to_lowercase)
}

/// Takes the prompt's line numbers and diff markers off a quote that was copied with them.
fn without_gutter(quote: &str) -> String {
    let mut code = String::new();
    for line in quote.lines() {
        let rest = line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
        code.push_str(rest.strip_prefix(['+', '-']).unwrap_or(rest));
    }
    code
}
