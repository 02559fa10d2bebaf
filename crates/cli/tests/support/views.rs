//! Holds the views of a store against the state that the engine folds from the same log.

use std::path::Path;

use lanelog_engine::plan::Plan;
use lanelog_engine::run::Run;
use lanelog_engine::{State, evolve};
use lanelog_events::store::{Query, Record, Store};
use lanelog_events::{LayerStatus, SessionId, Stage};
use lanelog_projections::internal::Queries;
use lanelog_projections::{MARKS, Page, VIEWS, Views};

pub fn assert_views_agree_with_the_engine(store: &Path) {
    let store = Store::at(store);
    let record: &dyn Record = &store;
    let mut state = State::default();
    for event in record.events(Query::default()).unwrap() {
        evolve(&mut state, &event.unwrap());
    }
    record.load(&state).unwrap();
    let mut views = Views::of_store(&store);
    let mut queries = Views::of_store(&store).internal_queries();
    for view in VIEWS {
        queries.table(view, None).unwrap();
    }

    let marks = &state.repository.marks;
    assert_eq!(views.count(&MARKS).unwrap(), marks.len());
    for (id, mark) in marks {
        let row = queries.mark(*id).unwrap().unwrap();
        assert_eq!(row.disposition, mark.disposition);
        assert_eq!(row.proposal, mark.proposal);
    }

    let mut open_approvals = Vec::new();
    for (id, session) in &state.sessions {
        assert_eq!(queries.session(*id).unwrap().unwrap().kind, session.kind);
        if let Some(run) = &session.run {
            assert_run_agrees(&mut queries, *id, run);
            open_approvals.extend(run.approval.as_ref().map(|approval| approval.id));
        }
        if let Some(plan) = &session.plan {
            assert_plan_agrees(&mut views, plan);
            open_approvals.extend(plan.approval.as_ref().map(|approval| approval.id));
        }
    }
    let rows = queries.open_approvals(Page::INTERNAL_ALL).unwrap();
    let mut listed = Vec::from_iter(rows.iter().map(|row| row.id));
    listed.sort();
    open_approvals.sort();
    assert_eq!(listed, open_approvals);
}

fn assert_run_agrees(queries: &mut Queries, session: SessionId, run: &Run) {
    let row = queries.session(session).unwrap().unwrap();
    let state = match run.stage {
        Stage::Idle => "open",
        stage => stage.word(),
    };
    assert_eq!(row.state, state);
    assert_eq!(row.question, run.question);
    if run.result.is_some() {
        assert_eq!(queries.newest_envelope(session).unwrap(), run.result);
    }
}

fn assert_plan_agrees(views: &mut Views, plan: &Plan) {
    let row = views.plan(plan.id.as_str()).unwrap();
    let approval = plan.approval.as_ref().map(|approval| approval.id);
    assert_eq!(row.is_some(), plan.revision > 0 || approval.is_some());
    let Some(row) = row else {
        return;
    };
    assert_eq!(row.revision, plan.revision);
    assert_eq!(row.base, plan.base);
    assert_eq!(row.approval, approval);

    assert_eq!(row.candidate.is_some(), plan.candidate.is_some());
    if let Some((shown, candidate)) = row.candidate.as_ref().zip(plan.candidate.as_ref()) {
        assert_eq!(shown.merged, candidate.is_merged);
        let statuses = Vec::from_iter(candidate.layers.iter().map(|layer| layer.status));
        assert!(shown.layers.iter().map(|layer| &layer.status).eq(&statuses));
        if statuses.first() == Some(&LayerStatus::Passed) {
            assert_eq!(shown.commit, candidate.commit);
        }
    }

    for shown in &row.lanes {
        let is_draft = approval.is_some();
        assert!(
            plan.lanes.contains_key(&shown.id) || is_draft,
            "{}",
            shown.id
        );
    }
    for (id, lane) in &plan.lanes {
        let shown = row.lanes.iter().find(|shown| shown.id == *id);
        let shown = shown.unwrap_or_else(|| panic!("the view lacks {id}"));
        assert_eq!(shown.state, lane.standing.state);
        assert_eq!(shown.reason, lane.standing.reason);
        assert_eq!(shown.session, lane.standing.session);
        assert_eq!(shown.commit, lane.standing.commit);
        assert_eq!(shown.merged, lane.is_merged);
        assert_eq!(shown.owns, lane.spec.owns);
    }
}
