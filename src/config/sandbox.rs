//! The `[sandbox]` settings, which keep a runaway reviewer from exhausting the machine.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Positive;

/// What one confined program may use, together with all that it starts.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxLimits {
    pub memory_mb: Positive,
    pub processes: Positive,
    /// For its scratch folder, its temporary folder and its home together.
    pub disk_mb: Positive,
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self {
            memory_mb: Positive(8192),
            processes: Positive(512),
            disk_mb: Positive(16384),
        }
    }
}
