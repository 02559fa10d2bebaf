//! ASP's framing and names, for the host, its adapter and the outer seam alike.

use std::io::BufRead;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lanelog_events::FailClass;
#[doc(hidden)]
pub use lanelog_system::json::has_room_for as internal_has_room_for;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The longest message, either way.
pub const LONGEST_MESSAGE: usize = 32 << 20;

/// The errors that lanelog gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Parse = -32700,
    InvalidRequest = -32600,
    UnknownMethod = -32601,
    InvalidParams = -32602,
    Internal = -32603,
    NotReady = -32010,
    StaleBaseline = -32011,
    ScopeDenied = -32012,
    InvalidChangeset = -32013,
    UnsupportedVersion = -32014,
    BlobUnavailable = -32015,
}

pub struct Refusal(pub Code, pub String);

pub type Outcome = Result<Value, Refusal>;

impl Code {
    pub fn because(self, detail: impl std::fmt::Display) -> Refusal {
        Refusal(self, detail.to_string())
    }

    fn meaning(self) -> (&'static str, FailClass) {
        match self {
            Self::Parse => ("parse_error", FailClass::Contract),
            Self::InvalidRequest => ("invalid_request", FailClass::Contract),
            Self::UnknownMethod => ("method_not_found", FailClass::Contract),
            Self::InvalidParams => ("invalid_params", FailClass::Input),
            Self::Internal => ("internal_error", FailClass::Health),
            Self::NotReady => ("health_not_ready", FailClass::Health),
            Self::StaleBaseline => ("stale_baseline", FailClass::Health),
            Self::ScopeDenied => ("scope_denied", FailClass::Policy),
            Self::InvalidChangeset => ("invalid_changeset", FailClass::Input),
            Self::UnsupportedVersion => ("unsupported_version", FailClass::Contract),
            Self::BlobUnavailable => ("blob_unavailable", FailClass::Health),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct LineTooLong;

/// `None` at the end of input. The rest of a line that is too long is left unread.
pub fn next_line(input: &mut impl BufRead, longest: usize) -> Option<Result<Vec<u8>, LineTooLong>> {
    let line = lanelog_system::process::next_line(input, longest)?;
    Some(line.map_err(|_| LineTooLong))
}

impl From<lanelog_system::Error> for Refusal {
    fn from(error: lanelog_system::Error) -> Self {
        crate::Error::from(error).into()
    }
}

impl From<crate::Error> for Refusal {
    fn from(error: crate::Error) -> Self {
        Code::Internal.because(
            [Some(error.message), error.hint]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("; "),
        )
    }
}

/// ASP refuses `null` in place of an absent field.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// With no id, it is a notification.
pub fn request(id: Option<u64>, method: &str, params: Value) -> Value {
    without_nulls(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
}

pub fn response(id: &Value, outcome: Outcome) -> Value {
    match outcome {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err(Refusal(code, detail)) => {
            let (message, class) = code.meaning();
            let data = json!({
                "failClass": class,
                "retryable": code == Code::StaleBaseline,
                "detail": detail,
            });
            json!({
                "jsonrpc": "2.0",
                "id": id,
                "error": { "code": code as i32, "message": message, "data": data },
            })
        }
    }
}

pub fn framed(message: &Value) -> Vec<u8> {
    format!("{message}\n").into_bytes()
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .fold("sha256:".to_owned(), |text, byte| {
            text + &format!("{byte:02x}")
        })
}

pub fn blob_id(bytes: &[u8]) -> String {
    format!("blob:{}", sha256(bytes))
}

/// Of its compact JSON, with keys sorted at every level.
pub fn digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sha256(sorted.to_string().as_bytes())
}

pub fn encode_blob(bytes: &[u8]) -> Value {
    match str::from_utf8(bytes) {
        Ok(text) => json!({ "encoding": "utf-8", "bytes": text }),
        Err(_) => json!({ "encoding": "base64", "bytes": STANDARD.encode(bytes) }),
    }
}

pub fn decode_blob(blob: &Value) -> Option<Vec<u8>> {
    match (blob["encoding"].as_str()?, blob["bytes"].as_str()?) {
        ("utf-8", text) => Some(text.into()),
        ("base64", text) => STANDARD.decode(text).ok(),
        _ => None,
    }
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

pub fn strings(value: &Value) -> impl Iterator<Item = &str> + Clone {
    items(value).filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changeset_has_the_digest_that_other_providers_compute() {
        let changeset = json!({
            "changes": [{ "path": "a.txt", "kind": "create", "after": blob_id(b"hi\n") }],
            "baseline": { "rev": "r1" },
        });
        assert!(digest(&changeset).starts_with("sha256:56d4a23d6bcec977b989a3c8"));
    }
}
