//! Reads what a file imports, and under which names.
//!
//! Import statements are regular enough to be read with patterns.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Kin;
use super::mask::names_in;

#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    /// The name that it has in this file. None where all of the module's names are brought in.
    pub name: Option<String>,
    /// As it is written, with the language's own separators.
    pub module: String,
    /// What is taken from the module. None for the module itself.
    pub item: Option<String>,
    /// The lines of its statement, counted from 0.
    pub lines: Range<usize>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// `code` is `text`, masked.
pub fn imports(kin: &Kin, text: &str, code: &str) -> Vec<Import> {
    let mut reader = Reader {
        text,
        code,
        span: 0..0,
        first_line: 0,
        imports: Vec::new(),
    };
    match kin {
        Kin::Python => reader.python(),
        Kin::Javascript => reader.javascript(),
        Kin::Rust => reader.rust(),
        Kin::Go => reader.go(),
        Kin::Yaml | Kin::Data | Kin::Prose => {}
        _ => reader.others(kin),
    }
    reader.imports
}

struct Reader<'a> {
    text: &'a str,
    code: &'a str,
    /// The statement that is being read.
    span: Range<usize>,
    first_line: usize,
    imports: Vec<Import>,
}

impl<'a> Reader<'a> {
    fn add(&mut self, name: Option<&str>, module: &str, item: Option<&str>) {
        let import = Import {
            name: name.map(str::to_owned),
            module: module.to_owned(),
            item: item.map(str::to_owned),
            lines: self.first_line..self.first_line + self.code[self.span.clone()].lines().count(),
        };
        self.imports.push(import);
    }

