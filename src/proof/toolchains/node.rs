//! Node: each `node_modules` of the user's gets a twin in the copy, with a link for each package.
//!
//! One link to the whole folder would not do. Its links to the workspace's packages lead back to
//! the user's tree, it may hold a published version of the project, and tools write caches into it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::toolchain::{
    Access, Environment, Installed, Toolchain, ask, children, enclosing, find_program, is_sample,
    words,
};
use super::vitest;
use crate::proof::copies::{Entry, Files, Tree, join};

pub const EXTENSIONS: &[&str] = &[
    "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte",
];
const OTHER_PROGRAMS: [&str; 6] = ["npm", "npx", "pnpm", "yarn", "bun", "deno"];
/// What tools write into `node_modules`. They hold compiled code of the user's tree.
const CACHES: [&str; 6] = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro"];
/// The programs worth telling a model about, each with how it runs one file.
const RUNNERS: [(&str, &str); 6] = [
    ("tsx", r#"["tsx", "FILE.ts"]"#),
    ("ts-node", r#"["ts-node", "FILE.ts"]"#),
    ("vitest", r#"["vitest", "run", "FILE.test.ts"]"#),
    ("jest", r#"["jest", "FILE.test.js"]"#),
    ("mocha", r#"["mocha", "FILE.js"]"#),
    ("esbuild", "`esbuild`, to compile TypeScript"),
];
const ONLY_COMPILER: &str = " To run TypeScript without a test runner, compile it into a new \
    folder first: [\"sh\", \"-c\", \"tsc -p tsconfig.json --noEmit false --rootDir . --outDir \
    repro_out >/dev/null; node repro_NAME.mjs\"], and import from ./repro_out/. Type errors do \
    not matter.";

struct Node {
    program: PathBuf,
    version: String,
    /// The folders that have a `package.json`.
    projects: BTreeSet<String>,
    /// The folder of each of the repository's own packages, by name.
    own_packages: BTreeMap<String, String>,
    /// For each project that has a `node_modules`, the checkout that it is in.
    installs: BTreeMap<String, PathBuf>,
    other_programs: Vec<(&'static str, PathBuf)>,
    uses_pnpm: bool,
    vitest_checks_types: bool,
}

pub fn find(tree: &Tree, installed: &Installed) -> Option<Box<dyn Toolchain>> {
    let script = "process.execPath + '\\n' + process.versions.node";
    let answer = ask(&find_program("node")?, &["-p", script])?;
    let [program, version, ..] = &answer[..] else {
        return None;
    };

    let projects = tree.folders_with(&["package.json"]);
    let mut own_packages = BTreeMap::new();
    let mut installs = BTreeMap::new();
    for project in &projects {
        let mut checkouts = installed.all_checkouts();
        if let Some(checkout) = checkouts.find(|root| is_installed(tree, root, project)) {
            installs.insert(project.clone(), checkout.clone());
        }
        if !is_sample(project)
            && let Some(name) = manifest(tree, project)["name"].as_str()
            && is_package_name(name)
        {
            own_packages.entry(name.into()).or_insert(project.clone());
        }
    }

    let program = PathBuf::from(program);
    let mut other_programs = Vec::new();
    for name in OTHER_PROGRAMS {
        let beside_node = program.with_file_name(name);
        if beside_node.exists() {
            other_programs.push((name, beside_node));
        } else if let Some(path) = find_program(name) {
            other_programs.push((name, path));
        }
    }
    Some(Box::new(Node {
        program,
        version: version.clone(),
        projects,
        own_packages,
        installs,
        other_programs,
        vitest_checks_types: vitest::checks_types(tree),
        uses_pnpm: !tree.folders_with(&["pnpm-lock.yaml"]).is_empty(),
    }))
}

fn modules_of(checkout: &Path, project: &str) -> PathBuf {
    checkout.join(project).join("node_modules")
}

/// Whether the user has a `node_modules` for `project`. One that the change itself brings does not
/// count, since it could be a link to any folder of the user's.
fn is_installed(tree: &Tree, checkout: &Path, project: &str) -> bool {
    let path = join(project, "node_modules");
    let real = modules_of(checkout, project).canonicalize();
    tree.has_room_for(&path)
        && !tree.left_out.contains(&path)
        && real.is_ok_and(|real| real.is_dir() && real.ends_with("node_modules"))
}

/// Null if the file is missing or is not JSON.
pub(super) fn manifest(tree: &Tree, project: &str) -> Value {
    let text = tree.text(&join(project, "package.json"));
    serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default()
}

/// The name comes from the change, and becomes a path.
pub(super) fn is_package_name(name: &str) -> bool {
    let parts: Vec<&str> = name.split('/').collect();
    let expected_parts = if name.starts_with('@') { 2 } else { 1 };
    let is_plain = |part: &&str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "@-_.".contains(c);
        !part.is_empty() && !part.starts_with('.') && part.chars().all(is_allowed)
    };
    parts.len() == expected_parts && parts.iter().all(is_plain)
}

impl Node {
    fn has_program(&self, name: &str) -> bool {
        let program = format!(".bin/{name}");
        let mut installs = self.installs.iter();
        installs.any(|(project, root)| modules_of(root, project).join(&program).exists())
    }

    /// The link for the package `name`, which is installed at `path` in `checkout`.
    fn package_link(&self, code: &Path, checkout: &Path, name: &str, path: PathBuf) -> Entry {
        if path.is_symlink()
            && let Ok(real) = path.canonicalize()
            && let Ok(in_checkout) = real.strip_prefix(checkout)
            && !in_checkout.iter().any(|part| part == "node_modules")
        {
            return Entry::Link(code.join(in_checkout));
        }
        match self.own_packages.get(name) {
            Some(folder) => Entry::Link(code.join(folder)),
            None => Entry::Link(path),
        }
    }
}

/// npm and yarn put relative links in `.bin`, and pnpm puts scripts that use relative paths. Either
/// then goes through the copy's own links.
fn program_entry(path: &Path) -> Option<Entry> {
    match path.read_link() {
        Ok(target) => Some(Entry::Link(target)),
        Err(_) => Some(Entry::file(std::fs::read(path).ok()?, true)),
    }
}

impl Toolchain for Node {
    fn extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn summary(&self) -> String {
        let dependencies = match self.installs.len() {
            0 => "no node_modules".to_owned(),
            1 => "node_modules".to_owned(),
            count => format!("node_modules in {count} folders"),
        };
        format!("Node {}, with {dependencies}", self.version)
    }

    fn instructions(&self) -> String {
        let mut ways = vec![r#"["node", "repro_NAME.mjs"]"#];
        for (name, way) in RUNNERS {
            if self.has_program(name) {
                ways.push(way);
            }
        }
        let mut typescript = "";
        if self.has_program("tsc") && !self.has_program("tsx") && !self.has_program("ts-node") {
            typescript = ONLY_COMPILER;
        }
        let mut managers = vec!["node"];
        managers.extend(self.other_programs.iter().map(|(name, _)| *name));
        format!(
            "A plain script is quicker and surer than a test runner. \
             You can use {}. On PATH are {}, and the programs in node_modules/.bin. Put the file \
             in the package that it tests, and a test where that package's runner looks for tests. \
             Build output that git ignores, such as dist/, is not in the copy: import the source \
             by a relative path, or have the command build first, into files that git ignores.\
             {typescript}",
            ways.join(", or "),
            managers.join(", ")
        )
    }

    fn add_access(&self, access: &mut Access) {
        access.add_tool("node", &self.program);
        for (name, path) in &self.other_programs {
            access.add_tool(name, path);
        }
        for (project, checkout) in &self.installs {
            let modules = modules_of(checkout, project);
            access.hidden.extend(CACHES.map(|name| modules.join(name)));
            access.readable.push(modules);
        }
    }

    fn add_files(&self, code: &Path, files: &mut Files) {
        // A package that the change adds has not been installed yet.
        for (name, folder) in &self.own_packages {
            if !folder.is_empty() {
                files.insert(
                    format!("node_modules/{name}"),
                    Entry::Link(code.join(folder)),
                );
            }
        }
        for (project, checkout) in &self.installs {
            let mut add = |name: &str, entry: Entry| {
                files.insert(join(project, &format!("node_modules/{name}")), entry);
            };
            for (name, path) in children(&modules_of(checkout, project)) {
                if name == ".bin" {
                    for (program, path) in children(&path) {
                        if let Some(entry) = program_entry(&path) {
                            add(&format!(".bin/{program}"), entry);
                        }
                    }
                } else if name.starts_with('@') {
                    for (package, path) in children(&path) {
                        let name = format!("{name}/{package}");
                        add(&name, self.package_link(code, checkout, &name, path));
                    }
                } else if !CACHES.contains(&name.as_str()) {
                    add(&name, self.package_link(code, checkout, &name, path));
                }
            }
        }
        if self.vitest_checks_types {
            vitest::replace_links_by_copies(code, self.installs.keys(), files);
        }
    }

    fn add_variables(&self, folder: &Path, focus: &str, environment: &mut Environment) {
        let mut projects = enclosing(self.installs.keys(), focus);
        if projects.is_empty() {
            projects.extend(self.installs.keys().next().map(String::as_str));
        }
        for project in projects {
            let programs = modules_of(&folder.join("code"), project).join(".bin");
            environment.search_path.push(programs);
        }
        environment.set("npm_config_offline", "true");
        environment.set("npm_config_update_notifier", "false");
        // pnpm would try to download another version of itself, or to install anew.
        if self.uses_pnpm {
            environment.set("npm_config_manage_package_manager_versions", "false");
            environment.set("npm_config_verify_deps_before_run", "false");
        }
    }

    fn test_command(&self, tree: &Tree, focus: &str) -> Option<Vec<String>> {
        let has_tests = |project: &&str| {
            let manifest = manifest(tree, project);
            let script = manifest["scripts"]["test"].as_str();
            // `npm init` writes a script that only says this.
            script.is_some_and(|script| !script.contains("no test specified"))
        };
        let project = enclosing(&self.projects, focus)
            .into_iter()
            .find(has_tests)?;
        let mut command = words("npm test");
        if !project.is_empty() {
            command.push(format!("--prefix=./{project}"));
        }
        Some(command)
    }
}
