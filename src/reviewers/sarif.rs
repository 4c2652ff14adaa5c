//! Any linter that prints SARIF. It runs in the snapshot, and what it says of changed lines becomes
//! findings.
//!
//! A linter that has failed often prints what a clean one does. So its task succeeds only if
//! nothing in its exit status or its output says otherwise, and if each result is on a known file
//! or plainly about other code.

mod files;
mod results;
#[cfg(test)]
mod tests;

use std::path::Path;

use futures_util::future::BoxFuture;
use serde_json::Value;

use self::files::Snapshot;
use self::results::{AddedLines, Outcome, RunReader, added_lines};
use super::process::{Channel, Heard};
use super::program::Program;
use super::stream::{Listener, items};
use super::{Call, Failure, Output, Reviewer};
use crate::change::belongs_in_snapshot;
use crate::model::{RequestHunk, count, one_line};

/// From this status on, a shell says that a program could not be started or was killed.
const FIRST_SHELL_STATUS: i32 = 126;
/// After this many lines that only look like the start of JSON, the rest of the output counts as
/// text.
const MAX_FALSE_STARTS: usize = 100;

pub struct SarifReviewer(pub Program);

impl Reviewer for SarifReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let mut process = self.0.start(self.0.launch(&call.request.checkout), &call)?;
            let mut listener = Listener::new(None, call.redactor, call.out);
            let mut printed = String::new();
            let status = loop {
                match process.next(call.idle_timeout).await? {
                    Heard::Lines(Channel::Stdout, lines) => printed += &lines,
                    Heard::Lines(channel, lines) => listener.hear(channel, &lines)?,
                    Heard::Exit(status) => break status,
                }
            };
            let complaints = listener.complaints();
            drop(listener);
            (call.out)(Output::Raw(call.redactor.text(&printed)));
            let outcome = read(
                &printed,
                status.code(),
                &call.request.checkout,
                &call.request.hunks,
            )
            .map_err(|error| {
                Failure::new(format!("cannot list the files of its snapshot: {error}"))
            })?;
            // What a linter has found stands, even if it then failed.
            for record in outcome.findings {
                (call.out)(Output::Record(record));
            }
            for warning in outcome.warnings {
                (call.out)(Output::Warning(warning));
            }
            let Some(fault) = outcome.faults.first() else {
                return Ok(());
            };
            let fault = one_line(&call.redactor.text(fault), 600);
            let failure = process.explain(Failure::new(format!("{fault} ({status}){complaints}")));
            Err(if status.success() {
                failure
            } else {
                self.0.with_sandbox_hint(failure)
            })
        })
    }
}

/// `exit_code` is None if a signal ended the linter.
fn read(
    printed: &str,
    exit_code: Option<i32>,
    checkout: &Path,
    hunks: &[RequestHunk],
) -> std::io::Result<Outcome> {
    let added = added_lines(hunks);
    let snapshot = Snapshot::read(checkout, added.keys().copied())?;
    let mut outcome = Outcome::default();
    if exit_code.is_none_or(|code| code >= FIRST_SHELL_STATUS) {
        outcome.faults.push(
            "it was killed or could not be started; run the command by hand to see why".into(),
        );
    }
    let (logs, other_text) = split_logs(printed);
    if other_text.contains("\"runs\"") {
        outcome.faults.push(
            "its SARIF is cut short or is no valid JSON; have it print nothing else on stdout"
                .into(),
        );
    } else if logs.is_empty() || logs.iter().any(|log| items(log, "/runs").len() == 0) {
        outcome.faults.push(
            "it printed no SARIF with a run in it; check the options in its `command`".into(),
        );
    }
    for run in logs.iter().flat_map(|log| items(log, "/runs")) {
        RunReader::new(run, &snapshot, &added).read(&mut outcome);
    }
    // Linters exit with an error to say that they found something. With nothing found, it is a real
    // one.
    if exit_code != Some(0) && !outcome.has_results {
        outcome.faults.push(
            "it ended with an error and no results; run the command by hand to see why".into(),
        );
    }
    check_missing_files(checkout, &added, &mut outcome);
    Ok(outcome)
}

/// The SARIF logs in a linter's output, and the text around them. A script may print a log for each
/// package.
fn split_logs(printed: &str) -> (Vec<Value>, String) {
    let mut logs = Vec::new();
    let mut other_text = String::new();
    let mut false_starts = 0;
    let mut rest = printed;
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

fn check_missing_files(checkout: &Path, added: &AddedLines, outcome: &mut Outcome) {
    let missing = added
        .keys()
        .copied()
        .filter(|path| !checkout.join(path).exists());
    // An agent's instructions and settings are kept from every reviewer on purpose, and are no
    // program's source.
    let is_withheld = |path: &&str| {
        !belongs_in_snapshot(path)
            && (path.ends_with(".md") || path.starts_with('.') || path.contains("/."))
    };
    let (withheld, lacking): (Vec<&str>, Vec<&str>) = missing.partition(is_withheld);
    let gap = |paths: &[&str]| {
        let number = count(paths.len(), "changed file");
        Some(format!(
            "it could not check {number}, such as {}, which the snapshot lacks",
            paths.first()?
        ))
    };
    outcome.warnings.extend(gap(&withheld));
    if let Some(gap) = gap(&lacking) {
        outcome.faults.push(format!(
            "{gap}; review a patch as a commit, or leave the linter out with --reviewer"
        ));
    }
}
