//! The branch and the message of the commit that a run delivers.

use lanelog_engine::internal::commit_subject;
use lanelog_engine::run::Run;
use lanelog_events::{ChangedFile, Passage, text};

use super::RunHandle;
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

/// A file system takes 255 bytes for a name, and git adds to a branch's when it locks it.
const LONGEST_BRANCH: usize = 200;
const LONGEST_MESSAGE: usize = 64 << 10;

/// What is absent, lanelog makes up.
#[derive(Clone, Default)]
pub(crate) struct CommitOptions {
    pub branch: Option<String>,
    pub message: Option<String>,
}

fn refuse<T>(problem: impl ToString, hint: &str) -> Result<T> {
    Err(Error::new(ErrorCode::Usage, problem.to_string()).hint(hint))
}

impl CommitOptions {
    /// Refuses what could only fail, and gives the message as it is to be recorded.
    pub(super) fn admit(&self, origin: &Workspace, has_worktree: bool) -> Result<Option<String>> {
        if !has_worktree && (self.branch.is_some() || self.message.is_some()) {
            return refuse(
                "a branch or a message needs a worktree, since a run in place makes no commit",
                "add --worktree",
            );
        }
        if let Some(branch) = &self.branch {
            admit_branch(origin, branch)?;
        }
        let message = self.message.as_deref();
        message
            .map(|message| admit_message(origin, message))
            .transpose()
    }
}

fn admit_branch(origin: &Workspace, name: &str) -> Result<()> {
    let redacted = origin.redactor.redact(name);
    let shown = text::clip(&text::escape(&text::visible(&redacted)), 80);
    if redacted != name {
        let problem = format!("the branch name `{shown}` holds a secret");
        return refuse(problem, "choose another name");
    }
    let is_plain = name.len() <= LONGEST_BRANCH && text::visible(name) == name;
    if !is_plain || !origin.repo.is_branch_name(name)? {
        return refuse(
            format!("`{shown}` cannot be the name of a branch"),
            "use a name such as fix/login, of up to 200 bytes; `git help check-ref-format` has \
             the rules",
        );
    }
    if name == "lanelog" {
        return refuse(
            "a branch `lanelog` would rule out lanelog's own branches, which are under `lanelog/`",
            "choose another name",
        );
    }
    match origin.repo.branch_in_the_way(name)? {
        Some(other) if other == name => refuse(
            format!("there is a branch `{shown}` already"),
            "choose another name, or delete that branch; if a run has it, `lanelog gc` says how \
             to remove its worktree first",
        ),
        Some(other) => refuse(
            format!(
                "git cannot have a branch `{shown}` beside the branch `{}`",
                origin.redactor.line(&other, 80)
            ),
            "choose another name",
        ),
        None => Ok(()),
    }
}

fn admit_message(origin: &Workspace, message: &str) -> Result<String> {
    let message = origin.redactor.redact(text::plain(message).trim());
    if message.is_empty() {
        return refuse(
            "the commit message is empty",
            "say what the commit does, or leave --message out",
        );
    }
    if message.len() > LONGEST_MESSAGE {
        return refuse("the commit message is longer than 64 KiB", "shorten it");
    }
    Ok(message)
}

/// Git reads trailers, such as `Signed-off-by: …`, only from a message's last paragraph.
fn ends_with_trailers(message: &str) -> bool {
    let is_trailer = |line: &str| {
        line.split_once(": ").is_some_and(|(key, _)| {
            key.chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        })
    };
    let last_paragraph = message.rsplit_once("\n\n");
    last_paragraph.is_some_and(|(_, last)| last.lines().all(is_trailer))
}

impl RunHandle {
    pub(super) fn commit_message(&self, run: &Run, files: &[&ChangedFile]) -> Result<String> {
        // The gate may have learned of a secret since these words were recorded.
        let redact = |words: &str| self.workspace.redactor.redact(words);
        let message = match &run.terms.commit_message {
            Some(message) => redact(message),
            None => commit_subject(self.request(run)?.as_deref().map(redact).as_deref(), files),
        };
        let gap = if ends_with_trailers(&message) {
            "\n"
        } else {
            "\n\n"
        };
        Ok(format!("{message}{gap}Lanelog-Run: {}", self.session))
    }

    /// `None` where prompts are not to be kept, or this one has been purged.
    fn request(&self, run: &Run) -> Result<Option<String>> {
        let first_passage = run
            .assignment
            .as_ref()
            .and_then(|assignment| assignment.brief.first());
        match first_passage.and_then(Passage::text) {
            Some(text) if run.terms.settings.record_prompts => {
                Ok(self.workspace.record().text(text)?)
            }
            _ => Ok(None),
        }
    }
}
