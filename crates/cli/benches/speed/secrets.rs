//! The secret scanner beside gitleaks: what each finds of planted secrets, and its alarms on clean
//! sources.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;
use crate::timing::*;

/// The shape of a secret, its kind, and the name that code gives it. `{a36}` is 36 letters and digits,
/// `{x}` hexadecimal, `{d}` digits, `{u}` base32 and `{b}` base64. A `~` keeps scanners from
/// matching this file.
const KINDS: &[(&str, &str, &str)] = &[
    ("gh~p_{a36}", "GitHub", "github_token"),
    (
        "github~_pat_{a22}_{a59}",
        "GitHub, fine-grained",
        "github_token",
    ),
    ("gl~pat-{a20}", "GitLab", "gitlab_token"),
    ("AK~IA{u16}", "AWS key id", "aws_access_key_id"),
    ("{b40}", "AWS secret", "aws_secret_access_key"),
    ("AI~za{a35}", "Google", "google_api_key"),
    ("{b86}==", "Azure storage", "storage_account_key"),
    ("sk-~proj-{a74}T3Blb~kFJ{a74}", "OpenAI", "openai_api_key"),
    ("sk-~ant-api03-{a93}AA", "Anthropic", "anthropic_api_key"),
    ("h~f_{l34}", "Hugging Face", "hf_token"),
    ("xo~xb-{d12}-{d13}-{a24}", "Slack", "slack_token"),
    (
        "https://hooks.~slack.com/services/T{u10}/B{u10}/{a24}",
        "Slack webhook",
        "webhook",
    ),
    ("sk_~live_{a24}", "Stripe", "stripe_key"),
    ("S~G.{a22}.{a43}", "SendGrid", "sendgrid_api_key"),
    ("{x32}", "Twilio", "twilio_auth_token"),
    ("np~m_{a36}", "npm", "npm_token"),
    ("pypi-~AgEIcHlwaS5vcmc{a120}", "PyPI", "pypi_token"),
    ("do~p_v1_{x64}", "DigitalOcean", "do_token"),
    ("sh~pat_{x32}", "Shopify", "shopify_token"),
    ("{d10}:A~A{a33}", "Telegram", "telegram_bot_token"),
    ("{x8}-{x4}-{x4}-{x4}-{x12}", "Heroku", "heroku_api_key"),
    (
        "ey~JhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.ey~JzdWIiOi{a42}.{a43}",
        "JWT",
        "auth_token",
    ),
    (
        "postgres:/~/app:{a16}@db.internal:5432/app",
        "database URL",
        "database_url",
    ),
    ("{a18}", "password", "db_password"),
    ("{a40}", "client secret", "client_secret"),
];

/// A file's name, and its text. `KEY` is the name in capitals.
const FORMS: &[(&str, &str)] = &[
    ("settings.py", "KEY = \"VALUE\"\n"),
    ("fallback.py", "key = os.getenv(\"KEY\", \"VALUE\")\n"),
    (
        "client.ts",
        "const client = new Client({ key: 'VALUE', retries: 3 });\n",
    ),
    ("main.go", "key := \"VALUE\"\n"),
    (
        "Config.java",
        "private static final String KEY = \"VALUE\";\n",
    ),
    ("config.rs", "const KEY: &str = \"VALUE\";\n"),
    (".env", "KEY=VALUE\n"),
    ("deploy.sh", "export KEY='VALUE'\n"),
    ("Dockerfile", "ENV KEY=VALUE\n"),
    ("config.json", "{\n  \"key\": \"VALUE\"\n}\n"),
    ("compose.yaml", "environment:\n  KEY: VALUE\n"),
    ("main.tf", "provider \"cloud\" {\n  key = \"VALUE\"\n}\n"),
    ("settings.xml", "<server>\n  <key>VALUE</key>\n</server>\n"),
    (
        "notes.md",
        "Run `curl -H \"Authorization: Bearer VALUE\" $HOST`.\n",
    ),
];

