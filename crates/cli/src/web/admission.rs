//! Who is let in. Another site's page can send a request here, by address or through a name that it
//! points at loopback.

use std::collections::BTreeMap;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use lanelog_events::Digest;

use super::{Refusal, Site, parts_of};

impl Site {
    pub(super) fn admit(
        &self,
        request: &Request,
        query: &BTreeMap<String, String>,
    ) -> Result<(), Refusal> {
        let header = |name| {
            let value = request.headers().get(name)?;
            Some(value.to_str().unwrap_or_default())
        };
        let host = header(header::HOST).filter(|host| {
            ["127.0.0.1", "localhost"]
                .iter()
                .any(|name| *host == format!("{name}:{}", self.port))
        });
        if host.is_none_or(|host| {
            header(header::ORIGIN).is_some_and(|origin| origin != format!("http://{host}"))
        }) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "the Host or Origin is not this server's",
                "use the address that `lanelog serve web` printed",
            ));
        }
        // One script imports another by a relative address, which keeps the path and not the query.
        let in_path = match parts_of(request.uri().path())[..] {
            ["assets", token, _] => Some(token),
            _ => None,
        };
        let token = header(header::AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "))
            .or(query.get("token").map(String::as_str))
            .or(in_path);
        // Digests are compared, so that the time taken says nothing of the token.
        let digest = |token: &str| Digest::of(token.as_bytes());
        if token.map(digest) == Some(digest(&self.token)) {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong",
            "each start of `lanelog serve web` makes a new token, so open the address that it \
             printed last; a program sends the token as a bearer token",
        ))
    }
}
