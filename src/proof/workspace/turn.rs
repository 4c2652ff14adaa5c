//! Runs one command in one copy: brings the copy up to date, builds, runs, and undoes what was
//! done.
//!
//! The head, the base and the edited head each keep a copy with builds of their own, so that going
//! from one to another neither rebuilds the project nor mixes their builds.

use std::collections::btree_map::Entry as MapEntry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::OwnedMutexGuard;

use super::{Workspace, in_background};
use crate::model::random_id;
use crate::proof::checks::Run;
use crate::proof::command::{Command, Ending, Finished};
use crate::proof::copies::{Entry, Files, Leftovers, Tree, WorkingCopy};
use crate::proof::runner::BUILD_TOO_SLOW;
use crate::proof::toolchains::{Build, Task};

/// A first build can take long however short the tests are.
const MIN_BUILD_TIME: Duration = Duration::from_secs(20 * 60);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CopyName {
    Head,
    Base,
    Edited,
}

/// A command, and the code to run it on.
#[derive(Clone)]
pub struct Job {
    pub copy: CopyName,
    pub tree: Arc<Tree>,
    pub task: Arc<Task>,
    pub time_limit: Duration,
}

#[derive(Default)]
pub struct Copies(BTreeMap<CopyName, UsedCopy>);

/// The toolchains, by index, whose build has run out of time. It would only do so again.
#[derive(Default)]
pub struct SlowBuilds(Mutex<BTreeSet<usize>>);

impl SlowBuilds {
    fn has(&self, toolchain: usize) -> bool {
        let toolchains = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        toolchains.contains(&toolchain)
    }

    fn add(&self, toolchain: usize) {
        let mut toolchains = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        toolchains.insert(toolchain);
    }
}

struct UsedCopy {
    files: WorkingCopy,
    /// What the toolchains and `setup` add to the code.
    dependencies: Files,
    /// Whether it may hold what we do not know of, as after a run that was cancelled.
    is_in_use: bool,
    /// The build folders that have been filled from the cache.
    restored: BTreeSet<&'static str>,
    /// The task that was last built for, unless a run has damaged the builds since.
    built_for: Option<Arc<Task>>,
}

/// The sole use of the copies. Work in the background shares it, so that the next turn waits for
/// that work even if this one is cancelled.
pub struct Turn {
    workspace: Arc<Workspace>,
    copies: Arc<Mutex<OwnedMutexGuard<Copies>>>,
}

impl Turn {
    pub async fn take(workspace: &Arc<Workspace>) -> Self {
        let copies = workspace.copies.clone().lock_owned().await;
        Self {
            workspace: workspace.clone(),
            copies: Arc::new(Mutex::new(copies)),
        }
    }

    pub async fn run(&self, job: &Job) -> Run {
        let result = self.try_run(job).await;
        result.unwrap_or_else(|reason| Run::of(Finished::stopped(reason)))
    }

    async fn try_run(&self, job: &Job) -> Result<Run, String> {
        let (folder, builds) = self.with_copy(job, UsedCopy::start).await?;
        for (toolchain, build) in builds {
            let time_limit = self.workspace.inputs.long_time_limit().max(MIN_BUILD_TIME);
            let slow_builds = &self.workspace.slow_builds;
            if slow_builds.has(toolchain) {
                return Err(format!("{BUILD_TOO_SLOW}, so it was not tried again"));
            }
            let started = Instant::now();
            let mut finished = self.execute(job, &build.command, &folder, time_limit).await;
            // If it does not compile, the command itself will say why.
            let has_succeeded = finished.ending == Ending::Exited(0);
            if let Ending::Stopped(reason) = finished.ending {
                let mut problem = "its build did not finish";
                // On an edited copy the edit may be to blame.
                if started.elapsed() >= time_limit && job.copy != CopyName::Edited {
                    slow_builds.add(toolchain);
                    problem = BUILD_TOO_SLOW;
                }
                finished.ending = Ending::Stopped(format!("{problem}: {reason}"));
                return Ok(self.run_of(finished, &folder, Leftovers::default()));
            }
            let keep = move |copy: &mut UsedCopy, workspace: &Workspace, job: &Job| {
                copy.files.keep_changes()?;
                copy.built_for = Some(job.task.clone());
                if has_succeeded {
                    copy.save_build(workspace, toolchain, &build);
                }
                Ok(())
            };
            self.with_copy(job, keep).await?;
        }

        let finished = self
            .execute(job, &job.task.command, &folder, job.time_limit)
            .await;
        let undo = |copy: &mut UsedCopy, workspace: &Workspace, _: &Job| copy.undo(workspace);
        let leftovers = self.with_copy(job, undo).await?;
        Ok(self.run_of(finished, &folder, leftovers))
    }

    async fn execute(
        &self,
        job: &Job,
        words: &[String],
        folder: &Path,
        time_limit: Duration,
    ) -> Finished {
        let Workspace {
            inputs,
            toolchains,
            tools,
            temp_folder,
            ..
        } = &*self.workspace;
        let command = Command {
            words,
            variables: toolchains.variables(folder, &job.task.focus, &tools.search_path),
            folder,
            time_limit,
        };
        command.run(tools.confinement(inputs, temp_folder)).await
    }

