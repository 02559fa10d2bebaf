//! A session as a story, turn by turn: what was asked, which files changed, what the gate said.

use lanelog_events::store::Record;
use lanelog_events::wire::DeliveryDocument;
use lanelog_events::*;
use lanelog_host::Result;
use serde::Serialize;

use super::summary::summary;
use crate::gate::delivery::{self, Extent};
use crate::output::{Output, bold, dim, local_time, plain, toned};

const WORDS_SHOWN: usize = 400;
const FILES_SHOWN: usize = 12;
const FINDINGS_SHOWN: usize = 5;

#[derive(Serialize)]
struct Story<'a> {
    session: SessionId,
    started_at: Timestamp,
    #[serde(flatten)]
    started: Option<&'a SessionStarted>,
    /// Turn 0 holds what came before the first prompt, and all of a session that has none.
    turns: Vec<Turn>,
    deliveries: Vec<DeliveryDocument<'a>>,
}

#[derive(Serialize)]
struct Turn {
    number: u32,
    at: Timestamp,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    seq: Seq,
    label: &'static str,
    text: String,
    /// The stored text that it quotes, which `gc --purge` takes.
    stored: Option<TextRef>,
}

fn words(record: &dyn Record, text: Option<TextRef>) -> Result<Option<String>> {
    text.map(|text| Ok(record.text(text)?.unwrap_or("(purged, or left out)".to_owned()))).transpose()
}

/// The files that differ between two deliveries of one conversation.
fn changes(before: &[ChangedFile], after: &[ChangedFile]) -> Vec<String> {
    let find =
        |files: &[ChangedFile], path: &RepoPath| files.binary_search_by(|file| file.path.cmp(path)).ok();
    let changed =
        after.iter().filter_map(|file| match find(before, &file.path).map(|index| &before[index]) {
            Some(earlier) if earlier.content == file.content => None,
            Some(_) if file.content != Content::Absent => Some(format!("{} (modified)", file.path)),
            _ => Some(format!("{} ({})", file.path, file.status)),
        });
    let undone = before.iter().filter(|file| find(after, &file.path).is_none());
    changed
        .chain(undone.map(|file| {
            format!(
                "{} ({})",
                file.path,
                if file.status == FileStatus::Added { "removed" } else { "restored" }
            )
        }))
        .collect()
}

fn turns(record: &dyn Record, events: &[Event]) -> Result<Vec<Turn>> {
    let (mut turns, mut turn) = (Vec::new(), Turn { number: 0, at: events[0].at, lines: Vec::new() });
    let mut files: &[ChangedFile] = &[];
    for event in events {
        let told = || record.load(&event.body).map(|()| Some(summary(&event.body)));
        let lines = match &event.body {
            Body::TurnStarted(started) => {
                // The input that began the turn belongs to it.
                let lines = turn.lines.extract_if(.., |line| Some(line.seq) == event.cause).collect();
                turns
                    .push(std::mem::replace(&mut turn, Turn { number: started.number, at: event.at, lines }));
                continue;
            }
            Body::ConversationPinned(_) => vec![("began", told()?)],
            Body::PromptSubmitted(prompt) if !prompt.echo => {
                vec![("asked", words(record, prompt.text)?.or(Some("(not recorded)".to_owned())))]
            }
            Body::TurnEnded(stop) => vec![
                ("said", words(record, stop.last_words)?),
                ("stopped", told()?.filter(|_| stop.stopper != Stopper::Agent)),
            ],
            Body::Delivered(delivery) => {
                let verdict = told()?;
                let changed = changes(std::mem::replace(&mut files, &delivery.files), &delivery.files);
                vec![
                    ("changed", (!changed.is_empty()).then(|| text::sample(&changed, FILES_SHOWN))),
                    ("gate", verdict),
                ]
            }
            Body::HookAnswered(answer) => vec![
                ("hook", told()?.filter(|_| answer.to_agent.is_some())),
                ("told you", answer.to_person.clone()),
            ],
            Body::ToolUsed(ToolUsed { refused_by: Some(_), .. }) | Body::GuardAnswered(_) => {
                vec![("guard", told()?)]
            }
            Body::Interrupted(_) => vec![("gate", told()?)],
            Body::ConversationEnded(_) => vec![("ended", Some(local_time(event.at)))],
            Body::IngestRequested(_)
            | Body::MarkSet(_)
            | Body::MarkCleared(_)
            | Body::PauseChanged(_)
            | Body::SettingsReloaded(_)
            | Body::TextsPurged(_)
            | Body::LogSalvaged(_)
            | Body::CommandRefused(_) => vec![(event.body.event_type().word(), told()?)],
            _ => continue,
        };
        turn.lines.extend(lines.into_iter().filter_map(|(label, text)| {
            Some(Line {
                seq: event.seq,
                label,
                text: text?,
                stored: event.body.references().texts.pop().filter(|_| ["asked", "said"].contains(&label)),
            })
        }));
    }
    Ok(turns.into_iter().chain([turn]).filter(|turn| turn.number > 0 || !turn.lines.is_empty()).collect())
}

