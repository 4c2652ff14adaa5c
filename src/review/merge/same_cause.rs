//! Tells one cause that is cited at two places from one kind of mistake that is made twice.
//!
//! Both read alike: two injections are both "concatenated into the query". What sets one cause
//! apart is that the reports are about the same code, though they point at different ends of it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::source::Source;
use crate::review::similarity::are_alike;
use crate::review::terms::{TermCounts, count_terms, split_identifier};

/// Words that any two pieces of code may have in common.
static KEYWORDS: LazyLock<TermCounts> = LazyLock::new(|| {
    count_terms(
        "async await bool class const def else err false fn func function int let mut new nil \
         none null ok private pub public return self static str string true var void",
    )
});

/// Whether two reports at different places are about the same code.
pub fn are_about_same_code(one: &Source, other: &Source) -> bool {
    if cites_place_of(one, other) || cites_place_of(other, one) {
        return true;
    }
    if one.code_terms.is_empty() || other.code_terms.is_empty() {
        return share_a_name(one, other);
    }
    // The same mistake in a copy of the code needs a fix of its own.
    if are_alike(&one.code_terms, &other.code_terms) {
        return false;
    }
    let blamed_by_one = blamed_names(one);
    let blamed_by_other = blamed_names(other);
    if blamed_by_one.is_empty() && blamed_by_other.is_empty() {
        // Neither claim uses the code's own words, as is common in other languages than English.
        let mut names = names_in_code(one);
        return names.any(|name| other.code_terms.contains_key(name)) || share_a_name(one, other);
    }
    speaks_of(one, &blamed_by_other) || speaks_of(other, &blamed_by_one)
}

/// Whether the text of `report` names the file of `other` or, within one file, one of its lines.
fn cites_place_of(report: &Source, other: &Source) -> bool {
    let details = &report.raw.details;
    let place = &other.raw.details.place;
    if details.place.path == place.path {
        let mut numbers = report.terms.keys().filter_map(|term| term.parse().ok());
        return numbers.any(|number: u32| place.lines().contains(&number));
    }
    // Where both files have one name, such as `mod.rs`, only the whole path tells them apart.
    let mut name = file_name(&place.path);
    if name == file_name(&details.place.path) {
        name = &place.path;
    }
    let text = details.claim_and_evidence();
    let is_part_of_path = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    text.split(|c| !is_part_of_path(c)).any(|word| {
        let folder = word.trim_end_matches('.').strip_suffix(name);
        folder.is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn names_in_code(source: &Source) -> impl Iterator<Item = &String> {
    let terms = source.code_terms.keys();
    terms.filter(|term| !KEYWORDS.contains_key(*term))
}

/// The names in a report's quoted code that its claim mentions.
fn blamed_names(source: &Source) -> Vec<&String> {
    names_in_code(source)
        .filter(|name| source.claim_terms.contains_key(*name))
        .collect()
}

/// Whether `report` mentions at least three quarters of `names`, so all of them if they are few.
fn speaks_of(report: &Source, names: &[&String]) -> bool {
    let mentioned = names
        .iter()
        .filter(|name| report.terms.contains_key(**name));
    !names.is_empty() && 4 * mentioned.count() >= 3 * names.len()
}

fn share_a_name(one: &Source, other: &Source) -> bool {
    let text = one.raw.details.claim_and_evidence();
    let other_text = other.raw.details.claim_and_evidence();
    !names_in_text(&text).is_disjoint(&names_in_text(&other_text))
}

/// The words of a text that are plainly code: those in backticks, and those made of several parts.
fn names_in_text(text: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for (position, piece) in text.split('`').enumerate() {
        let is_in_backticks = position % 2 == 1;
        for word in piece.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            if (is_in_backticks && word.len() > 1) || split_identifier(word).len() > 1 {
                names.insert(word);
            }
        }
    }
    names
}
