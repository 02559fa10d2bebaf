//! Sends a mark, and says what has come of it. Every client reports it in these words.

use lanelog_engine::internal::has_effect;
use lanelog_events::{Body, Disposition, FindingId, Kind, Mark, Sighting, Until};
use lanelog_host::Result;
use lanelog_host::client::Client;
use lanelog_host::client::internal::{MarkBook, MarkOrder, ReadMarks, SetMark};
use serde::Serialize;

use crate::output::local_time;
use crate::render::known;

#[derive(Serialize)]
pub struct Marked {
    id: FindingId,
    /// Absent when the mark was cleared.
    disposition: Option<Disposition>,
    proposal: bool,
    /// Whether `lanelog.toml` has this mark or, after a clear, still has one.
    shared: bool,
    reason: Option<String>,
    /// Whether the next gate will treat the finding as was asked.
    pub takes_effect: bool,
    pub message: String,
}

pub fn carry_out(client: &mut Client, order: MarkOrder) -> Result<Marked> {
    let is_to_share = order.share;
    let before = client.execute(ReadMarks { worktree: None })?;
    let events = client.execute(SetMark { order })?;
    let marked = events.iter().find_map(|event| match &event.body {
        Body::MarkSet(mark) => Some(set(mark, is_to_share)),
        Body::MarkCleared(cleared) => Some(self::cleared(cleared.id, &before, is_to_share)),
        _ => None,
    });
    Ok(marked.expect("a mark that is not refused is set or cleared"))
}

fn cleared(id: FindingId, before: &MarkBook, is_to_share: bool) -> Marked {
    let was_shared = before.is_shared(id);
    let stays_shared = was_shared && !is_to_share;
    let message = if stays_shared {
        format!(
            "{id}: the mark is still in force, because lanelog.toml has it. To remove it there, \
             run `lanelog mark {id} clear --share`."
        )
    } else if was_shared {
        format!("{id}: mark cleared, and removed from lanelog.toml. Commit that for your team.")
    } else if before.recorded_on(id).is_some() {
        format!("{id}: mark cleared.")
    } else {
        format!("{id} has no mark, so there was nothing to clear.")
    };
    Marked {
        id,
        disposition: None,
        proposal: false,
        shared: stays_shared,
        reason: None,
        takes_effect: !stays_shared,
        message,
    }
}

fn set(mark: &Mark, was_to_share: bool) -> Marked {
    let Sighting { id, rule, path, .. } = &mark.finding;
    let place = path.as_ref().map(|path| format!(" in {path}"));
    let mut lines = vec![format!(
        "{id} ({rule}{}): {}. {}",
        place.unwrap_or_default(),
        mark.disposition,
        consequence(mark)
    )];
    let is_whole_check = mark.finding.kind == Kind::Check && mark.finding.test.is_none();
    let excuses = matches!(
        mark.disposition,
        Disposition::Known | Disposition::FalsePositive
    );
    if is_whole_check && excuses && !mark.proposal {
        lines.push(known::reach(mark).to_owned());
    }
    if mark.shared {
        lines.push("It is in lanelog.toml; commit that to share it.".to_owned());
    } else if was_to_share {
        let why = "It was not shared: a deferral never is, and only a person shares a mark that \
                   could hide a blocker.";
        lines.push(why.to_owned());
    }
    Marked {
        id: *id,
        disposition: Some(mark.disposition),
        proposal: mark.proposal,
        shared: mark.shared,
        reason: mark.reason.clone(),
        takes_effect: !mark.proposal && has_effect(mark.disposition, &mark.finding),
        message: lines.join("\n"),
    }
}

/// What a mark will do, in the words of the manual.
pub fn consequence(mark: &Mark) -> String {
    match (mark.disposition, mark.until) {
        _ if mark.finding.binding => {
            "It still blocks: its provider was granted without --allow-marks.".to_owned()
        }
        _ if mark.proposal => {
            "This is a proposal: it still blocks until a person repeats the mark.".to_owned()
        }
        (Disposition::FalsePositive, _)
            if mark.finding.needs_person && mark.finding.kind == Kind::Check =>
        {
            "It is hidden for changes on this base.".to_owned()
        }
        (Disposition::FalsePositive, _) if mark.finding.kind == Kind::Check => {
            "It is hidden until it passes once.".to_owned()
        }
        (Disposition::FalsePositive, _) => "It is hidden until its line changes.".to_owned(),
        (Disposition::Flag, _) => "It stays listed.".to_owned(),
        (Disposition::Known, _) if mark.finding.kind == Kind::Check => {
            "It only warns until it passes once.".to_owned()
        }
        (Disposition::Known, _) => {
            "That changes nothing: `known` is for failed checks and tests.".to_owned()
        }
        _ if mark.finding.blocks => {
            "It still blocks: only `false-positive` hides a blocker.".to_owned()
        }
        (_, Until::Time(time)) => format!("It is hidden until {}.", local_time(time)),
        (_, Until::SessionEnds(_)) => "It is hidden until the open conversation ends.".to_owned(),
        (_, Until::Cleared) => "It is hidden until the mark is cleared.".to_owned(),
    }
}
