//! Codex. Its stream marks no model calls, so their figures come from its transcript.

use std::path::{Path, PathBuf};

use lanelog_events::{AgentAbilities, Millis, Usage};
use serde_json::Value;

use crate::Agent;
use crate::driver::{Driver, Permission};
use crate::home::HomeLayout;
use crate::hooks::{COMMON_EVENTS, Hooks, McpFile, common_details, common_reply};
use crate::stream::{
    ApiError, Reader, RecordedCall, TranscriptFormat, newest_file, number, subject,
};

pub static AGENT: Agent = Agent {
    name: "codex",
    markers: &["CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI"],
    hooks: Hooks {
        events: COMMON_EVENTS,
        tools: "Bash",
        shared_file: ".codex/hooks.json",
        personal_file: ".codex/hooks.json",
        reads_main_checkout: false,
        timeout_unit: Millis(1000),
        allows_comments: false,
        needs_root: false,
        off_switch: None,
        off_list: None,
        default_timeout: Millis(600_000),
        advice: "Codex skips hooks that you have not trusted: start it here, trust the project, \
                 and approve them under /hooks.",
        mcp_file: McpFile::Toml(".codex/config.toml"),
        project_variable: None,
        echoes_feedback: false,
        read: common_details,
        reply: common_reply,
        read_call,
        read_costs: |_| None,
    },
    driver: Driver {
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: true,
            reports_cost: false,
        },
        options,
        permission_option: "--sandbox",
        resume: "resume",
        last_argument: Some("-"),
        own_variables: &[],
        removed_variables: &[],
        temporary_folder_variables: &[],
        home: HomeLayout {
            variable: "CODEX_HOME",
            below_variable: "",
            default: ".codex",
            login_file: "auth.json",
            copied: &["config.toml"],
            linked: &["AGENTS.md", "prompts", "rules"],
        },
        read_line,
        transcript: Some(TranscriptFormat { locate, read_call }),
        exit_statuses: &[],
    },
};

/// A resumed Codex forgets its sandbox unless that is named again, before `resume`.
fn options(permission: Permission) -> &'static str {
    match permission {
        Permission::ReadOnly => "exec --json --sandbox read-only -c approval_policy=never",
        Permission::Workspace => "exec --json --sandbox workspace-write -c approval_policy=never",
        // Its own sandbox cannot start inside lanelog's, where every command would then fail.
        Permission::Confined => "exec --json --sandbox danger-full-access -c approval_policy=never",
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

/// Its input count includes what was cached.
fn usage(usage: &Value) -> Usage {
    let cached_input_tokens = number(&usage["cached_input_tokens"]);
    let cache_write_tokens = number(&usage["cache_write_input_tokens"]);
    let input_tokens = number(&usage["input_tokens"])
        .saturating_sub(cached_input_tokens)
        .saturating_sub(cache_write_tokens);
    Usage {
        input_tokens,
        cached_input_tokens,
        cache_write_tokens,
        output_tokens: number(&usage["output_tokens"]),
        cost_usd: None,
    }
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
