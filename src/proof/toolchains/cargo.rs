//! Cargo: offline, from the crates that the user has downloaded, into a target folder for each
//! copy.
//!
//! Cargo's home here is a folder of ours with links to the user's downloads, so that neither the
//! user's credentials nor the user's settings are in reach. Its path never changes, since Cargo
//! would then build every dependency again.
//!
//! Cargo names what it builds by paths within the workspace, and so cannot tell the head's crates
//! from the base's. That is why only dependencies ever pass from one target folder to another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use toml::{Table, Value};

use super::toolchain::{
    Access, Build, Environment, Installed, Task, Toolchain, ask, children, enclosing, find_program,
    words,
};
use crate::proof::copies::{
    Entry, Files, Leftovers, Tree, WorkingCopy, is_inside, join, write_files,
};
use crate::sandbox::environment;

pub const EXTENSIONS: &[&str] = &["rs"];
const BUILD_FOLDER: &str = "cargo";
const DOWNLOADS: [&str; 2] = ["registry", "git"];
/// The settings that say where crates come from, and so where their downloads are.
const SOURCE_KEYS: [&str; 5] = [
    "index",
    "registry",
    "replace-with",
    "directory",
    "local-registry",
];
/// With these, a build could run a program of the reproduction's, or write elsewhere.
const UNSAFE_OPTIONS: [&str; 4] = ["--config", "-Z", "--target-dir", "-C"];
/// The length of the hash in the name of each thing that Cargo builds.
const HASH_LENGTH: usize = 16;

struct Cargo {
    program: PathBuf,
    /// The toolchain's folder.
    sysroot: PathBuf,
    version: String,
    /// The home that has the downloads.
    real_home: PathBuf,
    own_home: PathBuf,
    settings: Table,
    /// The folders that have a `Cargo.toml`.
    projects: BTreeSet<String>,
}

pub fn find(tree: &Tree, installed: &Installed) -> Option<Box<dyn Toolchain>> {
    let default = ask(&find_program("rustc")?, &["--print", "sysroot"])?;
    let default = PathBuf::from(default.first()?);
    let sysroot = pinned_toolchain(tree, &default).unwrap_or(default);
    let mut program = sysroot.join("bin/cargo");
    if !program.exists() {
        program = find_program("cargo")?;
    }
    let version = ask(&program, &["--version"])?;
    let version = version.first()?.split(' ').nth(1)?.to_owned();

    let real_home = match (&installed.setup_home, environment::value("CARGO_HOME")) {
        (Some(home), _) if home.join(".cargo/registry").exists() => home.join(".cargo"),
        (_, Some(home)) => home.into(),
        _ => std::env::home_dir().unwrap_or_default().join(".cargo"),
    };
    let settings = source_settings(&real_home);
    let own_home = match &installed.setup_home {
        Some(home) if real_home.starts_with(home) => real_home.clone(),
        _ => {
            let digest = Sha256::digest(format!("{}\n{settings}", real_home.display()));
            let name = format!("cargo-home-{}", hex::encode(&digest[..6]));
            installed.cache_folder.join(name)
        }
    };
    Some(Box::new(Cargo {
        program,
        sysroot,
        version,
        real_home,
        own_home,
        settings,
        projects: tree.folders_with(&["Cargo.toml"]),
    }))
}

/// The toolchain that the project asks for, if rustup has it beside the default one.
fn pinned_toolchain(tree: &Tree, default: &Path) -> Option<PathBuf> {
    let names = ["rust-toolchain.toml", "rust-toolchain"];
    let folders = tree.folders_with(&names);
    let folder = folders.first()?;
    let text = names
        .iter()
        .find_map(|name| tree.text(&join(folder, name)))?;
    let channel = match text.parse::<Table>() {
        Ok(table) => table.get("toolchain")?.get("channel")?.as_str()?.to_owned(),
        Err(_) => text.trim().to_owned(),
    };
    let toolchains = default.parent()?;
    if !toolchains.ends_with("toolchains") {
        return None;
    }
    let prefixes = [format!("{channel}-"), format!("{channel}.")];
    let (_, path) = children(toolchains)
        .into_iter()
        .rfind(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)))?;
    Some(path)
}

/// The part of the user's settings that names mirrors and registries, without any secret.
fn source_settings(home: &Path) -> Table {
    let mut kept = Table::new();
    let text = std::fs::read_to_string(home.join("config.toml"))
        .or_else(|_| std::fs::read_to_string(home.join("config")));
    let Ok(Ok(mut settings)) = text.map(|text| text.parse::<Table>()) else {
        return kept;
    };
    for section in ["source", "registries"] {
        let Some(Value::Table(mut sources)) = settings.remove(section) else {
            continue;
        };
        for (_, source) in sources.iter_mut() {
            if let Value::Table(keys) = source {
                keys.retain(|key, value| {
                    SOURCE_KEYS.contains(&key) && value.as_str().is_some_and(has_no_login)
                });
            }
        }
        kept.insert(section.into(), sources.into());
    }
    kept
}

