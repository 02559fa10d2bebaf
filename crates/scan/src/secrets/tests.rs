use std::collections::BTreeSet;

use lanelog_events::Digest;
use lanelog_events::store::Store;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

/// A made-up value that fits a pattern.
fn invent(pattern: &str, runner: &mut TestRunner) -> String {
    let pattern = pattern
        .replace(r"[\w", "[A-Za-z0-9_")
        .replace(r"\w", "[A-Za-z0-9_]")
        .replace(r"\b", "");
    let strategy = proptest::string::string_regex(&pattern).unwrap();
    // The strategy favours the ends of ranges, so draw each character again, evenly, where the
    // pattern allows.
    let mut value = strategy.new_tree(runner).unwrap().current().into_bytes();
    let whole = regex::bytes::RegexBuilder::new(&format!("^(?:{pattern})$"))
        .unicode(false)
        .build()
        .unwrap();
    for index in (12..value.len()).chain(12..value.len()) {
        let alphabet = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        let before = std::mem::replace(
            &mut value[index],
            alphabet[runner.rng().next_u32() as usize % alphabet.len()],
        );
        if !whole.is_match(&value) {
            value[index] = before;
        }
    }
    String::from_utf8(value).unwrap()
}

fn found(text: &str, material: Material) -> Vec<&'static str> {
    scan(text.as_bytes(), material)
        .iter()
        .map(|found| found.rule.id)
        .collect()
}

#[test]
fn every_token_is_found_in_the_forms_that_code_holds_it() {
    let mut runner = TestRunner::deterministic();
    let mut missed = BTreeSet::new();
    for token in &TOKENS {
        let value = invent(token.pattern, &mut runner);
        for form in [
            "{}",
            "KEY={}\r\n",
            "const key = \"{}\";",
            "{\"a\": '{}', \"b\": 1}",
            "# see {} here",
            "\0\0{}\0",
        ] {
            let text = form.replace("{}", &value);
            let material = Material::Code;
            if found(&text, material) != [token.rule.id] {
                missed.insert((token.rule.id, value.clone()));
            }
        }
    }
    assert_eq!(missed, BTreeSet::new());
    assert!(rules().map(|rule| rule.id).collect::<BTreeSet<_>>().len() >= 80);
}

#[test]
fn secrets_without_a_prefix_are_found_by_their_setting() {
    let value = invent("[A-Za-z0-9]{40}", &mut TestRunner::deterministic());
    for (form, material, rule) in [
        (
            "aws_secret_access_key = {}",
            Material::Text,
            "aws-secret-access-key",
        ),
        (
            "const apiKey: string = '{}'",
            Material::Code,
            "generic-secret",
        ),
        (
            "static API_TOKEN: &'static str =\n    \"{}\";",
            Material::Code,
            "generic-secret",
        ),
        (
            "os.environ[\"CLIENT_SECRET\"] = (\n  \"{}\"\n)",
            Material::Code,
            "generic-secret",
        ),
        (
            "os.Setenv(\"DB_PASSWORD\", \"{}\")",
            Material::Code,
            "generic-password",
        ),
        (
            "//registry/:_authToken={}",
            Material::Text,
            "generic-secret",
        ),
        (
            "\"{\\\"password\\\": \\\"{}\\\"}\"",
            Material::Code,
            "generic-password",
        ),
        (
            "<password>{}</password>",
            Material::Text,
            "generic-password",
        ),
        (
            "curl -H 'Authorization: Bearer {}'",
            Material::Text,
            "bearer-token",
        ),
        (
            "postgres://app:{}@localhost/db",
            Material::Code,
            "url-password",
        ),
        (
            "redis://:{}@cache.internal:6379",
            Material::Code,
            "url-password",
        ),
    ] {
        assert_eq!(
            found(&form.replace("{}", &value), material),
            [rule],
            "{form}"
        );
    }
}

fn evidence(path: &str, text: &str) -> Option<Evidence> {
    let found = search(&RepoPath::new(path), text.as_bytes());
    found.iter().map(|found| found.evidence).max()
}

fn base64(text: &str) -> String {
    base64::Engine::encode(&base64::engine::general_purpose::STANDARD, text)
}

