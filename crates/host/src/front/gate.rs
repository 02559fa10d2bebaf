//! Gates and hooks.

use lanelog_agents::hooks::{HookCall, HookCaller};
use lanelog_engine::Session;
use lanelog_events::{
    Body, Event, Fact, GateRequest, MessageWritten, Millis, Oid, Scope, SessionId, Settings,
    SettingsOrigin,
};

use crate::conversation::{Heard, Payload};
use crate::{GateOptions, Host, Result, install};

impl Host {
    /// Runs one gate as a session of its own, and returns its events.
    pub fn gate(&mut self, options: GateOptions) -> Result<Vec<Event>> {
        self.gate_handle().gate(options)
    }

    /// The same, and a hidden failure blocks.
    pub(crate) fn gate_strictly(&mut self, options: GateOptions) -> Result<Vec<Event>> {
        let mut gate = self.gate_handle();
        gate.is_strict = true;
        gate.gate(options)
    }

    /// Gates what is about to enter history, and answers as the git guard.
    pub fn guard(&mut self, scope: Scope, skip_reason: Option<&str>) -> Result<Vec<Event>> {
        self.guard_with(scope, skip_reason, Vec::new())
    }

    /// Gates the staged commit with its message. `None` if the message gives no cause to, since the
    /// files have been gated by then.
    #[doc(hidden)]
    pub fn internal_guard_message(
        &mut self,
        file: &std::path::Path,
        skip_reason: Option<&str>,
    ) -> Result<Option<Vec<Event>>> {
        // Git drops this line, and the diff that `commit --verbose` puts below it.
        const SCISSORS: &[u8] = b" ------------------------ >8 ------------------------";
        let mut message = std::fs::read(file).map_err(crate::Error::io(file))?;
        let cut = message
            .windows(SCISSORS.len())
            .position(|window| window == SCISSORS);
        message.truncate(cut.unwrap_or(message.len()));
        if crate::gate::in_message(
            &self.workspace,
            &message,
            &lanelog_events::Arrival::Uncommitted,
        )
        .is_empty()
        {
            return Ok(None);
        }
        self.guard_with(Scope::Staged, skip_reason, message)
            .map(Some)
    }

    fn guard_with(
        &mut self,
        scope: Scope,
        skip_reason: Option<&str>,
        message: Vec<u8>,
    ) -> Result<Vec<Event>> {
        let settings = self.workspace.settings_or_problem();
        let skip_reason = skip_reason.map(|reason| self.workspace.redactor.line(reason, 500));
        let mut gate = self.gate_handle();
        gate.commit_message = message;
        let request = gate.request(scope, settings, SettingsOrigin::WorkingTree);
        gate.guard(
            HookCaller::Git,
            GateRequest {
                skip_reason,
                ..request
            },
        )
    }

    /// How long the agent will wait for this call, by its own settings.
    pub fn hook_timeout(&self, payload: &Payload) -> Millis {
        self.internal_hook_timeout(&payload.call)
    }

    /// No check or scanner runs on past `time` from the start of this process's work.
    pub fn hook(&mut self, payload: &Payload, time: Millis) -> Result<Heard> {
        self.internal_hook(&payload.call, time)
    }

    /// The settings that a gate with this base would use. Internal.
    #[doc(hidden)]
    pub fn internal_settings_at(&self, base: &Oid) -> Result<Fact<Settings>> {
        self.workspace.settings_at(base)
    }

    #[doc(hidden)]
    pub fn internal_hook_timeout(&self, call: &HookCall) -> Millis {
        install::hook_timeout(&self.workspace.repo, call)
    }

    #[doc(hidden)]
    pub fn internal_hook(&mut self, call: &HookCall, time: Millis) -> Result<Heard> {
        self.cutoff.deadline = self.opened.checked_add(time.duration());
        crate::conversation::hear(self.gate_handle(), call)
    }

    /// Records that a session's newest message reached its reader, if the engine waits to hear
    /// that.
    pub fn message_written(&mut self, session: SessionId) -> Result<Vec<Event>> {
        if !self
            .recorder
            .session(session)
            .is_some_and(Session::awaits_writing)
        {
            return Ok(Vec::new());
        }
        self.recorder
            .commit_one(session, Body::MessageWritten(MessageWritten {}))
    }
}
