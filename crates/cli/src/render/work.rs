//! What happened to the files between two edges, in words.

use lanelog_events::{
    Body, EditedFile, Event, Origin, RepoPath, SessionId, TurnId, WorkAttributed, text,
};

pub const ORIGIN_UNKNOWN: &str = "Its agent was interrupted, or shared the worktree with another, so some of these edits may be somebody else's.";
const FILES_SHOWN: usize = 12;
/// With more, the command takes back the whole turn.
const MOST_PATHS_IN_COMMAND: usize = 10;

/// A story's label for a stretch, and its files.
pub fn edits(
    files: &[EditedFile],
    attributed: &WorkAttributed,
    session: SessionId,
) -> (&'static str, String) {
    let names = Vec::from_iter(
        files
            .iter()
            .map(|file| format!("{} ({})", file.path, file.status)),
    );
    let names = text::sample(&names, FILES_SHOWN);
    match (
        attributed.origin,
        attributed.turn.filter(|turn| turn.session == session),
    ) {
        (Origin::Agent, _) => ("changed", names),
        (Origin::Person, _) => ("between", format!("by a person, not the agent: {names}")),
        (Origin::Unknown, Some(_)) => ("changed", format!("{names}; origin unknown")),
        (Origin::Unknown, None) => ("between", format!("{names}; origin unknown")),
    }
}

fn restoring_command(turn: TurnId, paths: &[RepoPath]) -> String {
    let mut command = format!("lanelog undo {} --turn {}", turn.session, turn.number);
    // A name with a control character would be shown as another than it is.
    let is_typable = |path: &RepoPath| path.to_string().as_bytes() == path.to_bytes();
    if paths.len() <= MOST_PATHS_IN_COMMAND && paths.iter().all(is_typable) {
        for path in paths {
            command += &format!(" --path {}", shell_words::quote(path.as_str()));
        }
    }
    command
}

/// Its facts must be loaded.
pub fn discarded(attributed: &WorkAttributed) -> Option<String> {
    let turn = attributed
        .turn
        .filter(|_| !attributed.discarded.is_empty())?;
    let names = text::sample(&attributed.discarded, 5);
    let opening = match attributed.origin {
        Origin::Agent => "This turn discarded uncommitted work that was there before it".to_owned(),
        _ => format!(
            "Uncommitted work from before turn {} has been discarded since it began",
            turn.number
        ),
    };
    let way_back = if attributed.can_restore {
        format!(
            "To restore it: {}",
            restoring_command(turn, &attributed.discarded)
        )
    } else {
        "Some of it was not kept, since it was too large or snapshots are off.".to_owned()
    };
    Some(format!("{opening}, in {names}. {way_back}"))
}

/// What a person must hear of at once.
pub fn notice(event: &Event) -> Option<String> {
    match &event.body {
        Body::WorkAttributed(attributed) => discarded(attributed),
        Body::WorkObserved(observed) if observed.is_first_since_upgrade => Some(format!(
            "This is new. {}",
            lanelog_host::client::internal::about_snapshots(".git/lanelog")
        )),
        _ => None,
    }
}
