//! Tests how SARIF results are matched to changed lines, and when a linter counts as failed.

use serde_json::json;

use super::*;
use crate::change::testing::change_of;

/// A snapshot in which lines 2 and 3 of each changed file are new.
struct Checkout {
    folder: tempfile::TempDir,
    hunks: Vec<RequestHunk>,
}

impl Checkout {
    fn new(changed: &[&str], unchanged: &[&str]) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("snap shot")
            .tempdir()
            .unwrap();
        for path in changed.iter().chain(unchanged) {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "kept\nnew\nnewer\nkept\n").unwrap();
        }
        let bodies: Vec<_> = changed
            .iter()
            .map(|path| (*path, " kept\n-gone\n+new\n+newer\n kept\n"))
            .collect();
        let hunks = change_of(&bodies)
            .files
            .iter()
            .map(|file| RequestHunk::new(file, &file.hunks[0]))
            .collect();
        Self { folder, hunks }
    }

    fn read_output(&self, stdout: &str, exit_code: i32) -> LintReport {
        read_output(stdout, Some(exit_code), self.folder.path(), &self.hunks).unwrap()
    }

    /// The places of the findings in `run`, or else the first error.
    fn places(&self, run: Value) -> Result<Vec<String>, String> {
        let report = self.read_output(
            &format!(
                "Checking {{2}} files\n{:#}\n1 problem",
                json!({"runs": [run]})
            ),
            0,
        );
        let place = |finding: &Value| {
            format!(
                "{}:{}",
                finding["path"].as_str().unwrap(),
                finding["line_start"]
            )
        };
        match report.errors.first() {
            Some(error) => Err(error.clone()),
            None => Ok(report.findings.iter().map(place).collect()),
        }
    }

    fn places_of(&self, uris: &[&str]) -> Result<Vec<String>, String> {
        let results: Vec<Value> = uris
            .iter()
            .map(|uri| result(json!({"uri": uri}), 2))
            .collect();
        self.places(json!({"results": results}))
    }
}

fn result(artifact: Value, line: u64) -> Value {
    let place = json!({"artifactLocation": artifact, "region": {"startLine": line}});
    json!({
        "ruleId": "R1",
        "message": {"text": "It is unused"},
        "locations": [{"physicalLocation": place}],
    })
}

fn with(mut value: Value, field: &str, content: Value) -> Value {
    value[field] = content;
    value
}

#[test]
fn every_way_to_name_a_file_is_understood() {
    let checkout = Checkout::new(&["web/src/a b#.py"], &[]);
    let root = checkout.folder.path().display().to_string();
    let root_uri = format!("file://{}/", root.replace(' ', "%20"));
    let artifacts = [
        json!({"uri": "web/src/a%20b%23.py"}),
        json!({"uri": "./web/src/a b#.py"}),
        json!({"uri": "web\\src\\a b#.py"}),
        json!({"uri": "src/a b#.py"}),
        json!({"uri": "../src/a b#.py"}),
        json!({"uri": format!("{root}/web/src/a b#.py")}),
        json!({"uri": format!("{root_uri}web/src/a%20b%23.py")}),
        json!({"uri": "file:///in/a/container/web/src/a%20b%23.py"}),
        json!({"uri": "a b#.py", "uriBaseId": "SRC"}),
        json!({"uri": "src/a b#.py", "uriBaseId": "%SRCROOT%"}),
        json!({"uri": "src/a b#.py", "uriBaseId": "CIRCLE"}),
        json!({"index": 0}),
    ];
    for artifact in artifacts {
        let run = json!({
            "results": [result(artifact.clone(), 2)],
            "artifacts": [{"location": {"uri": "a%20b%23.py", "uriBaseId": "SRC"}}],
            "originalUriBaseIds": {
                "SRC": {"uri": "web/src/", "uriBaseId": "TOP"},
                "TOP": {"uri": root_uri},
                "CIRCLE": {"uriBaseId": "CIRCLE"},
            },
        });
        assert_eq!(
            checkout.places(run),
            Ok(vec!["web/src/a b#.py:2".into()]),
            "{artifact}"
        );
    }
}

#[test]
fn a_percent_sign_that_was_not_encoded_is_part_of_the_name() {
    assert_eq!(
        Checkout::new(&["a%20b.py"], &[]).places_of(&["a%20b.py"]),
        Ok(vec!["a%20b.py:2".into()])
    );
}

