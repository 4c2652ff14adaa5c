//! Finds the lines that a finding is about, by its quote.

use std::sync::Arc;

use crate::model::{FileDiff, Hunk, HunkId, Place, Side};

/// The lines that hunks show of one side of a file.
pub struct Lines<'a> {
    lines: Vec<(u32, &'a str, HunkId)>,
    /// What happened to the file as a whole. There are several only if the change lists the path
    /// more than once.
    file_hunks: Vec<&'a Hunk>,
}

pub struct Found {
    pub place: Place,
    pub hunks: Vec<HunkId>,
    /// Whether these are the cited lines, at most shifted.
    pub is_what_was_cited: bool,
}

/// The place nearest to `cited` that holds `quote`, or the reason why there is none.
pub fn locate<'a>(
    cited: &Place,
    quote: Option<&str>,
    lines: impl Fn(Side) -> Lines<'a>,
) -> Result<Found, String> {
    let own = lines(cited.side);
    let Some(first) = own.file_hunks.first() else {
        return locate_in_text(cited, quote, lines);
    };
    let on_file = |hunk: &Hunk| Found {
        place: Place::whole_file(cited.path.clone()),
        hunks: vec![hunk.id],
        // No suggestion can replace a rename or a mode.
        is_what_was_cited: false,
    };
    let Some(quote) = quote else {
        return if cited.is_whole_file() {
            Ok(on_file(first))
        } else {
            locate_in_text(cited, None, lines)
        };
    };
    let quoted = own.file_hunks.iter().find(|hunk| is_quoted(hunk, quote));
    if let Some(hunk) = quoted
        && cited.is_whole_file()
    {
        return Ok(on_file(hunk));
    }
    // Where no line has changed, a finding can only be about what happened to the file, whatever it
    // quotes.
    if own.lines.is_empty()
        && lines(Side::Old).lines.is_empty()
        && lines(Side::New).lines.is_empty()
    {
        return Ok(on_file(quoted.unwrap_or(first)));
    }
    locate_in_text(cited, Some(quote), lines)
        .or_else(|reason| quoted.map(|hunk| on_file(hunk)).ok_or(reason))
}

fn is_quoted(file_hunk: &Hunk, quote: &str) -> bool {
    let mut text = String::new();
    squeeze(&file_hunk.text(), &mut text);
    let mut wanted = String::new();
    squeeze(quote, &mut wanted);
    !wanted.is_empty() && text.contains(&wanted)
}

fn locate_in_text<'a>(
    cited: &Place,
    quote: Option<&str>,
    lines: impl Fn(Side) -> Lines<'a>,
) -> Result<Found, String> {
    let own = lines(cited.side);
    let Some(quote) = quote else {
        let hunks = own
            .hunks(cited)
            .ok_or_else(|| format!("{cited} is not in a hunk"))?;
        return Ok(Found {
            place: cited.clone(),
            hunks,
            is_what_was_cited: true,
        });
    };
    let other_side = if cited.side == Side::New {
        Side::Old
    } else {
        Side::New
    };
    let other = lines(other_side);
    for wanted in [quote.to_owned(), without_gutter(quote)] {
        for (side, lines) in [(cited.side, &own), (other_side, &other)] {
            let place = |(line_start, line_end)| Place {
                path: cited.path.clone(),
                side,
                line_start,
                line_end,
            };
            let mut places: Vec<Place> =
                lines.occurrences(&wanted).into_iter().map(place).collect();
            let cited = Place {
                side,
                ..cited.clone()
            };
            places.sort_by_key(|place| place.distance(&cited));
            let Some(nearest) = places.first() else {
                continue;
            };
            let distance = nearest.distance(&cited);
            if distance != Some(0)
                && places
                    .get(1)
                    .is_some_and(|next| cited.line_start == 0 || next.distance(&cited) == distance)
            {
                return Err(format!(
                    "the quote is not at {cited}, and stands at more than one place"
                ));
            }
            return Ok(settle(&cited, nearest, lines));
        }
    }
    Err(format!(
        "the quote is not in the hunks of {}; cite a changed line, and copy its text exactly",
        cited.path
    ))
}

/// The cited lines if they hold the quote and are all in hunks, and otherwise the quote's own.
fn settle(cited: &Place, quoted: &Place, lines: &Lines) -> Found {
    let holds_quote = cited.line_start <= quoted.line_start && quoted.line_end <= cited.line_end;
    if let Some(hunks) = lines.hunks(cited).filter(|_| holds_quote) {
        return Found {
            place: cited.clone(),
            hunks,
            is_what_was_cited: true,
        };
    }
    let is_what_was_cited =
        cited.line_end - cited.line_start == quoted.line_end - quoted.line_start;
    Found {
        place: quoted.clone(),
        hunks: lines.hunks(quoted).unwrap_or_default(),
        is_what_was_cited,
    }
}

impl<'a> Lines<'a> {
    pub fn of(files: impl Iterator<Item = &'a Arc<FileDiff>>, side: Side) -> Self {
        let mut all = Self {
            lines: Vec::new(),
            file_hunks: Vec::new(),
        };
        for hunk in files.flat_map(|file| &file.hunks) {
            if hunk.is_file_hunk() {
                all.file_hunks.push(hunk);
            } else {
                all.lines.extend(
                    hunk.lines()
                        .filter_map(|line| Some((line.number(side)?, line.text, hunk.id))),
                );
            }
        }
        all
    }

    /// The hunks that hold `place`, if they hold all of it.
    fn hunks(&self, place: &Place) -> Option<Vec<HunkId>> {
        let inside = self
            .lines
            .iter()
            .filter(|(number, ..)| (place.line_start..=place.line_end).contains(number));
        let mut hunks: Vec<HunkId> = inside.map(|(_, _, hunk)| *hunk).collect();
        let is_whole = hunks.len() > (place.line_end - place.line_start) as usize;
        hunks.dedup();
        is_whole.then_some(hunks)
    }

    /// The first and last line of each place that holds `quote`, whatever the white space and
    /// letter case.
    fn occurrences(&self, quote: &str) -> Vec<(u32, u32)> {
        let (mut wanted, mut text) = (String::new(), String::new());
        squeeze(quote, &mut wanted);
        let mut starts = Vec::with_capacity(self.lines.len());
        for (index, (number, line, _)) in self.lines.iter().enumerate() {
            // A squeezed quote has no line feed, so it cannot reach across a gap between hunks.
            if index > 0 && self.lines[index - 1].0 + 1 != *number {
                text.push('\n');
            }
            starts.push(text.len());
            squeeze(line, &mut text);
        }
        let line_at =
            |offset: usize| self.lines[starts.partition_point(|start| *start <= offset) - 1].0;
        let found = text
            .match_indices(&wanted)
            .take_while(|_| !wanted.is_empty());
        let mut places: Vec<_> = found
            .map(|(at, found)| (line_at(at), line_at(at + found.len() - 1)))
            .collect();
        places.dedup();
        places
    }
}

fn squeeze(text: &str, into: &mut String) {
    into.extend(
        text.chars()
            .filter(|c| !c.is_whitespace())
            .flat_map(char::to_lowercase),
    );
}

/// A quote that was copied together with the prompt's line numbers and markers, without them.
fn without_gutter(quote: &str) -> String {
    let code = |line| {
        let rest = str::trim_start_matches(line, |c: char| c.is_ascii_digit() || c == ' ');
        rest.strip_prefix(['+', '-']).unwrap_or(rest)
    };
    quote.lines().map(code).collect()
}
