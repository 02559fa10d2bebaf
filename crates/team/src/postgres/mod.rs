//! PostgreSQL as a place: the chains, and the views of each as tables.

mod figures;
mod script;
mod server;

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
pub use figures::entries;
use lanelog_events::{CloneId, Digest};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::internal::catch_up_all;
use lanelog_system::git::Repo;
use script::{Script, literal};
pub use server::Server;

use crate::carrier::{Carrier, Chain, Received, Voucher};
use crate::copy::PulledCopy;
use crate::piece::Sealed;
use crate::place::{DEFAULT_REMOTE, PlaceKind, without_credentials};
use crate::pull::catch_up;
use crate::{Place, Team};

/// Each only adds, so that a clone on an older release can go on pushing. None ever changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];
const PIECES_PER_QUERY: u64 = 32;

/// What all clones of a repository call it, whichever way they reach its remote.
pub(crate) fn repository_name(repo: &Repo) -> Result<String> {
    if let Some(name) = repo.ask(&["config", "lanelog.repository"])? {
        return Ok(name);
    }
    let url = repo.ask(&["config", &format!("remote.{DEFAULT_REMOTE}.url")])?;
    url.as_deref().map(name_in_url).ok_or_else(|| {
        Error::new(
            ErrorCode::Config,
            "this repository has no `origin` to be named after",
        )
        .hint("run `git config lanelog.repository NAME`, with one name in every clone")
    })
}

fn name_in_url(url: &str) -> String {
    let url = without_credentials(url);
    let url = url
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/');
    let parts = match url.split_once("://") {
        Some(("file", _)) => None,
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(':').filter(|(host, _)| !host.contains('/')),
    };
    let Some((host, path)) = parts else {
        return url.rsplit('/').next().unwrap_or(url).to_owned();
    };
    let host = host.rsplit('@').next().unwrap_or(host);
    let host = host.split(':').next().unwrap_or(host);
    format!("{host}/{}", path.trim_start_matches('/'))
}

/// Makes the tables, or brings them up to date. Returns how many migrations that took.
pub fn set_up(server: &Server) -> Result<usize> {
    let mut script = "BEGIN;
        SET LOCAL client_min_messages = warning;
        DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('lanelog')); END $$;
        CREATE SCHEMA IF NOT EXISTS lanelog;
        SET LOCAL search_path = lanelog;
        CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY);\n"
        .to_owned();
    for (migration, number) in MIGRATIONS.iter().zip(1..) {
        script += &format!(
            "SELECT NOT EXISTS (SELECT FROM migrations WHERE number = {number}) AS is_due \\gset
            \\if :is_due\n{migration}
            INSERT INTO migrations VALUES ({number}) RETURNING number;
            \\endif\n"
        );
    }
    Ok(server.run(script + "COMMIT;\n")?.lines().count())
}

pub(crate) struct PostgresCarrier<'a> {
    server: &'a Server,
    repository: &'a str,
    /// Holds a copy of this clone's chain, from which the rows are made.
    own_copies: PathBuf,
    /// The digest of the piece that `newest` gave.
    newest: Digest,
}

impl<'a> PostgresCarrier<'a> {
    pub fn new(server: &'a Server, repository: &'a str, own_copies: PathBuf) -> Self {
        Self {
            server,
            repository,
            own_copies,
            newest: Digest::default(),
        }
    }

    fn pieces(&self, clone: CloneId, rest_of_query: &str) -> Result<Vec<Received>> {
        let rows: Vec<(String, String, String)> = self.server.rows(&format!(
            "SELECT json_build_array(encode(bytes, 'base64'), digest, owner)
            FROM lanelog.pieces JOIN lanelog.clones USING (repository, clone)
            WHERE repository = {} AND clone = '{clone}' {rest_of_query}",
            literal(self.repository)
        ))?;
        let received = |(bytes, name, role): (String, String, String)| Received {
            bytes: STANDARD.decode(bytes.replace('\n', "")).unwrap_or_default(),
            name,
            voucher: Voucher::DatabaseRole(role),
        };
        Ok(rows.into_iter().map(received).collect())
    }

    /// This clone's chain just as the server has it, up to the piece that `newest` gave.
    fn own_copy(&mut self, clone: CloneId, length: u64) -> Result<PulledCopy> {
        let mut copy = PulledCopy::open(&self.own_copies.join(clone.to_string()))?;
        if copy.length() > length {
            copy.cut_to(length)?;
        }
        if copy.length() < length || copy.digest_of(length)? != self.newest {
            copy.cut_to(0)?;
            let chain = Chain {
                clone,
                newest: self.newest.to_string(),
            };
            let fault = catch_up(&mut copy, self, &chain)?;
            if fault.is_some() || copy.length() != length {
                let cause = fault.map_or("it has just grown".to_owned(), |(_, cause)| cause);
                let problem =
                    format!("this clone's chain on the server cannot be added to: {cause}");
                return Err(Error::new(ErrorCode::Io, problem).hint("try again"));
            }
        }
        Ok(copy)
    }
}