#[test]
fn a_value_blocks_apart_from_its_name_in_a_command_and_encoded() {
    let value = invent("[A-Za-z0-9]{32}", &mut TestRunner::deterministic());
    let login = base64(&format!("deploy:{value}"));
    for (path, form) in [
        (
            "main.tf",
            "variable \"db_password\" {\n  type = string\n  default = \"{}\"\n}",
        ),
        ("Dockerfile", "ENV API_TOKEN {}"),
        ("pod.yaml", "- name: API_TOKEN\n  value: {}"),
        ("web.config", "<add key=\"ApiKey\" value=\"{}\" />"),
        ("a.js", "const key = process.env.API_KEY || \"{}\";"),
        ("a.py", "WEATHER_KEY = \"{}\""),
        ("a.sh", "curl -u deploy:{} https://api.internal"),
        ("a.sh", "deploy --password {}"),
        ("a.sh", "mysql -u root -p{} shop"),
        ("a.http", &format!("Authorization: Basic {login}")),
        (
            "config.json",
            &format!("{{\"auths\": {{\"host\": {{\"auth\": \"{login}\"}}}}}}"),
        ),
        (
            "a.yaml",
            &format!("kind: Secret\ndata:\n  shop: {}", base64(&value)),
        ),
        (
            "kubeconfig",
            &format!("client-key-data: {}", base64(&private_key("\n"))),
        ),
        ("a.log", &private_key("\n2026-01-02 10:11:12 INFO ")),
    ] {
        for ending in ["\n", "\r\n"] {
            let text = format!("{}\n", form.replace("{}", &value)).replace('\n', ending);
            assert!(evidence(path, &text) > Some(Evidence::Weak), "{text}");
        }
    }
}

#[test]
fn only_strong_evidence_blocks_among_tests_and_documents() {
    let value = invent("[A-Za-z0-9]{32}", &mut TestRunner::deterministic());
    for path in ["tests/a.py", "a_test.py", "docs/a.md"] {
        let of = |name: &str| evidence(path, &format!("{name} = '{value}'"));
        assert_eq!(of("api_key"), Some(Evidence::Strong));
        assert_eq!(of("WEATHER_KEY"), Some(Evidence::Weak));
        assert_eq!(of("key"), None);
    }
}

#[test]
fn an_embedded_font_raises_nothing() {
    let token = invent("AKIA[A-Z2-7]{16}", &mut TestRunner::deterministic());
    assert!(evidence("a.svg", &format!("url(AAEA/{token}/AAEA)")).is_some());
    assert_eq!(
        evidence(
            "a.svg",
            &format!("url(data:font/woff2;base64,AAEA/{token}/AAEA)")
        ),
        None
    );
}

#[test]
fn a_django_key_is_found_whatever_its_punctuation() {
    let alphabet = b"abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)";
    for seed in 0..200 {
        let letter =
            |place: u32| alphabet[Digest::of_value(&(seed, place)).short() as usize % 50] as char;
        let key = String::from_iter((0..50).map(letter));
        for prefix in ["", "django-insecure-"] {
            let text = format!("SECRET_KEY = '{prefix}{key}'\n");
            assert_eq!(
                evidence("settings.py", &text),
                Some(Evidence::Strong),
                "{text}"
            );
        }
    }
}

#[test]
fn references_versions_and_prose_raise_nothing_in_any_file() {
    for text in [
        "authToken: process.env.DGRAPH_GRAPHQL_KEY,",
        "* Pass `HTMLResponse` as the class.",
        "copy[key] = value.toISOString()",
        "example.org/genproto/api v0.0.0-20240520151616-dc85e6b867a5",
        "PWD=/tmp/.tmpXk29ab/shop",
        "INFO_META_KEY = \"io.modelcontextprotocol/serverInfo\"",
        "the feature identified by 0b0100.",
        "\"http://a:c%0D%0A%0C%09%20d@host.org/\"",
    ] {
        for path in ["a.mdx", "a.svelte", "a.astro", "a.txt"] {
            assert_eq!(evidence(path, text), None, "{path}: {text}");
        }
    }
}

#[test]
fn a_later_process_knows_a_secret_by_its_digest() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("seen");
    let redactor =
        || Redactor::new(Store::at(folder.path()).key().unwrap()).remembering_in(file.clone());
    let value = invent("[A-Za-z0-9]{32}", &mut TestRunner::deterministic());
    // Half a record, as a full disk leaves it.
    std::fs::write(&file, [7; 9]).unwrap();
    assert!(redactor().redact(&value).contains(&value));
    redactor().learn(value.as_bytes());
    assert!(!redactor().redact(&format!("x{value}y")).contains(&value));
    assert!(!contains(&std::fs::read(&file).unwrap(), &value[26..]));
}

