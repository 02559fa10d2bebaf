//! Flags, formats and exit codes that hold everywhere.

use serde_json::Value;

use crate::support::*;

#[test]
fn errors_exit_4_and_are_json_when_that_was_asked_for() {
    let repo = Repo::new();
    let schema = validator("error");
    repo.at("home")
        .run("gate")
        .exits(4)
        .says("not inside a git working tree");
    repo.run("gate --staged --all")
        .exits(4)
        .says("cannot be used with");
    for (place, arguments, code) in [
        ("home", "gate -o json", "not_a_repository"),
        ("repo", "--output=jsonl gate --wrong", "usage"),
        ("repo", "-o json show 99", "not_found"),
    ] {
        let error = repo.at(place).run(arguments).exits(4).json();
        assert_valid(&schema, &error);
        assert_eq!([&error["type"], &error["code"]], ["error", code]);
    }
    repo.ok("--help").says("Exit codes");
}

#[test]
fn a_newer_configuration_asks_for_a_newer_lanelog() {
    Repo::configured("min_version = \"99.0\"\nnovelty = 1\n")
        .run("gate")
        .exits(4)
        .says("asks for lanelog 99.0")
        .omits("novelty");
}

#[test]
fn folder_and_store_can_be_named() {
    let repo = Repo::new();
    repo.write("a.py", leak(1))
        .at("home")
        .run("gate -C ../repo --store ../other")
        .exits(1);
    assert!(!repo.store().exists());
    repo.at("home")
        .with("LANELOG_STORE", "../other")
        .ok("show")
        .says("a.py:2");
}

#[test]
fn jsonl_prints_the_events_as_the_log_has_them() {
    let repo = Repo::configured(&check("test", "true", ""));
    let printed = repo.ok("gate -o jsonl").out;
    assert_eq!(printed, repo.ok("log -o jsonl").out);
    let events: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        (&events[0]["type"], &events[0]["cause"], &events[2]["cause"]),
        (&"session_started".into(), &Value::Null, &2.into())
    );
    assert_valid(&validator("command"), &events[1]);
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let repo = Repo::new();
    repo.write("a.py", leak(1));
    for (arguments, code) in [("gate", 1), ("log --follow", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            Run::of(repo.command(arguments).stdout(writer), "")
                .exits(code)
                .err,
            ""
        );
    }
    Run::of(
        repo.command("log")
            .stdout(std::fs::File::create("/dev/full").unwrap()),
        "",
    )
    .exits(4)
    .says("cannot write");
}

/// `RECORD_GOLDENS=1` writes them again.
#[test]
fn the_schemas_are_those_of_the_types() {
    let repo = Repo::new();
    let names = repo.ok("schema").out;
    for name in names.lines() {
        let path = project(&format!("schemas/{name}.json"));
        let printed = repo.ok(&format!("schema {name}")).out;
        if std::env::var_os("RECORD_GOLDENS").is_some() {
            std::fs::write(&path, &printed).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == printed,
            "{} has drifted",
            path.display()
        );
    }
    assert_eq!(
        std::fs::read_dir(project("schemas")).unwrap().count(),
        names.lines().count()
    );
}

#[test]
fn help_completions_and_the_man_page_have_every_command() {
    let repo = Repo::new();
    let help = repo
        .ok("--help")
        .says("Drive an agent:")
        .says("Examples:")
        .says("--store")
        .out;
    let man = repo.ok("man").out;
    let fish = repo.ok("completions fish").out;
    let listed = fish.lines().filter_map(|line| {
        line.split_once("needs_command\" -f -a \"")?
            .1
            .split('"')
            .next()
    });
    let commands = Vec::from_iter(listed.filter(|name| *name != "help"));
    assert!(commands.contains(&"gate") && commands.contains(&"supply-input"));
    for name in commands {
        assert!(
            help.contains(&format!("\n  {name} "))
                && man.contains(&format!(".SS \"lanelog {name}\"")),
            "{name}"
        );
    }
}

#[test]
fn a_slip_in_a_policys_name_or_a_length_of_time_is_named() {
    let repo = Repo::new();
    repo.ok("gate --policy ../polcy.toml")
        .says("There is no policy file");
    repo.with("LANELOG_POLICY", "../polcy.toml")
        .ok("gate")
        .says("There is no policy file");
    repo.write("lanelog.toml", check("test", "true", "timeout = 30"))
        .run("gate")
        .exits(4)
        .says("line 4")
        .says("\"30s\"");
}
