//! Measures lanelog beside its peers, as ratios within one run. `docs/performance.md` has the
//! figures.
//!
//! It needs gitleaks, prek, GNU time, Chromium and playwright-core on the PATH. Arguments choose
//! sections by name.

#[path = "../../tests/support/mod.rs"]
mod support;

mod agents;
mod dashboard;
mod gate;
mod history;
mod projects;
mod secrets;
mod sharing;
mod store;
mod timing;
mod turns;

use std::cell::LazyCell;

fn main() {
    let sources = LazyCell::new(gate::dependencies);
    let history = LazyCell::new(history::History::record);
    let workspace = LazyCell::new(|| gate::workspace(&sources, 1));
    let sections: [(&str, &dyn Fn()); 20] = [
        ("turn", &|| {
            gate::turn(&workspace, "5,000 files, five changed", 200)
        }),
        ("hooks", &|| turns::hooks(&workspace)),
        ("blame", &turns::blame),
        ("large", &|| {
            gate::turn(
                &gate::workspace(&sources, 10),
                "50,000 files, five changed",
                50,
            )
        }),
        ("append", &|| store::appends(&history)),
        ("million", &|| store::million(&history, &workspace)),
        ("staged", &|| gate::staged(&workspace)),
        ("provider", &gate::provider),
        ("findings", &gate::many_findings),
        ("latency", &agents::latency),
        ("flood", &agents::flood),
        ("lanes", &agents::lanes),
        ("dashboard", &dashboard::first_screen),
        ("prepared", &projects::prepared),
        ("cross-check", &projects::cross_check),
        ("push", &|| sharing::push(&history)),
        ("remote", &sharing::remote),
        ("postgres", &|| sharing::postgres(&history)),
        ("planted", &secrets::planted),
        ("alarms", &|| secrets::alarms(&sources)),
    ];
    let asked = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let names = sections.map(|(name, _)| name);
    assert!(
        asked.iter().all(|name| names.contains(&name.as_str())),
        "the sections are {names:?}"
    );
    for (name, section) in sections {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            section();
        }
    }
}
