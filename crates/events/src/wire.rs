//! The JSON documents that programs read, where they differ from what is stored.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Account, CONTRACT, CallSite, ChangedFile, CheckResult, Checks, Coverage, CrossCheck, Delivery,
    Digest, Event, Evidence, Finding, Millis, Oid, Seq, SessionId, Suppressed, TextRef, Timestamp,
    Verdict,
};

/// What one gate concluded and said.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Delivery")]
pub struct DeliveryDocument<'a> {
    pub contract: u32,
    pub session: SessionId,
    pub seq: Seq,
    pub at: Timestamp,
    pub verdict: Verdict,
    pub call_site: CallSite,
    pub head: &'a Option<Oid>,
    pub base: &'a Option<Oid>,
    /// All that stand, uncapped, in tier order.
    pub findings: &'a [Finding],
    /// What marks and ignores hid.
    pub suppressed: &'a Suppressed,
    /// How many findings were dropped because their file is gone.
    pub dropped: u32,
    /// How many findings were there before the change.
    pub inherited: u32,
    pub checks: Checks<CheckDocument<'a>>,
    pub coverage: &'a [Coverage],
    /// What each provider was trusted with, and why.
    pub providers: &'a [Evidence],
    pub notes: &'a [String],
    /// The findings are those of the previous delivery to the same audience.
    pub repeated: bool,
    /// The capped text that an agent is told.
    pub message: &'a str,
    /// The digest of the settings that applied.
    pub config: Digest,
    pub files: &'a [ChangedFile],
    pub duration_ms: Millis,
    /// What stands behind the verdict, as in `4 files; lint passed; test not run (final only)`.
    pub summary: String,
    /// Which files were read, and why the others were not. Absent in what release 0.1.0 delivered.
    pub account: Option<&'a Account>,
    /// One for each check whose judges the change touches.
    pub cross_checks: &'a [CrossCheck],
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Check")]
pub struct CheckDocument<'a> {
    #[serde(flatten)]
    pub result: &'a CheckResult,
    /// The file that holds its output, with secrets redacted.
    pub output_path: Option<String>,
    /// An earlier run with the same files and command stands in for this one.
    pub reused: bool,
}

impl Checks {
    pub fn document(
        &self,
        locate: &dyn Fn(TextRef) -> Option<PathBuf>,
    ) -> Checks<CheckDocument<'_>> {
        let checks = self.checks.iter().map(|result| CheckDocument {
            result,
            output_path: result
                .output
                .and_then(locate)
                .map(|path| path.to_string_lossy().into_owned()),
            reused: result.reused_from.is_some(),
        });
        Checks {
            overall: self.overall,
            checks: checks.collect(),
            error: self.error.clone(),
        }
    }
}

impl<'a> DeliveryDocument<'a> {
    pub fn new(
        event: &Event,
        delivery: &'a Delivery,
        locate: &dyn Fn(TextRef) -> Option<PathBuf>,
    ) -> Self {
        Self {
            contract: CONTRACT,
            session: event.session,
            seq: event.seq,
            at: event.at,
            verdict: delivery.verdict,
            summary: delivery.summary(),
            account: delivery.account.as_ref(),
            cross_checks: &delivery.cross_checks,
            call_site: delivery.call_site,
            head: &delivery.head,
            base: &delivery.base,
            findings: &delivery.findings,
            suppressed: &delivery.suppressed,
            dropped: delivery.dropped,
            inherited: delivery.inherited,
            checks: delivery.checks.document(locate),
            coverage: &delivery.coverage,
            providers: &delivery.providers,
            notes: &delivery.notes,
            repeated: delivery.repeated,
            message: &delivery.message,
            config: delivery.config,
            files: &delivery.files,
            duration_ms: delivery.duration_ms,
        }
    }
}