#[test]
fn a_name_that_fits_two_files_is_an_error() {
    for other in ["api/src/cart.ts", "src/cart.ts"] {
        let error = Checkout::new(&["web/src/cart.ts"], &[other])
            .places_of(&["src/cart.ts"])
            .unwrap_err();
        assert!(
            error.contains(&format!("could be about {other} or web/src/cart.ts")),
            "{error}"
        );
    }
}

#[test]
fn the_other_results_show_which_folder_it_ran_in() {
    let checkout = Checkout::new(
        &["web/src/cart.ts"],
        &["src/cart.ts", "web/page.ts", "tools/build.ts"],
    );
    assert_eq!(
        checkout.places_of(&["src/cart.ts", "page.ts"]),
        Ok(vec!["web/src/cart.ts:2".into()])
    );
    assert_eq!(
        checkout.places_of(&["src/cart.ts", "tools/build.ts"]),
        Ok(vec![])
    );
}

#[test]
fn a_changed_file_at_the_top_is_not_confused_with_a_deeper_one() {
    assert_eq!(
        Checkout::new(&["main.go"], &["cmd/main.go"]).places_of(&["main.go"]),
        Ok(vec!["main.go:2".into()])
    );
}

#[test]
fn results_on_other_files_are_ignored() {
    let checkout = Checkout::new(&["shop/cart.py", "cart.py"], &["old/cart.py"]);
    assert_eq!(
        checkout.places_of(&[
            "old/cart.py",
            "build/made.py",
            "/in/a/container/old/cart.py"
        ]),
        Ok(vec![])
    );
}

#[test]
fn an_unknown_file_with_the_name_of_a_changed_one_is_an_error() {
    assert!(
        Checkout::new(&["shop/cart.py"], &[])
            .places_of(&["lib/Cart.py"])
            .is_err()
    );
}

#[test]
fn to_check_another_copy_of_the_code_is_an_error() {
    let checkout = Checkout::new(&["shop/cart.py"], &[]);
    let other = Checkout::new(&["shop/cart.py"], &[]);
    assert!(
        checkout
            .places_of(&[other.folder.path().join("shop/cart.py").to_str().unwrap()])
            .is_err()
    );
    assert!(checkout.places_of(&["/elsewhere/a.py"]).is_err());
}

#[test]
fn a_finding_takes_its_words_from_the_rule() {
    let rule = json!({
        "id": "R1",
        "messageStrings": {"m": {"text": "{0} is unused"}},
        "properties": {"tags": ["security"]},
    });
    let place =
        json!({"artifactLocation": {"uri": "a.py"}, "region": {"startLine": 1, "endLine": 9}});
    let result = json!({
        "ruleIndex": 0,
        "message": {"id": "m", "arguments": ["x"]},
        "locations": [{"physicalLocation": place}],
    });
    let log = json!({"runs": [{"tool": {"driver": {"rules": [rule]}}, "results": [result]}]});
    let found = Checkout::new(&["a.py"], &[])
        .read_output(&log.to_string(), 1)
        .findings;
    let fields = ["claim", "category", "severity", "line_start", "line_end"]
        .map(|field| found[0][field].clone());
    assert_eq!(
        json!(fields),
        json!(["x is unused", "security", "warning", 2, 3])
    );
}

#[test]
fn what_is_unchanged_suppressed_or_passed_is_left_out() {
    let at = |line| result(json!({"uri": "a.py"}), line);
    let suppressed = with(at(2), "suppressions", json!([{"kind": "inSource"}]));
    let results = [
        at(1),
        at(3),
        at(4),
        suppressed,
        with(at(2), "kind", json!("pass")),
    ];
    assert_eq!(
        Checkout::new(&["a.py"], &[]).places(json!({"results": results})),
        Ok(vec!["a.py:3".into()])
    );
}

#[test]
fn a_region_given_as_an_offset_is_on_its_line() {
    let mut result = result(json!({"uri": "a.py"}), 1);
    result["locations"][0]["physicalLocation"]["region"] = json!({"charOffset": 10});
    assert_eq!(
        Checkout::new(&["a.py"], &[]).places(json!({"results": [result]})),
        Ok(vec!["a.py:3".into()])
    );
}

