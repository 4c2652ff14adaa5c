//! Turns the bytes from a terminal into keys, mouse events, pastes and answers to queries.
//!
//! A sequence that is not known is dropped whole, so that its letters are never taken for keys.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};

use super::kitty;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// The old mouse encoding adds this to each number, to make it printable.
const OLD_MOUSE_OFFSET: u32 = 32;

/// Something that the user has done.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub event: Event,
    /// What the key would type on a US keyboard, if the terminal has said so.
    pub place: Option<char>,
}

impl From<Event> for Input {
    fn from(event: Event) -> Self {
        Self { event, place: None }
    }
}

#[derive(Debug, PartialEq)]
pub enum Decoded {
    Input(Input),
    /// An answer such as `11;rgb:0000/0000/0000`.
    Colour(String),
    /// The answer to the question what kind of terminal this is.
    DeviceAttributes,
}

/// Decodes and removes all that is complete in `bytes`.
pub fn drain(bytes: &mut Vec<u8>) -> Vec<Decoded> {
    let mut decoded = Vec::new();
    let mut start = 0;
    while let Some(length) = next(&bytes[start..], &mut decoded) {
        start += length;
    }
    bytes.drain(..start);
    decoded
}

/// The key that `bytes` are if nothing follows, although they could also start a sequence.
pub fn ambiguous_key(bytes: &[u8]) -> Option<Input> {
    let key = match bytes {
        [ESC] => KeyCode::Esc.into(),
        [ESC, byte @ (b'[' | b']' | b'O')] => {
            KeyEvent::new(KeyCode::Char(char::from(*byte)), KeyModifiers::ALT)
        }
        _ => return None,
    };
    Some(Event::Key(key).into())
}

/// Decodes the start of `bytes`, and returns its length. It is `None` if more must come first.
fn next(bytes: &[u8], out: &mut Vec<Decoded>) -> Option<usize> {
    match bytes {
        [] | [ESC] | [ESC, b'O' | b']'] => None,
        [ESC, b'[', ..] => control_sequence(bytes, out),
        [ESC, b']', b'0'..=b'9', ..] => colour_answer(bytes, out),
        [ESC, b'O', letter, ..] => {
            if let Some(code) = lettered_key(*letter) {
                push(out, Event::Key(code.into()));
            }
            Some(3)
        }
        [ESC, ESC, ..] => {
            push(out, Event::Key(KeyCode::Esc.into()));
            Some(1)
        }
        [ESC, rest @ ..] => Some(1 + plain_key(rest, KeyModifiers::ALT, out)?),
        _ => plain_key(bytes, KeyModifiers::NONE, out),
    }
}

fn push(out: &mut Vec<Decoded>, event: Event) {
    out.push(Decoded::Input(event.into()));
}

fn plain_key(bytes: &[u8], mut modifiers: KeyModifiers, out: &mut Vec<Decoded>) -> Option<usize> {
    let start = &bytes[..bytes.len().min(4)];
    let Some(character) = start.utf8_chunks().next()?.valid().chars().next() else {
        // A character that is cut off has no length yet. Bytes that are no UTF-8 are skipped.
        return std::str::from_utf8(start).err()?.error_len();
    };
    let mut with_control = |letter: u8| {
        modifiers |= KeyModifiers::CONTROL;
        KeyCode::Char(char::from(letter))
    };
    let code = match bytes[0] {
        b'\r' => KeyCode::Enter,
        b'\t' => KeyCode::Tab,
        0x7f => KeyCode::Backspace,
        0 => with_control(b' '),
        byte @ 0x01..=0x1a => with_control(byte - 0x01 + b'a'),
        byte @ 0x1c..=0x1f => with_control(byte - 0x1c + b'4'),
        _ => KeyCode::Char(character),
    };
    modifiers.set(KeyModifiers::SHIFT, character.is_uppercase());
    push(out, Event::Key(KeyEvent::new(code, modifiers)));
    Some(character.len_utf8())
}

