//! Any linter that prints SARIF. It runs in the snapshot, and what it says of changed lines becomes findings.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::process::{Channel, Heard};
use super::program::Program;
use super::stream::{Listener, items, text, tokens};
use super::{Call, Failure, Output, Reviewer};
use crate::contract::{RequestHunk, ReviewRequest, count};

/// Rules by which linters say that they could not open a file, and that they could not parse one.
const UNREADABLE: [&str; 2] = ["E902", "io-error"];
const UNPARSABLE: [&str; 4] = ["E999", "syntax", "parse-error", "parseError"];

pub struct SarifReviewer(pub Program);

impl Reviewer for SarifReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let mut process = self.0.start(self.0.launch(&call.request.checkout), &call)?;
            let (mut listener, mut printed) = (Listener::new(None, call.redactor, call.out), String::new());
            let status = loop {
                match process.next(call.idle_timeout).await? {
                    Heard::Lines(Channel::Stdout, lines) => printed += &lines,
                    Heard::Lines(channel, lines) => listener.hear(channel, &lines)?,
                    Heard::Exit(status) => break status,
                }
            };
            // Linters exit with an error to say that they found something, so only being killed counts against one.
            let read = status
                .code()
                .filter(|code| *code < 128)
                .ok_or("it was killed".into())
                .and_then(|_| findings(&printed, call.request));
            let complaints = listener.complaints();
            drop(listener);
            (call.out)(Output::Raw(call.redactor.text(&printed)));
            let failure = |fault| process.explain(Failure::new(format!("{fault} ({status}){complaints}")));
            read.map_err(failure)?.into_iter().for_each(|record| (call.out)(Output::Record(record)));
            let changed = added_lines(&call.request.hunks);
            let missing: BTreeSet<&str> =
                changed.keys().copied().filter(|path| !call.request.checkout.join(path).exists()).collect();
            if let Some(first) = missing.first() {
                let gap = format!(
                    "it could not check {}, such as {first}, which the snapshot lacks",
                    count(missing.len(), "changed file")
                );
                // What is kept from agents on purpose is no program's source.
                if missing.iter().any(|path| !path.ends_with(".md") && !path.starts_with('.') && !path.contains("/.")) {
                    return Err(Failure::new(gap));
                }
                (call.out)(Output::Warning(gap));
            }
            Ok(())
        })
    }
}

fn findings(printed: &str, request: &ReviewRequest) -> Result<Vec<Value>, String> {
    // Some print a banner first, or a summary after.
    let starts = printed
        .match_indices('{')
        .map(|(at, _)| at)
        .filter(|at| printed[..*at].trim_end_matches([' ', '\u{feff}']).chars().last().is_none_or(|c| c == '\n'));
    let mut values = starts
        .take(20)
        .filter_map(|at| serde_json::Deserializer::from_str(&printed[at..]).into_iter::<Value>().next()?.ok());
    let log = values.find(|value| value["runs"][0].is_object()).ok_or("it printed no SARIF with a run in it")?;
    let (added, mut records) = (added_lines(&request.hunks), Vec::new());
    for run in items(&log, "/runs") {
        if let Some(failed) = items(run, "/invocations").find(|invocation| invocation["executionSuccessful"] == false) {
            return Err(format!(
                "it says that it failed {}",
                text(failed, "/toolExecutionNotifications/0/message/text")
            )
            .trim_end()
            .into());
        }
        let results = run["results"].as_array().ok_or("its SARIF has no results, not even none")?;
        let files = |result| {
            items(result, "/locations")
                .map(|at| path_of(run, &at["physicalLocation"]["artifactLocation"], &request.checkout))
        };
        let mut all_files = results.iter().flat_map(files).peekable();
        if all_files.peek().is_some() && all_files.all(|path| path.is_none()) {
            return Err("none of its results is in the snapshot, which it must check as its working folder".into());
        }
        let is_changed = |path: Option<String>| path.is_some_and(|path| added.contains_key(&*path));
        if let Some(unread) =
            results.iter().find(|result| UNREADABLE.contains(&text(result, "/ruleId")) && files(result).any(is_changed))
        {
            return Err(format!("it could not check a changed file: {}", text(unread, "/message/text")));
        }
        records.extend(
            results
                .iter()
                .filter(|result| is_live(result))
                .filter_map(|result| record(run, result, &request.checkout, &added)),
        );
    }
    Ok(records)
}

