//! Says when a patch weakens a test, evades its checks or strays from the findings.
//!
//! The cheapest way to make a test pass is to change the test. So any line that an existing test
//! loses is worth a warning, and the patterns here only choose its words.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::evasion::evasion;
use super::lines::{Edit, Lines, diff};
use crate::model::{FileEdit, Patch, PatchWarning, PatchWarningKind, Place, pluralize};
use crate::syntax::is_test_path;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (?i:assert) | \bexpect\w*\s*[(.{] | \bEXPECT_ | \.should\b | \braises\b
        | \brequire\.[A-Z] | \bt\.(Error|Fatal|Fail|is\(|deepEqual) | should_panic",
    )
});
static TEST_DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \bdef\s+test | \bfunc\s+Test | \#\[(\w+::)?test\b | @Test\b | \bTEST(_F)?\(
        | ^(it|test|describe)\s*[("']"#,
    )
});
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \bmark\.(skip|xfail) | \b(pytest|unittest)\.(skip|xfail|importorskip) | @skip
        | \bskipTest\b | \bSkipTest\b | expectedFailure | __test__\s*=\s*False
        | \#\[(cfg_attr\(.*)?ignore | \#\[should_panic | \#!?\[cfg\((any\(\)|false)
        | \b(it|test|describe|suite|this|t)\.(skip|only|todo|fails|failing)
        | \bx(it|test|describe)\b
        | \b[tb]\.Skip | ^//\s*(go:build|\+build) | @Disabled | @Ignore | GTEST_SKIP | DISABLED_
        | ^(skip|pending)\b | doctest:\s*\+SKIP",
    )
});
/// A line that makes the rest of a test, or of its file, do nothing.
static EARLY_EXIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^return(\s+(None|Ok\(\(\)\)))?;?$ | ^if\s*\(?(False|false|0)\b | \bexit\(0?\)
        | ^(except\b|/\*$|try:$)",
    )
});
static TEST_CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (^|/) ( \.?pytest\.(ini|toml) | tox\.ini | conftest\.py | noxfile\.py | \.coveragerc
        | (jest|vitest|playwright|cypress|ava)\.(config|setup|workspace)\.\w+ | karma\.conf\.\w+
        | \.mocharc\.\w+ | nextest\.toml | phpunit\.xml(\.dist)? | \.rspec ) $",
    )
});
/// Files that say how tests are run, among other things.
static BUILD_CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (^|/) ( pyproject\.toml | setup\.cfg | package\.json | Cargo\.toml | Makefile
        | [Jj]ustfile | CMakeLists\.txt | pom\.xml | build\.gradle(\.kts)? | vite\.config\.\w+
        | \.gitlab-ci\.yml | \.github/workflows/.+ ) $",
    )
});
static ABOUT_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(\b|_|py|doc|auto|vi|nex|skip)test|\b(jest|mocha|tox)\b"));

/// The warnings for a patch that is meant to fix the findings at `findings`, whose reproductions
/// have the files `reproduction_files`. Those about tests are first.
pub fn patch_warnings(
    patch: &Patch,
    findings: &[Place],
    reproduction_files: &[&str],
) -> Vec<PatchWarning> {
    let mut warnings = Vec::new();
    for edit in &patch.edits {
        let path = &edit.path;
        let mut warn = |kind, text| {
            let path = path.clone();
            warnings.push(PatchWarning { path, kind, text });
        };
        if let Some(what) = weakening(edit) {
            warn(PatchWarningKind::WeakensTest, format!("The patch {what}"));
        } else if let Some(what) = evasion(edit, reproduction_files) {
            warn(PatchWarningKind::EvadesChecks, format!("The patch {what}"));
        } else if !findings.iter().any(|place| is_near(edit, &place.path)) {
            let verb = match (&edit.old, &edit.new) {
                (None, _) => "adds",
                (_, None) => "deletes",
                _ => "changes",
            };
            let text = format!("The patch {verb} {path}, which is far from the findings");
            warn(PatchWarningKind::FarFromFindings, text);
        }
    }
    warnings.sort_by_key(|warning| warning.kind);
    warnings
}

/// Whether `edit` is of the finding's own file, of one of its kind beside it, or of a test.
fn is_near(edit: &FileEdit, finding_path: &str) -> bool {
    let path = Path::new(&edit.path);
    let finding = Path::new(finding_path);
    let is_beside = path.parent() == finding.parent() && path.extension() == finding.extension();
    path == finding || edit.new.is_some() && (is_beside || is_test_path(&edit.path))
}

