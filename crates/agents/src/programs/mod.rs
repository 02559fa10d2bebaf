//! The agent programs. A new one is a file here and a name in the list.

use crate::Agent;

macro_rules! register {
    ($($program:ident),+) => {
        $(mod $program;)+

        /// In the order in which a run that names none looks for them.
        pub static AGENTS: &[&Agent] = &[$(&$program::AGENT),+];
    };
}

register!(claude, codex, gemini, copilot, cursor, opencode, pi);