    /// Starts on a statement, and returns the text of one of its groups with the strings in it.
    fn begin(&mut self, found: &Captures, group: &str) -> &'a str {
        let span = found.get_match().range();
        self.first_line += self.code[self.span.start..span.start].matches('\n').count();
        self.span = span;
        found
            .name(group)
            .map_or("", |part| &self.text[part.range()])
    }

    fn python(&mut self) {
        static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?m)^[ \t]*(?:from +(?<from>[^ \n]+) +)?import(?<list> *\([^)]*\)|[ *](?:\\\r?\n|[^\n;])*)",
            )
        });
        static ENTRY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\*|[^\s,()\\]+(?: +as +[^\s,()\\]+)?"));
        for found in STATEMENT.captures_iter(self.code) {
            let from = self.begin(&found, "from");
            for entry in ENTRY.find_iter(&found["list"]) {
                let (path, alias) = split_alias(entry.as_str());
                let first = path.split('.').next().unwrap_or(path);
                match (from, alias) {
                    ("", Some(alias)) => self.add(Some(alias), path, None),
                    ("", None) => self.add(Some(first), first, None),
                    _ if path == "*" => self.add(None, from, None),
                    _ => self.add(alias.or(Some(path)), from, Some(path)),
                }
            }
        }
    }

    fn javascript(&mut self) {
        static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
            let from = r#"(?:import|export)(?<clause>[ *][^\n;(){}="]*|[^\n;(){}="]*\{[^{}]*\}\s*)from\s*(?<source>"[^\s;]*")"#;
            let bound = r"(?:export )?(?:const|let|var|import) +(?<bound>\{[^{}]*\}|[^\s=]+) *=\s*";
            let required =
                r"(?:require|await import)\((?<required>[^()\n]*)\)(?:\.(?<member>[A-Za-z0-9_]+))?";
            let own = r"export *(?<own>\{[^{}]*\})";
            pattern(&format!(r"(?m)^[ \t]*(?:{from}|{bound}{required}|{own})"))
        });
        for found in STATEMENT.captures_iter(self.code) {
            let unquoted = |text: &'a str| text.trim_matches(['"', '\'', '`', ' ']);
            let is_required = found.name("required").is_some();
            let module =
                unquoted(self.begin(&found, if is_required { "required" } else { "source" }));
            let clause = ["clause", "bound", "own"]
                .iter()
                .find_map(|group| found.name(group));
            let clause = clause.map_or("", |clause| clause.as_str());
            let (whole, named) = clause.split_once('{').unwrap_or((clause, ""));
            for entry in named.split(',') {
                let words: Vec<&str> = names_in(entry)
                    .filter(|word| !["type", "as"].contains(word))
                    .collect();
                // `export { a }` gives no new name, and `export { a as b }` takes `a` from the file
                // itself.
                if !words.is_empty() && (!module.is_empty() || words.len() > 1) {
                    self.add(words.last().copied(), module, words.first().copied());
                }
            }
            for entry in whole.split(',') {
                let name = names_in(entry).rfind(|word| *word != "type");
                match name {
                    None if entry.contains('*') => self.add(None, module, None),
                    None => {}
                    Some(_) if is_required => {
                        self.add(name, module, found.name("member").map(|it| it.as_str()))
                    }
                    Some(_) if entry.contains('*') => self.add(name, module, None),
                    Some(_) => self.add(name, module, Some("default")),
                }
            }
        }
    }

    fn rust(&mut self) {
        static STATEMENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:pub(?:\([^)]*\))? +)?use +(?<tree>[^;]+);"));
        static INLINE_MODULE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?ms)^(?:pub\S* )?mod [^\s;]+ \{$.*?^\}"));
        let inline: Vec<Range<usize>> = INLINE_MODULE
            .find_iter(self.code)
            .map(|found| found.range())
            .collect();
        for found in STATEMENT.captures_iter(self.code) {
            self.begin(&found, "tree");
            // The path that leads to each open brace.
            let mut prefixes = vec![Vec::new()];
            for piece in found["tree"].split_inclusive(['{', '}', ',']) {
                let (written, alias) = split_alias(piece.trim_end_matches(['{', '}', ',']));
                let own: Vec<&str> = written
                    .split("::")
                    .map(str::trim)
                    .filter(|part| !part.is_empty())
                    .collect();
                let mut path = [prefixes.last().cloned().unwrap_or_default(), own.clone()].concat();
                // Inside `mod tests { … }`, the parent module is this file.
                if path.first() == Some(&"super")
                    && inline.iter().any(|range| range.contains(&self.span.start))
                {
                    path[0] = "self";
                }
                if piece.ends_with('{') {
                    prefixes.push(path);
                    continue;
                }
                if piece.ends_with('}') {
                    prefixes.pop();
                }
                if path.len() > 1 && path.last() == Some(&"self") {
                    path.pop();
                }
                match path.split_last() {
                    _ if own.is_empty() => {}
                    Some((&"*", module)) => self.add(None, &module.join("::"), None),
                    Some((last, [])) => self.add(alias.or(Some(last)), last, None),
                    Some((last, module)) => {
                        self.add(alias.or(Some(last)), &module.join("::"), Some(last))
                    }
                    None => {}
                }
            }
        }
    }

    fn go(&mut self) {
        static STATEMENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^import[ \t]*(?<list>\([^)]*\)|[^\n]*)"));
        static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?m)(?:^|[(;])[ \t]*(?:(?<alias>[^\s"/(]+)[ \t]+)?"(?<path>[^"\n]+)""#)
        });
        for found in STATEMENT.captures_iter(self.code) {
            for entry in ENTRY.captures_iter(self.begin(&found, "list")) {
                let path = &entry["path"];
                let is_version = |part: &&str| {
                    part.strip_prefix('v')
                        .is_some_and(|it| it.parse::<u32>().is_ok())
                };
                let last = path
                    .rsplit('/')
                    .find(|part| !is_version(part))
                    .unwrap_or(path);
                let name = names_in(last.trim_start_matches("go-")).next();
                match entry.name("alias").map(|alias| alias.as_str()) {
                    Some(".") => self.add(None, path, None),
                    alias => self.add(alias.or(name), path, None),
                }
            }
        }
    }

    /// Java and its like import one name or a package. The rest take in a whole file.
    fn others(&mut self, kin: &Kin) {
        static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
            let keywords = r"import|use|using|alias|open|require|require_relative|require_once|include|include_once|source|load|\.";
            pattern(&format!(
                r"(?m)^[ \t]*(?:# *|@|-)?(?:{keywords})[ \t(]+(?:static |function |const )?(?<what>[^\n;]+)"
            ))
        });
        for found in STATEMENT.captures_iter(self.code) {
            let written = self.begin(&found, "what");
            let written = written
                .split(" //")
                .next()
                .unwrap_or(written)
                .split(" /*")
                .next()
                .unwrap_or(written);
            let (path, alias) = split_alias(written.trim().trim_end_matches(')'));
            let is_file =
                path.contains(['"', '\'', '<', '/']) || matches!(kin, Kin::Shell | Kin::Make);
            if is_file {
                let quoted = path
                    .rsplit(['"', '\'', '<', '>', ' '])
                    .find(|part| !part.is_empty());
                self.add(None, quoted.unwrap_or(path), None);
                continue;
            }
            match path.rsplit_once(['.', '\\', ':']) {
                Some((module, "*" | "_")) => self.add(None, module, None),
                Some((module, items)) => {
                    for item in names_in(items) {
                        self.add(
                            alias.or(Some(item)),
                            module.trim_end_matches(':'),
                            Some(item),
                        );
                    }
                }
                None => self.add(None, path, None),
            }
        }
    }
}

