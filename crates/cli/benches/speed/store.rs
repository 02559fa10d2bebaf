//! Durable appends, and everything that meets a million events.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;

use lanelog_events::store::{Head, Store, Writer};
use lanelog_events::{Event, encode};
use serde_json::Value;

use crate::gate;
use crate::history::History;
use crate::support::clients::Web;
use crate::support::*;
use crate::timing::*;

/// Appends are timed this many at once, so that those which extend a file count too.
const APPENDS: usize = 100;

pub fn appends(history: &History) {
    let steps = history.batches.iter().cycle().take(APPENDS).cloned();
    beside_a_bare_write("100 durable appends of one step", &Vec::from_iter(steps));

    let recorded = history.batches.iter().flatten().cycle();
    let events = Vec::from_iter(recorded.take(100 * APPENDS).cloned());
    let hundreds = Vec::from_iter(events.chunks(100).map(<[Event]>::to_vec));
    beside_a_bare_write("100 durable appends of 100 events", &hundreds);
}

/// Times appending the batches, and writing and syncing their encoded bodies.
fn beside_a_bare_write(title: &str, batches: &[Vec<Event>]) {
    const ROUNDS: usize = 51;
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(folder.path().join("store"));
    store.key().unwrap();
    let writer = RefCell::new(Writer::open(&store).unwrap());
    let head = Cell::new(Head::START);
    let append = || {
        let mut writer = writer.borrow_mut();
        let mut batches = batches.to_vec();
        clock(|| {
            for events in &mut batches {
                let mut hold = writer.hold().unwrap();
                let mut seq = hold.catch_up(head.get(), |_| Ok(())).unwrap().seq;
                for event in events.iter_mut() {
                    seq = seq.next();
                    event.seq = seq;
                    event.cause = None;
                }
                head.set(hold.append(events).unwrap());
            }
        })
    };

    let encoded = |events: &Vec<Event>| -> Vec<u8> {
        events
            .iter()
            .flat_map(|event| encode(&event.body))
            .collect()
    };
    let writes = Vec::from_iter(batches.iter().map(encoded));
    let size = ROUNDS * writes.iter().map(Vec::len).sum::<usize>();
    let file = File::create(folder.path().join("prepared")).unwrap();
    file.write_all_at(&vec![0; size], 0).unwrap();
    file.sync_all().unwrap();
    let offset = Cell::new(0);
    let write = || {
        clock(|| {
            for bytes in &writes {
                file.write_all_at(bytes, offset.get()).unwrap();
                file.sync_data().unwrap();
                offset.set(offset.get() + bytes.len() as u64);
            }
        })
    };
    compare(
        title,
        ROUNDS,
        &[
            ("lanelog", &append),
            ("write and fdatasync, into a prepared file", &write),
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
            for line in lines {
                let value: Value = serde_json::from_str(&line.unwrap()).unwrap();
                std::hint::black_box(value);
            }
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
