//! Any linter that prints SARIF. It runs in the snapshot, and what it says of changed lines becomes
//! findings.
//!
//! A linter that has failed often prints what a clean one does. So its task succeeds only if
//! nothing in its exit status or its output says otherwise, and if each result is on a known file
//! or plainly about other code.
//!
//! The log is read as plain JSON, and not with the crate serde-sarif. Linters bend the standard,
//! for example by printing line numbers as strings, and that crate's types would refuse the whole
//! log for one such field. It also generates its types in a build script, which slows the build.

mod fields;
mod files;
mod results;
#[cfg(test)]
mod tests;

use std::path::Path;

use futures_util::future::BoxFuture;
use serde_json::Value;

use self::files::Snapshot;
use self::results::{AddedLines, LintReport, RunReader, added_lines};
use crate::change::belongs_in_snapshot;
use crate::model::{RequestHunk, one_line, pluralize};
use crate::reviewers::failure::MAX_ERROR_CHARS;
use crate::reviewers::stream::StreamReader;
use crate::reviewers::stream::json::items_at;
use crate::reviewers::{Call, Failure, Output, Reviewer};
use crate::sandbox::process::{Channel, ProcessOutput, Program};

/// Shells use exit codes from this one up for a program that could not start or was killed.
const FIRST_SHELL_STATUS: i32 = 126;
/// After this many lines that only look like the start of JSON, the rest of the output counts as
/// text.
const MAX_FALSE_STARTS: usize = 100;

pub struct SarifReviewer {
    pub program: Program,
}

impl Reviewer for SarifReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let request = call.request;
            let launch = self.program.launch(&request.checkout);
            let mut process = call.start_process(&self.program, launch)?;
            // The reader gets only stderr, which it logs and summarises.
            let mut reader = StreamReader::new(None, call.redactor, call.out);
            let mut stdout = String::new();
            let status = loop {
                match process.next_output(call.idle_timeout).await? {
                    ProcessOutput::Lines(Channel::Stdout, lines) => stdout += &lines,
                    ProcessOutput::Lines(channel, lines) => reader.read_lines(channel, &lines)?,
                    ProcessOutput::Exit(status) => break status,
                }
            };
            let stderr_suffix = reader.stderr_suffix();
            drop(reader);
            (call.out)(Output::Raw(call.redactor.text(&stdout)));

            let cannot_list =
                |error| Failure::new(format!("cannot list the files of its snapshot: {error}"));
            let report = read_output(&stdout, status.code(), &request.checkout, &request.hunks)
                .map_err(cannot_list)?;
            // Keep the linter's findings even if it failed afterwards.
            for record in report.findings {
                (call.out)(Output::Record(record));
            }
            for warning in report.warnings {
                (call.out)(Output::Warning(warning));
            }
            let Some(error) = report.errors.first() else {
                return Ok(());
            };
            let error = one_line(&call.redactor.text(error), MAX_ERROR_CHARS);
            let failure = Failure::new(format!("{error} ({status}){stderr_suffix}"));
            let mut failure = failure.with_sandbox_denial(&process);
            if !status.success() {
                failure = failure.with_sandbox_hint(&self.program);
            }
            Err(failure)
        })
    }
}

/// Parses a linter's output. `exit_code` is None if a signal killed it.
fn read_output(
    stdout: &str,
    exit_code: Option<i32>,
    checkout: &Path,
    hunks: &[RequestHunk],
) -> std::io::Result<LintReport> {
    let added = added_lines(hunks);
    let snapshot = Snapshot::read(checkout, added.keys().copied())?;
    let mut report = LintReport::default();
    if exit_code.is_none_or(|code| code >= FIRST_SHELL_STATUS) {
        report.errors.push(
            "it was killed or could not be started; run the command by hand to see why".into(),
        );
    }
    let (logs, other_text) = split_logs(stdout);
    if other_text.contains("\"runs\"") {
        report.errors.push(
            "its SARIF is cut short or is not valid JSON; have it print nothing else on stdout"
                .into(),
        );
    } else if logs.is_empty()
        || logs
            .iter()
            .any(|log| items_at(log, "/runs").next().is_none())
    {
        report.errors.push(
            "it printed no SARIF with a run in it; check the options in its `command`".into(),
        );
    }
    for run in logs.iter().flat_map(|log| items_at(log, "/runs")) {
        RunReader::new(run, &snapshot, &added).read(&mut report);
    }
    // A nonzero exit code usually means that the linter found something. Without any results, it
    // means that the linter failed.
    if exit_code != Some(0) && !report.has_results {
        report.errors.push(
            "it ended with an error and no results; run the command by hand to see why".into(),
        );
    }
    check_missing_files(checkout, &added, &mut report);
    Ok(report)
}

/// The SARIF logs in a linter's output, and the text around them. A script may print a log for each
/// package.
fn split_logs(stdout: &str) -> (Vec<Value>, String) {
    let mut logs = Vec::new();
    let mut other_text = String::new();
    let mut false_starts = 0;
    let mut rest = stdout;
    while !rest.is_empty() && false_starts < MAX_FALSE_STARTS {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if rest.starts_with('{') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            if let Some(Ok(value)) = values.next() {
                rest = &rest[values.byte_offset()..];
                if value.get("runs").is_some() {
                    logs.push(value);
                }
                continue;
            }
            false_starts += 1;
        }
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        other_text += line;
        rest = after;
    }
    (logs, other_text + rest)
}

/// Reports the changed files that are not in the snapshot, and so cannot have been checked.
fn check_missing_files(checkout: &Path, added: &AddedLines, report: &mut LintReport) {
    let missing = added
        .keys()
        .copied()
        .filter(|path| !checkout.join(path).exists());
    // Agent instructions and settings are deliberately left out of the snapshot. They are not
    // source code, so their absence is only a warning.
    let is_withheld = |path: &&str| {
        !belongs_in_snapshot(path)
            && (path.ends_with(".md") || path.starts_with('.') || path.contains("/."))
    };
    let (withheld, unexplained): (Vec<&str>, Vec<&str>) = missing.partition(is_withheld);
    if let Some(message) = describe_missing(&withheld) {
        report.warnings.push(message);
    }
    if let Some(message) = describe_missing(&unexplained) {
        report.errors.push(format!(
            "{message}; review a patch as a commit, or leave the linter out with --reviewer"
        ));
    }
}

/// Builds the message about files that were not checked. Returns None if `paths` is empty.
fn describe_missing(paths: &[&str]) -> Option<String> {
    let example = paths.first()?;
    let files = pluralize(paths.len(), "changed file");
    Some(format!(
        "it could not check {files}, such as {example}, which the snapshot lacks"
    ))
}
