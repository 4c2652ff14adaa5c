//! Asks the terminal whether its background is light. The answer comes in among the user's keys,
//! which are kept for the screen that is about to open.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};

use super::decode::Decoded;
use super::reader;

/// Asks for the colours of text and background, and then for the kind of terminal. Every terminal
/// answers the last, so one that ignores the others costs no wait.
const QUERY: &str = "\x1b]10;?\x07\x1b]11;?\x07\x1b[c";
const TIMEOUT: Duration = Duration::from_millis(500);
/// How bright red, green and blue look, as parts of white.
const LUMA_WEIGHTS: [f32; 3] = [0.299, 0.587, 0.114];
const MID_GREY: f32 = 0.5;

/// Whether the background is light, if the terminal says. `term` is the value of `TERM`.
pub fn is_light(term: &str) -> Option<bool> {
    // GNU Screen answers out of order, and the others not at all.
    let is_screen = term == "screen" || term.starts_with("screen.");
    if is_screen || matches!(term, "" | "dumb" | "Eterm") || !io::stdout().is_terminal() {
        return None;
    }
    let answers = enable_raw_mode().and_then(|()| ask());
    match disable_raw_mode().and(answers) {
        Ok(answers) => is_light_by(&answers),
        Err(error) => {
            tracing::debug!(%error, "cannot ask the terminal for its colours");
            None
        }
    }
}

fn ask() -> io::Result<Vec<Decoded>> {
    let terminal = reader::open_terminal()?;
    let mut output = io::stdout();
    output.write_all(QUERY.as_bytes())?;
    output.flush()?;

    let deadline = Instant::now() + TIMEOUT;
    let mut answers = Vec::new();
    while !answers.contains(&Decoded::DeviceAttributes)
        && let Some(time_left) = deadline.checked_duration_since(Instant::now())
        && let Some(more) = reader::read(&terminal, time_left, true)?
    {
        answers.extend(more);
    }
    Ok(answers)
}

fn is_light_by(answers: &[Decoded]) -> Option<bool> {
    let brightness_of = |prefix| {
        answers.iter().find_map(|answer| match answer {
            Decoded::Colour(text) => brightness(text.strip_prefix(prefix)?),
            _ => None,
        })
    };
    let background = brightness_of("11;")?;
    let text = brightness_of("10;").filter(|text| *text != background);
    Some(background > text.unwrap_or(MID_GREY))
}

/// The brightness from 0 to 1 of a colour such as `rgb:ffff/8000/0000`.
fn brightness(colour: &str) -> Option<f32> {
    let ("rgb" | "rgba", channels) = colour.split_once(':')? else {
        return None;
    };
    let mut channels = channels.split('/');
    let mut sum = 0.0;
    for weight in LUMA_WEIGHTS {
        let digits = channels.next()?;
        let value = f32::from(u16::from_str_radix(digits, 16).ok()?);
        sum += weight * value / (16_f32.powi(digits.len() as i32) - 1.0);
    }
    Some(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_background_is_light_if_it_is_brighter_than_the_text() {
        let is_light = |texts: &[&str]| {
            let answer = |text: &&str| Decoded::Colour(text.to_string());
            is_light_by(&texts.iter().map(answer).collect::<Vec<_>>())
        };
        assert_eq!(
            is_light(&["10;rgb:65/7b/83", "11;rgb:fdfd/f6f6/e3e3"]),
            Some(true)
        );
        assert_eq!(
            is_light(&["10;rgb:f/f/f", "11;rgb:9999/9999/9999"]),
            Some(false)
        );
        assert_eq!(is_light(&["11;rgba:ffff/ffff/ffff/0000"]), Some(true));
        assert_eq!(is_light(&["11;rgb:zz"]), None);
    }
}
