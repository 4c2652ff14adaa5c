//! Guesses whether one line of masked code declares something, in any language.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::language_group::LanguageGroup;
use super::mask::{STRING_FILLER, is_name_character, names_in, open_brackets};

/// Only this many bytes of a line are looked at.
const MAX_DECLARATION_LENGTH: usize = 300;
/// A keyword such as `fn` or `class` only counts within this many words of the line's start.
const MAX_KEYWORD_POSITION: usize = 5;
/// The symbols that a declaration can start with, as in `_total`, `$total`, `#define`, `*items()`,
/// `~Cart()` and `@mixin`.
const LEADING_SYMBOLS: &str = "_$#*~@";
/// A line that starts with `@` and has at most this many words, like `@app.route(`, is only a
/// decorator. With more, like `@Override public void run(`, a declaration follows the decorator.
const MAX_DECORATOR_WORDS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Function,
    Type,
    Value,
}

pub struct Declaration<'a> {
    pub name: &'a str,
    /// The type that the item belongs to, if the line names it, as in `Cart::total(`.
    pub owner: Option<&'a str>,
    pub kind: ItemKind,
}

impl<'a> Declaration<'a> {
    fn new(name: &'a str, kind: ItemKind) -> Self {
        Self {
            name,
            owner: None,
            kind,
        }
    }
}

/// Returns what `line` declares, if anything. The tests below list sample inputs and results.
pub fn declaration<'a>(group: &LanguageGroup, line: &'a str) -> Option<Declaration<'a>> {
    let is_indented = line.starts_with([' ', '\t']);
    let mut code = line[..line.floor_char_boundary(MAX_DECLARATION_LENGTH)].trim();
    if let Some(method) = code.strip_prefix("func (") {
        return go_method(method);
    }
    // Skip Rust's `pub(crate)`, whose parenthesis would look like a call.
    if let Some(rest) = code.strip_prefix("pub(") {
        let (_, after_visibility) = rest.split_once(')')?;
        code = after_visibility.trim_start();
    }
    // Skip Scala's `case`, which would look like the start of a statement.
    if code.starts_with("case class ") || code.starts_with("case object ") {
        code = &code["case ".len()..];
    }

    let is_recipe = *group == LanguageGroup::Make && is_indented;
    if is_recipe || !code.starts_with(|c: char| c.is_alphabetic() || LEADING_SYMBOLS.contains(c)) {
        return None;
    }

    let split = code
        .find(['(', '=', '{', ';', STRING_FILLER])
        .unwrap_or(code.len());
    let (head, tail) = code.split_at(split);
    let words: Vec<&str> = names_in(head).collect();
    let is_decorator =
        head.starts_with('@') && words.len() <= MAX_DECORATOR_WORDS && !head.starts_with("@mixin");
    if is_statement(words.first()?) || is_decorator {
        return None;
    }

    let line = Line {
        group,
        is_indented,
        head,
        tail,
        words,
    };
    line.by_keyword().or_else(|| line.by_shape())
}

/// Parses a Go method from the text after `func (`, such as `c *Cart) Total() int {`.
fn go_method(method: &str) -> Option<Declaration<'_>> {
    let (receiver, rest) = method.split_once(')')?;
    let owner = names_in(receiver.split('[').next()?).next_back();
    Some(Declaration {
        name: names_in(rest).next()?,
        owner,
        kind: ItemKind::Function,
    })
}

/// A line, split before its first `(`, `=`, `{`, `;` or string. For `let total = 1;`, the head is
/// `let total ` and the tail is `= 1;`.
struct Line<'a, 'g> {
    group: &'g LanguageGroup,
    is_indented: bool,
    head: &'a str,
    tail: &'a str,
    /// The words of `head`. There is at least one.
    words: Vec<&'a str>,
}