/// What `edit` does to tests, in words that follow "The patch".
fn weakening(edit: &FileEdit) -> Option<String> {
    let path = &edit.path;
    let old = Lines::of(edit.old.as_deref().unwrap_or_default()).texts;
    let new = Lines::of(edit.new.as_deref().unwrap_or_default()).texts;
    let edits = diff(&old, &new);
    let is_about_tests = |edit: &Edit| {
        is_in_test_settings(&old, edit.before.clone())
            || is_in_test_settings(&new, edit.after.clone())
    };
    if TEST_CONFIGURATION.is_match(path)
        || BUILD_CONFIGURATION.is_match(path) && edits.iter().any(is_about_tests)
    {
        return Some(format!("changes how tests are run, in {path}"));
    }
    // A new file takes nothing from the tests that there are.
    edit.old.as_ref()?;
    let old_tests = test_lines(path, &old);
    if edit.new.is_none() && (is_test_file(path) || !old_tests.is_empty()) {
        return Some(format!("deletes the tests in {path}"));
    }

    let new_tests = test_lines(path, &new);
    let removed = missing_from(&old_tests, &new_tests);
    let added = missing_from(&new_tests, &old_tests);
    let in_old_tests = added_to_old_tests(&old_tests, &new_tests);
    let count = |lines: &[&str], pattern: &Regex| {
        lines
            .iter()
            .filter(|line| pattern.is_match(line.trim()))
            .count()
    };
    let mut parts = Vec::new();
    if let tests @ 1.. = count(&removed, &TEST_DEFINITION) {
        parts.push(format!("removes or renames {}", pluralize(tests, "test")));
    }
    if let assertions @ 1.. = count(&removed, &ASSERTION) {
        parts.push(format!(
            "removes or changes {}",
            pluralize(assertions, "assertion")
        ));
    }
    if count(&added, &SKIP) > 0 {
        parts.push("skips a test or lets it fail".into());
    } else if count(&in_old_tests, &EARLY_EXIT) > 0 {
        parts.push("adds a line that may cut a test short".into());
    }
    if parts.is_empty() && !removed.is_empty() {
        parts.push(format!(
            "changes {} of the tests",
            pluralize(removed.len(), "line")
        ));
    }
    let adds_checks = count(&added, &TEST_DEFINITION) + count(&added, &ASSERTION) > 0;
    if parts.is_empty() && !added.is_empty() && !adds_checks && !old_tests.is_empty() {
        parts.push("adds lines, but no check, to the tests".into());
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!("{} in {path}", parts.join(", and ")))
}

/// The added lines, without the bodies of tests that are new as a whole.
fn added_to_old_tests<'a>(old: &[&str], new: &[&'a str]) -> Vec<&'a str> {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let mut added = Vec::new();
    for edit in diff(old, new) {
        let mut definition = None;
        for line in &new[edit.after] {
            if TEST_DEFINITION.is_match(line.trim()) {
                definition = Some(indentation(line));
            } else if definition.is_none_or(|definition| indentation(line) <= definition) {
                added.push(*line);
            }
        }
    }
    added
}

fn is_test_file(path: &str) -> bool {
    is_test_path(path) || path.ends_with(".snap")
}

/// Whether `range` of a build file, or the line that opens its section, mentions tests.
fn is_in_test_settings(lines: &[&str], range: std::ops::Range<usize>) -> bool {
    let opens_section = |line: &&&str| line.starts_with('[') || line.ends_with(['{', ':']);
    let opening = lines[..range.start].iter().rfind(opens_section);
    let mut relevant = lines[range].iter().chain(opening);
    relevant.any(|line| ABOUT_TESTS.is_match(line))
}

/// The lines that belong to tests: all those of a test file, and in other files a Rust test module
/// and Python's examples with their results.
fn test_lines<'a>(path: &str, lines: &[&'a str]) -> Vec<&'a str> {
    let mut found = Vec::new();
    let mut is_in_tests = is_test_file(path);
    for (index, line) in lines.iter().enumerate() {
        // Indentation counts in the result, since it can put an assertion under a condition.
        let whole = line.trim_end();
        let line = line.trim();
        let next = lines.get(index + 1).map_or("", |next| next.trim());
        let opens_module = line == "#[cfg(test)]" && next.contains("mod ");
        is_in_tests |= opens_module && next.ends_with('{') || line == "#[test]";
        let above = if index > 0 {
            lines[index - 1].trim()
        } else {
            ""
        };
        let is_example = line.starts_with(">>> ") || above.starts_with(">>> ");
        let declares_module = opens_module || above == "#[cfg(test)]" && line.contains("mod ");
        if !line.is_empty() && (is_in_tests || is_example || declares_module) {
            found.push(whole);
        }
    }
    found
}

/// The `lines` that `other` has less often. So a line that has only moved is not among them.
fn missing_from<'a>(lines: &[&'a str], other: &[&str]) -> Vec<&'a str> {
    let mut available: HashMap<&str, usize> = HashMap::new();
    for line in other {
        *available.entry(line).or_default() += 1;
    }
    let mut missing = Vec::new();
    for line in lines {
        match available.get_mut(line) {
            Some(count) if *count > 0 => *count -= 1,
            _ => missing.push(*line),
        }
    }
    missing
}
