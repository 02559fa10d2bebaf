//! Sessions recorded from the real binary, and stores that are filled by having the engine live
//! them again.

use lanelog_events::store::{Record, Store};
use lanelog_events::{Digest, Event, Seq, SessionId};
use lanelog_host::Runtime;
use serde_json::json;

use crate::support::*;

pub struct History {
    repo: Repo,
    pub batches: Vec<Vec<Event>>,
}

impl History {
    /// A conversation of eight turns on this project's sources, gates by hand and at commits, and a
    /// run.
    pub fn record() -> Self {
        let stream = "[ $1 != --version ] || exit; cat $HOME/stream; echo // more >> lib.rs";
        let agent = format!(
            "[agents.claude]\ncommand = [\"sh\", \"-c\", {}, \"sh\"]\n",
            json!(stream)
        );
        let repo =
            Repo::configured(&(agent + &check("lint", "! grep -n TODO *.rs", ""))).unaudited();
        repo.sh(&format!(
            "cp {}/*.rs .",
            project("crates/events/src").display()
        ));
        repo.commit();
        for turn in 0..8 {
            repo.hook(
                "claude",
                "UserPromptSubmit",
                json!({ "prompt": format!("Do step {turn}") }),
            );
            repo.sh(&format!(
                "for file in $(ls *.rs | head -{}); do echo // {turn} >> $file; done",
                1 + turn % 5
            ));
            repo.write(
                "new.rs",
                match turn {
                    2 => leak(1),
                    5 => "// TODO".to_owned(),
                    _ => "// fine".to_owned(),
                },
            );
            repo.hook(
                "claude",
                "Stop",
                json!({ "last_assistant_message": format!("Step {turn} is done") }),
            );
            if turn % 3 == 1 {
                repo.sh("lanelog gate; git add -A; lanelog hook git");
                repo.commit();
            }
        }
        repo.hook("claude", "SessionEnd", json!({}));
        let call = |id: u32| {
            let tool = json!({
                "type": "tool_use",
                "id": id.to_string(),
                "name": "Read",
                "input": { "file_path": "lib.rs" },
            });
            let message = json!({
                "id": id.to_string(),
                "model": "large",
                "usage": { "input_tokens": 900 * id, "output_tokens": 70 },
                "content": [tool],
            });
            let result = json!({
                "type": "user",
                "message": { "content": [{ "tool_use_id": id.to_string() }] },
            });
            format!(
                "{}\n{result}\n",
                json!({ "type": "assistant", "session_id": "c", "message": message })
            )
        };
        repo.write(
            "../home/stream",
            (0..12).map(call).collect::<String>() + r#"{"type":"result","is_error":false}"#,
        );
        repo.ok("run 'Add more' --approval on-green");

        let store = Store::at(repo.store());
        let mut batches = Vec::new();
        let record = &store as &dyn Record;
        let mut reader = store.batches(Seq(1)).unwrap();
        while let Some(batch) = reader.next_batch().unwrap() {
            batches.push(batch.events().unwrap());
        }
        for event in batches.iter().flatten() {
            record.load(&event.body).unwrap();
        }
        Self { repo, batches }
    }

    /// A copy of the recorded repository, whose store has at least this many events.
    pub fn repeated(&self, events: u64) -> Repo {
        // In memory, where a sync costs nothing.
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        let repo = Repo::unborn().unaudited();
        let shell = repo
            .with("FROM", self.repo.root.to_str().unwrap())
            .with("STORE", folder.path().to_str().unwrap());
        shell.sh("cp -r $FROM/. .; cp -r .git/lanelog/. $STORE");
        let mut runtime = Runtime::open(&Store::at(folder.path())).unwrap();
        let mut rounds = 0u64..;
        while runtime.head().is_none_or(|head| head.seq.0 < events) {
            let round = rounds.next();
            for batch in &self.batches {
                let inputs = batch
                    .iter()
                    .filter(|event| event.cause.is_none())
                    .map(|event| event.body.clone());
                let session = SessionId::from_digest(&Digest::of_value(&(round, batch[0].session)));
                let worktree =
                    lanelog_engine::Part::Worktree(serde_json::from_value(json!("main")).unwrap());
                runtime
                    .commit(session, |_| inputs.collect(), &[worktree])
                    .unwrap();
            }
        }
        shell.sh("rm -r .git/lanelog $STORE/cache; cp -r $STORE .git/lanelog; sync");
        repo
    }
}