impl<'a> Line<'a, '_> {
    /// Finds a declaration that has a keyword, such as `fn total(` or `class Cart:`.
    fn by_keyword(&self) -> Option<Declaration<'a>> {
        for (index, word) in self.words.iter().enumerate().take(MAX_KEYWORD_POSITION) {
            let Some(kind) = kind_after(word) else {
                continue;
            };
            // Each word is a slice of `head`.
            let word_start = word.as_ptr() as usize - self.head.as_ptr() as usize;
            let Some(name) = name_after_keyword(&self.head[word_start + word.len()..]) else {
                continue;
            };

            // In C, `struct cart *open_cart(` and `struct cart empty =` only use the type.
            let only_uses_type = *self.group == LanguageGroup::C
                && kind == ItemKind::Type
                && index + 2 < self.words.len()
                && !self.head.contains(':');
            if !only_uses_type && kind_after(name).is_none() {
                return Some(Declaration::new(name, kind));
            }
        }
        None
    }

    /// Finds a declaration that has no keyword, by its punctuation.
    fn by_shape(&self) -> Option<Declaration<'a>> {
        if *self.group == LanguageGroup::Make {
            return self.make_target_or_variable();
        }

        // Drop a type annotation: `total: int` becomes `total`.
        let untyped = self
            .head
            .split_once(": ")
            .map_or(self.head, |(before, _)| before);
        let name = names_in(untyped.split('[').next()?).next_back()?;
        // `total = 1`
        if self.tail.starts_with('=') && !self.tail.starts_with("==") {
            return self.assignment(untyped, name);
        }
        // `var total int`
        if *self.group == LanguageGroup::Go && self.words[0] == "var" {
            return Some(Declaration::new(self.words.get(1)?, ItemKind::Value));
        }
        // These languages declare everything else with a keyword.
        if matches!(
            self.group,
            LanguageGroup::Python | LanguageGroup::Rust | LanguageGroup::Go | LanguageGroup::Ruby
        ) {
            return None;
        }

        let has_type_annotation = untyped.len() < self.head.len();
        if !self.tail.starts_with('(') {
            // `int total;`
            self.field(name)
        } else if has_type_annotation {
            // `total: (a) => {`
            self.function_property(name)
        } else {
            // `int total(int a) {`
            self.function()
        }
    }

    /// Parses a Makefile line such as `build: main.o` or `export CC = gcc`.
    fn make_target_or_variable(&self) -> Option<Declaration<'a>> {
        if !self.head.contains(':') && !self.tail.starts_with('=') {
            return None;
        }
        let name = self
            .words
            .iter()
            .find(|word| !["export", "override"].contains(word))?;
        Some(Declaration::new(name, ItemKind::Value))
    }

    /// Parses an assignment. `target` is its head-hand side, without any type annotation.
    fn assignment(&self, target: &'a str, name: &'a str) -> Option<Declaration<'a>> {
        // `total = (a) => a` or `total = lambda a: a`
        if ["=>", "function", "lambda"]
            .iter()
            .any(|sign| self.tail.contains(sign))
        {
            return Some(Declaration::new(name, ItemKind::Function));
        }
        // An indented `self.total = 1` or `cart->total = 1` only updates a field.
        let is_member = target.contains('.') || target.contains("->");
        if is_member && self.is_indented {
            return None;
        }

        let name = if *self.group == LanguageGroup::Go {
            // `var total int = 1`
            *self.words.get(1)?
        } else if target.contains("[]") {
            // `int[] totals = …`
            names_in(target).next_back()?
        } else {
            name
        };
        Some(Declaration::new(name, ItemKind::Value))
    }

    /// Parses a field or property that follows its type: `int total;` or `int Total { get; }`.
    fn field(&self, name: &'a str) -> Option<Declaration<'a>> {
        let is_field = self.words.len() > 1
            && self.tail.starts_with([';', '{'])
            && *self.group != LanguageGroup::Javascript;
        let is_anonymous_type = *self.group == LanguageGroup::C && kind_after(name).is_some();
        if !is_field || is_anonymous_type {
            return None;
        }
        Some(Declaration::new(name, ItemKind::Value))
    }

    /// A property that holds a function: `total: (a) => {`.
    fn function_property(&self, name: &'a str) -> Option<Declaration<'a>> {
        if !self.head.contains("function") && !self.tail.contains("=>") {
            return None;
        }
        Some(Declaration::new(name, ItemKind::Function))
    }

    /// Parses a function without a keyword, as in C, Java and shells. The difficulty is telling it
    /// from a call.
    fn function(&self) -> Option<Declaration<'a>> {
        // Drop type parameters: `total<T>` becomes `total`.
        let generic = self
            .head
            .trim_end()
            .strip_suffix('>')
            .and_then(|rest| rest.rsplit_once('<'));
        let head = generic.map_or(self.head, |(before, _)| before);
        let name = names_in(head).next_back()?;
        let before = &head[..head.rfind(name)?];

        let is_method_call = before.ends_with('.') || before.ends_with("->");
        let is_anonymous = ["function", "async"].contains(&name);
        if is_method_call || is_anonymous {
            return None;
        }

        let has_return_type = !before.trim().is_empty();
        // A call that takes a function, as `describe("a", () => {` does, leaves its own bracket
        // open.
        let opens_body = self.tail.ends_with(['{', '}'])
            && open_brackets(self.tail) <= 1
            && !self.tail.contains("=>");
        let may_continue = match self.group {
            // `total(`, with its parameters on the following lines.
            LanguageGroup::Javascript => self.tail.ends_with('('),
            // An unindented `total(int a)`, with its return type on the line above.
            LanguageGroup::C => !self.is_indented,
            _ => false,
        };
        if !has_return_type && !opens_body && !may_continue {
            return None;
        }

        let owner = before
            .strip_suffix("::")
            .and_then(|scope| names_in(scope).next_back());
        Some(Declaration {
            name,
            owner,
            kind: ItemKind::Function,
        })
    }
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

/// The kind of item that `keyword` declares.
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

/// Whether a line that starts with `word` is a statement, which declares nothing.
fn is_statement(word: &str) -> bool {
    const WORDS: &str = "if else elif elsif elseif unless switch match case when while until for \
        foreach try catch with defer return await throw raise new yield assert echo import from \
        use using package namespace impl";
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| WORDS.split(' ').collect());
    SET.contains(word)
}

#[cfg(test)]
mod tests {
    use super::ItemKind::{Function, Type, Value};
    use super::LanguageGroup::{C, Go, Javascript, Jvm, Make, Python, Rust};
    use super::declaration;

    #[test]
    fn finds_the_name_and_kind_that_a_line_declares() {
        let cases = [
            (Rust, "pub(crate) fn total() {", Some(("total", Function))),
            (Python, "class Cart:", Some(("Cart", Type))),
            (Python, "total: int = 1", Some(("total", Value))),
            (Python, "    self.total = 1", None),
            (Python, "@app.route(path)", None),
            (Go, "func (c *Cart) Total() {", Some(("Total", Function))),
            (Javascript, "total: (a) => {", Some(("total", Function))),
            (Javascript, "if (total) {", None),
            (Jvm, "    int total;", Some(("total", Value))),
            (C, "int total(int a) {", Some(("total", Function))),
            (C, "    total(a);", None),
            (Make, "build: main.o", Some(("build", Value))),
        ];
        for (group, line, expected) in cases {
            let found = declaration(&group, line).map(|item| (item.name, item.kind));
            assert_eq!(found, expected, "{line}");
        }
    }
}
