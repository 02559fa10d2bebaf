//! Gemini CLI. Its stream marks no model calls, so their figures come from its transcript.

use std::path::{Path, PathBuf};

use lanelog_events::{AgentAbilities, Millis, Usage};
use serde_json::{Value, json};

use crate::Agent;
use crate::driver::{Driver, Permission, Talk};
use crate::home::HomeLayout;
use crate::hooks::{
    Details, HookReply, Hooks, McpFile, Moment, ToAgent, common_details, common_reply,
};
use crate::stream::{Reader, RecordedCall, TranscriptFormat, newest_file, number, subject};

pub static AGENT: Agent = Agent {
    name: "gemini",
    program: "gemini",
    markers: &["GEMINI_CLI"],
    sandbox_advice: None,
    hooks: Hooks {
        events: &[
            ("SessionStart", Moment::Start),
            ("BeforeAgent", Moment::Prompt),
            ("BeforeTool", Moment::Tool),
            ("AfterAgent", Moment::Stop),
            ("SessionEnd", Moment::End),
        ],
        tools: "run_shell_command|read_file|write_file|replace",
        shared_file: ".gemini/settings.json",
        personal_file: ".gemini/settings.json",

        timeout_unit: Millis(1),
        allows_comments: true,
        needs_root: true,
        off_switch: Some(("/hooksConfig/enabled", false)),
        off_list: Some("/hooksConfig/disabled"),
        default_timeout: Millis(60_000),
        advice: "Start Gemini at the repository's root, and trust the folder when it asks; it \
                 runs none of these hooks in a subfolder.",
        mcp_file: McpFile::Json(".gemini/settings.json"),
        project_variable: Some("CLAUDE_PROJECT_DIR"),
        echoes_feedback: true,
        read: read_details,
        reply,
        read_call,
        ..Hooks::USUAL
    },
    driver: Driver {
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: true,
            reports_cost: false,
        },
        options: "-o stream-json",
        permission,
        permission_options: &["--approval-mode", "--yolo", "-y"],
        model_option: Some("--model"),
        talk: Talk::Prints {
            resume: "--resume",
            last_argument: None,
            read_line,
        },
        // Starting a run here is the person's word that this folder is trusted.
        own_variables: &[("GEMINI_CLI_TRUST_WORKSPACE", "true")],
        removed_variables: &[],
        temporary_folder_variables: &[],
        home: Some(HomeLayout {
            variable: "GEMINI_CLI_HOME",
            below_variable: ".gemini",
            default: ".gemini",
            login_file: "oauth_creds.json",
            copied: &["settings.json", "google_accounts.json", ".env"],
            linked: &["GEMINI.md", "commands", "extensions"],
        }),
        transcript: Some(TranscriptFormat { locate, read_call }),
        // It exits with the HTTP status modulo 256, and with 41 when it has no login at all.
        exit_statuses: &[(41, 401), (145, 401), (173, 429)],
    },
};

/// Its `stop_hook_active` is false again after any tool call, so it says nothing.
fn read_details(json: &str) -> serde_json::Result<Details> {
    Ok(Details {
        is_first_stop: None,
        ..common_details(json)?
    })
}

fn reply(event: &str, reply: &HookReply) -> Value {
    match &reply.to_agent {
        ToAgent::Deny(reason) => json!({ "decision": "deny", "reason": reason }),
        _ => common_reply(event, reply),
    }
}

fn permission(permission: Permission) -> &'static str {
    match permission {
        Permission::ReadOnly => "",
        Permission::Workspace | Permission::Confined => "--approval-mode yolo",
    }
}

fn locate(folder: &Path, conversation: &str) -> Option<PathBuf> {
    newest_file(&folder.join("tmp"), 2, &format!("-{conversation:.8}.jsonl"))
}

fn read_call(record: &Value) -> Option<RecordedCall<'_>> {
    let tokens = &record["tokens"];
    if record["type"] != "gemini" || !tokens.is_object() {
        return None;
    }
    Some(RecordedCall {
        id: record["id"].as_str()?,
        model: record["model"].as_str(),
        usage: usage(&tokens["input"], &tokens["cached"], &tokens["output"]),
    })
}

/// Its input count includes what was cached.
fn usage(input: &Value, cached: &Value, output: &Value) -> Usage {
    Usage {
        input_tokens: number(input).saturating_sub(number(cached)),
        cached_input_tokens: number(cached),
        output_tokens: number(output),
        ..Usage::default()
    }
}

fn read_line(reader: &mut Reader, line: &Value) {
    match line["type"].as_str().unwrap_or_default() {
        "init" => {
            reader.identify(&line["session_id"]);
            reader.calls.name_model(line["model"].as_str());
            reader.calls.expect();
        }
        "message" if line["role"] == "assistant" => reader.say_more(&line["content"]),
        // A hook sent it back, so what it said was not its last word.
        "error" => reader.say(&Value::Null),
        "tool_use" => {
            reader.say(&Value::Null);
            reader.calls.tool_started(
                &line["tool_id"],
                &line["tool_name"],
                subject(&line["parameters"]),
            );
        }
        "tool_result" => {
            reader
                .calls
                .tool_finished(&line["tool_id"], line["status"] != "success");
            reader.calls.expect();
        }
        "result" => {
            let stats = &line["stats"];
            reader.follow_transcript();
            let models = stats["models"].as_object().into_iter().flatten();
            reader.calls.name_model(
                models
                    .max_by_key(|(_, usage)| number(&usage["total_tokens"]))
                    .map(|(name, _)| name.as_str()),
            );
            reader.calls.total(usage(
                &stats["input_tokens"],
                &stats["cached"],
                &stats["output_tokens"],
            ));
            reader.has_succeeded = line["status"] == "success";
            reader.has_finished = true;
            reader.api_error.message = line["error"]["message"]
                .as_str()
                .unwrap_or_default()
                .to_owned();
        }
        _ => {}
    }
}
