//! Lays out the blocks of a Markdown text as rows: paragraphs, headings, lists, quotes and code.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Modifier;

use super::inline::Inline;
use super::styled::{Look, StyledText};
use super::table::Table;
use super::{code_colours, literal};
use crate::cockpit::theme::Role;

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS);
/// Forges fold text with these tags. Here it is always unfolded, so they say nothing.
const FOLDING_TAGS: [&str; 4] = ["<details>", "<details open>", "</details>", "<summary>"];
const MAX_RULE_WIDTH: usize = 40;

pub struct Document {
    pub rows: Vec<StyledText>,
    /// If a code block lacks its colours, this is how many blocks had been highlighted by then.
    waiting_since: Option<u64>,
}

impl Document {
    /// Whether laying the text out again might colour more of it.
    pub fn has_new_colours(&self) -> bool {
        self.waiting_since
            .is_some_and(|count| count != code_colours::finished_count())
    }
}

pub fn lay_out(source: &str, label: Option<&str>, width: usize) -> Document {
    let finished_count = code_colours::finished_count();
    let parser = Parser::new_ext(source, OPTIONS);
    let mut definitions = Vec::new();
    for (_, definition) in parser.reference_definitions().iter() {
        definitions.push((definition.span.clone(), definition.dest.to_string()));
    }
    definitions.sort_by_key(|(bytes, _)| bytes.start);

    let mut layout = Layout::new(source, width);
    let mut events = parser.into_offset_iter().peekable();
    if let Some(label) = label {
        let look = Look::default().with(Modifier::ITALIC);
        layout.inline.text.push(&format!("{label} "), look);
        // A first paragraph goes on in the label's row. Any other block starts a new one.
        events.next_if(|(event, _)| matches!(event, Event::Start(Tag::Paragraph)));
    }
    for (event, bytes) in events {
        layout.add(event, bytes);
    }
    layout.end_text();

    // The parser takes a line such as `[key]: value` for the address of a link, and drops it.
    for (bytes, address) in definitions {
        if !layout.inline.addresses.contains(&address) {
            layout.write(&StyledText::new(source[bytes].trim(), Look::default()));
        }
    }
    Document {
        rows: layout.rows,
        waiting_since: layout.lacks_colours.then_some(finished_count),
    }
}

/// Lays out `text` as one paragraph, whatever it starts with.
pub fn lay_out_sentence(text: &str, width: usize) -> Document {
    // No block starts after a word, so the text is parsed behind one.
    const LEAD: &str = "x ";
    let source = format!("{LEAD}{}", text.trim().replace(['\r', '\n'], " "));
    let mut inline = Inline::new(&source);
    inline.shows_comments = true;
    for (event, bytes) in Parser::new_ext(&source, OPTIONS).into_offset_iter() {
        inline.add(event, bytes);
    }

    let length = inline.text.as_str().len();
    let mut rows = Vec::new();
    if length > LEAD.len() {
        rows = inline.text.slice(LEAD.len()..length).wrap(width);
    }
    Document {
        rows,
        waiting_since: None,
    }
}

/// What a list item, a quote or a code block puts before its rows.
struct Margin {
    next: StyledText,
    later: StyledText,
}

struct Layout<'a> {
    source: &'a str,
    width: usize,
    rows: Vec<StyledText>,
    inline: Inline<'a>,
    /// The outermost comes first.
    margins: Vec<Margin>,
    /// The content of the code block or HTML block that is open.
    verbatim: Option<String>,
    language: String,
    table: Table,
    last_cell_end: usize,
    needs_gap: bool,
    lacks_colours: bool,
    /// Whether some line starts with `+`, so that one with `-` may be part of a diff.
    may_be_diff: bool,
}

impl<'a> Layout<'a> {
    fn new(source: &'a str, width: usize) -> Self {
        Self {
            source,
            width,
            rows: Vec::new(),
            inline: Inline::new(source),
            margins: Vec::new(),
            verbatim: None,
            language: String::new(),
            table: Table::default(),
            last_cell_end: 0,
            needs_gap: false,
            lacks_colours: false,
            may_be_diff: source.lines().any(|line| line.starts_with('+')),
        }
    }

    fn add(&mut self, event: Event, bytes: Range<usize>) {
        if let Some(verbatim) = &mut self.verbatim
            && let Event::Text(text) | Event::Html(text) = &event
        {
            verbatim.push_str(text);
            return;
        }
        match event {
            Event::Start(
                Tag::Emphasis
                | Tag::Strong
                | Tag::Strikethrough
                | Tag::Link { .. }
                | Tag::Image { .. },
            )
            | Event::End(
                TagEnd::Emphasis
                | TagEnd::Strong
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image,
            ) => self.inline.add(event, bytes),
            Event::Start(tag) => self.start_block(tag, bytes),
            Event::End(tag) => self.end_block(tag, bytes),
            Event::TaskListMarker(true) => self.inline.push("[x] "),
            Event::TaskListMarker(false) => self.inline.push("[ ] "),
            Event::Rule => {
                self.end_text();
                let rule = "─".repeat(self.text_width().min(MAX_RULE_WIDTH));
                self.write(&StyledText::new(&rule, Look::of(Role::Border)));
                self.needs_gap = true;
            }
            event => self.inline.add(event, bytes),
        }
    }

