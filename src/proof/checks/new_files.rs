//! Refuses a reproduction whose files would replace the code that it is meant to test.
//!
//! Writing over a file is the plain way to do that. The others are to be found first, as
//! `cart/__init__.py` is before `cart.py`, and to change how the project is built or loaded.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::module_path;
use crate::model::{Reproduction, one_line};
use crate::proof::copies::{Tree, file_name, is_inside, is_plain_path, join, parent};
use crate::proof::toolchains::has_extension;
use crate::syntax::is_test_path;

const MAX_FILES: usize = 20;
const MAX_TOTAL_BYTES: usize = 256 << 10;
const MAX_PATH_BYTES: usize = 240;

/// The extensions of files that can stand in for each other in an import.
const MODULE_KINDS: [&[&str]; 3] = [
    &["py"],
    &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "json"],
    &["rs"],
];
/// Folders whose content is loaded without being named, or in place of the project's own.
const LOADED_FOLDERS: [&str; 8] = [
    "node_modules",
    "site-packages",
    "__pycache__",
    "__mocks__",
    ".venv",
    "venv",
    ".cargo",
    "vendor",
];

/// The names, in lower case, of files that tools load by themselves.
static LOADED_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^ (?:
          (?: conftest | sitecustomize | usercustomize ) \.py
        | \.?pytest\. (?: ini | toml ) | tox\.ini | setup\.cfg | pyproject\.toml | pyvenv\.cfg
        | .*\. (?: pth | pyc | so | dylib | node )
        | package\.json | [jt]sconfig\.json | bunfig\.toml | \.pnp\..*
        | \. (?: babelrc | swcrc | mocharc | npmrc | yarnrc ) .*
        | (?: vite | vitest | jest | babel ) \. (?: config | workspace ) \..*
        | cargo\. (?: toml | lock ) | build\.rs | rust-toolchain .*
        | go\. (?: mod | sum | work )
    ) $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Says why `reproduction` must not run. `subject` is the finding's file. A file that the head has
/// with the same text is accepted, since the user may have kept it.
pub fn check_reproduction(
    reproduction: &Reproduction,
    subject: &str,
    head: &Tree,
    base: &Tree,
) -> Result<(), String> {
    if !reproduction.can_run() {
        return Err("it has no command".into());
    }
    let size: usize = reproduction.files.values().map(String::len).sum();
    if reproduction.files.len() > MAX_FILES || size > MAX_TOTAL_BYTES {
        let kilobytes = MAX_TOTAL_BYTES >> 10;
        return Err(format!(
            "it has more than {MAX_FILES} files, or more than {kilobytes} KB"
        ));
    }

    let mut earlier = Tree::default();
    for (path, text) in &reproduction.files {
        let refuse = |reason: &str| Err(format!("its file {} {reason}", one_line(path, 100)));
        if !is_plain_path(path) || path.starts_with('~') {
            return refuse("is outside the copy; a path must start at the repository's root");
        }
        if path.len() > MAX_PATH_BYTES || path.contains(|c: char| c.is_control() || c == '\\') {
            return refuse("has a name that is too long, or that has unusual characters");
        }
        if is_taken(path, &earlier) {
            return refuse("is in the way of another of its files");
        }
        earlier.left_out.insert(path.clone());

        let is_kept_in = |tree: &Tree| path != subject && has_same_text(tree, path, text);
        if is_kept_in(head) && (is_kept_in(base) || !is_taken(path, base)) {
            continue;
        }
        if is_taken(path, head) || is_taken(path, base) {
            return refuse("is not new; a reproduction may only add files");
        }
        if let Some(reason) = why_loaded(path, text, head) {
            return refuse(reason);
        }
        if let Some(hidden) = shadowed_by(path, head).or_else(|| shadowed_by(path, base)) {
            return refuse(&format!("would be loaded in place of {hidden}"));
        }
    }
    Ok(())
}

/// Git may have changed the line endings of a file that was kept.
pub fn has_same_text(tree: &Tree, path: &str, text: &str) -> bool {
    tree.text(path)
        .is_some_and(|own| own.lines().eq(text.lines()))
}

/// Whether a file or link of `tree` is at `path`, above it or below it, in any case.
fn is_taken(path: &str, tree: &Tree) -> bool {
    let path = path.to_lowercase();
    let existing = tree.paths().chain(tree.left_out.iter().map(String::as_str));
    existing
        .map(str::to_lowercase)
        .any(|other| other == path || is_inside(&path, &other) || is_inside(&other, &path))
}

/// Whether tools load the file at `path` by its name alone.
pub fn is_loaded_by_name(path: &str) -> bool {
    let path = path.to_lowercase();
    LOADED_FILE.is_match(file_name(&path))
        || parent(&path).split('/').any(|folder| {
            LOADED_FOLDERS.contains(&folder) || has_extension(folder, &["egg-info", "dist-info"])
        })
}

