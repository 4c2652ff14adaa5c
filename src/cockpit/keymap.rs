//! Which key does what: the defaults, with the user's `[keys]` on top.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::actions::Action;
use super::inbox_actions::{InboxAction, is_shared};
use crate::config::{Config, ConfigError};
use crate::model::similar_name;

const KEY_HINT: &str = "write a key like a, A, ctrl-a, alt-a, f5 or enter";

/// Each key's name in the settings, and on screen.
const NAMED_KEYS: [(&str, &str, KeyCode); 16] = [
    ("enter", "Enter", KeyCode::Enter),
    ("esc", "Esc", KeyCode::Esc),
    ("tab", "Tab", KeyCode::Tab),
    ("backtab", "S-Tab", KeyCode::BackTab),
    ("space", "Space", KeyCode::Char(' ')),
    ("backspace", "Bksp", KeyCode::Backspace),
    ("delete", "Del", KeyCode::Delete),
    ("insert", "Ins", KeyCode::Insert),
    ("up", "↑", KeyCode::Up),
    ("down", "↓", KeyCode::Down),
    ("left", "←", KeyCode::Left),
    ("right", "→", KeyCode::Right),
    ("home", "Home", KeyCode::Home),
    ("end", "End", KeyCode::End),
    ("pageup", "PgUp", KeyCode::PageUp),
    ("pagedown", "PgDn", KeyCode::PageDown),
];

/// A key with Ctrl or Alt. Shift is not kept as a modifier, because it shows in the character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub KeyCode, pub KeyModifiers);

impl Key {
    pub fn parse(text: &str) -> Option<Self> {
        let prefixes = [
            ("ctrl-", KeyModifiers::CONTROL),
            ("^", KeyModifiers::CONTROL),
            ("alt-", KeyModifiers::ALT),
        ];
        for (prefix, modifier) in prefixes {
            if let Some(Self(code, others)) = text.strip_prefix(prefix).and_then(Self::parse) {
                return Some(Self(code, others | modifier).normalised());
            }
        }
        Some(Self(parse_code(text)?, KeyModifiers::NONE))
    }

    /// Gives `ctrl-]` one name. Most terminals send it as the byte 0x1d, which crossterm reports as
    /// `ctrl-5`, and only those with a keyboard protocol send the bracket.
    fn normalised(self) -> Self {
        let has_control = self.1.contains(KeyModifiers::CONTROL);
        if self.0 == KeyCode::Char('\u{1d}') || (self.0 == KeyCode::Char('5') && has_control) {
            return Self(KeyCode::Char(']'), self.1 | KeyModifiers::CONTROL);
        }
        self
    }
}

fn parse_code(text: &str) -> Option<KeyCode> {
    if let Ok(character) = text.parse() {
        return Some(KeyCode::Char(character));
    }
    if let Some((.., code)) = NAMED_KEYS
        .iter()
        .find(|(name, ..)| name.eq_ignore_ascii_case(text))
    {
        return Some(*code);
    }
    match text.strip_prefix(['f', 'F'])?.parse() {
        Ok(number @ 1..=24) => Some(KeyCode::F(number)),
        _ => None,
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self(
            event.code,
            event.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT),
        )
        .normalised()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (modifier, sign) in [(KeyModifiers::ALT, "M-"), (KeyModifiers::CONTROL, "^")] {
            if self.1.contains(modifier) {
                f.write_str(sign)?;
            }
        }
        match NAMED_KEYS.iter().find(|(.., code)| *code == self.0) {
            Some((_, label, _)) => f.write_str(label),
            None => write!(f, "{}", self.0),
        }
    }
}

/// A key and what it does, as the footer shows it.
pub struct Hint {
    pub key: String,
    pub meaning: &'static str,
}

impl Hint {
    pub fn new(key: impl Into<String>, meaning: &'static str) -> Self {
        Self {
            key: key.into(),
            meaning,
        }
    }
}

/// The cockpit's bindings, and those that only the inbox has.
#[derive(Clone, Debug)]
pub struct Keymap(Vec<(Key, Action)>, Vec<(Key, InboxAction)>);

impl Keymap {
    /// An action that the user names has only their keys, and takes them from whatever had them by
    /// default.
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let mut keymap = Self(Vec::new(), Vec::new());
        let mut remapped = Vec::new();
        for (name, keys) in &config.keys {
            let error = |cause: String, hint: &str| {
                config.document.error_at(keys.span().start, cause, hint)
            };
            if name.replace('_', "-").parse::<InboxAction>().is_ok() {
                continue;
            }
            let Ok(action) = name.replace('_', "-").parse::<Action>() else {
                let names = Action::NAMES.iter().chain(InboxAction::NAMES);
                let hint = match similar_name(name, names.copied()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "press : in the cockpit to list the actions".into(),
                };
                return Err(error(format!("unknown action `{name}`"), &hint));
            };
            remapped.push(action);

            for text in keys.get_ref().as_slice() {
                let Some(key) = Key::parse(text) else {
                    return Err(error(format!("unknown key `{text}`"), KEY_HINT));
                };
                if let Some(other) = keymap.action(key) {
                    let cause = format!("`{text}` is bound to both {other} and {action}");
                    return Err(error(cause, "give one of them another key"));
                }
                keymap.0.push((key, action));
            }
        }

