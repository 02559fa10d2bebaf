//! Deliveries and views as `diff` sees them: without session ids, times and durations.

use lanelog_events::store::{Query, Record, StoreError};
use lanelog_events::{
    Body, CheckResult, Coverage, CoverageStatus, Delivery, Envelope, EventType, Finding, SessionId,
};
use serde_json::{Value, json};

fn finding(finding: &Finding) -> Value {
    json!({
        "id": finding.id,
        "tier": finding.tier,
        "kind": finding.kind,
        "rule": finding.rule,
        "path": finding.path,
        "line": finding.line,
        "freshness": finding.freshness,
        "sources": finding.sources,
        "mark": finding.mark.as_ref().map(|mark| mark.disposition),
    })
}

fn check(check: &CheckResult) -> Value {
    json!({
        "name": check.name,
        "status": check.status,
        "exit_code": check.exit_code,
        "flaky": check.flaky,
    })
}

fn source(source: &Coverage) -> Value {
    // A report grows old with time alone.
    let status = if source.is_whole() {
        CoverageStatus::Ok
    } else {
        source.status
    };
    json!({ "source": source.source, "status": status })
}

/// A delivery's facts must be loaded.
pub fn delivery(delivery: &Delivery) -> Value {
    json!({
        "verdict": delivery.verdict,
        "call_site": delivery.call_site,
        "findings": delivery.findings.iter().map(finding).collect::<Value>(),
        "checks": delivery.checks.checks.iter().map(check).collect::<Value>(),
        "coverage": delivery.coverage.iter().map(source).collect::<Value>(),
        "notice": delivery.notice,
        "dropped": delivery.dropped,
    })
}

fn envelope(envelope: &Envelope) -> Value {
    json!({
        "closure": envelope.closure,
        "reason": envelope.reason,
        "rounds": envelope.rounds,
        "summary": envelope.deliverable.summary,
        "files": envelope.deliverable.files,
        "question": envelope.question,
        "witness": envelope.witness.status,
        "input_tokens": envelope.usage.input_tokens,
        "output_tokens": envelope.usage.output_tokens,
        "exit_code": envelope.exit_code,
    })
}

/// How a session ended, with the verdicts on the way there.
/// `None` if it came to no delivery and no closure.
pub fn session(record: &dyn Record, session: SessionId) -> Result<Option<Value>, StoreError> {
    let mut verdicts = Vec::new();
    let mut last = None;
    let mut result = None;
    for event in record.events(Query {
        session: Some(session),
        ..Query::of(&[EventType::Delivered, EventType::Closed])
    })? {
        match event?.body {
            Body::Delivered(delivery) => {
                if let Some(earlier) = last.replace(delivery) {
                    verdicts.push(earlier.verdict);
                }
            }
            Body::Closed(closed) => result = Some(closed.result),
            _ => {}
        }
    }
    record.load(&last)?;
    record.load(&result)?;
    let mut outline = last.as_deref().map(delivery).unwrap_or_default();
    outline["history"] =
        json!({ "earlier_verdicts": verdicts, "envelope": result.as_deref().map(envelope) });
    Ok((last.is_some() || result.is_some()).then_some(outline))
}

pub fn view(mut rows: Vec<Value>) -> Value {
    for row in rows.iter_mut().filter_map(Value::as_object_mut) {
        row.retain(|column, _| {
            !["at", "started_at", "last_at", "duration_ms"].contains(&column.as_str())
        });
    }
    rows.into()
}
