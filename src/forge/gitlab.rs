//! GitLab, hosted or not.
//!
//! Each line comment is a discussion of its own. Drafts would be one request, but publishing them
//! also sends the user's hand-written ones, and drops a badly placed one in silence.

use serde_json::{Value, json};

use super::anchor::{Anchor, ForgeFile};
use super::client::Client;
use super::json::{Fields, encoded};
use super::posted::PostedSummary;
use super::posting::Outgoing;
use super::reference::repository_in;
use super::{About, Forge, ForgeError, Reaction, Result, is_same_account};
use crate::model::*;

const MOST_ISSUES: usize = 5;
const MOST_RECALLED: usize = 6;
/// Of one group.
const MOST_ASKED: usize = 10;
/// How often a comment that GitLab fails on is sent, before it goes into the summary.
const MAX_COMMENT_TRIES: u32 = 2;

pub struct GitLab(pub Client);

pub(super) fn project_path(project: &Project) -> String {
    format!("projects/{}", encoded(&project.repository))
}

pub(super) fn path(id: &PullId) -> String {
    format!("{}/merge_requests/{}", project_path(&id.project), id.number)
}

/// Accounts that GitLab makes for tokens are known by their names.
pub(super) fn account(user: &Value) -> Account {
    let name = user.text("/username");
    let is_token = ["project_", "group_"]
        .iter()
        .any(|kind| name.starts_with(kind))
        && name.contains("_bot");
    Account {
        id: user.id("/id"),
        is_bot: user["bot"] == true || is_token || name == "GitLabDuo",
        name,
    }
}

impl GitLab {
    fn heading(&self, said: &Value, asked: Option<&Project>) -> Option<PullHeading> {
        let repository = said
            .text("/references/full")
            .split_once('!')
            .and_then(|(name, _)| repository_in(name));
        let repository = repository.or(asked.map(|project| project.repository.clone()))?;
        Some(PullHeading {
            id: Project {
                forge: ForgeKind::Gitlab,
                host: self.0.host.name.clone(),
                repository,
            }
            .pull(said.number("/iid")?),
            url: said.text("/web_url"),
            title: said.text("/title"),
            author: account(&said["author"]).name,
            author_id: said.id("/author/id"),
            // The source project is null once a fork has been deleted.
            may_be_from_stranger: said.get("source_project_id").is_some_and(|source| {
                source != said.get("target_project_id").unwrap_or(&said["project_id"])
            }),
            labels: said.items("/labels").map(|label| label.text("")).collect(),
            state: said.text("/state").parse().unwrap_or(PullState::Open),
            draft: said["draft"] == true,
            head: said.text("/sha"),
            target_branch: said.text("/target_branch"),
            reviewers: said
                .items("/reviewers")
                .map(|user| account(user).name)
                .collect(),
            updated_at: said.time("/updated_at"),
        })
    }

    /// The merge request, and the path to write to. A project that has moved answers writes only by
    /// its number.
    pub(super) fn for_writing(&self, id: &PullId) -> Result<(Value, String)> {
        let request = self.0.get(&path(id))?;
        let path = format!(
            "projects/{}/merge_requests/{}",
            request.id("/project_id"),
            id.number
        );
        Ok((request, path))
    }

    fn discussions(&self, pull: &Pull) -> Result<Vec<Value>> {
        self.0
            .list(&format!("{}/discussions", path(&pull.heading.id)), "")
    }

    /// The three commits by which GitLab knows the diff whose head is `head`.
    fn position(&self, request: &Value, path: &str, head: &str) -> Result<Option<Value>> {
        let position = |said: &Value, suffix: &str| {
            let [base, start, own] =
                ["base", "start", "head"].map(|name| said.text(&format!("/{name}{suffix}")));
            (own == head)
                .then(|| json!({"position_type": "text", "base_sha": base, "start_sha": start, "head_sha": own}))
        };
        match position(&request["diff_refs"], "_sha") {
            None => Ok(self
                .0
                .list(&format!("{path}/versions"), "")?
                .iter()
                .find_map(|version| position(version, "_commit_sha"))),
            latest => Ok(latest),
        }
    }

