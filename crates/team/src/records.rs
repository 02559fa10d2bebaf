//! This clone's record beside its teammates', for the commands that read them all.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_engine::{Input, State};
use lanelog_events::store::{Record, Store};
use lanelog_events::veil::veiled_body;
use lanelog_events::{Body, Timestamp, text};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::Views;
use lanelog_replay::stats::{Entry, entries};

use crate::copy::{PulledCopy, Teammate};
use crate::folder::{copies_in, place_folders};

/// The rules to replay a copy under. Its decisions are veiled, so today's must be too.
pub fn decide_veiled(state: &State, input: &Input) -> Vec<Body> {
    lanelog_engine::decide(state, input)
        .iter()
        .map(veiled_body)
        .collect()
}

pub struct Records {
    own: Store,
    /// For each clone, the longest of its copies.
    pub copies: Vec<PulledCopy>,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Own(&'a Store),
    Pulled(&'a PulledCopy),
}

impl<'a> Source<'a> {
    pub fn record(self) -> &'a dyn Record {
        match self {
            Self::Own(store) => store,
            Self::Pulled(copy) => copy,
        }
    }

    pub fn views(self) -> Views<'a> {
        match self {
            Self::Own(store) => Views::of_store(store),
            Self::Pulled(copy) => copy.views(),
        }
    }

    pub fn teammate(self) -> Option<&'a Teammate> {
        match self {
            Self::Own(_) => None,
            Self::Pulled(copy) => Some(&copy.about.teammate),
        }
    }
}

impl Records {
    pub fn of(store: &Store) -> Result<Self> {
        let mut copies = Vec::new();
        for folder in place_folders(store)? {
            copies.extend(copies_in(&folder)?);
        }
        copies.sort_by_key(PulledCopy::last);
        let by_clone = copies
            .into_iter()
            .map(|copy| (copy.about.teammate.clone, copy));
        Ok(Self {
            own: store.clone(),
            copies: BTreeMap::from_iter(by_clone).into_values().collect(),
        })
    }

    /// This clone's comes first.
    pub fn sources(&self) -> impl Iterator<Item = Source<'_>> {
        [Source::Own(&self.own)]
            .into_iter()
            .chain(self.copies.iter().map(Source::Pulled))
    }

    /// Reads each record. Returns why any teammate's could not be read, which stops no other.
    pub fn read_each<'a>(
        &'a self,
        mut read: impl FnMut(Source<'a>) -> Result<()>,
    ) -> Result<Vec<String>> {
        let mut unread = Vec::new();
        for source in self.sources() {
            match (read(source), source.teammate()) {
                (Ok(()), _) => {}
                (Err(error), None) => return Err(error),
                (Err(error), Some(teammate)) => {
                    unread.push(format!("the record of {teammate}: {error}"))
                }
            }
        }
        Ok(unread)
    }

    /// By a unique beginning of its clone's id.
    pub fn into_copy(mut self, prefix: &str) -> Result<PulledCopy> {
        self.copies
            .retain(|copy| copy.about.teammate.clone.to_string().starts_with(prefix));
        let (code, how_many) = match self.copies.len() {
            1 => return Ok(self.copies.remove(0)),
            0 => (ErrorCode::NotFound, "no pulled record has"),
            _ => (ErrorCode::AmbiguousId, "several pulled records have"),
        };
        let problem = format!("{how_many} the id `{}`", text::line(prefix, 40));
        Err(Error::new(code, problem).hint("`lanelog share status` lists them"))
    }

    /// A copied clone has events of its original, and each counts once. Also returns what was unread.
    pub fn entries(&self, since: Timestamp) -> Result<(Vec<Entry>, Vec<String>)> {
        let mut all = Vec::new();
        let mut counted = BTreeSet::new();
        let unread = self.read_each(|source| {
            let mut found = entries(source.record(), since, None, &|_| true)?;
            found.retain(|entry| !counted.contains(&(entry.event, entry.at)));
            let teammate = source.teammate().map(Teammate::to_string);
            for entry in &mut found {
                counted.insert((entry.event, entry.at));
                entry.teammate.clone_from(&teammate);
            }
            all.append(&mut found);
            Ok(())
        })?;
        Ok((all, unread))
    }
}
