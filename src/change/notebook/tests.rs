use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::change::hunks::HunkIds;
use crate::change::testing::{change_of, seeded};
use crate::model::{ConcernKind, FileDiff, FileStatus, Hunk, LineKind, Side};
use crate::redact::Redactor;

fn token() -> String {
    format!("ghp_{}", "R7kQ2mX9vB4nL8pT3wY6zC1dF5gH0jS2aE7u")
}

fn cell(kind: &str, text: &str) -> Value {
    let source: Vec<&str> = text.split_inclusive('\n').collect();
    json!({"cell_type": kind, "metadata": {}, "source": source})
}

fn code(text: &str) -> Value {
    cell("code", text)
}

fn with_output(mut cell: Value, media_type: &str, data: &str) -> Value {
    cell["outputs"] = json!([{"output_type": "display_data", "data": {media_type: [data]}}]);
    cell
}

fn notebook(cells: &[Value]) -> Value {
    json!({"cells": cells, "metadata": {}, "nbformat": 4})
}

fn saved(cells: &[Value]) -> String {
    format!("{:#}\n", notebook(cells))
}

fn diff(old: &str, new: &str) -> FileDiff {
    let mut file = FileDiff::without_hunks("a.ipynb".into(), FileStatus::Modified, None);
    read_as_cells(&mut file, [old, new]).unwrap();
    HunkIds::default().split_and_assign(file)
}

fn bodies(file: &FileDiff) -> Vec<&str> {
    file.hunks.iter().map(|hunk| &*hunk.body).collect()
}

fn concern(file: &FileDiff) -> Option<ConcernKind> {
    Some(file.notebook.as_ref()?.concern?.kind)
}

/// The number of the first line of `text` that has `part`.
fn line_of(text: &str, part: &str) -> u32 {
    text.lines().position(|line| line.contains(part)).unwrap() as u32 + 1
}

/// The number that the hunks give the added line that has `part`.
fn added_line(file: &FileDiff, part: &str) -> u32 {
    let mut lines = file.hunks.iter().flat_map(Hunk::lines);
    let found = lines.find(|line| line.kind == LineKind::Added && line.text.contains(part));
    found.unwrap().new.unwrap()
}

#[test]
fn a_cell_reads_as_code_at_the_line_numbers_of_the_file() {
    let old = saved(&[code("a = 1"), code("x = t[\"net\"]\nplot(x)")]);
    let first = with_output(code("a = 1"), "text/plain", "1");
    let new = saved(&[first, code("x = t[\"gross\"]\nplot(x)")]);
    for new in [
        new.clone(),
        format!("\u{feff}{}", new.replace('\n', "\r\n")),
    ] {
        let file = diff(&old, &new);
        assert_eq!(
            bodies(&file),
            [" # %% [code]\n-x = t[\"net\"]\n+x = t[\"gross\"]\n plot(x)\n"]
        );
        assert_eq!(file.hunks[0].heading, "cell 2, code");
        assert_eq!(added_line(&file, "gross"), line_of(&new, "gross"));
    }
}

#[test]
fn lines_that_share_a_line_of_the_file_lead_back_to_it() {
    let cells = [json!({"cell_type": "code", "source": "a\nb\nwrong\n"})];
    for new in [saved(&cells), notebook(&cells).to_string()] {
        let file = diff("", &new);
        assert_eq!(bodies(&file)[0], "+# %% [code]\n+a\n+b\n+wrong\n");
        let in_file = file.line_in_file(Side::New, added_line(&file, "wrong"));
        assert_eq!(in_file, line_of(&new, "wrong"));
    }
}

#[test]
fn version_3_is_read_too() {
    let cells = [json!({"cell_type": "code", "input": ["a", "b"], "prompt_number": 4})];
    let new = json!({"nbformat": 3, "worksheets": [{"cells": cells}]}).to_string();
    assert!(bodies(&diff("", &new)).contains(&"+# %% [code]\n+a\n+b\n"));
}

#[test]
fn running_a_notebook_again_changes_no_cell() {
    let mut run = with_output(code("plot()"), "image/png", "AAAA");
    run["execution_count"] = json!(7);
    run["metadata"] = json!({"ExecuteTime": {"end_time": "noon"}});
    let file = diff(&saved(&[code("plot()")]), &saved(&[run]));
    assert!(file.hunks.is_empty());
    assert!(file.notebook.unwrap().has_new_outputs);
}

