//! What a name says of the value that it is given to.

use super::vendors::is_vendor;

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Password,
    Secret,
    /// The key of something that may be a service, as in `WEATHER_KEY`.
    NamedKey,
    /// A key, of a map as often as of a service.
    Key,
    /// It has a secret's word or a vendor's name, but does not end in the first.
    Hint,
    /// `Basic`, or `auth`.
    Login,
    Bearer,
    /// It says that the value is public, short-lived or no credential at all.
    Harmless,
    /// It stands for "the value of what was named before".
    Slot,
    /// A type, a conversion or a lookup.
    Filler,
    Unknown,
}

impl Meaning {
    pub fn is_secret(self) -> bool {
        matches!(
            self,
            Self::Password | Self::Secret | Self::NamedKey | Self::Key | Self::Login
        )
    }
}

/// A name as its words, in lower case and without digits.
pub struct Name {
    words: Vec<String>,
    pub is_upper_case: bool,
}

fn is_filler(word: &str) -> bool {
    matches!(
        word,
        "b" | "r"
            | "u"
            | "f"
            | "n"
            | "l"
            | "is"
            | "or"
            | "to"
            | "of"
            | "as"
            | "new"
            | "from"
            | "string"
            | "str"
            | "static"
            | "const"
            | "char"
            | "byte"
            | "bytes"
            | "some"
            | "unwrap"
            | "else"
            | "into"
            | "cdata"
            | "buffer"
            | "text"
            | "plain"
            | "nullable"
    )
}

/// What may follow a secret's word and leave its meaning as it is.
fn is_suffix(word: &str) -> bool {
    matches!(
        word,
        "prod"
            | "production"
            | "dev"
            | "development"
            | "staging"
            | "live"
            | "v"
            | "b"
            | "base"
            | "hex"
            | "value"
            | "str"
            | "string"
            | "old"
            | "new"
            | "primary"
            | "secondary"
    )
}

/// Anywhere in a name.
fn is_harmless(word: &str) -> bool {
    matches!(
        word,
        "public"
            | "pub"
            | "pubkey"
            | "publickey"
            | "publishable"
            | "csrf"
            | "xsrf"
            | "csrfmiddlewaretoken"
            | "csrftoken"
            | "page"
            | "continuation"
            | "cursor"
            | "sync"
            | "idempotency"
            | "hash"
            | "hashed"
            | "example"
            | "sample"
            | "dummy"
            | "fake"
            | "mock"
            | "expected"
            | "invalid"
            | "checksum"
            | "digest"
            | "fingerprint"
            | "thumbprint"
            | "sitekey"
            | "authenticity"
            | "encrypted"
    )
}

/// At the end of a name.
fn is_no_credential(word: &str) -> bool {
    matches!(
        word,
        "id" | "ids"
            | "uuid"
            | "guid"
            | "sid"
            | "name"
            | "url"
            | "uri"
            | "path"
            | "file"
            | "dir"
            | "arn"
            | "ref"
            | "type"
            | "version"
            | "sha"
            | "md"
            | "commit"
            | "rev"
            | "revision"
            | "address"
            | "endpoint"
            | "header"
            | "prefix"
            | "pattern"
            | "regex"
            | "format"
            | "label"
            | "message"
            | "error"
            | "field"
            | "chars"
            | "charset"
            | "alphabet"
            | "tag"
            | "etag"
            | "nonce"
            | "iv"
            | "signature"
            | "cert"
            | "certificate"
            | "image"
            | "host"
            | "region"
            | "bucket"
            | "class"
            | "href"
            | "src"
    )
}

/// Before `key`.
fn makes_key_secret(word: &str) -> bool {
    matches!(
        word,
        "api"
            | "access"
            | "secret"
            | "private"
            | "priv"
            | "auth"
            | "app"
            | "application"
            | "account"
            | "service"
            | "signing"
            | "encryption"
            | "master"
            | "license"
            | "licence"
            | "subscription"
            | "admin"
            | "consumer"
            | "developer"
            | "role"
    )
}

