//! Tells how a name is used at some place in a parsed file.

use std::ops::Range;

use tree_sitter::{Node, Point};

use super::{SyntaxTree, first_field};
use crate::model::words;
use crate::syntax::grammar::list_contains;

/// How far above a name the call, import or definition that it is part of may be.
const MAX_ANCESTORS: usize = 5;
/// A node is a call if its kind contains one of these strings.
const CALL_KINDS: [&str; 5] = [
    "call",
    "invocation",
    "new_expression",
    "object_creation",
    "generic_function",
];
/// The fields in which a call node stores its callee.
const CALLEE_FIELDS: [&str; 6] = ["function", "method", "name", "constructor", "type", "macro"];

words!(
    /// How a name is used. The first kinds matter most to someone who changes what it names.
    UseKind { Call, Mention, Import }
);

impl SyntaxTree<'_> {
    /// Returns how the word at these bytes of `line` is used. Returns `None` in a comment or a
    /// string, and at the word's own definition.
    pub fn use_at(&self, line: u32, bytes: Range<usize>) -> Option<UseKind> {
        let row = line.saturating_sub(1) as usize;
        let start = Point {
            row,
            column: bytes.start,
        };
        let end = Point {
            row,
            column: bytes.end,
        };
        let node = self
            .tree
            .root_node()
            .descendant_for_point_range(start, end)?;
        let ancestors: Vec<Node> = std::iter::successors(node.parent(), Node::parent)
            .take(MAX_ANCESTORS)
            .collect();

        let is_comment = node.kind().contains("comment");
        if !is_comment && ancestors.iter().any(|outer| self.is_import(*outer)) {
            return Some(UseKind::Import);
        }

        let is_name = node.kind().ends_with("identifier")
            || ["constant", "simple_symbol", "preproc_arg"].contains(&node.kind());
        let defines_it = |outer: &Node| {
            self.defined_by(*outer)
                .is_some_and(|(name, _)| name == node)
        };
        if !is_name || ancestors.iter().any(defines_it) {
            return None;
        }

        // The arguments of a Rust macro are only tokens, so a bracket after the name counts too.
        let is_before_bracket = self.text.as_bytes().get(node.end_byte()) == Some(&b'(');
        if is_before_bracket || ancestors.iter().any(|outer| is_call_of(*outer, node)) {
            Some(UseKind::Call)
        } else {
            Some(UseKind::Mention)
        }
    }

    fn is_import(&self, node: Node) -> bool {
        if list_contains(self.grammar.imports, node.kind()) {
            return true;
        }
        if node.kind() == "export_statement" {
            return node.child_by_field_name("source").is_some();
        }
        node.kind().starts_with("call")
            && first_field(node, &["function", "method"]).is_some_and(|callee| {
                ["require", "require_relative", "import"].contains(&self.text_of(callee))
            })
    }
}

fn is_call_of(node: Node, name: Node) -> bool {
    CALL_KINDS.iter().any(|kind| node.kind().contains(kind))
        && first_field(node, &CALLEE_FIELDS)
            .is_some_and(|callee| callee.end_byte() == name.end_byte())
}
