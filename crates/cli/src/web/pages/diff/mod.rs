//! A change, file by file. Every file is named at once, and its lines come when they are wanted.

mod code;
mod rows;
mod syntax;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{ApprovalId, FileStatus, Finding, RepoPath, text};
use lanelog_scan::patch::FilePatch;
use maud::{Markup, html};
use rows::{Painter, Row, rows};
use tree::{Leaf, counts, tree};

use super::Visit;
use super::findings::Findings;
use super::parts::empty;
use crate::web::change::{AbsentFile, Change};

/// How many changed lines come with the page, and how many rows with each later request.
const LINES_AT_FIRST: usize = 150;
const ROWS_AT_A_TIME: usize = 500;
/// A change of more lines starts with its files folded.
const MOST_UNFOLDED: usize = 2000;
/// Of a file's findings that lie on none of its shown lines. The gate's own page has all.
const FINDINGS_ABOVE_FILE: usize = 10;
const FILES_NAMED: usize = 5;

pub struct Diff<'a> {
    visit: &'a Visit,
    change: &'a Change,
    shown: &'a Findings<'a>,
    /// The path of the session's page, and the `turn` in its query.
    page: String,
    turn: String,
    /// Where the files are, unless that is the person's own checkout.
    folder: Option<&'a str>,
    findings: BTreeMap<&'a RepoPath, Vec<&'a Finding>>,
    /// The approval with whose answer comments go to the agent.
    approval: Option<ApprovalId>,
}

fn changed_lines(file: &FilePatch) -> usize {
    file.added + file.removed
}

fn mode_in_words(mode: &str) -> &str {
    match mode {
        "100644" => "a plain file",
        "100755" => "executable",
        "120000" => "a symbolic link",
        "160000" => "a submodule",
        other => other,
    }
}

/// What has happened to the file besides its lines.
fn remarks(file: &FilePatch) -> Markup {
    let mode = match (file.old_mode.as_deref(), file.new_mode.as_deref()) {
        (Some(_), Some(mode)) => Some(format!("now {}", mode_in_words(mode))),
        (None, Some(mode)) if mode != "100644" => Some(mode_in_words(mode).to_owned()),
        _ => None,
    };
    html! {
        @match &file.renamed_from {
            Some(old) => span.badge.plain { "renamed from " (old) },
            None if file.status != FileStatus::Modified => span.badge.plain { (file.status) },
            None => {},
        }
        @if let Some(mode) = mode { span.badge.warn { (mode) } }
        @if file.is_binary { span.badge.warn { "binary" } }
        @if file.crlf_lines > 0 && file.lf_lines > 0 {
            span.badge.warn { "line ends differ" }
        } @else if file.crlf_lines > 0 {
            span.badge.plain { "CRLF" }
        }
        @if file.lines_with_unseen > 0 { span.badge.warn { "invisible characters" } }
        @if file.is_cut { span.badge.warn { "not whole" } }
    }
}

impl<'a> Diff<'a> {
    pub fn new(
        visit: &'a Visit,
        change: &'a Change,
        shown: &'a Findings,
        page: String,
        turn: String,
    ) -> Self {
        Self {
            visit,
            change,
            shown,
            page,
            turn,
            folder: None,
            findings: BTreeMap::new(),
            approval: None,
        }
    }

    pub fn with_findings(mut self, findings: &'a [Finding]) -> Self {
        for finding in findings {
            if let Some(path) = &finding.path {
                self.findings.entry(path).or_default().push(finding);
            }
        }
        self
    }

    pub fn in_folder(self, folder: Option<&'a str>) -> Self {
        Self { folder, ..self }
    }

    pub fn with_comments_for(self, approval: Option<ApprovalId>) -> Self {
        Self { approval, ..self }
    }

