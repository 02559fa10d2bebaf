//! GitHub Copilot CLI. It runs Claude Code's hooks too, and is driven over ACP.

use lanelog_events::{AgentAbilities, Millis, Usage};
use serde_json::{Value, json};

use super::claude;
use crate::Agent;
use crate::driver::Driver;
use crate::hooks::{Borrowing, HookForm, HookReply, Hooks, McpFile, ToAgent, ToPerson, fields};
use crate::stream::{RecordedCall, number, without_cached_input};

/// It sets this for its hooks, and not for the commands that it runs.
const PROJECT_VARIABLE: &str = "COPILOT_PROJECT_DIR";

pub static AGENT: Agent = Agent {
    name: "copilot",
    program: "copilot",
    markers: &["COPILOT_CLI"],
    sandbox_advice: None,
    hooks: Hooks {
        form: HookForm::List { loop_limit: None },
        tools: "Bash|Read|Edit|Write",
        shared_file: ".github/hooks/lanelog.json",
        personal_file: ".github/hooks/lanelog.json",
        own_file: Some("hooks/lanelog.json"),
        own_folder: Some(".copilot"),
        borrows: Some(Borrowing {
            lender: &claude::AGENT,
            is_caller,
        }),
        off_switch: Some(("/disableAllHooks", true)),
        default_timeout: Millis(30_000),
        advice: "Copilot runs these hooks only in a folder that you trust. For `copilot -p` \
                 elsewhere, set GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true.",
        mcp_file: McpFile::Json(".github/mcp.json"),
        project_variable: Some(PROJECT_VARIABLE),
        echoes_feedback: true,
        read_call,
        read_words: Some(read_words),
        has_late_transcript: true,
        reply,
        to_person: ToPerson::AsProgress,
        ..Hooks::USUAL
    },
    driver: Driver {
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: true,
            reports_cost: false,
        },
        options: "--acp",
        model_option: Some("--model"),
        ..Driver::ACP
    },
};

/// Its payloads are Claude Code's, with the time added.
fn is_caller(json: &str) -> bool {
    std::env::var_os(PROJECT_VARIABLE).is_some() && fields(json, ["timestamp"])[0].is_string()
}

fn reply(_event: &str, reply: &HookReply) -> Value {
    match &reply.to_agent {
        ToAgent::Nothing => json!({}),
        ToAgent::SendBack(reason) => json!({ "decision": "block", "reason": reason }),
        ToAgent::AddContext(context) => json!({ "additionalContext": context }),
        ToAgent::Deny(reason) => {
            json!({ "permissionDecision": "deny", "permissionDecisionReason": reason })
        }
    }
}

fn read_call(record: &Value) -> Option<RecordedCall<'_>> {
    if record["type"] != "session.usage_record" {
        return None;
    }
    let used = &record["data"]["usage"];
    let usage = Usage {
        input_tokens: number(&used["inputTokens"]),
        cached_input_tokens: number(&used["cacheReadTokens"]),
        cache_write_tokens: number(&used["cacheWriteTokens"]),
        output_tokens: number(&used["outputTokens"]),
        cost_usd: None,
    };
    Some(RecordedCall {
        id: record["id"].as_str()?,
        model: used["model"].as_str(),
        usage: without_cached_input(usage),
    })
}

fn read_words(record: &Value) -> Option<&str> {
    match record["type"].as_str()? {
        "assistant.message" => record["data"]["content"].as_str(),
        // What it said before belongs to another turn.
        "user.message" => Some(""),
        _ => None,
    }
}
