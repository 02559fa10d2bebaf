//! Durable appends, and everything that meets a million events.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;

use lanelog_events::store::{Head, Store, Writer};
use lanelog_events::*;
use serde_json::Value;

use crate::gate;
use crate::history::History;
use crate::support::clients::Web;
use crate::support::*;
use crate::timing::*;

/// Appends are timed this many at once, so that those which extend a file count too.
const APPENDS: usize = 100;

pub fn appends(history: &History) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(folder.path().join("store"));
    let writer = RefCell::new(store.key().and_then(|_| Writer::open(&store)).unwrap());
    let head = Cell::new(Head::START);
    let append = |events: &mut Vec<Event>| {
        let mut writer = writer.borrow_mut();
        let mut hold = writer.hold().unwrap();
        let after = hold.catch_up(head.get(), |_| Ok(())).unwrap().seq;
        events
            .iter_mut()
            .zip(after.0 + 1..)
            .for_each(|(event, seq)| (event.seq, event.cause) = (Seq(seq), None));
        head.set(hold.append(events).unwrap());
    };
    let ours = |batches: &[Vec<Event>]| {
        let mut batches = batches.to_vec();
        clock(|| batches.iter_mut().for_each(append))
    };

    let steps = Vec::from_iter(history.batches.iter().cycle().take(APPENDS).cloned());
    let bytes = Vec::from_iter(
        steps
            .iter()
            .map(|step| Vec::from_iter(step.iter().flat_map(|event| encode(&event.body)))),
    );
    let file = File::create(folder.path().join("prepared")).unwrap();
    let offset = Cell::new(0);
    file.write_all_at(&vec![0; 64 << 20], 0)
        .and_then(|()| file.sync_all())
        .unwrap();
    let write = |bytes: &Vec<u8>| {
        file.write_all_at(bytes, offset.replace(offset.get() + bytes.len() as u64))
            .and_then(|()| file.sync_data())
            .unwrap()
    };
    compare(
        "100 durable appends of one step",
        51,
        &[
            ("lanelog", &|| ours(&steps)),
            ("write and fdatasync, into a prepared file", &|| {
                clock(|| bytes.iter().for_each(write))
            }),
        ],
    );

    let events = Vec::from_iter(
        history
            .batches
            .iter()
            .flatten()
            .cycle()
            .take(100 * APPENDS)
            .cloned(),
    );
    let hundreds = Vec::from_iter(events.chunks(100).map(<[Event]>::to_vec));
    let database = rusqlite::Connection::open(folder.path().join("events.sqlite")).unwrap();
    database
        .execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (seq \
             INTEGER PRIMARY KEY, session, at, data)",
        )
        .unwrap();
    let insert = |events: &Vec<Event>| {
        let transaction = database.unchecked_transaction().unwrap();
        let mut statement = database
            .prepare_cached("INSERT INTO events (session, at, data) VALUES (?, ?, ?)")
            .unwrap();
        for event in events {
            statement
                .execute((event.session.bits() as i64, event.at.0, encode(&event.body)))
                .unwrap();
        }
        transaction.commit().unwrap();
    };
    compare(
        "100 durable appends of 100 events",
        21,
        &[
            ("lanelog", &|| ours(&hundreds)),
            ("SQLite, WAL, synchronous=FULL", &|| {
                clock(|| hundreds.iter().for_each(insert))
            }),
        ],
    );
}

fn reading(million: &Repo) {
    million.sh("lanelog log -o jsonl > ../events.jsonl; sync");
    println!(
        "A million events: {}",
        million
            .sh("wc -l < ../events.jsonl; du -shc ../events.jsonl .git/lanelog/log | head -2")
            .replace(['\n', '\t'], " ")
    );
    let parse = || {
        let lines = BufReader::new(File::open(million.outside("events.jsonl")).unwrap()).lines();
        clock(|| {
            lines.for_each(|line| {
                drop(std::hint::black_box(
                    serde_json::from_str::<Value>(&line.unwrap()).unwrap(),
                ))
            })
        })
    };
    let passes = |arguments| clock(|| drop(million.ok(arguments)));
    compare(
        "Reading them",
        3,
        &[
            ("serde_json, from JSONL", &parse),
            ("verify", &|| passes("verify")),
            ("replay", &|| passes("replay")),
        ],
    );
    println!(
        "  peaks: verify {} MiB, replay {} MiB",
        measure(million, "verify").1,
        measure(million, "replay").1
    );
}

fn pages(thousand: &Repo, million: &Repo) {
    let serve = |repo: &Repo| {
        let old = repo
            .list("view sessions")
            .into_iter()
            .rev()
            .skip(8)
            .find(|row| row["kind"] == "run")
            .unwrap();
        let old_finding = repo.write("new.rs", leak(1)).gate("--no-checks").id(0);
        repo.write("new.rs", "")
            .commit()
            .lane("a", "Go", "--owns lib.rs")
            .run("conduct");
        let delivery = repo.write("fresh.py", leak(2)).gate("--no-checks");
        let session = old["id"].as_str().unwrap();
        let finding = delivery.id(0);
        let paths = [
            ("home", String::new()),
            ("sessions", "sessions".to_owned()),
            ("a session", format!("sessions/{session}")),
            ("its replay", format!("sessions/{session}/replay?step=20")),
            ("a delivery", format!("deliveries/{}", delivery["seq"])),
            ("plans", "plans".to_owned()),
            ("a plan", "plans/default".to_owned()),
            ("findings", "findings".to_owned()),
            ("a new finding", format!("findings/{finding}")),
            (
                "a finding that recurs through the whole log",
                format!("findings/{old_finding}"),
            ),
        ];
        (Web::start(repo, ""), paths)
    };
    let sites = [thousand, million].map(serve);
    for (index, (name, _)) in sites[0].1.iter().enumerate() {
        let load = |site: usize| {
            clock(|| {
                drop(
                    sites[site]
                        .0
                        .page(&format!("/ui/{}", sites[site].1[index].1)),
                )
            })
        };
        compare(
            &format!("Page: {name}"),
            if name.contains("recurs") { 3 } else { 51 },
            &[
                ("a thousand events", &|| load(0)),
                ("a million", &|| load(1)),
            ],
        );
    }
}

pub fn million(history: &History, workspace: &Repo) {
    let [thousand, tenth, million] =
        [1000, 100_000, 1_000_000].map(|events| history.repeated(events));
    reading(&million);
    compare(
        "rebuild",
        3,
        &[
            ("100,000 events", &|| time(&mut tenth.command("rebuild"))),
            ("a million", &|| time(&mut million.command("rebuild"))),
        ],
    );

    million.sh("cp -r .git/lanelog ../copy; sync");
    let [empty, full] = [workspace.outside("empty"), million.outside("copy")]
        .map(|store| workspace.with("LANELOG_STORE", store.to_str().unwrap()));
    println!(
        "The first gate of a new release, on a million events: {:.2?}",
        gate::gate(&full)
    );
    compare(
        "A gate in 5,000 files",
        200,
        &[
            ("an empty store", &|| gate::gate(&empty)),
            ("a million events", &|| gate::gate(&full)),
        ],
    );
    compare(
        "A hook there",
        200,
        &[
            ("an empty store", &|| gate::hook(&empty)),
            ("a million events", &|| gate::hook(&full)),
        ],
    );
    pages(&thousand, &million);
}
