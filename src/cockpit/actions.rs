//! Everything that the user can do. Keys, help, hints and the palette all come from this one table.

/// Declares [`Action`]. Each entry is a name, its default keys and its help line, under the title
/// of its group in the help.
macro_rules! actions {
    ($($group:literal { $($name:ident $keys:literal $help:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Action { $($($name,)*)* }

        impl Action {
            /// Its group in the help, its default keys, and what it does.
            fn entry(self) -> (&'static str, &'static str, &'static str) {
                match self { $($(Self::$name => ($group, $keys, $help),)*)* }
            }
        }
    };
}

actions! {
    "Triage" {
        Next "n" "next in the queue, or match";
        Previous "N" "previous in the queue, or match";
        Accept "a" "accept";
        Dismiss "x" "dismiss: I won't act on it";
        FalsePositive "F" "false positive: it is wrong";
        Undo "U" "undo";
        Reason "C" "give the last mark a reason";
        Open "enter" "the finding in full";
        Triage "E" "only what needs me";
        Changes "d" "what changed since I last looked";
        Comment "c" "comment, reply, or note";
        Debate "D" "debate it, with a question";
        Prove "V" "its test: show, run or write";
        Ask "A" "ask an AI reviewer about this";
        Answers "Q" "my questions and the answers";
        TradeOffs "T" "what the debates settled";
        Select "v" "select lines";
        FileSeen "r" "file seen";
        HunkSeen "R" "hunk seen";
        Filter "f" "filter findings";
        ShowAll "H" "show filtered and rejected";
        Severity "S" "change the severity";
        Split "" "split a wrong merge";
        Unmark "" "take a mark back";
        CausedBug "B" "it, or my comment, is a bug";
        Apply "" "put its suggestion in the file";
        Fix "" "copy a task for the author";
    }
    "Fix" {
        AgentFix "I" "an agent's fix: start or see it";
        Patch "" "the last patch of an agent";
        CancelFix "" "stop the agent's fix";
        UndoPatch "" "take the applied patch back";
    }
    "Write" {
        Reply "" "reply to the thread";
        ToggleResolved "X" "resolve or reopen the thread";
        Resolve "" "resolve the thread";
        Reopen "" "reopen the thread";
        Suggest "m" "suggest other code for the lines";
        CommentFile "" "comment on the whole file";
        Reword "" "reword the finding for posting";
    }
    "Move" {
        Down "j down" "down";
        Up "k up" "up";
        HalfPageDown "ctrl-d" "half a page down";
        HalfPageUp "ctrl-u" "half a page up";
        PageDown "ctrl-f pagedown space" "a page down";
        PageUp "ctrl-b pageup" "a page up";
        Top "g home" "top";
        Bottom "G end" "bottom";
        Left "h left" "left; fold in the tree";
        Right "l right" "right; unfold in the tree";
        NextHunk "]" "next hunk";
        PreviousHunk "[" "previous hunk";
        NextFile "}" "next file";
        PreviousFile "{" "previous file";
        NextThread "t" "next unresolved thread";
        NextPane "tab" "next pane";
        PreviousPane "backtab" "previous pane";
        Files "ctrl-p" "find a file";
        NextCommit ")" "next commit";
        PreviousCommit "(" "previous commit";
        Commits "" "list the commits";
        Revisions "" "compare any two revisions";
        Search "/" "search";
        Definition "ctrl-]" "go to a name's definition";
        Uses "*" "list a name's uses";
        JumpBack "ctrl-o" "back from the last jump";
    }
    "Read" {
        SideBySide "s" "side by side";
        Wrap "w" "wrap long lines";
        Widen "z" "more lines around the hunk";
        Context "K" "its callers, history, owners";
        WholeFile "Z" "the whole file, or less again";
        Fold "o" "fold or unfold";
        Whitespace "W" "hide or show white space changes";
        Order "O" "reading order or path order";
        Panes "b" "hide or show the other panes";
        Edit "e" "open $EDITOR here";
        Copy "y" "copy";
        Theme "" "choose a theme";
    }
    "Panel" {
        Summary "i" "overview and decision";
        Stats "" "how the reviewers have fared";
        Log "L" "a reviewer's live log";
        Rerun "" "run a reviewer again";
        Cancel "" "stop a reviewer";
        Packs "" "review with another pack";
        RaiseCap "+" "raise the run's cap and go on";
        Pull "p" "about the pull request";
        Reload "P" "open the latest revision";
        Submit "" "post the review";
        Demo "M" "see the demo";
    }
    "Program" {
        Commands ":" "every action by name";
        Help "?" "help";
        Back "esc" "back";
        Suspend "ctrl-z" "suspend";
        Quit "q ctrl-c" "quit";
    }
}

impl Action {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
    /// The names that the settings and the command line use.
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    pub fn group(self) -> &'static str {
        self.entry().0
    }

    pub fn default_keys(self) -> impl Iterator<Item = &'static str> {
        self.entry().1.split_whitespace()
    }

    /// How far it moves through a list with pages of this many rows, if it does.
    pub fn rows(self, page: isize) -> Option<isize> {
        Some(match self {
            Self::Down => 1,
            Self::Up => -1,
            Self::HalfPageDown => page / 2,
            Self::HalfPageUp => -page / 2,
            Self::PageDown => page,
            Self::PageUp => -page,
            Self::Bottom => isize::MAX,
            Self::Top => isize::MIN,
            _ => return None,
        })
    }

    /// Whether it moves the selection on a page that has one. The other motions scroll the page.
    pub fn moves_selection(self) -> bool {
        matches!(self, Self::Down | Self::Up | Self::Top | Self::Bottom)
    }

    /// Whether it marks, posts or spends. A key that was guessed or typed ahead never does that.
    pub fn decides(self) -> bool {
        matches!(
            self,
            Self::Accept
                | Self::Dismiss
                | Self::FalsePositive
                | Self::CausedBug
                | Self::Unmark
                | Self::Undo
                | Self::FileSeen
                | Self::HunkSeen
                | Self::Severity
                | Self::Split
                | Self::Apply
                | Self::CancelFix
                | Self::UndoPatch
                | Self::Submit
                | Self::ToggleResolved
                | Self::Resolve
                | Self::Reopen
                | Self::RaiseCap
                | Self::Rerun
                | Self::Cancel
                | Self::Packs
        )
    }

    /// Whether its choice can be typed after its name, as in `:theme light`.
    pub fn takes_arguments(self) -> bool {
        matches!(
            self,
            Self::Files
                | Self::Ask
                | Self::Commits
                | Self::Revisions
                | Self::Theme
                | Self::Filter
                | Self::Severity
                | Self::Split
                | Self::Log
                | Self::Rerun
                | Self::Cancel
                | Self::Packs
        )
    }

    pub fn help(self) -> &'static str {
        self.entry().2
    }
}
