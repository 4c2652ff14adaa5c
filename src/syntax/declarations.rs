//! Finds definitions without a grammar, by the words that declare them in most languages and by
//! indentation.
//!
//! That works for any language, and is fast enough for a whole repository. In doubt it takes a line
//! for a definition, since the callers lose more by missing one.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use super::Kin;
use super::mask::{STRING_FILLER, indent_of, is_name_character, names_in, open_brackets};

/// A definition is declared within this many bytes of its line.
const MAX_HEAD: usize = 300;

/// A definition. Its lines are counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub name: String,
    /// The type that it belongs to.
    pub owner: Option<String>,
    pub kind: ItemKind,
    /// With the decorators and attributes that stand before it.
    pub lines: Range<usize>,
    /// The line that declares it.
    pub head: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Function,
    Type,
    Value,
}

/// The definitions in the masked `code`, outer ones first. What is inside a function is left out.
pub fn guess_items(kin: &Kin, code: &str) -> Vec<Item> {
    let lines: Vec<&str> = code.lines().collect();
    let mut items = Vec::new();
    // The types around the present line, each with the index of its last line.
    let mut owners: Vec<(usize, &str)> = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        owners.retain(|(last, _)| *last >= at);
        let line = lines[at];
        if *kin == Kin::Go && ["const (", "var (", "type ("].contains(&line.trim_end()) {
            let last = block_end(kin, &lines, at);
            items.extend(go_group(&lines, at..last + 1));
            at = last + 1;
            continue;
        }
        for name in listed_names(kin, &lines, at) {
            let own_lines = at..block_end(kin, &lines, at) + 1;
            items.push(Item {
                name: name.into(),
                owner: None,
                kind: ItemKind::Value,
                lines: own_lines,
                head: at,
            });
        }
        if let Some(name) = implemented_type(kin, line) {
            owners.push((block_end(kin, &lines, at), name));
        }
        let Some(Declared { name, owner, kind }) = declared(kin, line) else {
            at += 1;
            continue;
        };
        let last = block_end(kin, &lines, at);
        let owner = owner
            .or(owners.last().map(|(_, name)| *name))
            .map(str::to_owned);
        items.push(Item {
            name: name.into(),
            owner,
            kind,
            lines: first_attribute(&lines, at)..last + 1,
            head: at,
        });
        if kind == ItemKind::Type {
            owners.push((last, name));
        }
        // In most languages, what looks like a value may be an object with methods.
        let is_plain_value =
            kind == ItemKind::Value && matches!(kin, Kin::Python | Kin::Rust | Kin::Go);
        let has_members = kind != ItemKind::Function && !is_plain_value;
        at = if has_members { at + 1 } else { last + 1 };
    }
    items
}

/// The members of Go's `const ( … )` and its like.
fn go_group(lines: &[&str], group: Range<usize>) -> Vec<Item> {
    // The value of a counted constant depends on its place in the list.
    let is_counted = lines[group.clone()]
        .iter()
        .any(|line| line.contains("iota"));
    let mut items = Vec::new();
    for head in group.clone().filter(|at| indent_of(lines[*at]) == "\t") {
        let own = if is_counted {
            group.clone()
        } else {
            head..block_end(&Kin::Go, lines, head) + 1
        };
        let names = lines[head].split('=').next().unwrap_or_default().split(',');
        for name in names.filter_map(|part| names_in(part).next()) {
            items.push(Item {
                name: name.into(),
                owner: None,
                kind: ItemKind::Value,
                lines: own.clone(),
                head,
            });
        }
    }
    items
}

/// The names that a statement defines together: `low, high = 1, 2`, or the members of an `enum` in
/// C. The name of a `typedef` that ends a block is one too.
fn listed_names<'a>(kin: &Kin, lines: &[&'a str], at: usize) -> Vec<&'a str> {
    let line = lines[at];
    let block = || &lines[at..=block_end(kin, lines, at)];
    if *kin == Kin::C
        && (line.starts_with("enum") || line.starts_with("typedef enum"))
        && !line.contains('(')
    {
        return block()
            .iter()
            .flat_map(|line| names_in(line))
            .filter(|it| !["enum", "typedef"].contains(it))
            .collect();
    }
    if *kin == Kin::C && line.starts_with("typedef ") {
        return block()
            .last()
            .and_then(|line| names_in(line).next_back())
            .into_iter()
            .collect();
    }
    match line.split_once(" = ") {
        Some((names, _))
            if indent_of(line).is_empty()
                && names.contains(',')
                && !names.contains(['(', ':', '<']) =>
        {
            names
                .split(',')
                .filter_map(|part| names_in(part).next_back())
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The type in Rust's `impl<T> Trait for a::Type<T> {`.
fn implemented_type<'a>(kin: &Kin, line: &'a str) -> Option<&'a str> {
    if *kin != Kin::Rust {
        return None;
    }
    let head = line
        .trim_start()
        .trim_start_matches("unsafe ")
        .strip_prefix("impl");
    let head = head.filter(|rest| rest.starts_with([' ', '<']))?;
    let after_generics = if head.starts_with('<') {
        head.split_once("> ").map(|(_, rest)| rest)
    } else {
        None
    };
    let own = head
        .rsplit_once(" for ")
        .map(|(_, own)| own)
        .or(after_generics)
        .unwrap_or(head);
    names_in(own.split(" where").next()?.split(['<', '{']).next()?).next_back()
}

