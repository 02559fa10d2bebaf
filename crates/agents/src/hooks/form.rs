//! The ways in which programs are told of a hook.

use serde_json::Value;

/// What every module needs to call lanelog.
const BRIDGE: &str = include_str!("bridge.js");
const COMMAND_PLACEHOLDER: &str = "\"lanelog hook AGENT\"";

#[derive(Clone, Copy)]
pub enum HookForm {
    /// JSON in which each event has groups of handlers.
    Groups,
    /// JSON with a `version`, in which each event has a list of handlers.
    List {
        /// The key that a stop's handler sets to `null`, to lift the program's limit on send-backs.
        loop_limit: Option<&'static str>,
    },
    /// The program loads a module, all of which is lanelog's.
    Module(Module),
}

/// JavaScript whose first line imports the bridge.
#[derive(Clone, Copy)]
pub struct Module(pub(crate) &'static str);

impl Module {
    /// One file that needs no other, and runs this shell command.
    pub fn text(self, command: &str) -> String {
        let (_import, own) = self.0.split_once('\n').unwrap_or_default();
        // A program may take each export for a plugin.
        let bridge = BRIDGE.replace("\nexport ", "\n");
        bridge.replace(COMMAND_PLACEHOLDER, &Value::from(command).to_string()) + own
    }
}
