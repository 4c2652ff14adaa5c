//! GitHub's GraphQL API, which alone knows review threads. It reports a failure with the status of
//! a success.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::client::Client;
use super::{ForgeError, Result};
use crate::model::{PullId, one_line};

const MAX_PAGES: usize = 100;
/// GitHub asks for at least this wait where it names none.
const RATE_LIMIT_SECONDS: u64 = 60;
const THREADS_QUERY: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id isResolved comments(first: 100) { nodes { fullDatabaseId editor { login } } } }
  } } }
}";

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    data: Value,
    errors: Option<Vec<Complaint>>,
}

#[derive(Deserialize)]
struct Complaint {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadPage {
    page_info: PageInfo,
    nodes: Vec<ReviewThread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewThread {
    pub id: String,
    pub is_resolved: bool,
    comments: Comments,
}

#[derive(Deserialize)]
struct Comments {
    nodes: Vec<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    /// The comment's id in the REST API, in decimal digits.
    full_database_id: String,
    editor: Option<Editor>,
}

#[derive(Deserialize)]
struct Editor {
    login: String,
}

impl ReviewThread {
    /// Who has last edited the comment with this id. Anyone with write access may edit anyone's.
    pub fn editor_of(&self, comment: u64) -> Option<&str> {
        let comment = self
            .comments
            .nodes
            .iter()
            .find(|own| own.full_database_id == comment.to_string())?;
        Some(&comment.editor.as_ref()?.login)
    }
}

/// The name of the token's account.
pub fn viewer(client: &Client) -> Result<String> {
    let answer = client.query(
        path(client),
        &json!({"query": "{ viewer { login } }", "variables": {}}),
    )?;
    read(client, answer, "/viewer/login", "say whose token this is")
}

/// The review threads of a pull request, each by the id of its first comment.
pub fn threads(client: &Client, pull: &PullId) -> Result<HashMap<String, ReviewThread>> {
    let (owner, name) = pull.project.repository.split_once('/').unwrap_or_default();
    let mut threads = HashMap::new();
    let mut after = None;
    for _ in 0..MAX_PAGES {
        let variables =
            json!({"owner": owner, "name": name, "number": pull.number, "after": after});
        let answer = client.query(
            path(client),
            &json!({"query": THREADS_QUERY, "variables": variables}),
        )?;
        let page: ThreadPage = read(
            client,
            answer,
            "/repository/pullRequest/reviewThreads",
            "say which threads are resolved",
        )?;
        for thread in page.nodes {
            if let Some(first) = thread.comments.nodes.first() {
                threads.insert(first.full_database_id.clone(), thread);
            }
        }
        if !page.page_info.has_next_page {
            return Ok(threads);
        }
        after = page.page_info.end_cursor;
    }
    Err(client.unexpected(&format!("more than {MAX_PAGES} pages of threads")))
}

pub fn set_resolved(client: &Client, thread_id: &str, is_resolved: bool) -> Result<()> {
    let verb = if is_resolved { "resolve" } else { "unresolve" };
    let query = format!(
        "mutation($id: ID!) {{ {verb}ReviewThread(input: {{threadId: $id}}) {{ thread {{ id }} }} }}"
    );
    let answer = client.post(
        path(client),
        &json!({"query": query, "variables": {"id": thread_id}}),
    )?;
    let task = format!("{verb} a thread, which takes write access to the repository's contents");
    read::<IgnoredAny>(client, answer, "", &task).map(drop)
}

fn path(client: &Client) -> &'static str {
    if client.host.api.text.trim_end_matches('/').ends_with("/v3") {
        "../graphql"
    } else {
        "graphql"
    }
}

/// The data at `pointer`. An answer with any error is a failure, since its data may lack anything.
/// `task` says what GitHub was asked to do.
fn read<Data: DeserializeOwned>(
    client: &Client,
    answer: Value,
    pointer: &str,
    task: &str,
) -> Result<Data> {
    let host = client.host.name.clone();
    let unreadable =
        |error| client.unexpected(&format!("a GraphQL answer that cannot be read ({error})"));
    let answer: Answer = serde_json::from_value(answer).map_err(unreadable)?;
    match answer.errors.iter().flatten().next() {
        None => Data::deserialize(answer.data.pointer(pointer).unwrap_or(&Value::Null))
            .map_err(unreadable),
        Some(Complaint {
            kind: Some(kind), ..
        }) if kind.starts_with("RATE_LIMIT") => Err(ForgeError::RateLimited {
            host,
            seconds: RATE_LIMIT_SECONDS,
        }),
        Some(Complaint { message, .. }) => {
            let message = one_line(&client.host.without_token(message), 200);
            Err(ForgeError::Graphql {
                host,
                task: task.into(),
                message,
            })
        }
    }
}
