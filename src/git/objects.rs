//! The content of blobs.

use git2::{Odb, Oid};

use super::{GitError, Repo};

/// Reads the object database alone, which works whatever the repository's refs and index are like.
pub struct Objects {
    repo: Repo,
    database: Option<Odb<'static>>,
}

impl Objects {
    pub fn open(repo: &Repo) -> Self {
        let folder = repo.common_dir.join("objects");
        let database = Odb::new().ok().filter(|database| {
            !repo.sha256
                && folder
                    .to_str()
                    .is_some_and(|folder| database.add_disk_alternate(folder).is_ok())
        });
        Self {
            repo: repo.clone(),
            database,
        }
    }

    /// The blob with this id, unless it has more than `limit` bytes.
    pub fn blob(&self, id: &str, limit: usize) -> Result<Option<Vec<u8>>, GitError> {
        if let Some(database) = &self.database
            && id.len() == 40
            && let Ok(oid) = id.parse::<Oid>()
        {
            if database
                .read_header(oid)
                .is_ok_and(|(size, _)| size > limit)
            {
                return Ok(None);
            }
            if let Ok(object) = database.read(oid) {
                return Ok(Some(object.data().to_vec()));
            }
        }
        // Git also knows SHA-256 and abbreviated ids, and fetches what a partial clone lacks.
        let content = self.repo.output(&["cat-file", "blob", id])?;
        Ok((content.len() <= limit).then_some(content))
    }
}

/// A file of a commit.
pub struct TreeEntry {
    pub path: String,
    pub blob: String,
    pub is_link: bool,
}

impl Repo {
    /// The files of `tree` at and under `paths`, or all of them.
    pub fn tree(&self, tree: &str, paths: &[&str]) -> Result<Vec<TreeEntry>, GitError> {
        let output = self.output(
            &[
                &[
                    "--literal-pathspecs",
                    "ls-tree",
                    "-r",
                    "-z",
                    "--full-tree",
                    tree,
                    "--",
                ],
                paths,
            ]
            .concat(),
        )?;
        let entry = |line: &str| {
            let (details, path) = line.split_once('\t')?;
            let (mode, blob) = details.split_once(" blob ")?;
            Some(TreeEntry {
                path: path.into(),
                blob: blob.into(),
                is_link: mode == "120000",
            })
        };
        Ok(super::fields(&output)
            .filter_map(|line| entry(&line))
            .collect())
    }

    /// The file at `path` in `tree`, if there is one.
    pub fn file_at(&self, tree: &str, path: &str) -> Result<Option<Vec<u8>>, GitError> {
        if self
            .output(&["ls-tree", "--full-tree", tree, "--", path])?
            .is_empty()
        {
            return Ok(None);
        }
        self.output(&["cat-file", "blob", &format!("{tree}:{path}")])
            .map(Some)
    }
}
