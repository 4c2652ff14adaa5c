//! Python: the project's virtual environment, or else the user's interpreter.
//!
//! The copy's source folders come first on the module path, so a bare import never loads a
//! published version of the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::toolchain::{
    Access, Environment, Installed, Toolchain, ask, children, enclosing, find_program, is_sample,
    version_numbers, words,
};
use super::virtual_env::VirtualEnv;
use crate::proof::copies::{Files, Tree, file_name, is_inside, join, parent};
use crate::sandbox::environment;

pub const EXTENSIONS: &[&str] = &["py"];
const MANIFESTS: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
];
const ENV_NAMES: [&str; 4] = [".venv", "venv", "env", ".env"];
const SOURCE_FOLDERS: [&str; 3] = ["src", "lib", "python"];
const ABOUT_ITSELF: &str = "import importlib.util, platform, site, sys
print(sys.executable, platform.python_version(), site.getusersitepackages(), sep='\\n')
print(importlib.util.find_spec('pytest') is not None)";

struct Python {
    /// The folders of the projects, each with the folders that its modules are imported from.
    projects: Vec<(String, Vec<String>)>,
    /// The top-level modules and packages of the projects.
    own_modules: BTreeSet<String>,
    envs: Vec<VirtualEnv>,
    /// Used where there is no virtual environment.
    interpreter: Option<Interpreter>,
}

struct Interpreter {
    path: PathBuf,
    version: String,
    /// What `pip install --user` has installed.
    user_packages: PathBuf,
    has_pytest: bool,
}

pub fn find(tree: &Tree, installed: &Installed) -> Option<Box<dyn Toolchain>> {
    let mut folders = tree.folders_with(&MANIFESTS);
    folders.insert(String::new());
    let envs = find_envs(tree, &folders, installed);
    let interpreter = if envs.is_empty() {
        Some(find_interpreter(tree)?)
    } else {
        None
    };

    let mut projects = Vec::new();
    let mut own_modules = BTreeSet::new();
    for folder in folders {
        let roots = import_roots(tree, &folder);
        if !is_sample(&folder) {
            for root in &roots {
                own_modules.extend(modules_in(tree, root));
            }
        }
        projects.push((folder, roots));
    }
    Some(Box::new(Python {
        projects,
        own_modules,
        envs,
        interpreter,
    }))
}

fn find_envs(tree: &Tree, projects: &BTreeSet<String>, installed: &Installed) -> Vec<VirtualEnv> {
    let envs_in = |checkouts: &[PathBuf]| {
        let mut envs = Vec::new();
        for project in projects {
            let mut candidates = Vec::new();
            for checkout in checkouts {
                for name in ENV_NAMES {
                    candidates.push((checkout, join(project, name)));
                }
            }
            // A folder that the change itself brings is not one that the user has installed.
            candidates.retain(|(_, path)| tree.has_room_for(path));
            envs.extend(candidates.into_iter().find_map(|(checkout, path)| {
                VirtualEnv::open(&checkout.join(&path), path, installed)
            }));
        }
        envs
    };
    let mut envs = envs_in(&installed.checkouts);
    if envs.is_empty()
        && tree.has_room_for(ENV_NAMES[0])
        && let Some(active) = environment::value("VIRTUAL_ENV")
    {
        envs.extend(VirtualEnv::open(
            active.as_ref(),
            ENV_NAMES[0].into(),
            installed,
        ));
    }
    if envs.is_empty() {
        envs = envs_in(installed.main_checkout.as_slice());
    }
    envs
}

fn find_interpreter(tree: &Tree) -> Option<Interpreter> {
    let candidates = [
        pinned_interpreter(tree),
        find_program("python3"),
        find_program("python"),
    ];
    candidates.into_iter().flatten().find_map(|program| {
        let answer = ask(&program, &["-B", "-E", "-c", ABOUT_ITSELF])?;
        let [path, version, user_packages, has_pytest, ..] = &answer[..] else {
            return None;
        };
        Some(Interpreter {
            path: path.into(),
            version: version.clone(),
            user_packages: user_packages.into(),
            has_pytest: has_pytest == "True",
        })
    })
}

/// The interpreter that `.python-version` names, if pyenv has it.
fn pinned_interpreter(tree: &Tree) -> Option<PathBuf> {
    let text = tree.text(".python-version")?;
    let wanted = text.split_whitespace().next()?;
    let pyenv = match environment::value("PYENV_ROOT") {
        Some(root) => root.into(),
        None => std::env::home_dir()?.join(".pyenv"),
    };
    let (_, folder) = children(&pyenv.join("versions"))
        .into_iter()
        .filter(|(name, _)| name == wanted || name.starts_with(&format!("{wanted}.")))
        .max_by_key(|(name, _)| version_numbers(name))?;
    Some(folder.join("bin/python"))
}

/// The folders from which the modules of the project in `folder` are imported.
fn import_roots(tree: &Tree, folder: &str) -> Vec<String> {
    let is_package = |folder: &str| tree.has(&join(folder, "__init__.py"));
    let mut roots = Vec::new();
    for name in SOURCE_FOLDERS {
        let source = join(folder, name);
        if !is_package(&source) && tree.paths_in(&source).any(|path| path.ends_with(".py")) {
            roots.push(source);
        }
    }
    if folder.is_empty() || !is_package(folder) {
        roots.push(folder.to_owned());
    }
    roots
}

