//! Cursor. It runs Claude Code's hooks too, and its command line is driven over ACP.

use std::path::PathBuf;

use lanelog_events::{Millis, Usage};
use serde_json::{Value, json};

use super::claude;
use crate::Agent;
use crate::driver::Driver;
use crate::hooks::{
    Borrowing, Call, Details, HookForm, HookReply, Hooks, McpFile, Moment, ToAgent, ToPerson,
    common_details, fields,
};
use crate::stream::{items, number, without_cached_input};

pub static AGENT: Agent = Agent {
    name: "cursor",
    program: "cursor-agent",
    markers: &["CURSOR_AGENT"],
    sandbox_advice: None,
    hooks: Hooks {
        form: HookForm::List {
            loop_limit: Some("loop_limit"),
        },
        events: &[
            ("sessionStart", Moment::Start),
            ("beforeSubmitPrompt", Moment::Prompt),
            ("preToolUse", Moment::Tool),
            ("stop", Moment::Stop),
            ("sessionEnd", Moment::End),
        ],
        tools: "Shell|Read|Write",
        shared_file: ".cursor/hooks.json",
        personal_file: ".cursor/hooks.json",
        own_folder: Some(".cursor"),
        borrows: Some(Borrowing {
            lender: &claude::AGENT,
            is_caller,
        }),
        needs_root: true,
        default_timeout: Millis(60_000),
        advice: "Open the repository's root in Cursor, and trust it. Cursor shows no message from \
                 a hook, so what is for you comes as a desktop notification.",
        mcp_file: McpFile::Json(".cursor/mcp.json"),
        echoes_feedback: true,
        read: read_details,
        read_words: Some(read_words),
        reply,
        to_person: ToPerson::OnDesktop,
        ..Hooks::USUAL
    },
    driver: Driver {
        options: "acp",
        ..Driver::ACP
    },
};

fn is_caller(json: &str) -> bool {
    const SIGN: &str = "cursor_version";
    json.contains(SIGN) && !fields(json, [SIGN])[0].is_null()
}

fn read_details(json: &str) -> serde_json::Result<Details> {
    let common = common_details(json)?;
    let [conversation, roots, status] =
        fields(json, ["conversation_id", "workspace_roots", "status"]);
    let is_stop = common.event.as_deref() == Some("stop");
    let of_tool = common.directory.as_ref().filter(|folder| folder.is_dir());
    Ok(Details {
        conversation: conversation.as_str().unwrap_or_default().to_owned(),
        directory: workspace_root(&roots),
        shell_directory: common
            .shell_directory
            .clone()
            .filter(|folder| !folder.is_empty())
            .or(of_tool.map(|folder| folder.to_string_lossy().into_owned())),
        calls: Vec::from_iter(is_stop.then(|| used_in_turn(json)).flatten()),
        cannot_go_on: is_stop && status == "error",
        is_cut_off: is_stop && status == "aborted",
        ..common
    })
}

/// Of a workspace's several roots, a project's hook runs in its own.
fn workspace_root(roots: &Value) -> Option<PathBuf> {
    let roots = Vec::from_iter(items(roots).filter_map(Value::as_str).map(PathBuf::from));
    let here = std::env::current_dir().ok();
    let own = roots.iter().find(|root| root.canonicalize().ok() == here);
    own.or(roots.first()).cloned()
}

fn used_in_turn(json: &str) -> Option<Call> {
    let names = [
        "model",
        "input_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "output_tokens",
    ];
    let [model, input, cached, written, output] = fields(json, names);
    let usage = Usage {
        input_tokens: number(&input),
        cached_input_tokens: number(&cached),
        cache_write_tokens: number(&written),
        output_tokens: number(&output),
        cost_usd: None,
    };
    Some(Call {
        model: Some(model.as_str()?.to_owned()),
        usage: without_cached_input(usage),
    })
}

fn read_words(record: &Value) -> Option<&str> {
    let mut texts = items(&record["message"]["content"]).filter_map(|block| block["text"].as_str());
    match record["role"].as_str()? {
        "assistant" => texts.next(),
        // What it said before belongs to another turn.
        _ => Some(""),
    }
}

/// A stop cannot be refused, but a follow-up becomes its next prompt.
fn reply(_event: &str, reply: &HookReply) -> Value {
    match &reply.to_agent {
        ToAgent::Nothing => json!({}),
        ToAgent::SendBack(reason) => json!({ "followup_message": reason }),
        ToAgent::AddContext(context) => json!({ "additional_context": context }),
        ToAgent::Deny(reason) => {
            json!({ "permission": "deny", "user_message": reason, "agent_message": reason })
        }
    }
}
