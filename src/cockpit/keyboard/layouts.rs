//! Decides which shortcut a key stands for when the keyboard types another script.
//!
//! A key that is bound keeps its meaning. Otherwise its place counts, if the terminal reports it.
//! If not, the place is looked up in the script's standard layout. That is a guess, since `ф` lies
//! elsewhere on a Serbian or a phonetic keyboard and Korean types the same letter for `a` and `A`.
//! A guess may therefore move and open things, but never decides anything.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::cockpit::keymap::Key;

struct Layout {
    letters: &'static str,
    /// What a US keyboard types in the place of each letter.
    places: &'static str,
    /// Whether every keyboard for the script has its letters there.
    is_certain: bool,
}

const LAYOUTS: [Layout; 4] = [
    // Russian, and then the letters that only Ukrainian has.
    Layout {
        letters: "йцукенгшщзхъфывапролджэячсмитьбюЙЦУКЕНГШЩЗХЪФЫВАПРОЛДЖЭЯЧСМИТЬБЮіїєІЇЄ",
        places: "qwertyuiop[]asdfghjkl;'zxcvbnm,.QWERTYUIOP{}ASDFGHJKL:\"ZXCVBNM<>s]'S}\"",
        is_certain: false,
    },
    // Greek. A capital sigma is missing, because two keys type it.
    Layout {
        letters: "ςερτυθιοπασδφγηξκλζχψωβνμΕΡΤΥΘΙΟΠΑΔΦΓΗΞΚΛΖΧΨΩΒΝΜ",
        places: "wertyuiopasdfghjklzxcvbnmERTYUIOPADFGHJKLZXCVBNM",
        is_certain: true,
    },
    // Hebrew, in the order of its alphabet. With Shift it types Latin capitals.
    Layout {
        letters: "אבגדהוזחטיךכלםמןנסעףפץצקרשת",
        places: "tcdsvuzjyhlfkonibxg;p.mera,",
        is_certain: false,
    },
    // Korean, in the two-set layout.
    Layout {
        letters: "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ",
        places: "qwertyuiopasdfghjklzxcvbnmQWERTOP",
        is_certain: false,
    },
];

/// What a key does in a key map.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Unbound,
    Harmless,
    /// It marks, posts or spends, so it must be meant.
    Decides,
}

/// Translates keys to those of a US keyboard.
#[derive(Default)]
pub struct Translator {
    /// Whether the last letter was not a Latin one.
    is_other_script: bool,
}

impl Translator {
    /// The key that `event` stands for, or else what to tell the user. `place` is what the terminal
    /// has reported.
    pub fn translate(
        &mut self,
        event: KeyEvent,
        place: Option<char>,
        binding: impl Fn(Key) -> Binding,
    ) -> Result<KeyEvent, String> {
        let KeyCode::Char(typed) = event.code else {
            return Ok(event);
        };
        if typed.is_alphabetic() {
            self.is_other_script = !is_latin(typed);
        }
        if binding(Key::from(event)) != Binding::Unbound {
            return Ok(event);
        }

        let at = |place| KeyEvent::new(KeyCode::Char(place), event.modifiers);
        if let Some(place) = place {
            // Dvorak and AZERTY move the Latin letters, and their users go by the letter.
            let goes_by_place = self.is_other_script
                || (!typed.is_ascii_alphanumeric() && !place.is_ascii_alphabetic());
            return Ok(if goes_by_place { at(place) } else { event });
        }
        if !typed.is_alphabetic() || is_latin(typed) {
            return Ok(event);
        }

        let Some((place, is_certain)) = usual_place(typed) else {
            return Err(format!(
                "{typed} is no shortcut; switch the keyboard layout or input method to Latin"
            ));
        };
        if !is_certain && binding(Key::from(at(place))) == Binding::Decides {
            return Err(format!(
                "Nothing done: this terminal does not say whether {typed} is on the {place} key. \
                 Switch to a Latin keyboard layout, or bind {typed} under [keys] in config.toml"
            ));
        }
        Ok(at(place))
    }
}

/// The key that `event` is in a text field. Letters are text there, but Ctrl-C is still Ctrl-C.
pub fn in_text_field(event: KeyEvent, place: Option<char>) -> KeyEvent {
    let is_shortcut = event
        .modifiers
        .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    match (event.code, place) {
        (KeyCode::Char(typed), Some(place)) if is_shortcut && !typed.is_ascii() => {
            KeyEvent::new(KeyCode::Char(place), event.modifiers)
        }
        _ => event,
    }
}

/// Whether `letter` is in one of Unicode's blocks of Latin letters.
fn is_latin(letter: char) -> bool {
    matches!(letter, '\0'..='\u{2af}' | '\u{1e00}'..='\u{1eff}')
}

/// The place of `letter` in its script's standard layout, and whether that is certain.
fn usual_place(letter: char) -> Option<(char, bool)> {
    LAYOUTS.iter().find_map(|layout| {
        let mut pairs = layout.letters.chars().zip(layout.places.chars());
        let (_, place) = pairs.find(|(known, _)| *known == letter)?;
        Some((place, layout.is_certain))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(typed: char, place: Option<char>) -> Option<char> {
        let binding = |key: Key| match key.0.as_char() {
            Some('a' | 'x') => Binding::Decides,
            Some('n' | '/' | 'ч') => Binding::Harmless,
            _ => Binding::Unbound,
        };
        let key = Translator::default().translate(KeyCode::Char(typed).into(), place, binding);
        key.ok()?.code.as_char()
    }

    #[test]
    fn every_letter_has_a_place() {
        for layout in LAYOUTS {
            assert_eq!(layout.letters.chars().count(), layout.places.len());
        }
        for letter in ['т', 'ν', 'מ', 'ㅜ'] {
            assert_eq!(translated(letter, None), Some('n'));
        }
    }

    #[test]
    fn only_a_certain_place_decides() {
        assert_eq!(translated('ф', None), None);
        assert_eq!(translated('ㅁ', None), None);
        assert_eq!(translated('α', None), Some('a'));
        assert_eq!(translated('ф', Some('a')), Some('a'));
        assert_eq!(translated('ф', Some('f')), Some('f'));
    }

    #[test]
    fn a_bound_key_keeps_its_meaning() {
        assert_eq!(translated('ч', Some('x')), Some('ч'));
    }

    #[test]
    fn a_latin_layout_goes_by_its_letters() {
        assert_eq!(translated('q', Some('a')), Some('q'));
        assert_eq!(translated('é', Some('x')), Some('é'));
        assert_eq!(translated('.', Some('/')), Some('/'));
    }
}
