//! Who wrote each line of a file. It goes by content, so it needs no commit and no snapshot.

mod authorship;
mod pedigree;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub(crate) use authorship::authorship;
pub use authorship::{AuthoredLines, Authorship};
use lanelog_engine::internal::origin_after;
use lanelog_events::{Origin, Print, RepoPath, Seq, TurnId};
use lanelog_projections::Views;
use lanelog_projections::internal::{Queries, StretchRow, TurnRow};
use lanelog_scan::lines::unmarked;
use lanelog_system::files::OnDisk;
use lanelog_system::git::Objects;
use pedigree::{Line, Pedigree, Step};

use super::EdgeHandle;
use super::outline::{Outline, has_word};
use super::versions::Present;
use crate::gate::learn_secrets;
use crate::recorder::Recorder;
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

/// Lines that are gone from another file have come from there if this file has so many of them.
const FEWEST_MOVED_LINES: usize = 3;

pub struct Blame {
    pub lines: Vec<BlamedLine>,
    pub turns: BTreeMap<TurnId, TurnRow>,
    content: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct BlamedLine {
    pub origin: Origin,
    /// Only for an agent's.
    pub turn: Option<TurnId>,
}

impl Blame {
    pub(crate) fn redacted_text(&self, workspace: &Workspace, path: &RepoPath) -> String {
        learn_secrets(workspace, path, &self.content);
        workspace
            .redactor
            .redact(&String::from_utf8_lossy(&unmarked(&self.content)))
    }
}

pub(crate) fn blame(
    workspace: &Workspace,
    recorder: &mut Recorder,
    path: &RepoPath,
) -> Result<Blame> {
    trace(workspace, recorder, path, read(workspace, path)?)
}

/// Of any text that has stood at a path.
pub(crate) fn trace(
    workspace: &Workspace,
    recorder: &mut Recorder,
    path: &RepoPath,
    content: Vec<u8>,
) -> Result<Blame> {
    let outline = Outline::of(&content).ok_or_else(|| {
        Error::new(
            ErrorCode::Usage,
            format!("{path} is binary or larger than 2 MiB, so its lines are not traced"),
        )
        .hint(format!(
            "`lanelog log --path {path}` lists the events that name it"
        ))
    })?;
    let mut tracer = Tracer::new(workspace, path, &outline);
    tracer.load(path)?;
    let is_on_record = tracer
        .steps
        .iter()
        .any(|step| step.lineage.path == *path && step.lineage.after == tracer.text);
    let is_present = || {
        let present = Present::read(workspace.root(), path).found;
        present
            .bytes()
            .and_then(Outline::of)
            .is_some_and(|present| present.has_same_lines(&outline))
    };
    if !is_on_record && is_present() {
        tracer.add_edits_since_last_edge(recorder)?;
    }
    let mut lines = tracer.trace();
    if tracer.find_former_paths(&lines)? {
        lines = tracer.trace();
    }
    let blamed = |line: &Line| {
        let stretch = line.writer.map(|id| &tracer.steps[id].stretch);
        let origin = stretch.map_or(Origin::Unknown, |stretch| stretch.origin);
        let turn = stretch
            .and_then(|stretch| stretch.turn)
            .filter(|_| origin == Origin::Agent);
        BlamedLine { origin, turn }
    };
    let lines = Vec::from_iter(lines.iter().map(blamed));
    let wanted = BTreeSet::from_iter(lines.iter().filter_map(|line| line.turn));
    let rows = tracer.queries.turns(&Vec::from_iter(wanted))?.into_iter();
    let turns = rows.map(|row| {
        (
            TurnId {
                session: row.session,
                number: row.turn,
            },
            row,
        )
    });
    Ok(Blame {
        lines,
        turns: turns.collect(),
        content,
    })
}

fn read(workspace: &Workspace, path: &RepoPath) -> Result<Vec<u8>> {
    let (code, problem) = match Present::read(workspace.root(), path).found {
        OnDisk::File { bytes, .. } => return Ok(bytes),
        OnDisk::Missing => (
            ErrorCode::NotFound,
            format!("there is no such path: {path}"),
        ),
        OnDisk::Symlink(_) => (ErrorCode::Usage, format!("{path} is a symbolic link")),
        OnDisk::Folder => (ErrorCode::Usage, format!("{path} is a folder")),
        OnDisk::Unreadable(cause) => (ErrorCode::Io, format!("{path} cannot be read: {cause}")),
    };
    Err(Error::new(code, problem).hint("name a file of this worktree, as FILE or FILE:LINE"))
}

/// Gathers the steps that one file may descend from.
struct Tracer<'a> {
    workspace: &'a Workspace,
    queries: Queries<'a>,
    path: &'a RepoPath,
    text: Print,
    prints: Vec<Print>,
    trivial: HashSet<Print>,
    /// Oldest first.
    steps: Vec<Step>,
    loaded: BTreeSet<RepoPath>,
    /// For each path that no rename leads to, the lines that may have moved here from there.
    moved: BTreeMap<RepoPath, HashSet<Print>>,
}

