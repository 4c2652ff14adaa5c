//! Turns the results of a SARIF run into findings on added lines, and notes each sign that the
//! check was incomplete.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::files::{Meaning, Snapshot, file_name};
use crate::model::RequestHunk;
use crate::reviewers::stream::{items, text};

/// Rules by which linters say that they could not open a file, and that they could not parse one.
const UNREADABLE: [&str; 2] = ["E902", "io-error"];
const UNPARSABLE: [&str; 4] = ["E999", "syntax", "parse-error", "parseError"];
/// What linters call a file that was piped to them.
const PIPED_NAMES: [&str; 6] = ["-", "stdin", "<stdin>", "/dev/stdin", "<input>", "<text>"];
const NAME_FILES_FULLY: &str = "have it print absolute paths in the folder that it is started in";

/// The lines that the change adds to each file that it leaves with any line.
pub type AddedLines<'a> = BTreeMap<&'a str, BTreeSet<u64>>;

pub fn added_lines(hunks: &[RequestHunk]) -> AddedLines<'_> {
    let mut added = AddedLines::new();
    for hunk in hunks.iter().filter(|hunk| hunk.new_lines > 0) {
        let new_side = hunk
            .text
            .lines()
            .skip(1)
            .filter(|line| !line.starts_with(['-', '\\']));
        let numbers = new_side
            .zip(u64::from(hunk.new_start)..)
            .filter(|(line, _)| line.starts_with('+'));
        added
            .entry(hunk.path.as_str())
            .or_default()
            .extend(numbers.map(|(_, number)| number));
    }
    added
}

/// What a linter's output comes to.
#[derive(Debug, Default)]
pub struct Outcome {
    pub findings: Vec<Value>,
    /// Why the findings may not be all. Any of these fails the task.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
    /// Whether it reported anything at all, be it about other code.
    pub has_results: bool,
}

pub struct RunReader<'a> {
    run: &'a Value,
    snapshot: &'a Snapshot,
    added: &'a AddedLines<'a>,
    working_folders: BTreeSet<&'a str>,
}

