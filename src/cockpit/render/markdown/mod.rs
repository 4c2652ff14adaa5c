//! Markdown from reviewers and forges, as styled rows of text.
//!
//! The result is only text: a link shows its address, and a control character shows its name.
//! Pages are written again for every frame, so the rows of recent texts are cached. They hold no
//! colours, and so outlive a change of theme.
//!
//! - `blocks` lays out paragraphs, lists, quotes and code, and `table` lays out tables.
//! - `inline` reads emphasis and links, and `literal` tells them from code without backticks.
//! - `code_colours` highlights code blocks in the background, and `code` shows whole files.
//! - `styled` is the text that they all build.

mod blocks;
mod code;
pub mod code_colours;
mod inline;
mod literal;
mod styled;
mod table;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use ratatui::text::{Line, Span};

pub use code::code_rows;

use self::blocks::Document;
use super::TextBuilder;
use crate::cockpit::theme::{Role, Theme};

/// The cache starts afresh when it holds this many texts.
const MAX_CACHED_TEXTS: usize = 4096;
const MIN_WIDTH: usize = 8;

thread_local! {
    static CACHE: RefCell<HashMap<u64, Rc<Document>>> = RefCell::default();
}

/// How a text is read.
#[derive(Clone, Copy, Hash)]
enum Form<'a> {
    Blocks,
    /// The text follows a label, which is not Markdown.
    Labelled(&'a str),
    /// The text is one sentence, so a `#` or `-` at its start is only a character.
    Sentence,
}

/// The rows of `text` at `width` columns. Plain words have the style of `role`.
pub fn lines(theme: &Theme, text: &str, width: usize, role: Role) -> Vec<Line<'static>> {
    render(theme, text, Form::Blocks, width, role)
}

/// Like [`lines`], after `label`. The label has a row of its own unless a paragraph comes first.
pub fn labelled(
    theme: &Theme,
    label: &str,
    text: &str,
    width: usize,
    role: Role,
) -> Vec<Line<'static>> {
    render(theme, text, Form::Labelled(label), width, role)
}

/// The rows of one sentence, such as a claim. It has emphasis, code and links, but no blocks.
pub fn sentence(theme: &Theme, text: &str, width: usize, role: Role) -> Vec<Line<'static>> {
    render(theme, text, Form::Sentence, width, role)
}

/// Like [`sentence`], on one row of any length.
pub fn one_line(theme: &Theme, text: &str, role: Role) -> Vec<Span<'static>> {
    let rows = sentence(theme, text, usize::MAX, role);
    rows.into_iter().flat_map(|row| row.spans).collect()
}

fn render(theme: &Theme, text: &str, form: Form, width: usize, role: Role) -> Vec<Line<'static>> {
    let document = cached_layout(text, form, width.max(MIN_WIDTH));
    let rows = document.rows.iter();
    rows.map(|row| row.to_line(theme, role)).collect()
}

fn cached_layout(text: &str, form: Form, width: usize) -> Rc<Document> {
    let mut hasher = DefaultHasher::new();
    (text, form, width).hash(&mut hasher);
    let key = hasher.finish();

    CACHE.with_borrow_mut(|cache| {
        if let Some(document) = cache.get(&key)
            && !document.has_new_colours()
        {
            return Rc::clone(document);
        }
        if cache.len() >= MAX_CACHED_TEXTS {
            cache.clear();
        }
        let document = Rc::new(match form {
            Form::Blocks => blocks::lay_out(text, None, width),
            Form::Labelled(label) => blocks::lay_out(text, Some(label), width),
            Form::Sentence => blocks::lay_out_sentence(text, width),
        });
        cache.insert(key, Rc::clone(&document));
        document
    })
}

impl TextBuilder<'_> {
    /// Adds `text` as Markdown, `indent` columns from the left.
    pub fn markdown(&mut self, indent: usize, text: &str, role: Role) {
        self.markdown_item(Span::raw(" ".repeat(indent)), text, Form::Blocks, role);
    }

    /// Adds `text` as Markdown after `label`, as [`labelled`] does.
    pub fn labelled_markdown(&mut self, indent: usize, label: &str, text: &str, role: Role) {
        let margin = Span::raw(" ".repeat(indent));
        self.markdown_item(margin, text, Form::Labelled(label), role);
    }

    /// Adds one sentence of Markdown after `prefix`. Its later rows line up with the first.
    pub fn sentence(&mut self, prefix: Span<'static>, text: &str, role: Role) {
        self.markdown_item(prefix, text, Form::Sentence, role);
    }

    /// Adds one sentence of Markdown in bold.
    pub fn bold_sentence(&mut self, text: &str) {
        for mut row in sentence(self.theme, text, self.width, Role::Text) {
            for span in &mut row.spans {
                span.style = span.style.bold();
            }
            self.lines.push(row);
        }
    }

    fn markdown_item(&mut self, mut prefix: Span<'static>, text: &str, form: Form, role: Role) {
        let indent = super::text::width(&prefix.content);
        for mut row in render(
            self.theme,
            text,
            form,
            self.width.saturating_sub(indent),
            role,
        ) {
            if indent > 0 && !row.spans.is_empty() {
                let margin = Span::raw(" ".repeat(indent));
                row.spans.insert(0, std::mem::replace(&mut prefix, margin));
            }
            self.lines.push(row);
        }
    }
}
