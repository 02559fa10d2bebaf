//! One drafted check, and its table in `lanelog.toml`.

use lanelog_events::FILES_PLACEHOLDER;

use super::Folder;

/// An array that would make a longer line gets several.
const LINE_WIDTH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Types,
    Lint,
    Test,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::Types => "types",
            Self::Lint => "lint",
            Self::Test => "test",
        }
    }
}

pub(super) struct Check {
    pub name: String,
    pub role: Role,
    pub command: Vec<String>,
    /// Runs only the tests that a change bears on.
    pub related: Option<Vec<String>>,
    /// Why it is written as a comment, to follow "since".
    pub obstacle: Option<&'static str>,
}

impl Check {
    pub fn new(role: Role, command: Vec<String>) -> Self {
        Self {
            name: role.word().to_owned(),
            role,
            command,
            related: None,
            obstacle: None,
        }
    }

    pub fn named(mut self, name: &str) -> Self {
        name.clone_into(&mut self.name);
        self
    }

    pub fn with_related(mut self, command: Vec<String>) -> Self {
        self.related = Some(command);
        self
    }

    pub fn takes_files(&self) -> bool {
        self.command.iter().any(|word| word == FILES_PLACEHOLDER)
    }

    pub fn table(&self, name: &str, folder: Folder, paths: &[String]) -> String {
        let mut lines = vec!["[[checks]]".to_owned(), format!("name = {}", quoted(name))];
        if !folder.is_top() {
            lines.push(format!("cwd = {}", quoted(folder.path())));
        }
        lines.push(array("command", &self.command));
        lines.extend(self.related.iter().map(|related| array("related", related)));
        lines.push(array("paths", paths));
        lines.push(r#"at = ["turn_end", "final"]"#.to_owned());
        if self.role == Role::Test {
            lines.push("budgeted = true".to_owned());
        }
        lines.join("\n") + "\n"
    }
}

fn quoted(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

fn array(key: &str, items: &[String]) -> String {
    let items: Vec<String> = items.iter().map(|item| quoted(item)).collect();
    let one_line = format!("{key} = [{}]", items.join(", "));
    if one_line.len() <= LINE_WIDTH {
        return one_line;
    }
    let mut rows: Vec<String> = Vec::new();
    for item in items {
        match rows.last_mut() {
            Some(row) if row.len() + item.len() + 2 <= LINE_WIDTH => *row += &format!(" {item},"),
            _ => rows.push(format!("  {item},")),
        }
    }
    format!("{key} = [\n{}\n]", rows.join("\n"))
}
