//! A delivery, for a person at a terminal. It depends on the record alone, so `show` prints it as
//! it was given.

use lanelog_events::store::Record;
use lanelog_events::wire::DeliveryDocument;
use lanelog_events::{
    Audience, CheckResult, CheckStatus, Coverage, CoverageStatus, Delivery, Event, Finding, Kind,
    Omission, Seq, Surface, Verdict, Withheld, text, tier_counts,
};

use crate::output::{Output, Span, align, bold, dim, plain, toned};

const ROWS_PER_SECTION: usize = 20;
const SUMMARY_CHARS: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    AsGiven,
    /// Every finding, and those that do not stand.
    Whole,
}

/// Its facts must be loaded.
pub fn print(
    out: &mut Output,
    record: &dyn Record,
    event: &Event,
    delivery: &Delivery,
    extent: Extent,
) {
    out.result(
        &DeliveryDocument::new(event, delivery, &|text| record.text_path(text)),
        |out, _| match (delivery.audience, extent) {
            (Audience::Agent, Extent::AsGiven) => {
                out.text(&delivery.message);
                out.text(format!("\nAll of it: lanelog show {} --all", event.seq));
            }
            _ => render(out, event.seq, delivery, extent),
        },
    );
}

/// `blocked: 1 blocker, 2 advisories`, or `pass: 4 files; lint passed`.
pub fn headline(delivery: &Delivery) -> String {
    let verdict = delivery.verdict;
    match tier_counts(delivery.findings.iter()) {
        Some(counts) if verdict == Verdict::Blocked => format!("{verdict}: {counts}"),
        Some(counts) => format!("{verdict}: {counts}; {}", delivery.summary()),
        None => format!("{verdict}: {}", delivery.summary()),
    }
}

pub fn row(finding: &Finding) -> Vec<Span> {
    let summary = text::line(
        finding.message.lines().next().unwrap_or_default(),
        SUMMARY_CHARS,
    );
    let labels: String = finding
        .labels()
        .iter()
        .map(|label| format!(" ({label})"))
        .collect();
    let sources = if finding.kind == Kind::Check {
        String::new()
    } else {
        text::list(&finding.sources)
    };
    vec![
        plain(finding.place().unwrap_or_default()),
        bold(&finding.rule),
        dim(sources),
        dim(finding.id),
        plain(summary + &labels),
    ]
}

fn render(out: &mut Output, seq: Seq, delivery: &Delivery, extent: Extent) {
    let headline = headline(delivery);
    let padding = " ".repeat(64usize.saturating_sub(headline.len()));
    out.line([
        toned(delivery.verdict, headline),
        plain(padding),
        dim(format!("  #{seq}, {}", delivery.duration_ms)),
    ]);

    let shown = if extent == Extent::Whole {
        usize::MAX
    } else {
        ROWS_PER_SECTION
    };
    for heading in &delivery.headings {
        let mut findings = delivery
            .findings
            .iter()
            .filter(|finding| finding.surface == heading.surface);
        let listed: Vec<&Finding> = findings.by_ref().take(shown).collect();
        out.blank();
        out.line([bold(&heading.title)]);
        for (finding, line) in listed
            .iter()
            .zip(align("  ", listed.iter().copied().map(row).collect()))
        {
            out.line(line);
            for evidence in finding.message.lines().skip(1) {
                out.line([dim("    | "), plain(evidence)]);
            }
        }
        let rest = findings.count();
        if rest > 0 {
            out.text(format!("  and {rest} more: lanelog show {seq} --all"));
        }
    }
    if let Some(account) = &delivery.account
        && extent == Extent::Whole
        && !account.omitted.is_empty()
    {
        out.blank();
        out.line([bold("Not read")]);
        out.table("  ", account.omitted.iter().map(omission_row).collect());
    }
    if extent == Extent::Whole && !delivery.withheld.is_empty() {
        out.blank();
        out.line([bold("Not listed to the agent")]);
        out.table("  ", delivery.withheld.iter().map(withheld_row).collect());
    }

    let gaps = delivery.gaps();
    if !gaps.is_empty() {
        out.blank();
        out.line([toned(Verdict::Unverified, "Not verified")]);
        for gap in &gaps {
            out.text(format!("  {gap}"));
        }
    }
    let footer = footer(seq, delivery);
    if !footer.is_empty() && (!gaps.is_empty() || !delivery.findings.is_empty()) {
        out.blank();
    }
    for line in footer {
        out.text(line);
    }
}

fn omission_row(omission: &Omission) -> Vec<Span> {
    vec![
        plain(&omission.path),
        plain(omission.cause.word().replace('_', " ")),
        dim(omission.detail.as_deref().unwrap_or_default()),
    ]
}

pub fn withheld_row(Withheld { finding, because }: &Withheld) -> Vec<Span> {
    let (_, why) = lanelog_replay::explain::fate(finding, Some(because));
    vec![
        plain(finding.place().unwrap_or_default()),
        bold(&finding.rule),
        dim(finding.id),
        plain(why),
    ]
}

/// What ran, what else there is to know, and where to go from here.
fn footer(seq: Seq, delivery: &Delivery) -> Vec<String> {
    let check = |check: &CheckResult| {
        let note = match (check.status, check.reused_from) {
            (_, Some(earlier)) => format!("reused from #{earlier}"),
            (CheckStatus::Skipped, _) => check.detail.clone().unwrap_or_default(),
            _ => check.duration_ms.to_string(),
        };
        format!("{} {} ({note})", check.name, check.status)
    };
    let source = |source: &Coverage| match source.status {
        CoverageStatus::Ok => format!(
            "{}{}",
            source.source,
            source
                .detail
                .as_ref()
                .map(|detail| format!(" ({detail})"))
                .unwrap_or_default()
        ),
        CoverageStatus::Aged => {
            format!(
                "{} (aged: {})",
                source.source,
                source.detail.as_deref().unwrap_or_default()
            )
        }
        status => format!("{} ({status})", source.source),
    };
    let checks = &delivery.checks.checks;
    let mut lines = Vec::new();
    if !checks.is_empty() {
        lines.push(format!("Checks: {}", text::list(checks.iter().map(check))));
    }
    if delivery.coverage.len() > 1 {
        let sources = text::list(delivery.coverage.iter().map(source));
        lines.push(format!("Sources: {sources}"));
    }
    lines.extend(delivery.notes.iter().chain(&delivery.notice).cloned());

    let unwell = checks.iter().find(|check| {
        matches!(check.status, CheckStatus::Failed | CheckStatus::Unrunnable)
            && check.output.is_some()
    });
    if let Some(check) = unwell {
        let name = shell_words::quote(check.name.as_str());
        lines.push(format!("Output: lanelog show {seq} --check {name}"));
    }
    let hidden = || {
        delivery
            .withheld
            .iter()
            .find(|withheld| withheld.because.is_suppression())
            .map(|withheld| &withheld.finding)
    };
    if let Some(finding) = delivery.findings.first().or_else(hidden) {
        lines.push(format!("Why: lanelog explain {}", finding.id));
    }
    let markable = delivery.blockers().find(|finding| {
        (finding.kind != Kind::Check || finding.surface == Surface::HiddenFailures)
            && finding.surface != Surface::ProviderBlockers
    });
    if let Some(finding) = markable {
        lines.push(format!(
            "If it is wrong, a person can say so: lanelog mark {} false-positive --reason \"…\"",
            finding.id
        ));
    }
    lines
}
