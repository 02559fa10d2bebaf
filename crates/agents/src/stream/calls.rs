//! Pairs the starts and ends of model and tool calls, and makes their usage add up to the agent's
//! own total.

use std::collections::HashMap;
use std::time::Instant;

use lanelog_events::{
    AgentSpec, Body, ModelCallFinished, ModelCallStarted, Operation, ToolCallFinished,
    ToolCallStarted, Usage,
};
use lanelog_scan::secrets::Redactor;
use serde_json::Value;

/// How many calls may be open at once before the oldest are given up on.
const MOST_OPEN: usize = 256;

pub struct OpenCall {
    pub id: String,
    model: Option<String>,
    pub usage: Usage,
    /// Nothing more will be said of it, but the round's remainder may still be added.
    pub is_complete: bool,
    since: Instant,
}

pub struct Calls {
    pub seen: Vec<Body>,
    pub open: Vec<OpenCall>,
    agent: String,
    operation: Operation,
    redactor: Redactor,
    /// The newest model that was named.
    model: Option<String>,
    reported: Usage,
    has_figures: bool,
    tools: HashMap<String, Instant>,
}

impl Calls {
    pub fn new(agent: &AgentSpec, operation: Operation, redactor: Redactor) -> Self {
        Self {
            seen: Vec::new(),
            open: Vec::new(),
            agent: agent.name.clone(),
            operation,
            redactor,
            model: agent.model.clone(),
            reported: Usage::default(),
            has_figures: false,
            tools: HashMap::new(),
        }
    }

    pub fn name_model(&mut self, model: Option<&str>) {
        self.model = model
            .filter(|model| *model != "auto")
            .map(|model| self.redactor.line(model, 100))
            .or(self.model.take());
    }

    fn open(&mut self, id: &str, usage: Usage) {
        if self.open.len() >= MOST_OPEN {
            self.finish_all();
        }
        self.seen.push(Body::ModelCallStarted(ModelCallStarted {
            operation: self.operation,
            model: self.model.clone(),
        }));
        self.open.push(OpenCall {
            id: id.to_owned(),
            model: self.model.clone(),
            usage,
            is_complete: false,
            since: Instant::now(),
        });
    }

    /// A call that the stream itself announces.
    pub fn start(&mut self, id: &str, usage: Usage) {
        self.has_figures = true;
        self.open(id, usage);
    }

    /// A call must be under way, though the stream does not say so.
    pub fn expect(&mut self) {
        if self.open.is_empty() {
            self.open("", Usage::default());
        }
    }

    /// A call that the agent's transcript has figures for.
    pub fn recorded(&mut self, model: Option<String>, usage: Usage) {
        self.name_model(model.as_deref());
        self.expect();
        self.has_figures = true;
        for call in self.open.iter_mut().take(1) {
            (call.usage, call.model) = (usage, self.model.clone());
        }
        self.finish_all();
    }

    pub fn finish(&mut self, is_done: impl Fn(&OpenCall) -> bool) {
        for OpenCall {
            model,
            usage,
            since,
            ..
        } in self.open.extract_if(.., |call| is_done(call))
        {
            self.reported = self.reported.plus(usage);
            let operation = self.operation;
            let agent = self.agent.clone();
            let model = model.or(self.model.clone());
            let latency_ms = since.elapsed().into();
            self.seen.push(Body::ModelCallFinished(ModelCallFinished {
                operation,
                agent,
                model,
                usage,
                latency_ms,
                whole_round: !self.has_figures,
            }));
        }
    }

    pub fn finish_all(&mut self) {
        self.finish(|_| true);
    }

    /// The agent's own total since its last one. What no call has accounted for goes to the last.
    pub fn total(&mut self, total: Usage) {
        let rest = total.minus(
            self.open
                .iter()
                .fold(self.reported, |sum, call| sum.plus(call.usage)),
        );
        if (Usage {
            cost_usd: rest.cost_usd.filter(|cost| cost.0 > 0),
            ..rest
        }) != Usage::default()
        {
            self.expect();
            if let Some(call) = self.open.last_mut() {
                call.usage = call.usage.plus(rest);
            }
        }
        self.finish_all();
        self.reported = Usage::default();
    }

    pub fn tool_started(&mut self, id: &Value, tool: &Value, subject: &str) {
        let line = |words: &Value| self.redactor.line(words.as_str().unwrap_or_default(), 100);
        let id = line(id);
        let tool = line(tool);
        if !self.tools.contains_key(&id) && self.tools.len() < MOST_OPEN {
            self.tools.insert(id.clone(), Instant::now());
            self.seen.push(Body::ToolCallStarted(ToolCallStarted {
                id,
                tool,
                subject: self.redactor.line(subject, 200),
            }));
        }
    }

    pub fn tool_finished(&mut self, id: &Value, failed: bool) {
        let id = self.redactor.line(id.as_str().unwrap_or_default(), 100);
        self.seen.extend(self.tools.remove(&id).map(|since| {
            Body::ToolCallFinished(ToolCallFinished {
                id,
                failed,
                latency_ms: since.elapsed().into(),
            })
        }));
    }
}
