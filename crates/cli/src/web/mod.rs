//! `serve web`: the dashboard and its API, on loopback. It renders views and events, and sends
//! commands.

mod api;
mod pages;
mod stream;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use lanelog_events::{Digest, store};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::Page;
use lanelog_team::Records;
use serde_json::json;

use crate::context::Context;
use crate::output::{ErrorDocument, Exit, Output};
use crate::reader::Reader;
use crate::service::Service;

/// Room for the longest answer or feedback.
const LARGEST_BODY: usize = 2 * lanelog_host::run::LONGEST_TEXT;
const PAGE_ROWS: u32 = 50;
const MOST_ROWS: u32 = 500;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src \
         'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

const ASSETS: [(&str, &str, &str); 3] = [
    (
        "app.css",
        "text/css; charset=utf-8",
        include_str!("app.css"),
    ),
    (
        "app.js",
        "text/javascript; charset=utf-8",
        include_str!("app.js"),
    ),
    ("icon.svg", "image/svg+xml", include_str!("icon.svg")),
];

struct Site {
    service: Service,
    /// It travels in each address and never in a cookie, which a browser would also send to any
    /// other port of this machine.
    token: String,
    port: u16,
    title: String,
}

/// A request that has been let in.
struct Visit {
    site: Arc<Site>,
    query: BTreeMap<String, String>,
    /// The teammate's record that `clone` in the query names.
    pulled: Option<Reader>,
}

impl Visit {
    fn reader(&self) -> &Reader {
        self.pulled.as_ref().unwrap_or(&self.site.service.reader)
    }

    fn is_read_only(&self) -> bool {
        self.pulled.is_some() || self.site.service.is_read_only()
    }

