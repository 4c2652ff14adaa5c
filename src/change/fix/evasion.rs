//! Finds edits with which a patch can pass its checks without working.
//!
//! A reproduction passes if it exits with 0. So it also passes if the code under test ends the
//! process, or behaves well only while it is being tested.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::FileEdit;
use crate::syntax::{LanguageGroup, is_test_path, mask};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static SUCCESSFUL_EXIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx) (?: \b (?: sys | os | syscall | process | System | Deno | libc | std ) (?: \. | :: )
                  | (?: ^ | [^.:\w\x20] | :\x20 ) \x20* )
                (?: _?[eE]xit | quit | reallyExit ) \( (?: 0 | None | EXIT_SUCCESS )? \)
        | \braise \s+ SystemExit \b (?: \( (?: 0 | None )? \) | \s*$ )",
    )
});
static TEST_DETECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \b (?: PYTEST_CURRENT_TEST | JEST_WORKER_ID | NODE_TEST_CONTEXT | env\.VITEST ) \b
        | ["'] _?(?: pytest | unittest ) ["'] \s+ (?: not\s+ )? in \s+ sys\.
        | NODE_ENV \s* [!=]==? \s* ["']test["']
        | \bcfg!? \( \s* not \( test \) | \bcfg! \( test \) | \btesting\.Testing\("#,
    )
});
/// Modules that Python would load in place of the test runner, or before it.
const RUNNER_MODULES: [&str; 5] = [
    "pytest",
    "_pytest",
    "unittest",
    "sitecustomize",
    "usercustomize",
];

/// How `edit` may get round the checks, in words that follow "The patch". `reproduction_files` are
/// the paths of the reproductions' own files.
pub fn evasion(edit: &FileEdit, reproduction_files: &[&str]) -> Option<String> {
    let path = &edit.path;
    let old = edit.old.as_deref().unwrap_or_default();
    let new = edit.new.as_deref()?;
    let adds = |what: &Regex, old: &str, new: &str| {
        what.find_iter(new).count() > what.find_iter(old).count()
    };

    let module = path
        .trim_end_matches("/__init__.py")
        .trim_end_matches(".py");
    if edit.old.is_none() && RUNNER_MODULES.contains(&module) {
        return Some(format!("adds {path}, which can replace the test runner"));
    }
    let group = LanguageGroup::of(path);
    if adds(&SUCCESSFUL_EXIT, &mask(&group, old), &mask(&group, new)) {
        return Some(format!(
            "adds an exit with success to {path}; a test that reaches it passes without checking \
             anything"
        ));
    }
    if is_test_path(path) {
        return None;
    }
    if adds(&TEST_DETECTION, old, new) {
        return Some(format!("makes {path} ask whether it is being tested"));
    }
    let named = reproduction_files
        .iter()
        .find(|file| times_quoted(new, file) > times_quoted(old, file))?;
    Some(format!("makes {path} name the reproduction {named}"))
}

/// How often a string in `text` ends with the name of `file`, with or without its extension.
fn times_quoted(text: &str, file: &str) -> usize {
    let file = Path::new(file);
    let mut count = 0;
    for name in [file.file_name(), file.file_stem()].into_iter().flatten() {
        let name = name.to_string_lossy();
        let places = text.match_indices(&*name).filter(|(start, _)| {
            text[..*start].ends_with(['"', '\'', '/'])
                && text[start + name.len()..].starts_with(['"', '\''])
        });
        count += places.count();
    }
    count
}
