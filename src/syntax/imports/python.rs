//! Reads Python's `import` and `from … import`.

use std::sync::LazyLock;

use regex::Regex;

use super::reader::{Reader, pattern, split_alias};

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let from = r"(?:from +(?<from>[^ \n]+) +)?";
    let list = r"(?<list> *\([^)]*\)|[ *](?:\\\r?\n|[^\n;])*)";
    pattern(&format!(r"(?m)^[ \t]*{from}import{list}"))
});
static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\*|[^\s,()\\]+(?: +as +[^\s,()\\]+)?"));

pub fn read(reader: &mut Reader) {
    for found in STATEMENT.captures_iter(reader.code) {
        reader.start_statement(&found);
        let from = reader.unmasked(&found, "from");
        for entry in ENTRY.find_iter(&found["list"]) {
            let (path, alias) = split_alias(entry.as_str());
            let package = path.split('.').next().unwrap_or(path);
            match (from, alias) {
                // `import shop.cart as c`
                ("", Some(alias)) => reader.add(Some(alias), path, None),
                // `import shop.cart`, which binds only `shop`
                ("", None) => reader.add(Some(package), package, None),
                // `from shop import *`
                _ if path == "*" => reader.add(None, from, None),
                // `from shop import cart`
                _ => reader.add(alias.or(Some(path)), from, Some(path)),
            }
        }
    }
}
