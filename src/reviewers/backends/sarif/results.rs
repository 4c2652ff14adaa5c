//! Turns the results of a SARIF run into findings on added lines, and notes each sign that the
//! check was incomplete.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use super::fields::{LintResult, is_active, number};
use super::files::{FileMatch, Snapshot, file_name};
use crate::model::RequestHunk;
use crate::reviewers::stream::json::{items_at, text_at};

/// The rule ids with which linters report an unreadable file.
const READ_ERROR_RULES: [&str; 2] = ["E902", "io-error"];
/// Substrings of the rule ids with which linters report a syntax error.
const PARSE_ERROR_RULES: [&str; 4] = ["E999", "syntax", "parse-error", "parseError"];
/// What linters call a file that was piped to them.
const STDIN_NAMES: [&str; 6] = ["-", "stdin", "<stdin>", "/dev/stdin", "<input>", "<text>"];
const ABSOLUTE_PATHS_HINT: &str =
    "have it print absolute paths in the folder that it is started in";

/// The added line numbers of each changed file. Files with no lines on the new side are omitted.
pub type AddedLines<'a> = BTreeMap<&'a str, BTreeSet<u64>>;

pub fn added_lines(hunks: &[RequestHunk]) -> AddedLines<'_> {
    let mut added = AddedLines::new();
    for hunk in hunks.iter().filter(|hunk| hunk.new_lines > 0) {
        let new_side = hunk
            .text
            .lines()
            .skip(1)
            .filter(|line| !line.starts_with(['-', '\\']));
        let numbers = added.entry(hunk.path.as_str()).or_default();
        for (line, number) in new_side.zip(u64::from(hunk.new_start)..) {
            if line.starts_with('+') {
                numbers.insert(number);
            }
        }
    }
    added
}

/// The findings and problems extracted from a linter's output.
#[derive(Debug, Default)]
pub struct LintReport {
    pub findings: Vec<Value>,
    /// Reasons why the findings may be incomplete. Any error fails the task.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// Whether the linter reported anything at all, even about other code.
    pub has_results: bool,
}

/// Reads one run, which is one tool's part of a SARIF log.
pub struct RunReader<'a> {
    run: &'a Value,
    snapshot: &'a Snapshot,
    added: &'a AddedLines<'a>,
    working_folders: BTreeSet<&'a str>,
}

/// The added lines that a result is about.
struct LineRange<'a> {
    path: &'a str,
    first: u64,
    last: Option<u64>,
}

impl<'a> RunReader<'a> {
    pub fn new(run: &'a Value, snapshot: &'a Snapshot, added: &'a AddedLines<'a>) -> Self {
        let mut reader = Self {
            run,
            snapshot,
            added,
            working_folders: BTreeSet::new(),
        };
        reader.working_folders = snapshot.working_folders(&reader.all_file_names());
        reader
    }

    pub fn read(&self, report: &mut LintReport) {
        for invocation in items_at(self.run, "/invocations") {
            self.check_invocation(invocation, report);
        }
        let is_partial = !self.run["externalPropertyFileReferences"]["results"].is_null();
        if is_partial || !self.run["results"].is_array() {
            report.errors.push(
                "its SARIF lacks the list of results; run the command by hand to see why".into(),
            );
        }
        let is_elsewhere = |name: &String| {
            self.snapshot.is_outside(name) && !matches!(self.match_name(name), FileMatch::Files(_))
        };
        let names = self.all_file_names();
        if !names.is_empty() && names.iter().all(is_elsewhere) {
            let error = "none of its results is in the snapshot; \
                have it check the folder that it is started in";
            report.errors.push(error.into());
        }
        for result in items_at(self.run, "/results") {
            report.has_results = true;
            if is_active(result) {
                let result = LintResult::new(self.run, result);
                match self.locate(&result) {
                    Ok(Some(range)) => report.findings.push(self.to_record(&result, &range)),
                    Ok(None) => {}
                    Err(error) => report.errors.push(error),
                }
            }
        }
    }

