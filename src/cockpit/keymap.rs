//! Which key does what: the defaults, with the user's `[keys]` on top.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use strum::{VariantArray, VariantNames};

use super::actions::Action;
use crate::config::{Config, ConfigError};
use crate::model::nearest;

/// Each key's name in the settings, and on screen.
const NAMED: [(&str, &str, KeyCode); 16] = [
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

/// Shift is no modifier here: it shows in the character.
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
                return Some(Self(code, others | modifier));
            }
        }
        let named = NAMED
            .iter()
            .find(|(name, ..)| name.eq_ignore_ascii_case(text))
            .map(|(.., code)| *code);
        let function = || {
            text.strip_prefix(['f', 'F'])?
                .parse()
                .ok()
                .filter(|number| (1..=24).contains(number))
                .map(KeyCode::F)
        };
        Some(Self(
            text.parse()
                .ok()
                .map(KeyCode::Char)
                .or(named)
                .or_else(function)?,
            KeyModifiers::NONE,
        ))
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self(
            event.code,
            event.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT),
        )
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (modifier, sign) in [(KeyModifiers::ALT, "M-"), (KeyModifiers::CONTROL, "^")] {
            f.write_str(if self.1.contains(modifier) { sign } else { "" })?;
        }
        match NAMED.iter().find(|(.., code)| *code == self.0) {
            Some((_, label, _)) => f.write_str(label),
            None => write!(f, "{}", self.0),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Keymap(Vec<(Key, Action)>);

impl Keymap {
    /// An action that the user names has only their keys, and takes them from whatever had them by
    /// default.
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let (mut bindings, mut remapped) = (Vec::<(Key, Action)>::new(), Vec::new());
        for (name, keys) in &config.keys {
            let fault =
                |fault: String, hint: String| config.document.fault(keys.span().start, fault, hint);
            let action: Action = name.replace('_', "-").parse().map_err(|_| {
                let near =
                    nearest(name, Action::VARIANTS_BY_NAME.iter().copied()).unwrap_or_default();
                fault(
                    format!("unknown action `{name}`"),
                    format!("did you mean `{near}`?"),
                )
            })?;
            remapped.push(action);
            for text in keys.get_ref().as_slice() {
                let key = Key::parse(text).ok_or_else(|| {
                    fault(
                        format!("`{text}` is no key"),
                        "write a, A, ctrl-a, alt-a, f5 or enter".into(),
                    )
                })?;
                if let Some((_, other)) = bindings.iter().find(|(taken, _)| *taken == key) {
                    return Err(fault(
                        format!("`{text}` is the key of both {other} and {action}"),
                        "change one".into(),
                    ));
                }
                bindings.push((key, action));
            }
        }
        for action in Action::ALL
            .iter()
            .filter(|action| !remapped.contains(action))
        {
            let free: Vec<Key> = action
                .default_keys()
                .filter_map(Key::parse)
                .filter(|key| bindings.iter().all(|(taken, _)| taken != key))
                .collect();
            bindings.extend(free.into_iter().map(|key| (key, *action)));
        }
        Ok(Self(bindings))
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
}

impl Action {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
    const VARIANTS_BY_NAME: &[&str] = <Self as VariantNames>::VARIANTS;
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
    fn faults_name_their_line() {
        assert_eq!(
            keymap("acept = 'a'").unwrap_err(),
            "config.toml:2: unknown action `acept`"
        );
        assert_eq!(
            keymap("accept = 'hyper-a'").unwrap_err(),
            "config.toml:2: `hyper-a` is no key"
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
