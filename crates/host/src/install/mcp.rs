//! lanelog's entry among an agent's MCP servers. All else in that file is kept.

use std::path::Path;

use lanelog_agents::Agent;
use lanelog_agents::hooks::McpFile;
use lanelog_system::files::{read_settings, with_line_ends_of};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::hook_file::{HookFile, misshapen};
use super::{Done, FileAction, HookAudience, Installer, put};

const ARGUMENTS: [&str; 2] = ["serve", "mcp"];

fn in_json(
    path: &Path,
    agent: &'static Agent,
    program: Option<&str>,
) -> crate::Result<(FileAction, bool)> {
    let mut file = HookFile::read(path, agent)?;
    let (key, entry) = match agent.hooks.mcp_file {
        McpFile::LocalServers(_) => {
            let command = Vec::from_iter(program.into_iter().chain(ARGUMENTS));
            ("mcp", json!({ "type": "local", "command": command }))
        }
        _ => (
            "mcpServers",
            json!({ "command": program, "args": ARGUMENTS }),
        ),
    };
    let servers = file
        .settings
        .entry(key)
        .or_insert(json!({}))
        .as_object_mut()
        .ok_or_else(|| misshapen(format!("`{key}` is not an object")))?;
    let earlier = match program {
        Some(_) => servers.insert("lanelog".to_owned(), entry),
        None => servers.shift_remove("lanelog"),
    };
    if program.is_none() && earlier.is_none() {
        return Ok((FileAction::Unchanged, false));
    }
    file.settings
        .retain(|name, servers| name != key || *servers != Value::Object(Default::default()));
    Ok((file.write(path)?, file.settings.is_empty()))
}

fn in_toml(path: &Path, program: Option<&str>) -> crate::Result<(FileAction, bool)> {
    let before = read_settings(path)?;
    let mut document: DocumentMut = before
        .as_deref()
        .unwrap_or_default()
        .parse()
        .map_err(misshapen)?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document
        .entry("mcp_servers")
        .or_insert(Item::Table(implicit))
        .as_table_mut()
        .ok_or_else(|| misshapen("`mcp_servers` is not a table"))?;
    match program {
        Some(program) => drop(servers.insert(
            "lanelog",
            Item::Table(Table::from_iter([
                ("command", value(program)),
                ("args", value(Array::from_iter(ARGUMENTS))),
            ])),
        )),
        None if servers.remove("lanelog").is_none() => return Ok((FileAction::Unchanged, false)),
        None => {}
    }
    let after = with_line_ends_of(before.as_deref().unwrap_or_default(), document.to_string());
    Ok((
        put(path, before.as_deref(), &after, 0o644)?,
        after.trim().is_empty(),
    ))
}

impl Installer<'_> {
    /// With no audience, it takes the entry out.
    pub(super) fn set_mcp(&mut self, agent: &'static Agent, audience: Option<HookAudience>) {
        let (McpFile::Json(file) | McpFile::Toml(file) | McpFile::LocalServers(file)) =
            agent.hooks.mcp_file;
        self.attempt(&self.repo.root.join(file), |installer, path| -> Done {
            let is_personal =
                audience == Some(HookAudience::Personal) && !installer.repo.tracks(path);
            let program = audience.map(|_| {
                if is_personal {
                    installer.program.to_string_lossy()
                } else {
                    "lanelog".into()
                }
            });
            if audience.is_none()
                && !read_settings(path)?.is_some_and(|text| text.contains("lanelog"))
            {
                return Ok(None);
            }
            let (action, is_empty) = match agent.hooks.mcp_file {
                McpFile::Toml(_) => in_toml(path, program.as_deref())?,
                McpFile::Json(_) | McpFile::LocalServers(_) => {
                    in_json(path, agent, program.as_deref())?
                }
            };
            if is_empty {
                installer.remove_file(path)?;
            }
            if is_empty || (is_personal && action == FileAction::Created) {
                installer.repo.set_excluded(path, !is_empty)?;
            }
            let action = if is_empty {
                FileAction::Removed
            } else {
                action
            };
            Ok(
                (audience.is_some() || action != FileAction::Unchanged).then(|| {
                    (
                        action,
                        format!("lanelog as an MCP server for {}", agent.name),
                    )
                }),
            )
        });
    }
}