pub fn tell(record: &dyn Record, events: &[Event], extent: Extent, out: &mut Output) -> Result<()> {
    let turns = turns(record, events)?;
    let delivered: Vec<(&Event, &Delivery)> = events.iter().filter_map(Event::delivery).collect();
    let deliveries = delivered
        .iter()
        .map(|(event, delivery)| DeliveryDocument::new(event, delivery, &|text| record.text_path(text)))
        .collect();
    let started = if let Body::SessionStarted(started) = &events[0].body { Some(started) } else { None };
    out.result(
        &Story { session: events[0].session, started_at: events[0].at, started, turns, deliveries },
        |out, story| {
            out.line([
                bold(story.session),
                plain(format!("  {}  {}", local_time(story.started_at), summary(&events[0].body))),
            ]);
            let is_lone = started.is_some_and(|started| started.kind == SessionKind::Gate);
            for turn in &story.turns {
                if turn.number > 0 {
                    out.line([
                        bold(format!("\nTurn {}", turn.number)),
                        dim(format!("  {}", local_time(turn.at))),
                    ]);
                }
                for Line { seq, label, text, stored } in &turn.lines {
                    let label_span = dim(format!("  {label:<9} "));
                    match delivered.iter().find(|(event, _)| event.seq == *seq && *label == "gate") {
                        Some((event, delivery)) if is_lone || extent == Extent::Whole => {
                            out.blank();
                            delivery::print(out, record, event, delivery, extent);
                        }
                        Some((_, delivery)) => {
                            out.line([label_span, toned(delivery.verdict, text), dim(format!("  #{seq}"))]);
                            in_brief(out, delivery);
                        }
                        None => out.line([
                            label_span,
                            plain(text::line(
                                text,
                                if extent == Extent::Whole { usize::MAX } else { WORDS_SHOWN },
                            )),
                            dim(stored.map(|text| format!("  text {:.8}", text.0)).unwrap_or_default()),
                        ]),
                    }
                }
            }
        },
    );
    Ok(())
}

fn in_brief(out: &mut Output, delivery: &Delivery) {
    const INDENT: &str = "              ";
    out.table(INDENT, delivery.findings.iter().take(FINDINGS_SHOWN).map(delivery::row).collect());
    let ran = delivery.checks.checks.iter().filter(|check| check.status != CheckStatus::Skipped);
    let checks = Some(text::list(ran.map(|check| format!("{} {}", check.name, check.status))))
        .filter(|list| !list.is_empty());
    let notes = checks
        .map(|list| format!("checks: {list}"))
        .into_iter()
        .chain(delivery.gaps())
        .chain(delivery.notice.clone());
    notes.for_each(|note| out.line([dim(format!("{INDENT}{note}"))]));
}
