//! govulncheck's JSON: objects one after another, with nothing to mark the end.

use std::collections::BTreeMap;

use lanelog_events::{Level, Package, Subject};
use serde::Deserialize;

use super::{Base, Many, Parsed, Present, RawRow, ReportFile};

#[derive(Deserialize)]
struct Message {
    config: Option<Config>,
    #[serde(rename = "SBOM")]
    sbom: Present,
    progress: Present,
    osv: Option<Advisory>,
    finding: Option<Finding>,
}

#[derive(Deserialize)]
struct Config {
    scan_level: Option<String>,
}

#[derive(Deserialize)]
struct Advisory {
    id: String,
    summary: Option<String>,
}

#[derive(Deserialize)]
struct Finding {
    osv: String,
    fixed_version: Option<String>,
    /// From the vulnerable function to the project's entry point.
    #[serde(default)]
    trace: Many<Frame>,
}

#[derive(Default, Deserialize)]
struct Frame {
    module: Option<String>,
    version: Option<String>,
    package: Option<String>,
    function: Option<String>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Position {
    filename: Option<String>,
    line: Option<u32>,
}

impl Finding {
    /// The project's frames have no version, and the first of them makes the call.
    fn call_site(&self) -> Option<(&Frame, &Position)> {
        let own =
            self.trace.0.iter().filter(|frame| {
                frame.version.is_none() && frame.module.as_deref() != Some("stdlib")
            });
        own.filter_map(|frame| Some((frame, frame.position.as_ref()?)))
            .find(|(_, position)| position.filename.is_some())
    }

    fn depth(&self) -> (bool, bool, bool) {
        let first = self.trace.0.first();
        (
            self.call_site().is_some(),
            first.is_some_and(|frame| frame.function.is_some()),
            first.is_some_and(|frame| frame.package.is_some()),
        )
    }

    fn row(&self, summary: Option<&String>, traces_calls: bool) -> RawRow {
        let nothing = Frame::default();
        let frame = self.trace.0.first().unwrap_or(&nothing);
        let untraced = if traces_calls {
            "not called"
        } else {
            "calls not checked"
        };
        let (level, reach) = match (&frame.function, &frame.package) {
            (Some(function), _) => (Level::Error, format!("{function} is called")),
            (None, Some(package)) => (Level::Warning, format!("{package} is imported, {untraced}")),
            (None, None) => (Level::Note, format!("required, {untraced}")),
        };
        let message = summary.map_or(reach.clone(), |summary| format!("{reach}; {summary}"));
        let name = frame
            .module
            .clone()
            .or(frame.package.clone())
            .unwrap_or("an unnamed module".to_owned());
        let package = Package {
            name,
            installed: frame.version.clone(),
            fixed: self.fixed_version.clone(),
        };
        let row = RawRow::new(
            Subject::Reached(Box::new(package)),
            self.osv.clone(),
            level,
            message,
        );
        let Some((caller, position)) = self.call_site() else {
            return row;
        };
        row.at(
            position.filename.clone(),
            caller.module.clone().map_or(Base::Unknown, Base::GoModule),
            position.line,
            None,
        )
    }
}

pub(super) fn read(file: &ReportFile) -> Result<Parsed, String> {
    let mut summaries = BTreeMap::new();
    let mut deepest = BTreeMap::<String, Finding>::new();
    let mut has_config = false;
    let mut has_scanned = false;
    let mut traces_calls = true;
    for messages in file.values::<Many<Message>>()? {
        for message in messages?.0 {
            has_scanned |= message.sbom.is_some()
                || message.progress.is_some()
                || message.osv.is_some()
                || message.finding.is_some();
            if let Some(config) = message.config {
                has_config = true;
                traces_calls = config.scan_level.is_none_or(|level| level == "symbol");
            }
            summaries.extend(
                message
                    .osv
                    .and_then(|advisory| Some((advisory.id, advisory.summary?))),
            );
            if let Some(finding) = message.finding
                && deepest
                    .get(&finding.osv)
                    .is_none_or(|known| finding.depth() > known.depth())
            {
                deepest.insert(finding.osv.clone(), finding);
            }
        }
    }
    if !has_config && !has_scanned {
        return Err("it holds none of govulncheck's messages".to_owned());
    }
    Ok(Parsed {
        rows: deepest
            .values()
            .map(|finding| finding.row(summaries.get(&finding.osv), traces_calls))
            .collect(),
        failure: (!has_scanned)
            .then(|| "its report ends after the configuration, so nothing was scanned".to_owned()),
        ..Parsed::default()
    })
}
