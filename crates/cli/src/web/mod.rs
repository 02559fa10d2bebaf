//! `serve web`: the dashboard and its API, on loopback. It renders views and events, and sends
//! commands.

mod admission;
mod api;
mod assets;
mod change;
mod commands;
mod pages;
mod stream;
mod turns;
mod visit;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use lanelog_events::{ActorKind, store};
use lanelog_host::{Error, ErrorCode};
use serde_json::json;
use visit::Visit;

use crate::context::Context;
use crate::output::{ErrorDocument, Exit, Output};
use crate::service::Service;

type Result<T, E = Error> = std::result::Result<T, E>;

/// Room for the longest answer or feedback.
const LARGEST_BODY: usize = 2 * lanelog_host::run::LONGEST_TEXT;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src \
         'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

struct Site {
    service: Service,
    /// Whom its commands are sent as: whoever started it.
    actor: Option<ActorKind>,
    policy: Option<PathBuf>,
    /// It travels in each address and never in a cookie, which a browser would also send to any
    /// other port of this machine.
    token: String,
    port: u16,
    title: String,
    diffs: change::RecentDiffs,
}

/// Why a request is not served.
struct Refusal {
    status: StatusCode,
    error: Error,
}

impl Refusal {
    fn new(status: StatusCode, message: &str, hint: &str) -> Self {
        let error = Error::new(ErrorCode::Usage, message).hint(hint);
        Self { status, error }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = status_of(&error);
        Self { status, error }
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

fn not_found() -> Error {
    Error::new(ErrorCode::NotFound, "there is nothing at this address")
        .hint("start again from the dashboard's home page; docs/clients.md lists the API's routes")
}

fn route(visit: &Visit, method: &Method, path: &[&str], body: &[u8]) -> Result<Response, Refusal> {
    let document = match (method, path) {
        (&Method::GET, [] | ["ui", ..]) => {
            return Ok(pages::respond(visit, path.get(1..).unwrap_or_default()));
        }
        (&Method::GET, ["assets", .., name]) => return Ok(assets::respond(name)?),
        (&Method::GET, _) => api::get(visit, path)?,
        (&Method::POST, _) => commands::post(visit, path, body)?,
        _ => {
            return Err(Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this method is not served",
                "use GET or POST",
            ));
        }
    };
    Ok(json_response(StatusCode::OK, &document))
}

fn parts_of(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !part.is_empty()).collect()
}

async fn answer(site: Arc<Site>, request: Request) -> Result<Response, Refusal> {
    let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
        .into_owned()
        .collect();
    site.admit(&request, &query)?;
    let visit = Visit::new(site, query)?;
    let (head, body) = request.into_parts();
    if head.uri.path() == "/events" && head.method == Method::GET {
        let last_id = head.headers.get("last-event-id");
        return stream::events(visit, last_id.and_then(|id| id.to_str().ok()));
    }
    let too_large = |_| {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is larger than 8 MiB",
            "put long text in a file, and name that",
        )
    };
    let body = axum::body::to_bytes(body, LARGEST_BODY)
        .await
        .map_err(too_large)?;
    let own_fault = |_| {
        Refusal::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "lanelog met a fault of its own",
            "the terminal that runs `lanelog serve web` has the details",
        )
    };
    let answering = move || route(&visit, &head.method, &parts_of(head.uri.path()), &body);
    tokio::task::spawn_blocking(answering)
        .await
        .map_err(own_fault)?
}

/// Whether a person is looking, in a browser's window.
fn wants_page(request: &Request) -> bool {
    let accepted = request.headers().get(header::ACCEPT);
    let accepted = accepted.and_then(|kinds| kinds.to_str().ok());
    accepted.is_some_and(|kinds| kinds.contains("text/html"))
        || matches!(parts_of(request.uri().path())[..], [] | ["ui", ..])
}

async fn handle(State(site): State<Arc<Site>>, request: Request) -> Response {
    let wants_page = wants_page(&request);
    let mut response = match answer(site, request).await {
        Ok(response) => response,
        Err(refusal) if wants_page => pages::refused(&refusal),
        Err(Refusal { status, error }) => json_response(status, &ErrorDocument { error: &error }),
    };
    for (name, value) in HEADERS {
        let headers = response.headers_mut();
        headers
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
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
        actor: service.actor(),
        service,
        policy: context.policy.clone(),
        diffs: change::RecentDiffs::default(),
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
