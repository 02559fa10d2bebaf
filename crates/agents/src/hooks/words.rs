//! Finds an agent's last words at the end of its transcript.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Hooks, fields};

const TAIL_BYTES: u64 = 1 << 20;
/// A late transcript is about a tenth of a second behind.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(20);

impl Hooks {
    pub(super) fn last_words_in(&self, transcript: &Path, payload: &str) -> Option<String> {
        let read_words = self.read_words?;
        let [stopped_at] = fields(payload, ["timestamp"]);
        let tail = match stopped_at.as_str().filter(|_| self.has_late_transcript) {
            Some(time) => tail_from(transcript, time)?,
            None => tail_of(transcript)?,
        };
        newest_first(&tail).find_map(|record| read_words(&record).map(str::to_owned))
    }
}

/// Waits until the transcript has reached this time, since its words are stale before that.
fn tail_from(transcript: &Path, time: &str) -> Option<Vec<u8>> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let tail = tail_of(transcript).unwrap_or_default();
        let newest = newest_first(&tail).next().unwrap_or_default();
        if newest["timestamp"].as_str() >= Some(time) {
            return Some(tail);
        }
        std::thread::sleep(PAUSE);
    }
    None
}

fn tail_of(transcript: &Path) -> Option<Vec<u8>> {
    let found = transcript.metadata().ok().filter(|found| found.is_file())?;
    let mut file = File::open(transcript).ok()?;
    let start = found.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    Some(tail)
}

fn newest_first(tail: &[u8]) -> impl Iterator<Item = Value> {
    let lines = tail.rsplit(|byte| *byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice(line).ok())
}