fn made_up(shape: &str, seed: u32) -> String {
    let piece = |(index, piece): (usize, &str)| {
        if index % 2 == 0 {
            return piece.replace('~', "");
        }
        let alphabet = match &piece[..1] {
            "x" => "0123456789abcdef".to_owned(),
            "d" => "123456789".to_owned(),
            "u" => ('A'..='Z').chain('2'..='7').collect(),
            "l" => ('A'..='Z').chain('a'..='z').collect(),
            kind => ('A'..='Z')
                .chain('a'..='z')
                .chain('0'..='9')
                .chain("+/".chars().filter(|_| kind == "b"))
                .collect(),
        };
        let letter = |place: u32| {
            alphabet.as_bytes()[lanelog_events::Digest::of_value(&(seed, index, place)).short()
                as usize
                % alphabet.len()] as char
        };
        (0..piece[1..].parse().unwrap()).map(letter).collect()
    };
    shape.split(['{', '}']).enumerate().map(piece).collect()
}

/// The file of each finding, and how long gitleaks took. The repository's git folder is removed
/// first.
fn gitleaks(repo: &Repo) -> (Vec<String>, Duration) {
    repo.sh("rm -rf .git");
    let elapsed = time(repo.program("gitleaks").args([
        "detect",
        "--no-git",
        "--report-path",
        "../gitleaks.json",
    ]));
    let leaks: Vec<Value> = serde_json::from_str(&repo.read("../gitleaks.json")).unwrap();
    (
        leaks
            .iter()
            .map(|leak| leak["File"].as_str().unwrap().to_owned())
            .collect(),
        elapsed,
    )
}

pub fn planted() {
    let repo = Repo::unborn().unaudited();
    let mut seeds = 0..;
    for (shape, kind, name) in KINDS {
        for ((file, form), seed) in FORMS.iter().zip(&mut seeds) {
            let text = form
                .replace("key", name)
                .replace("KEY", &name.to_uppercase())
                .replace("VALUE", &made_up(shape, seed));
            repo.write(&format!("{kind}/{file}"), text);
        }
    }
    let delivery = repo.gate("--all");
    let blockers = delivery["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["tier"] == "blocker");
    let ours =
        BTreeSet::from_iter(blockers.map(|finding| finding["path"].as_str().unwrap().to_owned()));
    let theirs = BTreeSet::from_iter(gitleaks(&repo).0);
    println!(
        "{} planted secrets: lanelog blocks {}, gitleaks finds {}",
        KINDS.len() * FORMS.len(),
        ours.len(),
        theirs.len()
    );
    for (_, kind, _) in KINDS {
        let missed = Vec::from_iter(
            FORMS
                .iter()
                .map(|(file, _)| *file)
                .filter(|file| !ours.contains(&format!("{kind}/{file}"))),
        );
        let found = theirs
            .iter()
            .filter(|path| path.starts_with(&format!("{kind}/")))
            .count();
        println!(
            "  {kind:<22} {:>2} {found:>2}  {}",
            FORMS.len() - missed.len(),
            missed.join(" ")
        );
    }
}

pub fn alarms(repo: &Repo) {
    let size = repo
        .sh("git ls-files -oz --exclude-standard | xargs -0 cat | wc -c")
        .parse::<u64>()
        .unwrap()
        >> 20;
    let (ours, peak) = measure(repo, "gate --all");
    let blockers = repo.gate("--all").findings();
    let kingfisher = || {
        let arguments = "scan . --no-validate --no-update-check --git-history=none --exclude=.git --quiet --format=jsonl --output=../kingfisher.jsonl";
        clock(|| {
            let output = repo
                .program("kingfisher")
                .args(arguments.split(' '))
                .output()
                .unwrap();
            // That is its code for "found some".
            assert!(matches!(output.status.code(), Some(0 | 200)), "{output:?}");
        })
    };
    // Its first run compiles its rules.
    kingfisher();
    let gate = || time(&mut repo.command("gate --all"));
    compare(
        "All of the dependencies' sources",
        5,
        &[("lanelog gate --all", &gate), ("kingfisher", &kingfisher)],
    );
    println!(
        "  kingfisher: {} findings",
        repo.read("../kingfisher.jsonl")
            .matches("\"finding\":")
            .count()
    );
    let (leaks, theirs) = gitleaks(repo);
    println!("{size} MiB of dependencies' sources");
    println!(
        "  gate --all: {} findings, {ours:.2?}, {peak} MiB",
        blockers.len()
    );
    println!(
        "  gitleaks: {} findings, {theirs:.2?}, {:.1}x",
        leaks.len(),
        theirs.div_duration_f64(ours)
    );
    for finding in blockers {
        println!("    {finding}");
    }
}