fn split_alias(entry: &str) -> (&str, Option<&str>) {
    match entry.split_once(" as ") {
        Some((path, alias)) => (path.trim(), Some(alias.trim())),
        None => (entry.trim(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::mask;

    fn read(path: &str, text: &str) -> String {
        let kin = Kin::of(path);
        let written = |import: Import| {
            let item = import
                .item
                .map(|item| format!(" {item}"))
                .unwrap_or_default();
            format!(
                "{}={}{item}",
                import.name.as_deref().unwrap_or("*"),
                import.module
            )
        };
        imports(&kin, text, &mask(&kin, text))
            .into_iter()
            .map(written)
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn each_name_is_read_with_its_source() {
        for (path, text, expected) in [
            (
                "a.py",
                "import a.b, c as d\nfrom .e import (\n  f, # x\n  g as h)\n",
                "a=a, d=c, f=.e f, h=.e g",
            ),
            (
                "a.py",
                "from a import *\n'''\nimport b\n'''\nimportant = 1\n",
                "*=a",
            ),
            (
                "a.ts",
                "import a, {type b, c as d} from './e';\n",
                "b=./e b, d=./e c, a=./e default",
            ),
            (
                "a.ts",
                "import * as a from 'b'\nexport * from 'c'\nexport {d, e as f}",
                "a=b, *=c, f= e",
            ),
            (
                "a.js",
                "const {a, b: c} = require('d');\nconst e = require('f').g;",
                "a=d a, c=d b, e=f g",
            ),
            (
                "a.rs",
                "pub use a::{self, b::{c as d, *}, e};\n",
                "a=a, d=a::b c, *=a::b, e=a e",
            ),
            (
                "a.rs",
                "use super::a;\nmod tests {\n    use super::*;\n}\n",
                "a=super a, *=self",
            ),
            (
                "a.go",
                "import (\n\t\"a/b/v2\"\n\t// \"x\"\n\tc \"d\"\n)\nimport \"e\"",
                "b=a/b/v2, c=d, e=e",
            ),
            (
                "A.java",
                "import a.b.C;\nimport static a.D.e;\nimport f.*;",
                "C=a.b C, e=a.D e, *=f",
            ),
            (
                "a.c",
                "#include \"a/b.h\" // c\n#include <d.h>\n",
                "*=a/b.h, *=d.h",
            ),
            (
                "a.sh",
                "source \"$HERE/lib.sh\"\n. ./b.sh\n",
                "*=$HERE/lib.sh, *=./b.sh",
            ),
        ] {
            assert_eq!(read(path, text), expected, "{text}");
        }
    }
}
