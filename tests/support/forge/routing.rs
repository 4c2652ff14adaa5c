//! Checks the token of a request, applies staged faults, and passes the request to git or an API.

use super::http::{self, Request};
use super::state::{Fault, Kind, State};
use super::{Response, TOKEN, github, gitlab};

/// Answers a request and logs it.
pub fn answer(state: &mut State, kind: Kind, request: &Request) -> Response {
    let line = format!("{} {}", request.method, request.path);
    let response = match take_fault(state, &line) {
        None => route(state, kind, request).conditional(request),
        Some(Fault::Instead(response)) => response,
        Some(Fault::After(response)) => {
            route(state, kind, request);
            response
        }
    };
    state.log.push(format!("{line} {}", response.status));
    response
}

/// Removes the first fault that is staged for this request line.
fn take_fault(state: &mut State, line: &str) -> Option<Fault> {
    let index = state
        .faults
        .iter()
        .position(|(text, _)| line.contains(text))?;
    let (_, fault) = state.faults.remove(index);
    Some(fault)
}

fn route(state: &mut State, kind: Kind, request: &Request) -> Response {
    if let Some((_, path)) = request.path.split_once(".git/") {
        return http::git(state.git_command(), &state.bare, path, request);
    }
    if kind == Kind::GitHub && request.path.contains("/installation") {
        return github::answer_app(request);
    }

    let mut headers = request.headers.values();
    if !headers.any(|value| value.trim_start_matches("Bearer ") == TOKEN) {
        return Response::error(401, "Bad credentials");
    }
    match kind {
        Kind::GitHub => github::answer(state, request),
        Kind::GitLab => gitlab::answer(state, request),
    }
}
