//! The Agent Client Protocol, version 1, as a client.

mod client;
mod requests;
mod updates;

pub(crate) use client::Client;

/// The dialect's name, in the configuration and in the record.
pub const ACP_DIALECT: &str = "acp";

/// A program that speaks ACP, and needs nothing else of lanelog.
pub struct Preset {
    pub name: &'static str,
    /// Its words, separated by spaces.
    pub command: &'static str,
    /// What its settings folders are named after, if that is neither its name nor its program.
    pub(crate) maker: Option<&'static str>,
}

const fn preset(name: &'static str, command: &'static str, maker: Option<&'static str>) -> Preset {
    Preset {
        name,
        command,
        maker,
    }
}

/// Those that have a dialect of their own use these only with `dialect = "acp"`.
pub static PRESETS: &[Preset] = &[
    preset("auggie", "auggie --acp", Some("augment")),
    preset("claude", "claude-agent-acp", None),
    preset("codex", "codex-acp", None),
    preset("droid", "droid exec --output-format acp", Some("factory")),
    preset("gemini", "gemini --acp", None),
    preset("goose", "goose acp", None),
    preset("junie", "junie --acp=true", None),
    preset("kimi", "kimi acp", None),
    preset("qoder", "qodercli --acp", None),
    preset("qwen", "qwen --acp", None),
    preset("stakpak", "stakpak acp", None),
    preset("vibe", "vibe-acp", None),
];

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }
}
