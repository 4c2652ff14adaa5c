//! Finds the syntax errors in a parsed file.

use std::ops::RangeInclusive;

use regex::Regex;
use tree_sitter::Node;

use super::{SyntaxTree, lines_of};

impl SyntaxTree<'_> {
    /// Returns the line range of each syntax error. Returns `None` if the errors may come from
    /// valid syntax that the grammar does not support.
    pub fn errors(&self) -> Option<Vec<RangeInclusive<u32>>> {
        let is_python = self.grammar.group == "python";
        let mut errors = Vec::new();
        self.walk(|node| {
            if node.is_error() || node.is_missing() {
                errors.push(lines_of(node));
            }
            if is_python && let Some(misindented) = self.misindented(node) {
                errors.push(lines_of(misindented));
            }
            node.has_error() || is_python
        });

        if !errors.is_empty() && self.has_unsupported_syntax() {
            return None;
        }
        Some(errors)
    }

    fn has_unsupported_syntax(&self) -> bool {
        let Some(pattern) = self.grammar.unsupported_syntax else {
            return false;
        };
        Regex::new(pattern).is_ok_and(|regex| regex.is_match(self.text))
    }

    /// Finds what Python's grammar wrongly accepts: an empty block, a stray indent, and a `return`
    /// outside any function.
    fn misindented<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        let is_module = node.id() == self.tree.root_node().id();
        if node.kind() != "block" && !is_module {
            return None;
        }

        let statements: Vec<Node> = node
            .named_children(&mut node.walk())
            .filter(|child| !child.is_extra())
            .collect();
        let Some(first) = statements.first() else {
            return if is_module { None } else { Some(node) };
        };
        let expected = if is_module {
            0
        } else {
            self.indentation(*first)?
        };

        statements.into_iter().find(|statement| {
            let is_stray = self
                .indentation(*statement)
                .is_some_and(|indent| indent != expected);
            is_stray || (is_module && statement.kind() == "return_statement")
        })
    }

    /// Returns a statement's indentation, or `None` if it does not start its line.
    fn indentation(&self, statement: Node) -> Option<usize> {
        let start = statement.start_byte();
        let before = self
            .text
            .get(start - statement.start_position().column..start)?;
        if !before.trim().is_empty() {
            return None;
        }
        Some(before.trim_start_matches('\x0c').len())
    }
}
