//! Go: offline, from the user's module cache, with a build cache for each copy.
//!
//! Go names what it builds by content, so builds of one revision are safe to offer to another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::toolchain::{
    Access, Build, Environment, Installed, Task, Toolchain, ask, children, enclosing, find_program,
    version_numbers, words,
};
use crate::proof::copies::{Tree, is_inside, join, parent};

pub const EXTENSIONS: &[&str] = &["go"];
const BUILD_FOLDER: &str = "go";
/// How the folder of a toolchain that Go has downloaded begins.
const TOOLCHAIN_PREFIX: &str = "toolchain@v0.0.1-";

struct Go {
    root: PathBuf,
    version: String,
    module_cache: PathBuf,
    /// The folders that have a `go.mod`.
    modules: BTreeSet<String>,
}

pub fn find(tree: &Tree, installed: &Installed) -> Option<Box<dyn Toolchain>> {
    let answer = ask(
        &find_program("go")?,
        &["env", "GOROOT", "GOVERSION", "GOMODCACHE"],
    )?;
    let [root, version, module_cache, ..] = &answer[..] else {
        return None;
    };
    let mut go = Go {
        root: root.into(),
        version: version.clone(),
        module_cache: module_cache.into(),
        modules: tree.folders_with(&["go.mod"]),
    };
    if let Some(home) = &installed.setup_home
        && home.join("go/pkg/mod").exists()
    {
        go.module_cache = home.join("go/pkg/mod");
    }
    go.use_newer_toolchain(tree);
    Some(Box::new(go))
}

impl Go {
    /// If the project needs a newer Go, takes the one that the user's has downloaded for it.
    fn use_newer_toolchain(&mut self, tree: &Tree) {
        let needed_by = |module: &String| {
            let text = tree.text(&join(module, "go.mod"))?;
            let version = text.lines().find_map(|line| line.strip_prefix("go "))?;
            Some(version_numbers(version))
        };
        let needed = self.modules.iter().filter_map(needed_by).max();
        if needed <= Some(version_numbers(&self.version)) {
            return;
        }
        for (name, path) in children(&self.module_cache.join("golang.org")) {
            if let Some(version) = name.strip_prefix(TOOLCHAIN_PREFIX)
                && version_numbers(version) > version_numbers(&self.version)
            {
                let without_system = version.rsplit_once('.').map_or(version, |(start, _)| start);
                self.version = without_system.to_owned();
                self.root = path;
            }
        }
    }

    /// The folder of the module that has `path`, and the words that start Go there.
    fn in_module(&self, path: &str) -> Option<(&str, Vec<String>)> {
        let module = enclosing(&self.modules, path).first().copied();
        let module = module.or(self.modules.first().map(String::as_str))?;
        let mut command = words("go");
        if !module.is_empty() {
            command.extend(["-C".into(), format!("./{module}")]);
        }
        Some((module, command))
    }
}

impl Toolchain for Go {
    fn extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn summary(&self) -> String {
        let modules = if self.module_cache.exists() {
            "the"
        } else {
            "no"
        };
        let version = self.version.trim_start_matches("go");
        format!("Go {version}, offline, with {modules} downloaded modules")
    }

    fn instructions(&self) -> String {
        "Add repro_NAME_test.go in the folder of the package that it tests, in that package, and \
         use [\"go\", \"test\", \"-run\", \"^TestReproNAME$\", \"./FOLDER\"], with \".\" for the \
         package at the module's root. If the module is not at the repository's root, begin with \
         [\"go\", \"-C\", \"MODULE\"], and name the folder from there. Report with \
         t.Fatalf(\"DEFECT: ...\"). The file and line that Go prints before it are fine."
            .into()
    }

    fn add_access(&self, access: &mut Access) {
        for name in ["go", "gofmt"] {
            access.add_tool(name, &self.root.join("bin").join(name));
        }
        access.readable.push(self.root.clone());
        // Debian keeps some parts of the root elsewhere, behind links.
        access
            .readable
            .extend(["src", "pkg"].map(|part| self.root.join(part)));
        access.readable.push(self.module_cache.clone());
        // These are clones, whose settings can have a login in an address.
        access.hidden.push(self.module_cache.join("cache/vcs"));
    }

    fn add_variables(&self, folder: &Path, _focus: &str, environment: &mut Environment) {
        environment.set("GOROOT", &self.root);
        environment.set("GOMODCACHE", &self.module_cache);
        environment.set("GOCACHE", folder.join(BUILD_FOLDER));
        environment.set("GOTOOLCHAIN", "local");
        environment.set("GOPROXY", "off");
        environment.set("GOSUMDB", "off");
        // A result must never come from Go's own cache of results.
        environment.set("GOFLAGS", "-count=1 -vet=off -buildvcs=false");
    }

    fn test_command(&self, _tree: &Tree, focus: &str) -> Option<Vec<String>> {
        let (_, mut command) = self.in_module(focus)?;
        command.extend(words("test ./..."));
        Some(command)
    }

    fn build(&self, task: &Task) -> Option<Build> {
        if !task.may_start("go") {
            return None;
        }
        let sources: Vec<&String> = task
            .files
            .keys()
            .filter(|path| path.ends_with(".go"))
            .collect();
        let (module, mut command) =
            self.in_module(sources.first().copied().unwrap_or(&task.focus))?;
        // This compiles the packages with their tests, and prints nothing.
        command.extend(words("list -e -export -deps -test -f={{\"\"}}"));
        let options = task.command.iter();
        command.extend(
            options
                .filter(|word| *word == "-race" || word.starts_with("-tags="))
                .cloned(),
        );
        for path in &sources {
            if is_inside(path, module) {
                let folder = parent(path[module.len()..].trim_start_matches('/'));
                command.push(format!("./{folder}"));
            }
        }
        if sources.is_empty() {
            command.push("./...".into());
        }
        Some(Build {
            command,
            folder: BUILD_FOLDER,
            compiler: self.version.clone(),
            needs_times: false,
        })
    }

    fn reusable_files<'a>(&self, _: &Path, built: Vec<(&'a str, u64)>) -> Vec<(&'a str, u64)> {
        built
    }
}