impl Carrier for PostgresCarrier<'_> {
    fn chains(&mut self) -> Result<Vec<Chain>> {
        let rows: Vec<(String, String)> = self.server.rows(&format!(
            "SELECT json_build_array(clone, digest) FROM lanelog.clones, LATERAL (
                SELECT digest FROM lanelog.pieces
                WHERE (repository, clone) = (clones.repository, clones.clone)
                ORDER BY number DESC LIMIT 1
            ) newest WHERE repository = {}",
            literal(self.repository)
        ))?;
        let chain = |(clone, newest): (String, String)| {
            Some(Chain {
                clone: clone.parse().ok()?,
                newest,
            })
        };
        Ok(rows.into_iter().filter_map(chain).collect())
    }

    fn read(
        &mut self,
        chain: &Chain,
        mut from: u64,
        take: &mut dyn FnMut(Received) -> Result<bool>,
    ) -> Result<()> {
        loop {
            let some = format!("AND number >= {from} ORDER BY number LIMIT {PIECES_PER_QUERY}");
            let pieces = self.pieces(chain.clone, &some)?;
            let is_last = (pieces.len() as u64) < PIECES_PER_QUERY;
            for received in pieces {
                if !take(received)? {
                    return Ok(());
                }
            }
            if is_last {
                return Ok(());
            }
            from += PIECES_PER_QUERY;
        }
    }

    fn newest(&mut self, clone: CloneId) -> Result<Option<Vec<u8>>> {
        let newest = self.pieces(clone, "ORDER BY number DESC LIMIT 1")?.pop();
        let bytes = newest.map(|received| received.bytes);
        self.newest = bytes.as_deref().map(Digest::of).unwrap_or_default();
        Ok(bytes)
    }

    fn append(&mut self, pieces: &[Sealed]) -> Result<()> {
        let first = &pieces[0].piece;
        let mut copy = self.own_copy(first.clone, first.number - 1)?;
        let mut script = Script::about(self.repository, first.clone, copy.length());
        script.add_pieces(pieces);
        // If the script never arrives, the copy is longer than the chain, and loses its views.
        for sealed in pieces {
            copy.append(sealed)?;
        }
        add_tables(&mut script, &copy, Some(&copy.views_file()))?;
        self.server.run(script.finish()).map(drop)
    }
}

fn add_tables(
    script: &mut Script,
    copy: &PulledCopy,
    kept_views: Option<&std::path::Path>,
) -> Result<()> {
    let changes = catch_up_all(copy, kept_views)?;
    for change in changes.iter().chain([&figures::change(copy, &changes)?]) {
        script.apply(change);
    }
    Ok(())
}

impl Team {
    /// The name that the rows of this repository have.
    pub fn repository_name(&self) -> Result<String> {
        repository_name(&self.repo)
    }

    /// Makes the rows of each chain again. Returns, for each, why that could not be done.
    pub fn rebuild(&self, place: &Place) -> Result<Vec<(CloneId, Option<String>)>> {
        let PlaceKind::Postgres { server, repository } = &place.kind else {
            return Err(Error::new(ErrorCode::Usage, "a git remote has no tables")
                .hint("give a postgres:// URL"));
        };
        let _claim = self.claim()?;
        let mut carrier = self.carrier(place)?;
        let mut outcomes = Vec::new();
        for chain in carrier.chains()? {
            let scratch = lanelog_system::scratch::scratch()?;
            let mut rebuild = || {
                let mut copy = PulledCopy::open(&scratch.path().join(chain.clone.to_string()))?;
                if let Some((_, problem)) = catch_up(&mut copy, &mut *carrier, &chain)? {
                    return Err(Error::new(ErrorCode::Io, problem));
                }
                let mut script = Script::about(repository, chain.clone, copy.length());
                add_tables(&mut script, &copy, None)?;
                server.run(script.finish())
            };
            outcomes.push((chain.clone, rebuild().err().map(|error| error.message)));
        }
        Ok(outcomes)
    }
}

#[cfg(test)]
mod tests {
    use super::name_in_url;

    #[test]
    fn every_way_to_reach_a_remote_gives_one_name() {
        for url in [
            "https://forge.example/team/app.git",
            "https://user@forge.example/team/app/",
            "ssh://git@forge.example:2222/team/app.git",
            "git@forge.example:team/app.git",
        ] {
            assert_eq!(name_in_url(url), "forge.example/team/app");
        }
        assert_eq!(name_in_url("/srv/git/app.git"), "app");
        assert_eq!(name_in_url("file:///srv/app/.git"), "app");
    }
}