    fn findings_in(&self, path: &RepoPath) -> &[&Finding] {
        self.findings.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn link_to(&self, finding: &Finding) -> Option<Markup> {
        let is_its_file = |file: &FilePatch| Some(&file.path) == finding.path.as_ref();
        let place = self.change.files.iter().rposition(is_its_file)?;
        Some(html! {
            a href={ "#file-" (place) } data-finding=(finding.id) { "Show it in the diff" }
        })
    }

    /// What a reviewer could overlook in files that are folded, or cannot see at all.
    pub fn warnings(&self) -> Vec<String> {
        let files_that = |is_meant: fn(&FilePatch) -> bool| {
            let files = self.change.files.iter().filter(|file| is_meant(file));
            Vec::from_iter(files.map(|file| &file.path))
        };
        let mut incomplete = files_that(|file| file.is_cut);
        incomplete.extend(self.change.absent.iter().map(|file| &file.path));
        let kinds = [
            (
                "Control or invisible characters are added, and shown as escapes, in",
                files_that(|file| file.lines_with_unseen > 0),
            ),
            ("The diff below lacks some or all of", incomplete),
        ];
        let found = kinds.into_iter().filter(|(_, paths)| !paths.is_empty());
        found
            .map(|(what, paths)| format!("{what} {}.", text::sample(&paths, FILES_NAMED)))
            .collect()
    }

    fn address(&self, tail: &str, name: &str, value: &dyn std::fmt::Display) -> String {
        let path = format!("{}{tail}", self.page);
        self.visit.link_with(
            &path,
            &[
                ("turn", &self.turn),
                ("file", &""),
                ("from", &""),
                ("diff", &""),
                (name, value),
            ],
        )
    }

    /// The script puts those lines in its place, once it is in sight or is pressed.
    fn more(&self, place: usize, from: usize, label: &str) -> Markup {
        html! { button.more type="button" data-query={ "file=" (place) "&from=" (from) } { (label) } }
    }

    fn note(&self, finding: &Finding) -> Markup {
        html! { div.note id={ "at-" (finding.id) } tabindex="-1" { (self.shown.described(finding)) } }
    }

    fn way_to_the_rest(&self, path: &RepoPath) -> Markup {
        html! {
            @if self.visit.is_read_only() || self.visit.parameter("only").is_some() {
                "Open the file itself: "
                code { @if let Some(folder) = self.folder { (folder) "/" } (path) }
            } @else {
                a href=(self.address("", "only", &path.as_str())) { "Show this file alone" }
            }
        }
    }

    /// Some rows of a file, and the way to the next.
    pub fn lines(&self, place: usize, from: usize) -> Markup {
        let file = &self.change.files[place];
        let all = rows(self.change.hunks(file));
        let from = from.min(all.len());
        let end = all.len().min(from + ROWS_AT_A_TIME);
        let numbers = |rows: &[Row]| BTreeSet::from_iter(rows.iter().filter_map(Row::new_number));
        let in_file = numbers(&all);
        let in_these = numbers(&all[from..end]);
        let mut notes = BTreeMap::<u32, Markup>::new();
        let mut elsewhere = Vec::new();
        for finding in self.findings_in(&file.path) {
            match finding.line.filter(|line| in_file.contains(line)) {
                Some(line) if in_these.contains(&line) => {
                    notes.entry(line).or_default().0 += &self.note(finding).0
                }
                None if from == 0 => elsewhere.push(*finding),
                _ => {}
            }
        }
        let cut = html! {
            @if file.is_cut {
                p.warning {
                    "This is only the beginning of its change, and only that is counted. "
                    (self.way_to_the_rest(&file.path))
                }
            }
        };
        html! {
            @if from == 0 { (cut) }
            @for finding in elsewhere.iter().take(FINDINGS_ABOVE_FILE) { (self.note(finding)) }
            @if elsewhere.len() > FINDINGS_ABOVE_FILE {
                p.muted { "The gate's page lists " (elsewhere.len() - FINDINGS_ABOVE_FILE) " more on other lines." }
            }
            (Painter::new(file, &notes, self.approval.is_some()).paint(&all[from..end]))
            @if end < all.len() {
                (self.more(place, end, &format!("Show more: {} to go", text::count(all.len() - end, "row"))))
            } @else if file.is_cut {
                (cut)
            } @else if file.is_binary {
                p.muted { "Git takes this file for binary, so it has no lines to show." }
            } @else if all.is_empty() {
                p.muted { "No line has changed." }
            }
        }
    }

    fn file(&self, place: usize, is_open: bool, has_lines: bool) -> Markup {
        let file = &self.change.files[place];
        let findings = self.findings_in(&file.path).len();
        html! {
            details.file id={ "file-" (place) } open[is_open] data-path=(file.path.as_str()) {
                summary {
                    span.path { (file.path) }
                    (remarks(file))
                    @if findings > 0 { span.badge.warn { (text::count(findings, "finding")) } }
                    (counts(file.added, file.removed))
                }
                @if has_lines { (self.lines(place, 0)) } @else { (self.more(place, 0, "Show its lines")) }
            }
        }
    }

    fn files(&self) -> Markup {
        let files = &self.change.files;
        let is_small = files.iter().map(changed_lines).sum::<usize>() <= MOST_UNFOLDED;
        let lines_so_far = files.iter().scan(0, |sum, file| {
            *sum += changed_lines(file).max(1);
            Some(*sum)
        });
        let at_first = lines_so_far
            .take_while(|sum| *sum <= LINES_AT_FIRST)
            .count();
        html! {
            @for (place, file) in files.iter().enumerate() {
                @let has_lines = place < at_first;
                @let is_for_people = !file.path.is_lock_file() && (is_small || place == 0);
                @let has_findings = self.findings.contains_key(&file.path);
                (self.file(place, has_lines || is_for_people || has_findings, has_lines))
            }
        }
    }

    fn absent(&self, place: usize, file: &AbsentFile) -> Markup {
        html! {
            div.file.absent id={ "absent-" (place) } tabindex="-1" {
                span.path { (file.path) }
                @match &file.cause {
                    Some(cause) => p.warning { "It cannot be shown: " (cause) "." },
                    None => p.warning { "It changed, and is not in this diff. " (self.way_to_the_rest(&file.path)) },
                }
            }
        }
    }

    fn leaves(&self) -> Vec<Leaf<'_>> {
        let leaf = |path: &'a RepoPath, target, added, removed| Leaf {
            path: path.as_str(),
            findings: self.findings_in(path).len(),
            target,
            added,
            removed,
        };
        let shown = self.change.files.iter().enumerate();
        let shown = shown.map(|(place, file)| {
            leaf(
                &file.path,
                format!("file-{place}"),
                file.added,
                file.removed,
            )
        });
        let absent = self.change.absent.iter().enumerate();
        let absent = absent.map(|(place, file)| leaf(&file.path, format!("absent-{place}"), 0, 0));
        shown.chain(absent).collect()
    }

    pub fn whole(&self) -> Markup {
        let Change {
            id, files, absent, ..
        } = self.change;
        if files.is_empty() && absent.is_empty() {
            return empty("No file was changed.", "");
        }
        let total = |count: fn(&FilePatch) -> usize| files.iter().map(count).sum();
        let findings = Vec::from_iter(
            self.findings
                .values()
                .flatten()
                .map(|finding| (finding.id, finding.line)),
        );
        // While this stays the same, a live update leaves the diff as the person has arranged it.
        let key = lanelog_events::Digest::of_value(&(id, self.approval, findings));
        html! {
            div #diff data-key=(key) data-lines=(self.address("/lines", "diff", id)) data-approval=[self.approval] {
                div.line.tools {
                    span.strong { (text::count(files.len() + absent.len(), "file")) }
                    (counts(total(|file| file.added), total(|file| file.removed)))
                    @if self.approval.is_some() { span.muted.small { "Press a line's number to comment on it." } }
                    span.end {}
                    button.small #split type="button" aria-pressed="false" { "Side by side" }
                    button.small #unfold type="button" { "Unfold all" }
                    button.small #fold type="button" { "Fold all" }
                    a.small href=(self.address("/patch", "diff", &"")) { "As plain text" }
                }
                div.review {
                    nav.tree aria-label="Changed files" { (tree(self.leaves())) }
                    div.files {
                        (self.files())
                        @for (place, file) in absent.iter().enumerate() { (self.absent(place, file)) }
                    }
                }
            }
        }
    }
}
