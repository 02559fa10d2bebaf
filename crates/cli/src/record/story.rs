//! A session as a story, turn by turn: what was asked, which files changed, what the gate said.

use std::collections::BTreeMap;

use lanelog_events::store::Record;
use lanelog_events::wire::DeliveryDocument;
use lanelog_events::{
    Body, Delivery, Event, Seq, SessionId, SessionKind, SessionStarted, Timestamp, WorkAttributed,
};
use lanelog_host::Result;
use serde::Serialize;

use crate::output::{Output, bold, dim, local_time, plain};
use crate::render::delivery::{self, Extent};
use crate::render::{Line, Narrator, summary};

#[derive(Serialize)]
struct Story<'a> {
    session: SessionId,
    started_at: Timestamp,
    #[serde(flatten)]
    started: Option<&'a SessionStarted>,
    /// A conversation's turns, or a run's rounds. Number 0 holds what came before them.
    turns: Vec<Turn>,
    deliveries: Vec<DeliveryDocument<'a>>,
}

#[derive(Serialize)]
struct Turn {
    number: u32,
    at: Timestamp,
    lines: Vec<Line>,
}

impl Turn {
    /// A stop's files are observed after its gate, and told before it.
    fn add_work(&mut self, lines: Vec<Line>) {
        for line in lines {
            let newest = |label| self.lines.iter().rposition(|line| line.label == label);
            let gate =
                newest("gate").filter(|gate| line.label == "changed" && self.lacks_files(*gate));
            self.lines.insert(gate.unwrap_or(self.lines.len()), line);
        }
    }

    /// Whether no files have been told for this gate yet.
    fn lacks_files(&self, gate: usize) -> bool {
        let since_last = self.lines[..gate]
            .iter()
            .rev()
            .take_while(|line| line.label != "gate");
        since_last
            .chain(&self.lines[gate..])
            .all(|line| line.label != "changed")
    }
}

fn turns(record: &dyn Record, events: &[Event]) -> Result<Vec<Turn>> {
    let mut turns: Vec<Turn> = Vec::new();
    let mut turn = Turn {
        number: 0,
        at: events[0].at,
        lines: Vec::new(),
    };
    let mut narrator = Narrator::default();
    for event in events {
        if let Some(number) = narrator.turn(event) {
            // What was asked in the step that began the turn belongs to it.
            let lines = turn
                .lines
                .extract_if(.., |line| {
                    Some(line.seq) >= event.cause && ["asked", "said"].contains(&line.label)
                })
                .collect();
            turns.push(std::mem::replace(
                &mut turn,
                Turn {
                    number,
                    at: event.at,
                    lines,
                },
            ));
        }
        let lines = narrator.lines(record, event)?;
        match &event.body {
            Body::WorkAttributed(WorkAttributed {
                turn: Some(own), ..
            }) if own.session == event.session => {
                // The edits of a turn that was cut off are seen only as the next begins.
                let earlier = turns
                    .iter_mut()
                    .rfind(|earlier| earlier.number == own.number);
                earlier.unwrap_or(&mut turn).add_work(lines);
            }
            _ => turn.lines.extend(lines),
        }
    }
    Ok(turns
        .into_iter()
        .chain([turn])
        .filter(|turn| turn.number > 0 || !turn.lines.is_empty())
        .collect())
}

pub fn tell(record: &dyn Record, events: &[Event], extent: Extent, out: &mut Output) -> Result<()> {
    let turns = turns(record, events)?;
    let delivered: BTreeMap<Seq, (&Event, &Delivery)> = events
        .iter()
        .filter_map(|event| Some((event.seq, event.delivery()?)))
        .collect();
    let deliveries = delivered
        .values()
        .map(|(event, delivery)| {
            DeliveryDocument::new(event, delivery, &|text| record.text_path(text))
        })
        .collect();
    let started = if let Body::SessionStarted(started) = &events[0].body {
        Some(started)
    } else {
        None
    };
    let story = Story {
        session: events[0].session,
        started_at: events[0].at,
        started,
        turns,
        deliveries,
    };
    let kind = started.map(|started| started.kind);
    let turn_name = if kind == Some(SessionKind::Run) {
        "Round"
    } else {
        "Turn"
    };
    let is_whole = extent == Extent::Whole;
    let prints_deliveries = is_whole || kind == Some(SessionKind::Gate);
    let length = if is_whole {
        usize::MAX
    } else {
        Line::USUAL_LENGTH
    };
    out.result(&story, |out, story| {
        let began = local_time(story.started_at);
        out.line([
            bold(story.session),
            plain(format!("  {began}  {}", summary(&events[0].body))),
        ]);
        for Turn { number, at, lines } in &story.turns {
            if *number > 0 {
                out.line([
                    bold(format!("\n{turn_name} {number}")),
                    dim(format!("  {}", local_time(*at))),
                ]);
            }
            for line in lines {
                match delivered.get(&line.seq) {
                    Some((event, delivery)) if line.label == "gate" && prints_deliveries => {
                        out.blank();
                        delivery::print(out, record, event, delivery, extent);
                    }
                    found => line.print(out, found.map(|(_, delivery)| *delivery), length),
                }
            }
        }
    });
    Ok(())
}
