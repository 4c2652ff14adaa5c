//! A parsed file: what it defines, what a name at some place is, and where it is not sound.
//!
//! Nodes are walked by their kinds. The grammars' own queries miss calls in several languages, and
//! take longer to compile than a change takes to parse.

use std::ops::{ControlFlow, RangeInclusive};

use tree_sitter::{Node, ParseOptions, Parser, Point};

use super::grammar::{Grammar, has};
use crate::model::words;

/// Bytes. A larger file is generated or data.
pub const LARGEST_PARSED: usize = 1 << 20;
/// The parser reports every hundred steps. Counting those, and not time, gives up on the same files
/// on every machine.
const MOST_REPORTS: usize = 30_000;

pub struct Tree<'a> {
    grammar: &'static Grammar,
    tree: tree_sitter::Tree,
    text: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    /// The type that it belongs to.
    pub owner: Option<String>,
    pub lines: RangeInclusive<u32>,
    pub is_function: bool,
}

words!(
    /// In the order in which they matter to someone who changes what they name.
    UseKind { Call, Mention, Import }
);

impl<'a> Tree<'a> {
    /// None for a language without a grammar, and for a file that is too large or too tangled.
    pub fn parse(path: &str, text: &'a str) -> Option<Self> {
        let (grammar, mut parser) = (
            Grammar::of(path).filter(|_| text.len() <= LARGEST_PARSED)?,
            Parser::new(),
        );
        parser.set_language(&(grammar.language)()).ok()?;
        let mut reports = 0;
        let mut progress = |_: &_| {
            reports += 1;
            if reports > MOST_REPORTS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        let tree = parser.parse_with_options(
            &mut read,
            None,
            Some(ParseOptions::new().progress_callback(&mut progress)),
        )?;
        Some(Self {
            grammar,
            tree,
            text,
        })
    }

    /// The lines of each place that does not parse. None if that may be the grammar's fault.
    pub fn errors(&self) -> Option<Vec<RangeInclusive<u32>>> {
        let (mut errors, is_indented) = (Vec::new(), self.grammar.kin == "python");
        self.walk(|node| {
            errors.extend((node.is_error() || node.is_missing()).then(|| lines(node)));
            errors.extend(
                is_indented
                    .then(|| self.misindented(node))
                    .flatten()
                    .map(lines),
            );
            node.has_error() || is_indented
        });
        let is_beyond =
            |pattern| regex::Regex::new(pattern).is_ok_and(|regex| regex.is_match(self.text));
        (errors.is_empty() || !self.grammar.beyond.is_some_and(is_beyond)).then_some(errors)
    }

    /// Python's grammar takes an empty block, a stray indent and a `return` outside any function.
    fn misindented<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        let is_module = node.id() == self.tree.root_node().id();
        if node.kind() != "block" && !is_module {
            return None;
        }
        let indent = |statement: &Node| {
            let before = self.text.get(
                statement.start_byte() - statement.start_position().column..statement.start_byte(),
            )?;
            before
                .trim()
                .is_empty()
                .then(|| before.trim_start_matches('\x0c').len())
        };
        let statements: Vec<Node> = node
            .named_children(&mut node.walk())
            .filter(|child| !child.is_extra())
            .collect();
        let Some(first) = statements.first() else {
            return Some(node).filter(|_| !is_module);
        };
        let due = if is_module { 0 } else { indent(first)? };
        let is_stray = |it: &Node| {
            indent(it).is_some_and(|own| own != due) || is_module && it.kind() == "return_statement"
        };
        statements.into_iter().find(is_stray)
    }

    /// Outer ones first. What is inside a function is its own affair, and is left out.
    pub fn definitions(&self) -> Vec<Definition> {
        let (mut found, mut owners) = (Vec::new(), Vec::<(usize, &str)>::new());
        self.walk(|node| {
            let Some((name, is_function)) = self.defined_by(node) else {
                return node.is_named() && !is_closure(node) || self.is_wrapper(node);
            };
            owners.retain(|(end, _)| *end > node.start_byte());
            let owner = self
                .receiver(node)
                .or(owners.last().map(|(_, name)| *name))
                .map(str::to_owned);
            let name = self.text_of(name);
            owners.push((node.end_byte(), name));
            // An `impl` only says whose its functions are.
            found.extend((node.kind() != "impl_item").then(|| Definition {
                name: name.into(),
                owner,
                lines: lines(node),
                is_function,
            }));
            !is_function
        });
        found
    }

    /// The outermost function that holds `line`, be it nameless.
    pub fn function_at(&self, line: u32, most_lines: u32) -> Option<RangeInclusive<u32>> {
        let mut found: Option<RangeInclusive<u32>> = None;
        self.walk(|node| {
            let holds = lines(node).contains(&line);
            let is_function =
                holds && (has(self.grammar.functions, node.kind()) || is_closure(node));
            // One that is too long to show gives way to a function inside it.
            if is_function
                && found
                    .as_ref()
                    .is_none_or(|outer| outer.end() - outer.start() > most_lines)
            {
                found = Some(lines(node));
            }
            holds
        });
        found
    }

