//! Scripts and files that the tests of marks, and of following code, have in common.

use serde_json::{Value, json};

use super::world::{World, column, says};

pub const HARMLESS: &str = "cursor.execute(SQL + DEFAULT_CODE)";
pub const INJECTION: &str = "cursor.execute(SQL + request.code)";

/// A file whose function `find` has `first` and then `query`.
pub fn coupons(first: &str, query: &str) -> String {
    format!("def find(cursor, request):\n    {first}\n    {query}\n    return cursor.fetchone()\n")
}

/// A critical on the query of [`coupons`].
pub fn injection(query: &str) -> Value {
    json!({"type": "finding", "severity": "critical", "category": "security", "path": "shop/coupons.py", "line_start": 3,
           "quote": query, "claim": "SQL injection: a value is concatenated into the query"})
}

/// A reviewer that reports `finding` while its line is in the task, and answers every recheck with
/// `outcome`.
pub fn reviewer(finding: Option<&Value>, outcome: &str) -> String {
    let recheck = format!(
        r#"printf %s "$request" | grep -oE '"id":"f[a-z0-9]+","' | cut -d'"' -f4 | sed 's/.*/{{"type":"recheck","finding":"&","outcome":"{outcome}"}}/'"#
    );
    let report = finding.map_or(String::new(), |finding| {
        format!(
            "case $request in *'+    {}'*) {} esac;",
            finding["quote"].as_str().unwrap(),
            says(finding)
        )
    });
    format!("case $(field task) in recheck) {recheck} ;; *) {report} cover ;; esac")
}

/// Seats `ann`, who reports `finding` if there is one, and `oli`, who never finds anything. Neither
/// calls anything fixed.
pub fn seat(world: &World, finding: Option<&Value>) {
    let ann = reviewer(finding, "still-present");
    world.panel(
        "rules = false\nsandbox = 'off'",
        &[("ann", &ann), ("oli", &reviewer(None, "still-present"))],
    );
}

/// Reviews the change, gives its first finding `mark`, and returns that finding's id.
pub fn review_and_mark(world: &World, mark: &str) -> String {
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.json(&format!("mark {id} {mark} --reason Checked"), 0);
    id
}

pub fn calls(world: &World) -> usize {
    world.requests("ann").len() + world.requests("oli").len()
}
