//! Sorts everything in a notebook into what is shown and what is left out.
//!
//! Only what is named here is left out. Any other key is shown, so a key that nobody has thought of
//! cannot hide anything. Versions 3 and 4 of the format are read.

use std::ops::Range;

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;

use super::images::{images_in, without_images};
use super::json::{Invalid, Json, find, find_string, quoted, strings};
use crate::model::CellKind;

/// What editors note about a cell, or in its metadata, whenever it is run or folded.
const CELL_BOOKKEEPING: [&str; 12] = [
    "ExecuteTime",
    "colab",
    "colab_type",
    "collapsed",
    "execution",
    "executionInfo",
    "execution_count",
    "id",
    "outputId",
    "prompt_number",
    "scrolled",
    "trusted",
];
/// The same for the metadata of the notebook. `widgets` is the state of interactive outputs.
const NOTEBOOK_BOOKKEEPING: [&str; 5] = ["colab", "interpreter", "signature", "vscode", "widgets"];
/// Longer bookkeeping counts as an output, so that a change of it is named and searched.
const MAX_BOOKKEEPING_SIZE: usize = 300;
/// The cell magics of IPython that switch a cell to the language of that name.
const LANGUAGE_MAGICS: [&str; 11] = [
    "R",
    "bash",
    "html",
    "javascript",
    "js",
    "latex",
    "markdown",
    "perl",
    "ruby",
    "sh",
    "sql",
];
const MAX_LANGUAGE_LENGTH: usize = 16;

#[derive(Default)]
pub struct Document<'a> {
    /// In the order of the file.
    pub sections: Vec<Section>,
    pub outputs: Vec<Output<'a>>,
    /// The base64 of the images within the text of Markdown cells.
    pub images: Vec<String>,
}

/// A cell, or a run of the notebook's metadata.
pub struct Section {
    pub number: Option<u32>,
    pub kind: CellKind,
    pub language: String,
    /// The marker and then the text, each line with the line of the file that holds it.
    pub lines: Vec<(String, u32)>,
    pub source: Option<Source>,
}

/// The text of a cell, with its images.
pub struct Source {
    pub text: String,
    /// Where its string or list is in the JSON.
    pub span: Range<usize>,
    /// Where each of its strings is.
    pub strings: Vec<Range<usize>>,
}

/// An output, the attachments of a cell, or the state of widgets.
pub struct Output<'a> {
    pub cell: Option<u32>,
    pub value: Value<'a>,
}

impl<'a> Document<'a> {
    /// An empty text is a notebook without cells, as the missing version of an added file is.
    pub fn parse(json: &Json<'a>) -> Result<Self, Invalid> {
        if json.text.is_empty() {
            return Ok(Self::default());
        }
        let root = json.parse()?;
        let version = find(&root, &["nbformat"]).map(|version| json.text_of(version));
        let mut reader = Reader {
            json,
            has_worksheets: matches!(version, Some("2" | "3")),
            language: kernel_language(&root),
            cells: 0,
            document: Self::default(),
        };
        reader.read_root(&root)?;
        Ok(reader.document)
    }
}

impl Section {
    pub fn text(&self) -> String {
        let lines = self.lines.iter();
        lines.flat_map(|(line, _)| [line.as_str(), "\n"]).collect()
    }
}

/// The first line of a section, as editors write it for a notebook that is kept as a script.
pub fn marker(kind: CellKind) -> String {
    format!("# %% [{kind}]")
}

struct Reader<'j, 'a> {
    json: &'j Json<'a>,
    has_worksheets: bool,
    language: String,
    /// How many cells have been read.
    cells: u32,
    document: Document<'a>,
}

