//! Ties rows to the lines that they cite, and leaves all source text behind.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use lanelog_events::{
    Digest, Key, Kind, Lines, Millis, Package, Place, RepoPath, Row, SecretValue, Seen, Subject,
    Timestamp,
};
use lanelog_system::files::{OnDisk, native, read_cited};
use lanelog_system::git::Objects;

use super::{Cited, Locator, Quote, RawRow};
use crate::lines::{Text, unmarked};
use crate::secrets::{self, Material, Redactor};

const MESSAGE_CHARS: usize = 500;
const NAME_CHARS: usize = 120;
/// How much may be searched for quotes that have moved, in bytes, plus this much for each line.
const SEARCH_BUDGET: usize = 4 << 30;
const COST_PER_LINE: usize = 200;

#[derive(Clone, Copy)]
pub enum Age {
    /// The scan has just run on these very files.
    Current,
    /// The files may have changed since.
    MadeAt(Timestamp),
}

pub struct Anchoring<'a> {
    pub locator: Locator<'a>,
    pub key: &'a Key,
    pub redactor: &'a Redactor,
    pub age: Age,
}

struct CitedFile<'a> {
    path: &'a RepoPath,
    text: Text<'a>,
    digest: Digest,
    is_newer_than_report: bool,
    /// How far the last quote that moved had gone. The next is likely to have gone as far.
    shift: i64,
}

