//! Makes git read its attributes from a commit, so that a change cannot rewrite the attributes that
//! judge it.
//!
//! Git 2.41 and later do that for `GIT_ATTR_SOURCE`. Older ones, which Ubuntu 22.04 and macOS ship,
//! ignore the variable. They are given a temporary work tree that holds nothing but the commit's
//! `.gitattributes` files.

use std::path::{Component, Path, PathBuf};

use std::sync::{LazyLock, Once};

use super::process::{PreparedCommand, git};
use super::{GitError, Objects, Repo, split_nul};

const FILE_NAME: &str = ".gitattributes";
/// Git ignores a larger file of attributes too.
const MAX_FILE_BYTES: usize = 100 << 20;

static IS_SUPPORTED: LazyLock<bool> = LazyLock::new(|| {
    let output = git(Path::new("/"))
        .args(["--attr-source=HEAD", "version"])
        .output();
    output.is_ok_and(|output| output.status.success())
});

/// Whether git can read the files of the work tree with the attributes of a commit. An old git can
/// do so only for commits and the index.
pub fn supports_attribute_source() -> bool {
    *IS_SUPPORTED
}

/// Starts the check early, since its result is needed before the first screen is drawn.
pub(super) fn probe_in_background() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::thread::spawn(supports_attribute_source);
    });
}

/// A git command with `args`, which reads the attributes of `tree` if there is one.
pub(super) fn prepare(
    repo: &Repo,
    args: &[&str],
    tree: Option<&str>,
) -> Result<PreparedCommand, GitError> {
    let mut command = git(&repo.cwd);
    if let Some(tree) = tree {
        if !supports_attribute_source() {
            return in_temporary_work_tree(repo, args, tree);
        }
        command.env("GIT_ATTR_SOURCE", tree);
    }
    command.args(args);
    Ok(PreparedCommand {
        command,
        work_tree: None,
    })
}

fn in_temporary_work_tree(
    repo: &Repo,
    args: &[&str],
    tree: &str,
) -> Result<PreparedCommand, GitError> {
    let folder = tempfile::tempdir()?;
    let root = folder.path().canonicalize()?;
    write_attributes(repo, tree, &root)?;

    let output = repo.output(&["rev-parse", "--absolute-git-dir", "--show-prefix"])?;
    let output = String::from_utf8_lossy(&output);
    let mut lines = output.lines();
    let git_dir = PathBuf::from(lines.next().unwrap_or_default());
    let cwd = root.join(lines.next().unwrap_or_default());
    std::fs::create_dir_all(&cwd)?;

    let mut command = git(&cwd);
    command
        .env("GIT_DIR", git_dir)
        .env("GIT_WORK_TREE", &root)
        .args(["-c", "core.fsmonitor="]);
    for arg in args {
        // An absolute pathspec has to lie in the work tree that git is given.
        match Path::new(arg).strip_prefix(repo.root()) {
            Ok(inside) => command.arg(root.join(inside)),
            Err(_) => command.arg(arg),
        };
    }
    Ok(PreparedCommand {
        command,
        work_tree: Some(folder),
    })
}

fn write_attributes(repo: &Repo, tree: &str, root: &Path) -> Result<(), GitError> {
    // Where the work tree lacks a file of attributes, git reads the one in the index. An empty file
    // prevents that.
    let staged =
        repo.at_root()
            .output(&["ls-files", "-z", "--", &format!(":(glob)**/{FILE_NAME}")])?;
    for path in split_nul(&staged) {
        write_inside(root, &path, &[])?;
    }
    let objects = Objects::open(repo);
    for entry in repo.tree(tree, &[])? {
        if entry.path.rsplit('/').next() == Some(FILE_NAME)
            && !entry.is_symlink
            && let Some(content) = objects.blob(&entry.blob, MAX_FILE_BYTES)?
        {
            write_inside(root, &entry.path, &content)?;
        }
    }
    Ok(())
}

fn write_inside(root: &Path, path: &str, content: &[u8]) -> std::io::Result<()> {
    // A crafted tree can have an entry named `..`.
    if !Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
    {
        return Ok(());
    }
    let path = root.join(path);
    std::fs::create_dir_all(path.parent().unwrap_or(root))?;
    std::fs::write(path, content)
}
