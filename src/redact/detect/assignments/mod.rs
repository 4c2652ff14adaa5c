//! Finds the values that are given to a name which suggests a secret.
//!
//! This is not a parser. It starts at the name and reads a short way ahead, trying the few forms in
//! which source code, settings, commands, URLs and headers assign a value. `search` holds the state
//! of that search, and each other file tries one group of forms.

mod after_name;
mod calls;
mod nearby;
mod operators;
mod search;

use self::search::{MAX_DISTANCE, Search};
use super::literals::window_before;
use super::names::{self, Name, NameKind};
use super::secret::Secret;
use super::tables;

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets: Vec<Secret> = Vec::new();
    let mut in_columns = Vec::new();
    // The rows of the last table. A name inside them is not a column heading.
    let mut rows = 0..0;
    for range in names::candidates(text) {
        let is_in_secret = secrets
            .last()
            .is_some_and(|last| last.range.contains(&range.start));
        if is_in_secret || is_in_arn(text, range.start) {
            continue;
        }

        let after = &text[range.end..];
        let call_opening = ["(", "::new("]
            .into_iter()
            .find(|opening| after.starts_with(opening));
        let name = match call_opening {
            Some(_) => Name::of_function(&text[range.clone()]),
            None => Name::new(&text[range.clone()]),
        };
        let kind = name.kind();
        let sure_kind = kind.filter(|kind| *kind > NameKind::Ambiguous);

        if let Some(kind) = sure_kind
            && !rows.contains(&range.start)
            && let Some((cells, end)) = tables::column_secrets(text, range.clone(), kind)
        {
            in_columns.extend(cells);
            let header_length = text[range.end..end].find(['\n', ')']);
            rows = header_length.map_or(end, |length| range.end + length)..end;
        }

        let mut search = Search {
            text,
            name: &name,
            name_range: range.clone(),
            kind: kind.unwrap_or(NameKind::Ambiguous),
            secrets: &mut secrets,
        };
        let is_found = match call_opening {
            Some(opening) => search.try_arguments(kind, range.end + opening.len()),
            None => kind.is_some() && search.try_after_name(),
        };
        if !is_found && let Some(kind) = sure_kind {
            search.search_nearby(kind);
        }
    }
    secrets.extend(in_columns);
    secrets
}

/// Whether `at` is inside an AWS ARN, which only names a secret:
/// `arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-a1B2c3`.
fn is_in_arn(text: &str, at: usize) -> bool {
    let before = window_before(text, at, MAX_DISTANCE);
    if !before.ends_with(':') {
        return false;
    }
    let word = before.rsplit([' ', '\n', '"', '\'', '=']).next();
    word.is_some_and(|word| word.starts_with("arn:"))
}
