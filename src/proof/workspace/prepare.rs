//! Gets a [`Workspace`] ready: reads the code, runs `setup`, and finds the toolchains.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Inputs, SlowBuilds, Tools, Workspace, in_background};
use crate::change::WithheldFiles;
use crate::git::Repo;
use crate::model::{UserError, join_with_and};
use crate::proof::checks::{Judge, Run};
use crate::proof::command::Command;
use crate::proof::copies::{Entry, Files, Revisions, Tree, is_plain_path, write_files};
use crate::proof::setup;
use crate::proof::toolchains::{
    self, BuildCache, Environment, GeneratedFiles, Installed, Toolchains, children, has_extension,
};
use crate::sandbox::process::TempFolder;
use crate::sandbox::{Requirements, environment};
use crate::syntax::LanguageGroup;

/// The folder in which `setup` has its `code` and its `home`.
const SETUP_FOLDER: &str = "setup";
const SETUP_TOOLS_FOLDER: &str = "setup-tools";

impl Workspace {
    pub async fn prepare(inputs: Arc<Inputs>) -> Result<Self, UserError> {
        let shared = inputs.clone();
        let read = move || Revisions::read(&shared.change, &shared.redactor);
        let revisions = Arc::new(in_background(read).await??);
        let temp_folder = Arc::new(TempFolder::new().map_err(cannot_write)?);
        if !inputs.settings.setup.is_empty() {
            run_setup(&inputs, &revisions, &temp_folder).await?;
        }
        in_background(move || Self::assemble(inputs, &revisions, temp_folder)).await?
    }

    fn assemble(
        inputs: Arc<Inputs>,
        revisions: &Revisions,
        temp_folder: Arc<TempFolder>,
    ) -> Result<Self, UserError> {
        let Revisions { repo, head, base } = revisions;
        let change = &inputs.change;
        let mut installed = Installed {
            cache_folder: inputs.cache_folder.clone(),
            ..Installed::default()
        };
        let mut setup_files = Files::new();
        let mut home_files = links_to_readable(&inputs.settings.read);
        let mut readable = Vec::new();
        if !inputs.settings.setup.is_empty() {
            let code = temp_folder.path().join(SETUP_FOLDER).join("code");
            let home = code.with_file_name("home");
            setup_files = setup::installed_files(&code, tree_for_setup(&inputs, revisions));
            for (path, entry) in &setup_files {
                if *entry == Entry::Link(code.join(path)) {
                    readable.push(code.join(path));
                }
            }
            // It has the links for `read` too. Tools must be able to write to `.cache`.
            home_files.retain(|path, _| path.starts_with(".cache"));
            for (name, path) in children(&home) {
                if name != ".cache" {
                    home_files.insert(name, Entry::Link(path));
                }
            }
            readable.push(home.clone());
            // A virtual environment that it has made leads to its interpreter through this.
            readable.push(temp_folder.path().join(SETUP_TOOLS_FOLDER));
            installed.checkouts.push(code);
            installed.setup_home = Some(home);
        }
        installed.add_checkouts_of(repo);

        let toolchains = Toolchains::find(head, &installed);
        check_toolchains(&inputs, &toolchains)?;
        std::fs::create_dir_all(&inputs.cache_folder).map_err(cannot_write)?;
        for toolchain in &toolchains.found {
            toolchain.create_folders().map_err(cannot_write)?;
        }
        let mut tools = Tools::create(temp_folder.path().join("tools"), &toolchains, &inputs)?;
        tools.requirements.readable.extend(readable);
        tools.add_program_of(&inputs.settings.test);

        let withheld = WithheldFiles::new(&change.info, Some(repo));
        let mut generated = GeneratedFiles::find(repo, head, &withheld, &inputs.redactor)?;
        if generated.is_empty()
            && let Some(main) = &installed.main_checkout
        {
            let main = Repo::discover(main)?;
            generated = GeneratedFiles::find(&main, head, &withheld, &inputs.redactor)?;
        }
        generated.forget_outdated(change.files.iter().map(|file| file.path.as_str()));
        Ok(Self {
            head: Arc::new(head.clone()),
            base: Arc::new(base.clone()),
            toolchains,
            generated,
            setup_files,
            home_files,
            tools,
            build_cache: BuildCache::new(&inputs.cache_folder, &change.info),
            slow_builds: SlowBuilds::default(),
            copies: Arc::default(),
            temp_folder,
            inputs,
        })
    }
}

impl Tools {
    fn create(
        folder: PathBuf,
        toolchains: &Toolchains,
        inputs: &Inputs,
    ) -> Result<Self, UserError> {
        let access = toolchains.access(&inputs.sandbox);
        write_files(&folder, &access.tools).map_err(cannot_write)?;
        let mut requirements = Requirements {
            programs: access.programs,
            readable: access.readable,
            hidden: access.hidden,
            ..Requirements::default()
        };
        requirements.readable.extend(inputs.settings.read.clone());
        Ok(Self {
            search_path: toolchains::search_path(&folder, &inputs.settings.read),
            folder,
            requirements,
        })
    }