fn added_lines(hunks: &[RequestHunk]) -> HashMap<&str, BTreeSet<u64>> {
    let mut added: HashMap<_, BTreeSet<u64>> = HashMap::new();
    for hunk in hunks {
        let new_side = hunk.text.lines().skip(1).filter(|line| !line.starts_with(['-', '\\']));
        let numbers = new_side.zip(u64::from(hunk.new_start)..).filter(|(line, _)| line.starts_with('+'));
        added.entry(hunk.path.as_str()).or_default().extend(numbers.map(|(_, number)| number));
    }
    added.retain(|_, lines| !lines.is_empty());
    added
}

fn is_live(result: &Value) -> bool {
    let is_suppressed = items(result, "/suppressions").any(|it| ["", "accepted"].contains(&text(it, "/status")));
    ["", "fail", "open", "review"].contains(&text(result, "/kind"))
        && result["baselineState"] != "absent"
        && !is_suppressed
}

fn record(run: &Value, result: &Value, checkout: &Path, added: &HashMap<&str, BTreeSet<u64>>) -> Option<Value> {
    let (path, line_start, line_end) = items(result, "/locations").find_map(|location| {
        let place = &location["physicalLocation"];
        let (path, lines) = added.get_key_value(path_of(run, &place["artifactLocation"], checkout)?.as_str())?;
        // A result without a line is about the whole file, which matters if its first line is new.
        let start = tokens(place, "/region/startLine").max(1);
        // A parser notices a fault only after it, and then checks nothing else in the file.
        let is_fatal = UNPARSABLE.iter().any(|rule| text(result, "/ruleId").contains(rule));
        let nearest = || lines.iter().min_by_key(|line| line.abs_diff(start)).filter(|_| is_fatal);
        let first = *lines.range(start..=tokens(place, "/region/endLine").max(start)).next().or_else(nearest)?;
        let last = (first..=tokens(place, "/region/endLine")).take_while(|line| lines.contains(line)).last();
        Some((path, first, last))
    })?;
    let rules =
        || items(run, "/tool/driver/rules").chain(items(run, "/tool/extensions").flat_map(|it| items(it, "/rules")));
    let by_index = || rules().nth(result["ruleIndex"].as_u64()? as usize);
    let rule = rules().find(|rule| rule["id"] == result["ruleId"]).or_else(by_index).unwrap_or(&Value::Null);
    let first = |texts: &[&str]| texts.iter().find(|text| !text.trim().is_empty()).map(|text| text.to_string());
    let id = first(&[text(result, "/ruleId"), text(rule, "/id")]).unwrap_or_default();
    let claim =
        first(&[&message(result, rule), text(rule, "/shortDescription/text"), &id, "The linter objects to this"]);
    // A linter's "error" is a broken rule, and no proof of a defect that must block.
    let level = first(&[text(result, "/level"), text(rule, "/defaultConfiguration/level")]);
    let severity = if matches!(level.as_deref(), Some("note" | "none")) { "nit" } else { "warning" };
    let tags = rule["properties"].to_string().to_lowercase();
    let is_security = ["\"security", "cwe-", "bandit"].iter().any(|sign| tags.contains(sign));
    Some(json!({
        "type": "finding", "severity": severity, "category": if is_security { "security" } else { "maintainability" },
        "path": path, "line_start": line_start, "line_end": line_end, "claim": claim,
        "evidence": format!("{} {id} {}", text(run, "/tool/driver/name"), text(rule, "/helpUri")),
    }))
}

fn message(result: &Value, rule: &Value) -> String {
    let by_id = || text(&rule["messageStrings"][text(result, "/message/id")], "/text");
    let template = result["message"]["text"].as_str().unwrap_or_else(by_id).to_owned();
    let arguments = items(result, "/message/arguments").take(10).filter_map(Value::as_str).enumerate();
    arguments.fold(template, |message, (number, value)| {
        if message.len() < 10_000 { message.replacen(&format!("{{{number}}}"), value, 3) } else { message }
    })
}

