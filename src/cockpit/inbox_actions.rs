//! What only the inbox can do. Its keys are bound beside the cockpit's, and may be the same ones.

use super::actions::Action;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
pub enum InboxAction {
    #[strum(serialize = "inbox-review")]
    Review,
    #[strum(serialize = "inbox-pick")]
    Pick,
    #[strum(serialize = "inbox-ignore")]
    Ignore,
    #[strum(serialize = "inbox-retry")]
    Retry,
    #[strum(serialize = "inbox-pause")]
    Pause,
    #[strum(serialize = "inbox-refresh")]
    Refresh,
}

impl InboxAction {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
    /// The names that the settings use.
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    pub fn default_key(self) -> &'static str {
        self.entry().0
    }

    /// The word that follows its key in the footer.
    pub fn hint(self) -> &'static str {
        self.entry().1
    }

    fn entry(self) -> (&'static str, &'static str) {
        match self {
            Self::Review => ("enter", "review"),
            Self::Pick => ("space", "pick"),
            Self::Ignore => ("i", "ignore"),
            Self::Retry => ("r", "retry"),
            Self::Pause => ("p", "pause"),
            Self::Refresh => ("R", "refresh"),
        }
    }

    /// Whether it starts a review or changes the queue, so that its key must be meant.
    pub fn decides(self) -> bool {
        !matches!(self, Self::Pick | Self::Refresh)
    }
}

/// Whether one of the cockpit's actions works in the inbox too.
pub fn is_shared(action: Action) -> bool {
    action.rows(1).is_some() || matches!(action, Action::Back | Action::Quit)
}
