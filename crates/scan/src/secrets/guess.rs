//! Judges a value that no vendor's format marks out, by its name and by how it looks.

use std::ops::Range;

use super::names::{Meaning, Name};
use super::naming::{Naming, Tie, naming};
use super::{
    Depth, Evidence, Match, Material, Rule, contains, encoded, is_quote, line_before, realism,
};

const GENERIC: Rule = Rule {
    id: "generic-secret",
    title: "Random value assigned to a secret's name",
};
const PASSWORD: Rule = Rule {
    id: "generic-password",
    title: "Password in an assignment",
};
const BEARER: Rule = Rule {
    id: "bearer-token",
    title: "Bearer token",
};
const BASIC: Rule = Rule {
    id: "basic-auth",
    title: "Name and password, in base64",
};
const KUBERNETES: Rule = Rule {
    id: "kubernetes-secret",
    title: "Value of a Kubernetes Secret",
};

/// Vendors whose secrets have no prefix, by what their names contain.
const BY_NAME: &[(&[&str], &str, &str)] = &[
    (
        &["secretaccesskey", "awssecret"],
        "aws-secret-access-key",
        "AWS secret access key",
    ),
    (
        &["cloudflare"],
        "cloudflare-token",
        "Cloudflare API token or key",
    ),
    (
        &["datadog"],
        "datadog-key",
        "Datadog API or application key",
    ),
    (&["twilio"], "twilio-token", "Twilio auth token"),
    (&["mailgun"], "mailgun-key", "Mailgun API key"),
    (&["mistral"], "mistral-key", "Mistral API key"),
    (&["vercel"], "vercel-token", "Vercel token"),
];

const SHORTEST_PASSWORD: usize = 10;
const SHORTEST_SECRET: usize = 16;
/// How far above a bare `key` a word may stand that says what it is for.
const REACH_OF_TOPIC: usize = 160;

pub fn rules() -> impl Iterator<Item = Rule> {
    let by_name = BY_NAME.iter().map(|(_, id, title)| Rule { id, title });
    by_name.chain([BEARER, BASIC, KUBERNETES, PASSWORD, GENERIC])
}

fn rule_for(name: &Name) -> Rule {
    let joined = name.joined();
    let named = BY_NAME
        .iter()
        .find(|(parts, ..)| parts.iter().any(|part| joined.contains(part)));
    named.map_or(GENERIC, |(_, id, title)| Rule { id, title })
}

pub struct Guesser<'a> {
    pub bytes: &'a [u8],
    pub material: Material,
    pub depth: Depth,
}

