//! Reads what a hooked agent has used from its transcript, from where the last reading left off.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use lanelog_events::{Digest, TranscriptPlace, Usage, Usd, text};
use serde_json::Value;

use super::Hooks;

/// A longer line holds a tool's output, or a file.
const LONGEST_LINE: u64 = 16 << 20;
const CALLS_REMEMBERED: usize = 16;
pub(super) const MOST_CALLS: usize = 100_000;
const MOST_MODELS: usize = 32;
pub const LONGEST_MODEL_NAME: usize = 100;

#[derive(Clone)]
pub struct Call {
    pub model: Option<String>,
    pub usage: Usage,
}

/// What a transcript has gained.
#[derive(Default)]
pub struct Spending {
    pub calls: Vec<Call>,
    /// By model, where the agent says so.
    pub costs: BTreeMap<String, Usd>,
    pub place: TranscriptPlace,
    /// The place in `calls` of each call's id.
    known: BTreeMap<Digest, usize>,
}

impl Hooks {
    /// `None` if it cannot be read. A line that is still being written is left for the next time.
    pub fn read_spending(&self, transcript: &Path, from: &TranscriptPlace) -> Option<Spending> {
        let length = transcript
            .metadata()
            .ok()
            .filter(|found| found.is_file())?
            .len();
        let mut spending = Spending {
            place: from.clone(),
            ..Spending::default()
        };
        // A file that has been written anew holds calls that were counted already.
        spending.place.offset = from.offset.min(length);
        let mut reader = BufReader::with_capacity(64 << 10, File::open(transcript).ok()?);
        reader.seek(SeekFrom::Start(spending.place.offset)).ok()?;
        let mut line = Vec::new();
        while spending.calls.len() < MOST_CALLS {
            line.clear();
            let mut taken = (&mut reader)
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
                .ok()?;
            if taken as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
                taken += reader.skip_until(b'\n').ok()?;
            } else if let Some(record) = record_of_use(&line) {
                spending.take_in(self, &record, from);
            } else if !line.ends_with(b"\n") {
                break;
            }
            spending.place.offset += taken as u64;
        }
        for (model, total) in &spending.place.costs_so_far {
            let before = from.costs_so_far.get(model).copied().unwrap_or_default();
            if *total > before {
                spending
                    .costs
                    .insert(model.clone(), Usd(total.0 - before.0));
            }
        }
        Some(spending)
    }
}

/// Most of a transcript is of no interest, and is not parsed.
fn record_of_use(line: &[u8]) -> Option<Value> {
    memchr::memmem::find(line, b"okens\"")?;
    let start = memchr::memchr(b'{', line)?;
    serde_json::from_slice(&line[start..]).ok()
}

impl Spending {
    fn take_in(&mut self, hooks: &Hooks, record: &Value, from: &TranscriptPlace) {
        let name = |model: &str| text::line(model, LONGEST_MODEL_NAME);
        if let Some(costs) = (hooks.read_costs)(record) {
            let costs = costs.into_iter().take(MOST_MODELS);
            self.place.costs_so_far = costs.map(|(model, cost)| (name(&model), cost)).collect();
        }
        let Some(recorded) = (hooks.read_call)(record) else {
            return;
        };
        let id = Digest::of(recorded.id.as_bytes());
        let short = id.short() as u32;
        let call = Call {
            model: recorded.model.map(name),
            usage: recorded.usage,
        };
        if let Some(place) = self.known.get(&id) {
            // A call's last record has its whole count.
            self.calls[*place] = call;
        } else if !from.recent_calls.contains(&short) {
            self.known.insert(id, self.calls.len());
            self.calls.push(call);
            let recent = &mut self.place.recent_calls;
            recent.push(short);
            recent.drain(..recent.len().saturating_sub(CALLS_REMEMBERED));
        }
    }
}
