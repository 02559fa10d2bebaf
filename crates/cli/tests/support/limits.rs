//! lanelog under a cap on its memory, inputs of an exact size, and the size of a store.

use std::path::Path;

use super::*;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
const CAP_KIB: u32 = 400 << 10;

/// `capped` in the script is lanelog under the cap.
pub fn under_a_cap(repo: &Repo, script: &str) -> Run {
    repo.try_sh(&format!(
        "capped() (ulimit -d {CAP_KIB}; exec lanelog \"$@\"); {script}"
    ))
    .omits("memory allocation")
}

/// Exactly `size` bytes: as many items as fit between the two ends, and spaces for what is left.
pub fn filled(size: usize, start: &str, item: impl Fn(usize) -> String, end: &str) -> String {
    let room = size - end.len();
    let mut text = start.to_owned();
    for next in (0..).map(item) {
        if text.len() + next.len() > room {
            break;
        }
        text += &next;
    }
    text += &" ".repeat(room - text.len());
    text + end
}

/// A JSON object of exactly `size` bytes, whose string `PADDING` becomes a long text.
pub fn padded(size: usize, object: &Value) -> String {
    let text = object.to_string();
    let padding = "-".repeat(size - text.len() + "PADDING".len());
    text.replace("PADDING", &padding)
}

/// The same, where the string becomes a list of small objects.
pub fn crowded(size: usize, object: &Value) -> String {
    let text = object.to_string();
    let (start, end) = text.split_once("\"PADDING\"").unwrap();
    let item = |_| r#"{"a":1},"#.to_owned();
    filled(size, &format!("{start}["), item, &format!("{{}}]{end}"))
}

fn bytes_in(path: &Path) -> usize {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len() as usize,
    }
}

impl Repo {
    /// The lengths of all the store's files, its cache included.
    pub fn store_bytes(&self) -> usize {
        bytes_in(&self.store())
    }

    /// What this work adds to the store.
    pub fn growth(&self, work: impl FnOnce()) -> usize {
        let before = self.store_bytes();
        work();
        self.store_bytes().saturating_sub(before)
    }

    /// One turn of a hooked agent, which writes these files and is let stop.
    #[track_caller]
    pub fn turn_writing(&self, files: impl IntoIterator<Item = usize>, version: usize) {
        self.hook("claude", "UserPromptSubmit", json!({ "prompt": "Go on." }));
        for file in files {
            let path = format!("src/{}/{file}.py", file % 100);
            self.write(&path, format!("print({file}, {version})\n"));
        }
        let reply = self.hook("claude", "Stop", json!({ "stop_hook_active": false }));
        assert!(
            reply["decision"].is_null() && !reply.to_string().contains("unverified"),
            "{reply}"
        );
    }
}
