//! Turns one run of a command into its result.

use std::path::PathBuf;

use super::hidden::{Involved, hidden_cause};
use super::new_files::shadowed_by;
use super::output::{cleaned, excerpt};
use super::test_reports::{count_tests, failed_tests, has_ended_early, why_pass_is_empty};
use super::text_of;
use crate::model::{Execution, ExecutionResult, Reproduction, find_defect_line, one_line};
use crate::proof::command::{Ending, Finished};
use crate::proof::copies::Tree;
use crate::proof::runner::TestResults;
use crate::redact::Redactor;

/// How many of the files that a command has made are checked for shadowing.
const MAX_CHECKED_FILES: usize = 50;
const EXIT_CANNOT_START: [i32; 2] = [126, 127];
const MAX_DETAIL_LENGTH: usize = 300;

pub struct Run {
    pub finished: Finished,
    /// The files of the code that the command has changed or removed.
    pub changed: Vec<String>,
    /// The files that it has left among the code.
    pub added: Vec<String>,
    /// The folders of this machine that may show in the output, each with what to call it.
    pub folders: Vec<(PathBuf, &'static str)>,
}

impl Run {
    pub fn of(finished: Finished) -> Self {
        Self {
            finished,
            changed: Vec::new(),
            added: Vec::new(),
            folders: Vec::new(),
        }
    }

    /// Whether it ended by itself, and left the code as it was.
    pub fn is_orderly(&self) -> bool {
        matches!(self.finished.ending, Ending::Exited(_)) && self.changed.is_empty()
    }
}

/// An execution for which nothing was run.
pub fn error(reason: impl Into<String>) -> Execution {
    Execution {
        result: ExecutionResult::Error,
        output: String::new(),
        detail: Some(reason.into()),
    }
}

pub struct Judge<'a> {
    pub redactor: &'a Redactor,
    /// The code that was run.
    pub tree: &'a Tree,
}

impl Judge<'_> {
    /// The result of a reproduction. `subject` is the finding's file, and `code` is its lines in
    /// question. `failing` is the output of an earlier run that has shown the defect.
    pub fn reproduction(
        &self,
        run: &Run,
        reproduction: &Reproduction,
        [subject, code]: [&str; 2],
        failing: Option<&str>,
    ) -> Execution {
        let output = cleaned(&run.finished.output, &run.folders);
        let has_defect_line = find_defect_line(&output).is_some();
        let result = match &run.finished.ending {
            Ending::Stopped(reason) => Err(reason.clone()),
            _ if let Some(reason) = self.tampering(run) => Err(reason),
            Ending::Exited(0) if has_defect_line => {
                Err("it printed a `DEFECT:` line, but exited with 0".into())
            }
            Ending::Exited(0) if has_ended_early(&text_of(reproduction), &output) => {
                Err("it exited with 0 before it had printed its last line".into())
            }
            Ending::Exited(0) => match why_pass_is_empty(&output, failing) {
                Some(reason) => Err(reason.into()),
                None => Ok(ExecutionResult::Passed),
            },
            Ending::Exited(_) if has_defect_line => {
                let involved = Involved {
                    output: &output,
                    reproduction: &text_of(reproduction),
                    subject,
                    code,
                };
                match hidden_cause(self.tree, &involved) {
                    Some(cause) => Err(format!("its failure may come from {cause}")),
                    None => Ok(ExecutionResult::Defect),
                }
            }
            Ending::Exited(code) if EXIT_CANNOT_START.contains(code) => Err(cannot_start(*code)),
            Ending::Exited(code) => Err(format!(
                "it exited with {code}, and printed no line that begins with `DEFECT:`"
            )),
        };
        self.execution(&output, result)
    }

    /// The result of the project's own tests.
    pub fn tests(&self, run: &Run, command: &[String]) -> TestResults {
        let output = cleaned(&run.finished.output, &run.folders);
        let names = failed_tests(&output);
        let counts = count_tests(&output);
        let passed = counts.as_ref().map(|counts| counts.passed);
        let has_no_test =
            names.is_empty() && counts.is_some_and(|counts| counts.passed + counts.failed == 0);
        let result = match &run.finished.ending {
            Ending::Stopped(reason) => Err(reason.clone()),
            Ending::Exited(code) if EXIT_CANNOT_START.contains(code) => Err(cannot_start(*code)),
            Ending::Exited(_) if has_no_test => Err("it ran no test".into()),
            Ending::Exited(0) => Ok(ExecutionResult::Passed),
            Ending::Exited(_) => Ok(ExecutionResult::Defect),
        };
        let mut failed = Vec::new();
        if result != Ok(ExecutionResult::Passed) {
            failed.extend(names.iter().map(|name| self.line(name)));
        }
        TestResults {
            command: command.to_vec(),
            execution: self.execution(&output, result),
            failed,
            passed,
        }
    }

    /// The last lines of the output, on one line.
    pub fn last_words(&self, run: &Run) -> String {
        let output = excerpt(&cleaned(&run.finished.output, &run.folders), self.redactor);
        let lines: Vec<&str> = output
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        one_line(
            &lines[lines.len().saturating_sub(3)..].join(" "),
            MAX_DETAIL_LENGTH,
        )
    }

    fn tampering(&self, run: &Run) -> Option<String> {
        if let Some(path) = run.changed.first() {
            return Some(format!(
                "it changed {path} while it ran, so it did not test this code"
            ));
        }
        // Compilers put `cart.js` beside `cart.ts`, but none writes Python.
        let added = run.added.iter().filter(|path| path.ends_with(".py"));
        added.take(MAX_CHECKED_FILES).find_map(|path| {
            let hidden = shadowed_by(path, self.tree)?;
            Some(format!(
                "it wrote {path}, which is loaded in place of {hidden}"
            ))
        })
    }

    fn execution(&self, output: &str, result: Result<ExecutionResult, String>) -> Execution {
        let output = excerpt(output, self.redactor);
        match result {
            Ok(result) => Execution {
                result,
                output,
                detail: None,
            },
            Err(reason) => Execution {
                output,
                ..error(self.line(&reason))
            },
        }
    }

    /// Makes a text with parts that a command has chosen fit to keep.
    fn line(&self, text: &str) -> String {
        one_line(&excerpt(text, self.redactor), MAX_DETAIL_LENGTH)
    }
}

fn cannot_start(code: i32) -> String {
    format!("a program that it needs is missing from the sandbox (exit code {code})")
}
