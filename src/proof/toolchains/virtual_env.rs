//! Gives a copy a virtual environment of its own, made of links to the packages of the user's.
//!
//! The user's cannot serve as it is. An editable install points at the user's tree, by a `.pth`
//! file or by an import hook, and each script names the user's interpreter. In ours, those files
//! are rewritten for the copy, and an installed version of the project itself is left out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::toolchain::{Access, Installed, children};
use crate::proof::copies::{Entry, Files};
use crate::proof::paths::replace_folder;

const SETTINGS_FILE: &str = "pyvenv.cfg";
/// Its name sorts before those of other `.pth` files, which Python reads in order.
const OWN_PATH_FILE: &str = "0_swisscheese.pth";
/// A larger file in `bin` is a compiled program.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

pub struct VirtualEnv {
    folder: PathBuf,
    /// The checkouts that its editable installs may point at.
    checkouts: Vec<PathBuf>,
    pub path_in_copy: String,
    interpreter: PathBuf,
    settings: String,
    /// The path from `folder` to the installed packages.
    packages: String,
}

impl VirtualEnv {
    /// Returns None unless `folder` is a virtual environment whose interpreter still exists.
    pub fn open(folder: &Path, path_in_copy: String, installed: &Installed) -> Option<Self> {
        let settings = std::fs::read_to_string(folder.join(SETTINGS_FILE)).ok()?;
        let interpreter = folder.join("bin/python").canonicalize().ok()?;
        let packages = children(&folder.join("lib"))
            .into_iter()
            .map(|(name, _)| format!("lib/{name}/site-packages"))
            .find(|path| folder.join(path).is_dir())?;
        // These become visible, so they must be what they seem.
        let interpreter_name = interpreter.file_name()?.to_str()?;
        if !interpreter_name.starts_with("py") || !is_really_inside(&folder.join(&packages), folder)
        {
            return None;
        }
        Some(Self {
            folder: folder.to_owned(),
            checkouts: installed.all_checkouts().cloned().collect(),
            path_in_copy,
            interpreter,
            settings,
            packages,
        })
    }

    fn setting(&self, wanted: &str) -> Option<&str> {
        let mut settings = self
            .settings
            .lines()
            .filter_map(|line| line.split_once('='));
        let (_, value) = settings.find(|(name, _)| name.trim() == wanted)?;
        Some(value.trim())
    }

    pub fn summary(&self) -> String {
        let version = self.setting("version").or(self.setting("version_info"));
        let version = version.unwrap_or("3");
        if self
            .checkouts
            .iter()
            .any(|checkout| self.folder.starts_with(checkout))
        {
            format!(
                "Python {version}, with the packages of {}",
                self.path_in_copy
            )
        } else {
            format!("Python {version}, with the packages of the active virtual environment")
        }
    }

    pub fn has_package(&self, name: &str) -> bool {
        self.folder.join(&self.packages).join(name).exists()
    }

    pub fn add_access(&self, own_modules: &BTreeSet<String>, access: &mut Access) {
        access.programs.push(self.interpreter.clone());
        // Python looks for its standard library from here, which may be a link or, for an
        // interpreter that was copied, another installation.
        if let Some(home) = self.setting("home") {
            access.programs.push(Path::new(home).join("python3"));
        }
        let packages = self.folder.join(&self.packages);
        // An installed version of the project has its secrets unredacted.
        access
            .hidden
            .extend(own_modules.iter().map(|name| packages.join(name)));
        access.readable.push(packages);
        let data = self.folder.join("share");
        if is_really_inside(&data, &self.folder) {
            access.readable.push(data);
        }
        for (name, path) in self.programs() {
            if !is_interpreter(&name) && read_script(&path).is_none() {
                access.readable.push(path);
            }
        }
    }

    /// What is in `bin`, except the scripts that activate it, to which people add their secrets.
    fn programs(&self) -> Vec<(String, PathBuf)> {
        let mut programs = children(&self.folder.join("bin"));
        programs.retain(|(name, path)| {
            let is_own = is_interpreter(name) || is_really_inside(path, &self.folder);
            is_own && path.is_file() && !name.to_lowercase().contains("activate")
        });
        programs
    }

    pub fn add_files(
        &self,
        code: &Path,
        own_modules: &BTreeSet<String>,
        module_path: &[PathBuf],
        files: &mut Files,
    ) {
        let mut add = |path: &str, entry: Entry| {
            files.insert(format!("{}/{path}", self.path_in_copy), entry);
        };
        add(SETTINGS_FILE, Entry::file(&self.settings, false));
        add("lib64", Entry::Link("lib".into()));
        add("share", Entry::Link(self.folder.join("share")));
        for (name, path) in self.programs() {
            let entry = if is_interpreter(&name) {
                Entry::Link(self.interpreter.clone())
            } else if let Some(script) = read_script(&path) {
                Entry::file(
                    self.pointed_at(code, &self.with_own_interpreter(code, &script)),
                    true,
                )
            } else {
                Entry::Link(path)
            };
            add(&format!("bin/{name}"), entry);
        }

        for (name, path) in children(&self.folder.join(&self.packages)) {
            let module = name.strip_suffix(".py").unwrap_or(&name);
            if own_modules.contains(module) || name == "__pycache__" {
                continue;
            }
            let may_name_checkout = name.ends_with(".pth")
                || name.ends_with(".egg-link")
                || name.starts_with('_') && name.ends_with(".py");
            let mut entry = Entry::Link(path.clone());
            if may_name_checkout
                && !path.is_symlink()
                && let Ok(text) = std::fs::read_to_string(&path)
            {
                entry = Entry::file(self.pointed_at(code, &text), false);
            }
            add(&format!("{}/{name}", self.packages), entry);
        }
        // This serves a process that has been started without PYTHONPATH.
        let lines = module_path
            .iter()
            .map(|root| format!("{}\n", root.display()));
        let path_file = Entry::file(lines.collect::<String>(), false);
        add(&format!("{}/{OWN_PATH_FILE}", self.packages), path_file);
    }

    /// A script's first line names the place where the environment was first made.
    fn with_own_interpreter(&self, code: &Path, script: &str) -> String {
        match script.split_once('\n') {
            Some((first_line, rest)) if first_line.contains("/python") => {
                let folder = code.join(&self.path_in_copy);
                format!("#!{}/bin/python\n{rest}", folder.display())
            }
            _ => script.to_owned(),
        }
    }

    /// `text` with the copy's paths in place of the user's.
    fn pointed_at(&self, code: &Path, text: &str) -> String {
        let mut text = replace_folder(text, &self.folder, &code.join(&self.path_in_copy));
        for checkout in &self.checkouts {
            text = replace_folder(&text, checkout, code);
        }
        text
    }
}

/// Whether `path` is in `folder` when all links have been followed.
fn is_really_inside(path: &Path, folder: &Path) -> bool {
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(path), Ok(folder)) => path.starts_with(folder),
        _ => false,
    }
}

fn is_interpreter(name: &str) -> bool {
    let version = name.strip_prefix("python");
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

fn read_script(path: &Path) -> Option<String> {
    if path.metadata().ok()?.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    let text = std::fs::read_to_string(path).ok()?;
    if text.starts_with("#!") {
        Some(text)
    } else {
        None
    }
}