    /// GitLab can answer 500 and have stored the comment all the same, so it is looked for before
    /// it is sent again.
    fn post_discussion(&self, pull: &Pull, path: &str, discussion: &Value) -> Result<()> {
        let mut tries = 1;
        loop {
            let error = match self.0.post(&format!("{path}/discussions"), discussion) {
                Ok(_) => return Ok(()),
                Err(
                    error @ ForgeError::Unconfirmed {
                        status: Some(500), ..
                    },
                ) => error,
                Err(error) => return Err(error),
            };
            let is_it = |stored: &Value| {
                let note = &stored["notes"][0];
                let has_same =
                    |field: &&str| note["position"][field] == discussion["position"][field];
                note["body"] == discussion["body"]
                    && ["new_path", "new_line", "old_line"].iter().all(has_same)
            };
            if self.discussions(pull)?.iter().any(is_it) {
                return Ok(());
            }
            if tries == MAX_COMMENT_TRIES {
                return Err(error);
            }
            tries += 1;
        }
    }

    fn give_verdict(&self, path: &str, viewer: &str, review: &mut Outgoing) -> Result<()> {
        if review.verdict == Verdict::Comment {
            return Ok(());
        }
        let approvals = self.0.get(&format!("{path}/approvals"))?;
        let has_approved = approvals
            .items("/approved_by")
            .any(|it| is_same_account(&it.text("/user/username"), viewer));
        let sent = match (review.verdict, has_approved) {
            (Verdict::Approve, false) => self
                .0
                .post(&format!("{path}/approve"), &json!({"sha": review.head})),
            (Verdict::RequestChanges, true) => {
                self.0.post(&format!("{path}/unapprove"), &json!({}))
            }
            _ => return Ok(()),
        };
        match sent {
            // It says 401 to someone who may not approve.
            Err(ForgeError::Unauthorized { .. }) => {
                review.only_comment("GitLab does not let you approve this")
            }
            Err(error @ ForgeError::Refused { .. }) => review.only_comment(&error.to_string()),
            sent => drop(sent?),
        }
        Ok(())
    }
}

impl Forge for GitLab {
    fn viewer(&self) -> Result<String> {
        Some(self.0.get("user")?.text("/username"))
            .filter(|name| !name.is_empty())
            .ok_or_else(|| self.0.unexpected("no user"))
    }

    fn pull(&self, id: &PullId) -> Result<Pull> {
        let said = self.0.get(&path(id))?;
        let heading = self
            .heading(&said, Some(&id.project))
            .ok_or_else(|| self.0.unexpected("no merge request"))?;
        Ok(Pull::bare(
            heading,
            said.text("/description"),
            said.text("/source_branch"),
            said.text("/diff_refs/start_sha"),
        ))
    }

    /// A description must not make us read, and pass on, what its author cannot.
    fn issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>> {
        let project = self.0.get(&path(&pull.heading.id))?.id("/project_id");
        let issues = self
            .0
            .list(&format!("{}/closes_issues", path(&pull.heading.id)), "")?;
        let issues = issues
            .iter()
            .filter(|issue| issue.id("/project_id") == project && issue["confidential"] != true);
        let linked = |issue: &Value| {
            Some(LinkedIssue {
                number: issue.number("/iid")?,
                title: issue.text("/title"),
                description: issue.text("/description"),
            })
        };
        Ok(issues.filter_map(linked).take(MOST_ISSUES).collect())
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let state = match &*self
            .0
            .get(&path(&pull.heading.id))?
            .text("/head_pipeline/status")
        {
            "" | "skipped" => return Ok(Vec::new()),
            "success" => CheckState::Passing,
            "failed" | "canceled" => CheckState::Failing,
            _ => CheckState::Running,
        };
        Ok(vec![Check {
            name: "pipeline".into(),
            state,
        }])
    }

    fn threads(&self, pull: &Pull) -> Result<Vec<Thread>> {
        let thread = |discussion: &Value| {
            let first = discussion
                .pointer("/notes/0")
                .filter(|note| note["position"].is_object())?;
            let (place, attachment) = place(&first["position"], &pull.heading.head);

            let posts: Vec<Post> = discussion
                .items("/notes")
                .filter(|note| note["system"] != true)
                .map(post)
                .collect();
            (!posts.is_empty()).then(|| Thread {
                id: discussion.text("/id"),
                posts,
                ..Thread::new(place, attachment, first["resolved"] == true)
            })
        };
        Ok(self.discussions(pull)?.iter().filter_map(thread).collect())
    }