#[test]
fn a_changed_file_that_it_could_not_read_or_parse_is_never_passed_over() {
    let mut checkout = Checkout::new(&["a.py"], &[]);
    let run =
        |rule| json!({"results": [with(result(json!({"uri": "a.py"}), 9), "ruleId", json!(rule))]});
    assert_eq!(
        checkout.places(run("invalid-syntax")),
        Ok(vec!["a.py:3".into()])
    );
    assert!(checkout.places(run("E902")).is_err());

    let deletion = change_of(&[("a.py", " kept\n-gone\n")]);
    checkout.hunks = vec![RequestHunk::new(
        &deletion.files[0],
        &deletion.files[0].hunks[0],
    )];
    assert!(checkout.places(run("invalid-syntax")).is_err());
}

#[test]
fn a_linter_that_did_not_run_is_not_one_that_found_nothing() {
    let checkout = Checkout::new(&["a.py"], &[]);
    let clean = r#"{"runs": [{"results": []}]}"#;
    assert_eq!(checkout.read_output(clean, 0).errors, [""; 0]);
    let invoked =
        |invocation| json!({"runs": [{"results": [], "invocations": [invocation]}]}).to_string();
    let error = json!([{"level": "error", "message": {"text": "No rules could be loaded"}}]);
    let failures = [
        (String::new(), 0),
        ("All good".into(), 0),
        (r#"{"runs": []}"#.into(), 0),
        (r#"{"runs": [{}]}"#.into(), 0),
        (
            r#"{"runs": [{"results": [{"message": {"text": "No such project"}}]}]}"#.into(),
            0,
        ),
        (clean.into(), 1),
        (clean.into(), 139),
        (format!("{clean}\n{{\"runs\": [{{\"results\": ["), 0),
        (invoked(json!({"executionSuccessful": false})), 0),
        (
            invoked(json!({"executionSuccessful": true, "toolExecutionNotifications": error})),
            0,
        ),
        (
            invoked(json!({"executionSuccessful": true, "toolConfigurationNotifications": error})),
            0,
        ),
    ];
    for (stdout, exit_code) in failures {
        assert!(
            !checkout.read_output(&stdout, exit_code).errors.is_empty(),
            "{stdout}, exit {exit_code}"
        );
    }
}

#[test]
fn a_notification_about_a_file_is_an_error_only_if_that_file_changed() {
    let checkout = Checkout::new(&["a.py"], &["old.py"]);
    let places = |uri, level| {
        let notification = with(result(json!({"uri": uri}), 1), "level", json!(level));
        checkout.places(
            json!({"results": [], "invocations": [{"toolExecutionNotifications": [notification]}]}),
        )
    };
    assert_eq!(places("old.py", "error"), Ok(vec![]));
    assert!(places("a.py", "warning").is_err());
}

#[test]
fn each_of_several_logs_is_read() {
    let log = |uri| json!({"runs": [{"results": [result(json!({"uri": uri}), 2)]}]});
    let report = Checkout::new(&["web/a.ts", "api/b.ts"], &[])
        .read_output(&format!("{}{}", log("a.ts"), log("b.ts")), 1);
    assert_eq!((report.findings.len(), report.errors), (2, vec![]));
}

#[test]
fn a_changed_file_that_it_never_got_is_an_error_unless_it_is_withheld_on_purpose() {
    for (path, is_error) in [
        ("a.py", true),
        (".github/workflows/ci.yml", true),
        ("AGENTS.md", false),
    ] {
        let checkout = Checkout::new(&[path], &[]);
        std::fs::remove_file(checkout.folder.path().join(path)).unwrap();
        assert_eq!(checkout.places_of(&[]).is_err(), is_error, "{path}");
    }
}

#[test]
fn a_result_on_piped_text_or_past_the_end_of_a_changed_file_is_an_error() {
    let checkout = Checkout::new(&["a.py"], &[]);
    assert!(
        checkout
            .places_of(&["<stdin>"])
            .unwrap_err()
            .contains("names no file")
    );
    let far = json!({"results": [result(json!({"uri": "a.py"}), 900)]});
    assert!(checkout.places(far).unwrap_err().contains("past the end"));
}