    fn start_block(&mut self, tag: Tag, bytes: Range<usize>) {
        self.end_text();
        self.inline.is_in_table = tag == Tag::TableCell;
        let written = self.source[bytes].trim_start();
        match tag {
            Tag::Heading { .. } if literal::is_code_comment(written) => self.inline.push("# "),
            Tag::Heading { .. } => self.inline.look = Look::of(Role::Heading).with(Modifier::BOLD),
            Tag::BlockQuote(_) if written.starts_with(">=") => {
                self.indent(StyledText::new(">", Look::default()), " ");
            }
            Tag::BlockQuote(_) => self.indent(StyledText::new("│ ", Look::of(Role::Border)), "│ "),
            Tag::Item => {
                let marker = self.item_marker(written);
                let later = " ".repeat(marker.width());
                self.indent(marker, &later);
            }
            Tag::CodeBlock(kind) => {
                self.verbatim = Some(String::new());
                if let CodeBlockKind::Fenced(info) = kind {
                    let name = info.split([' ', ',', ':']).next().unwrap_or_default();
                    self.language = name.to_lowercase();
                }
            }
            Tag::HtmlBlock => self.verbatim = Some(String::new()),
            Tag::Table(alignments) => self.table.alignments = alignments,
            Tag::TableHead | Tag::TableRow => self.table.rows.push(Vec::new()),
            Tag::TableCell if self.table.rows.len() == 1 => {
                self.inline.look = Look::default().with(Modifier::BOLD);
            }
            _ => {}
        }
    }

    fn end_block(&mut self, tag: TagEnd, bytes: Range<usize>) {
        match tag {
            TagEnd::TableCell => {
                self.last_cell_end = bytes.end;
                if let Some(row) = self.table.rows.last_mut() {
                    row.push(self.inline.take());
                }
            }
            TagEnd::TableRow => self.keep_extra_cells(bytes.end),
            TagEnd::Table => {
                for line in std::mem::take(&mut self.table).lines(self.text_width()) {
                    self.write(&line);
                }
            }
            TagEnd::CodeBlock => self.write_code(),
            TagEnd::HtmlBlock => self.write_html(),
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_text();
                // An item without words, such as `404.`, still shows its marker.
                let is_unused = |margin: &Margin| margin.next.as_str() != margin.later.as_str();
                if self.margins.last().is_some_and(is_unused) {
                    self.write(&StyledText::default());
                }
                self.margins.pop();
            }
            _ => self.end_text(),
        }
        if self.margins.is_empty() || tag == TagEnd::Paragraph {
            self.needs_gap |=
                !matches!(tag, TagEnd::Item | TagEnd::Heading(_)) && self.table.rows.is_empty();
        }
    }

    /// A number stays as it was written, since it may be a line or a status code.
    fn item_marker(&self, item: &str) -> StyledText {
        let marker = match item.split_whitespace().next().unwrap_or_default() {
            "-" if self.may_be_diff => "-",
            "-" | "*" => "•",
            written => written,
        };
        StyledText::new(&format!("{marker} "), Look::of(Role::Dim))
    }

    /// The parser drops the cells that have no column, which `a || b` in a cell makes.
    fn keep_extra_cells(&mut self, row_end: usize) {
        let rest = self.source.get(self.last_cell_end..row_end);
        let rest = rest.unwrap_or_default().trim_end().trim_end_matches('|');
        if let Some(cell) = self.table.rows.last_mut().and_then(|row| row.last_mut()) {
            cell.push(literal::without_comments(rest).trim_end(), Look::default());
        }
    }

    fn write_code(&mut self) {
        let code = self.verbatim.take().unwrap_or_default();
        let (lines, is_waiting) = code_colours::lines(&std::mem::take(&mut self.language), &code);
        self.lacks_colours |= is_waiting;
        self.indent(StyledText::new("▏ ", Look::of(Role::Border)), "▏ ");
        for line in lines {
            self.write(&line);
        }
        self.margins.pop();
    }

    fn write_html(&mut self) {
        let mut html = literal::without_comments(&self.verbatim.take().unwrap_or_default());
        html = html.replace("</summary>", " ");
        for tag in FOLDING_TAGS {
            html = html.replace(tag, "");
        }
        self.inline.push(html.trim());
        self.end_text();
    }

    fn indent(&mut self, next: StyledText, later: &str) {
        // The gap before a block lies outside it.
        self.write_gap();
        let later = StyledText::new(later, Look::of(Role::Border));
        self.margins.push(Margin { next, later });
    }

    /// How many margins are drawn, and their width. They never take more than half of a row.
    fn shown_margins(&self) -> (usize, usize) {
        let mut columns = 0;
        for (count, margin) in self.margins.iter().enumerate() {
            if columns + margin.later.width() > self.width / 2 {
                return (count, columns);
            }
            columns += margin.later.width();
        }
        (self.margins.len(), columns)
    }

    fn text_width(&self) -> usize {
        self.width - self.shown_margins().1
    }

    /// Writes the words that have been collected, if there are any.
    fn end_text(&mut self) {
        let text = self.inline.take();
        if !text.is_blank() {
            self.write(&text);
        }
    }

    fn write_gap(&mut self) {
        let follows_text = self.rows.last().is_some_and(|row| !row.is_blank());
        if std::mem::take(&mut self.needs_gap) && follows_text {
            self.rows.push(StyledText::default());
        }
    }

    fn write(&mut self, text: &StyledText) {
        self.write_gap();
        let (count, _) = self.shown_margins();
        for part in text.wrap(self.text_width()) {
            let mut row = StyledText::default();
            for margin in &mut self.margins[..count] {
                row.append(&std::mem::replace(&mut margin.next, margin.later.clone()));
            }
            row.append(&part);
            self.rows.push(row);
        }
    }
}