    /// What the word at these bytes of `line` is. None in a comment or a string, and where it is
    /// being defined.
    pub fn use_at(&self, line: u32, bytes: std::ops::Range<usize>) -> Option<UseKind> {
        let point = |column| Point {
            row: line.saturating_sub(1) as usize,
            column,
        };
        let node = self
            .tree
            .root_node()
            .descendant_for_point_range(point(bytes.start), point(bytes.end))?;
        let ancestors: Vec<Node> = std::iter::successors(node.parent(), Node::parent)
            .take(5)
            .collect();
        if !node.kind().contains("comment") && ancestors.iter().any(|outer| self.is_import(*outer))
        {
            return Some(UseKind::Import);
        }
        let is_name = node.kind().ends_with("identifier")
            || ["constant", "simple_symbol", "preproc_arg"].contains(&node.kind());
        if !is_name
            || ancestors.iter().any(|outer| {
                self.defined_by(*outer)
                    .is_some_and(|(name, _)| name == node)
            })
        {
            return None;
        }
        let is_callee = |outer: &Node| {
            let callee = ["function", "method", "name", "constructor", "type", "macro"]
                .iter()
                .find_map(|field| outer.child_by_field_name(field));
            [
                "call",
                "invocation",
                "new_expression",
                "object_creation",
                "generic_function",
            ]
            .iter()
            .any(|kind| outer.kind().contains(kind))
                && callee.is_some_and(|callee| callee.end_byte() == node.end_byte())
        };
        // The arguments of a Rust macro are only tokens.
        let is_call = ancestors.iter().any(is_callee)
            || self
                .text
                .get(node.end_byte()..)
                .is_some_and(|rest| rest.starts_with('('));
        Some(if is_call {
            UseKind::Call
        } else {
            UseKind::Mention
        })
    }

    fn is_import(&self, node: Node) -> bool {
        let callee = || {
            node.child_by_field_name("function")
                .or(node.child_by_field_name("method"))
        };
        has(self.grammar.imports, node.kind())
            || node.kind() == "export_statement" && node.child_by_field_name("source").is_some()
            || node.kind().starts_with("call")
                && callee()
                    .is_some_and(|name| has("require require_relative import", self.text_of(name)))
    }

    /// A function at the top of a script that holds the whole module.
    fn is_wrapper(&self, node: Node) -> bool {
        is_closure(node)
            && node
                .parent()
                .is_some_and(|outer| outer.kind() == "parenthesized_expression")
    }

    /// The name that `node` defines, and whether as a function.
    fn defined_by<'t>(&self, node: Node<'t>) -> Option<(Node<'t>, bool)> {
        let kind = node.kind();
        let is_function = node.is_named() && has(self.grammar.functions, kind);
        if !(is_function || node.is_named() && has(self.grammar.declarations, kind)) {
            return None;
        }
        let field = |name| node.child_by_field_name(name);
        let holds_closure = field("value").or(field("right")).is_some_and(is_closure);
        let is_definition = match kind {
            "pair" | "assignment_expression" | "field_definition" | "public_field_definition" => {
                holds_closure
            }
            "field_declaration" => {
                field("declarator").is_some_and(|it| it.kind() == "function_declarator")
            }
            "assignment" => field("left").is_some_and(|left| left.child_count() == 0),
            _ => !kind.ends_with("_specifier") || field("body").is_some(),
        };
        let first = ["name", "declarator", "key", "left", "property", "type"]
            .into_iter()
            .find_map(field)
            .filter(|_| is_definition)?;
        Some((innermost_name(first)?, is_function || holds_closure))
    }

    /// Go and C++ name the owner in the function's own head.
    fn receiver(&self, node: Node) -> Option<&'a str> {
        let in_go = || {
            node.child_by_field_name("receiver")?
                .named_child(0)?
                .child_by_field_name("type")
        };
        let in_cpp = || {
            node.child_by_field_name("declarator")?
                .child_by_field_name("declarator")?
                .child_by_field_name("scope")
        };
        Some(self.text_of(innermost_name(in_go().or_else(in_cpp)?)?))
    }

    fn text_of(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// `visit` says whether to go into a node. No recursion, since a file can nest to any depth.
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

/// The last word of `a::b`, `*b`, `b(int)` or `b<T>`.
fn innermost_name(mut node: Node) -> Option<Node> {
    while node.child_count() > 0 {
        node = match ["declarator", "name", "property", "type"]
            .iter()
            .find_map(|field| node.child_by_field_name(field))
        {
            Some(inner) => inner,
            None if node.kind().ends_with("pattern") => return None,
            None => node.named_child(0)?,
        };
    }
    (node.kind().ends_with("identifier") || node.kind() == "constant").then_some(node)
}

fn is_closure(node: Node) -> bool {
    node.is_named()
        && matches!(
            node.kind(),
            "arrow_function" | "function_expression" | "func_literal" | "do_block"
        )
}

fn lines(node: Node) -> RangeInclusive<u32> {
    let (start, end) = (node.start_position(), node.end_position());
    start.row as u32 + 1..=(end.row as u32 + u32::from(end.column > 0)).max(start.row as u32 + 1)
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
            let tree = Tree::parse(path, text).unwrap();
            let definitions = tree.definitions();
            let total = definitions.iter().find(|it| it.name == "total");
            assert_eq!(
                total.and_then(|it| it.owner.as_deref()),
                Some("Cart"),
                "{path}: {definitions:?}"
            );
            assert!(definitions.iter().all(|it| it.name != "x"), "{path}");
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
            Tree::parse("a.rs", "fn a() {}\nfn b() { let x = 1 }\n")
                .unwrap()
                .errors()
                .unwrap(),
            [2..=2]
        );
        let count = |path, text| {
            Tree::parse(path, text)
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
        assert_eq!(Tree::parse("a.py", &deep).unwrap().definitions().len(), 1);
    }
}