impl Anchoring<'_> {
    /// The rows in a fixed order, and the paths that they cite: in the repository where found, else
    /// as spelled.
    pub fn rows(&self, raw: Vec<RawRow>) -> (Vec<Row>, BTreeSet<String>) {
        for value in raw.iter().filter_map(|row| row.value.as_ref()) {
            self.redactor.learn(value.as_bytes());
        }
        let cited = raw.iter().filter_map(|row| row.cited.as_ref()).collect();
        let mut located: BTreeMap<_, _> = self
            .locator
            .locate(&cited)
            .into_iter()
            .map(|(cited, path)| (cited.clone(), path))
            .collect();
        self.prefer_quoted(&raw, &mut located);
        let mut rows = Vec::with_capacity(raw.len());
        let mut paths = BTreeSet::new();
        let mut by_path: BTreeMap<&RepoPath, Vec<RawRow>> = BTreeMap::new();
        for row in raw {
            match row.cited.as_ref().map(|cited| (cited, located.get(cited))) {
                Some((_, Some(path))) => by_path.entry(path).or_default().push(row),
                Some((cited, None)) => {
                    let path = RepoPath::new(&self.redactor.line(&cited.spelled, MESSAGE_CHARS));
                    paths.insert(path.as_str().to_owned());
                    rows.push(finish(
                        Some(Place {
                            path,
                            lines: row.lines,
                            seen: Seen::Outside,
                        }),
                        row,
                    ));
                }
                None => rows.push(finish(None, row)),
            }
        }

        let mut objects = Objects::new(self.locator.repo);
        let mut budget = SEARCH_BUDGET;
        for (path, mut group) in by_path {
            let OnDisk::File { bytes, .. } = self.read(path) else {
                paths.extend(group.iter().filter_map(|row| {
                    Some(
                        self.redactor
                            .line(&row.cited.as_ref()?.spelled, MESSAGE_CHARS),
                    )
                }));
                let place = |row: &RawRow| {
                    Some(Place {
                        path: path.clone(),
                        lines: row.lines,
                        seen: Seen::Nothing,
                    })
                };
                rows.extend(group.into_iter().map(|row| finish(place(&row), row)));
                continue;
            };
            paths.insert(path.as_str().to_owned());
            let content = unmarked(&bytes);
            let is_newer_than_report = self.is_newer_than_report(path);
            let mut file = CitedFile {
                path,
                text: Text::new(&content),
                digest: Digest::of(&bytes),
                is_newer_than_report,
                shift: 0,
            };
            group.sort_by_key(|row| row.lines);
            for mut row in group {
                quote_from_history(&mut row, path, &mut objects);
                rows.push(finish(
                    Some(self.place(&mut row, &mut file, &mut budget)),
                    row,
                ));
            }
        }
        self.contain(&mut rows);
        rows.sort_by(|one, other| order(one).cmp(&order(other)));
        (rows, paths)
    }

    /// A relative path may be from the root or from the current folder.
    /// Where both have such a file, its quote decides.
    fn prefer_quoted(&self, raw: &[RawRow], located: &mut BTreeMap<Cited, RepoPath>) {
        let Some(directory) = &self.locator.directory else {
            return;
        };
        let quotes: BTreeMap<_, _> = raw
            .iter()
            .filter_map(|row| row.cited.as_ref().zip(row.quote.as_ref()))
            .collect();
        for (cited, quote) in quotes {
            let holds = |path: &RepoPath| {
                self.read(path).bytes().is_some_and(|bytes| {
                    bytes
                        .split(|byte| *byte == b'\n')
                        .any(|line| quote.find(line, false).is_some())
                })
            };
            let nearby =
                super::inside(&format!("{}/{}", directory.as_str(), cited.spelled)).filter(holds);
            if let Some((path, nearby)) = located
                .get_mut(cited)
                .zip(nearby)
                .filter(|(path, _)| !holds(path))
            {
                *path = nearby;
            }
        }
    }

    fn read(&self, path: &RepoPath) -> OnDisk {
        let copy = self
            .locator
            .mirror
            .as_ref()
            .map(|mirror| read_cited(mirror, path));
        copy.filter(|copy| matches!(copy, OnDisk::File { .. }))
            .unwrap_or_else(|| read_cited(&self.locator.repo.root, path))
    }

    fn is_newer_than_report(&self, path: &RepoPath) -> bool {
        let Age::MadeAt(made_at) = self.age else {
            return false;
        };
        // A report's own time may be cut to the second.
        let made_by = if made_at.0 % 1000 == 0 {
            made_at.plus(Millis(999))
        } else {
            made_at
        };
        let modified = self
            .locator
            .repo
            .root
            .join(native(path))
            .metadata()
            .and_then(|file| file.modified());
        modified.is_ok_and(|modified| Timestamp::from(modified) > made_by)
    }

    fn place(&self, row: &mut RawRow, file: &mut CitedFile, budget: &mut usize) -> Place {
        let unplaced = |seen| Place {
            path: file.path.clone(),
            lines: row.lines,
            seen,
        };
        let Some(cited) = row.lines else {
            let as_it_is = Seen::File {
                digest: file.digest,
                anchor: None,
                relocated: false,
            };
            // With no line to lose, only a lock file's findings are outdated by a newer file.
            let is_pinned = matches!(row.subject, Subject::Pinned(_) | Subject::License(_));
            return unplaced(if file.is_newer_than_report && is_pinned {
                Seen::Outdated
            } else {
                as_it_is
            });
        };
        let first = match (&row.quote, self.age) {
            (_, Age::Current) => Ok(cited.first),
            (Some(quote), _) => seek(quote, cited.first, file, budget),
            (None, _)
                if file.is_newer_than_report && !shows_secret(row, file.text.line(cited.first)) =>
            {
                Err(Seen::Outdated)
            }
            (None, _) => Ok(cited.first),
        };
        let place = |lines, seen| Place {
            path: file.path.clone(),
            lines: Some(lines),
            seen,
        };
        let lines = match first {
            Ok(first) => cited.moved_to(first),
            Err(seen) => return place(cited, seen),
        };

        // All of a secret's lines make it what it is.
        // Other findings stay while their first line does.
        let is_secret = row.subject.kind() == Kind::Secret;
        let anchor = file.text.anchor(
            if is_secret {
                lines
            } else {
                Lines::new(lines.first, 0)
            },
            self.key,
        );
        let line = file.text.line(lines.first);
        if is_secret {
            let named = row.value.as_ref().and_then(|value| {
                Some((memchr::memmem::find(line, value.as_bytes())?, value.len()))
            });
            let hidden = || {
                row.quote
                    .as_ref()?
                    .find(line, false)
                    .filter(|hidden| !hidden.is_empty())
            };
            row.subject = Subject::Secret(
                named
                    .map(|(start, length)| start..start + length)
                    .or_else(hidden)
                    .map(|at| self.value(line, at)),
            );
        } else {
            row.message = without_literals(&row.message, line);
        }
        place(
            lines,
            Seen::File {
                digest: file.digest,
                anchor,
                relocated: lines != cited,
            },
        )
    }

    fn value(&self, line: &[u8], at: Range<usize>) -> SecretValue {
        self.redactor.learn(&line[at.clone()]);
        SecretValue {
            digest: self.key.digest(&line[at.clone()]),
            start: at.start as u32,
            length: at.len() as u32,
        }
    }

    /// Bounds and redacts every text, once all the report's secrets are known.
    fn contain(&self, rows: &mut [Row]) {
        let mut done: HashMap<(String, usize), String> = HashMap::new();
        let mut contain = |text: &mut String, max: usize| {
            *text = done
                .entry((std::mem::take(text), max))
                .or_insert_with_key(|(text, _)| self.redactor.line(text, max))
                .clone();
        };
        for row in rows {
            contain(&mut row.rule, NAME_CHARS);
            contain(&mut row.message, MESSAGE_CHARS);
            match &mut row.subject {
                Subject::Reached(package) | Subject::Pinned(package) => {
                    let Package {
                        name,
                        installed,
                        fixed,
                    } = &mut **package;
                    for text in [name].into_iter().chain(installed).chain(fixed) {
                        contain(text, NAME_CHARS);
                    }
                }
                Subject::License(Some(package)) => contain(package, NAME_CHARS),
                _ => {}
            }
        }
    }
}

