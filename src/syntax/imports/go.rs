//! Reads Go's `import`, alone or as a list.

use std::sync::LazyLock;

use regex::Regex;

use super::reader::{Reader, pattern};
use crate::syntax::mask::names_in;

static STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^import[ \t]*(?<list>\([^)]*\)|[^\n]*)"));
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)(?:^|[(;])[ \t]*(?:(?<alias>[^\s"/(]+)[ \t]+)?"(?<path>[^"\n]+)""#)
});

pub fn read(reader: &mut Reader) {
    for found in STATEMENT.captures_iter(reader.code) {
        reader.start_statement(&found);
        for entry in ENTRY.captures_iter(reader.unmasked(&found, "list")) {
            let path = &entry["path"];
            match entry.name("alias").map(|alias| alias.as_str()) {
                Some(".") => reader.add(None, path, None),
                Some(alias) => reader.add(Some(alias), path, None),
                None => reader.add(package_name(path), path, None),
            }
        }
    }
}

/// The name that a package has by convention: `redis` for `github.com/redis/go-redis/v9`.
fn package_name(path: &str) -> Option<&str> {
    let last = path
        .rsplit('/')
        .find(|part| !is_version(part))
        .unwrap_or(path);
    names_in(last.trim_start_matches("go-")).next()
}

fn is_version(part: &str) -> bool {
    part.strip_prefix('v')
        .is_some_and(|number| number.parse::<u32>().is_ok())
}
