//! Where a team keeps its record, as a person names it.

use lanelog_events::{Digest, text};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_system::git::Repo;

use crate::postgres::{Server, repository_name};

pub const DEFAULT_REMOTE: &str = "origin";

pub struct Place {
    /// For a person. It holds no password.
    pub name: String,
    /// Another URL is another place, which needs a yes of its own.
    pub(crate) id: String,
    pub(crate) kind: PlaceKind,
}

pub(crate) enum PlaceKind {
    Git { remote: String },
    Postgres { server: Server, repository: String },
}

/// A URL's user may be a token, so it goes with the password.
pub(crate) fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[start..])
}

impl Place {
    pub(crate) fn named(repo: &Repo, name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or(DEFAULT_REMOTE);
        if Server::is_url(name) {
            let server = Server::at(name)?;
            let repository = repository_name(repo)?;
            let id = Self::id(&[without_credentials(server.url()), repository.clone()]);
            let name = server.url().to_owned();
            return Ok(Self {
                name,
                id,
                kind: PlaceKind::Postgres { server, repository },
            });
        }
        let urls = Vec::from_iter(
            repo.remote_urls(name)?
                .iter()
                .map(|url| without_credentials(url)),
        );
        let (shown, id) = if !urls.is_empty() {
            (format!("{name} ({})", urls.join(", ")), Self::id(&urls))
        } else if name.contains(['/', ':']) {
            let url = without_credentials(name);
            (url.clone(), Self::id(&[url]))
        } else {
            let problem = format!("this clone has no remote `{}`", text::line(name, 80));
            let hint = "name one that `git remote` lists, or give a git or postgres:// URL";
            return Err(Error::new(ErrorCode::NotFound, problem).hint(hint));
        };
        let remote = name.to_owned();
        Ok(Self {
            name: shown,
            id,
            kind: PlaceKind::Git { remote },
        })
    }

    fn id(urls: &[String]) -> String {
        format!("{:.16}", Digest::of_value(urls))
    }

    pub fn is_git(&self) -> bool {
        matches!(self.kind, PlaceKind::Git { .. })
    }
}
