//! Themes: files that give each role on screen a style.

use std::collections::BTreeMap;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use strum::VariantArray;
use toml::Spanned;

use crate::config::Document;
use crate::model::{HunkState, Severity, UserError};
use crate::syntax::highlight::Token;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");
const LONGEST_ANCESTRY: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Text,
    Dim,
    Border,
    Accent,
    Key,
    Bar,
    Selection,
    Heading,
    LineNumber,
    Added,
    AddedWord,
    AddedSign,
    Removed,
    RemovedWord,
    RemovedSign,
    Search,
    Critical,
    Warning,
    Minor,
    Comment,
    Clear,
    Flagged,
    Contested,
    Unreviewed,
}

impl From<Severity> for Role {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Critical => Self::Critical,
            Severity::Warning => Self::Warning,
            Severity::Nit | Severity::Question => Self::Minor,
        }
    }
}

impl From<HunkState> for Role {
    fn from(state: HunkState) -> Self {
        match state {
            HunkState::Clear => Self::Clear,
            HunkState::Unreviewed => Self::Unreviewed,
            HunkState::Flagged => Self::Flagged,
            HunkState::Contested => Self::Contested,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Theme {
    pub name: String,
    roles: [Style; Role::VARIANTS.len()],
    tokens: [Style; Token::VARIANTS.len()],
}

impl Theme {
    pub fn style(&self, role: impl Into<Role>) -> Style {
        self.roles[role.into() as usize]
    }

    pub fn token(&self, token: Token) -> Style {
        self.tokens[token as usize]
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemeFile {
    extends: Option<String>,
    #[serde(default)]
    palette: BTreeMap<String, String>,
    #[serde(default)]
    styles: BTreeMap<Role, Spanned<String>>,
    #[serde(default)]
    syntax: BTreeMap<Token, Spanned<String>>,
}

/// The shipped themes and the user's, for one terminal.
pub struct Themes {
    pub folder: PathBuf,
    pub true_colour: bool,
}

impl Themes {
    pub fn names(&self) -> Vec<String> {
        let own = self
            .folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let paths = own.chain(SHIPPED.files().map(|file| file.path().to_owned()));
        let mut names: Vec<_> = paths
            .filter_map(|path| {
                Some(
                    path.file_name()?
                        .to_str()?
                        .strip_suffix(".toml")?
                        .to_owned(),
                )
            })
            .collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn load(&self, name: &str) -> Result<Theme, UserError> {
        let mut ancestry: Vec<(String, Document, ThemeFile)> = Vec::new();
        let mut next = Some(name.to_owned());
        while let Some(name) = next {
            if ancestry.len() == LONGEST_ANCESTRY {
                return Err(UserError::new(
                    format!("the theme `{name}` extends itself"),
                    "remove one `extends`",
                ));
            }
            // A user's theme may extend the shipped one whose name it takes.
            let document = self.document(&name, ancestry.iter().all(|(seen, ..)| *seen != name))?;
            let file: ThemeFile = document.toml()?;
            next = file.extends.clone();
            ancestry.push((name, document, file));
        }
        let palette: BTreeMap<_, _> = ancestry
            .iter()
            .rev()
            .flat_map(|(.., file)| file.palette.clone())
            .collect();
        let mut theme = Theme {
            name: name.to_owned(),
            ..Theme::default()
        };
        for (_, document, file) in ancestry.iter().rev() {
            let style = |text: &Spanned<String>| {
                let hint = "use a name of the palette, #rrggbb, 0 to 255, or one of the terminal's colours";
                self.style(text.get_ref(), &palette).map_err(|word| {
                    document.fault(text.span().start, format!("`{word}` is no colour"), hint)
                })
            };
            for (role, text) in &file.styles {
                theme.roles[*role as usize] = style(text)?;
            }
            for (token, text) in &file.syntax {
                theme.tokens[*token as usize] = style(text)?;
            }
        }
        Ok(theme)
    }

    fn document(&self, name: &str, may_be_own: bool) -> Result<Document, UserError> {
        let file = format!("{name}.toml");
        let own = if may_be_own {
            Document::read(&self.folder.join(&file))?
        } else {
            None
        };
        let found = own.or_else(|| {
            SHIPPED
                .get_file(&file)
                .map(|shipped| Document::new(file.as_str(), shipped.contents()))
        });
        found.ok_or_else(|| {
            UserError::new(
                format!("there is no theme `{name}`"),
                format!("choose from: auto, {}", self.names().join(", ")),
            )
        })
    }

    /// Reads "red on #202020 bold". The error is the word that it does not know.
    fn style(&self, text: &str, palette: &BTreeMap<String, String>) -> Result<Style, String> {
        let colour = |word: &str| {
            let value = palette.get(word).map_or(word, String::as_str);
            self.colour(value).ok_or_else(|| value.to_owned())
        };
        let (mut style, mut words) = (Style::new(), text.split_whitespace());
        while let Some(word) = words.next() {
            style = match word {
                "bold" => style.add_modifier(Modifier::BOLD),
                "dim" => style.add_modifier(Modifier::DIM),
                "italic" => style.add_modifier(Modifier::ITALIC),
                "underline" => style.add_modifier(Modifier::UNDERLINED),
                "reverse" => style.add_modifier(Modifier::REVERSED),
                "on" => style.bg(colour(words.next().unwrap_or(word))?),
                _ => style.fg(colour(word)?),
            };
        }
        Ok(style)
    }

    /// After a slash comes the colour for terminals that have only 256, where the nearest would
    /// lose a tint.
    fn colour(&self, text: &str) -> Option<Color> {
        let (exact, fallback) = text
            .split_once('/')
            .map_or((text, None), |(exact, fallback)| (exact, Some(fallback)));
        match (exact.parse().ok()?, fallback) {
            (colour, _) if self.true_colour => Some(colour),
            (_, Some(fallback)) => fallback.parse().ok(),
            (Color::Rgb(red, green, blue), None) => Some(nearest_of_256([red, green, blue])),
            (colour, None) => Some(colour),
        }
    }
}

fn nearest_of_256(wanted: [u8; 3]) -> Color {
    let rgb = |index: u8| match index {
        232.. => [8 + 10 * (index - 232); 3],
        _ => {
            [36, 6, 1].map(|step| [0, 95, 135, 175, 215, 255][usize::from((index - 16) / step % 6)])
        }
    };
    let distance = |index: &u8| {
        rgb(*index)
            .into_iter()
            .zip(wanted)
            .map(|(a, b)| u32::from(a.abs_diff(b)).pow(2))
            .sum::<u32>()
    };
    Color::Indexed((16..=255).min_by_key(distance).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_own(text: &str, true_colour: bool) -> Result<Theme, UserError> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("dark.toml"), text).unwrap();
        Themes {
            folder: folder.path().into(),
            true_colour,
        }
        .load("dark")
    }

    #[test]
    fn every_shipped_theme_loads_and_the_plain_ones_keep_their_word() {
        let themes = Themes {
            folder: "/nonexistent".into(),
            true_colour: true,
        };
        let colours = |name: &str| {
            themes
                .load(name)
                .unwrap()
                .roles
                .into_iter()
                .flat_map(|style| [style.fg, style.bg])
                .flatten()
                .collect::<Vec<_>>()
        };
        assert_eq!(
            themes
                .names()
                .iter()
                .filter(|name| !colours(name).is_empty())
                .count(),
            5
        );
        assert!(
            colours("ansi")
                .iter()
                .all(|colour| !matches!(colour, Color::Rgb(..) | Color::Indexed(_)))
        );
        assert_eq!(colours("mono"), []);
    }

    #[test]
    fn a_palette_of_the_users_recolours_the_theme_that_it_extends() {
        let own = "extends = 'dark'\n[palette]\nred = '#ff0000'";
        assert_eq!(
            with_own(own, true).unwrap().style(Role::Critical).fg,
            Some(Color::Rgb(255, 0, 0))
        );
        let reduced = with_own(own, false).unwrap();
        assert_eq!(
            (
                reduced.style(Role::Critical).fg,
                reduced.style(Role::Added).bg
            ),
            (Some(Color::Indexed(196)), Some(Color::Indexed(22)))
        );
    }

    #[test]
    fn a_fault_names_its_line() {
        assert!(
            with_own("[styles]\nkey = 'bold mauve'", true)
                .unwrap_err()
                .cause
                .ends_with("dark.toml:2: `mauve` is no colour")
        );
    }
}
