//! Reads the reports of pytest, unittest, Cargo, Go, and the usual test runners of Node.
//!
//! Most of them exit with 0 when every test was skipped, or when they found none.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

const MAX_FAILED_TESTS: usize = 1000;
/// What a script is asked to print last, since it has no runner to report that it came that far.
const LAST_LINE: &str = "REPRODUCTION FINISHED";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A line in which a runner sums up.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx) ^ (?:
              =*\x20? (?: no\x20tests\x20ran | [0-9]+\x20[a-z]+ (?: ,\x20[0-9]+\x20[a-z]+ )* )
                  \x20in\x20[0-9.]+s
            | test\x20result:
            | \x20* Tests:?\x20+ (?: [0-9] | no\x20tests )
            | No\x20test (?: s | \x20files ) \x20found
            | \x20+ [0-9]+\x20 (?: passing | failing | pending | pass$ | fail$ | skip$ )
            | (?: \# | ℹ ) \x20 (?: pass | fail | skipped | todo ) \x20[0-9]+$
            | Ran\x20[0-9]+\x20tests?\x20in\x20
            | (?: OK | FAILED ) \x20\(
            | \x20* ---\x20 (?: PASS | SKIP | FAIL ):
            | (?: ok | \? ) \x20*\t
        ) [^\n]*",
    )
});

/// A number with its word, in either order.
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"([0-9]+) ([a-z]+)|(pass|fail|skipped|todo|expected failures)[ =]([0-9]+)")
});

/// The name leaves out the line of a doctest, which a patch moves.
static FAILED_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx) ^ (?:
              (?: FAILED | ERROR ) \x20 ( [^\x20\n(]+\.py [^\n]*? ) (?: \x20-\x20[^\n]* )?
            | (?: FAIL | ERROR ) :\x20 ( [A-Za-z0-9_.]+\x20\( [^\n]+ )
            | test\x20 ( [^\n]+? ) (?: \x20\(line\x20[0-9]+\) )? \x20\.\.\.\x20FAILED
            | \x20* ---\x20FAIL:\x20 ( [^\x20\n]+ ) [^\n]*
            | FAIL\t ( [^\x20\n]+ ) \x20\[ [a-z]+\x20failed \]
            | \x20* not\x20ok\x20[0-9]+\x20 (?: -\x20 )? ( [^\n\#]+ )
            | \x20* ✖\x20 ( [^\n]+ ) \x20\( [0-9.]+ms \)
            | \x20FAIL\x20+ ( [^\n]+ )
            | \x20+ ●\x20 ( [^\n]+\x20›\x20[^\n]+ )
        ) $",
    )
});

#[derive(Debug, Default, PartialEq)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

/// Returns None if no test runner has reported in `output`.
pub fn count_tests(output: &str) -> Option<TestCounts> {
    let mut counts = None;
    let is_go_verbose = output.contains("=== RUN ");
    for found in SUMMARY.find_iter(output) {
        let counts: &mut TestCounts = counts.get_or_insert_default();
        let line = found.as_str().trim_start();
        if line.starts_with("--- ") {
            counts.passed += u64::from(line.starts_with("--- PASS"));
            counts.failed += u64::from(line.starts_with("--- FAIL"));
            counts.skipped += u64::from(line.starts_with("--- SKIP"));
        } else if line.starts_with(['o', '?']) {
            counts.passed += u64::from(!is_go_verbose && !line.contains("[no test"));
        } else {
            add_counts(line, counts);
        }
    }
    counts
}

fn add_counts(line: &str, counts: &mut TestCounts) {
    for found in COUNT.captures_iter(line) {
        let text = |first, second| {
            found
                .get(first)
                .or(found.get(second))
                .map(|part| part.as_str())
        };
        let number = text(1, 4).and_then(|number| number.parse::<u32>().ok());
        let number = u64::from(number.unwrap_or(0));
        match text(2, 3).unwrap_or_default() {
            "passed" | "passing" | "pass" | "test" | "tests" => counts.passed += number,
            "failed" | "failing" | "fail" => counts.failed += number,
            "skipped" | "skip" | "ignored" | "xfailed" | "pending" | "todo"
            | "expected failures" => {
                counts.skipped += number;
                // unittest counts these among the tests that it ran.
                if line.starts_with("OK") || line.starts_with("FAILED") {
                    counts.passed = counts.passed.saturating_sub(number);
                }
            }
            _ => {}
        }
    }
}

/// Why a pass with this `output` shows nothing. `failing` is the output of a run of the same
/// command that has shown the defect.
pub fn why_pass_is_empty(output: &str, failing: Option<&str>) -> Option<&'static str> {
    let before = failing.map(count_tests);
    match (count_tests(output), before) {
        (Some(now), _) if now.passed == 0 && now.skipped > 0 => Some("its test was skipped"),
        (Some(now), _) if now.passed == 0 => Some("it ran no test"),
        (Some(now), Some(Some(before))) if now.skipped > before.skipped => {
            Some("a test was skipped that ran before")
        }
        (Some(now), Some(Some(before))) if now.passed < before.passed + before.failed => {
            Some("it ran fewer tests than when it showed the defect")
        }
        (None, Some(Some(_))) => Some("it ended without the test runner's report"),
        _ => None,
    }
}

