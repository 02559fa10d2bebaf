//! `lanelog.toml`: its keys, their defaults, and errors that name the line.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_engine::PathMatcher;
use lanelog_events::{
    CallSite, CheckName, CheckSpec, Digest, Disposition, Exemptions, FILES_PLACEHOLDER,
    FOLDERS_PLACEHOLDER, FindingId, Format, Ignore, Key, Kind, Level, Millis, RELEASE, RepoPath,
    ScannerSpec, Settings, SharedMark, SourceName, SourceScope, TESTS_PLACEHOLDER,
    WorktreeSettings, text,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::candidate::{CleanRunSection, ReaderSection};
use super::presets;
use super::run::{AgentEntry, NotifySection, RunSettings, SandboxSection, SessionSection};
use super::toml_parts::{line_of_entry, split};

const SHORTEST_MESSAGE: u32 = 100;
const MOST_RETRIES: u32 = 10;

/// The contents of `lanelog.toml`. All of it is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    /// The oldest lanelog that understands this file.
    min_version: Option<String>,
    checks: Vec<CheckEntry>,
    scanners: Vec<ScannerEntry>,
    ignore: Vec<IgnoreEntry>,
    /// Written by `lanelog mark --share`.
    marks: Vec<MarkEntry>,
    gate: GateSection,
    cross_check: CrossCheckSection,
    record: RecordSection,
    agents: BTreeMap<String, AgentEntry>,
    session: SessionSection,
    sandbox: SandboxSection,
    worktree: WorktreeSettings,
    notify: NotifySection,
    pub(super) reader: Option<ReaderSection>,
    pub(super) clean_run: Option<CleanRunSection>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CheckEntry {
    name: String,
    /// A program and its arguments.
    /// `{files}` stands for the changed files, `{report}` for a JUnit report to write.
    command: Vec<String>,
    /// It runs only when the change touches one of these.
    #[serde(default)]
    paths: Vec<String>,
    /// The default leaves out `pre_commit`.
    at: Option<Vec<CallSite>>,
    /// Such as `30s` or `20m`.
    #[serde(default, deserialize_with = "super::length_of_time")]
    timeout: Option<String>,
    /// Relative to the repository's root.
    cwd: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Variables to let through that are removed otherwise, such as `DATABASE_URL`.
    #[serde(default)]
    pass_env: Vec<String>,
    #[serde(default)]
    retries: u32,
    /// Whether a pass on the same files may be reused.
    /// With `pass_env`, the default is that it may not.
    cache: Option<bool>,
    /// It runs in one worktree at a time.
    #[serde(default)]
    exclusive: bool,
    /// At the end of a turn, it runs only if its time fits `gate.turn_budget`.
    #[serde(default)]
    budgeted: bool,
    /// What runs where it does not fit. `{files}` stands for the changed files, `{tests}` for the
    /// test files among them or named after them, and `{folders}` for their folders.
    related: Option<Vec<String>>,
    /// The files that say what passing means, in place of the defaults for its language.
    judges: Option<Vec<String>>,
    /// Whether a change to its judges is also judged by the base's.
    /// With `pass_env` or `exclusive`, that needs to be asked for.
    cross_check: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ScannerEntry {
    /// A preset needs only its name: gitleaks, trivy, govulncheck, ast-grep or ruff.
    name: String,
    /// `{files}` stands for the changed files, `{dir}` for a folder of copies of them, `{report}`
    /// for the report to write.
    command: Option<Vec<String>>,
    /// More arguments for the command.
    #[serde(default)]
    args: Vec<String>,
    /// Told from the report when absent.
    format: Option<Format>,
    paths: Option<Vec<String>>,
    /// The lowest level that blocks.
    blocks: Option<Blocks>,
    scope: Option<SourceScope>,
    /// Whether the verdict is `unverified` when it fails.
    required: Option<bool>,
    #[serde(default, deserialize_with = "super::length_of_time")]
    timeout: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Blocks {
    Never,
    Note,
    Warning,
    Error,
    Critical,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IgnoreEntry {
    #[serde(default)]
    paths: Vec<String>,
    /// Limits it to these rules.
    #[serde(default)]
    rules: Vec<String>,
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MarkEntry {
    id: FindingId,
    disposition: Disposition,
    kind: Kind,
    rule: String,
    path: Option<String>,
    /// Digests of the lines that it is tied to.
    #[serde(default)]
    lines: Vec<Digest>,
    reason: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GateSection {
    /// The cap on what an agent is told.
    message_max_chars: Option<u32>,
    /// How many of the files that reports cite are looked at in one turn.
    path_budget: Option<u32>,
    /// How long a budgeted check may take at the end of a turn, such as `60s`.
    #[serde(default, deserialize_with = "super::length_of_time")]
    turn_budget: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RecordSection {
    /// Whether prompts and the agent's last words are kept.
    prompts: Option<bool>,
    /// Whether copies of uncommitted files are kept at the edges of turns, for diffs and `undo`.
    snapshots: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct CrossCheckSection {
    /// No policy approves by itself what needs a person.
    ask: bool,
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
}

/// Adds the nearest known word to serde's "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let nearest = |unknown: &str| {
        quoted
            .clone()
            .skip(1)
            .min_by_key(|known| strsim::damerau_levenshtein(unknown, known))
    };
    match quoted
        .clone()
        .next()
        .and_then(|unknown| Some((unknown, nearest(unknown)?)))
    {
        Some((unknown, nearest)) if message.starts_with("unknown field") => {
            format!("unknown key `{unknown}`; the nearest known key is `{nearest}`")
        }
        _ if quoted.next().is_some() && message.starts_with("unknown variant") => {
            message.replace("variant", "value")
        }
        _ => message.replace("a sequence", "an array, such as [\"cargo\", \"test\"]"),
    }
}

/// A TOML error, with its line.
pub(super) fn located(text: &str, offset: Option<usize>, message: &str) -> String {
    let line = offset.map(|offset| format!("line {}: ", line_at(text, offset)));
    line.unwrap_or_default() + &with_suggestion(message)
}

fn version_parts(version: &str) -> Option<Vec<u32>> {
    version
        .split('-')
        .next()?
        .split('.')
        .map(|part| part.parse().ok())
        .collect()
}

impl ConfigFile {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (first, later) = split(text, &["checks", "scanners", "ignore", "marks"]);
        let table = first.parse()?;
        // Checked first: a newer lanelog's keys are not the reader's mistake.
        let wanted = table.get_ref().get("min_version");
        if let Some(wanted) = wanted.and_then(|item| item.get_ref().as_str()) {
            let parts = version_parts(wanted).ok_or(format!(
                "`min_version` must be a version, such as \"{RELEASE}\""
            ))?;
            if Some(parts) > version_parts(RELEASE) {
                return Err(format!(
                    "it asks for lanelog {wanted} or newer, and this is {RELEASE}; upgrade lanelog"
                ));
            }
        }
        let mut file: Self = first.convert(table)?;
        for part in later {
            let more: Self = part.read()?;
            file.checks.extend(more.checks);
            file.scanners.extend(more.scanners);
            file.ignore.extend(more.ignore);
            file.marks.extend(more.marks);
        }
        Ok(file)
    }

    pub(super) fn run_settings(&self) -> Result<RunSettings, String> {
        RunSettings::new(&self.agents, &self.session, &self.notify)
    }

    pub(super) fn has(&self, section: &str) -> bool {
        match section {
            "checks" => !self.checks.is_empty(),
            "reader" => self.reader.is_some(),
            _ => self.clean_run.is_some(),
        }
    }

    pub(super) fn into_settings(self, text: &str, key: Option<&Key>) -> Result<Settings, String> {
        let located = |section: &'static str| {
            move |(index, problem): (usize, String)| {
                let line = line_of_entry(text, section, index).unwrap_or(1);
                format!("line {line}: [[{section}]]: {problem}")
            }
        };
        self.run_settings()?;
        let defaults = Settings::default();
        let message_max_chars = self
            .gate
            .message_max_chars
            .unwrap_or(defaults.message_max_chars);
        if message_max_chars < SHORTEST_MESSAGE {
            return Err(format!(
                "`gate.message_max_chars` must be at least {SHORTEST_MESSAGE}"
            ));
        }
        Ok(Settings {
            checks: check_specs(self.checks).map_err(located("checks"))?,
            checks_problem: None,
            sandbox: self.sandbox.into(),
            worktree: super::run::checked_worktree(self.worktree)
                .map_err(|problem| format!("[worktree]: {problem}"))?,
            scanners: uniquely_named(self.scanners, |entry| &entry.name, ScannerEntry::into_spec)
                .map_err(located("scanners"))?,
            exemptions: Exemptions {
                ignores: each(self.ignore, IgnoreEntry::into_ignore).map_err(located("ignore"))?,
                marks: self
                    .marks
                    .into_iter()
                    .map(|entry| entry.into_mark(key))
                    .collect(),
            },
            message_max_chars,
            path_budget: self.gate.path_budget.unwrap_or(defaults.path_budget),
            record_prompts: self.record.prompts.unwrap_or(defaults.record_prompts),
            asks_person: self.cross_check.ask,
            without_snapshots: self.record.snapshots == Some(false),
            turn_budget: length("gate.turn_budget", self.gate.turn_budget)?,
        })
    }
}

/// Converts entries, and says which one is at fault.
fn each<E, T>(
    entries: Vec<E>,
    mut convert: impl FnMut(E) -> Result<T, String>,
) -> Result<Vec<T>, (usize, String)> {
    entries
        .into_iter()
        .enumerate()
        .map(|(index, entry)| convert(entry).map_err(|problem| (index, problem)))
        .collect()
}

fn uniquely_named<E, T>(
    entries: Vec<E>,
    name_of: impl Fn(&E) -> &String,
    convert: impl Fn(E) -> Result<T, String>,
) -> Result<Vec<T>, (usize, String)> {
    let mut names = BTreeSet::new();
    each(entries, |entry| match name_of(&entry).clone() {
        name if name.trim().is_empty() => Err("`name` must not be empty".to_owned()),
        name if name != text::line(&name, 100) => {
            Err("`name` must be one short line, with no space around it".to_owned())
        }
        name if !names.insert(name.clone()) => Err(format!(
            "the name `{name}` is used twice; names must be unique"
        )),
        _ => convert(entry),
    })
}

pub(super) fn check_specs(entries: Vec<CheckEntry>) -> Result<Vec<CheckSpec>, (usize, String)> {
    uniquely_named(entries, |entry| &entry.name, CheckEntry::into_spec)
}

pub(super) fn command(words: Vec<String>) -> Result<Vec<String>, String> {
    if words.is_empty()
        || words
            .iter()
            .any(|word| word.is_empty() || word.contains('\0'))
    {
        return Err("`command` must be an array of non-empty strings".to_owned());
    }
    if words[0] == FILES_PLACEHOLDER
        || words
            .iter()
            .any(|word| word.contains(FILES_PLACEHOLDER) && word != FILES_PLACEHOLDER)
    {
        return Err(format!(
            "`{FILES_PLACEHOLDER}` must be an argument of its own; in a shell, pass it on as \
             \"$@\""
        ));
    }
    Ok(words)
}

pub(super) fn variables(env: &BTreeMap<String, String>) -> Result<(), String> {
    if env
        .iter()
        .any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
    {
        Err("`env` holds something that cannot be an environment variable".to_owned())
    } else {
        Ok(())
    }
}

fn patterns(patterns: Vec<String>) -> Result<Vec<String>, String> {
    if let Some(negated) = patterns
        .iter()
        .find(|pattern| pattern.starts_with('!') || pattern.is_empty())
    {
        return Err(format!(
            "`{negated}` is not a valid pattern: it can be neither empty nor negated"
        ));
    }
    PathMatcher::check(&patterns).map(|()| patterns)
}

fn length(key: &str, text: Option<String>) -> Result<Option<Millis>, String> {
    text.map(|text| {
        text.parse()
            .map_err(|problem| format!("`{key}`: {problem}"))
    })
    .transpose()
}

fn related(words: Vec<String>) -> Result<Vec<String>, String> {
    let lists = [FILES_PLACEHOLDER, TESTS_PLACEHOLDER, FOLDERS_PLACEHOLDER];
    let is_list = |word: &&String| lists.iter().any(|list| word.contains(list));
    match Vec::from_iter(words.iter().filter(is_list))[..] {
        [] => {}
        [word] if lists.contains(&word.as_str()) && *word != words[0] => {}
        _ => {
            return Err(format!(
                "`related` takes one of {}, as an argument of its own",
                text::list(lists)
            ));
        }
    }
    command(words).map_err(|problem| problem.replace("`command`", "`related`"))
}

impl CheckEntry {
    fn into_spec(self) -> Result<CheckSpec, String> {
        let cwd = self.cwd.as_deref().map(|cwd| {
            lanelog_scan::reports::inside(cwd).ok_or("`cwd` must be a folder inside the repository")
        });
        if self.retries > MOST_RETRIES {
            return Err(format!("`retries` must be at most {MOST_RETRIES}"));
        }
        if self.at.as_ref().is_some_and(Vec::is_empty) {
            return Err("`at` must name at least one call-site".to_owned());
        }
        variables(&self.env)?;
        Ok(CheckSpec {
            name: CheckName::new(&self.name),
            command: command(self.command)?,
            paths: patterns(self.paths)?,
            at: self.at.unwrap_or(vec![CallSite::TurnEnd, CallSite::Final]),
            timeout: length("timeout", self.timeout)?,
            cwd: cwd.transpose()?.filter(|cwd| cwd.as_str() != "."),
            env: self.env,
            cache: self.cache.unwrap_or(self.pass_env.is_empty()),
            pass_env: self.pass_env,
            retries: self.retries,
            exclusive: self.exclusive,
            budgeted: self.budgeted,
            judges: self.judges.map(patterns).transpose()?,
            cross_check: self.cross_check,
            related: self.related.map(related).transpose()?.unwrap_or_default(),
        })
    }
}

impl ScannerEntry {
    fn into_spec(self) -> Result<ScannerSpec, String> {
        let name = SourceName::new(&self.name);
        if [
            SourceName::builtin(),
            SourceName::checks(),
            SourceName::policy(),
        ]
        .contains(&name)
        {
            return Err(format!("the name `{name}` is lanelog's own"));
        }
        let mut spec = match self.command {
            Some(words) => presets::custom(name, command(words)?),
            None => presets::preset(&self.name).ok_or(format!(
                "`{name}` needs a `command`, or the name of a preset: {}",
                text::list(presets::NAMES)
            ))?,
        };
        let is_target = |word: &String| {
            [FILES_PLACEHOLDER, presets::DIR_PLACEHOLDER, "./..."].contains(&word.as_str())
        };
        let before_target =
            spec.command.len() - usize::from(spec.command.last().is_some_and(is_target));
        spec.command.splice(before_target..before_target, self.args);
        Ok(ScannerSpec {
            format: self.format.or(spec.format),
            paths: patterns(self.paths.unwrap_or(spec.paths))?,
            blocks: self.blocks.and_then(Blocks::level),
            scope: self.scope.unwrap_or(spec.scope),
            required: self.required.unwrap_or(spec.required),
            timeout: length("timeout", self.timeout)?,
            ..spec
        })
    }
}

impl Blocks {
    fn level(self) -> Option<Level> {
        match self {
            Self::Never => None,
            Self::Note => Some(Level::Note),
            Self::Warning => Some(Level::Warning),
            Self::Error => Some(Level::Error),
            Self::Critical => Some(Level::Critical),
        }
    }
}

impl IgnoreEntry {
    fn into_ignore(self) -> Result<Ignore, String> {
        if self.paths.is_empty() && self.rules.is_empty() {
            return Err("it needs `paths` or `rules`".to_owned());
        }
        Ok(Ignore {
            paths: patterns(self.paths)?,
            rules: self.rules,
            reason: self.reason,
        })
    }
}

impl MarkEntry {
    fn into_mark(self, key: Option<&Key>) -> SharedMark {
        let Self {
            id,
            disposition,
            kind,
            rule,
            path,
            lines,
            reason,
        } = self;
        let content = lines
            .iter()
            .filter_map(|line| Some(key?.seal(line)))
            .collect();
        SharedMark {
            id,
            disposition,
            kind,
            rule,
            path: path.as_deref().map(RepoPath::new),
            content,
            reason,
        }
    }
}
