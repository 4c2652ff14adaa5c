//! Adds our hook to an agent's JSON settings, and takes it out again.
//!
//! Both agents use the shape `{"hooks": {"Stop": [{"hooks": [HANDLER]}]}}`. The text is spliced and
//! never written anew, so everything else keeps its order and layout. Removing undoes the splice,
//! which needs no copy of the file: settings can hold keys.

use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::parse_to_ast;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;

use crate::hook::registry::Additions;

const BYTE_ORDER_MARK: char = '\u{feff}';
/// The outer object, `hooks` and `Stop`. Below them are the handlers of each group.
const STOP_LEVELS: usize = 3;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    pub r#type: &'static str,
    pub command: String,
    /// In seconds.
    pub timeout: u64,
    pub status_message: &'static str,
}

/// An object or a list on the way to our handler.
struct Container {
    /// The text between its brackets.
    inside: Range<usize>,
    items: Vec<Range<usize>>,
    /// The item that leads on towards our handler.
    next: Option<usize>,
}

/// Returns `text` with `handler` in it, and what was added around the handler. If it takes the
/// place of an earlier one with `signature`, nothing was. The error says what is wrong with `text`.
pub fn add(
    text: &str,
    signature: &str,
    handler: &Handler,
) -> Result<(String, Option<Additions>), String> {
    let path = path_to_handler(text, signature)?;
    let layout = Layout::of(text);
    let mut edited = text.to_owned();
    if let Some(handlers) = path.get(STOP_LEVELS)
        && let Some(position) = handlers.next
    {
        let old = handlers.items[position].clone();
        let new = layout.render(handler, indent_at(text, old.start))?;
        edited.replace_range(old, &new);
        return Ok((edited, None));
    }

    let group = Keyed::from([("hooks", [handler])]);
    let events = Keyed::from([("Stop", [&group])]);
    let mut additions = Additions {
        existing_levels: path.len(),
        ..Additions::default()
    };
    let Some(container) = path.last() else {
        let start = body_start(text);
        additions.blank = text[start..].to_owned();
        let all = layout.render(&Keyed::from([("hooks", &events)]), "")?;
        edited.replace_range(start.., &format!("{all}{}", layout.newline));
        return Ok((edited, Some(additions)));
    };

    let outer_indent = indent_at(text, container.inside.start);
    let indent = match container.items.last() {
        Some(last) => indent_at(text, last.start).to_owned(),
        None => format!("{outer_indent}{}", layout.step),
    };
    let item = match path.len() {
        1 => format!("\"hooks\": {}", layout.render(&events, &indent)?),
        2 => format!("\"Stop\": {}", layout.render(&[&group], &indent)?),
        _ => layout.render(&group, &indent)?,
    };
    let newline = layout.newline;
    if let Some(last) = container.items.last() {
        edited.insert_str(last.end, &format!(",{newline}{indent}{item}"));
    } else {
        additions.blank = text[container.inside.clone()].to_owned();
        let inside = format!("{newline}{indent}{item}{newline}{outer_indent}");
        edited.replace_range(container.inside.clone(), &inside);
    }
    Ok((edited, Some(additions)))
}

/// Returns `text` without the handlers that have `signature`, and without those of the `additions`
/// that hold nothing else. `None` if it has no such handler.
pub fn remove(
    text: &str,
    signature: &str,
    additions: &Additions,
) -> Result<Option<String>, String> {
    let Some(mut edited) = remove_first(text, signature, additions)? else {
        return Ok(None);
    };
    // Settings that were merged from two machines can have the hook twice.
    while let Ok(Some(shorter)) = remove_first(&edited, signature, additions) {
        edited = shorter;
    }
    Ok(Some(edited))
}

fn remove_first(
    text: &str,
    signature: &str,
    additions: &Additions,
) -> Result<Option<String>, String> {
    let path = path_to_handler(text, signature)?;
    if path.len() <= STOP_LEVELS {
        return Ok(None);
    }
    let mut edited = text.to_owned();
    for (level, container) in path.iter().enumerate().rev() {
        let items = &container.items;
        let position = container.next.unwrap_or_default();
        if position > 0 {
            edited.replace_range(items[position - 1].end..items[position].end, "");
        } else if items.len() > 1 {
            edited.replace_range(items[0].start..items[1].start, "");
        } else if level < additions.existing_levels {
            edited.replace_range(container.inside.clone(), &additions.blank);
        } else {
            continue;
        }
        return Ok(Some(edited));
    }
    edited.replace_range(body_start(text).., &additions.blank);
    Ok(Some(edited))
}

/// The number of the group with the handler that has `signature`, and its number in that group.
pub fn position(text: &str, signature: &str) -> Result<Option<(usize, usize)>, String> {
    match &path_to_handler(text, signature)?[..] {
        [_, _, groups, handlers] => Ok(groups.next.zip(handlers.next)),
        _ => Ok(None),
    }
}

type Keyed<T> = std::collections::BTreeMap<&'static str, T>;

fn body_start(text: &str) -> usize {
    text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len()
}

