//! Finds the functions, types and values that a parsed file defines.

use std::ops::RangeInclusive;

use tree_sitter::Node;

use super::{SyntaxTree, first_field, lines_of};
use crate::syntax::grammar::list_contains;

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    /// The type that the definition belongs to.
    pub owner: Option<String>,
    pub lines: RangeInclusive<u32>,
    pub is_function: bool,
}

impl<'a> SyntaxTree<'a> {
    /// The file's definitions, outer ones first. What is inside a function is left out.
    pub fn definitions(&self) -> Vec<Definition> {
        let mut definitions = Vec::new();
        // The definitions around the current node, each with the byte at which it ends.
        let mut owners: Vec<(usize, &str)> = Vec::new();
        self.walk(|node| {
            let Some((name, is_function)) = self.defined_by(node) else {
                return (node.is_named() && !is_closure(node)) || is_module_wrapper(node);
            };

            owners.retain(|(end, _)| *end > node.start_byte());
            let enclosing = owners.last().map(|(_, name)| *name);
            let owner = self.receiver(node).or(enclosing).map(str::to_owned);
            let name = self.text_of(name);
            owners.push((node.end_byte(), name));

            // An `impl` only says which type its functions belong to.
            if node.kind() != "impl_item" {
                definitions.push(Definition {
                    name: name.into(),
                    owner,
                    lines: lines_of(node),
                    is_function,
                });
            }
            !is_function
        });
        definitions
    }

    /// Returns the lines of the outermost function, named or not, that contains `line`. If that
    /// function is longer than `max_lines`, a function nested in it is preferred.
    pub fn function_at(&self, line: u32, max_lines: u32) -> Option<RangeInclusive<u32>> {
        let mut found: Option<RangeInclusive<u32>> = None;
        self.walk(|node| {
            if !lines_of(node).contains(&line) {
                return false;
            }
            let is_function =
                list_contains(self.grammar.functions, node.kind()) || is_closure(node);
            if is_function
                && found
                    .as_ref()
                    .is_none_or(|outer| outer.end() - outer.start() > max_lines)
            {
                found = Some(lines_of(node));
            }
            true
        });
        found
    }

    /// The name that `node` defines, and whether it is a function.
    pub(super) fn defined_by<'t>(&self, node: Node<'t>) -> Option<(Node<'t>, bool)> {
        if !node.is_named() {
            return None;
        }
        let kind = node.kind();
        let is_function = list_contains(self.grammar.functions, kind);
        if !is_function && !list_contains(self.grammar.declarations, kind) {
            return None;
        }

        let field = |name| node.child_by_field_name(name);
        let holds_closure = first_field(node, &["value", "right"]).is_some_and(is_closure);
        let is_definition = match kind {
            "pair" | "assignment_expression" | "field_definition" | "public_field_definition" => {
                holds_closure
            }
            "field_declaration" => field("declarator")
                .is_some_and(|declarator| declarator.kind() == "function_declarator"),
            "assignment" => field("left").is_some_and(|left| left.child_count() == 0),
            _ => !kind.ends_with("_specifier") || field("body").is_some(),
        };
        if !is_definition {
            return None;
        }

        let name = first_field(
            node,
            &["name", "declarator", "key", "left", "property", "type"],
        )?;
        Some((innermost_name(name)?, is_function || holds_closure))
    }

    /// Returns the owning type if the function's signature names it, as in Go and C++.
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
}

/// The last word of `a::b`, `*b`, `b(int)` or `b<T>`.
fn innermost_name(mut node: Node) -> Option<Node> {
    while node.child_count() > 0 {
        node = match first_field(node, &["declarator", "name", "property", "type"]) {
            Some(inner) => inner,
            None if node.kind().ends_with("pattern") => return None,
            None => node.named_child(0)?,
        };
    }
    let is_name = node.kind().ends_with("identifier") || node.kind() == "constant";
    if is_name { Some(node) } else { None }
}

fn is_closure(node: Node) -> bool {
    node.is_named()
        && matches!(
            node.kind(),
            "arrow_function" | "function_expression" | "func_literal" | "do_block"
        )
}

/// Whether `node` is a function at the top of a script that holds the whole module.
fn is_module_wrapper(node: Node) -> bool {
    is_closure(node)
        && node
            .parent()
            .is_some_and(|outer| outer.kind() == "parenthesized_expression")
}
