//! A scripted model on loopback, speaking the API of whichever agent calls it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// What the model does at one call. Words end the turn.
#[derive(Clone)]
pub enum Step {
    Shell(String),
    Say(&'static str),
    /// Calls a tool of this name, with arguments made from the request so far. Only Claude's
    /// dialect has it.
    Tool(&'static str, fn(&str) -> Value),
    Unauthorized,
}

pub struct Model {
    pub url: String,
    /// The body of each request that took a step.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Model {
    /// The last step repeats. Call n uses 100n tokens of input, 1000n from a cache, and 10n of
    /// output.
    pub fn start(steps: Vec<Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = model.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let steps = steps.clone();
                let requests = requests.clone();
                std::thread::spawn(move || serve(&stream, &steps, &requests));
            }
        });
        model
    }
}

fn serve(mut stream: &TcpStream, steps: &[Step], requests: &Mutex<Vec<String>>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .map(|line| line.to_lowercase())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok())
        .unwrap_or(0);
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body).ok()?;
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let path = head.first()?.split([' ', '?']).nth(1)?;

    // A call that offers no tool is for a title or for routing, and takes no step.
    let has_tools = |holder: &Value| {
        holder["tools"]
            .as_array()
            .is_some_and(|tools| !tools.is_empty())
    };
    let mut step = Step::Say("{}");
    let mut number = 0;
    if !path.contains("count")
        && (has_tools(&request)
            || request["input"]
                .as_array()
                .is_some_and(|items| items.iter().any(has_tools)))
    {
        let mut requests = requests.lock().unwrap();
        requests.push(body.clone());
        number = requests.len();
        step = steps[number.min(steps.len()) - 1].clone();
    }
    if matches!(step, Step::Unauthorized) {
        let error = json!({
            "type": "error",
            "error": {
                "type": "authentication_error",
                "code": 401,
                "message": "this login has lapsed",
            },
        })
        .to_string();
        return write!(
            stream,
            "HTTP/1.1 401 Unauthorized\r\ncontent-type: application/json\r\ncontent-length: \
             {}\r\nconnection: close\r\n\r\n{error}",
            error.len()
        )
        .ok();
    }
    let events = match path.rsplit(['/', ':']).next()? {
        "messages" => anthropic(&step, number, &request["model"], &body),
        "responses" => openai(&step, number),
        "streamgeneratecontent" | "generatecontent" => gemini(&step, number),
        _ => {
            return stream
                .write_all(
                    b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
                )
                .ok();
        }
    };
    let frame = |event: &Value| {
        format!(
            "{}data: {event}\n\n",
            event["type"]
                .as_str()
                .map(|name| format!("event: {name}\n"))
                .unwrap_or_default()
        )
    };
    let (kind, text) = if path.ends_with(":generatecontent") {
        ("application/json", events[0].to_string())
    } else {
        ("text/event-stream", events.iter().map(frame).collect())
    };
    write!(
        stream,
        "HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nconnection: \
         close\r\n\r\n{text}",
        text.len()
    )
    .ok()
}

/// A real model never gives two calls one id, even across conversations.
fn new_id(prefix: &str) -> String {
    static GIVEN: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}_{}", GIVEN.fetch_add(1, Ordering::Relaxed))
}

fn anthropic(step: &Step, number: usize, model: &Value, request: &str) -> Vec<Value> {
    let tool = |name: &str, input: Value| {
        (
            json!({
                "type": "tool_use",
                "id": format!("toolu_{number}"),
                "name": name,
                "input": {},
            }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        )
    };
    let (opening, delta, reason) = match step {
        Step::Unauthorized => unreachable!("it is answered before any dialect"),
        Step::Say(words) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": words }),
            "end_turn",
        ),
        Step::Shell(command) if request.contains(r#""name":"bash""#) => {
            tool("bash", json!({ "command": command, "description": "Work" }))
        }
        Step::Shell(command) => tool("Bash", json!({ "command": command })),
        Step::Tool(name, input) => tool(name, input(request)),
    };
    let usage = json!({
        "input_tokens": 100 * number,
        "cache_read_input_tokens": 1000 * number,
        "output_tokens": 10 * number,
    });
    vec![
        json!({
            "type": "message_start",
            "message": {
                "id": new_id("msg"),
                "type": "message",
                "role": "assistant",
                "model": model,
                "content": [],
                "usage": usage,
            },
        }),
        json!({ "type": "content_block_start", "index": 0, "content_block": opening }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn openai(step: &Step, number: usize) -> Vec<Value> {
    let item = match step {
        Step::Tool(..) => unreachable!("only Claude is given other tools"),
        Step::Unauthorized => unreachable!("it is answered before any dialect"),
        Step::Say(words) => {
            json!({
                "type": "message",
                "id": new_id("msg"),
                "role": "assistant",
                "content": [{ "type": "output_text", "text": words }],
            })
        }
        Step::Shell(command) => {
            json!({
                "type": "function_call",
                "call_id": format!("call_{number}"),
                "name": "exec_command",
                "arguments": json!({ "cmd": command }).to_string(),
            })
        }
    };
    let usage = json!({
        "input_tokens": 1100 * number,
        "input_tokens_details": { "cached_tokens": 1000 * number },
        "output_tokens": 10 * number,
        "total_tokens": 1110 * number,
    });
    let response = json!({ "id": new_id("resp"), "usage": usage });
    vec![
        json!({ "type": "response.created", "response": response }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": response }),
    ]
}

fn gemini(step: &Step, number: usize) -> Vec<Value> {
    let part = match step {
        Step::Tool(..) => unreachable!("only Claude is given other tools"),
        Step::Unauthorized => unreachable!("it is answered before any dialect"),
        Step::Say(words) => json!({ "text": words }),
        Step::Shell(command) => {
            json!({
                "functionCall": { "name": "run_shell_command", "args": { "command": command } },
            })
        }
    };
    let usage = json!({
        "promptTokenCount": 1100 * number,
        "cachedContentTokenCount": 1000 * number,
        "candidatesTokenCount": 10 * number,
        "totalTokenCount": 1110 * number,
    });
    vec![json!({
        "candidates": [{
            "content": { "role": "model", "parts": [part] },
            "finishReason": "STOP",
        }],
        "usageMetadata": usage,
    })]
}
