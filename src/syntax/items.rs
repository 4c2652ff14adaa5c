//! Finds definitions without a grammar, by the words that declare them in most languages and by
//! indentation.
//!
//! This works for any language, and is fast enough for a whole repository. An ambiguous line counts
//! as a definition, because missing one costs the callers more.

use std::ops::Range;

use super::declaration::{ItemKind, declaration};
use super::language_group::LanguageGroup;
use super::mask::{STRING_FILLER, indent_of, is_name_character, names_in, open_brackets};

/// These close a block in languages without braces.
const CLOSING_WORDS: [&str; 5] = ["end", "endef", "fi", "done", "esac"];
/// These continue a block although they are not indented.
const CONTINUING_WORDS: [&str; 5] = ["where", "begin", "rescue", "ensure", "as"];

/// A definition. Its lines are counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub name: String,
    /// The type that the item belongs to.
    pub owner: Option<String>,
    pub kind: ItemKind,
    /// The item's lines, including the decorators and attributes before it.
    pub lines: Range<usize>,
    pub declaration_line: usize,
}

impl Item {
    fn value(name: &str, lines: Range<usize>, declaration_line: usize) -> Self {
        Self {
            name: name.into(),
            owner: None,
            kind: ItemKind::Value,
            lines,
            declaration_line,
        }
    }
}

/// The definitions in the masked `code`, outer ones first. What is inside a function is left out.
pub fn guess_items(group: &LanguageGroup, code: &str) -> Vec<Item> {
    let lines: Vec<&str> = code.lines().collect();
    let mut items = Vec::new();
    // The types around the current line, each with the index of its last line.
    let mut owners: Vec<(usize, &str)> = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        owners.retain(|(last, _)| *last >= at);
        let line = lines[at];
        if *group == LanguageGroup::Go && ["const (", "var (", "type ("].contains(&line.trim_end())
        {
            let last = block_end(group, &lines, at);
            items.extend(go_list_members(&lines, at..last + 1));
            at = last + 1;
            continue;
        }

        for name in listed_names(group, &lines, at) {
            items.push(Item::value(name, at..block_end(group, &lines, at) + 1, at));
        }
        if *group == LanguageGroup::Rust
            && let Some(name) = implemented_type(line)
        {
            owners.push((block_end(group, &lines, at), name));
        }
        let Some(declared) = declaration(group, line) else {
            at += 1;
            continue;
        };

        let last = block_end(group, &lines, at);
        let enclosing_type = owners.last().map(|(_, name)| *name);
        items.push(Item {
            name: declared.name.into(),
            owner: declared.owner.or(enclosing_type).map(str::to_owned),
            kind: declared.kind,
            lines: first_attribute(&lines, at)..last + 1,
            declaration_line: at,
        });
        if declared.kind == ItemKind::Type {
            owners.push((last, declared.name));
        }

        let has_members = match declared.kind {
            ItemKind::Function => false,
            ItemKind::Type => true,
            // In most languages, what looks like a value may be an object with methods.
            ItemKind::Value => !matches!(
                group,
                LanguageGroup::Python | LanguageGroup::Rust | LanguageGroup::Go
            ),
        };
        at = if has_members { at + 1 } else { last + 1 };
    }
    items
}

/// Returns the members of a Go `const ( … )`, `var ( … )` or `type ( … )` list.
fn go_list_members(lines: &[&str], list: Range<usize>) -> Vec<Item> {
    // With `iota`, the value of a constant depends on its place in the list.
    let has_iota = lines[list.clone()].iter().any(|line| line.contains("iota"));

    let mut items = Vec::new();
    for at in list.clone() {
        if indent_of(lines[at]) != "\t" {
            continue;
        }
        let item_lines = if has_iota {
            list.clone()
        } else {
            at..block_end(&LanguageGroup::Go, lines, at) + 1
        };
        let left_side = lines[at].split('=').next().unwrap_or_default();
        for name in left_side
            .split(',')
            .filter_map(|part| names_in(part).next())
        {
            items.push(Item::value(name, item_lines.clone(), at));
        }
    }
    items
}

/// The names that a statement defines together: `low, high = 1, 2`, or the members of an `enum` in
/// C. The name of a `typedef` that ends a block is one too.
fn listed_names<'a>(group: &LanguageGroup, lines: &[&'a str], at: usize) -> Vec<&'a str> {
    let line = lines[at];
    if *group == LanguageGroup::C {
        let is_enum = line.starts_with("enum") || line.starts_with("typedef enum");
        if is_enum && !line.contains('(') {
            let block = &lines[at..=block_end(group, lines, at)];
            let words = block.iter().flat_map(|line| names_in(line));
            return words
                .filter(|word| !["enum", "typedef"].contains(word))
                .collect();
        }
        if line.starts_with("typedef ") {
            let last_line = lines[block_end(group, lines, at)];
            return Vec::from_iter(names_in(last_line).next_back());
        }
    }

    let Some((left_side, _)) = line.split_once(" = ") else {
        return Vec::new();
    };
    let is_list = left_side.contains(',') && !left_side.contains(['(', ':', '<']);
    if !is_list || !indent_of(line).is_empty() {
        return Vec::new();
    }
    left_side
        .split(',')
        .filter_map(|part| names_in(part).next_back())
        .collect()
}

/// The type in Rust's `impl<T> Trait for a::Type<T> {`.
fn implemented_type(line: &str) -> Option<&str> {
    let rest = line
        .trim_start()
        .trim_start_matches("unsafe ")
        .strip_prefix("impl")?;
    if !rest.starts_with([' ', '<']) {
        return None;
    }

    let from_type = if let Some((_, after_for)) = rest.rsplit_once(" for ") {
        after_for
    } else if rest.starts_with('<')
        && let Some((_, after_generics)) = rest.split_once("> ")
    {
        after_generics
    } else {
        rest
    };
    let path = from_type.split(" where").next()?.split(['<', '{']).next()?;
    names_in(path).next_back()
}

