//! A session's events as the lines of a timeline, for the dashboard and the TUI.

use lanelog_events::store::Record;
use lanelog_events::{Body, Event, Seq, TextRef, Timestamp, Verdict, text};
use lanelog_host::Result;

use super::{Narrator, label_in_words, summary};

pub struct TimelineEntry {
    pub seq: Seq,
    pub at: Timestamp,
    /// The round or turn that it begins.
    pub round: Option<u32>,
    pub label: &'static str,
    pub text: String,
    pub verdict: Option<Verdict>,
    /// A check's or a layer's output.
    pub output: Option<TextRef>,
}

pub fn timeline_entries(
    narrator: &mut Narrator,
    record: &dyn Record,
    event: &Event,
) -> Result<Vec<TimelineEntry>> {
    let round = narrator.turn(event);
    let told = narrator.lines(record, event)?;
    let mut lines = Vec::from_iter(told.into_iter().map(|line| (line.label, line.text)));
    match &event.body {
        Body::ModelCallFinished(call) if !call.whole_round => {
            lines.push(("model", summary(&event.body)))
        }
        Body::CheckFinished(_) => lines.push(("check", summary(&event.body))),
        Body::SandboxRunStarted(_) => lines.clear(),
        Body::TaskRequested(_) | Body::TurnStarted(_) if round.is_some() && lines.is_empty() => {
            lines.push(("", String::new()))
        }
        _ => {}
    }
    let output = match &event.body {
        Body::CheckFinished(run) => run.output,
        Body::LayerConcluded(concluded) => concluded.layer.output,
        _ => None,
    };
    let verdict = event.delivery().map(|(_, delivery)| delivery.verdict);
    let entry = |(label, text): (&'static str, String)| TimelineEntry {
        seq: event.seq,
        at: event.at,
        round,
        label: label_in_words(label),
        text: text::clip(&text::plain(&text), 2000),
        verdict: verdict.filter(|_| label == "gate"),
        output,
    };
    Ok(lines.into_iter().map(entry).collect())
}
