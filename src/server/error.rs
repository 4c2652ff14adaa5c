//! The answer to a request that cannot be served.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::task::JoinError;

use crate::store::StoreError;

/// An error response. Its body is `{"error": message}`.
pub(super) struct HttpError {
    pub status: StatusCode,
    pub message: String,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn repository_not_served() -> Self {
        Self::forbidden("that repository is not served here")
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let body = Json(serde_json::json!({"error": self.message}));
        (self.status, body).into_response()
    }
}

impl From<StoreError> for HttpError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::UnknownRun(_) | StoreError::Pruned(_) | StoreError::NoRuns => {
                Self::new(StatusCode::NOT_FOUND, error.to_string())
            }
            _ => {
                tracing::error!(%error, "cannot use the store for a request");
                Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the server cannot use its database; see the server's log",
                )
            }
        }
    }
}

/// Blocking work for a request has panicked.
impl From<JoinError> for HttpError {
    fn from(error: JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}