/// Whether a `script` that prints the last line has ended without it. The code under test can end
/// the program with 0, and that would pass for a fix.
pub fn has_ended_early(script: &str, output: &str) -> bool {
    script.contains(LAST_LINE) && !output.contains(LAST_LINE) && count_tests(output).is_none()
}

pub fn failed_tests(output: &str) -> Vec<String> {
    let mut names = BTreeSet::new();
    for found in FAILED_TEST.captures_iter(output).take(MAX_FAILED_TESTS) {
        if let Some(name) = found.iter().skip(1).flatten().next()
            && !name.as_str().trim().is_empty()
        {
            names.insert(name.as_str().trim().to_owned());
        }
    }
    names.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_without_a_test_is_empty() {
        for output in [
            "s\n1 skipped in 0.01s",
            "===== 2 deselected, 1 xfailed in 0.01s =====",
            "Ran 1 test in 0.000s\n\nOK (skipped=1)",
            "Ran 0 tests in 0.000s\n\nOK",
            "test result: ok. 0 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out",
            "=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\nok  \tshop\t0.002s",
            "ok  \tshop\t0.002s [no tests to run]",
            "?   \tshop\t[no test files]",
            "# tests 1\n# pass 0\n# skipped 1",
            "      Tests  1 skipped (1)",
            "  0 passing (1ms)\n  1 pending",
        ] {
            assert!(why_pass_is_empty(output, None).is_some(), "{output}");
        }
    }

    #[test]
    fn a_pass_with_a_test_or_without_a_runner_counts() {
        for output in [
            "",
            "1 passed, 1 warning in 0.01s",
            "Ran 2 tests in 0.000s\n\nOK (skipped=1)",
            "test result: ok. 0 passed; 0 failed\ntest result: ok. 1 passed; 0 failed",
            "ok  \tshop\t0.002s",
            "ℹ pass 1\nℹ skipped 0",
            "Tests:       1 passed, 1 total",
        ] {
            assert_eq!(why_pass_is_empty(output, None), None, "{output}");
        }
    }

    #[test]
    fn a_pass_is_empty_if_it_skips_or_hides_what_failed_before() {
        let failing = Some("1 failed, 1 passed in 0.01s");
        assert!(why_pass_is_empty("1 passed, 1 skipped in 0.01s", failing).is_some());
        assert!(why_pass_is_empty("1 passed in 0.01s", failing).is_some());
        assert!(why_pass_is_empty("", failing).is_some());
        assert_eq!(why_pass_is_empty("2 passed in 0.01s", failing), None);
    }

    #[test]
    fn a_script_must_reach_the_last_line_that_it_has() {
        let script = "import shop\nprint('REPRODUCTION FINISHED')";
        assert!(has_ended_early(script, ""));
        assert!(!has_ended_early(script, "REPRODUCTION FINISHED\n"));
        assert!(!has_ended_early(script, "1 passed in 0.01s"));
        assert!(!has_ended_early("import shop", ""));
    }

    #[test]
    fn a_doctest_keeps_its_name_when_it_moves() {
        let output = "test src/lib.rs - Url::parse (line 2139) ... FAILED";
        assert_eq!(failed_tests(output), ["src/lib.rs - Url::parse"]);
    }

    #[test]
    fn failed_tests_are_named_without_their_times_and_messages() {
        let output = "FAILED t/test_a.py::test_a[x y] - assert 1\nFAIL: test_b (t.B.test_b)\n\
                      FAILED (failures=1)\ntest c::d ... FAILED\n    --- FAIL: TestE/f (0.00s)\n\
                      not ok 2 - g\n✖ h (1.5ms)\n FAIL  i.test.ts > j\n";
        let expected = [
            "TestE/f",
            "c::d",
            "g",
            "h",
            "i.test.ts > j",
            "t/test_a.py::test_a[x y]",
            "test_b (t.B.test_b)",
        ];
        assert_eq!(failed_tests(output), expected);
    }
}