    /// There is no list of a project's comments, so the last few merge requests that have any are
    /// read.
    fn recent_comments(&self, project: &Project, but: Option<u32>) -> Result<Vec<(String, Post)>> {
        let merged = self.0.get(&format!(
            "{}/merge_requests?state=merged&per_page=50",
            project_path(project)
        ))?;
        let numbers = merged
            .items("")
            .filter(|request| request["user_notes_count"] != 0)
            .filter_map(|request| request.number("/iid"));
        let mut comments = Vec::new();
        for number in numbers
            .filter(|number| Some(*number) != but)
            .take(MOST_RECALLED)
        {
            let discussions = self.0.get(&format!(
                "{}/discussions?per_page=100",
                path(&project.pull(number))
            ))?;
            let notes = discussions
                .items("")
                .flat_map(|discussion| discussion.items("/notes"))
                .filter(|note| note["system"] != true);
            comments.extend(notes.map(|note| (note.text("/position/new_path"), post(note))));
        }
        Ok(comments)
    }

    fn reactions(&self, pull: &Pull, post: &Post) -> Result<Vec<Reaction>> {
        let all = self.0.list(
            &format!("{}/notes/{}/award_emoji", path(&pull.heading.id), post.id),
            "",
        )?;
        Ok(all
            .iter()
            .filter_map(|it| {
                Reaction::new(
                    &it.text("/name"),
                    account(&it["user"]),
                    it.time("/created_at"),
                )
            })
            .collect())
    }

    fn about(&self, project: &Project) -> Result<About> {
        let said = self.0.get(&project_path(project))?;
        Ok(About {
            clone_url: said.text("/http_url_to_repo"),
            parent: repository_in(&said.text("/forked_from_project/path_with_namespace")),
        })
    }

    fn head_ref(&self, id: &PullId) -> String {
        format!("refs/merge-requests/{}/head", id.number)
    }

    fn open_pulls(&self, project: &Project) -> Result<Vec<PullHeading>> {
        let requests = self.0.list(
            &format!("{}/merge_requests?state=opened", project_path(project)),
            "",
        )?;
        Ok(requests
            .iter()
            .filter_map(|request| self.heading(request, Some(project)))
            .collect())
    }

    fn waiting_for(&self, viewer: &str) -> Result<Vec<PullHeading>> {
        let requests = self.0.list(
            &format!(
                "merge_requests?scope=all&state=opened&reviewer_username={}",
                encoded(viewer)
            ),
            "",
        )?;
        Ok(requests
            .iter()
            .filter_map(|request| self.heading(request, None))
            .collect())
    }

    fn files(&self, pull: &Pull) -> Result<Vec<ForgeFile>> {
        let files = self
            .0
            .list(&format!("{}/diffs", path(&pull.heading.id)), "")?;
        // One that is merely collapsed comes empty, and can still be commented on.
        let file = |file: &Value| ForgeFile {
            trusts_ours: file["too_large"] != true,
            ..ForgeFile::new(
                file.text("/new_path"),
                file.text("/old_path"),
                &file.text("/diff"),
            )
        };
        Ok(files.iter().map(file).collect())
    }

    fn summaries(&self, pull: &Pull, viewer: &str) -> Result<Vec<PostedSummary>> {
        let discussions = self.discussions(pull)?;
        let first_notes = discussions
            .iter()
            .map(|discussion| &discussion["notes"][0])
            .filter(|note| !note["position"].is_object());
        Ok(first_notes
            .filter(|note| is_same_account(&note.text("/author/username"), viewer))
            .map(|note| PostedSummary {
                id: note.id("/id"),
                text: note.text("/body"),
                is_dismissed: false,
            })
            .collect())
    }

    /// Only users can be reviewers, so a group stands for its direct members.
    fn request_review(&self, id: &PullId, name: &str) -> Result<()> {
        let mut people = self
            .0
            .list(&format!("users?username={}", encoded(name)), "")?;
        if people.is_empty() {
            people = self
                .0
                .list(&format!("groups/{}/members", encoded(name)), "")?;
        }
        let (request, path) = self.for_writing(id)?;
        let mut ids: Vec<u64> = request
            .items("/reviewers")
            .map(|user| user.id("/id"))
            .collect();
        let new = people
            .iter()
            .map(|user| user.id("/id"))
            .filter(|own| !ids.contains(own) && *own != request.id("/author/id"));
        ids.extend(new.take(MOST_ASKED).collect::<Vec<_>>());
        self.0.put(&path, &json!({"reviewer_ids": ids})).map(drop)
    }

