//! Finds the function that a line is in, with a grammar where there is one, and otherwise by
//! indentation.

use std::ops::RangeInclusive;

use super::names::declared_name;
use crate::change::FileText;
use crate::syntax::SyntaxTree;

pub struct Function {
    pub name: Option<String>,
    pub lines: RangeInclusive<u32>,
}

impl Function {
    /// Its code, given the `text` of its file.
    pub fn code(&self, text: &FileText) -> String {
        let numbers = *self.lines.start()..*self.lines.end() + 1;
        let lines: Vec<&str> = text.lines(&numbers).collect();
        lines.join("\n")
    }
}

/// The function that holds `line`, with its decorators.
pub fn function_at(text: &FileText, tree: Option<&SyntaxTree>, line: u32) -> Option<Function> {
    let is_decorator = |number: u32| {
        let line = text.line(number).unwrap_or_default().trim_start();
        line.starts_with('@') || line.starts_with("#[")
    };
    let mut inside = line;
    while is_decorator(inside) {
        inside += 1;
    }
    let function = match tree {
        Some(tree) => function_by_grammar(tree, inside)?,
        None => function_by_indentation(text, inside)?,
    };
    let mut first = *function.lines.start();
    while first > 1 && is_decorator(first - 1) {
        first -= 1;
    }
    Some(Function {
        lines: first..=*function.lines.end(),
        ..function
    })
}

fn function_by_grammar(tree: &SyntaxTree, line: u32) -> Option<Function> {
    let lines = tree.function_at(line, u32::MAX)?;
    let mut definitions = tree.definitions().into_iter();
    let named =
        definitions.find(|definition| definition.is_function && definition.lines.contains(&line));
    // A constructor is called by the name of its class.
    let name = named.map(|definition| match definition.name.as_str() {
        "__init__" | "constructor" | "initialize" => definition.owner.unwrap_or(definition.name),
        _ => definition.name,
    });
    Some(Function { name, lines })
}

/// Without a grammar, a function begins at the outermost less indented line that has a name before
/// a parenthesis.
fn function_by_indentation(text: &FileText, line: u32) -> Option<Function> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    // The indentation of a blank line, a lone `{` or the `)` of a signature means nothing.
    let is_filler =
        |line: &str| matches!(line.trim(), "" | "{") || line.trim_start().starts_with(')');
    let mut head = None;
    let mut depth = usize::MAX;
    for number in (1..=line).rev() {
        let candidate = text.line(number)?;
        if is_filler(candidate) || indent(candidate) >= depth {
            continue;
        }
        depth = indent(candidate);
        if let Some(name) = declared_name(candidate) {
            head = Some((number, depth, name));
        }
        if depth == 0 {
            break;
        }
    }
    let (first, head_indent, name) = head?;
    let mut last = first;
    while let Some(next) = text.line(last + 1)
        && (is_filler(next) || indent(next) > head_indent)
    {
        last += 1;
    }
    while last > first && text.line(last).is_some_and(is_filler) {
        last -= 1;
    }
    // A call that stands alone looks like the head of a function, but has no body.
    if last == first {
        return None;
    }
    Some(Function {
        name: Some(name.to_owned()),
        lines: first..=last,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(path: &str, source: &str, line: u32) -> Option<(String, RangeInclusive<u32>)> {
        let text = FileText::new(source.into());
        let function = function_at(&text, SyntaxTree::parse(path, source).as_ref(), line)?;
        Some((function.name.unwrap_or_default(), function.lines))
    }

    #[test]
    fn a_function_includes_its_decorators() {
        let source = "import os\n\n@login_required\ndef run(command):\n    os.system(command)\n";
        assert_eq!(found("a.py", source, 5), Some(("run".into(), 3..=5)));
        assert_eq!(found("a.py", source, 3), Some(("run".into(), 3..=5)));
        assert_eq!(found("a.py", source, 1), None);
    }

    #[test]
    fn a_function_is_found_by_indentation_where_there_is_no_grammar() {
        let source = concat!(
            "class Shop\n{\n    void Find(string code)\n    {\n",
            "        if (code != null)\n        {\n            Run(code);\n        }\n",
            "    }\n\n    void Other() {}\n}\n"
        );
        assert_eq!(found("Shop.cs", source, 7), Some(("Find".into(), 3..=8)));
        assert_eq!(found("Shop.cs", source, 1), None);
        assert_eq!(found("a.php", "<?php\nsystem($command);\n", 2), None);
    }
}