fn colour_answer(bytes: &[u8], out: &mut Vec<Decoded>) -> Option<usize> {
    let body = &bytes[2..];
    let end = body.iter().position(u8::is_ascii_control)?;
    let terminator = match body[end..] {
        [ESC] => return None,
        [ESC, b'\\', ..] => 2,
        [BEL, ..] => 1,
        _ => 0,
    };
    let answer = String::from_utf8_lossy(&body[..end]);
    out.push(Decoded::Colour(answer.into_owned()));
    Some(2 + end + terminator)
}

fn control_sequence(bytes: &[u8], out: &mut Vec<Decoded>) -> Option<usize> {
    if let Some(rest) = bytes.strip_prefix(PASTE_START) {
        let end = rest
            .windows(PASTE_END.len())
            .position(|window| window == PASTE_END)?;
        let text = String::from_utf8_lossy(&rest[..end]);
        push(out, Event::Paste(text.into_owned()));
        return Some(PASTE_START.len() + end + PASTE_END.len());
    }

    let body = &bytes[2..];
    match body {
        [b'M', button, x, y, ..] => {
            let number = |byte: &u8| u32::from(*byte).saturating_sub(OLD_MOUSE_OFFSET);
            if let Some(event) = mouse(number(button), number(x), number(y), false) {
                push(out, event);
            }
            return Some(6);
        }
        // The Linux console has its own sequences for F1 to F5.
        [b'[', letter, ..] => {
            if (b'A'..=b'E').contains(letter) {
                push(out, Event::Key(KeyCode::F(letter - b'A' + 1).into()));
            }
            return Some(4);
        }
        [b'M' | b'[', ..] => return None,
        _ => {}
    }

    let end = body.iter().position(|byte| !(b' '..=b'?').contains(byte))?;
    if !body[end].is_ascii_graphic() {
        // The sequence has been cut short by the next key.
        return Some(2 + end);
    }
    let parameters = String::from_utf8_lossy(&body[..end]);
    match body[end] {
        b'c' if parameters.starts_with('?') => out.push(Decoded::DeviceAttributes),
        b'u' => {
            for (key, place) in kitty::keys(&parameters) {
                let event = Event::Key(key);
                out.push(Decoded::Input(Input { event, place }));
            }
        }
        last => {
            if let Some(event) = sequence_event(&parameters, last) {
                push(out, event);
            }
        }
    }
    Some(2 + end + 1)
}

fn sequence_event(parameters: &str, last: u8) -> Option<Event> {
    if matches!(last, b'M' | b'm') {
        let numbers = parameters.trim_start_matches('<');
        let number = |field| kitty::number(numbers, field, 0);
        // urxvt sends no `<`, and its buttons are as in the old encoding.
        let is_urxvt = numbers == parameters;
        let offset = if is_urxvt { OLD_MOUSE_OFFSET } else { 0 };
        let button = number(0)?.checked_sub(offset)?;
        return mouse(button, number(1)?, number(2)?, last == b'm');
    }
    let code = match last {
        b'~' => numbered_key(kitty::number(parameters, 0, 0)?)?,
        b'Z' => {
            return Some(Event::Key(KeyEvent::new(
                KeyCode::BackTab,
                KeyModifiers::SHIFT,
            )));
        }
        letter => lettered_key(letter)?,
    };
    Some(Event::Key(KeyEvent::new(
        code,
        kitty::modifiers(parameters)?,
    )))
}

fn lettered_key(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'H' => KeyCode::Home,
        b'F' => KeyCode::End,
        b'P'..=b'S' => KeyCode::F(letter - b'P' + 1),
        _ => return None,
    })
}

fn numbered_key(number: u32) -> Option<KeyCode> {
    const FUNCTION_KEYS: [u32; 20] = [
        11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34,
    ];
    Some(match number {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        _ => KeyCode::F(FUNCTION_KEYS.iter().position(|key| *key == number)? as u8 + 1),
    })
}