/// Where the decorators or attributes of the definition on line `head` start. Each may take several
/// lines.
fn first_attribute(lines: &[&str], head: usize) -> usize {
    let indent = indent_of(lines[head]).len();
    let mut first = head;
    for (at, line) in lines[..head].iter().enumerate().rev() {
        let own = indent_of(line).len();
        let is_continuation = own > indent || line.trim_start().starts_with([')', ']', '}']);
        if own == indent && is_attribute(line) {
            first = at;
        } else if !is_continuation && !line.trim().is_empty() {
            break;
        }
    }
    first
}

fn is_attribute(line: &str) -> bool {
    let line = line.trim();
    line.starts_with('@') || line.starts_with("#[") || line.starts_with('[') && line.ends_with(']')
}

/// The index of the last line of the block that starts at `first`.
pub fn block_end(kin: &Kin, lines: &[&str], first: usize) -> usize {
    let indent = indent_of(lines[first]).len();
    let mut depth = open_brackets(lines[first]);
    let mut last = first;
    for (at, line) in lines.iter().enumerate().skip(first + 1) {
        let code = line.trim();
        if code.is_empty() {
            continue;
        }
        if indent_of(line).len() <= indent {
            let word = code
                .split(|c| !is_name_character(c))
                .next()
                .unwrap_or_default()
                .to_lowercase();
            if depth <= 0 && ["end", "endef", "fi", "done", "esac"].contains(&word.as_str()) {
                return if indent_of(line).len() == indent {
                    at
                } else {
                    last
                };
            }
            // A bracket that was miscounted must not swallow the definitions that follow.
            let is_in_brackets =
                depth > 0 && declared(kin, line).is_none_or(|it| it.kind == ItemKind::Value);
            let goes_on = code.starts_with([STRING_FILLER, '{'])
                || lines[last].trim_end().ends_with('\\')
                || ["where", "begin", "rescue", "ensure", "as"].contains(&word.as_str());
            if !is_in_brackets && !goes_on {
                break;
            }
        }
        depth += open_brackets(line);
        last = at;
    }
    last
}

struct Declared<'a> {
    name: &'a str,
    owner: Option<&'a str>,
    kind: ItemKind,
}