/// Says so if a new file would become a part of the project without being imported.
fn why_loaded(path: &str, text: &str, tree: &Tree) -> Option<&'static str> {
    let folder = parent(path);
    let is_beside = |extension: &str| {
        let mut others = tree.paths_in(folder);
        others.any(|other| parent(other) == folder && has_extension(other, &[extension]))
    };
    let is_go_source = path.ends_with(".go") && !path.ends_with("_test.go");
    let is_package_code = file_name(path) == "__init__.py" && !text.trim().is_empty();
    if is_loaded_by_name(path) {
        Some("would change how the project is built or loaded")
    } else if is_go_source && is_beside("go") && !text.contains("//go:build ignore") {
        Some("would become a part of the package beside it; end its name in _test.go")
    } else if is_package_code && tree.has_folder(folder) {
        Some("would run whenever the package beside it is imported")
    } else {
        None
    }
}

/// What of `tree` an import would no longer find, with a new file at `path`.
pub fn shadowed_by(path: &str, tree: &Tree) -> Option<String> {
    let kind = MODULE_KINDS
        .into_iter()
        .find(|kind| has_extension(path, kind))?;
    let module = module_path(path);
    let is_folder_module = parent(path) == module;
    for other in tree.paths().filter(|other| has_extension(other, kind)) {
        let hides_package = path.ends_with(".py") && !is_folder_module && is_inside(other, module);
        if module_path(other).eq_ignore_ascii_case(module) || hides_package {
            return Some(other.to_owned());
        }
    }
    if path.ends_with(".py") {
        return shadowed_python_module(module, tree).map(|name| format!("the module `{name}`"));
    }
    None
}

/// The folder of a script or a test comes first on Python's path. So a new module there hides any
/// of the same name, whether that is the project's, a dependency or a part of the standard library.
fn shadowed_python_module<'a>(module: &'a str, tree: &Tree) -> Option<&'a str> {
    let mut new_names = BTreeSet::new();
    let mut rest = module;
    while !rest.is_empty() && !tree.has_folder(rest) {
        new_names.insert(file_name(rest));
        rest = parent(rest);
    }
    new_names.retain(|name| !matches!(*name, "test" | "tests"));
    let is_in_package = tree.has(&join(rest, "__init__.py"));

    new_names.into_iter().find(|name| {
        let import = format!(r"(?m)^[ \t]*(from|import) {}\b", regex::escape(name));
        let import = Regex::new(&import).ok();
        let mut sources = tree.paths().filter(|path| path.ends_with(".py"));
        sources.any(|source| {
            let other = module_path(source);
            let is_top_level = file_name(other) == *name
                && !tree.has(&join(parent(other), "__init__.py"))
                && !is_test_path(source);
            is_top_level
                || !is_in_package
                    && (import.as_ref().zip(tree.text(source)))
                        .is_some_and(|(import, text)| import.is_match(&text))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proof::checks::reproduction_of;
    use crate::proof::copies::Entry;

    fn check(path: &str) -> Result<(), String> {
        let mut head = Tree::of(&[
            ("src/shop/__init__.py", ""),
            ("src/shop/cart.py", "import decimal\n"),
            ("tests/test_kept.py", "code\n"),
            ("web/index.ts", ""),
            ("web/cart.ts", ""),
            ("server/cart.go", ""),
            ("core/src/cart.rs", ""),
        ]);
        head.files.insert("link".into(), Entry::Link("src".into()));
        head.left_out.insert("tls.pem".into());
        let base = Tree::of(&[("deleted.py", "")]);
        let reproduction = reproduction_of(&[(path, "code\n")]);
        check_reproduction(&reproduction, "src/shop/cart.py", &head, &base)
    }

    #[test]
    fn ordinary_tests_are_accepted() {
        for path in [
            "repro.py",
            "tests/test_cart.py",
            "tests/test_kept.py",
            "web/cart.test.ts",
            "server/repro_test.go",
            "cmd/repro/main.go",
            "core/tests/cart.rs",
        ] {
            assert_eq!(check(path), Ok(()), "{path}");
        }
    }

    #[test]
    fn a_file_must_be_new_and_inside_the_copy() {
        for path in [
            "../a.py",
            "/a.py",
            "a/../../b",
            ".GIT/config",
            "link/a.txt",
            "SRC/shop/Cart.py",
            "web",
            "tls.pem",
            "deleted.py",
        ] {
            assert!(check(path).is_err(), "{path}");
        }
    }

    #[test]
    fn a_file_must_not_shadow_the_code_or_change_how_it_loads() {
        for path in [
            "src/shop/cart/__init__.py",
            "shop/cart.py",
            "tests/shop.py",
            "decimal.py",
            "tests/conftest.py",
            "sitecustomize.py",
            "web/index.js",
            "web/cart/index.js",
            "web/package.json",
            "web/node_modules/a/b.js",
            "server/init.go",
            "go.work",
            "core/build.rs",
            "core/src/cart/mod.rs",
            ".cargo/config.toml",
        ] {
            assert!(check(path).is_err(), "{path}");
        }
    }
}