    fn new(site: Arc<Site>, query: BTreeMap<String, String>) -> Result<Self> {
        let open = |clone: &String| Records::of(site.service.reader.store()?)?.into_copy(clone);
        let copy = query.get("clone").map(open).transpose()?;
        let pulled = copy.map(|copy| Reader::Pulled(Box::new(copy)));
        Ok(Self {
            site,
            query,
            pulled,
        })
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>> {
        let wrong = || {
            Error::new(ErrorCode::Usage, format!("`{name}` must be a whole number"))
                .hint("leave it out, or correct it")
        };
        self.query
            .get(name)
            .map(|text| text.parse().map_err(|_| wrong()))
            .transpose()
    }

    fn page(&self, is_newest_first: bool) -> Result<Page> {
        Ok(Page {
            limit: self
                .number("limit")?
                .unwrap_or(PAGE_ROWS)
                .clamp(1, MOST_ROWS),
            offset: self.number("offset")?.unwrap_or(0),
            is_newest_first,
        })
    }
}

fn status_of(error: &Error) -> StatusCode {
    match error.code {
        ErrorCode::NotFound => StatusCode::NOT_FOUND,
        ErrorCode::Usage | ErrorCode::AmbiguousId => StatusCode::BAD_REQUEST,
        ErrorCode::PersonOnly => StatusCode::FORBIDDEN,
        ErrorCode::WrongStage | ErrorCode::ApprovalClosed | ErrorCode::WorktreeBusy => {
            StatusCode::CONFLICT
        }
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn json_response(status: StatusCode, value: &impl serde::Serialize) -> Response {
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        json!(value).to_string(),
    )
        .into_response()
}

fn refusal(status: StatusCode, message: &str, hint: &str) -> Response {
    json_response(
        status,
        &ErrorDocument {
            error: &Error::new(ErrorCode::Usage, message).hint(hint),
        },
    )
}

fn not_found() -> Error {
    Error::new(ErrorCode::NotFound, "there is nothing at this address")
        .hint("docs/clients.md lists the routes")
}

impl Site {
    /// Another site's page can send a request here, by address or through a name that it points at
    /// loopback.
    fn turn_away(&self, request: &Request, query: &BTreeMap<String, String>) -> Option<Response> {
        let header = |name| {
            request
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let host = header(header::HOST).filter(|host| {
            ["127.0.0.1", "localhost"]
                .iter()
                .any(|name| *host == format!("{name}:{}", self.port))
        });
        if host.is_none_or(|host| {
            header(header::ORIGIN).is_some_and(|origin| origin != format!("http://{host}"))
        }) {
            return Some(refusal(
                StatusCode::FORBIDDEN,
                "the Host or Origin is not this server's",
                "use the address that `lanelog serve web` printed",
            ));
        }
        let token = header(header::AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "))
            .or(query.get("token").map(String::as_str));
        // Digests are compared, so that the time taken says nothing of the token.
        if token.map(|token| Digest::of(token.as_bytes()))
            == Some(Digest::of(self.token.as_bytes()))
        {
            return None;
        }
        Some(refusal(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong",
            "use the address that `lanelog serve web` printed, or send its token as a bearer token",
        ))
    }
}

fn route(visit: &Visit, method: &Method, path: &[&str], body: &[u8]) -> Response {
    let answer = match (method, path) {
        (&Method::GET, [] | ["ui", ..]) => {
            return pages::respond(visit, path.get(1..).unwrap_or_default());
        }
        (&Method::GET, ["assets", name]) => match ASSETS.iter().find(|(known, ..)| known == name) {
            Some((_, kind, content)) => {
                return ([(header::CONTENT_TYPE, *kind)], *content).into_response();
            }
            None => Err(not_found()),
        },
        (&Method::GET, _) => api::get(visit, path),
        (&Method::POST, _) if visit.pulled.is_some() => Err(Error::new(
            ErrorCode::Usage,
            "a teammate's record can only be read",
        )
        .hint("leave `clone` out")),
        (&Method::POST, _) => api::post(&visit.site.service, path, body),
        _ => {
            return refusal(
                StatusCode::METHOD_NOT_ALLOWED,
                "this method is not served",
                "use GET or POST",
            );
        }
    };
    match answer {
        Ok(value) => json_response(StatusCode::OK, &value),
        Err(error) => json_response(status_of(&error), &ErrorDocument { error: &error }),
    }
}

async fn answer(site: Arc<Site>, request: Request) -> Response {
    let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
        .into_owned()
        .collect();
    if let Some(refusal) = site.turn_away(&request, &query) {
        return refusal;
    }
    let visit = match Visit::new(site, query) {
        Ok(visit) => visit,
        Err(error) => return json_response(status_of(&error), &ErrorDocument { error: &error }),
    };
    let (head, body) = request.into_parts();
    if head.uri.path() == "/events" && head.method == Method::GET {
        return stream::events(
            visit,
            head.headers
                .get("last-event-id")
                .and_then(|id| id.to_str().ok()),
        );
    }
    let Ok(body) = axum::body::to_bytes(body, LARGEST_BODY).await else {
        return refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is larger than 8 MiB",
            "put long text in a file, and name that",
        );
    };
    let answering = tokio::task::spawn_blocking(move || {
        route(
            &visit,
            &head.method,
            &Vec::from_iter(head.uri.path().split('/').filter(|part| !part.is_empty())),
            &body,
        )
    });
    answering
        .await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn handle(State(site): State<Arc<Site>>, request: Request) -> Response {
    let mut response = answer(site, request).await;
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

pub fn serve(port: u16, context: &Context, out: &mut Output) -> Result<Exit> {
    let unbound = |error| {
        Error::new(
            ErrorCode::Io,
            format!("cannot listen on port {port}: {error}"),
        )
        .hint("choose another with --port, or leave that out")
    };
    let service = Service::open(context, None)?;
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
        .map_err(unbound)?;
    let place = match service.client() {
        Ok(client) => client.internal_host().root().to_owned(),
        Err(_) => context.store.clone().unwrap_or_default(),
    };
    let title = place
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let site = Arc::new(Site {
        service,
        token: format!("{:.32}", store::random().map_err(unbound)?),
        port: listener.local_addr().map_err(unbound)?.port(),
        title,
    });
    out.text(format!(
        "http://127.0.0.1:{}/?token={}",
        site.port, site.token
    ));
    out.flush();
    let router = axum::Router::new()
        .fallback(handle)
        .with_state(site.clone());
    site.service.serve(async {
        let listener = tokio::net::TcpListener::from_std(listener).map_err(unbound)?;
        axum::serve(listener, router).await.map_err(unbound)
    })
}
