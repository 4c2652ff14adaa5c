//! Both readers have to give the same answers.

use std::path::Path;

use tempfile::TempDir;

use super::*;
use crate::git::process::{git, run};

fn run_git(folder: &Path, args: &[&str]) -> String {
    let mut command = git(folder);
    command
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]);
    String::from_utf8(run(&mut command, args).unwrap())
        .unwrap()
        .trim()
        .to_owned()
}

/// Commits `files`, each with its path as its content, and returns the id of the commit.
fn commit(folder: &Path, files: &[&str]) -> String {
    for file in files {
        let path = folder.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, file).unwrap();
    }
    run_git(folder, &["add", "--all"]);
    run_git(folder, &["commit", "--message=Add files"]);
    run_git(folder, &["rev-parse", "HEAD"])
}

fn empty_repo() -> (TempDir, Repo) {
    let folder = tempfile::tempdir().unwrap();
    run_git(folder.path(), &["init"]);
    let repo = Repo::discover(folder.path()).unwrap();
    (folder, repo)
}

#[test]
fn libgit2_lists_the_same_files_as_git() {
    let (folder, repo) = empty_repo();
    std::os::unix::fs::symlink("a.txt", folder.path().join("link")).unwrap();
    let id = commit(
        folder.path(),
        &["a.txt", "a/b/c", "a/b/d", "a/bc", "ab", "é *"],
    );
    let libgit2 = Libgit2Reader::open(&repo).unwrap();
    let executable = ExecutableReader::new(&repo);

    let cases: [&[&str]; 7] = [
        &[],
        &["a"],
        &["a/b"],
        &["link", "a/b/c", "a/b"],
        &["ab/x"],
        &["é *"],
        &["gone"],
    ];
    for paths in cases {
        let listed = libgit2.read_tree(id.parse().unwrap(), paths).unwrap();
        assert_eq!(listed, executable.tree(&id, paths).unwrap(), "{paths:?}");
    }
}

#[test]
fn a_file_is_read_by_commit_id_or_by_name() {
    let (folder, repo) = empty_repo();
    let id = commit(folder.path(), &["a/b"]);
    for revision in [id.as_str(), "HEAD"] {
        assert_eq!(
            repo.file_at(revision, "a/b").unwrap(),
            Some(b"a/b".to_vec())
        );
        assert_eq!(repo.file_at(revision, "a/c").unwrap(), None);
        assert!(repo.file_at(revision, "a").is_err());
    }
}

#[test]
fn a_blob_over_the_limit_is_not_read() {
    let (folder, repo) = empty_repo();
    let id = commit(folder.path(), &["abc"]);
    let blob = &repo.tree(&id, &[]).unwrap()[0].blob;
    let objects = Objects::open(&repo);
    assert_eq!(objects.blob(blob, 3).unwrap(), Some(b"abc".to_vec()));
    assert_eq!(objects.blob(blob, 2).unwrap(), None);
}

#[test]
fn a_replaced_commit_is_read_as_git_reads_it() {
    let (folder, repo) = empty_repo();
    let first = commit(folder.path(), &["a"]);
    let second = commit(folder.path(), &["b"]);
    run_git(folder.path(), &["replace", &second, &first]);
    assert_eq!(repo.file_at(&second, "b").unwrap(), None);
}