/// The containers from the outermost to the one with our handler, as far as they exist.
fn path_to_handler(text: &str, signature: &str) -> Result<Vec<Container>, String> {
    // Spaces in place of the mark keep the offsets.
    let start = body_start(text);
    let text = format!("{}{}", " ".repeat(start), &text[start..]);
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    // The agents take only strict JSON, and skip a file with a comment or a trailing comma.
    serde_json::from_str::<serde::de::IgnoredAny>(&text)
        .map_err(|error| format!("it is not valid JSON: {error}"))?;
    let parsed = parse_to_ast(&text, &Default::default(), &Default::default())
        .map_err(|error| format!("it is not valid JSON: {error}"))?;

    let mut path = Vec::new();
    let mut value = parsed.value.as_ref();
    for (name, key) in [("it", "hooks"), ("its `hooks`", "Stop")] {
        let Some(found) = value else { return Ok(path) };
        let Value::Object(object) = found else {
            return Err(format!("{name} is not a JSON object"));
        };
        // Of two equal keys, the last one counts.
        let properties = &object.properties;
        let next = properties
            .iter()
            .rposition(|property| property.name.as_str() == key);
        path.push(Container::new(found, properties, next));
        value = next.map(|position| &properties[position].value);
    }
    let Some(stop) = value else { return Ok(path) };
    let Value::Array(groups) = stop else {
        return Err("its `hooks.Stop` is not a list".into());
    };
    for (position, group) in groups.elements.iter().enumerate() {
        if let Some(handlers) = handlers_with(group, signature) {
            path.push(Container::new(stop, &groups.elements, Some(position)));
            path.push(handlers);
            return Ok(path);
        }
    }
    path.push(Container::new(stop, &groups.elements, None));
    Ok(path)
}

/// The handlers of `group`, if ours is among them.
fn handlers_with(group: &Value, signature: &str) -> Option<Container> {
    let handlers = group.as_object()?.get_array("hooks")?;
    let is_ours = |handler: &Value| {
        let command = handler
            .as_object()
            .and_then(|handler| handler.get_string("command"));
        command.is_some_and(|command| {
            command.value.contains(signature) && command.value.contains("swisscheese")
        })
    };
    let position = handlers.elements.iter().position(is_ours)?;
    Some(Container::new(handlers, &handlers.elements, Some(position)))
}

impl Container {
    fn new(whole: &impl Ranged, items: &[impl Ranged], next: Option<usize>) -> Self {
        Self {
            inside: whole.start() + 1..whole.end() - 1,
            items: items.iter().map(|item| item.start()..item.end()).collect(),
            next,
        }
    }
}

/// How a file ends and indents its lines.
struct Layout<'a> {
    newline: &'static str,
    step: &'a str,
}

impl<'a> Layout<'a> {
    fn of(text: &'a str) -> Self {
        let mut indents = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(indent_of);
        Self {
            newline: if text.contains("\r\n") { "\r\n" } else { "\n" },
            step: indents.find(|indent| !indent.is_empty()).unwrap_or("  "),
        }
    }

    /// Writes `value` for a line that begins with `indent`.
    fn render(&self, value: &impl Serialize, indent: &str) -> Result<String, String> {
        let mut json = Vec::new();
        let formatter = PrettyFormatter::with_indent(self.step.as_bytes());
        let mut serializer = serde_json::Serializer::with_formatter(&mut json, formatter);
        value
            .serialize(&mut serializer)
            .map_err(|error| error.to_string())?;
        let line_break = format!("{}{indent}", self.newline);
        Ok(String::from_utf8_lossy(&json).replace('\n', &line_break))
    }
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The indentation of the line that `offset` is in.
fn indent_at(text: &str, offset: usize) -> &str {
    let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    indent_of(&text[line_start..offset])
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNATURE: &str = " hook run claude";

    fn with_hook(text: &str) -> (String, Option<Additions>) {
        let handler = Handler {
            r#type: "command",
            command: "swisscheese hook run claude".into(),
            timeout: 9,
            status_message: "",
        };
        add(text, SIGNATURE, &handler).unwrap()
    }

    #[test]
    fn adding_twice_changes_nothing_more_and_removing_restores_every_byte() {
        for text in [
            "",
            "\u{feff} \n",
            "{}",
            "{ \n}\n\n",
            r#"{"é":"ü","hooks":{}}"#,
            r#"{"hooks": {"Stop": [ ]}, "a": 1.0}"#,
            r#"{"hooks": 1, "hooks": {"Other": []}}"#,
            "\u{feff}{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [{\"hooks\": []}]\r\n\t}\r\n}",
        ] {
            let (added, additions) = with_hook(text);
            assert!(position(&added, SIGNATURE).unwrap().is_some(), "{added}");
            assert_eq!(with_hook(&added).0, added);
            let removed = remove(&added, SIGNATURE, &additions.unwrap());
            assert_eq!(removed, Ok(Some(text.to_owned())));
        }
    }

    #[test]
    fn what_the_user_has_added_since_stays() {
        let (added, additions) = with_hook("");
        let edited = added.replace("\"hooks\": [", "\"hooks\": [{\"command\": \"mine\"},");
        let removed = remove(&edited, SIGNATURE, &additions.unwrap())
            .unwrap()
            .unwrap();
        assert_eq!(
            removed.split_whitespace().collect::<String>(),
            r#"{"hooks":{"Stop":[{"hooks":[{"command":"mine"}]}]}}"#
        );
    }

    #[test]
    fn a_file_that_the_agent_would_skip_is_refused_with_the_cause() {
        let problem = |text| position(text, SIGNATURE).unwrap_err();
        assert!(problem("{\n// mine\n}").contains("line 2"));
        assert_eq!(problem("[]"), "it is not a JSON object");
        assert_eq!(
            problem(r#"{"hooks": {"Stop": {}}}"#),
            "its `hooks.Stop` is not a list"
        );
    }
}
