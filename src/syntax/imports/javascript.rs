//! Reads `import`, `require` and re-exports in JavaScript and TypeScript.

use std::sync::LazyLock;

use regex::Regex;

use super::reader::{Reader, pattern};
use crate::syntax::mask::names_in;

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let clause = r#"(?<clause>[ *][^\n;(){}="]*|[^\n;(){}="]*\{[^{}]*\}\s*)"#;
    let from = format!(r#"(?:import|export){clause}from\s*(?<source>"[^\s;]*")"#);
    let bound = r"(?:export )?(?:const|let|var|import) +(?<bound>\{[^{}]*\}|[^\s=]+) *=\s*";
    let required =
        r"(?:require|await import)\((?<required>[^()\n]*)\)(?:\.(?<member>[A-Za-z0-9_]+))?";
    let own = r"export *(?<own>\{[^{}]*\})";
    pattern(&format!(r"(?m)^[ \t]*(?:{from}|{bound}{required}|{own})"))
});

pub fn read(reader: &mut Reader) {
    for found in STATEMENT.captures_iter(reader.code) {
        reader.start_statement(&found);
        let is_require = found.name("required").is_some();
        let source = reader.unmasked(&found, if is_require { "required" } else { "source" });
        let module = source.trim_matches(['"', '\'', '`', ' ']);

        let clause = ["clause", "bound", "own"]
            .iter()
            .find_map(|capture| found.name(capture));
        let clause = clause.map_or("", |clause| clause.as_str());
        // In `import cart, { total as sum } from "./cart"`, these are `cart,` and `total as sum }`.
        let (before_braces, in_braces) = clause.split_once('{').unwrap_or((clause, ""));

        for entry in in_braces.split(',') {
            let words: Vec<&str> = names_in(entry)
                .filter(|word| !["type", "as"].contains(word))
                .collect();
            // `export { a }` gives no new name, and `export { a as b }` takes `a` from the file
            // itself.
            if !words.is_empty() && (!module.is_empty() || words.len() > 1) {
                reader.add(words.last().copied(), module, words.first().copied());
            }
        }

        let member = found.name("member").map(|member| member.as_str());
        for entry in before_braces.split(',') {
            let name = names_in(entry).rfind(|word| *word != "type");
            match name {
                // `export * from "./cart"`
                None if entry.contains('*') => reader.add(None, module, None),
                None => {}
                // `const cart = require("./cart")`
                Some(_) if is_require => reader.add(name, module, member),
                // `import * as cart from "./cart"`
                Some(_) if entry.contains('*') => reader.add(name, module, None),
                // `import cart from "./cart"`
                Some(_) => reader.add(name, module, Some("default")),
            }
        }
    }
}
