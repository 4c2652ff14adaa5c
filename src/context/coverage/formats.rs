//! Parses coverage data in the formats of lcov and Cobertura. A record that makes no sense is
//! skipped, which leaves its line unmeasured.

use std::collections::{BTreeMap, HashMap};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

/// Whether each measured line was run.
pub type LineCoverage = BTreeMap<u32, bool>;
/// The lines of each file, by the path that the data gives.
pub type Coverage = HashMap<String, LineCoverage>;

/// Parses lcov or Cobertura data. The error message is phrased to follow the file's name.
pub fn parse(text: &str) -> Result<Coverage, String> {
    let coverage = if text.trim_start().starts_with('<') {
        parse_cobertura(text).map_err(|error| format!("is no sound XML: {error}"))?
    } else {
        parse_lcov(text)
    };
    if coverage.is_empty() {
        return Err("is neither lcov nor Cobertura data".into());
    }
    Ok(coverage)
}

fn parse_lcov(text: &str) -> Coverage {
    let mut coverage = Coverage::new();
    let mut current_path = None;
    for line in text.split(['\n', '\r']).map(str::trim) {
        if let Some(path) = line.strip_prefix("SF:") {
            current_path = Some(normalise_path(path));
        } else if let Some(record) = line.strip_prefix("DA:")
            && let Some(path) = &current_path
        {
            let mut fields = record.split(',');
            if let Some(number) = fields.next()
                && let Some(hits) = fields.next()
            {
                add_line(&mut coverage, path, number, hits);
            }
        }
    }
    coverage
}

/// Parses Cobertura XML. DTDs and custom entities are not loaded.
fn parse_cobertura(text: &str) -> Result<Coverage, quick_xml::Error> {
    let mut reader = Reader::from_str(text);
    let mut coverage = Coverage::new();
    let mut sources = Vec::new();
    let mut current_path = None;
    loop {
        match reader.read_event()? {
            Event::Start(tag) if tag.name().as_ref() == "source" => {
                match reader.read_text(tag.name()) {
                    Ok(source) => sources.push(normalise_path(&source)),
                    Err(_) => tracing::debug!("skipped an unreadable source in Cobertura data"),
                }
            }
            Event::Start(tag) | Event::Empty(tag) => {
                if tag.name().as_ref() == "class" {
                    current_path =
                        attribute(&tag, "filename").map(|name| class_path(&sources, &name));
                } else if tag.name().as_ref() == "line"
                    && let Some(path) = &current_path
                    && let Some(number) = attribute(&tag, "number")
                    && let Some(hits) = attribute(&tag, "hits")
                {
                    add_line(&mut coverage, path, &number, &hits);
                }
            }
            Event::Eof => return Ok(coverage),
            _ => {}
        }
    }
}

/// Returns an attribute's value, or `None` if it is missing or malformed.
fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let attribute = tag.try_get_attribute(name).ok()??;
    let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
    Some(value.into_owned())
}

/// Returns the path of a class's file. `name` is relative to one of `sources`, so it can only be
/// resolved if there is exactly one.
fn class_path(sources: &[String], name: &str) -> String {
    let name = normalise_path(name);
    match sources {
        [source] if !name.starts_with('/') && !source.is_empty() && source != "." => {
            format!("{}/{name}", source.trim_end_matches('/'))
        }
        _ => name,
    }
}

fn add_line(coverage: &mut Coverage, path: &str, number: &str, hits: &str) {
    if let Ok(number) = number.trim().parse::<u32>()
        && let Ok(hits) = hits.trim().parse::<f64>()
    {
        let lines = coverage.entry(path.into()).or_default();
        *lines.entry(number).or_default() |= hits != 0.0;
    }
}

fn normalise_path(path: &str) -> String {
    let path = path.trim().replace('\\', "/").replace("/./", "/");
    path.trim_start_matches("./").into()
}