impl<'a> Reader<'_, 'a> {
    fn read_root(&mut self, root: &Value<'a>) -> Result<(), Invalid> {
        let json = self.json;
        let content = if self.has_worksheets {
            "worksheets"
        } else {
            "cells"
        };
        if find(root, &[content]).is_none() {
            return Err(json.invalid_at(root));
        }
        for property in json.properties(root)? {
            let name = property.name.as_str();
            if name == content && self.has_worksheets {
                for worksheet in json.elements(&property.value)? {
                    self.read_worksheet(worksheet)?;
                }
            } else if name == content {
                self.read_cells(&property.value)?;
            } else if name == "metadata" {
                self.read_metadata(&property.value)?;
            } else {
                self.show_setting("", property);
            }
        }
        Ok(())
    }

    fn read_worksheet(&mut self, worksheet: &Value<'a>) -> Result<(), Invalid> {
        for property in self.json.properties(worksheet)? {
            match property.name.as_str() {
                "cells" => self.read_cells(&property.value)?,
                "metadata" => self.read_metadata(&property.value)?,
                _ => self.show_setting("worksheet.", property),
            }
        }
        Ok(())
    }

    fn read_metadata(&mut self, metadata: &Value<'a>) -> Result<(), Invalid> {
        for property in self.json.properties(metadata)? {
            if NOTEBOOK_BOOKKEEPING.contains(&property.name.as_str()) {
                self.leave_out_bookkeeping(None, &property.value);
            } else {
                self.show_setting("metadata.", property);
            }
        }
        Ok(())
    }

    /// Adds a line such as `metadata.kernelspec = {…}` to the notebook's metadata.
    fn show_setting(&mut self, prefix: &str, property: &ObjectProp) {
        let line = self.json.line_of(property);
        let name = property.name.as_str().escape_debug();
        let text = format!("{prefix}{name} = {}", self.json.compact(&property.value));
        let kind = CellKind::Metadata;
        match self.document.sections.last_mut() {
            Some(last) if last.kind == kind => last.lines.push((text, line)),
            _ => self.document.sections.push(Section {
                number: None,
                kind,
                language: "js".into(),
                lines: vec![(marker(kind), line.max(2) - 1), (text, line)],
                source: None,
            }),
        }
    }

    fn leave_out(&mut self, cell: Option<u32>, value: &Value<'a>) {
        let value = value.clone();
        self.document.outputs.push(Output { cell, value });
    }

    fn leave_out_bookkeeping(&mut self, cell: Option<u32>, value: &Value<'a>) {
        if value.range().width() > MAX_BOOKKEEPING_SIZE {
            self.leave_out(cell, value);
        }
    }

    fn read_cells(&mut self, cells: &Value<'a>) -> Result<(), Invalid> {
        for cell in self.json.elements(cells)? {
            self.read_cell(cell)?;
        }
        Ok(())
    }

    fn read_cell(&mut self, cell: &Value<'a>) -> Result<(), Invalid> {
        let json = self.json;
        self.cells += 1;
        let number = Some(self.cells);
        let cell_type = find_string(cell, &["cell_type"]).ok_or_else(|| json.invalid_at(cell))?;
        let kind = match cell_type {
            "code" => CellKind::Code,
            "markdown" | "heading" => CellKind::Markdown,
            _ => CellKind::Raw,
        };
        let source_name = if self.has_worksheets && kind == CellKind::Code {
            "input"
        } else {
            "source"
        };

        let mut source = None;
        let mut settings = Vec::new();
        for property in json.properties(cell)? {
            match property.name.as_str() {
                name if name == source_name => source = Some(property),
                "cell_type" if cell_type == kind.to_string() => {}
                "outputs" => {
                    for output in json.elements(&property.value)? {
                        self.leave_out(number, output);
                    }
                }
                "attachments" => {
                    for attachment in json.properties(&property.value)? {
                        self.leave_out(number, &attachment.value);
                    }
                }
                "metadata" => settings.extend(json.properties(&property.value)?),
                _ => settings.push(property),
            }
        }

        let marker_line = source.map_or(json.line_of(cell), |source| json.line_of(source));
        let mut section = Section {
            number,
            kind,
            language: String::new(),
            lines: vec![(self.cell_marker(kind, &settings), marker_line)],
            source: None,
        };
        if let Some(source) = source {
            self.read_source(&source.value, &mut section)?;
        }
        section.language = self.language_of(&section);
        self.document.sections.push(section);
        Ok(())
    }

    /// The marker with the cell's settings, such as the tags that say whether it is run.
    fn cell_marker(&mut self, kind: CellKind, settings: &[&ObjectProp<'a>]) -> String {
        let mut shown = Vec::new();
        for setting in settings {
            let name = setting.name.as_str();
            if CELL_BOOKKEEPING.contains(&name) {
                self.leave_out_bookkeeping(Some(self.cells), &setting.value);
            } else {
                let value = self.json.compact(&setting.value);
                shown.push(format!("{}:{value}", quoted(name)));
            }
        }
        if shown.is_empty() {
            return marker(kind);
        }
        shown.sort();
        format!("{} {{{}}}", marker(kind), shown.join(","))
    }

    fn read_source(&mut self, value: &Value<'a>, section: &mut Section) -> Result<(), Invalid> {
        let parts = strings(value).ok_or_else(|| self.json.invalid_at(value))?;
        // Early notebooks left the line feeds out of the list.
        let lacks_line_feeds = self.has_worksheets
            && parts
                .first()
                .is_some_and(|first| !first.value.ends_with(['\n', '\r']));
        let mut text = String::new();
        let mut part_starts = Vec::new();
        for part in &parts {
            if lacks_line_feeds && !part_starts.is_empty() {
                text.push('\n');
            }
            part_starts.push(text.len());
            text.push_str(&part.value);
        }

        let mut offset = 0;
        for line in text.split_terminator('\n') {
            let part = parts[part_starts.partition_point(|start| *start <= offset) - 1];
            offset += line.len() + 1;
            // In code, base64 may be anything that the code makes of it.
            let shown = if section.kind == CellKind::Markdown {
                let images = images_in(line).map(str::to_owned);
                self.document.images.extend(images);
                without_images(line).into_owned()
            } else {
                line.to_owned()
            };
            section.lines.push((shown, self.json.line_of(part)));
        }
        section.source = Some(Source {
            text,
            span: value.start()..value.end(),
            strings: parts.iter().map(|part| part.start()..part.end()).collect(),
        });
        Ok(())
    }

    fn language_of(&self, section: &Section) -> String {
        match section.kind {
            CellKind::Code => {
                let first_line = section.lines.get(1).map_or("", |(line, _)| line);
                let magic = first_line.strip_prefix("%%").unwrap_or_default();
                match magic.split_whitespace().next() {
                    Some(name) if LANGUAGE_MAGICS.contains(&name) => name.to_lowercase(),
                    _ => self.language.clone(),
                }
            }
            CellKind::Markdown => "markdown".into(),
            CellKind::Raw | CellKind::Metadata | CellKind::Output => String::new(),
        }
    }
}

/// The language of the code cells. It is stored without redaction, so only a short word passes.
fn kernel_language(root: &Value) -> String {
    let name = find_string(root, &["metadata", "kernelspec", "language"])
        .or_else(|| find_string(root, &["metadata", "language_info", "name"]))
        .or_else(|| find_string(root, &["metadata", "language"]))
        .unwrap_or("python");
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_word = name
        .chars()
        .all(|c| c.is_ascii_alphabetic() || "+#".contains(c));
    if is_word && name.len() <= MAX_LANGUAGE_LENGTH {
        name.to_lowercase()
    } else {
        String::new()
    }
}