    fn check_invocation(&self, invocation: &Value, report: &mut LintReport) {
        for notification in items_at(invocation, "/toolExecutionNotifications") {
            // Ignore a failure that concerns only unchanged files.
            let names = self.file_names(notification);
            let is_about_other_code = !names.is_empty() && !self.may_name_changed_file(&names);
            if !is_about_other_code {
                self.check_notification(notification, report);
            }
        }
        // A problem with its settings affects all files, whichever it names.
        for notification in items_at(invocation, "/toolConfigurationNotifications") {
            self.check_notification(notification, report);
        }
        let crash_fields = [
            "exitSignalName",
            "exitSignalNumber",
            "processStartFailureMessage",
        ];
        let has_crashed = crash_fields
            .iter()
            .any(|field| !invocation[field].is_null());
        if has_crashed || invocation["executionSuccessful"] == false {
            let error = "it says that it failed; run the command by hand to see why";
            report.errors.push(error.into());
        }
    }

    /// An error fails the check. So does a warning, if it is about a changed file.
    fn check_notification(&self, notification: &Value, report: &mut LintReport) {
        let level = notification["level"].as_str().unwrap_or("warning");
        if level == "note" || level == "none" {
            return;
        }
        let message = text_at(notification, "/message/text");
        let is_about_change = self.may_name_changed_file(&self.file_names(notification))
            || self.added.keys().any(|path| message.contains(path));
        if level == "warning" && !is_about_change {
            report.warnings.push(message.to_owned());
        } else {
            report.errors.push(format!(
                "it could not finish its check: {message}; correct that, and run it again"
            ));
        }
    }

    fn may_name_changed_file(&self, names: &[String]) -> bool {
        names
            .iter()
            .any(|name| !self.changed_files(name).is_empty())
    }

