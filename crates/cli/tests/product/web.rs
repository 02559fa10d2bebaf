//! `serve web`: who is let in, the API, the stream of events, and the pages as the server sends
//! them.

use std::io::BufRead;

use serde_json::{Value, json};

use crate::support::clients::{Mcp, Web};
use crate::support::lanes::conducted;
use crate::support::reports::sarif;
use crate::support::runs::*;
use crate::support::*;

fn word(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn every_route_needs_the_token_and_this_server_s_own_host_and_origin() {
    let repo = Repo::new();
    repo.gate("");
    let web = Web::start(&repo, "");
    assert!(web.address.starts_with("127.0.0.1:"));
    let host = format!("Host: {}\r\n", web.address);
    let bearer = format!("Authorization: Bearer {}\r\n", web.token);
    for request in [
        "GET /",
        "GET /assets/app.js",
        "GET /events",
        "GET /sessions",
        "GET /nowhere",
        "POST /approvals/x",
    ] {
        for (headers, status) in [
            (host.clone(), 401),
            (
                format!("{host}Authorization: Bearer {}\r\n", &web.token[1..]),
                401,
            ),
            (bearer.clone(), 403),
            (format!("Host: elsewhere.example\r\n{bearer}"), 403),
            (format!("{host}{bearer}Origin: http://127.0.0.1:1\r\n"), 403),
            (format!("{host}{bearer}Origin: null\r\n"), 403),
        ] {
            assert_eq!(
                web.send(request, &headers, "").status,
                status,
                "{request} with {headers}"
            );
        }
    }
    let home = web.send(&format!("GET /?token={}", web.token), &host, "");
    assert!(
        home.status == 200
            && home
                .head
                .contains("content-security-policy: default-src 'none'"),
        "{}",
        home.head
    );
    assert_ne!(Web::start(&repo, "").token, web.token);
    repo.run(&format!(
        "serve web --port {}",
        web.address.rsplit(':').next().unwrap()
    ))
    .exits(4)
    .says("cannot listen");
}

#[test]
fn empty_pages_say_what_to_do_and_bad_requests_say_what_is_wrong() {
    let repo = Repo::new().unaudited();
    let web = Web::start(&repo, "");
    for (path, next) in [
        ("/", "lanelog run"),
        ("/ui/plans", "lanelog lane add"),
        ("/ui/sessions", "lanelog gate"),
        ("/ui/findings", "lanelog ingest"),
    ] {
        assert!(web.page(path).contains(next), "{path}");
    }
    for path in [
        "/lanes/none/evidence",
        "/plans/none",
        "/sessions/0123456789",
        "/deliveries/9",
        "/texts/x",
        "/findings/x",
        "/ui/x",
        "/assets/x",
    ] {
        web.answers(&format!("GET {path}"), "", 404);
    }
    assert!(
        web.answers("GET /sessions?limit=many", "", 400)
            .contains("`limit` must be a whole number")
    );
    assert!(
        web.answers("POST /approvals/x", "{", 400)
            .contains("the body is not this command's")
    );
    web.answers("POST /approvals/x", &" ".repeat(8 << 20), 400);
    assert!(
        web.answers("POST /approvals/x", &" ".repeat((8 << 20) + 1), 413)
            .contains("larger than 8 MiB")
    );
    web.answers("DELETE /sessions", "", 405);
}

#[test]
fn lists_are_paged() {
    let repo = Repo::new();
    let newest_first = Vec::from_iter(
        (0..3)
            .map(|_| repo.gate("")["session"].clone())
            .collect::<Vec<_>>()
            .into_iter()
            .rev(),
    );
    let web = Web::start(&repo, "");
    let first = web.get("/deliveries?limit=2");
    let second = web.get("/deliveries?limit=2&offset=2");
    let items = [&first, &second]
        .into_iter()
        .flat_map(|page| page["items"].as_array().unwrap());
    assert_eq!(
        Vec::from_iter(items.map(|row| row["session"].clone())),
        newest_first
    );
    assert_eq!(
        json!([first["next_offset"], second["next_offset"]]),
        json!([2, null])
    );
}

#[test]
fn the_stream_is_live_catches_up_and_is_bounded() {
    let repo = Repo::new();
    repo.gate("");
    let web = Web::start(&repo, "");
    let ids = |headers: &str| {
        let lines = web
            .open("GET /events", &format!("{}{headers}", web.admitted()), "")
            .lines()
            .map(Result::unwrap);
        let mut lines = lines
            .skip_while(|line| !line.starts_with("retry"))
            .peekable();
        lines.peek().unwrap();
        lines.filter_map(|line| line.strip_prefix("id: ")?.parse::<u64>().ok())
    };
    let before = repo.list("log").len() as u64;
    let mut live = ids("");
    repo.gate("");
    assert_eq!(live.next(), Some(before + 1));
    let after = repo.list("log").len() as u64;
    assert!(
        ids("Last-Event-ID: 2\r\n")
            .take(after as usize - 2)
            .eq(3..=after)
    );

    let open = Vec::from_iter((0..65).map(|_| web.open("GET /events", &web.admitted(), "")));
    let statuses = Vec::from_iter(
        open.into_iter()
            .map(|mut reply| (reply.fill_buf().unwrap()[9..12].to_vec(), reply)),
    );
    assert!(statuses.iter().any(|(status, _)| status == b"429"));
}

#[test]
fn a_run_is_answered_revised_and_approved_through_the_api() {
    let script = "[ $LANELOG_ROUND != 1 ] || { echo 'Which colour?'; exit 10; }; echo good \
                  $LANELOG_ROUND > a.txt";
    let repo = with_agent(script, &check("test", IS_GOOD, ""));
    repo.run("run Paint");
    let web = Web::start(&repo, "");
    let session = format!(
        "/sessions/{}",
        word(&web.get("/sessions")["items"][0]["id"])
    );
    assert!(web.page("/").contains("Which colour?"));
    web.post(&format!("{session}/input"), json!({ "input": "blue" }), 200);
    let approval_of = |work: &str| {
        eventually(|| web.page(&format!("/ui{session}")).contains(work));
        format!("/approvals/{}", word(&web.get(&session)["approval"]["id"]))
    };
    let first = approval_of("+good 2");
    web.post(
        &first,
        json!({ "decision": "revise", "feedback": "darker" }),
        200,
    );
    let second = approval_of("+good 3");
    assert_eq!(
        web.post(&first, json!({ "decision": "approve" }), 409)["code"],
        "approval_closed"
    );
    web.post(&second, json!({ "decision": "approve" }), 200);
    eventually(|| web.get(&session)["envelope"]["closure"] == "success");
    web.post(&format!("{session}/cancel"), json!({}), 409);
    assert!(repo.read("../told-3").contains("darker"));
}

#[test]
fn a_lane_s_evidence_has_its_checks() {
    let repo = conducted(&check("test", "echo fine", ""));
    repo.lane("a", "echo 1 > a", "").ok("conduct");
    let answer = Web::start(&repo, "").get("/lanes/a/evidence");
    let refs = &answer["evidence"][0]["evidence_refs"];
    assert_eq!(
        json!([
            answer["lane_id"],
            refs["schema_version"],
            refs["source"],
            refs["checks"][0]["name"]
        ]),
        json!(["a", 1, "lane_checks", "test"])
    );
    let keys = |value: &Value| Vec::from_iter(value.as_object().unwrap().keys().cloned()).join(" ");
    assert_eq!(keys(&answer["evidence"][0]), "id created_at evidence_refs");
    assert_eq!(
        keys(refs),
        "schema_version source manifest_path overall started_at finished_at checks error"
    );
}

#[test]
fn outside_text_is_escaped_and_a_proposed_mark_can_be_confirmed() {
    let repo = Repo::new();
    repo.write("<i>.py", leak(1));
    let mut report = sarif(&[("%3Ci%3E.py", 1, "error")]);
    report["runs"][0]["results"][0]["message"]["text"] = json!("<script>alert(1)</script>");
    repo.ingest("", report);
    let delivery = repo.gate("");
    let id = delivery.id(0);
    let session = word(&delivery["session"]);
    repo.agent()
        .ok(&format!("mark {id} false-positive --reason '<b>fine</b>'"));
    let web = Web::start(&repo, "");
    for path in [
        "findings".to_owned(),
        format!("findings/{}", delivery.id(1)),
        format!("sessions/{session}"),
        format!("deliveries/{}", delivery["seq"]),
    ] {
        let page = web.page(&format!("/ui/{path}"));
        assert!(
            page.contains("&lt;script&gt;alert")
                && ["<script>", "<i>", "<b>"]
                    .iter()
                    .all(|tag| !page.contains(tag)),
            "{page}"
        );
    }
    assert_eq!(repo.gate("")["verdict"], "blocked");
    web.post(
        &format!("/findings/{id}/mark"),
        json!({ "disposition": "false-positive", "reason": "fine" }),
        200,
    );
    assert_eq!(repo.gate("")["verdict"], "pass");
}

#[test]
fn one_session_has_the_same_verdicts_and_envelope_in_every_client() {
    let repo = with_agent(
        "[ $LANELOG_ROUND = 1 ] && echo bad > a.txt || echo good > a.txt",
        &check("test", IS_GOOD, ""),
    );
    let envelope = repo.closes("run Go --approval on-green", "success", 0);
    let session = word(&envelope["session"]);
    repo.ok(&format!("export {session} --to ../run.bundle"));
    assert_eq!(
        Mcp::start(&repo, "").call("status", json!({ "session": session }))["result"],
        envelope
    );
    let verdicts =
        |rows: &[Value]| Vec::from_iter(rows.iter().map(|row| word(&row["verdict"]).to_owned()));
    assert_eq!(verdicts(&repo.list("view deliveries")), ["blocked", "pass"]);

    let store = Web::start(&repo, "");
    let bundle = Web::start(&repo.at("tmp"), "--store ../run.bundle");
    for web in [&store, &bundle] {
        assert_eq!(
            web.get(&format!("/sessions/{session}"))["envelope"],
            envelope
        );
        assert_eq!(
            verdicts(web.get("/deliveries")["items"].as_array().unwrap()),
            ["pass", "blocked"]
        );
        let page = web.page(&format!("/ui/sessions/{session}"));
        assert!(
            [">blocked<", ">pass<", ">success<"]
                .iter()
                .all(|badge| page.contains(badge)),
            "{page}"
        );
        let steps =
            (1..40).map(|step| web.page(&format!("/ui/sessions/{session}/replay?step={step}")));
        assert!(
            steps
                .filter(|page| page.contains("The exact message"))
                .any(|page| page.contains("it is not good"))
        );
    }
    mentions(
        &bundle.post(&format!("/sessions/{session}/cancel"), json!({}), 400)["message"],
        "can only be read",
    );
}

#[test]
fn an_old_findings_page_tells_its_newest_part_and_says_so() {
    let repo = Repo::new();
    let id = repo.write("a.py", leak(1)).gate("").id(0);
    let web = Web::start(&repo, "");
    let page = format!("/ui/findings/{id}");
    let gates = |count: u32| {
        repo.sh(&format!(
            "for _ in $(seq {count}); do lanelog gate || true; done"
        ))
    };
    assert!(!web.page(&page).contains("part of the log"));
    gates(100);
    let told = web.page(&page);
    assert!(
        told.contains("part of the log") && told.contains("blocked") && !told.contains("99 later"),
        "{told}"
    );
    assert_eq!(
        web.get(&format!("/findings/{id}"))["events"][1]["repeats"],
        100
    );
    repo.sh("rm a.py");
    gates(100);
    assert!(web.page(&page).contains("gone: no source"));
}
