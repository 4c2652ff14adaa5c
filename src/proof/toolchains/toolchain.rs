//! What every ecosystem has to provide, and the helpers that they share.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::git::Repo;
use crate::proof::command::Variables;
use crate::proof::copies::{Entry, Files, Leftovers, Tree, WorkingCopy, is_inside};
use crate::sandbox::environment;
use crate::sandbox::process::{Launch, run_probe};

pub const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// Folders whose projects are only data or illustrations for the real one.
const SAMPLE_FOLDERS: [&str; 10] = [
    "test",
    "tests",
    "testing",
    "testdata",
    "fixtures",
    "__fixtures__",
    "example",
    "examples",
    "templates",
    "node_modules",
];

pub trait Toolchain: Send + Sync {
    /// The extensions of its source files.
    fn extensions(&self) -> &'static [&'static str];

    /// Its name and version, and which dependencies were found. It names no path in the home.
    fn summary(&self) -> String;

    /// Tells a model how to write and start a reproduction.
    fn instructions(&self) -> String;

    fn add_access(&self, access: &mut Access);

    /// Creates what it needs in our own lasting folder.
    fn create_folders(&self) -> std::io::Result<()> {
        Ok(())
    }

    /// Adds the files by which the code in `code`, a copy, finds its dependencies.
    fn add_files(&self, _code: &Path, _files: &mut Files) {}

    /// `folder` is that of a copy, and `focus` is the file that the command is mainly about.
    fn add_variables(&self, folder: &Path, focus: &str, environment: &mut Environment);

    /// The command that runs the tests of the project that has the file `focus`.
    fn test_command(&self, tree: &Tree, focus: &str) -> Option<Vec<String>>;

    /// What to compile before `task` runs.
    fn build(&self, _task: &Task) -> Option<Build> {
        None
    }

    /// Picks the files of its build folder, given with their sizes, that other revisions can use.
    fn reusable_files<'a>(
        &self,
        _folder: &Path,
        _built: Vec<(&'a str, u64)>,
    ) -> Vec<(&'a str, u64)> {
        Vec::new()
    }

    /// Removes the builds that cannot be trusted after a command has left these changes.
    fn discard_builds(&self, _copy: &mut WorkingCopy, _: &Leftovers) -> std::io::Result<()> {
        Ok(())
    }
}

/// Where dependencies have been installed.
#[derive(Clone, Default)]
pub struct Installed {
    /// The checkouts that may have `.venv` or `node_modules`: that of `setup`, and then the user's.
    pub checkouts: Vec<PathBuf>,
    /// The repository's main checkout, if the user is in another work tree. It serves where that
    /// has nothing installed.
    pub main_checkout: Option<PathBuf>,
    /// The home that `setup` has filled.
    pub setup_home: Option<PathBuf>,
    /// Our own lasting folder.
    pub cache_folder: PathBuf,
}

impl Installed {
    pub fn add_checkouts_of(&mut self, repo: &Repo) {
        let Some(work_tree) = &repo.work_tree else {
            return;
        };
        self.checkouts.push(work_tree.clone());
        if repo.common_dir.ends_with(".git") {
            let main = repo.common_dir.parent().filter(|main| main != work_tree);
            self.main_checkout = main.map(Path::to_owned);
        }
    }

    /// All the checkouts, the best first.
    pub fn all_checkouts(&self) -> impl Iterator<Item = &PathBuf> {
        self.checkouts.iter().chain(&self.main_checkout)
    }
}

#[derive(Default)]
pub struct Access {
    /// What goes in the folder of tools on PATH, by name.
    pub tools: Files,
    /// The programs that are visible, each with what it was installed with.
    pub programs: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

impl Access {
    pub fn add_tool(&mut self, name: &str, program: &Path) {
        self.tools.insert(name.into(), Entry::Link(program.into()));
        self.programs.push(program.into());
    }
}

#[derive(Default)]
pub struct Environment {
    pub search_path: Vec<PathBuf>,
    variables: Variables,
}

impl Environment {
    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.insert(name, value.into());
    }

