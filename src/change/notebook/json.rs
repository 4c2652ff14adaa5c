//! Parses JSON as strictly as Jupyter does, and keeps the position of each value.

use std::collections::HashSet;

use jsonc_parser::ast::{ObjectProp, StringLit, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde::de::IgnoredAny;

/// The text is not a notebook, because of what is on this line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Invalid {
    pub line: u32,
}

/// The text of a JSON file.
pub struct Json<'a> {
    /// Without a byte order mark. Positions count from here.
    pub text: &'a str,
    line_feeds: Vec<usize>,
}

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self {
            text,
            line_feeds: text.match_indices('\n').map(|(at, _)| at).collect(),
        }
    }

    pub fn parse(&self) -> Result<Value<'a>, Invalid> {
        // The parser with positions lets some mistakes pass, such as a line feed in a string.
        if let Err(error) = serde_json::from_str::<IgnoredAny>(self.text) {
            let line = self.text.lines().nth(error.line().saturating_sub(1));
            let from_error = line.and_then(|line| line.get(error.column().saturating_sub(1)..));
            // Python writes and reads these two as numbers.
            let is_number = |rest: &str| rest.starts_with("NaN") || rest.starts_with("Infinity");
            if !from_error.is_some_and(is_number) {
                return Err(Invalid {
                    line: error.line() as u32,
                });
            }
        }
        let options = ParseOptions {
            allow_comments: false,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: true,
            allow_extended_string_escapes: false,
        };
        match parse_to_ast(self.text, &CollectOptions::default(), &options) {
            Ok(parsed) => parsed.value.ok_or(Invalid { line: 1 }),
            Err(error) => Err(self.invalid_at(&error.range())),
        }
    }

    /// The line on which `node` starts.
    pub fn line_of(&self, node: &impl Ranged) -> u32 {
        self.line_feeds.partition_point(|at| *at < node.start()) as u32 + 1
    }

    pub fn text_of(&self, node: &impl Ranged) -> &'a str {
        &self.text[node.start()..node.end()]
    }

    pub fn invalid_at(&self, node: &impl Ranged) -> Invalid {
        Invalid {
            line: self.line_of(node),
        }
    }

    /// The properties of an object. A name that is there twice is refused, since programs differ on
    /// which of the two counts, and the other would be a place to hide code.
    pub fn properties<'v>(&self, value: &'v Value<'a>) -> Result<&'v [ObjectProp<'a>], Invalid> {
        let object = value.as_object().ok_or_else(|| self.invalid_at(value))?;
        let mut names = HashSet::new();
        for property in &object.properties {
            if !names.insert(property.name.as_str()) {
                return Err(self.invalid_at(property));
            }
        }
        Ok(&object.properties)
    }

    pub fn elements<'v>(&self, value: &'v Value<'a>) -> Result<&'v [Value<'a>], Invalid> {
        let array = value.as_array().ok_or_else(|| self.invalid_at(value))?;
        Ok(&array.elements)
    }

    /// `value` on one line, the same however the file is formatted.
    pub fn compact(&self, value: &Value) -> String {
        let text = self.text_of(value);
        match serde_json::from_str::<serde_json::Value>(text) {
            Ok(value) => value.to_string(),
            Err(_) => text.lines().map(str::trim).collect(),
        }
    }
}

/// The parts of a text, which a notebook holds as one string or as a list of them.
pub fn strings<'v, 'a>(value: &'v Value<'a>) -> Option<Vec<&'v StringLit<'a>>> {
    match value {
        Value::StringLit(string) => Some(vec![string]),
        Value::Array(array) => array.elements.iter().map(Value::as_string_lit).collect(),
        _ => None,
    }
}

/// The value at a path of names.
pub fn find<'v, 'a>(mut value: &'v Value<'a>, path: &[&str]) -> Option<&'v Value<'a>> {
    for name in path {
        let mut properties = value.as_object()?.properties.iter();
        value = &properties
            .rfind(|found| found.name.as_str() == *name)?
            .value;
    }
    Some(value)
}

pub fn find_string<'v>(value: &'v Value, path: &[&str]) -> Option<&'v str> {
    Some(&find(value, path)?.as_string_lit()?.value)
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
