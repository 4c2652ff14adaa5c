//! Where the user's files are.

use std::path::PathBuf;

use crate::model::UserError;

#[derive(Clone, Debug)]
pub struct Folders {
    /// `config.toml` and `themes/`.
    pub config: PathBuf,
    /// The database and `runs/`.
    pub data: PathBuf,
}

impl Folders {
    pub fn locate() -> Result<Self, UserError> {
        let nowhere = || {
            UserError::new(
                "cannot find your home folder",
                "set HOME or SWISSCHEESE_HOME",
            )
        };
        if let Some(home) = std::env::var_os("SWISSCHEESE_HOME").filter(|home| !home.is_empty()) {
            let home = std::path::absolute(home).map_err(|_| nowhere())?;
            return Ok(Self {
                config: home.clone(),
                data: home,
            });
        }
        let project = directories::ProjectDirs::from("", "", "swisscheese").ok_or_else(nowhere)?;
        // Terminal users on macOS keep their settings where they would on Linux.
        let dotted = std::env::home_dir().map(|home| home.join(".config/swisscheese"));
        let dotted = dotted.filter(|folder| cfg!(target_os = "macos") && folder.is_dir());
        Ok(Self {
            config: dotted.unwrap_or_else(|| project.config_dir().into()),
            data: project.data_dir().into(),
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn packs(&self) -> PathBuf {
        self.config.join("packs")
    }

    pub fn themes(&self) -> PathBuf {
        self.config.join("themes")
    }
}