        keymap.bind_inbox(config)?;
        for &action in Action::ALL {
            if !remapped.contains(&action) {
                keymap.bind_free_defaults(action);
            }
        }
        Ok(keymap)
    }

    /// Binds the inbox's own actions. It runs while only the user's keys are bound, since those win
    /// over the inbox's defaults and the cockpit's defaults do not.
    fn bind_inbox(&mut self, config: &Config) -> Result<(), ConfigError> {
        let mut remapped = Vec::new();
        for (name, keys) in &config.keys {
            let Ok(action) = name.replace('_', "-").parse::<InboxAction>() else {
                continue;
            };
            let error = |cause: String, hint: &str| {
                config.document.error_at(keys.span().start, cause, hint)
            };
            remapped.push(action);
            for text in keys.get_ref().as_slice() {
                let Some(key) = Key::parse(text) else {
                    return Err(error(format!("unknown key `{text}`"), KEY_HINT));
                };
                if let Some(other) = self.name_in_inbox(key) {
                    let cause = format!("`{text}` is bound to both {other} and {action}");
                    return Err(error(cause, "give one of them another key"));
                }
                self.1.push((key, action));
            }
        }

        for &action in InboxAction::ALL {
            if !remapped.contains(&action)
                && let Some(key) = Key::parse(action.default_key())
                && self.name_in_inbox(key).is_none()
            {
                self.1.push((key, action));
            }
        }
        Ok(())
    }

    /// The name of what `key` does in the inbox.
    fn name_in_inbox(&self, key: Key) -> Option<String> {
        if let Some(action) = self.inbox_action(key) {
            return Some(action.to_string());
        }
        let shared = self.action(key).filter(|action| is_shared(*action))?;
        Some(shared.to_string())
    }

    pub fn inbox_action(&self, key: Key) -> Option<InboxAction> {
        let (_, action) = self.1.iter().find(|(bound, _)| *bound == key)?;
        Some(*action)
    }

    /// The hints in the inbox's footer, for the actions that have a key there.
    pub fn inbox_hints(&self) -> Vec<Hint> {
        let mut hints = Vec::new();
        for action in InboxAction::ALL {
            if let Some((key, _)) = self.1.iter().find(|(_, bound)| bound == action) {
                hints.push(Hint::new(key.to_string(), action.hint()));
            }
        }
        let is_free = |key: &Key| self.inbox_action(*key).is_none();
        if let Some(key) = self.keys(Action::Quit).find(is_free) {
            hints.push(Hint::new(key.to_string(), "quit"));
        }
        hints
    }

    fn bind_free_defaults(&mut self, action: Action) {
        for key in action.default_keys().filter_map(Key::parse) {
            if self.action(key).is_none() {
                self.0.push((key, action));
            }
        }
    }

    pub fn action(&self, key: Key) -> Option<Action> {
        self.0
            .iter()
            .find(|(bound, _)| *bound == key)
            .map(|(_, action)| *action)
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = Key> {
        self.0
            .iter()
            .filter(move |(_, bound)| *bound == action)
            .map(|(key, _)| *key)
    }

    /// How to do it: its first key, or else its command.
    pub fn label(&self, action: Action) -> String {
        self.keys(action)
            .next()
            .map_or_else(|| format!(":{action}"), |key| key.to_string())
    }

    pub fn hints(&self, actions: &[(Action, &'static str)]) -> Vec<Hint> {
        actions
            .iter()
            .map(|(action, meaning)| Hint::new(self.label(*action), meaning))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Document;

    fn keymap(keys: &str) -> Result<Keymap, String> {
        let config = Config::parse(Document::new(
            "config.toml",
            format!("[keys]\n{keys}").as_bytes(),
        ))
        .unwrap();
        Keymap::new(&config).map_err(|error| error.to_string())
    }

    #[test]
    fn every_default_key_is_valid_and_has_one_meaning() {
        assert_eq!(
            keymap("").unwrap().0.len(),
            Action::ALL
                .iter()
                .flat_map(|action| action.default_keys())
                .count()
        );
    }

    #[test]
    fn a_remapped_key_leaves_its_old_meaning() {
        let keymap = keymap("accept = ['y', 'alt-ctrl-a']\nfalse_positive = 'f5'").unwrap();
        assert_eq!(
            ["y", "a", "F5"].map(|key| keymap.action(Key::parse(key).unwrap())),
            [Some(Action::Accept), None, Some(Action::FalsePositive)]
        );
        assert_eq!(
            keymap
                .keys(Action::Accept)
                .map(|key| key.to_string())
                .collect::<Vec<_>>(),
            ["y", "M-^a"]
        );
        assert_eq!(keymap.label(Action::Copy), ":copy");
    }

    #[test]
    fn errors_name_their_line() {
        assert_eq!(
            keymap("acept = 'a'").unwrap_err(),
            "config.toml:2: unknown action `acept`"
        );
        assert_eq!(
            keymap("accept = 'hyper-a'").unwrap_err(),
            "config.toml:2: unknown key `hyper-a`"
        );
        assert!(
            keymap("accept = 'Y'\nundo = 'Y'")
                .unwrap_err()
                .contains("both accept and undo")
        );
    }

    #[test]
    fn the_manual_lists_every_action_with_its_keys() {
        let manual = include_str!("../../docs/cockpit.md");
        for action in Action::ALL {
            let keys: String = action
                .default_keys()
                .map(|key| format!("`{key}` "))
                .collect();
            let row = format!("| {keys}| `{action}` | {} |", action.help());
            assert!(manual.contains(&row), "docs/cockpit.md lacks: {row}");
        }
    }
}
