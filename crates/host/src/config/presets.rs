//! How to run the scanners that lanelog knows, and how to tell when they have failed.

use lanelog_events::{FILES_PLACEHOLDER, Format, ScanTarget, ScannerSpec, SourceName, SourceScope};

/// In a scanner's command, a private folder that holds copies of the changed files.
pub const DIR_PLACEHOLDER: &str = "{dir}";

pub const NAMES: [&str; 6] = [
    "gitleaks",
    "kingfisher",
    "trivy",
    "govulncheck",
    "ast-grep",
    "ruff",
];

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Nothing is known of its exit codes, except that an empty report counts only with exit 0.
pub fn custom(name: SourceName, command: Vec<String>) -> ScannerSpec {
    let target = if command.iter().any(|word| word == FILES_PLACEHOLDER) {
        ScanTarget::Files
    } else if command.iter().any(|word| word.contains(DIR_PLACEHOLDER)) {
        ScanTarget::Copy
    } else {
        ScanTarget::Tree
    };
    ScannerSpec {
        format: name.as_str().parse().ok().filter(|format| {
            *format == Format::AstGrep && !command.iter().any(|word| word.contains("sarif"))
        }),
        name,
        command,
        target,
        paths: Vec::new(),
        config_paths: Vec::new(),
        clean_exits: vec![0],
        finding_exits: Vec::new(),
        failure_texts: Vec::new(),
        blocks: None,
        scope: SourceScope::Change,
        required: true,
        timeout: None,
    }
}

pub fn preset(name: &str) -> Option<ScannerSpec> {
    let base = |command: &str, format, finding_exits: &[i32], config_paths: &str| ScannerSpec {
        format: Some(format),
        finding_exits: finding_exits.to_vec(),
        config_paths: words(config_paths),
        ..custom(SourceName::new(name), words(command))
    };
    Some(match name {
        // `detect` is the one spelling that every 8.x release has. Exit 1 is its own failure.
        "gitleaks" => ScannerSpec {
            failure_texts: words("ERR FTL"),
            target: ScanTarget::Copy,
            ..base(
                "gitleaks detect --no-git --no-banner --exit-code=2 --report-format=json \
                 --report-path={report} --source=.",
                Format::Gitleaks,
                &[2],
                ".gitleaks.toml .gitleaksignore",
            )
        },
        // Validation would send each secret to its vendor. An agent can write the comments that it
        // would otherwise obey.
        "kingfisher" => ScannerSpec {
            target: ScanTarget::Copy,
            ..base(
                "kingfisher scan . --no-validate --no-update-check --git-history=none --no-ignore \
                 --no-dedup --quiet --format=sarif --output={report}",
                Format::Sarif,
                &[200],
                "",
            )
        },
        // Its other scanners download a database, which a gate after every turn must not wait for.
        "trivy" => base(
            "trivy fs --quiet --skip-version-check --disable-telemetry --offline-scan \
             --cache-backend=memory --scanners=secret --format=json {dir}",
            Format::Trivy,
            &[0],
            "trivy.yaml trivy-secret.yaml .trivyignore",
        ),
        // A new dependency makes old calling lines vulnerable, so all of them are listed.
        "govulncheck" => ScannerSpec {
            paths: words("**/*.go **/go.mod **/go.sum"),
            scope: SourceScope::Tree,
            ..base("govulncheck -json ./...", Format::Govulncheck, &[0], "")
        },
        "ast-grep" => ScannerSpec {
            failure_texts: words("ERROR:"),
            ..base(
                "ast-grep scan --json=compact {files}",
                Format::AstGrep,
                &[0, 1],
                "*.yml *.yaml",
            )
        },
        "ruff" => ScannerSpec {
            paths: words("**/*.py **/*.pyi"),
            ..base(
                "ruff check --no-cache --no-fix --force-exclude --output-format=sarif {files}",
                Format::Sarif,
                &[1],
                "**/ruff.toml **/.ruff.toml **/pyproject.toml",
            )
        },
        _ => return None,
    })
}
