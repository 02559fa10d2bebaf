//! One round with an agent: greet it, open its session, choose the model, and prompt it.
//! The host carries the lines.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES as METHODS, ErrorCode, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory, SessionId, StopReason,
};
use lanelog_events::{AgentEnding, RELEASE, Usage};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::updates::Updates;
use crate::Engagement;
use crate::driver::Permission;
use crate::stream::{ApiError, Reader};

/// The request whose answer is awaited. Its number is its id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Initialize = 1,
    OpenSession,
    ChooseModel,
    Prompt,
}

pub(crate) struct Client {
    pub(super) step: Step,
    pub(super) permission: Permission,
    pub(super) updates: Updates,
    /// How the round ends, once that is known.
    pub ending: Option<AgentEnding>,
    root: PathBuf,
    prompt: String,
    /// The model that is still to be chosen.
    model: Option<String>,
    session: Option<SessionId>,
    /// The agent can take up a session in a later process.
    remembers: bool,
    reports_tokens: bool,
    outgoing: Vec<u8>,
}

fn parse<T: DeserializeOwned>(result: &Value) -> Result<T, AgentEnding> {
    T::deserialize(result)
        .map_err(|_| AgentEnding::Failed("its answer is not valid ACP".to_owned()))
}

impl Client {
    pub fn new(engagement: &Engagement, root: &Path) -> Self {
        let has_model_option = engagement
            .driver()
            .is_some_and(|driver| driver.model_option.is_some());
        let mut client = Self {
            step: Step::Initialize,
            permission: engagement.permission(),
            updates: Updates::default(),
            ending: None,
            root: root.to_owned(),
            prompt: engagement.prompt.clone(),
            model: engagement.agent.model.clone().filter(|_| !has_model_option),
            session: engagement.conversation.map(|(id, _)| SessionId::new(id)),
            remembers: false,
            reports_tokens: engagement.agent.abilities().reports_tokens,
            outgoing: Vec::new(),
        };
        let questions =
            acp::ElicitationCapabilities::new().form(acp::ElicitationFormCapabilities::new());
        let greeting = acp::InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(acp::ClientCapabilities::new().elicitation(questions))
            .client_info(acp::Implementation::new("lanelog", RELEASE));
        client.request(Step::Initialize, METHODS.initialize, greeting);
        client
    }

