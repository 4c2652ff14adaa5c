//! A parsed file: what it defines, how a name at some place is used, and where it has syntax
//! errors. Lines are counted from 1.
//!
//! Nodes are walked by their kinds. The grammars' own queries miss calls in several languages, and
//! take longer to compile than a change takes to parse.

mod definitions;
mod errors;
mod uses;

use std::ops::{ControlFlow, RangeInclusive};

use tree_sitter::{Node, ParseOptions, Parser};

pub use self::definitions::Definition;
pub use self::uses::UseKind;
use super::grammar::Grammar;

/// The largest file that is parsed, in bytes. Larger files are generated or data.
pub const MAX_PARSED_SIZE: usize = 1 << 20;
/// Parsing is abandoned after this many progress reports, one per hundred steps. Unlike a timeout,
/// this rejects the same files on every machine.
const MAX_PROGRESS_REPORTS: usize = 30_000;

pub struct SyntaxTree<'a> {
    grammar: &'static Grammar,
    tree: tree_sitter::Tree,
    text: &'a str,
}

impl<'a> SyntaxTree<'a> {
    /// Parses `text`. Returns `None` if the language has no grammar, or the file is too large or
    /// complex.
    pub fn parse(path: &str, text: &'a str) -> Option<Self> {
        let grammar = Grammar::of(path)?;
        if text.len() > MAX_PARSED_SIZE {
            return None;
        }
        let mut parser = Parser::new();
        if let Err(error) = parser.set_language(&(grammar.language)()) {
            tracing::warn!(%error, language = grammar.group, "cannot load a grammar");
            return None;
        }

        let mut reports = 0;
        let mut on_progress = |_: &_| {
            reports += 1;
            if reports > MAX_PROGRESS_REPORTS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut on_progress);
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;
        Some(Self {
            grammar,
            tree,
            text,
        })
    }

    fn text_of(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Visits the nodes in order. `visit` returns whether to go into a node. This does not recurse,
    /// since a file can nest to any depth.
    fn walk<'t>(&'t self, mut visit: impl FnMut(Node<'t>) -> bool) {
        let mut cursor = self.tree.walk();
        loop {
            if visit(cursor.node()) && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }
}

/// The child in the first of `fields` that `node` has.
fn first_field<'t>(node: Node<'t>, fields: &[&str]) -> Option<Node<'t>> {
    fields
        .iter()
        .find_map(|field| node.child_by_field_name(field))
}

fn lines_of(node: Node) -> RangeInclusive<u32> {
    let first = node.start_position().row as u32 + 1;
    let end = node.end_position();
    // A node that ends at the start of a line has nothing on that line.
    let last = end.row as u32 + u32::from(end.column > 0);
    first..=last.max(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each defines `Cart.total`, and then has an import, a comment and a call with that word, a
    /// line each.
    const SAMPLES: [(&str, &str); 9] = [
        (
            "a.rs",
            "impl<T> Cart<T> { fn total() {} }\nuse a::total;\n// total()\nfn f() { Cart::total::<u8>(); }",
        ),
        (
            "a.py",
            "class Cart:\n  def total(s): x = 1\nfrom a import total\n# total()\ncart.total()",
        ),
        (
            "a.js",
            "class Cart { total = () => { let x; } }\nimport {total} from 'a';\n// total()\ncart.total?.();",
        ),
        (
            "a.ts",
            "class Cart { total(): void {} }\nimport {total} from 'a';\n// total()\ncart.total<T>();",
        ),
        (
            "a.go",
            "package a\nfunc (c *Cart) total() {}\nimport \"a/total\"\n// total()\nfunc f() { c.total() }",
        ),
        (
            "a.java",
            "class Cart { int total() { int x; } }\nimport static a.total;\n// total()\nclass B { void f() { c.total (); } }",
        ),
        (
            "a.c",
            "struct Cart { int (*total)(void); };\n#include \"total.h\"\n// total()\nint *f(void) { return c->total (); }",
        ),
        (
            "a.cpp",
            "int Cart::total() { int x; }\nusing a::total;\n// total()\nvoid f() { c.total (); }",
        ),
        (
            "a.rb",
            "class Cart; def total; x = 1; end; end\nrequire 'a/total'\n# total()\ncart.total 5",
        ),
    ];

    #[test]
    fn every_language_has_definitions_imports_and_calls() {
        for (path, text) in SAMPLES {
            let tree = SyntaxTree::parse(path, text).unwrap();
            let definitions = tree.definitions();
            let total = definitions.iter().find(|found| found.name == "total");
            assert_eq!(
                total.and_then(|found| found.owner.as_deref()),
                Some("Cart"),
                "{path}: {definitions:?}"
            );
            assert!(definitions.iter().all(|found| found.name != "x"), "{path}");
            let uses = text.lines().zip(1..).filter_map(|(line, number)| {
                line.find("total").map(|at| tree.use_at(number, at..at + 5))
            });
            assert_eq!(
                uses.collect::<Vec<_>>(),
                [None, Some(UseKind::Import), None, Some(UseKind::Call)],
                "{path}"
            );
        }
    }

    #[test]
    fn errors_have_their_lines_and_no_depth_overflows_the_stack() {
        assert_eq!(
            SyntaxTree::parse("a.rs", "fn a() {}\nfn b() { let x = 1 }\n")
                .unwrap()
                .errors()
                .unwrap(),
            [2..=2]
        );
        let count = |path, text| {
            SyntaxTree::parse(path, text)
                .unwrap()
                .errors()
                .map(|errors| errors.len())
        };
        for text in [
            "def f():\nreturn 1\n",
            "def f():\n    a\nreturn b\n",
            "def f():\n    a\nb\n    c\n",
        ] {
            assert!(count("a.py", text) > Some(0), "{text}");
        }
        assert_eq!(
            count("a.py", "def f(): a; b\nclass A:\n  # c\n    x = 1; y = 2\n"),
            Some(0)
        );
        assert_eq!(count("a.ts", "export type * from 'a';").unwrap_or(0), 0);
        assert!(count("a.ts", "let x = (1;") > Some(0));
        let deep = format!("x = {}1{}", "[".repeat(50_000), "]".repeat(50_000));
        assert_eq!(
            SyntaxTree::parse("a.py", &deep)
                .unwrap()
                .definitions()
                .len(),
            1
        );
    }
}