fn private_key(separator: &str) -> String {
    let mut runner = TestRunner::deterministic();
    let body = [(); 3]
        .map(|()| invent("[A-Za-z0-9]{64}", &mut runner))
        .join(separator);
    let armour = |word: &str| format!("-----{word} RSA PRIVATE KEY-----");
    [armour("BEGIN"), body, armour("END")].join(separator)
}

#[test]
fn a_private_key_is_one_value_however_it_is_wrapped() {
    let digests = ["\n", "\r\n", "\\n", "\\n\" +\n    \"", "\n    "].map(|separator| {
        let text = private_key(separator);
        let matches = scan(text.as_bytes(), Material::Code);
        assert_eq!(matches.len(), 1, "{text}");
        matches[0].value_digest(text.as_bytes())
    });
    assert_eq!(BTreeSet::from(digests).len(), 1);
}

#[test]
fn placeholders_examples_hashes_and_names_raise_nothing() {
    let hash = Digest::of(b"content").to_string();
    let github = |body: &str| format!("token = \"{}_{body}\"", "ghp");
    for text in [
        github(&"x".repeat(36)),
        github("0123456789abcdefghijklmnopqrstuvwxyz"),
        github("YourPersonalAccessTokenGoesRightHere"),
        format!("{}IOSFODNN7EXAMPLE", "AKIA"),
        format!("sk_{}_4eC39HqLyjWDarjtT1zdp7dc", "test"),
        format!(
            "sha256 = \"{hash}\"\ncache_key = \"{hash}\"\nnextPageToken: {hash}\npassword_hash = \
             \"{hash}\""
        ),
        format!(
            "if line == \"-----{} PRIVATE KEY-----\" {{ \
             parse_the_rest_of_the_encapsulated_document() }}",
            "BEGIN"
        ),
        "password = \"${DATABASE_PASSWORD_2}\"\nsecret: \"{{ vault_secret_v2 }}\"".to_owned(),
        "api_key = os.environ.get(\"SERVICE_API_KEY_V2\")".to_owned(),
        "token = \"AccessTokenExpired401Error\"\nsecret = \"my-app-prod-db-secret-v2\"".to_owned(),
        "postgres://postgres:postgres@db:5432/app mysql://user:password@db.internal/app".to_owned(),
        "https://user:${TOKEN}@host.org http://host.org:8080/a@b".to_owned(),
        "class=\"task-0f3a9c2e7b1d4856a0c9e2f7b3d1a645\"".to_owned(),
    ] {
        assert_eq!(found(&text, Material::Text), [""; 0], "{text}");
    }
    let real = github(&invent("[A-Za-z0-9]{36}", &mut TestRunner::deterministic()));
    assert_eq!(
        found(&real, Material::of(&RepoPath::new("web/yarn.lock"))),
        [""; 0]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_secret_straddles_a_stream(
        before in 230_000..270_000usize,
        chunk in 1000..70_000usize,
        filler in "[ \n]",
    ) {
        let folder = tempfile::tempdir().unwrap();
        let redactor = Redactor::new(Store::at(folder.path()).key().unwrap());
        let mut stream = StreamRedactor::new(&redactor);
        let key = private_key("\n");
        let text = [filler.repeat(before), key.clone(), filler.repeat(300_000)].concat();
        let chunks = text.as_bytes().chunks(chunk);
        let mut output: Vec<u8> = chunks.flat_map(|bytes| stream.push(bytes)).collect();
        output.extend(stream.finish());
        let output = String::from_utf8(output).unwrap();
        prop_assert_eq!(output.matches("[redacted:").count(), 3);
        prop_assert!(key.lines().skip(1).take(3).all(|line| !output.contains(&line[..12])));
    }

    #[test]
    fn scanning_never_panics(parts in prop::collection::vec(prop::sample::select(vec![
        "-----BEGIN ", "PRIVATE KEY", "-----", "token", "=", ":", "\"", "\\", "://", "@", "Bearer ",
        "é", ",", "-us", ":AA", "Zq3", "\n",
    ]), 0..4000)) {
        let text = parts.concat();
        for end in (0..text.len()).step_by(97) {
            let bytes = &text.as_bytes()[end.saturating_sub(200)..end];
            let matches = scan(bytes, Material::Code);
            prop_assert!(matches.iter().all(|found| found.extent.end <= bytes.len()));
        }
    }
}