    fn run_of(&self, finished: Finished, folder: &Path, leftovers: Leftovers) -> Run {
        let in_code = |paths: Vec<String>| {
            let paths = paths.iter().filter_map(|path| path.strip_prefix("code/"));
            paths.map(String::from).collect()
        };
        let inputs = &self.workspace.inputs;
        let mut folders = vec![
            (folder.join("code"), "."),
            (folder.join("home"), "~"),
            (folder.to_owned(), ".."),
            (self.workspace.temp_folder.path().to_owned(), "../.."),
        ];
        // Dependencies show under their real paths.
        folders.extend(inputs.change.info.root.clone().map(|root| (root, ".")));
        folders.extend(std::env::home_dir().map(|home| (home, "~")));
        Run {
            finished,
            changed: in_code(leftovers.changed),
            added: in_code(leftovers.added),
            folders,
        }
    }

    /// Works on the copy of `job`, in the background. After a failure the copy is given up, and the
    /// next job gets a new one.
    async fn with_copy<T: Send + 'static>(
        &self,
        job: &Job,
        work: impl FnOnce(&mut UsedCopy, &Workspace, &Job) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let workspace = self.workspace.clone();
        let copies = self.copies.clone();
        let job = job.clone();
        let result = in_background(move || {
            let mut copies = copies.lock().unwrap_or_else(PoisonError::into_inner);
            let copy = match copies.0.entry(job.copy) {
                MapEntry::Occupied(entry) => entry.into_mut(),
                MapEntry::Vacant(entry) => entry.insert(UsedCopy::create(&workspace)?),
            };
            let result = work(copy, &workspace, &job);
            if result.is_err() {
                copies.0.remove(&job.copy);
            }
            result
        });
        match result.await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(format!("its copy of the code cannot be written: {error}")),
            Err(error) => Err(error.cause),
        }
    }
}

impl UsedCopy {
    fn create(workspace: &Workspace) -> std::io::Result<Self> {
        // The name must not tell a reproduction which revision it runs on.
        let files = WorkingCopy::create(workspace.temp_folder.path().join(random_id('c')))?;
        let mut dependencies = workspace.setup_files.clone();
        for toolchain in &workspace.toolchains.found {
            toolchain.add_files(&files.folder().join("code"), &mut dependencies);
        }
        Ok(Self {
            files,
            dependencies,
            is_in_use: false,
            restored: BTreeSet::new(),
            built_for: None,
        })
    }

    /// Writes what `job` needs. Returns the copy's folder, and the builds to make first, each with
    /// the index of its toolchain.
    fn start(
        &mut self,
        workspace: &Workspace,
        job: &Job,
    ) -> std::io::Result<(PathBuf, Vec<(usize, Build)>)> {
        if self.is_in_use {
            self.undo(workspace)?;
        }
        self.files.update(self.wanted_files(workspace, job))?;

        let mut builds = Vec::new();
        if !self
            .built_for
            .as_ref()
            .is_some_and(|task| Arc::ptr_eq(task, &job.task))
        {
            for (index, toolchain) in workspace.toolchains.found.iter().enumerate() {
                builds.extend(toolchain.build(&job.task).map(|build| (index, build)));
            }
        }
        for (_, build) in &builds {
            if self.restored.insert(build.folder) {
                self.restore_build(workspace, build)?;
            }
        }
        self.is_in_use = true;
        Ok((self.files.folder().to_owned(), builds))
    }

    /// All that the copy must have for `job`, by paths from its folder.
    fn wanted_files(&self, workspace: &Workspace, job: &Job) -> Files {
        let mut code = Tree::clone(&job.tree);
        for (path, text) in &job.task.files {
            let entry = Entry::file(text, text.starts_with("#!"));
            code.files.insert(path.clone(), entry);
        }
        let generated = workspace.generated.for_tree(&job.tree);
        for (path, entry) in self.dependencies.iter().chain(&generated) {
            if code.has_room_for(path) {
                code.files.insert(path.clone(), entry.clone());
            }
        }

        let code = code.files.into_iter();
        let home = workspace.home_files.iter();
        code.map(|(path, entry)| (format!("code/{path}"), entry))
            .chain(home.map(|(path, entry)| (format!("home/{path}"), entry.clone())))
            .collect()
    }

    fn undo(&mut self, workspace: &Workspace) -> std::io::Result<Leftovers> {
        let leftovers = self.files.undo_changes()?;
        for toolchain in &workspace.toolchains.found {
            toolchain.discard_builds(&mut self.files, &leftovers)?;
        }
        if !leftovers.changed.is_empty() {
            self.built_for = None;
        }
        self.is_in_use = false;
        Ok(leftovers)
    }

    fn restore_build(&mut self, workspace: &Workspace, build: &Build) -> std::io::Result<()> {
        let target = self.files.folder().join(build.folder);
        if let Err(error) = workspace.build_cache.restore(build, &target) {
            tracing::warn!(%error, "cannot use the saved builds of the dependencies");
            return self.files.undo_changes().map(drop);
        }
        self.files.keep_changes()
    }

    fn save_build(&self, workspace: &Workspace, toolchain: usize, build: &Build) {
        let folder = self.files.folder().join(build.folder);
        let built = self.files.files_in(build.folder).collect();
        let reusable = workspace.toolchains.found[toolchain].reusable_files(&folder, built);
        if let Err(error) = workspace.build_cache.save(build, &folder, &reusable) {
            tracing::warn!(%error, "cannot save the builds of the dependencies");
        }
    }
}