    /// Lets commands start the program of `command`, which the user has written.
    fn add_program_of(&mut self, command: &[String]) {
        if let Some(name) = command.first()
            && let Some(program) = environment::find(name.as_ref())
        {
            self.search_path
                .extend(program.parent().map(Path::to_owned));
            self.requirements.programs.push(program);
        }
    }
}

/// Someone else's manifests could install anything, with the user's access to hosts and files.
fn tree_for_setup<'a>(inputs: &Inputs, revisions: &'a Revisions) -> &'a Tree {
    if inputs.change.info.may_have_other_authors {
        &revisions.base
    } else {
        &revisions.head
    }
}

async fn run_setup(
    inputs: &Arc<Inputs>,
    revisions: &Arc<Revisions>,
    temp_folder: &Arc<TempFolder>,
) -> Result<(), UserError> {
    let folder = temp_folder.path().join(SETUP_FOLDER);
    let write = {
        let inputs = inputs.clone();
        let revisions = revisions.clone();
        let temp_folder = temp_folder.clone();
        move || write_setup_folder(&inputs, &revisions, temp_folder.path())
    };
    let tools = in_background(write).await??;

    let mut environment = Environment::default();
    environment.search_path.clone_from(&tools.search_path);
    let mut variables = environment.into_variables();
    // A company's proxy may need these, and they name only files.
    for name in environment::CERTIFICATE_VARIABLES {
        variables.extend(environment::value(name).map(|value| (name, value.into())));
    }
    let command = Command {
        words: &inputs.settings.setup,
        variables,
        folder: &folder,
        time_limit: inputs.long_time_limit(),
    };
    let mut run = Run::of(command.run(tools.confinement(inputs, temp_folder)).await);
    run.folders = vec![(folder.join("code"), "."), (folder.join("home"), "~")];
    let judge = Judge {
        redactor: &inputs.redactor,
        tree: tree_for_setup(inputs, revisions),
    };
    setup::check(&run, &judge)?;
    // What is in these is shown to reproductions, so neither may lead elsewhere.
    if folder.join("code").is_symlink() || folder.join("home").is_symlink() {
        return Err(UserError::config(
            "`setup` under [proof] has replaced its own folder by a link",
            "correct it",
        ));
    }
    Ok(())
}

fn write_setup_folder(
    inputs: &Inputs,
    revisions: &Revisions,
    temp_folder: &Path,
) -> Result<Tools, UserError> {
    let folder = temp_folder.join(SETUP_FOLDER);
    let tree = tree_for_setup(inputs, revisions);
    write_files(&folder.join("code"), &tree.files).map_err(cannot_write)?;
    let links = links_to_readable(&inputs.settings.read);
    write_files(&folder.join("home"), &links).map_err(cannot_write)?;

    let toolchains = Toolchains::find(tree, &Installed::default());
    let mut tools = Tools::create(temp_folder.join(SETUP_TOOLS_FOLDER), &toolchains, inputs)?;
    tools.add_program_of(&inputs.settings.setup);
    tools.requirements.hosts.named = inputs.settings.hosts.clone();
    Ok(tools)
}

/// Links by which a home of ours has the paths in `read` where the user's has them.
fn links_to_readable(read: &[PathBuf]) -> Files {
    let mut links = Tree::default();
    let Some(home) = std::env::home_dir() else {
        return links.files;
    };
    let mut paths = read.to_vec();
    paths.sort();
    for path in paths {
        if let Ok(in_home) = path.strip_prefix(&home)
            && let Some(in_home) = in_home.to_str().map(|name| name.trim_end_matches('/'))
            && is_plain_path(in_home)
            && links.has_room_for(in_home)
        {
            links
                .files
                .insert(in_home.to_owned(), Entry::Link(path.clone()));
        }
    }
    links.files
}

/// Fails if none of the changed code can run, so that no model is paid to test it.
fn check_toolchains(inputs: &Inputs, toolchains: &Toolchains) -> Result<(), UserError> {
    if !inputs.settings.setup.is_empty() || !inputs.settings.read.is_empty() {
        return Ok(());
    }
    let mut programs = Vec::new();
    for file in &inputs.change.files {
        let mut missing = toolchains.missing.iter();
        match missing.find(|missing| has_extension(&file.path, missing.extensions)) {
            Some(missing) => programs.push(format!("`{}`", missing.program)),
            None if LanguageGroup::of(&file.path).is_code() => return Ok(()),
            None => {}
        }
    }
    programs.sort();
    programs.dedup();
    if programs.is_empty() {
        return Ok(());
    }
    Err(UserError::new(
        format!(
            "the changed code needs {}, which is not on PATH",
            join_with_and(&programs)
        ),
        "install it, or see `setup` and `read` in docs/running-code.md",
    ))
}

fn cannot_write(error: std::io::Error) -> UserError {
    UserError::system(
        "cannot write the files for running code",
        error,
        "free some space, or set TMPDIR to another folder",
    )
}
