//! What each gate made of one file, including why it said nothing.

use lanelog_events::store::{Query, Record, StoreError};
use lanelog_events::{
    Body, Content, Coverage, CoverageStatus, Delivery, EventType, Finding, RepoPath, Seq, text,
};

use super::{Explanation, Happening, Timeline, fate, fates};

const FINDINGS_SHOWN: usize = 20;

pub fn of_path(
    record: &dyn Record,
    path: &RepoPath,
    until: Option<Seq>,
) -> Result<Explanation, StoreError> {
    let mut timeline = Timeline::default();
    for event in record.events(Query {
        until,
        ..Query::of(&[EventType::Delivered])
    })? {
        let event = event?;
        record.load(&event.body)?;
        if let Body::Delivered(delivery) = &event.body {
            timeline.add_unless_repeated(&event, said_of(delivery, path));
        }
    }
    Ok(Explanation {
        finding: None,
        path: Some(path.clone()),
        events: timeline.entries,
    })
}

fn said_of(delivery: &Delivery, path: &RepoPath) -> Vec<(Happening, String)> {
    let is_meant =
        |other: &RepoPath| other.is_within(path) || (path.is_within(other) && other != path);
    let mut here =
        fates(delivery).filter(|(finding, _)| finding.path.as_ref().is_some_and(is_meant));
    let describe = |(finding, because): (&Finding, _)| {
        let (what, text) = fate(finding, because);
        (
            what,
            format!(
                "{} at {} [{}] {text}",
                finding.rule,
                finding.place().unwrap_or_default(),
                finding.id
            ),
        )
    };
    let mut said: Vec<_> = here.by_ref().take(FINDINGS_SHOWN).map(describe).collect();
    let rest = here.count();
    if rest > 0 {
        said.push((Happening::Cut, format!("and {rest} more")));
    }

    let file = delivery
        .files
        .iter()
        .find(|file| is_meant(&file.path) || file.renamed_from.as_ref() == Some(path));
    let (whole, lacking): (Vec<_>, Vec<_>) = delivery
        .coverage
        .iter()
        .partition(|source| source.is_whole() || source.status == CoverageStatus::Partial);
    let names = |sources: &[&Coverage]| text::list(sources.iter().map(|source| &source.source));
    let silence = match file.map(|file| (file, &file.content)) {
        Some((_, Content::Unreadable(reason))) => Some((
            Happening::Unread,
            format!("in the change, but not read: {reason}"),
        )),
        _ if !said.is_empty() => None,
        None => Some((
            Happening::Unchanged,
            "not part of the change: unchanged, not staged, ignored by git, or changed before \
             the conversation began"
                .to_owned(),
        )),
        Some((file, _)) if !is_meant(&file.path) => {
            Some((Happening::Moved, format!("renamed to {}", file.path)))
        }
        Some((_, Content::Absent)) => Some((Happening::Gone, "deleted by the change".to_owned())),
        Some((file, Content::Repository)) => Some((
            Happening::Unread,
            format!("not looked into: {} is a repository of its own", file.path),
        )),
        Some((_, Content::Symlink(_))) => Some((
            Happening::Unread,
            "a symbolic link, which is never followed".to_owned(),
        )),
        Some((file, _)) if file.path.is_lock_file() => Some((
            Happening::Unread,
            "in the change, but the built-in scanner passes over lock files".to_owned(),
        )),
        Some((file, _)) => Some((
            Happening::Clean,
            format!(
                "in the change ({}), and nothing was reported by {}",
                file.status,
                names(&whole)
            ),
        )),
    };
    said.extend(silence);
    if file.is_some() && !lacking.is_empty() {
        let text = format!("{} failed in this gate", names(&lacking));
        said.push((Happening::Unread, text));
    }
    said
}
