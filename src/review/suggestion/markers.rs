//! Removes what a model has copied from the diff that it was shown: line numbers, and the signs
//! before the lines.

use std::sync::LazyLock;

use regex::Regex;

use super::site::Site;
use super::{is_blank, written};
use crate::syntax::Kin;

/// None where the lines are a diff that does not fit, or only some have numbers.
pub fn remove(lines: &[&str], site: &Site) -> Option<Vec<String>> {
    let path = &site.subject.file.path;
    let kept = if path.ends_with(".diff") || path.ends_with(".patch") {
        lines.to_vec()
    } else if has_gutter(lines, site) {
        without_gutter(lines)?
    } else if is_diff(lines, site) {
        applied(lines, site)?
    } else {
        lines.to_vec()
    };
    Some(kept.into_iter().map(str::to_owned).collect())
}

/// The forms are those of the prompt's diff, of its context, and of the tools with which agents
/// read files.
static GUTTER: LazyLock<Regex> = LazyLock::new(|| {
    let of_diff = r"\d+ +(?<new>\d+)(?: (?<both>[ +-])|$)|(?<one>\d+)(?: | {6})(?<sign>[+-])";
    let of_tools = r"(?<plain>\d+)(?: ?[:|│] ?|[ \t→]|$)";
    Regex::new(&format!(r"^ *(?:{of_diff}|{of_tools})")).expect("the pattern is valid")
});

fn has_gutter(lines: &[&str], site: &Site) -> bool {
    let place = site.subject.place;
    let is_cited_number = |line: &str| {
        let found = GUTTER.captures(line)?;
        let number = ["new", "one", "plain"]
            .iter()
            .find_map(|group| found.name(group))?;
        Some(place.lines().contains(&number.as_str().parse().ok()?))
    };
    // The lines of a table may start with numbers of their own.
    !site.cited.iter().any(|line| GUTTER.is_match(line))
        && written(lines).any(|line| is_cited_number(line) == Some(true))
}

fn without_gutter<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut kept = Vec::new();
    for line in lines {
        match GUTTER.captures(line) {
            Some(found)
                if found
                    .name("both")
                    .or(found.name("sign"))
                    .is_some_and(|sign| sign.as_str() == "-") => {}
            Some(found) => kept.push(&line[found.get_match().end()..]),
            None if is_blank(line) => kept.push(""),
            // A new line has no number yet.
            None => kept.push(line.trim_start().strip_prefix('+')?),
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

fn is_diff(lines: &[&str], site: &Site) -> bool {
    if lines
        .iter()
        .any(|line| is_header(line) && !site.cites(line))
    {
        return true;
    }
    let removes_cited = |line: &str| {
        line.strip_prefix('-')
            .is_some_and(|rest| !is_blank(rest) && site.cites(rest))
    };
    let removes = lines
        .iter()
        .any(|line| removes_cited(line) && !site.cites(line));
    let adds = lines
        .iter()
        .any(|line| line.starts_with('+') && !site.cites(line));
    // There a sign may start an item of a list, or continue a sum.
    let has_lists = matches!(site.kin, Kin::Prose | Kin::Yaml);
    let has_own_signs = written(&site.cited).any(|line| line.trim_start().starts_with(['+', '-']));
    let is_all_marked = written(lines).all(|line| line.starts_with(['+', '-', ' ']));
    let is_own_sign = |line: &str| match site.kin {
        Kin::Prose => line.starts_with("+ "),
        Kin::Yaml => false,
        _ => {
            has_own_signs
                || line.starts_with("++")
                || site.kin == Kin::Make && !line.starts_with("+\t")
        }
    };
    let adds_code = lines
        .iter()
        .any(|line| line.starts_with('+') && !is_own_sign(line));
    removes && (adds || !has_lists && is_all_marked) || adds && adds_code && is_all_marked
}

/// The cited lines with the diff applied to them. Lines of context beyond them stay, as repeated
/// neighbours.
fn applied<'a>(lines: &[&'a str], site: &Site<'a>) -> Option<Vec<&'a str>> {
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
    let old: Vec<&str> = written(&old).map(str::trim).collect();
    let cited: Vec<&str> = written(&site.cited).map(str::trim).collect();
    // The prompt shows each new line with a plus, so lines that all have one are the whole
    // replacement.
    if old.is_empty() {
        return Some(new);
    }
    let above: Vec<&str> = written(&site.above).map(str::trim).collect();
    let below: Vec<&str> = written(&site.below).map(str::trim).collect();
    let is_context = |part: &[&str]| {
        part.iter()
            .all(|line| new.iter().any(|own| own.trim() == *line))
    };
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
    let mut places = (0..site.cited.len()).filter(|at| {
        site.cited
            .get(*at..at + old.len())
            .is_some_and(|own| own.iter().map(|line| line.trim()).eq(old.iter().copied()))
    });
    let at = places.next()?;
    // The diff's lines go among the cited ones, so they must be indented like them already.
    let is_aligned = lines
        .iter()
        .any(|line| line.get(1..) == Some(site.cited[at]));
    (places.next().is_none() && is_aligned)
        .then(|| [&site.cited[..at], &new, &site.cited[at + old.len()..]].concat())
}
