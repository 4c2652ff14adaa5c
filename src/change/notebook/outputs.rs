//! Searches the outputs that a change adds, since no reviewer sees them.
//!
//! Most outputs are harmless. Two kinds are not: a secret that a cell has printed, and a script,
//! which runs wherever the notebook is published as a page.

use std::collections::HashSet;
use std::sync::LazyLock;

use jsonc_parser::ast::{StringLit, Value};
use regex::Regex;

use super::document::{Document, Section, marker};
use super::images::without_images;
use super::json::{Json, strings};
use crate::model::{CellKind, Concern, ConcernKind};
use crate::redact::{Basis, find_secrets};

/// Further secrets of one notebook are only a concern.
const MAX_SHOWN_SECRETS: usize = 10;

static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)<(?:script|iframe|object|embed)\b|[\s/"']on[a-z]{3,}\s*=|javascript:"#)
        .expect("the pattern is valid")
});

/// What the new version's outputs have that the old version lacks.
#[derive(Default)]
pub struct NewOutputs {
    pub has_any: bool,
    /// A line for each secret, with nothing of the output around it. It is redacted and reported
    /// like any line of a change.
    pub secrets: Vec<Section>,
    pub concern: Option<Concern>,
}

pub fn search(old: (&Json, &Document), new: (&Json, &Document)) -> NewOutputs {
    let (old_json, old) = old;
    let (json, new) = new;
    let old_images: HashSet<&String> = old.images.iter().collect();
    let old_outputs = old.outputs.iter();
    let old_outputs: HashSet<&str> = old_outputs
        .map(|output| old_json.text_of(&output.value))
        .collect();

    let mut search = Search {
        json,
        old_text: old_json.text,
        cell: None,
        found: NewOutputs::default(),
    };
    search.found.has_any = new.images.iter().any(|image| !old_images.contains(image));
    for output in &new.outputs {
        if !old_outputs.contains(json.text_of(&output.value)) {
            search.found.has_any = true;
            search.cell = output.cell;
            search.visit("", &output.value);
        }
    }
    search.found
}

struct Search<'a> {
    json: &'a Json<'a>,
    old_text: &'a str,
    /// The cell whose output is being searched.
    cell: Option<u32>,
    found: NewOutputs,
}

impl Search<'_> {
    /// `name` is the key that `value` is under. In an output, that is its media type.
    fn visit(&mut self, name: &str, value: &Value) {
        if let Some(parts) = strings(value) {
            self.search_text(name, &parts);
        } else if let Some(array) = value.as_array() {
            for element in &array.elements {
                self.visit(name, element);
            }
        } else if let Some(object) = value.as_object() {
            for property in &object.properties {
                self.visit(property.name.as_str(), &property.value);
            }
        }
    }

    fn search_text(&mut self, media_type: &str, parts: &[&StringLit]) {
        let is_markup = ["html", "svg", "markdown"]
            .iter()
            .any(|word| media_type.contains(word));
        let is_binary = ["image/", "audio/", "video/", "application/pdf"]
            .iter()
            .any(|prefix| media_type.starts_with(prefix))
            || matches!(media_type, "png" | "jpeg" | "pdf");
        if parts.is_empty() || is_binary && !is_markup {
            return;
        }
        let mut text = String::new();
        let mut part_starts = Vec::new();
        for part in parts {
            part_starts.push(text.len());
            text.push_str(&without_images(&part.value));
        }
        let json = self.json;
        let line_at = |offset: usize| {
            json.line_of(parts[part_starts.partition_point(|start| *start <= offset) - 1])
        };

        if media_type.contains("javascript") {
            self.add_concern(ConcernKind::ScriptInOutput, line_at(0));
        } else if is_markup && let Some(script) = SCRIPT.find(&text) {
            self.add_concern(ConcernKind::ScriptInOutput, line_at(script.start()));
        }
        for secret in find_secrets(&text) {
            if secret.should_report {
                let line = line_at(secret.range.start);
                self.add_secret(&text[secret.range], secret.name, line);
            }
        }
    }

    /// `name` says what kind of secret it is.
    fn add_secret(&mut self, secret: &str, name: &str, line: u32) {
        if self.found.secrets.len() == MAX_SHOWN_SECRETS {
            self.add_concern(ConcernKind::SecretInOutput, line);
            return;
        }
        if self.old_text.contains(secret) {
            return;
        }
        let kind = CellKind::Output;
        let mut text = format!("{} {secret}", marker(kind));
        // Out of its context, a secret may no longer be recognised, and would not be redacted.
        let whole = text.len() - secret.len()..text.len();
        let is_recognised = find_secrets(&text).iter().any(|found| {
            found.range == whole && found.basis == Basis::Format && found.should_report
        });
        if !is_recognised || secret.contains('\n') {
            text = format!("{} {name} is left out here", marker(kind));
            // This line is the same for any such secret, so a mark on it must not clear the way.
            self.add_concern(ConcernKind::SecretInOutput, line);
        }
        let secrets = &mut self.found.secrets;
        if !secrets.iter().any(|shown| shown.lines[0].0 == text) {
            secrets.push(Section {
                number: self.cell,
                kind,
                language: String::new(),
                lines: vec![(text, line)],
                source: None,
            });
        }
    }

    /// Keeps the first concern of the worst kind.
    fn add_concern(&mut self, kind: ConcernKind, line: u32) {
        if self.found.concern.is_none_or(|known| known.kind < kind) {
            self.found.concern = Some(Concern { kind, line });
        }
    }
}
