//! Scanners' reports. Each reader streams its format into [`RawRow`]s, which are then tied to the
//! files that they cite.

mod anchor;
mod ast_grep;
mod detect;
mod gitleaks;
mod govulncheck;
mod locate;
mod quote;
mod sarif;
mod trivy;

use std::fs::File;
use std::io::{BufReader, Read, Seek};

pub use anchor::{Age, Anchoring};
use lanelog_events::{Format, Level, Lines, Subject, Timestamp};
pub use locate::{Locator, inside};
use quote::Quote;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny, SeqAccess, Visitor};

pub const LARGEST_REPORT: u64 = 512 << 20;

/// A row as its report gives it. It holds source text, so it lives only in memory.
pub struct RawRow {
    pub subject: Subject,
    pub rule: String,
    pub level: Level,
    pub message: String,
    pub cited: Option<Cited>,
    pub lines: Option<Lines>,
    pub quote: Option<Quote>,
    /// A secret's value, when the report gives it in clear.
    pub value: Option<String>,
    /// The commit whose version of the file is cited.
    pub commit: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cited {
    /// As the report spells it.
    pub spelled: String,
    pub base: Base,
}

/// What a relative path is relative to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Unknown,
    Folder(String),
    GoModule(String),
}

impl RawRow {
    fn new(subject: Subject, rule: String, level: Level, message: String) -> Self {
        Self {
            subject,
            rule,
            level,
            message,
            cited: None,
            lines: None,
            quote: None,
            value: None,
            commit: None,
        }
    }

    fn at(self, path: Option<String>, base: Base, first: Option<u32>, last: Option<u32>) -> Self {
        let cited = path
            .filter(|path| !path.is_empty())
            .map(|spelled| Cited { spelled, base });
        let lines = first
            .filter(|first| *first > 0)
            .map(|first| Lines::new(first, last.unwrap_or(first)));
        Self {
            cited,
            lines,
            ..self
        }
    }
}

#[derive(Default)]
pub struct Parsed {
    /// The tool's name, where the format does not imply it.
    pub tool: Option<String>,
    pub rows: Vec<RawRow>,
    pub made_at: Option<Timestamp>,
    /// The report says that its own scan failed.
    pub failure: Option<String>,
}

pub enum Detected {
    Format(Format),
    /// `[]` or `null`, which gitleaks and ast-grep both write.
    EmptyList,
    /// No bytes but white space, which is a report only as ast-grep's stream.
    Blank,
}

/// A report on disk, which can be read more than once.
pub struct ReportFile(File);

impl ReportFile {
    pub fn new(file: File) -> Result<Self, String> {
        let size = file.metadata().map_err(|error| error.to_string())?.len();
        if size > LARGEST_REPORT {
            return Err("it is larger than the limit of 512 MiB".to_owned());
        }
        Ok(Self(file))
    }

    fn text(&self) -> Result<impl Read, String> {
        (&self.0).rewind().map_err(|error| error.to_string())?;
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        Ok(BufReader::new(
            decoder
                .encoding(Some(encoding_rs::UTF_8))
                .bom_override(true)
                .strip_bom(true)
                .build(&self.0),
        ))
    }

    /// Each top-level JSON value in turn. Several may follow one another.
    fn values<T: DeserializeOwned>(
        &self,
    ) -> Result<impl Iterator<Item = Result<T, String>>, String> {
        Ok(serde_json::Deserializer::from_reader(self.text()?)
            .into_iter()
            .map(|value| value.map_err(fault)))
    }

    pub fn read(&self, format: Format) -> Result<Parsed, String> {
        if format != Format::AstGrep && self.is_blank()? {
            return Err("it is empty".to_owned());
        }
        match format {
            Format::Gitleaks => gitleaks::read(self),
            Format::Trivy => trivy::read(self),
            Format::Govulncheck => govulncheck::read(self),
            Format::AstGrep => ast_grep::read(self),
            Format::Sarif => sarif::read(self),
        }
    }
}

/// The place of a fault, without the offending text: that could be a secret.
fn fault(error: serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message
        .rsplit_once(" at line ")
        .map_or(message.as_str(), |(cause, _)| cause);
    let cause = match cause.rsplit_once(", expected ") {
        Some((_, expected)) if error.is_data() => format!("expected {expected}"),
        _ if error.is_eof() => "it ends too early, as if it were cut off".to_owned(),
        _ => cause.to_owned(),
    };
    format!("line {}, column {}: {cause}", error.line(), error.column())
}

/// A list that may also be `null`, or at the top of a stream a single item.
struct Many<T>(Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(std::marker::PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("an array")
            }

            fn visit_unit<E>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(items))
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(self, item: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(
                    serde::de::value::MapAccessDeserializer::new(item),
                )?])
            }
        }
        deserializer
            .deserialize_any(Items(std::marker::PhantomData))
            .map(Self)
    }
}

/// Keeps only the first item of a list.
fn first<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Box<T>>, D::Error> {
    Ok(Many::<T>::deserialize(deserializer)?
        .0
        .into_iter()
        .next()
        .map(Box::new))
}

/// Reads lists whose items each turn into a row at once, so that little else is ever held.
fn rows<T: DeserializeOwned + Into<RawRow>>(file: &ReportFile) -> Result<Parsed, String> {
    struct Converted<T>(RawRow, std::marker::PhantomData<T>);
    impl<'de, T: Deserialize<'de> + Into<RawRow>> Deserialize<'de> for Converted<T> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            T::deserialize(deserializer).map(|item| Self(item.into(), std::marker::PhantomData))
        }
    }
    let mut parsed = Parsed::default();
    for items in file.values::<Many<Converted<T>>>()? {
        let rows = items?.0.into_iter().map(|converted| converted.0);
        if parsed.rows.is_empty() {
            parsed.rows = rows.collect()
        } else {
            parsed.rows.extend(rows)
        }
    }
    Ok(parsed)
}

type Present = Option<IgnoredAny>;
