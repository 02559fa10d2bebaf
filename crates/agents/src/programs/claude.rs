//! Claude Code.

use std::collections::BTreeMap;

use lanelog_events::{AgentAbilities, Timestamp, Usage, Usd};
use serde_json::Value;

use crate::Agent;
use crate::driver::{Driver, Permission, Talk};
use crate::home::HomeLayout;
use crate::hooks::{Hooks, McpFile};
use crate::stream::{ApiError, Reader, RecordedCall, items, number, subject};

/// The background tasks that may run all day. It stays alive for them.
const PROCESS_TASKS: &[&str] = &["local_bash"];

pub static AGENT: Agent = Agent {
    name: "claude",
    program: "claude",
    markers: &["CLAUDECODE"],
    sandbox_advice: None,
    hooks: Hooks {
        tools: "Bash|Read|Edit|Write",
        shared_file: ".claude/settings.json",
        personal_file: ".claude/settings.local.json",
        reads_main_checkout: true,

        needs_root: true,
        off_switch: Some(("/disableAllHooks", true)),

        advice: "Start Claude Code at the repository's root; it does not load these hooks in a \
                 subfolder.",
        mcp_file: McpFile::Json(".mcp.json"),
        project_variable: Some("CLAUDE_PROJECT_DIR"),

        read_call: recorded_call,
        read_costs,
        ..Hooks::USUAL
    },
    driver: Driver {
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: true,
            reports_cost: true,
        },
        options: "-p --output-format stream-json --verbose --include-partial-messages",
        permission,
        permission_options: &["--permission-mode"],
        model_option: Some("--model"),
        talk: Talk::Prints {
            resume: "--resume",
            last_argument: None,
            read_line,
        },
        own_variables: &[],
        // It takes this for being started inside itself.
        removed_variables: &["CLAUDECODE"],
        temporary_folder_variables: &["CLAUDE_CODE_TMPDIR"],
        home: Some(HomeLayout {
            variable: "CLAUDE_CONFIG_DIR",
            below_variable: "",
            default: ".claude",
            login_file: ".credentials.json",
            copied: &["settings.json", ".claude.json", "../.claude.json"],
            linked: &[
                "CLAUDE.md",
                "agents",
                "commands",
                "skills",
                "rules",
                "plugins",
            ],
        }),
        transcript: None,
        exit_statuses: &[],
    },
};

fn permission(permission: Permission) -> &'static str {
    match permission {
        Permission::ReadOnly => "",
        Permission::Workspace | Permission::Confined => {
            "--allowedTools Bash --permission-mode acceptEdits"
        }
    }
}

fn of_call(usage: &Value) -> Usage {
    Usage {
        input_tokens: number(&usage["input_tokens"]),
        cached_input_tokens: number(&usage["cache_read_input_tokens"]),
        cache_write_tokens: number(&usage["cache_creation_input_tokens"]),
        output_tokens: number(&usage["output_tokens"]),
        cost_usd: None,
    }
}

fn of_model(usage: &Value) -> Usage {
    Usage {
        input_tokens: number(&usage["inputTokens"]),
        cached_input_tokens: number(&usage["cacheReadInputTokens"]),
        cache_write_tokens: number(&usage["cacheCreationInputTokens"]),
        output_tokens: number(&usage["outputTokens"]),
        cost_usd: usage["costUSD"].as_f64().map(Usd::from_dollars),
    }
}

fn recorded_call(record: &Value) -> Option<RecordedCall<'_>> {
    let message = &record["message"];
    if record["type"] != "assistant" || message["model"] == "<synthetic>" {
        return None;
    }
    Some(RecordedCall {
        id: message["id"].as_str().or(record["uuid"].as_str())?,
        model: message["model"].as_str(),
        usage: of_call(&message["usage"]),
    })
}

/// It writes this as it exits.
fn read_costs(record: &Value) -> Option<BTreeMap<String, Usd>> {
    if record["type"] != "cost-state" {
        return None;
    }
    let models = record["modelUsage"].as_object()?.iter();
    let cost = |(model, usage): (&String, &Value)| Some((model.clone(), of_model(usage).cost_usd?));
    Some(models.filter_map(cost).collect())
}

