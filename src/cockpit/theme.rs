//! Themes: files that give each role on screen a style. Drawing code names only roles, never
//! colours, so a theme can restyle everything.

use std::collections::BTreeMap;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use serde::Deserialize;
use strum::VariantArray;
use toml::Spanned;

use super::terminal;
use crate::config::{Config, Document, Folders};
use crate::model::{HunkState, Severity, UserError};
use crate::syntax::highlight::Token;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");
const MAX_EXTENDS_DEPTH: usize = 8;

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

    pub fn span(&self, text: impl Into<String>, role: impl Into<Role>) -> Span<'static> {
        Span::styled(text.into(), self.style(role))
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

/// One file of a theme's `extends` chain.
struct ThemeSource {
    name: String,
    document: Document,
    file: ThemeFile,
}

/// The theme that the settings name, unless they leave it to the terminal.
pub fn configured_name(config: &Config) -> Option<&str> {
    config.theme.as_deref().filter(|name| *name != "auto")
}

/// The built-in themes and the user's, for one terminal.
pub struct Themes {
    pub folder: PathBuf,
    pub true_colour: bool,
}

impl Themes {
    pub fn for_terminal(folders: &Folders) -> Self {
        Self {
            folder: folders.themes(),
            true_colour: terminal::has_true_colour(),
        }
    }

    pub fn names(&self) -> Vec<String> {
        let mut paths: Vec<PathBuf> = BUILT_IN
            .files()
            .map(|file| file.path().to_owned())
            .collect();
        match self.folder.read_dir() {
            Ok(entries) => paths.extend(entries.flatten().map(|entry| entry.path())),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => tracing::debug!(%error, "cannot list the user's themes"),
        }

        let name_of = |path: &PathBuf| {
            Some(
                path.file_name()?
                    .to_str()?
                    .strip_suffix(".toml")?
                    .to_owned(),
            )
        };
        let mut names: Vec<_> = paths.iter().filter_map(name_of).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Loads the configured theme, or else the one that suits the terminal.
    pub fn load_configured(&self, config: &Config) -> Result<Theme, UserError> {
        match configured_name(config) {
            Some(name) => self.load(name),
            None => self.load(terminal::detect_theme()),
        }
    }

    pub fn load(&self, name: &str) -> Result<Theme, UserError> {
        tracing::debug!(name, "loading a theme");
        let chain = self.read_chain(name)?;
        // A theme's palette also recolours the styles that it inherits.
        let palette: BTreeMap<_, _> = chain
            .iter()
            .rev()
            .flat_map(|source| source.file.palette.clone())
            .collect();

        let mut theme = Theme {
            name: name.to_owned(),
            ..Theme::default()
        };
        for ThemeSource { document, file, .. } in chain.iter().rev() {
            let parse = |text: &Spanned<String>| {
                self.parse_style(text.get_ref(), &palette).map_err(|word| {
                    let hint = "use a name from [palette], #rrggbb, 0 to 255, or a terminal colour";
                    document.error_at(text.span().start, format!("unknown colour `{word}`"), hint)
                })
            };
            for (role, text) in &file.styles {
                theme.roles[*role as usize] = parse(text)?;
            }
            for (token, text) in &file.syntax {
                theme.tokens[*token as usize] = parse(text)?;
            }
        }
        Ok(theme)
    }

    /// Reads a theme, then the one that it extends, and so on.
    fn read_chain(&self, name: &str) -> Result<Vec<ThemeSource>, UserError> {
        let mut chain: Vec<ThemeSource> = Vec::new();
        let mut next = Some(name.to_owned());
        while let Some(name) = next {
            if chain.len() == MAX_EXTENDS_DEPTH {
                return Err(UserError::new(
                    format!("the theme `{name}` extends itself"),
                    "remove one `extends`",
                ));
            }
            // A user's theme may extend the built-in one whose name it takes.
            let only_built_in = chain.iter().any(|source| source.name == name);
            let document = self.read(&name, only_built_in)?;
            let file: ThemeFile = document.parse_toml()?;
            next = file.extends.clone();
            chain.push(ThemeSource {
                name,
                document,
                file,
            });
        }
        Ok(chain)
    }

    fn read(&self, name: &str, only_built_in: bool) -> Result<Document, UserError> {
        let file_name = format!("{name}.toml");
        if !only_built_in && let Some(document) = Document::read(&self.folder.join(&file_name))? {
            return Ok(document);
        }
        match BUILT_IN.get_file(&file_name) {
            Some(file) => Ok(Document::new(file_name.as_str(), file.contents())),
            None => Err(UserError::new(
                format!("there is no theme `{name}`"),
                format!("choose from: auto, {}", self.names().join(", ")),
            )),
        }
    }

    /// Reads "red on #202020 bold". The error is the word that it does not know.
    fn parse_style(&self, text: &str, palette: &BTreeMap<String, String>) -> Result<Style, String> {
        let colour = |word: &str| {
            let value = palette.get(word).map_or(word, String::as_str);
            self.parse_colour(value).ok_or_else(|| value.to_owned())
        };

        let mut style = Style::new();
        let mut words = text.split_whitespace();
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
    fn parse_colour(&self, text: &str) -> Option<Color> {
        let (exact, fallback) = match text.split_once('/') {
            Some((exact, fallback)) => (exact, Some(fallback)),
            None => (text, None),
        };
        match (exact.parse().ok()?, fallback) {
            (colour, _) if self.true_colour => Some(colour),
            (_, Some(fallback)) => fallback.parse().ok(),
            (Color::Rgb(red, green, blue), None) => Some(nearest_of_256([red, green, blue])),
            (colour, None) => Some(colour),
        }
    }
}

/// The first 16 colours are left out, because each terminal has its own.
fn nearest_of_256(wanted: [u8; 3]) -> Color {
    let distance = |index: &u8| -> u32 {
        let channels = rgb_of_indexed(*index).into_iter().zip(wanted);
        channels.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    Color::Indexed((16..=255).min_by_key(distance).unwrap_or(16))
}

/// Colours 16 to 231 are a cube with six levels a side, and the rest are greys.
fn rgb_of_indexed(index: u8) -> [u8; 3] {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    if index >= 232 {
        return [8 + 10 * (index - 232); 3];
    }
    let cube = usize::from(index - 16);
    [LEVELS[cube / 36], LEVELS[cube / 6 % 6], LEVELS[cube % 6]]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_user_theme(text: &str, true_colour: bool) -> Result<Theme, UserError> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("dark.toml"), text).unwrap();
        Themes {
            folder: folder.path().into(),
            true_colour,
        }
        .load("dark")
    }

    #[test]
    fn every_built_in_theme_loads_and_the_plain_ones_stay_plain() {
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
        let text = "extends = 'dark'\n[palette]\nred = '#ff0000'";
        assert_eq!(
            load_user_theme(text, true)
                .unwrap()
                .style(Role::Critical)
                .fg,
            Some(Color::Rgb(255, 0, 0))
        );
        let reduced = load_user_theme(text, false).unwrap();
        assert_eq!(
            (
                reduced.style(Role::Critical).fg,
                reduced.style(Role::Added).bg
            ),
            (Some(Color::Indexed(196)), Some(Color::Indexed(22)))
        );
    }

    #[test]
    fn an_error_names_its_line() {
        assert!(
            load_user_theme("[styles]\nkey = 'bold mauve'", true)
                .unwrap_err()
                .cause
                .ends_with("dark.toml:2: unknown colour `mauve`")
        );
    }
}