fn declared<'a>(kin: &Kin, line: &'a str) -> Option<Declared<'a>> {
    let found = |name, kind| {
        Some(Declared {
            name,
            owner: None,
            kind,
        })
    };
    let is_indented = line.starts_with([' ', '\t']);
    let mut code = line[..line.floor_char_boundary(MAX_HEAD)].trim();
    if let Some(method) = code.strip_prefix("func (") {
        let (receiver, rest) = method.split_once(')')?;
        let owner = names_in(receiver.split('[').next()?).next_back();
        return Some(Declared {
            name: names_in(rest).next()?,
            owner,
            kind: ItemKind::Function,
        });
    }
    if let Some(rest) = code.strip_prefix("pub(") {
        code = rest.split_once(')')?.1.trim_start();
    }
    if code.starts_with("case class ") || code.starts_with("case object ") {
        code = &code["case ".len()..];
    }
    if !code.starts_with(|c: char| c.is_alphabetic() || "_$#*~@".contains(c))
        || *kin == Kin::Make && is_indented
    {
        return None;
    }
    let (head, tail) = code.split_at(
        code.find(['(', '=', '{', ';', STRING_FILLER])
            .unwrap_or(code.len()),
    );
    let words: Vec<&str> = names_in(head).collect();
    if is_statement(words.first()?)
        || head.starts_with('@') && words.len() < 3 && !head.starts_with("@mixin")
    {
        return None;
    }
    for (at, word) in words.iter().enumerate().take(5) {
        let Some(kind) = kind_after(word) else {
            continue;
        };
        let after = &head[word.as_ptr() as usize - head.as_ptr() as usize + word.len()..];
        let Some(name) = name_after_keyword(after) else {
            continue;
        };
        // In C, `struct cart *open_cart(` and `struct cart empty =` only use the type.
        let only_uses =
            *kin == Kin::C && kind == ItemKind::Type && at + 2 < words.len() && !head.contains(':');
        if !only_uses && kind_after(name).is_none() {
            return found(name, kind);
        }
    }
    if *kin == Kin::Make {
        let name = words
            .iter()
            .find(|word| !["export", "override"].contains(word))?;
        return if head.contains(':') || tail.starts_with('=') {
            found(name, ItemKind::Value)
        } else {
            None
        };
    }
    let is_assigned = tail.starts_with('=') && !tail.starts_with("==");
    let typed = head.split_once(": ").map_or(head, |(before, _)| before);
    let name = names_in(typed.split('[').next()?).next_back()?;
    if is_assigned {
        let is_function = ["=>", "function", "lambda"]
            .iter()
            .any(|sign| tail.contains(sign));
        let is_member = typed.contains('.') || typed.contains("->");
        return match (is_function, is_member) {
            (true, _) => found(name, ItemKind::Function),
            (false, true) if is_indented => None,
            (false, _) if *kin == Kin::Go => found(words.get(1)?, ItemKind::Value),
            (false, _) if typed.contains("[]") => {
                found(names_in(typed).next_back()?, ItemKind::Value)
            }
            (false, _) => found(name, ItemKind::Value),
        };
    }
    if *kin == Kin::Go && words[0] == "var" {
        return found(words.get(1)?, ItemKind::Value);
    }
    if matches!(kin, Kin::Python | Kin::Rust | Kin::Go | Kin::Ruby) {
        return None;
    }
    if !tail.starts_with('(') {
        // A field or a property with its type before it.
        let is_field = words.len() > 1 && tail.starts_with([';', '{']) && *kin != Kin::Javascript;
        let is_field = is_field && !(*kin == Kin::C && kind_after(name).is_some());
        return if is_field {
            found(name, ItemKind::Value)
        } else {
            None
        };
    }
    if typed.len() < head.len() {
        // A property that holds a function: `total: (a) => {`.
        let is_function = head.contains("function") || tail.contains("=>");
        return if is_function {
            found(name, ItemKind::Function)
        } else {
            None
        };
    }
    let plain = head
        .trim_end()
        .strip_suffix('>')
        .and_then(|rest| rest.rsplit_once('<'))
        .map_or(head, |(it, _)| it);
    let name = names_in(plain).next_back()?;
    let before = &plain[..plain.rfind(name)?];
    let is_call = before.ends_with('.') || before.ends_with("->");
    let has_type = !before.trim().is_empty();
    // A call that takes a function, as `describe("a", () => {` does, leaves its own bracket open.
    let opens_body = code.ends_with(['{', '}']) && open_brackets(tail) <= 1 && !tail.contains("=>");
    let may_go_on =
        code.ends_with('(') && *kin == Kin::Javascript || !is_indented && *kin == Kin::C;
    let is_nameless = ["function", "async"].contains(&name);
    if is_call || is_nameless || !(has_type || opens_body || may_go_on) {
        return None;
    }
    let owner = before
        .strip_suffix("::")
        .and_then(|scope| names_in(scope).next_back());
    Some(Declared {
        name,
        owner,
        kind: ItemKind::Function,
    })
}

/// The name in ` total(`, ` self.total`, ` M:total` or ` <T> total`.
fn name_after_keyword(after: &str) -> Option<&str> {
    let mut rest = after
        .trim_start_matches(['!', '*'])
        .strip_prefix([' ', '\t'])?
        .trim_start();
    if rest.starts_with('<') {
        rest = rest.split_once("> ")?.1;
    }
    let path = rest
        .split(|c: char| !is_name_character(c) && !".:*$&".contains(c))
        .next()?;
    names_in(path).next_back()
}

fn kind_after(keyword: &str) -> Option<ItemKind> {
    match keyword {
        "fn" | "fun" | "func" | "function" | "def" | "defp" | "defmacro" | "sub" | "proc"
        | "procedure" | "macro" | "macro_rules" | "define" | "mixin" | "rpc" | "Function"
        | "Sub" | "FUNCTION" | "PROCEDURE" => Some(ItemKind::Function),
        "class" | "struct" | "interface" | "trait" | "enum" | "union" | "object" | "module"
        | "defmodule" | "record" | "protocol" | "type" | "typealias" | "message" | "TABLE"
        | "VIEW" => Some(ItemKind::Type),
        _ => None,
    }
}

fn is_statement(word: &str) -> bool {
    const WORDS: &str = "if else elif elsif elseif unless switch match case when while until for foreach try catch \
        with defer return await throw raise new yield assert echo import from use using package namespace impl";
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| WORDS.split(' ').collect());
    SET.contains(word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::mask;

    fn guessed(path: &str, text: &str) -> String {
        let kin = Kin::of(path);
        let written = |item: Item| {
            let owner = item.owner.map(|owner| owner + ".").unwrap_or_default();
            format!(
                "{owner}{} {}-{}",
                item.name,
                item.lines.start + 1,
                item.lines.end
            )
        };
        guess_items(&kin, &mask(&kin, text))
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
