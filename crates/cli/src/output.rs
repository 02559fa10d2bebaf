//! Where results go. All text passes through here, and is made safe for a terminal on the way.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use lanelog_events::{Timestamp, Verdict, text};
use lanelog_host::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Jsonl,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Passed,
    /// Blocked, refused, different or damaged.
    No,
    Error,
    Unverified,
    Interrupted,
    /// The code that a run's envelope names.
    Run(u8),
}

impl Exit {
    pub fn unless(is_no: bool) -> Self {
        if is_no { Self::No } else { Self::Passed }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Passed => 0,
            Exit::No => 1,
            Exit::Error => 4,
            Exit::Unverified => 5,
            Exit::Interrupted => 130,
            Exit::Run(code) => code,
        })
    }
}

/// How a state's word is to look, in any client.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Busy,
    Plain,
}

impl Tone {
    pub fn of(word: &str) -> Self {
        match word {
            "pass" | "passed" | "passed_after_block" | "completed" | "success" | "merged"
            | "ok" | "sandbox_reproduced" | "confirmed" | "agreed" => Self::Good,
            "blocked" | "blocker" | "failed" | "refused" | "rejected" | "gave_up" | "error"
            | "commit_failed" | "contradicted" | "disagreed" => Self::Bad,
            "unverified" | "unrunnable" | "quarantined" | "partial" | "partly_merged"
            | "proposed" | "question" | "approved_anyway" | "interrupted" | "not_checked"
            | "unchecked" => Self::Warn,
            _ if word.contains("waiting") || word.starts_with("stale") => Self::Warn,
            "running" | "under_way" | "working" | "verifying" => Self::Busy,
            _ => Self::Plain,
        }
    }
}

/// A piece of a line.
pub struct Span(Style, String);

fn span(style: Style, words: impl Display) -> Span {
    Span(style, text::plain(&words.to_string()))
}

pub fn plain(words: impl Display) -> Span {
    span(Style::new(), words)
}

pub fn bold(words: impl Display) -> Span {
    span(Style::new().bold(), words)
}

pub fn dim(words: impl Display) -> Span {
    span(Style::new().dimmed(), words)
}

/// In the colour of a verdict.
pub fn toned(verdict: Verdict, words: impl Display) -> Span {
    let colour = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Unverified => AnsiColor::Yellow,
        Verdict::Blocked => AnsiColor::Red,
    };
    span(colour.on_default().bold(), words)
}

pub fn local_time(time: Timestamp) -> String {
    time.instant()
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

pub fn local_day(time: Timestamp) -> String {
    format!("{:.10}", local_time(time))
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename = "error")]
pub struct ErrorDocument<'a> {
    #[serde(flatten)]
    pub error: &'a Error,
}

/// A cell wider than this does not widen its column.
const WIDEST_COLUMN: usize = 60;

pub struct Output {
    pub format: Format,
    writer: BufWriter<Box<dyn Write + Send>>,
    is_coloured: bool,
    failure: Option<io::Error>,
}

impl Output {
    pub fn new(format: Format) -> Self {
        Self::on(io::stdout(), format)
    }

    /// For diagnostics, and for the git hook.
    pub fn stderr() -> Self {
        Self::on(io::stderr(), Format::Text)
    }

    fn on(stream: impl anstream::stream::RawStream + Send + 'static, format: Format) -> Self {
        let is_coloured = stream.is_terminal()
            && anstream::AutoStream::choice(&stream) != anstream::ColorChoice::Never;
        Self {
            format,
            writer: BufWriter::with_capacity(64 << 10, Box::new(stream)),
            is_coloured,
            failure: None,
        }
    }

    /// The same format and colours, on another stream.
    pub fn redirected(&self, stream: impl Write + Send + 'static) -> Self {
        Self {
            format: self.format,
            writer: BufWriter::new(Box::new(stream)),
            is_coloured: self.is_coloured,
            failure: None,
        }
    }

    fn write(
        &mut self,
        write: impl FnOnce(&mut BufWriter<Box<dyn Write + Send>>) -> io::Result<()>,
    ) {
        if self.failure.is_none() {
            self.failure = write(&mut self.writer).err();
        }
    }

    /// Whether the reader has gone, so that there is no point in going on.
    pub fn is_closed(&self) -> bool {
        self.failure.is_some()
    }

    /// Returns whether all that was written has been handed over.
    pub fn flush(&mut self) -> bool {
        self.write(Write::flush);
        !self.is_closed()
    }

    pub fn line(&mut self, spans: impl IntoIterator<Item = Span>) {
        let shown = |Span(style, words)| {
            if self.is_coloured {
                format!("{style}{words}{style:#}")
            } else {
                words
            }
        };
        let line: String = spans.into_iter().map(shown).collect();
        self.write(|writer| writeln!(writer, "{}", line.trim_end()));
    }