/// Where the decorators or attributes of a definition start. Each may take several lines.
fn first_attribute(lines: &[&str], declaration_line: usize) -> usize {
    let indent = indent_of(lines[declaration_line]).len();
    let mut first = declaration_line;
    for (at, line) in lines[..declaration_line].iter().enumerate().rev() {
        let line_indent = indent_of(line).len();
        let is_continuation =
            line_indent > indent || line.trim_start().starts_with([')', ']', '}']);
        if line_indent == indent && is_attribute(line) {
            first = at;
        } else if !is_continuation && !line.trim().is_empty() {
            break;
        }
    }
    first
}

fn is_attribute(line: &str) -> bool {
    let line = line.trim();
    line.starts_with('@')
        || line.starts_with("#[")
        || (line.starts_with('[') && line.ends_with(']'))
}

/// The index of the last line of the block that starts at `first`.
pub fn block_end(group: &LanguageGroup, lines: &[&str], first: usize) -> usize {
    let indent = indent_of(lines[first]).len();
    let mut depth = open_brackets(lines[first]);
    let mut last = first;
    for (at, line) in lines.iter().enumerate().skip(first + 1) {
        let code = line.trim();
        if code.is_empty() {
            continue;
        }

        let line_indent = indent_of(line).len();
        if line_indent <= indent {
            let word = code
                .split(|c| !is_name_character(c))
                .next()
                .unwrap_or_default()
                .to_lowercase();
            if depth <= 0 && CLOSING_WORDS.contains(&word.as_str()) {
                return if line_indent == indent { at } else { last };
            }

            // A bracket that was miscounted must not swallow the definitions that follow.
            let is_in_brackets = depth > 0
                && declaration(group, line).is_none_or(|declared| declared.kind == ItemKind::Value);
            let is_continuation = code.starts_with([STRING_FILLER, '{'])
                || lines[last].trim_end().ends_with('\\')
                || CONTINUING_WORDS.contains(&word.as_str());
            if !is_in_brackets && !is_continuation {
                break;
            }
        }
        depth += open_brackets(line);
        last = at;
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::mask;

    fn guessed(path: &str, text: &str) -> String {
        let group = LanguageGroup::of(path);
        let written = |item: Item| {
            let owner = item.owner.map(|owner| owner + ".").unwrap_or_default();
            format!(
                "{owner}{} {}-{}",
                item.name,
                item.lines.start + 1,
                item.lines.end
            )
        };
        guess_items(&group, &mask(&group, text))
            .into_iter()
            .map(written)
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn definitions_are_found_with_their_owners_and_their_lines() {
        for (path, text, expected) in [
            (
                "a.kt",
                "class Cart {\n  @Pure\n  fun total(): Int {\n    val x = 1\n  }\n}\n",
                "Cart 1-6, Cart.total 2-5",
            ),
            (
                "a.cs",
                "class Cart\n{\n  public int Total(int a)\n  {\n    Go(a);\n  }\n}",
                "Cart 1-7, Cart.Total 3-6",
            ),
            (
                "a.php",
                "<?php\nfunction clean($a) {\n  return $a;\n}\nconst MAX = 3;\n",
                "clean 2-4, MAX 5-5",
            ),
            (
                "a.lua",
                "function M.clean(a)\n  return a\nend\nlocal max = 3\n",
                "clean 1-3, max 4-4",
            ),
            (
                "a.sh",
                "DIR=/a\nclean() {\n  rm \"$DIR\"\n}\nclean\n",
                "DIR 1-1, clean 2-4",
            ),
            (
                "Makefile",
                "CC := gcc\nall: a\n\tX=1 $(CC) a\n",
                "CC 1-1, all 2-3",
            ),
            (
                "a.go",
                "func (c *Cart[T]) Total() {\n}\nconst (\n\tA = iota\n\tB\n)\n",
                "Cart.Total 1-2, A 3-6, B 3-6",
            ),
            (
                "a.c",
                "struct cart *open_cart(void)\n{\nout:\n  return 0;\n}\n#define MAX 3\n",
                "open_cart 1-5, MAX 6-6",
            ),
            (
                "a.py",
                "def f():\n    a = '''\ndef g():\n'''\n    return a\nB: int = 2\n",
                "f 1-5, B 6-6",
            ),
            (
                "a.rs",
                "impl<T> Eq for a::Cart<T> {\n    pub(crate) fn eq() {}\n}\n",
                "Cart.eq 2-2",
            ),
            (
                "a.py",
                "@cache(\n    3,\n)\ndef f():\n    pass\n\n@pure\ndef g(): pass\n",
                "f 1-5, g 7-8",
            ),
            ("a.py", "low, high = 1, 2\n", "low 1-1, high 1-1, high 1-1"),
            (
                "a.h",
                "enum {\n  RED,\n};\ntypedef struct {\n  int *(a);\n} cart;",
                "RED 1-3, cart 4-6",
            ),
            (
                "a.rs",
                "const A: &str = r#\"\nfn f() { \" }\n\"#;\nfn g() {}\n",
                "A 1-3, g 4-4",
            ),
            (
                "a.js",
                "class A {\n  get(key) {\n    run(key);\n  }\n}\nrun(1);\n",
                "A 1-5, A.get 2-4",
            ),
        ] {
            assert_eq!(guessed(path, text), expected, "{path}");
        }
    }
}
