//! The layout of the source: which module may import which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// A module imports only from the layers below its own.
const LAYERS: [&[&str]; 15] = [
    &["cli"],
    &["cockpit"],
    &["server"],
    &["queue", "evaluation", "hook"],
    &["engine"],
    &["forge"],
    &["prompt", "proof", "reviewers", "report"],
    &["sandbox"],
    &["context"],
    &["store"],
    &["review"],
    &["change"],
    &["config"],
    &["git", "syntax", "redact", "encoding", "tls", "runtime"],
    &["model"],
];

/// The path of a module, such as `["forge", "github"]`.
type Module = Vec<String>;

/// The Rust files below `folder`, without those that hold only tests.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let is_test = path
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .ends_with("tests");
        if is_test {
            continue;
        }
        if path.is_dir() {
            files.extend(sources(&path));
        } else if path.extension() == Some("rs".as_ref()) {
            files.push(path);
        }
    }
    files
}

/// The code of each file, without its tests and comments.
fn modules() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let comments = Regex::new(r"(?m)^\s*//.*$").unwrap();
    let mut modules = BTreeMap::new();
    for file in sources(&root) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Module = parts.filter(|part| part != "mod").collect();
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        if file.parent() != Some(&root) {
            modules.insert(module, comments.replace_all(code, "").into_owned());
        }
    }
    modules
}

/// For each file, the files that it names in a path from `crate` or `super`.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let modules = modules();
    // Captures a path, and the list in braces that may follow it.
    let paths = Regex::new(r"\b((?:crate|super)(?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();

    let mut imports = BTreeMap::new();
    for (module, code) in &modules {
        let mut imported = BTreeSet::new();
        for found in paths.captures_iter(code) {
            let list = found.get(2).map_or("", |list| list.as_str());
            for item in list.split(',') {
                let mut target = absolute_path(module, &format!("{}::{}", &found[1], item.trim()));
                // Shorten the path of an item to that of its file.
                while !target.is_empty() && !modules.contains_key(&target) {
                    target.pop();
                }
                if !target.is_empty() {
                    imported.insert(target);
                }
            }
        }
        imports.insert(module.clone(), imported);
    }
    imports
}

/// Resolves `crate` and `super` in a path that is written in `module`.
fn absolute_path(module: &Module, path: &str) -> Module {
    let mut resolved = module.clone();
    for part in path.split("::") {
        match part {
            "crate" => resolved.clear(),
            "super" => resolved.truncate(resolved.len() - 1),
            name => resolved.push(name.to_owned()),
        }
    }
    resolved
}

/// The index in [`LAYERS`] of a top-level module.
fn layer(module: &str) -> usize {
    let index = LAYERS.iter().position(|layer| layer.contains(&module));
    index.unwrap_or_else(|| panic!("{module} is in no layer"))
}

#[test]
fn no_import_runs_upward_or_sideways() {
    for (module, imported) in imports() {
        for target in imported {
            if target[0] != module[0] {
                assert!(
                    layer(&target[0]) > layer(&module[0]),
                    "{module:?} imports {target:?}"
                );
            }
        }
    }
}

/// A module and the files inside it may use each other.
#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut imports = imports();
    for (module, imported) in &mut imports {
        imported.retain(|target| !module.starts_with(target) && !target.starts_with(module));
    }

    // Remove files that import nothing or that nothing imports, until only circles are left.
    loop {
        let before = imports.clone();
        imports.retain(|module, imported| {
            let imports_another = imported.iter().any(|target| before.contains_key(target));
            let is_imported = before.values().any(|targets| targets.contains(module));
            imports_another && is_imported
        });
        if imports.len() == before.len() {
            break;
        }
    }

    let names: Vec<String> = imports.keys().map(|module| module.join("/")).collect();
    assert!(names.is_empty(), "these files are in circles: {names:?}");
}