    pub fn text(&mut self, words: impl Display) {
        self.line([plain(words)]);
    }

    /// For lanelog's own text, such as a script.
    pub fn verbatim(&mut self, bytes: &[u8]) {
        self.write(|writer| writer.write_all(bytes));
    }

    pub fn blank(&mut self) {
        self.text("");
    }

    /// Rows in aligned columns.
    pub fn table(&mut self, indent: &str, rows: Vec<Vec<Span>>) {
        for row in align(indent, rows) {
            self.line(row);
        }
    }

    /// One JSON value: a line under `jsonl`, and otherwise laid out.
    pub fn json(&mut self, value: &impl Serialize) {
        let is_line = self.format == Format::Jsonl;
        self.write(|writer| {
            if is_line {
                serde_json::to_writer(&mut *writer, value)?;
            } else {
                serde_json::to_writer_pretty(&mut *writer, value)?;
            }
            writeln!(writer)
        });
    }

    /// One item of a JSON array that is written as it comes. [`Output::end_array`] closes it.
    pub fn item(&mut self, index: usize, value: &impl Serialize) {
        self.write(|writer| {
            writer.write_all(if index == 0 { b"[\n" } else { b",\n" })?;
            Ok(serde_json::to_writer(writer, value)?)
        });
    }

    pub fn end_array(&mut self, length: usize) {
        self.text(if length == 0 { "[]" } else { "\n]" });
    }

    /// A result: its document for a program, or what `render` makes of it for a person.
    pub fn result<T: Serialize>(&mut self, document: &T, render: impl FnOnce(&mut Self, &T)) {
        if self.format == Format::Text {
            render(self, document)
        } else {
            self.json(document)
        }
    }

    /// A list: one array, one row a line, or what `render` makes of it.
    pub fn rows(&mut self, rows: &[impl Serialize], render: impl FnOnce(&mut Self)) {
        match self.format {
            Format::Json => self.json(&rows),
            Format::Jsonl => {
                for row in rows {
                    self.json(row);
                }
            }
            Format::Text => render(self),
        }
    }

    /// The result of a command that appends events. Under `jsonl` those have been printed in its
    /// place.
    pub fn outcome<T: Serialize>(&mut self, document: &T, render: impl FnOnce(&mut Self, &T)) {
        if self.format != Format::Jsonl {
            self.result(document, render);
        }
    }

    pub fn error(&mut self, error: &Error) {
        self.line([toned(Verdict::Blocked, "lanelog: "), plain(&error.message)]);
        if let Some(hint) = &error.hint {
            self.line([dim("  hint: "), plain(hint)]);
        }
    }

    /// A closed pipe ends quietly, and leaves the exit code as it is.
    pub fn finish(mut self, outcome: Result<Exit>) -> ExitCode {
        self.flush();
        let unwritten = self
            .failure
            .as_ref()
            .filter(|failure| failure.kind() != io::ErrorKind::BrokenPipe);
        let error = match (outcome, unwritten) {
            (Ok(exit), None) => return exit.into(),
            (Ok(_), Some(failure)) => {
                Error::new(ErrorCode::Io, format!("cannot write the result: {failure}"))
            }
            (Err(error), _) => error,
        };
        let mut out = if self.format == Format::Text || self.is_closed() {
            Self::stderr()
        } else {
            self
        };
        out.result(&ErrorDocument { error: &error }, |out, _| out.error(&error));
        out.flush();
        let exit = if error.code == ErrorCode::Interrupted {
            Exit::Interrupted
        } else {
            Exit::Error
        };
        exit.into()
    }
}

/// Pads each cell to its column's width. A column that is empty in every row takes no room.
pub fn align(indent: &str, rows: Vec<Vec<Span>>) -> Vec<Vec<Span>> {
    let mut widths: Vec<usize> = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, Span(_, words)) in widths.iter_mut().zip(row) {
            *width = (*width).max(words.chars().count().min(WIDEST_COLUMN));
        }
    }
    let cell = |(span, width): (Span, &usize)| {
        let padding = plain(" ".repeat(width.saturating_sub(span.1.chars().count()) + 2));
        [span, padding]
    };
    let line = |row: Vec<Span>| {
        [plain(indent)]
            .into_iter()
            .chain(
                row.into_iter()
                    .zip(&widths)
                    .filter(|(_, width)| **width > 0)
                    .flat_map(cell),
            )
            .collect()
    };
    rows.into_iter().map(line).collect()
}

pub fn warn(warnings: &[String]) {
    let mut err = Output::stderr();
    for warning in warnings {
        err.line([toned(Verdict::Unverified, "warning: "), plain(warning)]);
    }
    err.flush();
}
