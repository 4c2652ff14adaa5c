//! Compares the project's tests with and without a patch. Only a new failure that repeats counts
//! against the patch.

use crate::model::ExecutionResult::{Defect, Error, Passed};
use crate::model::{TestCheck, TestOutcome};
use crate::proof::TestResults;

/// Whether `after` shows a failure that `before` does not have, or lacks tests that it has.
pub fn is_worse(before: &TestResults, after: &TestResults) -> bool {
    has_new_failure(before, after) || lost_tests(before, after).is_some()
}

/// Whether a run without the patch has gone as badly as `after`. One that has failed in another
/// way, as by a timeout, does not excuse the patch.
pub fn fails_alike(before: &TestResults, after: &TestResults) -> bool {
    before.execution.result == after.execution.result && !is_worse(before, after)
}

/// Says how `after` falls short of the tests that passed `before`. An exit code does not show that:
/// it is also 0 if the code ends the test runner, or tests are no longer found.
fn lost_tests(before: &TestResults, after: &TestResults) -> Option<String> {
    let expected = before.passed?;
    if expected == 0 || before.execution.result == Error {
        return None;
    }
    match after.passed {
        None => Some("with it, they end before the test runner reports".into()),
        Some(passed) if passed < expected => Some(format!(
            "{passed} pass with it, where {expected} did without it"
        )),
        Some(_) => None,
    }
}

fn has_new_failure(before: &TestResults, after: &TestResults) -> bool {
    match (before.execution.result, after.execution.result) {
        (_, Passed) | (Error, _) => false,
        (Passed, _) | (Defect, Error) => true,
        (Defect, Defect) if before.failed.is_empty() => false,
        // Tests that are no longer named have probably not been reached.
        (Defect, Defect) => after.failed.is_empty() || !new_failures(before, after).is_empty(),
    }
}

/// `again` is a second run with the patch, which is made if the first is worse.
pub fn compare(
    before: &TestResults,
    after: &TestResults,
    again: Option<&TestResults>,
) -> TestCheck {
    let last = again.unwrap_or(after);
    let mut check = TestCheck {
        outcome: TestOutcome::Unknown,
        command: before.command.clone(),
        before: Some(before.execution.clone()),
        after: Some(last.execution.clone()),
        new_failures: Vec::new(),
        is_flaky: is_worse(before, after) && !is_worse(before, last),
        reason: None,
    };
    if is_worse(before, last) {
        check.outcome = TestOutcome::Broken;
        check.new_failures = new_failures(before, last);
        check
            .new_failures
            .retain(|name| after.failed.contains(name));
        check.is_flaky = check.new_failures.len() < new_failures(before, after).len();
        if !has_new_failure(before, last) {
            check.reason = lost_tests(before, last);
        }
    } else if last.execution.result == Passed {
        check.outcome = TestOutcome::Passed;
    } else if before.execution.result == Error {
        let detail = before.execution.detail.as_deref().unwrap_or("they failed");
        check.reason = Some(format!("they give no result without it either ({detail})"));
    } else if before.passed == Some(0) {
        check.reason = Some("none of them passes without it either".into());
    } else if before.failed.is_empty() {
        let reason = "they fail without it too, and their output does not say which";
        check.reason = Some(reason.into());
    } else {
        check.outcome = TestOutcome::NoNewFailures;
    }
    check
}

/// The result for a patch with which the project has no test command any more.
pub fn gone(before: &TestResults) -> TestCheck {
    TestCheck {
        outcome: TestOutcome::Broken,
        command: before.command.clone(),
        before: Some(before.execution.clone()),
        after: None,
        new_failures: Vec::new(),
        is_flaky: false,
        reason: None,
    }
}

fn new_failures(before: &TestResults, after: &TestResults) -> Vec<String> {
    let mut names = after.failed.clone();
    names.retain(|name| !before.failed.contains(name));
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Execution, ExecutionResult};

    fn run(result: ExecutionResult, failed: &[&str]) -> TestResults {
        TestResults {
            command: vec!["pytest".into()],
            execution: Execution {
                result,
                output: String::new(),
                detail: None,
            },
            failed: failed.iter().map(ToString::to_string).collect(),
            passed: None,
        }
    }

    #[test]
    fn only_a_new_failure_counts() {
        let before = run(Defect, &["old"]);
        let same = compare(&before, &before, None);
        assert_eq!(same.outcome, TestOutcome::NoNewFailures);

        let after = run(Defect, &["old", "new"]);
        let worse = compare(&before, &after, Some(&after));
        assert_eq!(worse.outcome, TestOutcome::Broken);
        assert_eq!(worse.new_failures, ["new"]);
    }

    #[test]
    fn a_failure_that_does_not_repeat_is_flaky() {
        let passing = run(Passed, &[]);
        let check = compare(&passing, &run(Defect, &["racy"]), Some(&passing));
        assert_eq!((check.outcome, check.is_flaky), (TestOutcome::Passed, true));
    }

    #[test]
    fn tests_that_no_longer_run_are_broken() {
        for after in [run(Error, &[]), run(Defect, &[])] {
            let check = compare(&run(Defect, &["old"]), &after, Some(&after));
            assert_eq!(check.outcome, TestOutcome::Broken);
        }
    }

    fn passing(passed: Option<u64>, results: TestResults) -> TestResults {
        TestResults { passed, ..results }
    }

    #[test]
    fn a_pass_with_fewer_tests_or_without_the_report_is_broken() {
        let before = passing(Some(3), run(Passed, &[]));
        for passed in [None, Some(2)] {
            let after = passing(passed, run(Passed, &[]));
            let check = compare(&before, &after, Some(&after));
            assert_eq!(check.outcome, TestOutcome::Broken);
            assert!(check.reason.is_some());
        }
    }

    #[test]
    fn tests_that_stop_before_one_has_passed_show_nothing() {
        let stopped = passing(Some(0), run(Defect, &["tests/test_old.py"]));
        let check = compare(&stopped, &stopped, None);
        assert_eq!(check.outcome, TestOutcome::Unknown);
    }

    #[test]
    fn only_the_same_failure_without_the_patch_excuses_it() {
        let after = run(Defect, &["racy"]);
        assert!(fails_alike(&after, &after));
        assert!(!fails_alike(&run(Defect, &["other"]), &after));
        assert!(!fails_alike(&run(Error, &[]), &after));
    }

    #[test]
    fn failures_without_names_cannot_be_compared() {
        for before in [run(Error, &[]), run(Defect, &[])] {
            let check = compare(&before, &run(Defect, &["some"]), None);
            assert_eq!(check.outcome, TestOutcome::Unknown);
        }
    }
}
