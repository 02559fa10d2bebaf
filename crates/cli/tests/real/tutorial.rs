//! Runs the commands of `docs/tutorial.md`, and holds the output that it shows to the real one.

use crate::support::*;

/// Stands after each block's output, before its exit code.
const END: &str = "@@ exit ";

struct Step<'a> {
    commands: &'a str,
    shown: Option<&'a str>,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("\n```").skip(1).step_by(2) {
        match block.split_once('\n') {
            Some(("sh", commands)) => steps.push(Step {
                commands,
                shown: None,
            }),
            Some(("text", shown)) => steps.last_mut().unwrap().shown = Some(shown),
            _ => {}
        }
    }
    steps
}

/// `…` stands for any text, and spaces count as one.
fn matches(shown: &str, printed: &str) -> bool {
    let squeezed = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let printed = squeezed(printed);
    let mut rest = printed.as_str();
    squeezed(shown).split('…').all(|piece| {
        let found = rest.split_once(piece);
        found.map(|(_, after)| rest = after).is_some()
    })
}

#[test]
fn the_tutorial_s_commands_print_what_it_shows() {
    let page = std::fs::read_to_string(project("docs/tutorial.md")).unwrap();
    let steps = steps(&page);
    let script = steps
        .iter()
        .map(|step| format!("{}\necho \"{END}$?\"\n", step.commands));
    let script = format!("exec 2>&1\n{}", String::from_iter(script));
    let repo = Repo::unborn().unaudited();
    let output = Run::of(
        repo.at("tmp").online().program("sh").args(["-c", &script]),
        "",
    )
    .out;

    let mut rest = output.as_str();
    for Step { commands, shown } in steps {
        let (printed, after) = rest.split_once(END).unwrap();
        let code;
        (code, rest) = after.split_once('\n').unwrap();
        assert!(shown.is_some() || code == "0", "{commands}\n{printed}");
        let mut lines = printed.lines();
        for line in shown
            .unwrap_or_default()
            .lines()
            .filter(|line| !line.is_empty())
        {
            assert!(
                lines.any(|real| matches(line, real)),
                "no `{line}` in:\n{printed}"
            );
        }
    }
    assert!(output.contains("hidden-failure") && output.contains("## lanelog: pass"));
    repo.at("tmp/leap").ok("replay").says("no difference");
}
