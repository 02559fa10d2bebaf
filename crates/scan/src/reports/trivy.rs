//! trivy's JSON: secrets, vulnerabilities, licences and misconfigurations.

use lanelog_events::{Level, Package, Subject};
use serde::Deserialize;

use super::{Base, Many, Parsed, Present, Quote, RawRow, ReportFile};

/// A whole report or, as very old versions write a bare array of them, one result.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Section {
    schema_version: Present,
    created_at: Option<String>,
    artifact_name: Option<String>,
    results: Many<Section>,
    target: Option<String>,
    secrets: Many<Secret>,
    vulnerabilities: Many<Vulnerability>,
    licenses: Many<License>,
    misconfigurations: Many<Misconfiguration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Secret {
    #[serde(rename = "RuleID")]
    rule: String,
    title: Option<String>,
    start_line: Option<u32>,
    end_line: Option<u32>,
    #[serde(rename = "Match")]
    matched: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Vulnerability {
    #[serde(rename = "VulnerabilityID")]
    id: String,
    pkg_name: Option<String>,
    installed_version: Option<String>,
    fixed_version: Option<String>,
    severity: Option<String>,
    title: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct License {
    name: String,
    category: Option<String>,
    severity: Option<String>,
    pkg_name: Option<String>,
    file_path: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Misconfiguration {
    #[serde(rename = "ID")]
    id: Option<String>,
    title: Option<String>,
    message: Option<String>,
    severity: Option<String>,
    status: Option<String>,
    cause_metadata: Option<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Cause {
    start_line: Option<u32>,
    end_line: Option<u32>,
    code: Option<Code>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Code {
    #[serde(default)]
    lines: Many<CodeLine>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CodeLine {
    number: Option<u32>,
    content: Option<String>,
}

fn level(severity: &Option<String>) -> Level {
    match severity.as_deref().map(str::to_ascii_uppercase).as_deref() {
        Some("CRITICAL") => Level::Critical,
        Some("HIGH") => Level::Error,
        Some("MEDIUM") => Level::Warning,
        _ => Level::Note,
    }
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

impl Section {
    fn add_rows(self, base: &Base, rows: &mut Vec<RawRow>) {
        let at = |row: RawRow, first, last| row.at(self.target.clone(), base.clone(), first, last);
        for secret in self.secrets.0 {
            let row = RawRow::new(
                Subject::Secret(None),
                secret.rule,
                Level::Critical,
                secret.title.unwrap_or_default(),
            );
            rows.push(RawRow {
                quote: secret.matched.as_deref().and_then(Quote::starred),
                ..at(row, secret.start_line, secret.end_line)
            });
        }
        for found in self.vulnerabilities.0 {
            let name = found.pkg_name.unwrap_or_default();
            let installed = filled(found.installed_version);
            let fixed = filled(found.fixed_version);
            let message: Vec<String> = found
                .severity
                .iter()
                .map(|severity| format!("({})", severity.to_lowercase()))
                .chain(found.title)
                .collect();
            let subject = Subject::Pinned(Box::new(Package {
                name,
                installed,
                fixed,
            }));
            rows.push(at(
                RawRow::new(subject, found.id, level(&found.severity), message.join(" ")),
                None,
                None,
            ));
        }
        for license in self.licenses.0 {
            let package = filled(license.pkg_name);
            let category = filled(license.category).unwrap_or("unclassified".to_owned());
            let message = format!(
                "the licence of {} is {category}",
                package.as_deref().unwrap_or("this file")
            );
            let row = RawRow::new(
                Subject::License(package),
                license.name,
                level(&license.severity),
                message,
            );
            rows.push(row.at(license.file_path, base.clone(), None, None));
        }
        for found in self
            .misconfigurations
            .0
            .into_iter()
            .filter(|found| !matches!(found.status.as_deref(), Some("PASS" | "EXCEPTION")))
        {
            let message = filled(found.message).or(found.title).unwrap_or_default();
            let row = RawRow::new(
                Subject::Misconfiguration,
                found.id.unwrap_or_default(),
                level(&found.severity),
                message,
            );
            let cause = found.cause_metadata.unwrap_or_default();
            let line = cause
                .code
                .into_iter()
                .flat_map(|code| code.lines.0)
                .find(|line| line.number == cause.start_line);
            let quote = line.and_then(|line| Quote::starred(&line.content?));
            rows.push(RawRow {
                quote,
                ..at(row, cause.start_line, cause.end_line)
            });
        }
        for result in self.results.0 {
            result.add_rows(base, rows);
        }
    }
}

pub(super) fn read(file: &ReportFile) -> Result<Parsed, String> {
    let mut parsed = Parsed::default();
    for sections in file.values::<Many<Section>>()? {
        for section in sections?.0 {
            if section.schema_version.is_none()
                && section.artifact_name.is_none()
                && section.target.is_none()
                && section.results.0.is_empty()
            {
                return Err(
                    "it has none of trivy's keys `SchemaVersion`, `Results` and `Target`"
                        .to_owned(),
                );
            }
            parsed.made_at = section
                .created_at
                .as_deref()
                .and_then(|time| time.parse().ok())
                .or(parsed.made_at);
            let base = section
                .artifact_name
                .clone()
                .map_or(Base::Unknown, Base::Folder);
            section.add_rows(&base, &mut parsed.rows);
        }
    }
    Ok(parsed)
}