fn has_no_login(address: &str) -> bool {
    !address.contains('?') && !address.replace("://git@", "://").contains('@')
}

/// The hash of the build that a file in the target folder belongs to.
fn build_hash(path: &str) -> Option<&str> {
    path.split(['/', '-', '.'])
        .find(|part| part.len() == HASH_LENGTH && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The command that builds what `command` would run, if it is a plain call of Cargo.
fn without_running(command: &[String]) -> Option<Vec<String>> {
    let mut build: Vec<String> = command
        .iter()
        .take_while(|word| *word != "--")
        .cloned()
        .collect();
    let is_unsafe = |word: &String| UNSAFE_OPTIONS.iter().any(|option| word.starts_with(option));
    if build.first()? != "cargo" || build.iter().any(|word| is_unsafe(word) || word == "--doc") {
        return None;
    }
    let action = build
        .iter()
        .skip(1)
        .position(|word| !word.starts_with('-'))?
        + 1;
    match build[action].as_str() {
        "test" if build.iter().any(|word| word == "--no-run") => {}
        "test" => build.insert(action + 1, "--no-run".into()),
        "run" => build[action] = "build".into(),
        "build" | "check" => {}
        _ => return None,
    }
    Some(build)
}

impl Cargo {
    /// `command`, for the outermost project that has the file `focus`.
    fn for_workspace(&self, command: &str, focus: &str) -> Option<Vec<String>> {
        let project = enclosing(&self.projects, focus).pop();
        let project = project.or(self.projects.first().map(String::as_str))?;
        let mut command = words(command);
        if !project.is_empty() {
            command.push(format!("--manifest-path=./{project}/Cargo.toml"));
        }
        Some(command)
    }
}

impl Toolchain for Cargo {
    fn extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn summary(&self) -> String {
        let has_crates = self.real_home.join("registry/src").exists();
        let crates = if has_crates { "the" } else { "no" };
        format!(
            "Cargo {}, offline, with {crates} downloaded crates",
            self.version
        )
    }

    fn instructions(&self) -> String {
        "Add an integration test, tests/repro_NAME.rs, in the folder of the crate that it tests, \
         and use [\"cargo\", \"test\", \"--manifest-path\", \"FOLDER/Cargo.toml\", \"--test\", \
         \"repro_NAME\"], with that crate's own manifest. Do not use -p, since a dependency can \
         have the same name. Call cargo directly, not from a \
         script: its build then does not count against the time limit. The test can use the \
         crate's public items and its dependencies, and start its programs by \
         env!(\"CARGO_BIN_EXE_NAME\"). To reach private code, include its file with \
         #[path = \"../src/FILE.rs\"] mod. If Cargo.toml has `autotests = false`, add \
         examples/repro_NAME.rs and use `cargo run --example`, or use [\"sh\", \"repro_NAME.sh\"] \
         with a script that calls `cargo run -q --`."
            .into()
    }

    fn add_access(&self, access: &mut Access) {
        access.add_tool("cargo", &self.program);
        for name in ["rustc", "rustdoc"] {
            access.add_tool(name, &self.sysroot.join("bin").join(name));
        }
        let parts = ["lib", "libexec"];
        access
            .readable
            .extend(parts.map(|part| self.sysroot.join(part)));
        access.readable.push(self.own_home.clone());
        access
            .readable
            .extend(DOWNLOADS.map(|name| self.real_home.join(name)));
        if let Some(Value::Table(sources)) = self.settings.get("source") {
            for source in sources.values() {
                let folder = source.get("directory").or(source.get("local-registry"));
                access
                    .readable
                    .extend(folder.and_then(Value::as_str).map(PathBuf::from));
            }
        }
    }

    fn create_folders(&self) -> std::io::Result<()> {
        if self.own_home.exists() {
            return Ok(());
        }
        let mut files = Files::new();
        files.insert(
            "config.toml".into(),
            Entry::file(self.settings.to_string(), false),
        );
        for name in DOWNLOADS {
            files.insert(name.into(), Entry::Link(self.real_home.join(name)));
        }
        let draft = tempfile::tempdir_in(self.own_home.with_file_name(""))?;
        write_files(draft.path(), &files)?;
        match std::fs::rename(draft.path(), &self.own_home) {
            // Another run has made the same folder meanwhile.
            Err(_) if self.own_home.exists() => Ok(()),
            result => result,
        }
    }

    fn add_files(&self, code: &Path, files: &mut Files) {
        // Scripts look for programs in target/debug.
        if self.projects.contains("") {
            files.insert(
                "target".into(),
                Entry::Link(code.with_file_name(BUILD_FOLDER)),
            );
        }
    }

    fn add_variables(&self, folder: &Path, _focus: &str, environment: &mut Environment) {
        environment.set("CARGO_HOME", &self.own_home);
        environment.set("CARGO_TARGET_DIR", folder.join(BUILD_FOLDER));
        environment.set("CARGO_BUILD_BUILD_DIR", folder.join(BUILD_FOLDER));
        environment.set("CARGO_NET_OFFLINE", "true");
        // Cargo would turn this off because CI is set.
        environment.set("CARGO_BUILD_INCREMENTAL", "true");
        // Debug information takes most of the time and space, and a panic names its line without
        // it.
        environment.set("CARGO_PROFILE_DEV_DEBUG", "false");
        environment.set("CARGO_PROFILE_TEST_DEBUG", "false");
    }

    fn test_command(&self, _tree: &Tree, focus: &str) -> Option<Vec<String>> {
        self.for_workspace("cargo test --workspace --no-fail-fast", focus)
    }

    fn build(&self, task: &Task) -> Option<Build> {
        if !task.may_start("cargo") {
            return None;
        }
        let mut texts = task.command.iter().chain(task.files.values());
        let general = if texts.any(|text| text == "test" || text.contains("cargo test")) {
            "cargo test --workspace --no-run"
        } else {
            "cargo build"
        };
        let command = without_running(&task.command);
        Some(Build {
            command: command.or_else(|| self.for_workspace(general, &task.focus))?,
            folder: BUILD_FOLDER,
            compiler: format!("{} {}", self.version, self.sysroot.display()),
            needs_times: true,
        })
    }

    fn reusable_files<'a>(&self, folder: &Path, built: Vec<(&'a str, u64)>) -> Vec<(&'a str, u64)> {
        // The compiler lists the sources of each build in a `.d` file. A build whose sources are
        // all downloads is a dependency. That also tells the name of the package, by which the
        // output of its build script is recognised.
        let downloads = format!("{}/", self.own_home.display());
        let mut dependencies = BTreeSet::new();
        let mut local = BTreeSet::new();
        for (path, _) in &built {
            if path.ends_with(".d")
                && let Some(hash) = build_hash(path)
                && let Ok(list) = std::fs::read_to_string(folder.join(path))
                && let Some((_, sources)) = list.split_once(": ")
            {
                if sources.starts_with(&downloads.replace(' ', "\\ ")) {
                    dependencies.insert(hash);
                } else if !path.contains("/out/") {
                    local.insert(hash);
                }
            }
        }
        let packages: BTreeSet<(&str, &str)> = built
            .iter()
            .filter_map(|(path, _)| path.split_once("/.fingerprint/")?.1.split_once('/'))
            .filter_map(|(name, _)| name.rsplit_once('-'))
            .collect();
        let names_of = |hashes: &BTreeSet<&str>| -> BTreeSet<&str> {
            let packages = packages.iter().filter(|(_, hash)| hashes.contains(hash));
            packages.map(|(name, _)| *name).collect()
        };
        let downloaded_names = &names_of(&dependencies) - &names_of(&local);
        let reusable: BTreeSet<&str> = packages
            .iter()
            .filter(|(name, _)| downloaded_names.contains(name))
            .map(|(_, hash)| *hash)
            .collect();

        let is_reusable = |path: &str| {
            !path.contains("/incremental/")
                && build_hash(path).is_some_and(|hash| reusable.contains(hash))
        };
        built
            .iter()
            .copied()
            .filter(|(path, _)| is_reusable(path))
            .collect()
    }

    fn discard_builds(&self, copy: &mut WorkingCopy, leftovers: &Leftovers) -> std::io::Result<()> {
        // Cargo would not notice that a part of a build is gone, so the rest has to go too.
        let mut changed = leftovers
            .changed
            .iter()
            .filter(|path| is_inside(path, BUILD_FOLDER));
        let hashes: BTreeSet<&str> = changed
            .clone()
            .filter_map(|path| build_hash(path))
            .collect();
        let is_incremental_changed = changed.any(|path| path.contains("/incremental/"));
        if hashes.is_empty() && !is_incremental_changed {
            return Ok(());
        }
        copy.remove_matching(|path| {
            is_inside(path, BUILD_FOLDER)
                && (is_incremental_changed && path.ends_with("/incremental")
                    || build_hash(path).is_some_and(|hash| hashes.contains(hash)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_build_before_a_run_starts_none_of_its_code() {
        let build = |command| without_running(&words(command)).map(|build| build.join(" "));
        assert_eq!(
            build("cargo -q test --test a -- --nocapture").as_deref(),
            Some("cargo -q test --no-run --test a")
        );
        assert_eq!(
            build("cargo run --example a").as_deref(),
            Some("cargo build --example a")
        );
        assert_eq!(build("cargo test --config=build.rustc='a.sh'"), None);
        assert_eq!(build("sh cargo test"), None);
    }

    #[test]
    fn of_the_users_settings_only_sources_without_logins_are_kept() {
        let home = tempfile::tempdir().unwrap();
        let text = "[env]\nKEY = 'secret'\n[registries.a]\nindex = 'https://a.test'\n\
                    token = 'secret'\n[source.b]\nregistry = 'https://me:secret@b.test'";
        std::fs::write(home.path().join("config.toml"), text).unwrap();
        let kept = source_settings(home.path()).to_string();
        assert!(
            kept.contains("a.test") && !kept.contains("secret"),
            "{kept}"
        );
    }
}
