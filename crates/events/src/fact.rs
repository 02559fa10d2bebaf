//! Values that may be large, and so may live beside the log instead of in it.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Digest, decode, encode};

/// A value up to this size travels inside its event, which spares a small gate two more syncs.
const INLINE_BYTES: usize = 8 * 1024;

thread_local! {
    static IS_UNFOLDED: Cell<bool> = const { Cell::new(false) };
}

/// While it lives, this thread stores each loaded fact inline, and sizes each anew as it reads it.
pub(crate) struct Unfolded {
    outer: bool,
}

impl Unfolded {
    pub fn enter() -> Self {
        Self {
            outer: IS_UNFOLDED.replace(true),
        }
    }
}

impl Drop for Unfolded {
    fn drop(&mut self) {
        IS_UNFOLDED.set(self.outer);
    }
}

/// An immutable value that is cheap to clone.
///
/// A large one is stored once under `facts/`, and events and state hold only its digest.
/// It must be loaded before it is read. In JSON it is always the value itself.
pub struct Fact<T>(Form<T>);

enum Form<T> {
    Inline(Arc<T>),
    Beside(Digest, Arc<OnceLock<T>>),
}

#[derive(Serialize, Deserialize)]
enum Stored<T> {
    Inline(T),
    Beside(Digest),
}

impl<T: Serialize> Fact<T> {
    pub fn new(value: T) -> Self {
        let bytes = encode(&value);
        if bytes.len() <= INLINE_BYTES {
            Self(Form::Inline(Arc::new(value)))
        } else {
            Self(Form::Beside(Digest::of(&bytes), Arc::new(value.into())))
        }
    }

    pub fn digest(&self) -> Digest {
        match &self.0 {
            Form::Inline(value) => Digest::of_value(value),
            Form::Beside(digest, _) => *digest,
        }
    }
}

impl<T> Fact<T> {
    fn value(&self) -> Option<&T> {
        match &self.0 {
            Form::Inline(value) => Some(value),
            Form::Beside(_, cell) => cell.get(),
        }
    }
}

/// A fact of any type, as the store sees it.
pub trait AnyFact {
    /// Its name under `facts/`, unless it is inline.
    fn beside(&self) -> Option<Digest>;
    fn is_loaded(&self) -> bool;
    /// Its stored form, if it is loaded.
    fn bytes(&self) -> Option<Vec<u8>>;
    /// Takes its value from its stored form. False if the bytes are not of its type.
    fn load(&self, bytes: &[u8]) -> bool;
}

impl<T: Serialize + DeserializeOwned> AnyFact for Fact<T> {
    fn beside(&self) -> Option<Digest> {
        match &self.0 {
            Form::Inline(_) => None,
            Form::Beside(digest, _) => Some(*digest),
        }
    }

    fn is_loaded(&self) -> bool {
        self.value().is_some()
    }

    fn bytes(&self) -> Option<Vec<u8>> {
        self.value().map(encode)
    }

    fn load(&self, bytes: &[u8]) -> bool {
        match &self.0 {
            Form::Inline(_) => true,
            Form::Beside(_, cell) => decode(bytes)
                .map(|value| cell.get_or_init(|| value))
                .is_some(),
        }
    }
}

impl<T> Deref for Fact<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value().expect("a fact is loaded before it is read")
    }
}

impl<T> Clone for Fact<T> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Form::Inline(value) => Form::Inline(value.clone()),
            Form::Beside(digest, cell) => Form::Beside(*digest, cell.clone()),
        })
    }
}

impl<T: Serialize + Default> Default for Fact<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Serialize> FromIterator<T> for Fact<Vec<T>> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::new(items.into_iter().collect())
    }
}

impl<T: Serialize + PartialEq> PartialEq for Fact<T> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Form::Inline(ours), Form::Inline(theirs)) => ours == theirs,
            _ => self.digest() == other.digest(),
        }
    }
}

impl<T: Serialize + Eq> Eq for Fact<T> {}

impl<T: fmt::Debug> fmt::Debug for Fact<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Inline(value) => value.fmt(f),
            Form::Beside(digest, _) => write!(f, "fact {digest}"),
        }
    }
}

impl<T: Serialize> Serialize for Fact<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (&self.0, self.value(), serializer.is_human_readable()) {
            (_, Some(value), true) => value.serialize(serializer),
            (Form::Beside(digest, _), None, true) => serializer.collect_map([("fact", digest)]),
            (_, Some(value), false) if IS_UNFOLDED.get() => {
                Stored::Inline(value).serialize(serializer)
            }
            (Form::Beside(digest, _), ..) => Stored::<&T>::Beside(*digest).serialize(serializer),
            (Form::Inline(value), ..) => Stored::Inline(value).serialize(serializer),
        }
    }
}

impl<'de, T: Serialize + Deserialize<'de>> Deserialize<'de> for Fact<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return T::deserialize(deserializer).map(Self::new);
        }
        Ok(Self(match Stored::deserialize(deserializer)? {
            Stored::Inline(value) if IS_UNFOLDED.get() => return Ok(Self::new(value)),
            Stored::Inline(value) => Form::Inline(Arc::new(value)),
            Stored::Beside(digest) => Form::Beside(digest, Arc::default()),
        }))
    }
}

impl<T: JsonSchema> JsonSchema for Fact<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}
