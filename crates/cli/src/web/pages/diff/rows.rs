//! The rows of one file's diff. The same markup serves both layouts; the style sheet arranges it.

use std::collections::BTreeMap;

use lanelog_scan::patch::{self, Entry, FilePatch, Line, LineEnd};
use maud::{Markup, html};

use super::code::{code, differences};
use super::syntax::Highlighter;

/// A row as it is with the two sides next to each other.
pub enum Row<'a> {
    Heading(&'a str),
    Same {
        old_number: u32,
        line: Line<'a>,
    },
    Changed {
        removed: Option<Line<'a>>,
        added: Option<Line<'a>>,
    },
}

impl Row<'_> {
    /// Its line's number in the file as it is after the change.
    pub fn new_number(&self) -> Option<u32> {
        match self {
            Self::Same { line, .. }
            | Self::Changed {
                added: Some(line), ..
            } => Some(line.number),
            Self::Heading(_) | Self::Changed { .. } => None,
        }
    }

    fn is_changed(&self) -> bool {
        matches!(self, Self::Changed { .. })
    }
}

/// Each added line stands beside the first removed line before it that has no partner yet.
pub fn rows(hunks: &str) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let mut unpaired = 0;
    for entry in patch::entries(hunks) {
        match (entry, rows.get_mut(unpaired)) {
            (Entry::Removed(line), _) => {
                rows.push(Row::Changed {
                    removed: Some(line),
                    added: None,
                });
                continue;
            }
            (Entry::Added(line), Some(Row::Changed { added, .. })) => {
                *added = Some(line);
                unpaired += 1;
                continue;
            }
            (Entry::Added(line), _) => rows.push(Row::Changed {
                removed: None,
                added: Some(line),
            }),
            (Entry::Same { old_number, line }, _) => rows.push(Row::Same { old_number, line }),
            (Entry::Heading(words), _) => rows.push(Row::Heading(words)),
        }
        unpaired = rows.len();
    }
    rows
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Old,
    New,
}

pub struct Painter<'a> {
    file: &'a FilePatch,
    /// What stands under a line, by its new number.
    notes: &'a BTreeMap<u32, Markup>,
    takes_comments: bool,
    /// One line's button is a stop for the Tab key. The arrow keys lead to the others.
    has_tab_stop: bool,
    highlighter: Highlighter,
}

impl<'a> Painter<'a> {
    pub fn new(
        file: &'a FilePatch,
        notes: &'a BTreeMap<u32, Markup>,
        takes_comments: bool,
    ) -> Self {
        Self {
            file,
            notes,
            takes_comments,
            has_tab_stop: false,
            highlighter: Highlighter::for_file(&file.path),
        }
    }

    pub fn paint(&mut self, rows: &[Row]) -> Markup {
        html! {
            @for run in rows.chunk_by(|row, next| row.is_changed() && next.is_changed()) {
                @match &run[0] {
                    Row::Heading(words) => (self.heading(words)),
                    Row::Same { old_number, line } => (self.same(*old_number, line)),
                    Row::Changed { .. } => (self.block(run)),
                }
            }
        }
    }

    fn heading(&mut self, words: &str) -> Markup {
        let is_at_top = ["@@ -0,", "@@ -1,", "@@ -1 "]
            .iter()
            .any(|top| words.starts_with(top));
        self.highlighter.begin_hunk(is_at_top);
        html! { div.hunk { (lanelog_events::text::visible(words.trim_end())) } }
    }

    fn number(&mut self, side: Side, number: u32) -> Markup {
        let (class, noun) = match side {
            Side::Old => ("old", "removed line"),
            Side::New => ("new", "line"),
        };
        if !self.takes_comments {
            return html! { span class=(class) { (number) } };
        }
        let order = if std::mem::replace(&mut self.has_tab_stop, true) {
            -1
        } else {
            0
        };
        html! {
            button class=(class) type="button" tabindex=(order) data-line=(number)
                aria-label={ "Comment on " (noun) " " (number) } { (number) }
        }
    }

    fn end(&self, line: &Line) -> Markup {
        let is_mixed = self.file.crlf_lines > 0 && self.file.lf_lines > 0;
        html! {
            @match line.end {
                LineEnd::Missing => span.ending { "no newline at the end" },
                LineEnd::CrLf if is_mixed => span.ending { "CRLF" },
                LineEnd::Lf if is_mixed => span.ending { "LF" },
                LineEnd::CrLf | LineEnd::Lf => {},
            }
        }
    }

    fn note(&self, line: &Line) -> Markup {
        self.notes.get(&line.number).cloned().unwrap_or_default()
    }

    fn same(&mut self, old_number: u32, line: &Line) -> Markup {
        let text = code(line.text, &mut self.highlighter, &[]);
        html! {
            div.row.same {
                span.old { (old_number) }
                div.code.twin aria-hidden="true" { " " (text) }
                (self.number(Side::New, line.number))
                div.code { " " (text) }
                (self.note(line))
            }
        }
    }

    fn block(&mut self, rows: &[Row]) -> Markup {
        let pairs = Vec::from_iter(rows.iter().filter_map(|row| match row {
            Row::Changed { removed, added } => Some((removed, added)),
            _ => None,
        }));
        let differing = Vec::from_iter(pairs.iter().map(|pair| match pair {
            (Some(removed), Some(added)) => differences(removed.text, added.text),
            _ => Default::default(),
        }));
        let mut old_highlighter = self.highlighter.clone();
        html! {
            div.block {
                @for ((removed, _), [places, _]) in pairs.iter().zip(&differing) {
                    @if let Some(line) = removed {
                        div.row.del {
                            (self.number(Side::Old, line.number))
                            div.code { "-" (code(line.text, &mut old_highlighter, places)) (self.end(line)) }
                        }
                    }
                }
                @for ((_, added), [_, places]) in pairs.iter().zip(&differing) {
                    @if let Some(line) = added {
                        div.row.add {
                            (self.number(Side::New, line.number))
                            div.code { "+" (code(line.text, &mut self.highlighter, places)) (self.end(line)) }
                            (self.note(line))
                        }
                    }
                }
            }
        }
    }
}
