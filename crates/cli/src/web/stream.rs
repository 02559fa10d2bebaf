//! The log as server-sent events. An event's id is its sequence number, so a client catches up by
//! that.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use lanelog_events::Seq;
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;

use super::{Refusal, Result, Visit};

const POLL: Duration = Duration::from_millis(50);
static STREAMS: Semaphore = Semaphore::const_new(64);

/// With no place to start from, it starts with what happens next.
pub fn events(visit: Visit, last_id: Option<&str>) -> Result<Response, Refusal> {
    let Ok(after) = last_id
        .or(visit.query.get("after").map(String::as_str))
        .map(str::parse::<Seq>)
        .transpose()
    else {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "Last-Event-ID and `after` must be a sequence number",
            "send the id of the last event that you had",
        ));
    };
    let Ok(permit) = STREAMS.try_acquire() else {
        return Err(Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            "64 streams are open already",
            "close some",
        ));
    };
    // The channel is short, so a reader that stalls holds up only its own thread.
    let (sender, receiver) = mpsc::channel::<Result<Event, Infallible>>(16);
    std::thread::spawn(move || -> Result<()> {
        let _permit = permit;
        let reader = visit.reader();
        let after = match after {
            Some(after) => after,
            None => reader.views(None).last_seq()?,
        };
        let mut stream = reader.follow(after)?;
        let _ = sender.blocking_send(Ok(Event::default().retry(Duration::from_millis(500))));
        while !sender.is_closed() {
            let events = stream.take()?;
            for event in &events {
                let _ = sender.blocking_send(Ok(Event::default()
                    .id(event.seq.to_string())
                    .data(serde_json::json!(event).to_string())));
            }
            if events.is_empty() {
                std::thread::sleep(POLL);
            }
        }
        Ok(())
    });
    let events = Sse::new(ReceiverStream::new(receiver)).keep_alive(KeepAlive::default());
    Ok(events.into_response())
}