    pub fn set_paths(&mut self, name: &'static str, paths: &[PathBuf]) {
        match std::env::join_paths(paths) {
            Ok(joined) => self.set(name, joined),
            Err(error) => tracing::warn!(%error, name, "cannot set a variable for a reproduction"),
        }
    }

    /// Adds the variables that every command gets. None of them comes from our own environment.
    pub fn into_variables(mut self) -> Variables {
        let search_path = std::mem::take(&mut self.search_path);
        self.set_paths("PATH", &search_path);
        let is_macos = cfg!(target_os = "macos");
        self.set("LANG", if is_macos { "en_US.UTF-8" } else { "C.UTF-8" });
        // Test runners otherwise wait for changes, or for a key.
        self.set("CI", "true");
        self.variables
    }
}

/// A command that is about to run, with the new files that it brings.
#[derive(Clone, Default)]
pub struct Task {
    pub command: Vec<String>,
    pub files: BTreeMap<String, String>,
    /// The file of the project that it is mainly about.
    pub focus: String,
}

impl Task {
    /// Whether `program` may be started, by the command itself or by a script.
    pub fn may_start(&self, program: &str) -> bool {
        let is_make = matches!(self.command.first(), Some(first) if first == "make");
        let quoted = [format!("\"{program}\""), format!("'{program}'")];
        let calls = ["test", "run", "build"].map(|action| format!("{program} {action}"));
        let mut texts = self.command.iter().chain(self.files.values());
        is_make
            || self.command.iter().any(|word| word == program)
            || texts.any(|text| quoted.iter().chain(&calls).any(|call| text.contains(call)))
    }
}

/// A command that compiles, and runs none of a reproduction's code. So what it builds can be kept.
pub struct Build {
    pub command: Vec<String>,
    /// The folder of the copy that it writes to.
    pub folder: &'static str,
    /// Tells the results of one compiler from those of another.
    pub compiler: String,
    /// Whether the compiler goes by modification times, which a copy of its files must then keep.
    pub needs_times: bool,
}

pub fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}

/// Finds a program on the user's PATH, or else on the system's.
pub fn find_program(name: &str) -> Option<PathBuf> {
    environment::find(name.as_ref()).or_else(|| {
        let mut paths = SYSTEM_PATH
            .iter()
            .map(|folder| Path::new(folder).join(name));
        paths.find_map(|path| environment::find(path.as_os_str()))
    })
}

/// Asks one of the user's own programs about itself. It runs outside any project, since a project's
/// files can make a version manager download or start another program.
pub fn ask(program: &Path, args: &[&str]) -> Option<Vec<String>> {
    let mut launch = Launch::new(program, "/".as_ref(), std::env::vars_os().collect());
    launch.set_env("RUSTUP_AUTO_INSTALL", "0");
    launch.set_env("GOTOOLCHAIN", "local");
    launch.args(args);
    match tokio::runtime::Handle::current().block_on(run_probe(launch)) {
        Ok(output) if output.has_succeeded => Some(output.text.lines().map(String::from).collect()),
        Ok(_) => None,
        Err(error) => {
            tracing::debug!(program = %program.display(), %error, "a toolchain does not answer");
            None
        }
    }
}

/// The names and paths of what is in `folder`, in order. A missing folder is empty.
pub fn children(folder: &Path) -> Vec<(String, PathBuf)> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    let mut children: Vec<_> = entries
        .flatten()
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
        .collect();
    children.sort();
    children
}

/// Those of `folders` that hold `path`, the nearest first.
pub fn enclosing<'a>(folders: impl IntoIterator<Item = &'a String>, path: &str) -> Vec<&'a str> {
    let folders = folders.into_iter().map(String::as_str);
    let mut enclosing: Vec<&str> = folders.filter(|folder| is_inside(path, folder)).collect();
    enclosing.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
    enclosing
}

pub fn is_sample(folder: &str) -> bool {
    folder.split('/').any(|part| SAMPLE_FOLDERS.contains(&part))
}

/// The numbers in a version such as `go1.22.3`, by which versions can be ordered.
pub fn version_numbers(version: &str) -> Vec<u32> {
    let parts = version.split(|c: char| !c.is_ascii_digit());
    parts.filter_map(|part| part.parse().ok()).take(3).collect()
}
