//! The kitty keyboard protocol, in which a key comes with its place on a US keyboard.
//!
//! It is described at <https://sw.kovidgoyal.net/kitty/keyboard-protocol/>. A terminal that lacks
//! it ignores the request, so nothing has to be asked or waited for.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// How much the terminal is asked to report.
#[derive(Clone, Copy, PartialEq)]
pub enum Reporting {
    /// Every key comes with its place and its text.
    Shortcuts,
    /// Only keys with Ctrl or Alt do, so that dead keys and input methods work as they always do.
    Text,
}

impl Reporting {
    /// The sequence that undoes the last [`Self::start`].
    pub const STOP: &str = "\x1b[<1u";

    pub fn start(self) -> &'static str {
        // The flags are 1 for unambiguous codes, 4 for places, 8 for every key and 16 for text.
        match self {
            Self::Shortcuts => "\x1b[>29u",
            Self::Text => "\x1b[>5u",
        }
    }
}

const SHIFT: u32 = 1;
const ALT: u32 = 2;
const CONTROL: u32 = 4;
/// Super, Hyper and Meta. No shortcut has them, and Cmd-A must not count as `a`.
const OTHER_MODIFIERS: u32 = 8 | 16 | 32;
const CAPS_LOCK: u32 = 64;
const RELEASE: u32 = 3;

/// Keys that type nothing have codes in this private-use range.
const FUNCTIONAL_KEYS: std::ops::RangeInclusive<u32> = 57344..=63743;
const F13: u32 = 57376;
const F24: u32 = 57387;
const KEYPAD_START: u32 = 57399;
const KEYPAD_CHARACTERS: &str = "0123456789./*-+\r=,";
const KEYPAD_MOTIONS: [KeyCode; 10] = [
    KeyCode::Left,
    KeyCode::Right,
    KeyCode::Up,
    KeyCode::Down,
    KeyCode::PageUp,
    KeyCode::PageDown,
    KeyCode::Home,
    KeyCode::End,
    KeyCode::Insert,
    KeyCode::Delete,
];

const US_UNSHIFTED: &str = "`1234567890-=[]\\;',./";
const US_SHIFTED: &str = "~!@#$%^&*()_+{}|:\"<>?";

/// The number at `part` of the field at `field`, in parameters such as `1092::97;5`.
pub fn number(parameters: &str, field: usize, part: usize) -> Option<u32> {
    let field = parameters.split(';').nth(field)?;
    field.split(':').nth(part)?.parse().ok()
}

fn modifier_bits(parameters: &str) -> u32 {
    number(parameters, 1, 0).unwrap_or(1).saturating_sub(1)
}

/// The modifiers in a key's parameters. It is `None` if the key is to be ignored.
pub fn modifiers(parameters: &str) -> Option<KeyModifiers> {
    let bits = modifier_bits(parameters);
    if bits & OTHER_MODIFIERS != 0 || number(parameters, 1, 1) == Some(RELEASE) {
        return None;
    }
    let mut modifiers = KeyModifiers::NONE;
    modifiers.set(KeyModifiers::SHIFT, bits & SHIFT != 0);
    modifiers.set(KeyModifiers::ALT, bits & ALT != 0);
    modifiers.set(KeyModifiers::CONTROL, bits & CONTROL != 0);
    Some(modifiers)
}

/// The keys in `code:shifted:place;modifiers;text`, each with its place. There are several if an
/// input method has typed a word, and none for a key such as Shift.
pub fn keys(parameters: &str) -> Vec<(KeyEvent, Option<char>)> {
    let (Some(code), Some(mut modifiers)) = (number(parameters, 0, 0), modifiers(parameters))
    else {
        return Vec::new();
    };
    if let Some(key) = named_key(code, modifiers) {
        return vec![(key, None)];
    }

    let character = |part| number(parameters, 0, part).and_then(char::from_u32);
    let has_control = modifiers.contains(KeyModifiers::CONTROL);
    // Ctrl-Shift-A is Ctrl-A in other terminals.
    let is_shifted = modifiers.contains(KeyModifiers::SHIFT) && !has_control;
    let has_caps_lock = modifier_bits(parameters) & CAPS_LOCK != 0 && !has_control;
    let is_capital = is_shifted != has_caps_lock;

    let mut typed = String::new();
    if let Some(key) = character(0)
        && !key.is_control()
        && !FUNCTIONAL_KEYS.contains(&code)
    {
        match character(1) {
            Some(shifted) if is_shifted && !has_caps_lock => typed.push(shifted),
            _ if is_capital && key.is_alphabetic() => typed.extend(key.to_uppercase()),
            _ => typed.push(key),
        }
    }
    let mut place = character(2).filter(char::is_ascii_graphic);
    place = place.map(|place| on_us_keyboard(place, is_shifted, is_capital));

    let text = text(parameters);
    if !text.is_empty() && !has_control {
        if text.to_lowercase() != typed.to_lowercase() {
            // AltGr, Option or a dead key has made another character of it.
            modifiers.remove(KeyModifiers::ALT);
            place = None;
        }
        typed = text;
    }
    let key = |c| (KeyEvent::new(KeyCode::Char(c), modifiers), place);
    typed.chars().map(key).collect()
}

fn text(parameters: &str) -> String {
    let codes = parameters.split(';').nth(2).unwrap_or_default().split(':');
    let characters = codes.filter_map(|code| char::from_u32(code.parse().ok()?));
    characters.filter(|c| !c.is_control()).collect()
}

/// What the key at `place` types on a US keyboard.
fn on_us_keyboard(place: char, is_shifted: bool, is_capital: bool) -> char {
    match US_UNSHIFTED.find(place) {
        Some(index) if is_shifted => char::from(US_SHIFTED.as_bytes()[index]),
        None if is_capital => place.to_ascii_uppercase(),
        _ => place,
    }
}

/// The key for `code`, unless it is one of those that depend on the layout.
fn named_key(code: u32, modifiers: KeyModifiers) -> Option<KeyEvent> {
    let mut character = char::from_u32(code)?;
    let on_keypad = code.checked_sub(KEYPAD_START).map(|index| index as usize);
    if let Some(index) = on_keypad {
        match KEYPAD_CHARACTERS.chars().nth(index) {
            Some(typed) => character = typed,
            None => {
                let motion = KEYPAD_MOTIONS.get(index - KEYPAD_CHARACTERS.len())?;
                return Some(KeyEvent::new(*motion, modifiers));
            }
        }
    }

    let is_control = modifiers == KeyModifiers::CONTROL;
    let key = match character {
        // Other terminals cannot tell these from Esc, Enter and Tab, and people use them so.
        '[' if is_control => return Some(KeyCode::Esc.into()),
        'm' if is_control => return Some(KeyCode::Enter.into()),
        'i' if is_control => return Some(KeyCode::Tab.into()),
        '\x1b' => KeyCode::Esc,
        '\r' => KeyCode::Enter,
        '\t' if modifiers.contains(KeyModifiers::SHIFT) => KeyCode::BackTab,
        '\t' => KeyCode::Tab,
        '\x7f' => KeyCode::Backspace,
        _ if (F13..=F24).contains(&code) => KeyCode::F((code - F13 + 13) as u8),
        _ if on_keypad.is_some() => KeyCode::Char(character),
        _ => return None,
    };
    Some(KeyEvent::new(key, modifiers))
}