fn modules_in(tree: &Tree, root: &str) -> Vec<String> {
    let mut modules = Vec::new();
    for path in tree.paths_in(root) {
        let module = path.strip_suffix("/__init__.py");
        if let Some(module) = module.or(path.strip_suffix(".py"))
            && parent(module) == root
        {
            modules.push(file_name(module).to_owned());
        }
    }
    modules
}

impl Python {
    /// The import roots for a command about `focus`, with those of its own project first.
    fn module_path(&self, code: &Path, focus: &str) -> Vec<PathBuf> {
        let mut projects: Vec<_> = self.projects.iter().collect();
        projects.retain(|(folder, _)| is_inside(focus, folder) || !is_sample(folder));
        projects.sort_by_key(|(folder, _)| {
            let is_own = is_inside(focus, folder);
            (!is_own, std::cmp::Reverse(folder.len()))
        });
        let roots = projects.into_iter().flat_map(|(_, roots)| roots);
        roots.map(|root| code.join(root)).collect()
    }

    fn env_for(&self, focus: &str) -> Option<&VirtualEnv> {
        let around = self.envs.iter();
        let around = around.filter(|env| is_inside(focus, parent(&env.path_in_copy)));
        let nearest = around.max_by_key(|env| parent(&env.path_in_copy).len());
        nearest.or(self.envs.first())
    }

    fn has_pytest(&self, focus: &str) -> bool {
        match (self.env_for(focus), &self.interpreter) {
            (Some(env), _) => env.has_package("pytest"),
            (None, Some(interpreter)) => interpreter.has_pytest,
            (None, None) => false,
        }
    }
}

impl Toolchain for Python {
    fn extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn summary(&self) -> String {
        if let Some(interpreter) = &self.interpreter {
            return format!(
                "Python {}, with no virtual environment",
                interpreter.version
            );
        }
        let envs: Vec<String> = self.envs.iter().map(VirtualEnv::summary).collect();
        envs.join("; ")
    }

    fn instructions(&self) -> String {
        let pytest = if self.has_pytest("") {
            "pytest is installed: for its fixtures, put a new test file beside the existing ones \
             and use [\"python\", \"-m\", \"pytest\", \"-q\", \"PATH\"]."
        } else {
            "pytest is not installed."
        };
        format!(
            "A plain script is best: [\"python\", \"repro_NAME.py\"]. The project's own packages \
             are imported from the copy by their usual names. For a loose module, put its \
             folder on sys.path by a relative path. {pytest}"
        )
    }

    fn add_access(&self, access: &mut Access) {
        for env in &self.envs {
            env.add_access(&self.own_modules, access);
        }
        if let Some(interpreter) = &self.interpreter {
            access.add_tool("python3", &interpreter.path);
            access.add_tool("python", &interpreter.path);
            access.readable.push(interpreter.user_packages.clone());
            let pytest = interpreter.path.with_file_name("pytest");
            if pytest.exists() {
                access.add_tool("pytest", &pytest);
            }
        }
    }

    fn add_files(&self, code: &Path, files: &mut Files) {
        for env in &self.envs {
            let module_path = self.module_path(code, &env.path_in_copy);
            env.add_files(code, &self.own_modules, &module_path, files);
        }
    }

    fn add_variables(&self, folder: &Path, focus: &str, environment: &mut Environment) {
        let code = folder.join("code");
        let mut module_path = self.module_path(&code, focus);
        if let Some(env) = self.env_for(focus) {
            let path = code.join(&env.path_in_copy);
            environment.search_path.push(path.join("bin"));
            environment.set("VIRTUAL_ENV", path);
        }
        if let Some(interpreter) = &self.interpreter
            && interpreter.user_packages.is_dir()
        {
            module_path.push(interpreter.user_packages.clone());
        }
        environment.set_paths("PYTHONPATH", &module_path);
        environment.set("PYTHONDONTWRITEBYTECODE", "1");
        // What it has printed is then not lost if it is stopped.
        environment.set("PYTHONUNBUFFERED", "1");
    }

    fn test_command(&self, tree: &Tree, focus: &str) -> Option<Vec<String>> {
        let is_test = |path: &&str| {
            let name = file_name(path);
            // A library's `testing.py` is no test.
            let is_named_so = name.starts_with("test") && !name.starts_with("testing");
            is_named_so && name.ends_with(".py") || name.ends_with("_test.py")
        };
        let folders = self.projects.iter().map(|(folder, _)| folder);
        let (project, first_test) = enclosing(folders, focus)
            .into_iter()
            .find_map(|folder| Some((folder, tree.paths_in(folder).find(is_test)?)))?;

        if self.has_pytest(focus) {
            let mut command = words("python -m pytest -q -rfE --continue-on-collection-errors");
            if !project.is_empty() {
                command.push(format!("./{project}"));
            }
            return Some(command);
        }
        if tree
            .text(first_test)
            .is_some_and(|text| text.contains("import pytest"))
        {
            return None;
        }
        // unittest looks only in the folder that it starts from, and in the packages there.
        let mut start = parent(first_test);
        while !start.is_empty() && tree.has(&join(start, "__init__.py")) {
            start = parent(start);
        }
        let mut command = words("python -m unittest discover -s");
        command.push(format!("./{start}"));
        Some(command)
    }
}
