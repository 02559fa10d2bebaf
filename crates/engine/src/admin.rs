//! Commands that are decided in one step, each in a short session of its own.

use lanelog_events::{
    Actor, Body, CommandRefused, FilesRewritten, PauseChanged, RefusalCode, SettingsReloaded,
    TextsPurged,
};

use crate::conversation::rewritten::rewritten;
use crate::{Scene, gate, provider};

/// `None` when the input is not such a command.
pub(crate) fn decide(scene: &Scene) -> Option<Vec<Body>> {
    let input = scene.input;
    let worktree = scene.session.worktree.clone();
    let outcome = match &input.body {
        Body::IngestRequested(request) => gate::ingest(scene, request),
        Body::MarkRequested(request) => match gate::mark(scene, request) {
            Ok(Body::MarkSet(mark)) => {
                let listed = gate::after_mark(scene, &mark);
                return Some([Body::MarkSet(mark)].into_iter().chain(listed).collect());
            }
            other => other,
        },
        Body::PauseRequested(request) => {
            let until = request.length.map(|length| input.at.plus(length));
            let allowed = if until.is_some() {
                person_only(&request.actor, "pause the checks")
            } else {
                Ok(())
            };
            allowed.map(|()| Body::PauseChanged(PauseChanged { worktree, until }))
        }
        Body::ReloadRequested(request) => person_only(&request.actor, "reload the configuration")
            .map(|()| {
                Body::SettingsReloaded(SettingsReloaded {
                    worktree,
                    seq: input.seq,
                    settings: request.settings.clone(),
                })
            }),
        Body::PurgeRequested(request) => {
            person_only(&request.actor, "remove texts from the record").map(|()| {
                Body::TextsPurged(TextsPurged {
                    texts: request.texts.clone(),
                })
            })
        }
        Body::UndoRequested(request) => Ok(Body::FilesRewritten(FilesRewritten {
            undone_at: Some(input.seq),
            ..rewritten(scene, &request.files)
        })),
        Body::PolicyChangeRequested(request) => provider::authority::change(scene, request),
        Body::InspectAnswered(answered) => return Some(provider::inspect(scene, answered)),
        Body::LogSalvaged(_) => return Some(Vec::new()),
        _ => return None,
    };
    Some(vec![outcome.unwrap_or_else(Body::CommandRefused)])
}

pub fn person_only(actor: &Actor, action: &str) -> Result<(), CommandRefused> {
    if actor.is_person() {
        return Ok(());
    }
    Err(CommandRefused {
        code: RefusalCode::PersonOnly,
        message: format!("only a person may {action}"),
        hint: "ask the person you work for to run this in their own terminal".to_owned(),
    })
}
