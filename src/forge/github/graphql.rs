//! GitHub's GraphQL API, which is the only one that knows about review threads. It reports errors
//! in the body, with a successful HTTP status.

use std::collections::HashMap;

use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::forge::http::Client;
use crate::forge::json::{or_default, text};
use crate::forge::{ForgeError, Result};
use crate::model::{PullId, one_line};

const MAX_PAGES: usize = 100;
/// How long to wait after a rate limit. GitHub asks for at least this if it gives no time.
const RATE_LIMIT_SECONDS: u64 = 60;

const VIEWER_QUERY: &str = "{ viewer { login } }";
const THREADS_QUERY: &str = "\
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id isResolved viewerCanResolve viewerCanUnresolve
          comments(first: 100) {
            pageInfo { hasNextPage endCursor }
            nodes { fullDatabaseId editor { login } }
          }
        }
      }
    }
  }
}";
const LATER_COMMENTS_QUERY: &str = "\
query($thread: ID!, $after: String) {
  node(id: $thread) {
    ... on PullRequestReviewThread {
      comments(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { fullDatabaseId editor { login } }
      }
    }
  }
}";

#[derive(Deserialize)]
struct Response {
    /// The query's result. It is parsed only if there are no errors, since any part of it may be
    /// missing otherwise.
    #[serde(default)]
    data: Value,
    #[serde(default, deserialize_with = "or_default")]
    errors: Vec<QueryError>,
}

#[derive(Deserialize)]
struct QueryError {
    #[serde(rename = "type", default, deserialize_with = "text")]
    kind: String,
    #[serde(default, deserialize_with = "text")]
    message: String,
}

#[derive(Deserialize)]
struct ViewerData {
    viewer: Actor,
}

#[derive(Deserialize)]
struct ThreadsData {
    repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    pull_request: PullRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    review_threads: ThreadPage,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadPage {
    page_info: PageInfo,
    nodes: Vec<ReviewThread>,
}

#[derive(Default, Deserialize)]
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
    viewer_can_resolve: Option<bool>,
    viewer_can_unresolve: Option<bool>,
    comments: Comments,
}

#[derive(Deserialize)]
struct LaterCommentsData {
    node: LaterComments,
}

#[derive(Deserialize)]
struct LaterComments {
    comments: Comments,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comments {
    #[serde(default)]
    page_info: PageInfo,
    nodes: Vec<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    /// The comment's id in the REST API, in decimal digits.
    full_database_id: String,
    editor: Option<Actor>,
}

#[derive(Deserialize)]
struct Actor {
    login: String,
}

impl ReviewThread {
    /// Whether the token may resolve the thread, or reopen it if it is resolved.
    pub fn can_resolve(&self) -> Option<bool> {
        if self.is_resolved {
            self.viewer_can_unresolve
        } else {
            self.viewer_can_resolve
        }
    }

    /// Returns who last edited the comment. Anyone with write access may edit any comment.
    pub fn editor_of(&self, comment_id: u64) -> Option<&str> {
        let id = comment_id.to_string();
        let comments = &self.comments.nodes;
        let comment = comments
            .iter()
            .find(|comment| comment.full_database_id == id)?;
        Some(&comment.editor.as_ref()?.login)
    }
}

/// The name of the token's account.
pub fn viewer(client: &Client) -> Result<String> {
    let request = json!({"query": VIEWER_QUERY, "variables": {}});
    let response = client.query(endpoint(client), &request)?;
    let data: ViewerData = parse_response(client, response, "say whose token this is")?;
    Ok(data.viewer.login)
}

/// The review threads of a pull request, each by the id of its first comment.
pub fn threads(client: &Client, pull: &PullId) -> Result<HashMap<String, ReviewThread>> {
    let (owner, name) = pull.project.repository.split_once('/').unwrap_or_default();
    let mut threads = HashMap::new();
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        let variables =
            json!({"owner": owner, "name": name, "number": pull.number, "after": cursor});
        let request = json!({"query": THREADS_QUERY, "variables": variables});
        let response = client.query(endpoint(client), &request)?;
        let data: ThreadsData = parse_response(client, response, "say which threads are resolved")?;
        let page = data.repository.pull_request.review_threads;
        for mut thread in page.nodes {
            read_later_comments(client, &mut thread)?;
            if let Some(first) = thread.comments.nodes.first() {
                threads.insert(first.full_database_id.clone(), thread);
            }
        }
        if !page.page_info.has_next_page {
            return Ok(threads);
        }
        cursor = page.page_info.end_cursor;
    }
    Err(client.unexpected(&format!("more than {MAX_PAGES} pages of threads")))
}

/// Adds the comments of `thread` that did not fit on its first page.
fn read_later_comments(client: &Client, thread: &mut ReviewThread) -> Result<()> {
    for _ in 0..MAX_PAGES {
        let page_info = &thread.comments.page_info;
        if !page_info.has_next_page {
            return Ok(());
        }
        let variables = json!({"thread": thread.id, "after": page_info.end_cursor});
        let request = json!({"query": LATER_COMMENTS_QUERY, "variables": variables});
        let response = client.query(endpoint(client), &request)?;
        let data: LaterCommentsData = parse_response(client, response, "list a long thread")?;
        thread.comments.nodes.extend(data.node.comments.nodes);
        thread.comments.page_info = data.node.comments.page_info;
    }
    Err(client.unexpected(&format!("more than {MAX_PAGES} pages of one thread")))
}

pub fn set_resolved(client: &Client, thread_id: &str, is_resolved: bool) -> Result<()> {
    let verb = if is_resolved { "resolve" } else { "unresolve" };
    let mutation = format!(
        "mutation($id: ID!) {{ {verb}ReviewThread(input: {{threadId: $id}}) {{ thread {{ id }} }} \
         }}"
    );
    let request = json!({"query": mutation, "variables": {"id": thread_id}});
    let response = client.write(Method::POST, endpoint(client), &request)?;
    let kind = response["errors"][0]["type"].as_str();
    if matches!(kind, Some("FORBIDDEN" | "INSUFFICIENT_SCOPES")) {
        return Err(ForgeError::CannotResolve {
            host: client.host.name.clone(),
            access: "write access to the repository's contents",
        });
    }
    parse_response::<IgnoredAny>(client, response, &format!("{verb} the thread"))?;
    Ok(())
}

/// Returns the GraphQL endpoint, relative to the root of the REST API. On an Enterprise server,
/// `/api/graphql` is next to `/api/v3`.
fn endpoint(client: &Client) -> &'static str {
    if client.host.api.text.trim_end_matches('/').ends_with("/v3") {
        "../graphql"
    } else {
        "graphql"
    }
}

/// Returns the data of a response, or an error if it lists any. `task` completes the error message
/// "GitHub would not ...".
fn parse_response<Data: DeserializeOwned>(
    client: &Client,
    response: Value,
    task: &str,
) -> Result<Data> {
    let unreadable =
        |error| client.unexpected(&format!("a GraphQL answer that cannot be read ({error})"));
    let response: Response = serde_json::from_value(response).map_err(unreadable)?;
    let Some(error) = response.errors.first() else {
        return serde_json::from_value(response.data).map_err(unreadable);
    };
    let host = client.host.name.clone();
    if error.kind.starts_with("RATE_LIMIT") {
        return Err(ForgeError::RateLimited {
            host,
            seconds: RATE_LIMIT_SECONDS,
        });
    }
    Err(ForgeError::Graphql {
        host,
        task: task.into(),
        message: one_line(&client.host.without_token(&error.message), usize::MAX),
    })
}