/// The added lines that a result is about.
struct Hit<'a> {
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
        reader.working_folders = snapshot.working_folders(&reader.all_names());
        reader
    }

    pub fn read(&self, outcome: &mut Outcome) {
        for invocation in items(self.run, "/invocations") {
            self.check_invocation(invocation, outcome);
        }
        let is_partial = !self.run["externalPropertyFileReferences"]["results"].is_null();
        if is_partial || !self.run["results"].is_array() {
            outcome.faults.push(
                "its SARIF lacks the list of results; run the command by hand to see why".into(),
            );
        }
        let is_elsewhere = |name: &String| {
            self.snapshot.is_outside(name) && !matches!(self.meaning(name), Meaning::Files(_))
        };
        let names = self.all_names();
        if !names.is_empty() && names.iter().all(is_elsewhere) {
            let fault = "none of its results is in the snapshot; have it check the folder that it is started in";
            outcome.faults.push(fault.into());
        }
        for result in items(self.run, "/results") {
            outcome.has_results = true;
            if is_live(result) {
                match self.locate(result) {
                    Ok(Some(hit)) => outcome.findings.push(self.record(result, &hit)),
                    Ok(None) => {}
                    Err(fault) => outcome.faults.push(fault),
                }
            }
        }
    }

    fn check_invocation(&self, invocation: &Value, outcome: &mut Outcome) {
        let notifications = items(invocation, "/toolExecutionNotifications")
            .chain(items(invocation, "/toolConfigurationNotifications"));
        for notification in notifications {
            let message = text(notification, "/message/text");
            let names: Vec<_> = self
                .places(notification)
                .into_iter()
                .map(|(name, _)| name)
                .collect();
            let is_about_change = names
                .iter()
                .any(|name| !self.changed_files(name).is_empty());
            // Only a file that it failed on has nothing to do with the rest, and its settings are
            // no such file.
            let is_about_other_code = !names.is_empty()
                && !is_about_change
                && !items(invocation, "/toolConfigurationNotifications")
                    .any(|it| std::ptr::eq(it, notification));
            match notification["level"].as_str().unwrap_or("warning") {
                "note" | "none" => {}
                _ if is_about_other_code => {}
                "warning"
                    if !is_about_change
                        && !self.added.keys().any(|path| message.contains(path)) =>
                {
                    outcome.warnings.push(message.to_owned())
                }
                _ => outcome.faults.push(format!(
                    "it could not finish its check: {message}; correct that, and run it again"
                )),
            }
        }
        let has_crashed = [
            "exitSignalName",
            "exitSignalNumber",
            "processStartFailureMessage",
        ]
        .iter()
        .any(|field| !invocation[field].is_null());
        if has_crashed || invocation["executionSuccessful"] == false {
            outcome
                .faults
                .push("it says that it failed; run the command by hand to see why".into());
        }
    }

    /// The files that a result or a notification names, each with its region.
    fn places<'b>(&self, item: &'b Value) -> Vec<(String, &'b Value)> {
        let place = |location: &'b Value| {
            let physical = &location["physicalLocation"];
            let name = self
                .snapshot
                .name_of(self.run, &physical["artifactLocation"]);
            Some((
                name.or_else(|| self.snapshot.name_of(self.run, &item["analysisTarget"]))?,
                &physical["region"],
            ))
        };
        items(item, "/locations").filter_map(place).collect()
    }

    fn all_names(&self) -> BTreeSet<String> {
        items(self.run, "/results")
            .flat_map(|result| self.places(result))
            .map(|(name, _)| name)
            .collect()
    }

    fn meaning(&self, name: &str) -> Meaning<'a> {
        self.snapshot.meaning(name, &self.working_folders)
    }

    /// The changed files that `name` can mean.
    fn changed_files(&self, name: &str) -> Vec<&'a str> {
        let mut files = match self.meaning(name) {
            Meaning::Files(files) => files,
            Meaning::OtherCopy(path) => vec![path],
            Meaning::Unknown
                if self.snapshot.is_outside(name) && std::path::Path::new(name).exists() =>
            {
                Vec::new()
            }
            Meaning::Unknown => {
                let is_namesake =
                    |path: &&str| file_name(path).eq_ignore_ascii_case(file_name(name));
                self.added.keys().copied().filter(is_namesake).collect()
            }
        };
        files.retain(|path| self.added.contains_key(path));
        files
    }

    /// None for a result about other code. Fails if it may be about the change, and cannot be
    /// placed.
    fn locate(&self, result: &Value) -> Result<Option<Hit<'a>>, String> {
        let places = self.places(result);
        if places.is_empty() && self.severity(result) != "nit" {
            return Err(format!(
                "it names no file for \"{}\"; correct that, or turn the rule off",
                self.claim(result)
            ));
        }
        let rule = self.rule_id(result);
        // A parser notices a fault only after it, and then checks nothing else in the file.
        let is_fatal = UNPARSABLE.iter().any(|sign| rule.contains(sign));
        for (name, region) in places {
            if PIPED_NAMES.contains(&name.as_str()) {
                return Err(format!(
                    "its result on {name} names no file; give it paths in place of piped text"
                ));
            }
            let changed = self.changed_files(&name);
            let is_unchecked = |path: &&&str| {
                UNREADABLE.contains(&rule) || is_fatal && self.added[**path].is_empty()
            };
            if let Some(path) = changed.iter().find(is_unchecked) {
                return Err(format!(
                    "it could not check {path}: {}; correct that, and run it again",
                    self.claim(result)
                ));
            }
            let mut hits: Vec<Hit> = changed
                .iter()
                .filter_map(|path| self.hit(path, region, is_fatal))
                .collect();
            match (self.meaning(&name), changed.first()) {
                (_, None) => {}
                (Meaning::Files(files), Some(path))
                    if hits.is_empty() && files.len() == 1 && self.is_past_end(path, region) =>
                {
                    return Err(format!(
                        "its result on {name} is past the end of that file; {NAME_FILES_FULLY}"
                    ));
                }
                (Meaning::Files(_), _) if hits.is_empty() => {}
                // It is started at the top, so a name that fits from there is taken as it stands.
                (Meaning::Files(files), _)
                    if hits.len() == 1 && (files.len() == 1 || hits[0].path == name) =>
                {
                    return Ok(hits.pop());
                }
                (Meaning::Files(files), _) => {
                    let choices = files[..files.len().min(3)].join(" or ");
                    return Err(format!(
                        "its result on {name} could be about {choices}; {NAME_FILES_FULLY}"
                    ));
                }
                (_, Some(path)) => {
                    return Err(format!(
                        "its result on {name} may or may not be about {path}; {NAME_FILES_FULLY}"
                    ));
                }
            }
        }
        Ok(None)
    }

    fn hit(&self, path: &'a str, region: &Value, is_fatal: bool) -> Option<Hit<'a>> {
        let lines = self.added.get(path)?;
        // A result without a line is about the whole file, which matters if its first line is new.
        let start = number(&region["startLine"])
            .or_else(|| self.line_at_offset(path, region))
            .unwrap_or(1)
            .max(1);
        let end = number(&region["endLine"]).unwrap_or(start).max(start);
        let first = match lines.range(start..=end).next() {
            Some(line) => *line,
            None if is_fatal => *lines.iter().min_by_key(|line| line.abs_diff(start))?,
            None => return None,
        };
        Some(Hit {
            path,
            first,
            last: (first..=end).take_while(|line| lines.contains(line)).last(),
        })
    }

    /// Such a result is about some other version of the file. A linter may point just after the
    /// last line.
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

    fn rule(&self, result: &Value) -> &'a Value {
        let of_extensions = items(self.run, "/tool/extensions").flat_map(|it| items(it, "/rules"));
        let mut rules = items(self.run, "/tool/driver/rules").chain(of_extensions);
        let by_id = rules.clone().find(|rule| rule["id"] == result["ruleId"]);
        by_id
            .or_else(|| rules.nth(result["ruleIndex"].as_u64()? as usize))
            .unwrap_or(&Value::Null)
    }

    fn rule_id<'b>(&'b self, result: &'b Value) -> &'b str {
        result["ruleId"]
            .as_str()
            .unwrap_or_else(|| text(self.rule(result), "/id"))
    }

    /// A linter's "error" is a broken rule, and no proof of a defect that must block.
    fn severity(&self, result: &Value) -> &'static str {
        let level = result["level"]
            .as_str()
            .unwrap_or_else(|| text(self.rule(result), "/defaultConfiguration/level"));
        if matches!(level, "note" | "none") {
            "nit"
        } else {
            "warning"
        }
    }

    fn claim(&self, result: &Value) -> String {
        let rule = self.rule(result);
        let texts = [
            &message(result, rule),
            text(rule, "/shortDescription/text"),
            self.rule_id(result),
        ];
        texts
            .into_iter()
            .find(|text| !text.trim().is_empty())
            .unwrap_or("The linter objects to this")
            .to_owned()
    }

    fn record(&self, result: &Value, hit: &Hit) -> Value {
        let rule = self.rule(result);
        let tags = rule["properties"].to_string().to_lowercase();
        let is_security = ["\"security", "cwe-", "bandit"]
            .iter()
            .any(|sign| tags.contains(sign));
        let tool = text(self.run, "/tool/driver/name");
        json!({
            "type": "finding",
            "severity": self.severity(result),
            "category": if is_security { "security" } else { "maintainability" },
            "path": hit.path,
            "line_start": hit.first,
            "line_end": hit.last,
            "claim": self.claim(result),
            "evidence": format!("{tool} {} {}", self.rule_id(result), text(rule, "/helpUri")),
        })
    }
}

/// Some linters print numbers as strings.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn is_live(result: &Value) -> bool {
    let is_suppressed =
        items(result, "/suppressions").any(|it| ["", "accepted"].contains(&text(it, "/status")));
    ["", "fail", "open", "review"].contains(&text(result, "/kind"))
        && result["baselineState"] != "absent"
        && !is_suppressed
}

fn message(result: &Value, rule: &Value) -> String {
    let by_id = || {
        text(
            &rule["messageStrings"][text(result, "/message/id")],
            "/text",
        )
    };
    let template = result["message"]["text"]
        .as_str()
        .unwrap_or_else(by_id)
        .to_owned();
    let arguments = items(result, "/message/arguments")
        .take(10)
        .filter_map(Value::as_str)
        .enumerate();
    arguments.fold(template, |message, (number, value)| {
        if message.len() < 10_000 {
            message.replacen(&format!("{{{number}}}"), value, 3)
        } else {
            message
        }
    })
}
