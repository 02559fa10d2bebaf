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
            let material = Material::of(&RepoPath::new("a.js"), text.as_bytes());
            assert_eq!(found(&text, material), [token.rule.id], "{text}");
        }
    }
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
        found(&real, Material::of(&RepoPath::new("web/yarn.lock"), b"")),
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
