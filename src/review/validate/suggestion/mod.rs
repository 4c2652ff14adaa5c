//! Makes a suggestion safe to apply, or withholds it.
//!
//! A suggestion replaces the cited lines verbatim, with one key in the cockpit or one click on a
//! forge. Models wrap it in a fence, copy the prompt's line numbers, repeat the lines around it and
//! lose its indentation. Each mistake is repaired if there is only one way to read it. Otherwise
//! the suggestion is dropped, and its finding is kept.

mod diff_syntax;
mod elision;
mod fences;
mod indentation;
mod neighbours;
mod notebook;
mod target;
#[cfg(test)]
mod tests;

use self::target::Target;
use crate::change::FileText;
use crate::model::{FileDiff, Finding, FindingDetails, Place, is_notebook_path};
use crate::redact::PLACEHOLDER;
use crate::review::state::Review;

/// What a suggestion was made for.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub file: &'a FileDiff,
    /// The whole new version of the file, if that is available. Otherwise only its hunks are known.
    pub text: Option<&'a FileText>,
    pub place: &'a Place,
    pub quote: &'a str,
    pub claim: &'a str,
}

/// The code that can take the place of the cited lines, if `offered` can be read as such code in
/// exactly one way.
pub fn repair(offered: &str, subject: Subject) -> Option<String> {
    let target = Target::new(subject)?;
    let code = repair_once(offered, &target)?;
    if is_notebook_path(&subject.file.path)
        && !notebook::fits_cell(&code, subject.file, subject.place, &target.cited)
    {
        return None;
    }
    // If the result would be repaired again, or withheld, the suggestion was ambiguous all along.
    if code != offered && repair_once(&code, &target)? != code {
        return None;
    }
    Some(code)
}

/// Repairs each kind of mistake once.
fn repair_once(offered: &str, target: &Target) -> Option<String> {
    let offered = offered.replace("\r\n", "\n");
    let offered = offered.trim_end_matches('\r');
    if offered.contains(PLACEHOLDER)
        || offered.contains(|c: char| c.is_control() && !"\n\t\x0c".contains(c))
    {
        return None;
    }
    let lines = fences::remove(offered.lines().collect(), target)?;
    let mut lines = diff_syntax::remove(&lines, target)?;
    if lines.iter().all(|line| is_blank(line)) {
        if offered.is_empty() || target.cited.iter().all(|line| is_blank(line)) {
            return None;
        }
        // A blank line is as near as a replacement comes to deleting all of its lines.
        return Some("\n".into());
    }
    trim_blank_lines(&mut lines, target);
    if elision::is_incomplete(&lines, target) {
        return None;
    }
    let lines = neighbours::remove_repeats(&lines, target)?;
    if lines == target.cited {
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

fn non_blank(lines: &[impl AsRef<str>]) -> impl DoubleEndedIterator<Item = &str> + Clone {
    lines
        .iter()
        .map(AsRef::as_ref)
        .filter(|line| !is_blank(line))
}

/// Blank lines at either end are padding, unless the cited lines have them too or they are all that
/// changes.
fn trim_blank_lines(lines: &mut Vec<String>, target: &Target) {
    if non_blank(lines).eq(non_blank(&target.cited)) {
        return;
    }
    let leading = count_leading_blanks(lines.iter());
    let cited_leading = count_leading_blanks(target.cited.iter());
    lines.drain(..leading.saturating_sub(cited_leading));
    let trailing = count_leading_blanks(lines.iter().rev());
    let cited_trailing = count_leading_blanks(target.cited.iter().rev());
    lines.truncate(lines.len() - trailing.saturating_sub(cited_trailing));
}

fn count_leading_blanks(lines: impl Iterator<Item = impl AsRef<str>>) -> usize {
    lines.take_while(|line| is_blank(line.as_ref())).count()
}

impl Review {
    /// The judge's suggestion or else the lead's, which replaces the finding's own lines.
    pub fn suggestion(&self, finding: &Finding) -> Option<String> {
        self.repair_stored(finding.details(), finding.suggestion()?)
    }

    /// The finding's suggestion or else that of any source, with the lines that it replaces.
    pub fn best_suggestion<'a>(&self, finding: &'a Finding) -> Option<(&'a Place, String)> {
        if let Some(code) = self.suggestion(finding) {
            return Some((&finding.details().place, code));
        }
        finding.sources.iter().find_map(|source| {
            let details = &source.details;
            let code = self.repair_stored(details, details.suggestion.as_ref()?)?;
            Some((&details.place, code))
        })
    }

    /// Validates a stored suggestion again before it is offered. It may come from a run that did
    /// not check it, or the lines around it may have changed since.
    fn repair_stored(&self, details: &FindingDetails, code: &str) -> Option<String> {
        let hunk = self.index.number(*details.hunks.first()?)?;
        let subject = Subject {
            file: self.index.file(hunk),
            text: None,
            place: &details.place,
            quote: &details.quote,
            claim: &details.claim,
        };
        repair(code, subject)
    }
}
