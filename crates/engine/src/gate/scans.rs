//! When a scanner's word counts, and when a finding on an old line is the change's doing.

use std::collections::BTreeMap;

use lanelog_events::{
    Ending, Place, RepoPath, Row, ScanTarget, ScannerExit, ScannerSpec, Seen, SourceName,
    SourceScope, text,
};

use super::Turn;

const COMPLAINT_LINES: usize = 4;
const REASON_CHARS: usize = 400;

/// What matters of a scanner's complaints. Whether it has rows is for the caller to fill in.
pub fn scanner_exit(spec: &ScannerSpec, ending: Ending, complaints: &str) -> ScannerExit {
    let is_alarm = |word: &str| spec.failure_texts.iter().any(|text| text == word);
    let lines: Vec<&str> = complaints
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let alarm = lines
        .iter()
        .find(|line| line.split_whitespace().any(is_alarm));
    let last_words = match alarm {
        Some(line) => (*line).to_owned(),
        None => lines[lines.len().saturating_sub(COMPLAINT_LINES)..].join(" "),
    };
    ScannerExit {
        ending,
        has_rows: false,
        raised_alarm: alarm.is_some(),
        last_words: text::line(&last_words, REASON_CHARS),
    }
}

/// Why a report is not to be believed. Neither it nor the exit code counts without the other.
pub fn distrust(spec: &ScannerSpec, exit: &ScannerExit) -> Option<String> {
    let fits_report = match exit.ending {
        Ending::Exited(code) if exit.has_rows => {
            spec.finding_exits.is_empty() || spec.finding_exits.contains(&code)
        }
        Ending::Exited(code) => spec.clean_exits.contains(&code),
        Ending::Signalled(_) => false,
        _ => return Some(exit.ending.to_string()),
    };
    if fits_report && !exit.raised_alarm {
        return None;
    }
    let reason = match exit.last_words.as_str() {
        "" => exit.ending.to_string(),
        words => format!("{}: {words}", exit.ending),
    };
    Some(text::line(&reason, REASON_CHARS))
}

/// Why this gate's run of a scanner is of no use.
pub(super) fn failure(turn: &Turn, source: &SourceName) -> Option<String> {
    let ran = turn.facts.scans.get(source)?;
    let spec = turn
        .settings
        .scanners
        .iter()
        .find(|spec| spec.name == *source);
    let distrusted = || ran.exits.iter().find_map(|exit| distrust(spec?, exit));
    ran.failure.clone().or_else(distrusted)
}

/// It costs two more runs, so it is done only where an old line's finding could otherwise escape a
/// block.
pub(super) fn compares_with_base(spec: &ScannerSpec) -> bool {
    spec.blocks.is_some() && spec.scope == SourceScope::Change && spec.target == ScanTarget::Files
}

/// Each rule's messages in each file, in order.
fn messages(rows: &[Row]) -> BTreeMap<(&RepoPath, &str), Vec<&String>> {
    let mut messages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in rows {
        if let Some(place) = &row.place {
            messages
                .entry((&place.path, row.rule.as_str()))
                .or_default()
                .push(&row.message);
        }
    }
    for said in messages.values_mut() {
        said.sort();
    }
    messages
}

/// Marks the rows of a rule that says more of the new version than of the old, in words that it
/// did not say of the old.
pub fn mark_caused_by_change(rows: &mut [Row], of_old: &[Row], of_new: &[Row]) {
    let of_old = messages(of_old);
    let of_new = messages(of_new);
    for row in rows {
        let Some(Place {
            path,
            seen:
                Seen::File {
                    anchor: Some(anchor),
                    ..
                },
            ..
        }) = &mut row.place
        else {
            continue;
        };
        let key = (&*path, row.rule.as_str());
        let old = of_old.get(&key).map_or(&[][..], Vec::as_slice);
        let new = of_new.get(&key).map_or(&[][..], Vec::as_slice);
        anchor.provoked = new.len() > old.len() && old.binary_search(&&row.message).is_err();
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::{Arrival, Level, Need, Rules, SecretHit, Settings, Verdict};

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn scanning(spec: ScannerSpec) -> Scenario {
        Scenario::gate(Settings {
            scanners: vec![spec],
            ..Settings::default()
        })
    }

    fn verdict_after(ending: Ending, complaints: &str) -> Verdict {
        let spec = ScannerSpec {
            failure_texts: vec!["FATAL".to_owned()],
            ..sample::scanner("lint")
        };
        let exit = scanner_exit(&spec, ending, complaints);
        scanning(spec)
            .given_change(&["a.py"])
            .when(sample::empty_scan("lint", exit))
            .delivery()
            .verdict
    }

    #[test]
    fn an_empty_report_is_clean_only_with_a_clean_exit_and_no_alarm() {
        assert_eq!(verdict_after(Ending::Exited(0), "a warning"), Verdict::Pass);
        assert_eq!(verdict_after(Ending::Exited(2), ""), Verdict::Unverified);
        assert_eq!(verdict_after(Ending::Signalled(9), ""), Verdict::Unverified);
        assert_eq!(
            verdict_after(Ending::Exited(0), "FATAL no rules"),
            Verdict::Unverified
        );
    }

    #[test]
    fn rows_count_only_with_an_exit_code_for_findings() {
        let spec = ScannerSpec {
            finding_exits: vec![1],
            ..sample::scanner("lint")
        };
        let with_rows = |code| ScannerExit {
            has_rows: true,
            ..scanner_exit(&spec, Ending::Exited(code), "oops")
        };
        assert_eq!(distrust(&spec, &with_rows(1)), None);
        assert_eq!(distrust(&spec, &with_rows(3)).unwrap(), "exited 3: oops");
    }

    #[test]
    fn only_a_scanner_that_can_block_scans_the_base() {
        let asks = |scenario: Scenario| match scenario.given_change(&["a.py"]).needs() {
            [Need::Scan(need)] => need.compares_with_base,
            other => panic!("{other:?}"),
        };
        let advising = sample::scanner("lint");
        let blocking = ScannerSpec {
            blocks: Some(Level::Error),
            ..advising.clone()
        };
        assert!(!asks(scanning(advising)));
        assert!(asks(scanning(blocking.clone())));
        assert!(!asks(scanning(blocking).under(Rules::FIRST)));
    }

    #[test]
    fn a_new_message_on_an_old_line_is_the_changes_doing() {
        let old = [sample::lint("a.py", "`os` is unused")];
        let new = [old[0].clone(), sample::lint("a.py", "`sys` is unused")];
        let mut rows = new.clone();
        mark_caused_by_change(&mut rows, &old, &new);
        assert_eq!(
            rows.map(|row| row.anchor().unwrap().provoked),
            [false, true]
        );
    }

    #[test]
    fn lint_from_a_built_in_source_blocks_unless_the_base_had_it() {
        let verdict = |arrival| {
            let hit = SecretHit {
                row: sample::lint("a.py", "a marker"),
                arrival,
            };
            Scenario::gate(Settings::default())
                .given(sample::change(&["a.py"]))
                .when(sample::built_in_scan(vec![hit]))
                .delivery()
                .verdict
        };
        assert_eq!(verdict(Arrival::Uncommitted), Verdict::Blocked);
        assert_eq!(verdict(Arrival::Before), Verdict::Pass);
    }
}
