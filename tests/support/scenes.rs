//! Scripts and files that the tests of marks, and of following code, have in common.

use serde_json::{Value, json};

use super::world::{World, column, print_record};

/// A query that only looks like an SQL injection.
pub const HARMLESS: &str = "cursor.execute(SQL + DEFAULT_CODE)";
/// A query that is one.
pub const INJECTION: &str = "cursor.execute(SQL + request.code)";

/// A file whose function `find` has `first` and then `query`.
pub fn coupons_source(first: &str, query: &str) -> String {
    format!("def find(cursor, request):\n    {first}\n    {query}\n    return cursor.fetchone()\n")
}

/// A critical on the query in `shop/coupons.py`.
pub fn injection_finding(query: &str) -> Value {
    json!({
        "type": "finding",
        "severity": "critical",
        "category": "security",
        "path": "shop/coupons.py",
        "line_start": 3,
        "quote": query,
        "claim": "SQL injection: a value is concatenated into the query",
    })
}

/// A reviewer that reports `finding` while its line is in the task, and answers every recheck with
/// `outcome`.
pub fn reviewer_script(finding: Option<&Value>, outcome: &str) -> String {
    let recheck = format!(
        r#"printf %s "$request" | grep -oE '"id":"f[a-z0-9]+","' | cut -d'"' -f4 |
            sed 's/.*/{{"type":"recheck","finding":"&","outcome":"{outcome}"}}/'"#
    );
    let mut report = String::new();
    if let Some(finding) = finding {
        let quote = finding["quote"].as_str().unwrap();
        report = format!(
            "case $request in *'+    {quote}'*) {} esac;",
            print_record(finding)
        );
    }
    format!("case $(field task) in recheck) {recheck} ;; *) {report} cover ;; esac")
}

/// Configures `ann`, who reports `finding` if there is one, and `oli`, who never finds anything.
/// Neither calls anything fixed.
pub fn configure_ann_and_oli(world: &World, finding: Option<&Value>) {
    let ann = reviewer_script(finding, "still-present");
    world.configure_panel(
        "rules = false\nsandbox = 'off'",
        &[
            ("ann", &ann),
            ("oli", &reviewer_script(None, "still-present")),
        ],
    );
}

/// Reviews the change, gives its first finding `mark`, and returns that finding's id.
pub fn review_and_mark(world: &World, mark: &str) -> String {
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.json(&format!("mark {id} {mark} --reason Checked"), 0);
    id
}

/// How many tasks `ann` and `oli` have received together.
pub fn task_count(world: &World) -> usize {
    world.requests("ann").len() + world.requests("oli").len()
}
