//! Gets the commits of a pull request, into the user's clone or else into one of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use url::Url;

use super::hosts::Connection;
use super::{ForgeError, Forges, Result};
use crate::git::{GitError, Repo, Source};
use crate::model::{Project, Pull, PullState};

/// History is fetched in these steps, until the merge base is certain.
const FIRST_DEPTH: &str = "--depth=64";
const FURTHER_DEPTHS: [&str; 3] = ["--deepen=256", "--deepen=4096", "--unshallow"];

pub struct Fetched {
    pub repo: Repo,
    /// The commit that it is to be merged into.
    pub target: String,
    pub merge_base: String,
    pub has_several_merge_bases: bool,
}

struct Fetcher<'a> {
    connection: &'a Connection,
    pull: &'a Pull,
    repo: Repo,
    /// The user's remote for it, until that fails.
    remote: Option<String>,
    refspecs: Vec<String>,
}

impl Forges {
    fn clone_of(&self, project: &Project) -> PathBuf {
        self.clones.join(project.key().replace(':', "_") + ".git")
    }

    /// The folder of our own clone, once it has these commits of a pull request.
    #[cfg(feature = "workers")]
    pub fn clone_with(&self, id: &crate::model::PullId, commits: [&str; 2]) -> Result<PathBuf> {
        let folder = self.clone_of(&id.project);
        let is_there = || {
            Repo::discover(&folder).is_ok_and(|repo| {
                commits
                    .iter()
                    .all(|commit| repo.commit_id(commit).is_some())
            })
        };
        // While a fetch is under way, a commit can be there before its files are.
        if !lock(&folder)
            .map(|_alone| is_there())
            .map_err(GitError::from)?
        {
            let connection = self.connect(&id.project)?;
            self.fetch(&connection, &connection.pull(id)?, Path::new("/"))?;
        }
        Ok(folder)
    }

    /// Where `pull` leaves its target branch as that is now. Also notes in `pull` whether there are
    /// several such places.
    pub fn merge_base(&self, pull: &mut Pull, cwd: &Path) -> Result<String> {
        let fetched = self.fetch(&*self.connect(&pull.heading.id.project)?, pull, cwd)?;
        pull.has_several_merge_bases = fetched.has_several_merge_bases;
        Ok(fetched.merge_base)
    }

    /// Brings these branches into our own clone with one fetch. Returns the clone, and the commit
    /// that each branch is at.
    pub fn fetch_branches(
        &self,
        project: &Project,
        branches: &BTreeSet<&str>,
    ) -> Result<(Repo, BTreeMap<String, String>)> {
        let connection = self.connect(project)?;
        let folder = self.clone_of(project);
        let _alone = lock(&folder).map_err(GitError::from)?;
        let repo = Repo::bare(&folder)?;
        // Numbered, because the ref of a deleted branch `a` would be in the way of a later `a/b`.
        let own_ref = |number: usize| format!("refs/swisscheese/branches/{number}");
        let refspec =
            |(number, branch): (usize, &&str)| format!("+refs/heads/{branch}:{}", own_ref(number));
        let refspecs: Vec<String> = branches.iter().enumerate().map(refspec).collect();
        let depth = if repo.has_refs() {
            "--update-shallow"
        } else {
            FIRST_DEPTH
        };
        let fetch = |refspecs: &[String]| {
            fetch_with_token(&connection, project, &repo, refspecs, Some(depth))
        };
        let has_all = fetch(&refspecs).is_ok();
        let mut tips = BTreeMap::new();
        for (number, branch) in branches.iter().enumerate() {
            // One that has been deleted must not hide what has become of the others.
            if !has_all && let Err(error) = fetch(&refspecs[number..=number]) {
                tracing::warn!(repository = project.key(), branch, %error, "cannot fetch a target branch");
                continue;
            }
            if let Some(tip) = repo.commit_id(&own_ref(number)) {
                tips.insert(branch.to_string(), tip);
            }
        }
        Ok((repo, tips))
    }

    pub(super) fn fetch(
        &self,
        connection: &Connection,
        pull: &Pull,
        cwd: &Path,
    ) -> Result<Fetched> {
        let project = &pull.heading.id.project;
        let own = Repo::discover(cwd).ok().and_then(|repo| {
            Some((self.remotes(&repo), repo))
                .filter(|(remotes, _)| remotes.iter().any(|(_, it)| it.key() == project.key()))
        });
        let folder = self.clone_of(project);
        let _alone = lock(&folder).map_err(GitError::from)?;
        let (repo, remote) = match own {
            Some((remotes, repo)) => (
                repo,
                remotes
                    .into_iter()
                    .find(|(name, it)| !name.is_empty() && it.key() == project.key())
                    .map(|(name, _)| name),
            ),
            None => (Repo::bare(&folder)?, None),
        };
        let is_new = !repo.has_refs();
        Fetcher {
            connection,
            pull,
            repo,
            remote,
            refspecs: Vec::new(),
        }
        .run(is_new.then_some(FIRST_DEPTH), &*self.notify)
    }
}