/// The built-in scanner can vouch for a secret that its report does not quote.
fn shows_secret(row: &RawRow, line: &[u8]) -> bool {
    row.subject.kind() == Kind::Secret && !secrets::scan(line, Material::Text).is_empty()
}

fn finish(place: Option<Place>, raw: RawRow) -> Row {
    Row {
        subject: raw.subject,
        rule: raw.rule,
        level: raw.level,
        message: raw.message,
        place,
    }
}

fn order(row: &Row) -> impl Ord + use<'_> {
    (
        row.place.as_ref().map(|place| (&place.path, place.lines)),
        &row.rule,
        &row.message,
    )
}

/// A redacted scan of history quotes nothing, but its commit still has the line.
fn quote_from_history(row: &mut RawRow, path: &RepoPath, objects: &mut Objects) {
    let (None, Some(commit), Some(lines)) = (&row.value, &row.commit, row.lines) else {
        return;
    };
    let Ok(Some(bytes)) = objects.bytes(&[commit.as_bytes(), b":", &path.to_bytes()].concat())
    else {
        return;
    };
    let text = Text::new(&bytes);
    let quoted: Vec<_> = (lines.first..=lines.last.min(text.count()))
        .map(|number| String::from_utf8_lossy(text.line(number)))
        .collect();
    row.quote = Quote::exact(&quoted.join("\n")).or(row.quote.take());
}

/// The first line of the cited run now: where it was if the quote is still there, else the nearest
/// place that has it.
fn seek(quote: &Quote, first: u32, file: &mut CitedFile, budget: &mut usize) -> Result<u32, Seen> {
    let holds = |number: i64| {
        u32::try_from(number).is_ok_and(|number| {
            quote
                .find(file.text.line(number), file.is_newer_than_report)
                .is_some()
        })
    };
    let expected = i64::from(first) + i64::from(quote.offset);
    // A snippet may begin above the cited line.
    if (0..i64::from(quote.height.min(16))).any(|above| holds(expected - above)) {
        return Ok(first);
    }
    let count = i64::from(file.text.count());
    let centre = (expected + file.shift).clamp(1, count);
    let outwards = (0..count)
        .flat_map(|distance| [centre + distance, centre - distance])
        .filter(|number| (1..=count).contains(number));
    for number in outwards {
        *budget = budget
            .checked_sub(file.text.line(number as u32).len() + COST_PER_LINE)
            .ok_or(Seen::Nothing)?;
        if holds(number) {
            file.shift = number - expected;
            return Ok((number - i64::from(quote.offset)).max(1) as u32);
        }
    }
    Err(Seen::Outdated)
}

/// Some tools repeat a string from the cited line in their message, and that may be the very
/// secret.
fn without_literals(message: &str, line: &[u8]) -> String {
    let line = String::from_utf8_lossy(&line[..line.len().min(2000)]);
    let literals = line
        .split(['"', '\''])
        .skip(1)
        .step_by(2)
        .filter(|literal| literal.len() > 5);
    let is_secretive = ["secret", "password", "token", "key", "credential"]
        .iter()
        .any(|word| message.to_lowercase().contains(word));
    literals
        .filter(|_| is_secretive)
        .fold(message.to_owned(), |message, literal| {
            message.replace(literal, "…")
        })
}
