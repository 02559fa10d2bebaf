//! Codex. Its stream marks no model calls, so their figures come from its transcript.

use std::path::{Path, PathBuf};

use lanelog_events::{AgentAbilities, Usage};
use serde_json::Value;

use crate::Agent;
use crate::driver::{Driver, Permission, Talk};
use crate::home::HomeLayout;
use crate::hooks::{Hooks, McpFile};
use crate::stream::{
    ApiError, Reader, RecordedCall, TranscriptFormat, newest_file, number, subject,
    without_cached_input,
};

pub static AGENT: Agent = Agent {
    name: "codex",
    program: "codex",
    markers: &["CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI"],
    sandbox_advice: Some(
        "Codex's sandbox keeps .git read-only. Its hooks run outside that sandbox, and gate the \
         turn when it ends. To run this command now, approve it outside the sandbox, or start Codex \
         with `--add-dir .git/lanelog`",
    ),
    hooks: Hooks {
        tools: "Bash",
        shared_file: ".codex/hooks.json",
        personal_file: ".codex/hooks.json",

        advice: "Codex skips hooks that you have not trusted: start it here, trust the project, \
                 and approve them under /hooks.",
        mcp_file: McpFile::Toml(".codex/config.toml"),
        read_call,
        ..Hooks::USUAL
    },
    driver: Driver {
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: true,
            reports_cost: false,
        },
        options: "exec --json -c approval_policy=never",
        permission,
        permission_options: &["--sandbox", "-s"],
        model_option: Some("--model"),
        talk: Talk::Prints {
            resume: "resume",
            last_argument: Some("-"),
            read_line,
        },
        own_variables: &[],
        removed_variables: &[],
        temporary_folder_variables: &[],
        home: Some(HomeLayout {
            variable: "CODEX_HOME",
            below_variable: "",
            default: ".codex",
            login_file: "auth.json",
            copied: &["config.toml"],
            linked: &["AGENTS.md", "prompts", "rules"],
        }),
        transcript: Some(TranscriptFormat { locate, read_call }),
        exit_statuses: &[],
    },
};

/// A resumed Codex forgets its sandbox unless that is named again, before `resume`.
fn permission(permission: Permission) -> &'static str {
    match permission {
        Permission::ReadOnly => "--sandbox read-only",
        Permission::Workspace => "--sandbox workspace-write",
        // Its own sandbox cannot start inside lanelog's, where every command would then fail.
        Permission::Confined => "--sandbox danger-full-access",
    }
}

fn locate(folder: &Path, conversation: &str) -> Option<PathBuf> {
    newest_file(
        &folder.join("sessions"),
        3,
        &format!("{conversation}.jsonl"),
    )
}

fn read_call(record: &Value) -> Option<RecordedCall<'_>> {
    if record["type"] != "token_usage_record" {
        return None;
    }
    let payload = &record["payload"];
    Some(RecordedCall {
        id: payload["response_id"].as_str()?,
        model: payload["model"].as_str(),
        usage: usage(&payload["usage"]),
    })
}

fn usage(usage: &Value) -> Usage {
    without_cached_input(Usage {
        input_tokens: number(&usage["input_tokens"]),
        cached_input_tokens: number(&usage["cached_input_tokens"]),
        cache_write_tokens: number(&usage["cache_write_input_tokens"]),
        output_tokens: number(&usage["output_tokens"]),
        cost_usd: None,
    })
}

fn read_line(reader: &mut Reader, line: &Value) {
    let item = &line["item"];
    match (
        line["type"].as_str().unwrap_or_default(),
        item["type"].as_str().unwrap_or_default(),
    ) {
        ("thread.started", _) => reader.identify(&line["thread_id"]),
        ("turn.started", _) => reader.calls.expect(),
        ("item.completed", "agent_message") => reader.say(&item["text"]),
        (
            stage @ ("item.started" | "item.completed"),
            "command_execution" | "file_change" | "mcp_tool_call" | "web_search",
        ) => {
            reader.calls.tool_started(
                &item["id"],
                &item["type"],
                item["changes"][0]["path"].as_str().unwrap_or(subject(item)),
            );
            if stage == "item.completed" {
                reader
                    .calls
                    .tool_finished(&item["id"], item["status"] == "failed");
                reader.calls.expect();
            }
        }
        ("turn.completed", _) => {
            reader.follow_transcript();
            // It is the total of the whole thread.
            reader
                .calls
                .total(usage(&line["usage"]).minus(reader.used_before));
            reader.has_succeeded = true;
            reader.has_finished = true;
            reader.api_error = ApiError::default();
        }
        ("error" | "turn.failed", _) => {
            reader.api_error.message = line["message"]
                .as_str()
                .or(line["error"]["message"].as_str())
                .unwrap_or_default()
                .to_owned()
        }
        _ => {}
    }
}