#[test]
fn tags_the_kernel_and_unknown_keys_are_reviewed() {
    let mut tagged = code("check()");
    tagged["metadata"] = json!({"tags": ["skip-execution"]});
    let mut new = notebook(&[tagged]);
    new["metadata"] = json!({"kernelspec": {"name": "other"}});
    new["worksheets"] = json!(["run()"]);
    let shown = bodies(&diff(&saved(&[code("check()")]), &format!("{new:#}"))).concat();
    for line in [
        "+# %% [code] {\"tags\":[\"skip-execution\"]}\n",
        "+metadata.kernelspec = {\"name\":\"other\"}\n",
        "+worksheets = [\"run()\"]\n",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
}

#[test]
fn text_cannot_become_code_unseen() {
    let old = saved(&[code("a"), cell("markdown", "wipe()")]);
    let file = diff(&old, &saved(&[code("a\n# %% [markdown]\nwipe()")]));
    let line = added_line(&file, "wipe()");
    assert_eq!(
        file.cell_at(Side::New, line).unwrap().title(),
        "cell 1, code"
    );
}

#[test]
fn equal_lines_in_text_and_in_code_are_different_hunks() {
    let text: String = (0..200).map(|n| format!("step({n})\n")).collect();
    let [as_text, as_code] = ["markdown", "code"].map(|kind| {
        let file = diff(&saved(&[]), &saved(&[cell(kind, &text)]));
        file.hunks.last().unwrap().clone()
    });
    assert_eq!(as_text.body, as_code.body);
    assert_ne!(as_text.id, as_code.id);
}

#[test]
fn images_are_left_out_of_text_and_not_of_code() {
    let line = format!("![](data:image/png;base64,{}) end", "QUJD".repeat(50));
    let mut text = cell("markdown", &line);
    text["attachments"] = json!({"a.png": {"image/png": "QUJD"}});
    let file = diff(&saved(&[]), &saved(&[text, code(&line)]));
    assert_eq!(
        bodies(&file),
        [
            "+# %% [markdown]\n+![](data:image/png;base64,[image left out]) end\n",
            &format!("+# %% [code]\n+{line}\n")
        ]
    );
}

#[test]
fn a_new_script_in_an_output_is_a_concern_and_a_table_is_not() {
    let showing = |html| saved(&[with_output(code("df"), "text/html", html)]);
    let script = showing("<SCRIPT src=x></SCRIPT>");
    let table = showing("<table border=\"1\"><td>on time</td></table>");
    assert_eq!(
        concern(&diff(&table, &script)),
        Some(ConcernKind::ScriptInOutput)
    );
    assert_eq!(concern(&diff(&script, &table)), None);
    assert_eq!(concern(&diff(&script, &script)), None);
}

#[test]
fn a_printed_token_gets_a_line_of_its_own_without_the_rest_of_the_output() {
    let printed = format!("Sam Doe has {}\n", token());
    let new = saved(&[with_output(code("env"), "text/plain", &printed)]);
    let file = diff(&saved(&[code("env")]), &new);
    assert_eq!(bodies(&file), [format!("+# %% [output] {}\n", token())]);
    assert_eq!(added_line(&file, "ghp_"), line_of(&new, "ghp_"));
}

#[test]
fn a_printed_password_is_a_concern_and_is_not_shown() {
    let printed = "password = \"tr0ub4dor-Xk29qLm\"\n";
    let new = saved(&[with_output(code("env"), "text/plain", printed)]);
    let file = diff(&saved(&[code("env")]), &new);
    assert_eq!(
        bodies(&file),
        ["+# %% [output] a hard-coded credential is left out here\n"]
    );
    assert_eq!(concern(&file), Some(ConcernKind::SecretInOutput));
}

#[test]
fn what_is_not_plainly_a_notebook_is_invalid() {
    let valid = saved(&[code("a\nb")]);
    for broken in [
        valid.replace("\"b\"", "<<<<<<< HEAD\n\"b\""),
        valid.replace("\"b\"", "\"b\","),
        valid.replace("\"b\"", "\"b\nc\""),
        valid.replace("\"b\"", "7"),
        valid.replace("\"source\"", "\"source\": \"wipe()\", \"sourc\\u0065\""),
        format!("{valid}{valid}"),
        "[]".into(),
    ] {
        let file = diff(&valid, &broken);
        assert_eq!(concern(&file), Some(ConcernKind::Invalid), "{broken}");
        assert_eq!(concern(&diff(&broken, &valid)), None, "{broken}");
    }
}

#[test]
fn numbers_that_only_python_writes_are_valid() {
    let new = saved(&[with_output(code("a"), "application/json", "X")]).replace("\"X\"", "NaN");
    assert!(!diff("", &new).notebook.unwrap().is_read_by_line);
}

#[test]
fn lines_of_json_are_unescaped_and_lose_their_images() {
    let image = "QUJD".repeat(50);
    let body = format!("+  \"image/png\": \"{image}\\n\",\n+  \"x = t[\\\"a\\\"]\\n\",\n");
    let mut file = FileDiff::clone(&change_of(&[("a.ipynb", &body)]).files[0]);
    read_by_line(&mut file, None);
    assert_eq!(
        bodies(&file),
        ["+  \"image/png\": \"[image left out]\",\n+x = t[\"a\"]\n"]
    );
}

#[test]
fn the_copy_is_a_notebook_with_the_same_line_numbers_and_no_outputs_or_secrets() {
    let source = "password = \"tr0ub4dor-Xk29qLm\"\nlogin(password)";
    let original = saved(&[with_output(code(source), "text/plain", "Sam Doe")]);
    let copy = unchanged_copy(&original, &Redactor::default()).into_inner();
    let parsed: Value = serde_json::from_str(&copy).unwrap();
    assert_eq!(
        parsed["cells"][0]["source"],
        json!(["password = \"[REDACTED]\"\n", "login(password)"])
    );
    assert_eq!(line_of(&copy, "login"), line_of(&original, "login"));
    assert!(!copy.contains("Sam Doe"));
}

#[test]
fn a_suggestion_changes_only_its_own_lines_of_the_file() {
    let written = |text| {
        let text = saved(&[code(text)]).replace('é', "\\u00e9");
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    };
    let before = written("café\nwrong");
    let line = line_of(&before, "wrong");
    assert_eq!(
        replace_lines(&before, &(line..line + 1), "x = \"\\\"\ny\n"),
        Some(written("café\nx = \"\\\"\ny"))
    );
    // The marker is no text of the cell.
    assert_eq!(replace_lines(&before, &(line - 2..line), "x"), None);
}

fn any_notebook() -> impl Strategy<Value = String> {
    let any_cell = (
        any::<bool>(),
        "([ab\"é ]{0,2}\n){0,4}b?",
        any::<bool>(),
        0..3,
    );
    (prop::collection::vec(any_cell, 0..6), any::<bool>()).prop_map(|(parts, is_one_line)| {
        let mut cells = Vec::new();
        for (is_code, text, is_one_string, output) in parts {
            let mut cell = cell(if is_code { "code" } else { "markdown" }, &text);
            if is_one_string {
                cell["source"] = text.into();
            }
            cells.push(match output {
                0 => cell,
                1 => with_output(cell, "text/plain", "1"),
                _ => with_output(cell, "text/plain", &token()),
            });
        }
        if is_one_line {
            notebook(&cells).to_string()
        } else {
            saved(&cells)
        }
    })
}

fn sources(json: &str) -> Vec<Vec<String>> {
    let notebook: Value = serde_json::from_str(json).unwrap();
    let mut sources = Vec::new();
    for cell in notebook["cells"].as_array().unwrap() {
        let text: String = match &cell["source"] {
            Value::Array(parts) => parts.iter().filter_map(Value::as_str).collect(),
            text => text.as_str().unwrap().into(),
        };
        sources.push(text.trim_end().lines().map(str::to_owned).collect());
    }
    sources
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_old_version_and_the_hunks_give_the_new_one(
        old in any_notebook(),
        new in any_notebook(),
    ) {
        let file = diff(&old, &new);
        let notebook = file.notebook.as_ref().unwrap();
        let [old_text, new_text] = versions(&file, notebook, &old).unwrap();
        for line in file.hunks.iter().flat_map(Hunk::lines) {
            for (side, text) in [(Side::Old, &old_text), (Side::New, &new_text)] {
                if let Some(number) = line.number(side) {
                    prop_assert_eq!(text.line(number), Some(line.text));
                }
            }
        }
        let copy = changed_copy(notebook, &new_text.text, &Redactor::default());
        prop_assert_eq!(sources(&copy), sources(&new));
    }
}