    pub fn take_outgoing(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.outgoing)
    }

    pub(super) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.outgoing.extend(format!("{message}\n").into_bytes());
    }

    fn request(&mut self, step: Step, method: &str, params: impl Serialize) {
        self.step = step;
        // A root that is not UTF-8 cannot be sent, and the agent then says what is missing.
        let params = serde_json::to_value(params).unwrap_or_default();
        self.send(json!({ "id": step as u8, "method": method, "params": params }));
    }

    pub fn cancel(&mut self) {
        if let Some(session) = self.session.clone().filter(|_| self.step == Step::Prompt) {
            let params = acp::CancelNotification::new(session);
            self.send(json!({ "method": METHODS.session_cancel, "params": params }));
        }
    }

    /// Both sides number their own requests, so a message is sorted by its `method` first.
    pub fn hear(&mut self, reader: &mut Reader, message: &Value) {
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            _ if reader.has_finished => {}
            (Some(method), Some(id)) => self.serve(reader, id, method, params),
            // An agent that loads a session first tells all of its past again.
            (Some(_), None) if self.step != Step::Prompt || self.ending.is_some() => {}
            (Some(_), None) => self.updates.hear(reader, params),
            (None, Some(id)) if *id == self.step as u8 => {
                let outcome = match message.get("error").filter(|error| !error.is_null()) {
                    Some(error) => Err(self.refusal(reader, error)),
                    None => self.go_on(reader, &message["result"]),
                };
                if let Err(ending) = outcome {
                    self.ending.get_or_insert(ending);
                    reader.has_finished = true;
                }
            }
            (None, _) => {}
        }
    }

    /// Takes the next step. The error is how the round ends.
    fn go_on(&mut self, reader: &mut Reader, result: &Value) -> Result<(), AgentEnding> {
        match self.step {
            Step::Initialize => self.open_session(&parse(result)?),
            Step::OpenSession => {
                if self.session.is_none() {
                    self.session = Some(parse::<acp::NewSessionResponse>(result)?.session_id);
                }
                if self.remembers {
                    reader.identify(&json!(self.session));
                }
                let options = parse::<acp::LoadSessionResponse>(result).ok();
                let options = options.and_then(|opened| opened.config_options);
                self.choose_model(reader, &options.unwrap_or_default())
            }
            Step::ChooseModel => {
                self.send_prompt(reader);
                Ok(())
            }
            Step::Prompt => Err(self.end_turn(reader, &parse(result)?)),
        }
    }

    fn open_session(&mut self, greeting: &acp::InitializeResponse) -> Result<(), AgentEnding> {
        if greeting.protocol_version != ProtocolVersion::V1 {
            let version = json!(greeting.protocol_version);
            let problem =
                format!("it speaks version {version} of ACP, and lanelog speaks version 1");
            return Err(AgentEnding::Unrunnable(problem));
        }
        let offered = &greeting.agent_capabilities;
        let resumes = offered.session_capabilities.resume.is_some();
        self.remembers = resumes || offered.load_session;
        let root = self.root.clone();
        let step = Step::OpenSession;
        match self.session.clone() {
            None => self.request(step, METHODS.session_new, acp::NewSessionRequest::new(root)),
            Some(id) if resumes => self.request(
                step,
                METHODS.session_resume,
                acp::ResumeSessionRequest::new(id, root),
            ),
            Some(id) => self.request(
                step,
                METHODS.session_load,
                acp::LoadSessionRequest::new(id, root),
            ),
        }
        Ok(())
    }

    fn choose_model(
        &mut self,
        reader: &mut Reader,
        options: &[SessionConfigOption],
    ) -> Result<(), AgentEnding> {
        let is_model = |option: &&SessionConfigOption| {
            option.category == Some(SessionConfigOptionCategory::Model)
        };
        let option = options.iter().find(is_model);
        let Some((model, session)) = self.model.take().zip(self.session.clone()) else {
            if let Some(SessionConfigKind::Select(choice)) = option.map(|option| &option.kind) {
                reader.calls.name_model(Some(&choice.current_value.0));
            }
            self.send_prompt(reader);
            return Ok(());
        };
        let no_choice = "it offers no choice of model over ACP; name the model in its `args`";
        let option = option.ok_or(AgentEnding::Unrunnable(no_choice.to_owned()))?;
        let value = acp::SessionConfigValueId::new(model);
        let choice = acp::SetSessionConfigOptionRequest::new(session, option.id.clone(), value);
        self.request(Step::ChooseModel, METHODS.session_set_config_option, choice);
        Ok(())
    }

    fn send_prompt(&mut self, reader: &mut Reader) {
        let Some(session) = self.session.clone() else {
            return;
        };
        reader.calls.expect();
        let prompt =
            acp::PromptRequest::new(session, vec![std::mem::take(&mut self.prompt).into()]);
        self.request(Step::Prompt, METHODS.session_prompt, prompt);
    }

    fn end_turn(&mut self, reader: &mut Reader, response: &acp::PromptResponse) -> AgentEnding {
        let tokens = response.usage.as_ref().filter(|_| self.reports_tokens);
        reader.calls.total(tokens.map(usage_of).unwrap_or_default());
        match response.stop_reason {
            StopReason::Refusal => AgentEnding::GaveUp,
            StopReason::EndTurn => AgentEnding::Done,
            other => AgentEnding::Failed(format!("its turn was cut short: {}", json!(other))),
        }
    }

    fn refusal(&self, reader: &Reader, error: &Value) -> AgentEnding {
        let details = error.get("data").filter(|data| !data.is_null());
        let message = format!(
            "{} {}",
            error["message"].as_str().unwrap_or_default(),
            details.map(Value::to_string).unwrap_or_default()
        );
        let words = reader.redactor.line(message.trim(), 500);
        let code = parse::<acp::Error>(error).ok().map(|error| error.code);
        let known = ApiError {
            message,
            ..ApiError::default()
        };
        match known.ending(&reader.redactor) {
            _ if code == Some(ErrorCode::AuthRequired) => AgentEnding::LoginExpired(words),
            Some(ending) => ending,
            None if self.step == Step::ChooseModel => AgentEnding::Unrunnable(words),
            None => AgentEnding::Failed(words),
        }
    }
}

/// Agents differ in whether their input count includes the cache. The total always does.
fn usage_of(used: &acp::Usage) -> Usage {
    crate::stream::without_cached_input(Usage {
        input_tokens: used.total_tokens.saturating_sub(used.output_tokens),
        cached_input_tokens: used.cached_read_tokens.unwrap_or_default(),
        cache_write_tokens: used.cached_write_tokens.unwrap_or_default(),
        output_tokens: used.output_tokens,
        cost_usd: None,
    })
}