/// The mouse event for xterm's `code`, at a column and a row that count from 1.
fn mouse(code: u32, x: u32, y: u32, is_release: bool) -> Option<Event> {
    const MODIFIER_BITS: u32 = 4 | 8 | 16;
    const BUTTONS: [MouseButton; 3] = [MouseButton::Left, MouseButton::Middle, MouseButton::Right];
    let kind = match (code & !MODIFIER_BITS) as usize {
        button @ 0..=2 if is_release => MouseEventKind::Up(BUTTONS[button]),
        button @ 0..=2 => MouseEventKind::Down(BUTTONS[button]),
        3 => MouseEventKind::Up(MouseButton::Left),
        dragged @ 32..=34 => MouseEventKind::Drag(BUTTONS[dragged - 32]),
        64 => MouseEventKind::ScrollUp,
        65 => MouseEventKind::ScrollDown,
        66 => MouseEventKind::ScrollLeft,
        67 => MouseEventKind::ScrollRight,
        // A mouse that only moves means nothing to the cockpit.
        _ => return None,
    };
    Some(Event::Mouse(MouseEvent {
        kind,
        column: u16::try_from(x.checked_sub(1)?).ok()?,
        row: u16::try_from(y.checked_sub(1)?).ok()?,
        modifiers: KeyModifiers::NONE,
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cockpit::keymap::Key;

    /// Names each key in `bytes`, with its place after an `@`.
    fn keys(bytes: &str) -> String {
        let mut names = Vec::new();
        for decoded in drain(&mut bytes.as_bytes().to_vec()) {
            if let Decoded::Input(Input {
                event: Event::Key(key),
                place,
            }) = decoded
            {
                let place = place.map(|place| format!("@{place}")).unwrap_or_default();
                names.push(format!("{}{place}", Key::from(key)));
            }
        }
        names.join(" ")
    }

    #[test]
    fn keys_of_an_ordinary_terminal_are_read() {
        let bytes = "aФ\r\x04\x1bx\x1b[A\x1bOB\x1b[6~\x1b[Z\x1b[15~\x1b[1;5C\x7f";
        assert_eq!(keys(bytes), "a Ф Enter ^d M-x ↑ ↓ PgDn S-Tab F5 ^→ Bksp");
    }

    #[test]
    fn the_protocol_gives_a_letter_and_its_place() {
        assert_eq!(keys("\x1b[1092::97;;1092u"), "ф@a");
        assert_eq!(keys("\x1b[1072:1040:102;2;1040u"), "А@F");
        assert_eq!(keys("\x1b[1078:1046:59;2;1046u"), "Ж@:");
        assert_eq!(keys("\x1b[1089::99;5u"), "^с@c");
    }

    #[test]
    fn the_protocol_changes_no_latin_key() {
        let bytes = "\x1b[27u\x1b[110:78;2;78u\x1b[47:63;2u\x1b[97;65u\x1b[9;2u\x1b[13;129u";
        assert_eq!(keys(bytes), "Esc N ? A S-Tab Enter");
        assert_eq!(
            keys("\x1b[91;5u\x1b[57414u\x1b[57420u\x1b[32;;32u"),
            "Esc Enter ↓ Space"
        );
    }

    #[test]
    fn shift_alone_a_release_and_cmd_a_are_no_keys() {
        assert_eq!(keys("\x1b[57441;2u\x1b[97;1:3u\x1b[97;9u\x1b[?29u"), "");
    }

    #[test]
    fn composed_text_is_typed_as_it_is() {
        assert_eq!(keys("\x1b[0;;54620:44544u\x1b[97;3;229u"), "한 글 å");
    }

    #[test]
    fn answers_and_pastes_between_keys_are_no_keys() {
        let bytes = "j\x1b]11;rgb:aaaa/0/0\x1b\\k\x1b[?62;22c\x1b[200~ax\x1b[201~\x1b[<0;3;4Mn";
        assert_eq!(keys(bytes), "j k n");
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(1000))]

        #[test]
        fn it_does_not_matter_how_the_bytes_are_split(
            text in r"(\x1b|\x1b\[|\x1b\]1|\x1b\[20[01]~|[0-9;:<uMO~aф\\\[\x07]){0,30}",
        ) {
            let mut pending = Vec::new();
            let mut one_by_one = Vec::new();
            for byte in text.bytes() {
                pending.push(byte);
                one_by_one.extend(drain(&mut pending));
            }
            prop_assert_eq!(one_by_one, drain(&mut text.into_bytes()));
        }
    }
}
