//! `approvals`.

use lanelog_events::text;
use lanelog_host::Result;
use lanelog_projections::Page;

use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, local_time, plain};
use crate::render::run::verdict_with;

pub fn list(context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = context.reader()?;
    let mut queries = reader.queries();
    let open = queries.open_approvals(Page::INTERNAL_ALL)?;
    let asking = queries.sessions_with_question(Page::INTERNAL_ALL)?;
    let mut rows = Vec::new();
    for approval in &open {
        let session = queries.session(approval.session)?;
        let name = session.and_then(|session| session.name);
        let verdict = approval
            .verdict
            .map(|verdict| verdict_with(verdict, approval.summary.as_ref()));
        rows.push(vec![
            bold(approval.id),
            dim(local_time(approval.at)),
            plain(format!("session {}", approval.session)),
            plain(name.unwrap_or_default()),
            plain(
                verdict
                    .as_deref()
                    .unwrap_or("a plan: `lanelog plan show` has it"),
            ),
            plain(text::sample(&approval.artifact.files, 3)),
        ]);
    }
    out.rows(&open, |out| {
        out.table("", rows);
        out.text(if open.is_empty() {
            "No approval is open."
        } else {
            "Answer with `lanelog approve`, `revise` or `reject`. `lanelog show SESSION --diff` \
             shows the work."
        });
        for session in asking {
            let id = session.id;
            let asker = session.name.unwrap_or(id.to_string());
            if let Some(question) = session.question {
                let question = text::line(&question, 200);
                out.text(format!("{asker} asks: {question}"));
                out.text(format!("  lanelog supply-input {id} \"…\""));
            }
        }
    });
    Ok(Exit::Passed)
}
