//! The agent programs that can call lanelog from their hooks, and how each spells things.

use lanelog_events::{Millis, Via};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

/// The points in a conversation at which lanelog is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Start,
    Prompt,
    Tool,
    Stop,
    SubagentStop,
    End,
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub fn via(self) -> Via {
        match self {
            Self::Claude => Via::Claude,
            Self::Codex => Via::Codex,
            Self::Gemini => Via::Gemini,
        }
    }

    /// `None` for git, and for lanelog's own commands.
    pub fn of(via: Via) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.via() == via)
    }

    /// Its hook events, by the names that it gives them.
    pub fn events(self) -> &'static [(&'static str, Moment)] {
        use Moment::*;
        match self {
            Self::Claude | Self::Codex => &[
                ("SessionStart", Start),
                ("UserPromptSubmit", Prompt),
                ("PreToolUse", Tool),
                ("Stop", Stop),
                ("SubagentStop", SubagentStop),
                ("SessionEnd", End),
            ],
            Self::Gemini => &[
                ("SessionStart", Start),
                ("BeforeAgent", Prompt),
                ("BeforeTool", Tool),
                ("AfterAgent", Stop),
                ("SessionEnd", End),
            ],
        }
    }

    /// The tools whose use lanelog wants to hear of: the shell, and those that read or write a file.
    pub(crate) fn tools(self) -> &'static str {
        match self {
            Self::Claude => "Bash|Read|Edit|Write",
            Self::Codex => "Bash",
            Self::Gemini => "run_shell_command|read_file|write_file|replace",
        }
    }

    /// The file, in a repository or a home folder, that holds hooks for everyone.
    pub(crate) fn shared_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.json",
            Self::Codex => ".codex/hooks.json",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    /// Only Claude Code has a file of its own for one person's settings.
    pub(crate) fn personal_file(self) -> &'static str {
        if self == Self::Claude {
            ".claude/settings.local.json"
        } else {
            self.shared_file()
        }
    }

    /// What 1 means as a hook's `timeout`.
    pub(crate) fn timeout_unit(self) -> Millis {
        Millis(if self == Self::Gemini { 1 } else { 1000 })
    }

    /// How long it waits for a hook that names no timeout.
    pub(crate) fn default_timeout(self) -> Millis {
        Millis(if self == Self::Gemini {
            60_000
        } else {
            600_000
        })
    }
}
