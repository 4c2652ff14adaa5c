//! Collects the text of one paragraph, heading or table cell, with its emphasis, code and links.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};
use ratatui::style::Modifier;

use super::literal;
use super::styled::{Colour, Look, StyledText};
use crate::cockpit::theme::Role;

pub struct Inline<'a> {
    source: &'a str,
    pub text: StyledText,
    pub look: Look,
    /// Whether the text is a cell, in which a `|` can only be written after a backslash.
    pub is_in_table: bool,
    /// Whether HTML comments are shown. In a claim, they are what the claim is about.
    pub shows_comments: bool,
    /// The addresses of the links so far.
    pub addresses: Vec<String>,
    /// The emphasis and links that are open, outermost first.
    open: Vec<Open<'a>>,
    /// The bytes of `source` before this have been shown.
    shown_until: usize,
}

struct Open<'a> {
    outer_look: Look,
    ending: Ending<'a>,
}

/// What to write when an element ends.
enum Ending<'a> {
    Nothing,
    Delimiter(&'a str),
    /// A link's address, and where its words start in the text.
    Address(String, usize),
}

impl<'a> Inline<'a> {
    pub fn new(source: &'a str) -> Self {
        Self {
            source,
            text: StyledText::default(),
            look: Look::default(),
            is_in_table: false,
            shows_comments: false,
            addresses: Vec::new(),
            open: Vec::new(),
            shown_until: 0,
        }
    }

    pub fn take(&mut self) -> StyledText {
        self.look = Look::default();
        std::mem::take(&mut self.text)
    }

    pub fn push(&mut self, text: &str) {
        self.text.push(text, self.look);
    }

    /// Adds `event`, which comes from `bytes` of the source.
    pub fn add(&mut self, event: Event, bytes: Range<usize>) {
        if bytes.end <= self.shown_until {
            return;
        }
        match event {
            Event::Text(text) => self.add_words(&text, bytes),
            Event::Code(code) => self
                .text
                .push(&code, self.look.coloured(Colour::InlineCode)),
            // Most of what looks like a tag is a type, as in `Vec<String>`.
            Event::InlineHtml(html) if self.shows_comments || !html.starts_with("<!--") => {
                self.push(&html);
            }
            // Words are missing from the middle of a text, so the gap shows.
            Event::InlineHtml(_) => self.text.push("[…]", Look::of(Role::Dim)),
            Event::HardBreak if self.source[bytes.clone()].starts_with('\\') => self.push("\\\n"),
            // Forges keep line breaks too, and code without a fence needs them.
            Event::SoftBreak | Event::HardBreak => self.push("\n"),
            Event::Start(Tag::Emphasis) => self.start_emphasis(bytes, 1, Modifier::ITALIC),
            Event::Start(Tag::Strong) => self.start_emphasis(bytes, 2, Modifier::BOLD),
            Event::Start(Tag::Strikethrough) => {
                let is_double = self.source[bytes.clone()].starts_with("~~");
                let length = if is_double { 2 } else { 1 };
                self.start_emphasis(bytes, length, Modifier::CROSSED_OUT);
            }
            Event::Start(
                Tag::Link {
                    link_type,
                    dest_url,
                    ..
                }
                | Tag::Image {
                    link_type,
                    dest_url,
                    ..
                },
            ) => {
                if literal::is_link(self.source, &bytes, link_type, &dest_url) {
                    self.start_link(&dest_url, bytes);
                } else {
                    self.shown_until = bytes.end;
                    self.push(&self.source[bytes]);
                }
            }
            Event::End(
                TagEnd::Emphasis
                | TagEnd::Strong
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image,
            ) => self.end(),
            _ => {}
        }
    }

    /// Adds words with their backslashes and entities as written, as `C:\dir\_x` needs.
    fn add_words(&mut self, parsed: &str, bytes: Range<usize>) {
        let is_escaped = bytes.start > self.shown_until
            && self.source[..bytes.start].ends_with('\\')
            && !(self.is_in_table && parsed.starts_with('|'));
        if is_escaped {
            self.push("\\");
        }
        self.shown_until = bytes.end;
        let written = &self.source[bytes];
        let is_entity = written.starts_with('&');
        self.push(if is_entity { written } else { parsed });
    }

    fn start_emphasis(&mut self, bytes: Range<usize>, length: usize, modifier: Modifier) {
        let delimiter = self.source.get(bytes.start..bytes.start + length);
        let delimiter = delimiter.unwrap_or_default();
        let outer_look = self.look;
        let ending = if literal::is_emphasis(self.source, &bytes, delimiter) {
            self.look = self.look.with(modifier);
            Ending::Nothing
        } else {
            self.push(delimiter);
            Ending::Delimiter(delimiter)
        };
        self.open.push(Open { outer_look, ending });
    }

    fn start_link(&mut self, address: &str, bytes: Range<usize>) {
        if self.source[bytes].starts_with('!') {
            self.text.push("image: ", Look::of(Role::Dim));
        }
        self.open.push(Open {
            outer_look: self.look,
            ending: Ending::Address(address.to_owned(), self.text.as_str().len()),
        });
        self.look = self.look.with(Modifier::UNDERLINED);
    }

    fn end(&mut self) {
        let Some(open) = self.open.pop() else {
            return;
        };
        self.look = open.outer_look;
        match open.ending {
            Ending::Nothing => {}
            Ending::Delimiter(delimiter) => self.push(delimiter),
            Ending::Address(address, start) => {
                if self.text.as_str().get(start..) != Some(&address) {
                    let shown = format!(" ({address})");
                    self.text.push(&shown, Look::of(Role::Dim));
                }
                self.addresses.push(address);
            }
        }
    }
}