/// Two fetches into one repository can fail each other.
fn lock(folder: &Path) -> std::io::Result<File> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder.parent().unwrap_or(folder))?;
    File::create(folder.with_extension("lock")).and_then(|file| file.lock().map(|()| file))
}

impl Fetcher<'_> {
    fn run(mut self, depth: Option<&str>, notify: &dyn Fn(&str)) -> Result<Fetched> {
        let (pull, id) = (self.pull, &self.pull.heading.id);
        notify(&format!("Fetching {id} from {}", id.project.host));
        // These refs also keep the commits from being collected, for as long as a run may be
        // reopened.
        let [head, target] =
            ["head", "target"].map(|end| format!("refs/swisscheese/{}/{end}", id.number));
        let head_ref = self.connection.forge.head_ref(id);
        let branch = format!("refs/heads/{}", pull.heading.target_branch);
        // Once it is merged, the branch holds the head, and may be gone. So may GitLab's ref, after
        // two weeks.
        let (heads, targets) = match pull.heading.state {
            PullState::Open => (vec![&head_ref], vec![&branch]),
            _ => (
                vec![&head_ref, &pull.heading.head],
                vec![&pull.target, &branch],
            ),
        };
        let mut failure = None;
        for (from_head, from_target) in heads
            .iter()
            .flat_map(|head| targets.iter().map(move |target| (head, target)))
        {
            self.refspecs = vec![
                format!("+{from_head}:{head}"),
                format!("+{from_target}:{target}"),
            ];
            failure = self
                .fetch(depth.or(self.repo.is_shallow().then_some("--update-shallow")))
                .err();
            if failure.is_none() {
                break;
            }
        }
        failure.map_or(Ok(()), Err)?;
        if self.repo.commit_id(&head).as_ref() != Some(&pull.heading.head) {
            return Err(ForgeError::WrongHead {
                pull: id.clone(),
                head: pull.heading.head.clone(),
            });
        }
        let target = if pull.heading.state == PullState::Open {
            &target
        } else {
            &pull.target
        };
        let mut depths = FURTHER_DEPTHS.into_iter();
        loop {
            let found = self.repo.commit_id(target).and_then(|target| {
                Some((
                    self.repo.sure_merge_base(&pull.heading.head, &target)?,
                    target,
                ))
            });
            match (found, depths.next().filter(|_| self.repo.is_shallow())) {
                // An empty diff would pass any check.
                (Some((merge_base, target)), _) if merge_base != pull.heading.head => {
                    let has_several_merge_bases = self
                        .repo
                        .has_several_merge_bases(&pull.heading.head, &target);
                    return Ok(Fetched {
                        repo: self.repo,
                        target,
                        merge_base,
                        has_several_merge_bases,
                    });
                }
                (None, Some(depth)) => self.fetch(Some(depth))?,
                _ => return Err(ForgeError::NoMergeBase(id.clone())),
            }
        }
    }

    /// The user's remote works as they have set it up. If it does not, the token may.
    fn fetch(&mut self, depth: Option<&str>) -> Result<()> {
        let id = &self.pull.heading.id;
        if let Some(remote) = &self.remote
            && self
                .repo
                .fetch(
                    Source {
                        remote,
                        login: None,
                    },
                    &self.refspecs,
                    depth,
                )
                .is_ok()
        {
            return Ok(());
        }
        self.remote = None;
        match fetch_with_token(
            self.connection,
            &id.project,
            &self.repo,
            &self.refspecs,
            depth,
        ) {
            Err(ForgeError::Git(source)) => Err(ForgeError::Fetch {
                pull: id.clone(),
                source,
            }),
            fetched => fetched,
        }
    }
}

fn fetch_with_token(
    connection: &Connection,
    project: &Project,
    repo: &Repo,
    refspecs: &[String],
    depth: Option<&str>,
) -> Result<()> {
    let host = &connection.host;
    let url = match Url::parse(&connection.forge.about(project)?.clone_url) {
        Ok(url) if url.scheme().starts_with("http") => url,
        _ => {
            return Err(ForgeError::Unexpected {
                host: host.name.clone(),
                what: "no address to clone from".into(),
            });
        }
    };
    let origin = url.origin().ascii_serialization();
    let token = if host.owns(&url) {
        host.token.as_ref().map(|token| token.value())
    } else {
        None
    };
    let login = token.as_deref().map(|token| (&*origin, token));
    Ok(repo.fetch(
        Source {
            remote: url.as_str(),
            login,
        },
        refspecs,
        depth,
    )?)
}