    fn rewrite_summary(&self, pull: &Pull, id: u64, text: &str) -> Result<()> {
        self.0
            .put(
                &format!("{}/notes/{id}", self.for_writing(&pull.heading.id)?.1),
                &json!({"body": text}),
            )
            .map(drop)
    }

    fn set_resolved(&self, pull: &Pull, thread: &Thread, is_resolved: bool) -> Result<()> {
        let path = format!(
            "{}/discussions/{}",
            self.for_writing(&pull.heading.id)?.1,
            encoded(&thread.id)
        );
        self.0
            .put(&path, &json!({"resolved": is_resolved}))
            .map(drop)
    }

    fn submit(&self, pull: &Pull, viewer: &str, review: &mut Outgoing) -> Result<()> {
        let (request, path) = self.for_writing(&pull.heading.id)?;
        let lines: Vec<_> = review
            .on_lines()
            .map(|(number, anchor, body)| (number, anchor.clone(), body))
            .collect();
        let diff = if lines.is_empty() {
            None
        } else {
            self.position(&request, &path, &review.head)?
        };
        let mut unconfirmed = None;
        for (number, anchor, body) in lines {
            let Some(diff) = &diff else {
                review.move_to_summary(
                    Some(number),
                    &self.0.unexpected("no diff of the reviewed commit"),
                );
                continue;
            };
            match self.post_discussion(
                pull,
                &path,
                &json!({"body": body, "position": position(diff, &anchor)}),
            ) {
                Ok(()) => {}
                Err(
                    error @ ForgeError::Unconfirmed {
                        status: Some(500), ..
                    },
                ) => review.move_to_summary(Some(number), &error),
                Err(error) if error.is_invalid() => review.move_to_summary(Some(number), &error),
                // A gateway has given up on it, and it may yet arrive. The next post will see, and
                // the rest need not wait.
                Err(
                    error @ ForgeError::Unconfirmed {
                        status: Some(_), ..
                    },
                ) => unconfirmed = Some(error),
                Err(error) => return Err(error),
            }
        }
        self.give_verdict(&path, viewer, review)?;
        if let Some(body) = review.summary(false) {
            self.0
                .post(&format!("{path}/notes"), &json!({"body": body}))?;
            review.confirm_summary();
        }
        unconfirmed.map_or(Ok(()), Err)
    }
}

fn post(note: &Value) -> Post {
    Post {
        id: note.id("/id"),
        author: account(&note["author"]),
        text: note.text("/body"),
        at: note.time("/created_at"),
        may_have_reactions: true,
        is_edited_by_another: false,
    }
}

/// GitLab moves a position on to each new head for as long as its line is still there.
fn place(position: &Value, head: &str) -> (Place, Attachment) {
    let (side, field) = if position.number("/new_line").is_some() {
        (Side::New, "new_line")
    } else {
        (Side::Old, "old_line")
    };
    let line_end = position.number(&format!("/{field}"));
    let start = position
        .number(&format!("/line_range/start/{field}"))
        .filter(|start| Some(*start) < line_end);
    let attachment = match line_end {
        None => Attachment::File,
        Some(_) if position.text("/head_sha") == head => Attachment::Lines,
        Some(_) => Attachment::Outdated,
    };
    (
        Place {
            path: position.text("/new_path"),
            side,
            line_start: start.or(line_end).unwrap_or(1),
            line_end: line_end.unwrap_or(1),
        },
        attachment,
    )
}

/// A line of context needs both its numbers.
fn position(diff: &Value, anchor: &Anchor) -> Value {
    let mut position = diff.clone();
    (position["old_path"], position["new_path"]) =
        (anchor.old_path.clone().into(), anchor.path.clone().into());
    for (name, number) in [("old_line", anchor.last.old), ("new_line", anchor.last.new)] {
        number
            .into_iter()
            .for_each(|number| position[name] = number.into());
    }
    position
}
