//! OpenCode. A plugin calls the hooks, and it is driven over ACP.

use lanelog_events::AgentAbilities;

use crate::Agent;
use crate::driver::Driver;
use crate::hooks::{HookForm, Hooks, McpFile, Module};

pub static AGENT: Agent = Agent {
    name: "opencode",
    program: "opencode",
    markers: &["OPENCODE"],
    sandbox_advice: None,
    hooks: Hooks {
        form: HookForm::Module(Module(include_str!("opencode.js"))),
        shared_file: ".opencode/plugins/lanelog.js",
        personal_file: ".opencode/plugins/lanelog.js",
        own_file: Some("plugins/lanelog.js"),
        own_folder: Some(".config/opencode"),
        advice: "Start OpenCode again, so that it loads the plugin. `opencode run` cannot be sent \
                 back, so there lanelog only reports problems to you.",
        mcp_file: McpFile::LocalServers(".opencode/opencode.json"),
        echoes_feedback: true,
        ..Hooks::USUAL
    },
    driver: Driver {
        // The tokens that it reports are only those of a turn's last model call.
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: false,
            reports_cost: true,
        },
        options: "acp",
        ..Driver::ACP
    },
};