fn makes_key_plain(word: &str) -> bool {
    matches!(
        word,
        "cache"
            | "sort"
            | "partition"
            | "foreign"
            | "row"
            | "object"
            | "map"
            | "item"
            | "entry"
            | "index"
            | "lookup"
            | "group"
            | "unique"
            | "query"
            | "routing"
            | "site"
            | "host"
            | "gpg"
            | "pgp"
            | "apt"
            | "recv"
            | "signed"
            | "verify"
            | "verifying"
            | "verification"
            | "websocket"
            | "socket"
            | "file"
            | "registry"
            | "reg"
            | "hot"
            | "project"
            | "product"
            | "upgrade"
            | "asset"
            | "resource"
            | "translation"
            | "component"
    )
}

impl Name {
    pub fn of(text: &[u8]) -> Self {
        let same_word = |one: &u8, next: &u8| {
            one.is_ascii_alphabetic()
                && next.is_ascii_alphabetic()
                && !(one.is_ascii_lowercase() && next.is_ascii_uppercase())
        };
        let words = text
            .chunk_by(same_word)
            .filter(|word| word[0].is_ascii_alphabetic());
        Self {
            words: words
                .map(|word| String::from_utf8_lossy(word).to_ascii_lowercase())
                .collect(),
            is_upper_case: !text.iter().any(u8::is_ascii_lowercase),
        }
    }

    pub fn joined(&self) -> String {
        self.words.concat()
    }

    pub fn has_word(&self, wanted: &[&str]) -> bool {
        self.words
            .iter()
            .any(|word| wanted.contains(&word.as_str()))
    }

    pub fn has_words(&self) -> bool {
        self.words.len() > 1
    }

    pub fn has_vendor(&self) -> bool {
        self.words.iter().any(|word| is_vendor(word))
            || self.words.windows(2).any(|pair| is_vendor(&pair.concat()))
    }

    pub fn meaning(&self) -> Meaning {
        let all = Vec::from_iter(self.words.iter().map(String::as_str));
        match all[..] {
            ["value" | "default" | "val" | "content"]
            | ["default" | "string" | "text", "value"] => return Meaning::Slot,
            ["bearer"] => return Meaning::Bearer,
            _ if all.iter().all(|word| is_filler(word)) => return Meaning::Filler,
            _ => {}
        }
        let joined = self.joined();
        let is_passing = ["nexttoken", "clienttoken", "requesttoken", "keytoken"]
            .iter()
            .any(|name| joined.ends_with(name));
        if is_passing || all.iter().any(|word| is_harmless(word)) {
            return Meaning::Harmless;
        }
        let length = all
            .iter()
            .rposition(|word| !is_suffix(word))
            .map_or(all.len(), |last| last + 1);
        let (last, before) = all[..length]
            .split_last()
            .expect("a name with no word is a filler");
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
        if ends_in(&[
            "password",
            "passwd",
            "passphrase",
            "pwd",
            "dbpass",
            "passcode",
        ]) || matches!(*last, "pass" | "pw" | "psw")
        {
            Meaning::Password
        } else if ends_in(&["secret", "token"]) {
            Meaning::Secret
        } else if matches!(
            *last,
            "basic" | "auth" | "authorization" | "credential" | "credentials" | "creds"
        ) {
            Meaning::Login
        } else if let Some(start) = last
            .strip_suffix("key")
            .filter(|start| !matches!(*start, "mon" | "tur" | "hoc" | "don"))
        {
            self.meaning_of_key(
                Some(start)
                    .filter(|start| !start.is_empty())
                    .or(before.last().copied()),
            )
        } else if is_no_credential(last) {
            Meaning::Harmless
        } else if ["secret", "password", "apikey", "accesstoken", "authtoken"]
            .iter()
            .any(|part| joined.contains(part))
            || self.is_upper_case
                && all
                    .iter()
                    .any(|word| matches!(*word, "token" | "key" | "api" | "pat"))
            || matches!(*last, "api" | "pat" | "bearer")
            || self.has_vendor()
        {
            Meaning::Hint
        } else {
            Meaning::Unknown
        }
    }

    fn meaning_of_key(&self, qualifier: Option<&str>) -> Meaning {
        match qualifier {
            None => Meaning::Key,
            Some(word)
                if makes_key_secret(word)
                    || ["api", "access", "secret"]
                        .iter()
                        .any(|end| word.ends_with(end)) =>
            {
                Meaning::Secret
            }
            Some(word) if makes_key_plain(word) => Meaning::Harmless,
            Some(_) => Meaning::NamedKey,
        }
    }
}