impl<'a> Tracer<'a> {
    fn new(workspace: &'a Workspace, path: &'a RepoPath, outline: &Outline) -> Self {
        let key = &workspace.key;
        let prints = Vec::from_iter(outline.lines().map(|line| Print::of(key, line)));
        let trivial = outline
            .lines()
            .zip(&prints)
            .filter(|(line, _)| !has_word(line));
        Self {
            workspace,
            queries: Views::of_store(&workspace.store).internal_queries(),
            path,
            text: outline.print(key),
            trivial: trivial.map(|(_, print)| *print).collect(),
            prints,
            steps: Vec::new(),
            loaded: BTreeSet::new(),
            moved: BTreeMap::new(),
        }
    }

    /// With those of the names that it had before.
    fn load(&mut self, path: &RepoPath) -> Result<()> {
        let mut wanted = vec![path.clone()];
        while let Some(path) = wanted.pop() {
            if self.loaded.insert(path.clone()) {
                for (stretch, lineage) in self.queries.lineages(&path)? {
                    wanted.extend(lineage.renamed_from.clone());
                    self.steps.push(Step { stretch, lineage });
                }
            }
        }
        self.steps.sort_by_key(|step| step.stretch.seq);
        Ok(())
    }

    fn add_edits_since_last_edge(&mut self, recorder: &mut Recorder) -> Result<()> {
        let settings = self.workspace.settings_or_problem();
        let edges = EdgeHandle::new(self.workspace, &settings, recorder)?;
        let Some(last) = edges.last() else {
            return Ok(());
        };
        let stretch = StretchRow {
            seq: Seq::END,
            turn: None,
            origin: origin_after(last),
            head: last.snapshot.head.clone(),
            has_commits: false,
            is_taken_back: false,
        };
        let lineages = edges.lineages_since(self.path).into_iter().flatten();
        for lineage in lineages.filter(|lineage| lineage.path == *self.path) {
            if let Some(earlier) = &lineage.renamed_from {
                self.load(earlier)?;
            }
            self.steps.push(Step {
                stretch: stretch.clone(),
                lineage,
            });
        }
        Ok(())
    }

    fn trace(&self) -> Vec<Line> {
        let may_have_come_from = |step: &Step, line: Print| {
            self.moved
                .get(&step.lineage.path)
                .is_none_or(|moved| moved.contains(&line))
        };
        Pedigree::new(&self.steps, &self.trivial).trace(
            (self.path, self.text),
            &self.prints,
            &may_have_come_from,
        )
    }

    /// Looks for the lines that nothing explains under other names. Returns whether it found any.
    fn find_former_paths(&mut self, lines: &[Line]) -> Result<bool> {
        let unexplained = lines
            .iter()
            .filter(|line| line.writer.is_none())
            .filter_map(|line| line.print);
        let unexplained =
            HashSet::<Print>::from_iter(unexplained.filter(|print| !self.trivial.contains(print)));
        let mut objects = Objects::new(&self.workspace.repo);
        for other in self
            .queries
            .paths_with_lines(&Vec::from_iter(unexplained.iter().copied()))?
        {
            if self.loaded.contains(&other) {
                continue;
            }
            let mut moved = HashSet::new();
            let mut first_head = None;
            for (stretch, lineage) in self.queries.lineages(&other)? {
                let step = Step { stretch, lineage };
                moved.extend(step.written().filter(|print| unexplained.contains(print)));
                first_head = first_head.or(step.stretch.head.filter(|_| !moved.is_empty()));
            }
            let present = Present::read(self.workspace.root(), &other).found;
            for line in present
                .bytes()
                .and_then(Outline::of)
                .iter()
                .flat_map(Outline::content)
            {
                moved.remove(&Print::of(&self.workspace.key, line));
            }
            if moved.is_empty() || moved.len() < FEWEST_MOVED_LINES.min(unexplained.len()) {
                continue;
            }
            // The other file may have begun as a copy of this one.
            let name = first_head
                .map(|head| [head.as_str().as_bytes(), b":", &self.path.to_bytes()].concat());
            let then = name.map(|name| objects.bytes(&name)).transpose()?.flatten();
            for line in then
                .as_deref()
                .and_then(Outline::of)
                .iter()
                .flat_map(Outline::content)
            {
                moved.remove(&Print::of(&self.workspace.key, line));
            }
            self.load(&other)?;
            self.moved.insert(other, moved);
        }
        Ok(!self.moved.is_empty())
    }
}