    /// The files that a result or a notification names, each with its region.
    fn locations<'b>(&self, item: &'b Value) -> Vec<(String, &'b Value)> {
        let path_of = |artifact| self.snapshot.artifact_path(self.run, artifact);
        let mut locations = Vec::new();
        for location in items_at(item, "/locations") {
            let physical = &location["physicalLocation"];
            let name =
                path_of(&physical["artifactLocation"]).or_else(|| path_of(&item["analysisTarget"]));
            if let Some(name) = name {
                locations.push((name, &physical["region"]));
            }
        }
        locations
    }

    fn file_names(&self, item: &Value) -> Vec<String> {
        self.locations(item)
            .into_iter()
            .map(|(name, _)| name)
            .collect()
    }

    fn all_file_names(&self) -> BTreeSet<String> {
        items_at(self.run, "/results")
            .flat_map(|result| self.file_names(result))
            .collect()
    }

    fn match_name(&self, name: &str) -> FileMatch<'a> {
        self.snapshot.match_name(name, &self.working_folders)
    }

    /// The changed files that `name` can mean.
    fn changed_files(&self, name: &str) -> Vec<&'a str> {
        let mut files = match self.match_name(name) {
            FileMatch::Files(files) => files,
            FileMatch::OtherCopy(path) => vec![path],
            FileMatch::Unknown if self.snapshot.is_outside(name) && Path::new(name).exists() => {
                Vec::new()
            }
            FileMatch::Unknown => {
                let has_same_name =
                    |path: &&str| file_name(path).eq_ignore_ascii_case(file_name(name));
                self.added.keys().copied().filter(has_same_name).collect()
            }
        };
        files.retain(|path| self.added.contains_key(path));
        files
    }

    /// The added lines that `result` is about, or None if it is about other code. Fails if it may
    /// be about the change, and cannot be placed.
    fn locate(&self, result: &LintResult) -> Result<Option<LineRange<'a>>, String> {
        let locations = self.locations(result.json);
        if locations.is_empty() && result.severity() != "nit" {
            let claim = result.claim();
            return Err(format!(
                "it names no file for \"{claim}\"; correct that, or turn the rule off"
            ));
        }
        for (name, region) in locations {
            if let Some(range) = self.locate_in_file(result, &name, region)? {
                return Ok(Some(range));
            }
        }
        Ok(None)
    }

    /// Does the work of `locate` for one of the result's locations.
    fn locate_in_file(
        &self,
        result: &LintResult,
        name: &str,
        region: &Value,
    ) -> Result<Option<LineRange<'a>>, String> {
        if STDIN_NAMES.contains(&name) {
            return Err(format!(
                "its result on {name} names no file; give it paths in place of piped text"
            ));
        }
        let changed = self.changed_files(name);
        let Some(first_changed) = changed.first() else {
            return Ok(None);
        };
        let rule = result.rule_id();
        let is_parse_error = PARSE_ERROR_RULES.iter().any(|marker| rule.contains(marker));
        for path in &changed {
            // After a parse error it checks nothing else in the file. That error becomes a finding,
            // unless there is no added line to put it on.
            if READ_ERROR_RULES.contains(&rule) || (is_parse_error && self.added[path].is_empty()) {
                let claim = result.claim();
                return Err(format!(
                    "it could not check {path}: {claim}; correct that, and run it again"
                ));
            }
        }
        let FileMatch::Files(files) = self.match_name(name) else {
            return Err(format!(
                "its result on {name} may or may not be about {first_changed}; \
                 {ABSOLUTE_PATHS_HINT}"
            ));
        };
        let mut ranges: Vec<LineRange> = changed
            .iter()
            .filter_map(|path| self.added_lines_in(path, region, is_parse_error))
            .collect();
        if ranges.is_empty() {
            if files.len() == 1 && self.is_past_end(first_changed, region) {
                return Err(format!(
                    "its result on {name} is past the end of that file; {ABSOLUTE_PATHS_HINT}"
                ));
            }
            return Ok(None);
        }
        // The linter starts in the root, so an exact match from there settles an ambiguous name.
        if ranges.len() == 1 && (files.len() == 1 || ranges[0].path == name) {
            return Ok(ranges.pop());
        }
        let choices = files[..files.len().min(3)].join(" or ");
        Err(format!(
            "its result on {name} could be about {choices}; {ABSOLUTE_PATHS_HINT}"
        ))
    }

    /// The first run of added lines in `region`.
    fn added_lines_in(
        &self,
        path: &'a str,
        region: &Value,
        is_parse_error: bool,
    ) -> Option<LineRange<'a>> {
        let lines = self.added.get(path)?;
        // A result without a line is about the whole file, which matters if its first line is new.
        let start = number(&region["startLine"])
            .or_else(|| self.line_at_offset(path, region))
            .unwrap_or(1)
            .max(1);
        let end = number(&region["endLine"]).unwrap_or(start).max(start);
        let first = match lines.range(start..=end).next() {
            Some(line) => *line,
            // A parser notices an error only some way after it, so the nearest line stands in.
            None if is_parse_error => *lines.iter().min_by_key(|line| line.abs_diff(start))?,
            None => return None,
        };
        Some(LineRange {
            path,
            first,
            last: (first..=end).take_while(|line| lines.contains(line)).last(),
        })
    }

    /// Whether `region` starts past the end of the file, which suggests that the linter checked
    /// another version. One line past the end is allowed.
    fn is_past_end(&self, path: &str, region: &Value) -> bool {
        let Some(line) = number(&region["startLine"]) else {
            return false;
        };
        let Ok(content) = std::fs::read(self.snapshot.folder().join(path)) else {
            return false;
        };
        line > content.split(|byte| *byte == b'\n').count() as u64 + 1
    }

    fn line_at_offset(&self, path: &str, region: &Value) -> Option<u64> {
        let characters = number(&region["charOffset"]);
        let offset = characters.or(number(&region["byteOffset"]))? as usize;
        let content = std::fs::read_to_string(self.snapshot.folder().join(path)).ok()?;
        let breaks = match characters {
            Some(_) => content.chars().take(offset).filter(|c| *c == '\n').count(),
            None => content
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count(),
        };
        Some(breaks as u64 + 1)
    }

    fn to_record(&self, result: &LintResult, range: &LineRange) -> Value {
        let tool = text_at(self.run, "/tool/driver/name");
        json!({
            "type": "finding",
            "severity": result.severity(),
            "category": result.category(),
            "path": range.path,
            "line_start": range.first,
            "line_end": range.last,
            "claim": result.claim(),
            "evidence": format!("{tool} {} {}", result.rule_id(), result.help_uri()),
        })
    }
}
