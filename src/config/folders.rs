//! Where the user's settings and data are. `SWISSCHEESE_HOME` puts both in one folder.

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
        let no_home = || {
            UserError::new(
                "cannot find your home folder",
                "set HOME or SWISSCHEESE_HOME",
            )
        };
        if let Some(home) = std::env::var_os("SWISSCHEESE_HOME")
            && !home.is_empty()
        {
            let home = std::path::absolute(home).map_err(|_| no_home())?;
            return Ok(Self {
                config: home.clone(),
                data: home,
            });
        }

        let project = directories::ProjectDirs::from("", "", "swisscheese").ok_or_else(no_home)?;
        let mut config = project.config_dir().to_owned();
        // Terminal users on macOS keep their settings where they would on Linux.
        if cfg!(target_os = "macos")
            && let Some(home) = std::env::home_dir()
        {
            let as_on_linux = home.join(".config/swisscheese");
            if as_on_linux.is_dir() {
                config = as_on_linux;
            }
        }
        Ok(Self {
            config,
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