/// The path within the checkout that a location means.
fn path_of(run: &Value, artifact: &Value, checkout: &Path) -> Option<String> {
    let artifact = artifact["index"]
        .as_u64()
        .filter(|_| artifact["uri"].is_null())
        .map_or(artifact, |at| &run["artifacts"][at as usize]["location"]);
    let root = url::Url::from_directory_path(checkout).ok()?;
    let base = root.join(text(&run["originalUriBaseIds"][text(artifact, "/uriBaseId")], "/uri")).ok()?;
    let whole = base.join(artifact["uri"].as_str()?).ok()?.to_file_path().ok()?;
    let real = checkout.canonicalize().unwrap_or(checkout.into());
    Some(whole.strip_prefix(checkout).or(whole.strip_prefix(&real)).ok()?.to_str()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;
    use crate::contract::TaskKind;

    fn read(printed: &str) -> Result<Vec<Value>, String> {
        let change = change_of(&[("src/a b.py", " kept\n-gone\n+new\n+newer\n kept\n")]);
        let hunks = vec![RequestHunk::new(&change.files[0], &change.files[0].hunks[0])];
        let (reviewer, checkout) = ("lint".into(), "/snap shot".into());
        let (prompt, corrections) = Default::default();
        findings(
            printed,
            &ReviewRequest {
                protocol: 1,
                task: TaskKind::Review,
                reviewer,
                checkout,
                prompt,
                hunks,
                corrections,
                findings: Vec::new(),
            },
        )
    }

    fn log(artifact: Value, start: u64, end: u64, more: Value) -> String {
        let place = json!({"artifactLocation": artifact, "region": {"startLine": start, "endLine": end}});
        let mut result = json!({"ruleIndex": 0, "message": {"id": "m", "arguments": ["x"]}, "locations": [{"physicalLocation": place}]});
        result.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let rule = json!({"id": "R1", "messageStrings": {"m": {"text": "{0} is unused"}}, "properties": {"tags": ["security"]}});
        let run = json!({"tool": {"driver": {"name": "lint", "rules": [rule]}}, "results": [result],
                         "originalUriBaseIds": {"SRC": {"uri": "src/"}}, "artifacts": [{"location": {"uri": "src/a%20b.py"}}]});
        format!("Checking {{2}} files\n{:#}\n1 problem", json!({"runs": [run]}))
    }

    #[test]
    fn every_way_to_name_a_file_is_understood() {
        let uris = ["src/a%20b.py", "./src/a b.py", "/snap shot/src/a b.py", "file:///snap%20shot/src/a%20b.py"];
        for artifact in uris
            .map(|uri| json!({"uri": uri}))
            .into_iter()
            .chain([json!({"uri": "a%20b.py", "uriBaseId": "SRC"}), json!({"index": 0})])
        {
            let found = read(&log(artifact.clone(), 1, 9, json!({}))).unwrap();
            let said = ["claim", "category", "severity", "line_start", "line_end"].map(|field| found[0][field].clone());
            assert_eq!(json!(said), json!(["x is unused", "security", "warning", 2, 3]), "{artifact}");
        }
    }

    #[test]
    fn what_is_unchanged_suppressed_or_passed_is_left_out() {
        let count = |line, more| read(&log(json!({"index": 0}), line, line, more)).unwrap().len();
        assert_eq!([1, 2, 3, 4].map(|line| count(line, json!({}))), [0, 1, 1, 0]);
        assert_eq!(
            [json!({"suppressions": [{"kind": "inSource"}]}), json!({"kind": "pass"})].map(|more| count(2, more)),
            [0, 0]
        );
    }

    #[test]
    fn a_changed_file_that_it_could_not_read_or_parse_is_never_passed_over() {
        let at_line_9 = |uri, rule| read(&log(json!({"uri": uri}), 9, 9, json!({"ruleId": rule})));
        assert_eq!(at_line_9("src/a b.py", "invalid-syntax").unwrap()[0]["line_start"], 3);
        assert!(at_line_9("src/a b.py", "E902").is_err() && at_line_9("/elsewhere/a.py", "R1").is_err());
        assert!(read(r#"{"runs": []}"#).is_err());
    }

    #[test]
    fn a_linter_that_did_not_run_is_not_one_that_found_nothing() {
        assert_eq!(read(r#"{"runs": [{"results": []}]}"#), Ok(Vec::new()));
        let failed = r#"{"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}"#;
        assert!(
            ["", "All good", "[]", r#"{"runs": [{}]}"#, r#"{"runs": [{"results": ["#, failed]
                .iter()
                .all(|printed| read(printed).is_err())
        );
    }
}
