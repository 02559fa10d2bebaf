//! pi. An extension calls the hooks.

use lanelog_events::{AgentAbilities, Usage, Usd};
use serde_json::Value;

use crate::Agent;
use crate::driver::{Driver, Permission, Talk};
use crate::home::HomeLayout;
use crate::hooks::{HookForm, Hooks, McpFile, Module};
use crate::stream::{ApiError, Reader, items, number, subject};

pub static AGENT: Agent = Agent {
    name: "pi",
    program: "pi",
    markers: &["PI_CODING_AGENT"],
    sandbox_advice: None,
    hooks: Hooks {
        form: HookForm::Module(Module(include_str!("pi.js"))),
        shared_file: ".pi/extensions/lanelog.js",
        personal_file: ".pi/extensions/lanelog.js",
        own_file: Some("extensions/lanelog.js"),
        needs_root: true,
        advice: "Start pi at the repository's root, and trust the project when it asks. Without a \
                 terminal, it loads the extension only with a saved trust or `--approve`.",
        mcp_file: McpFile::Json(".pi/mcp.json"),
        ..Hooks::USUAL
    },
    driver: Driver {
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: true,
            reports_cost: true,
        },
        options: "--mode json",
        permission,
        permission_options: &["--tools", "-t"],
        model_option: Some("--model"),
        talk: Talk::Prints {
            resume: "--session-id",
            last_argument: None,
            read_line,
        },
        own_variables: &[],
        removed_variables: &[],
        temporary_folder_variables: &[],
        home: Some(HomeLayout {
            variable: "PI_CODING_AGENT_DIR",
            below_variable: "",
            default: ".pi/agent",
            login_file: "auth.json",
            copied: &["settings.json", "models.json", "mcp.json"],
            linked: &["AGENTS.md", "extensions", "prompts", "skills"],
        }),
        transcript: None,
        exit_statuses: &[],
    },
};

fn permission(permission: Permission) -> &'static str {
    match permission {
        Permission::ReadOnly => "--tools read,grep,find,ls",
        Permission::Workspace | Permission::Confined => "",
    }
}

fn read_line(reader: &mut Reader, line: &Value) {
    let message = &line["message"];
    match line["type"].as_str().unwrap_or_default() {
        "session" => reader.identify(&line["id"]),
        "turn_start" => reader.calls.expect(),
        "message_end" if message["role"] == "assistant" => read_answer(reader, message),
        "tool_execution_start" => {
            reader.calls.tool_started(
                &line["toolCallId"],
                &line["toolName"],
                subject(&line["args"]),
            );
        }
        "tool_execution_end" => reader
            .calls
            .tool_finished(&line["toolCallId"], line["isError"] == true),
        "agent_settled" => reader.has_finished = true,
        _ => {}
    }
}

fn read_answer(reader: &mut Reader, message: &Value) {
    let used = &message["usage"];
    let cost = used["cost"]["total"]
        .as_f64()
        .filter(|dollars| *dollars > 0.0);
    let usage = Usage {
        input_tokens: number(&used["input"]),
        cached_input_tokens: number(&used["cacheRead"]),
        cache_write_tokens: number(&used["cacheWrite"]),
        output_tokens: number(&used["output"]),
        cost_usd: cost.map(Usd::from_dollars),
    };
    reader
        .calls
        .recorded(message["model"].as_str().map(str::to_owned), usage);
    reader.say(&Value::Null);
    for block in items(&message["content"]) {
        reader.say_more(&block["text"]);
    }
    reader.has_succeeded = !matches!(message["stopReason"].as_str(), Some("error" | "aborted"));
    let error = message["errorMessage"].as_str().unwrap_or_default();
    reader.api_error = ApiError {
        // Its message begins with the HTTP status.
        status: error
            .split([' ', ':'])
            .next()
            .and_then(|word| word.parse().ok()),
        message: error.to_owned(),
        resets_at: None,
    };
}
