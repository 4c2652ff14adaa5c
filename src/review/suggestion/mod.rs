//! Makes a suggestion safe to apply, or withholds it.
//!
//! A suggestion replaces the cited lines as it stands, by one key in the cockpit or one click on a
//! forge. Models wrap it in a fence, copy the prompt's gutter, repeat the lines around it and lose
//! its indentation. Each slip is mended where it has one reading. Where it has two, the suggestion
//! is dropped, and its finding stays.

mod elision;
mod fences;
mod indentation;
mod markers;
mod neighbours;
mod site;
#[cfg(test)]
mod tests;

use self::site::Site;
use super::Review;
use crate::change::FileText;
use crate::model::{FileDiff, Finding, Observation, Place};
use crate::redact::PLACEHOLDER;

/// What a suggestion was made for.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub file: &'a FileDiff,
    /// The whole new version of the file, if that is to be had. Otherwise only its hunks are known.
    pub text: Option<&'a FileText>,
    pub place: &'a Place,
    pub quote: &'a str,
    pub claim: &'a str,
}

/// The code that can take the place of the cited lines, if `offered` has exactly one such reading.
pub fn mend(offered: &str, subject: Subject) -> Option<String> {
    let site = Site::of(subject)?;
    let code = read(offered, &site)?;
    // What would be mended once more, or withheld, has had a second reading all along.
    (code == offered || read(&code, &site)? == code).then_some(code)
}

fn read(offered: &str, site: &Site) -> Option<String> {
    let offered = offered.replace("\r\n", "\n");
    let offered = offered.trim_end_matches('\r');
    if offered.contains(PLACEHOLDER)
        || offered.contains(|c: char| c.is_control() && !"\n\t\x0c".contains(c))
    {
        return None;
    }
    let lines = fences::unwrap(offered.lines().collect(), site)?;
    let mut lines = markers::remove(&lines, site)?;
    if lines.iter().all(|line| is_blank(line)) {
        // A blank line is as near as a replacement comes to deleting all of its lines.
        return (!offered.is_empty() && !site.cited.iter().all(|line| is_blank(line)))
            .then(|| "\n".into());
    }
    trim_blank_lines(&mut lines, site);
    if elision::is_incomplete(&lines, site) {
        return None;
    }
    let lines = neighbours::fit(&lines, site)?;
    if lines == site.cited {
        return None;
    }
    // The last line feed ends a line and starts none, so a blank last line needs one of its own.
    let end = if lines.last().is_none_or(|line| line.is_empty()) {
        "\n"
    } else {
        ""
    };
    Some(lines.join("\n") + end)
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn written(lines: &[impl AsRef<str>]) -> impl DoubleEndedIterator<Item = &str> + Clone {
    lines
        .iter()
        .map(AsRef::as_ref)
        .filter(|line| !is_blank(line))
}

/// Blank lines at either end are padding, unless the cited lines have them too or they are all that
/// changes.
fn trim_blank_lines(lines: &mut Vec<String>, site: &Site) {
    if written(lines).eq(written(&site.cited)) {
        return;
    }
    let blanks =
        |lines: &mut dyn Iterator<Item = &str>| lines.take_while(|line| is_blank(line)).count();
    let leading = blanks(&mut lines.iter().map(String::as_str));
    lines.drain(..leading.saturating_sub(blanks(&mut site.cited.iter().copied())));
    let trailing = blanks(&mut lines.iter().rev().map(String::as_str));
    lines.truncate(
        lines.len() - trailing.saturating_sub(blanks(&mut site.cited.iter().rev().copied())),
    );
}

/// A stored suggestion may come from a run that did not check it, and carried to other neighbours
/// it may no longer fit. So each is checked once more where it is offered.
impl Review {
    /// The judge's suggestion or the leading source's, for the finding's own lines.
    pub fn suggestion(&self, finding: &Finding) -> Option<String> {
        self.checked(finding.said(), finding.suggestion()?)
    }

    /// That one, or else any source's, with the lines that it replaces.
    pub fn best_suggestion<'a>(&self, finding: &'a Finding) -> Option<(&'a Place, String)> {
        let own = self
            .suggestion(finding)
            .map(|code| (&finding.said().place, code));
        let mut sources = finding.sources.iter().map(|source| &source.said);
        own.or_else(|| {
            sources.find_map(|said| {
                Some((&said.place, self.checked(said, said.suggestion.as_ref()?)?))
            })
        })
    }

    fn checked(&self, said: &Observation, code: &str) -> Option<String> {
        let file = self.index.file(self.index.number(*said.hunks.first()?)?);
        mend(
            code,
            Subject {
                file,
                text: None,
                place: &said.place,
                quote: &said.quote,
                claim: &said.claim,
            },
        )
    }
}