fn read_line(reader: &mut Reader, line: &Value) {
    reader.identify(&line["session_id"]);
    let event = &line["event"];
    let message = &line["message"];
    match line["type"].as_str().unwrap_or_default() {
        "stream_event" if event["type"] == "message_start" => {
            reader.has_finished = false;
            read_call(reader, &event["message"], false)
        }
        // Only here is the output's real count.
        "stream_event" if event["type"] == "message_delta" => {
            for call in reader.calls.open.iter_mut().filter(|call| {
                line["api_message_id"]
                    .as_str()
                    .is_none_or(|id| call.id == id)
            }) {
                call.usage = call.usage.plus(of_call(&event["usage"]).minus(call.usage));
                call.is_complete = true;
            }
            // The turn's last call waits for the result, which brings the cost.
            if event["delta"]["stop_reason"] != "end_turn" || !line["parent_tool_use_id"].is_null()
            {
                reader.calls.finish(|call| call.is_complete);
            }
        }
        "assistant" if message["model"] != "<synthetic>" => {
            read_call(reader, message, true);
            for block in items(&message["content"]).filter(|block| block["type"] == "tool_use") {
                reader
                    .calls
                    .tool_started(&block["id"], &block["name"], subject(&block["input"]));
            }
        }
        "user" => {
            reader.calls.finish(|call| call.is_complete);
            for block in items(&message["content"]) {
                reader
                    .calls
                    .tool_finished(&block["tool_use_id"], block["is_error"] == true);
            }
        }
        "system" if line["subtype"] == "api_retry" => {
            let status = line["error_status"].as_u64();
            let error = line["error"].as_str().unwrap_or_default();
            reader.api_error = ApiError {
                status,
                message: format!("{error} (status {})", line["error_status"]),
                ..reader.api_error
            };
        }
        "system" if line["subtype"] == "background_tasks_changed" => {
            let is_process =
                |task: &Value| PROCESS_TASKS.iter().any(|kind| task["task_type"] == *kind);
            reader.awaits_agents = !items(&line["tasks"]).all(is_process);
            // It hears of a task's end, and takes another turn.
            reader.has_finished = false;
        }
        "rate_limit_event" if line["rate_limit_info"]["status"] == "rejected" => {
            reader.api_error.resets_at = line["rate_limit_info"]["resetsAt"]
                .as_i64()
                .map(|seconds| Timestamp(seconds.saturating_mul(1000)));
        }
        "result" => read_result(reader, line),
        _ => {}
    }
}

/// One call gives a message for each of its blocks, and each repeats its usage.
fn read_call(reader: &mut Reader, message: &Value, is_complete: bool) {
    let id = message["id"].as_str().unwrap_or_default();
    if reader.transcript.is_new(id) {
        reader.calls.finish(|call| call.is_complete);
        reader.calls.name_model(message["model"].as_str());
        reader.calls.start(id, of_call(&message["usage"]));
        if let Some(call) = reader.calls.open.last_mut() {
            call.is_complete = is_complete;
        }
        reader.api_error = ApiError::default();
    }
}

/// An API error is a `success` with `is_error`. A background subagent gives a second result.
fn read_result(reader: &mut Reader, result: &Value) {
    let sum = |models: &Value| {
        Some(
            models
                .as_object()?
                .values()
                .map(of_model)
                .fold(Usage::default(), Usage::plus),
        )
    };
    let whole = sum(&result["modelUsage"]).unwrap_or_default();
    reader.calls.total(
        sum(&result["model_usage_since_last_result"]).unwrap_or(whole.minus(reader.used_before)),
    );
    reader.used_before = whole;
    reader.has_finished = !reader.awaits_agents;
    reader.has_succeeded = result["is_error"] == false;
    if reader.has_succeeded {
        reader.api_error = ApiError::default();
        return reader.say(&result["result"]);
    }
    let message = [&result["result"], &result["errors"][0], &result["subtype"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or_default();
    reader.api_error = ApiError {
        status: result["api_error_status"].as_u64(),
        message: message.to_owned(),
        ..reader.api_error
    };
}