impl Guesser<'_> {
    pub fn judge(&self, place: Range<usize>) -> Option<Match> {
        let value = &self.bytes[place.clone()];
        // It was cut short, to serve as an example.
        if self.bytes[place.end..].starts_with(b"...") || value.ends_with(b"...") {
            return None;
        }
        if self.material == Material::Code && !self.is_in_string_or_comment(place.start) {
            return None;
        }
        let decoded = (self.depth == Depth::Surface)
            .then(|| encoded::decode_text(value))
            .flatten();
        if let Some(found) = decoded
            .as_ref()
            .and_then(|text| encoded::find_in_decoded(text, place.clone()))
        {
            return Some(found);
        }
        let naming = naming(self.bytes, place.start);
        let (rule, evidence) = match &decoded {
            Some(text) => self.judge_decoded(text.trim_ascii(), naming.as_ref(), &place)?,
            None => self.judge_named(value, &naming?, &place)?,
        };
        let login = decoded
            .iter()
            .filter(|_| rule == BASIC)
            .filter_map(|text| password_of(text));
        let forms = login.map(<[u8]>::to_vec).chain(decoded.clone());
        Some(Match {
            decoded: forms.collect(),
            ..Match::single(rule, place).with(evidence)
        })
    }

    /// Elsewhere in code, a word is a name.
    fn is_in_string_or_comment(&self, start: usize) -> bool {
        if start > 0 && is_quote(self.bytes[start - 1]) {
            return true;
        }
        let before = line_before(self.bytes, start, 200);
        let is_open = |quote: u8| memchr::memchr_iter(quote, before).count() % 2 == 1;
        is_open(b'"')
            || is_open(b'\'')
            || is_open(b'`')
            || contains(before, "// ")
            || contains(before, "# ")
    }

    fn judge_decoded(
        &self,
        text: &[u8],
        naming: Option<&Naming>,
        place: &Range<usize>,
    ) -> Option<(Rule, Evidence)> {
        if naming.is_some_and(|naming| naming.meaning == Meaning::Login)
            && let Some(password) = password_of(text)
        {
            let user = &text[..text.len() - password.len() - 1];
            let is_key_alone = password.len() < 2 && realism::looks_random(user, SHORTEST_SECRET);
            let evidence = if is_key_alone {
                Evidence::Strong
            } else {
                realism::of_password(password)?
            };
            return Some((BASIC, evidence));
        }
        let has_name = line_before(self.bytes, place.start, 200).contains(&b':');
        if has_name && encoded::is_in_kubernetes_secret(self.bytes, place.start) {
            // Hashes of passwords, as in a file of users.
            if contains(text, "$") && contains(text, ":") {
                return None;
            }
            let is_named = naming.is_some_and(|naming| naming.meaning.is_secret());
            let evidence = realism::of_password(text)
                .filter(|evidence| is_named || *evidence > Evidence::Weak)?;
            return Some((KUBERNETES, evidence));
        }
        // What is encoded may be a placeholder, or a sentence.
        let value = &self.bytes[place.clone()];
        self.judge_named(value, naming?, place)
            .filter(|_| !realism::is_stand_in(text))
    }

    fn judge_named(
        &self,
        value: &[u8],
        naming: &Naming,
        place: &Range<usize>,
    ) -> Option<(Rule, Evidence)> {
        let by_tie = match naming.tie {
            Tie::Assignment => Evidence::Strong,
            Tie::Label => Evidence::Likely,
            Tie::Argument | Tie::Space | Tie::Near => Evidence::Weak,
        };
        let is_random = |shortest| realism::looks_random(value, shortest);
        let is_service = || naming.name.is_upper_case || naming.name.has_vendor();
        // In prose and in listings, a name is followed by other names.
        let is_loose = naming.tie < Tie::Label;
        if is_loose && !realism::stands_out(value) {
            return None;
        }
        let (rule, evidence) = match naming.meaning {
            Meaning::Password
                if value.starts_with(b"/") && naming.name.joined().ends_with("pwd") =>
            {
                return None;
            }
            Meaning::Password if is_random(SHORTEST_PASSWORD) => (PASSWORD, by_tie),
            Meaning::Password
                if naming.tie >= Tie::Label && realism::of_password(value).is_some() =>
            {
                (PASSWORD, Evidence::Weak)
            }
            Meaning::Bearer if is_random(24) => (BEARER, Evidence::Strong),
            Meaning::Bearer if is_random(SHORTEST_SECRET) => (BEARER, Evidence::Weak),
            Meaning::Secret if is_random(SHORTEST_SECRET) => (rule_for(&naming.name), by_tie),
            Meaning::Secret if naming.tie >= Tie::Label && realism::is_short_key(value) => {
                (GENERIC, Evidence::Weak)
            }
            _ if !realism::may_be_random(value) || !is_random(SHORTEST_SECRET) => return None,
            Meaning::NamedKey
                if is_service() || self.material == Material::Text && naming.name.has_words() =>
            {
                (rule_for(&naming.name), by_tie.min(Evidence::Likely))
            }
            Meaning::NamedKey | Meaning::Key
                if !realism::is_hex(value) || self.is_about_service(place.start) =>
            {
                (GENERIC, Evidence::Weak)
            }
            Meaning::Login | Meaning::Hint => (GENERIC, Evidence::Weak),
            _ => return None,
        };
        Some((rule, evidence))
    }

    fn is_about_service(&self, start: usize) -> bool {
        let above = Name::of(&self.bytes[start.saturating_sub(REACH_OF_TOPIC)..start]);
        above.has_vendor() || above.has_word(&["api", "auth", "credentials", "http", "https"])
    }
}

fn password_of(login: &[u8]) -> Option<&[u8]> {
    Some(login[memchr::memchr(b':', login)? + 1..].trim_ascii())
}
