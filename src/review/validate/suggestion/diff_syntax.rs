//! Removes what a model has copied from the diff that it was shown: line numbers, and the signs
//! before the lines.

use std::sync::LazyLock;

use regex::Regex;

use super::target::Target;
use super::{is_blank, non_blank};
use crate::syntax::LanguageGroup;

/// Returns the bare code, or `None` if the lines are a diff that does not fit, or only some of them
/// have numbers.
pub fn remove(lines: &[&str], target: &Target) -> Option<Vec<String>> {
    let path = &target.subject.file.path;
    let kept = if path.ends_with(".diff") || path.ends_with(".patch") {
        lines.to_vec()
    } else if has_gutter(lines, target) {
        without_gutter(lines)?
    } else if is_diff(lines, target) {
        apply_diff(lines, target)?
    } else {
        lines.to_vec()
    };
    Some(kept.into_iter().map(str::to_owned).collect())
}

/// Matches the line numbers before a line of code. The forms are those of the prompt's diff, of its
/// context, and of the tools with which agents read files.
static GUTTER: LazyLock<Regex> = LazyLock::new(|| {
    // Two numbers (`12 14  code`), or one number and a sign (`14 +code`).
    let of_diff = r"\d+ +(?<new>\d+)(?: (?<both>[ +-])|$)|(?<one>\d+)(?: | {6})(?<sign>[+-])";
    // One number and a separator: `14: code`, `14 | code` or `14→code`.
    let of_tools = r"(?<plain>\d+)(?: ?[:|│] ?|[ \t→]|$)";
    Regex::new(&format!(r"^ *(?:{of_diff}|{of_tools})")).expect("the pattern is valid")
});

/// Whether the suggestion has line numbers before its code, such as `14: return total`.
fn has_gutter(lines: &[&str], target: &Target) -> bool {
    let place = target.subject.place;
    let is_cited_number = |line: &str| {
        let found = GUTTER.captures(line)?;
        let number = ["new", "one", "plain"]
            .iter()
            .find_map(|group| found.name(group))?;
        Some(place.lines().contains(&number.as_str().parse().ok()?))
    };
    // The lines of a table may start with numbers of their own.
    !target.cited.iter().any(|line| GUTTER.is_match(line))
        && non_blank(lines).any(|line| is_cited_number(line) == Some(true))
}

fn without_gutter<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut kept = Vec::new();
    for line in lines {
        if let Some(gutter) = GUTTER.captures(line) {
            let sign = gutter.name("both").or(gutter.name("sign"));
            let is_removed = sign.is_some_and(|sign| sign.as_str() == "-");
            if !is_removed {
                kept.push(&line[gutter.get_match().end()..]);
            }
        } else if is_blank(line) {
            kept.push("");
        } else {
            // A new line has no number yet.
            kept.push(line.trim_start().strip_prefix('+')?);
        }
    }
    Some(kept)
}

fn is_header(line: &str) -> bool {
    ["@@ ", "--- a/", "+++ b/", "diff --git ", "\\ No newline"]
        .iter()
        .any(|start| line.starts_with(start))
        || line.trim() == "@@"
}

/// Whether the suggestion is written as a diff, such as `-old()` followed by `+new()`.
fn is_diff(lines: &[&str], target: &Target) -> bool {
    if lines
        .iter()
        .any(|line| is_header(line) && !target.has_cited_line(line))
    {
        return true;
    }
    let removes_cited = |line: &str| {
        line.strip_prefix('-')
            .is_some_and(|rest| !is_blank(rest) && target.has_cited_line(rest))
    };
    let removes = lines
        .iter()
        .any(|line| removes_cited(line) && !target.has_cited_line(line));
    let adds = lines
        .iter()
        .any(|line| line.starts_with('+') && !target.has_cited_line(line));
    // In these languages a sign may start an item of a list, or continue a sum.
    let has_lists = matches!(target.syntax, LanguageGroup::Prose | LanguageGroup::Yaml);
    let cited_has_signs =
        non_blank(&target.cited).any(|line| line.trim_start().starts_with(['+', '-']));
    let is_all_marked = non_blank(lines).all(|line| line.starts_with(['+', '-', ' ']));
    let is_sign_part_of_code = |line: &str| match target.syntax {
        LanguageGroup::Prose => line.starts_with("+ "),
        LanguageGroup::Yaml => false,
        _ => {
            cited_has_signs
                || line.starts_with("++")
                || (target.syntax == LanguageGroup::Make && !line.starts_with("+\t"))
        }
    };
    let adds_code = lines
        .iter()
        .any(|line| line.starts_with('+') && !is_sign_part_of_code(line));
    if removes {
        adds || (is_all_marked && !has_lists)
    } else {
        adds && adds_code && is_all_marked
    }
}

/// The cited lines with the diff applied to them. Lines of context beyond them stay, as repeated
/// neighbours.
fn apply_diff<'a>(lines: &[&'a str], target: &Target<'a>) -> Option<Vec<&'a str>> {
    let mut old = Vec::new();
    let mut new = Vec::new();
    for line in lines.iter().filter(|line| !is_header(line)) {
        match line.split_at_checked(1).unwrap_or((" ", "")) {
            ("+", code) => new.push(code),
            ("-", code) => old.push(code),
            (" ", code) if line.starts_with(' ') || line.is_empty() => {
                old.push(code);
                new.push(code);
            }
            _ => return None,
        }
    }
    let old: Vec<&str> = non_blank(&old).map(str::trim).collect();
    let cited: Vec<&str> = non_blank(&target.cited).map(str::trim).collect();
    // The prompt shows each new line with a plus, so lines that all have one are the whole
    // replacement.
    if old.is_empty() {
        return Some(new);
    }
    let above: Vec<&str> = non_blank(&target.above).map(str::trim).collect();
    let below: Vec<&str> = non_blank(&target.below).map(str::trim).collect();
    let is_context = |part: &[&str]| {
        part.iter()
            .all(|line| new.iter().any(|kept| kept.trim() == *line))
    };
    // Case 1: the old side of the diff is all the cited lines, perhaps with context around them.
    let covers_cited = (0..old.len()).any(|at| {
        let Some(rest) = old[at..].strip_prefix(&cited[..]) else {
            return false;
        };
        above.ends_with(&old[..at])
            && below.starts_with(rest)
            && is_context(&old[..at])
            && is_context(rest)
    });
    if covers_cited {
        return Some(new);
    }
    // Case 2: the diff changes only some of the cited lines, which must match in exactly one place.
    let mut places = (0..target.cited.len()).filter(|at| {
        target
            .cited
            .get(*at..at + old.len())
            .is_some_and(|part| part.iter().map(|line| line.trim()).eq(old.iter().copied()))
    });
    let at = places.next()?;
    // The diff's lines go among the cited ones, so they must be indented like them already.
    let is_aligned = lines
        .iter()
        .any(|line| line.get(1..) == Some(target.cited[at]));
    if places.next().is_some() || !is_aligned {
        return None;
    }
    Some([&target.cited[..at], &new, &target.cited[at + old.len()..]].concat())
}
