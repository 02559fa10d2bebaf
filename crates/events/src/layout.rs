//! How stored types grow, though postcard records neither names nor types.
//!
//! One number, the layout, covers them all. Stored bytes say which layout they have, and a field
//! says from which layout it exists. In an older layout it takes no bytes and reads as its default.

use std::borrow::Cow;
use std::cell::Cell;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The layout that this build writes events in. `tests/golden/layouts.txt` lists what each added.
#[doc(hidden)]
pub const LAYOUT: u8 = 2;

const FIRST_LAYOUT: u8 = 1;

/// Comes before the layout's number in a value that needs more than the first. No varint starts so.
const MARK: [u8; 10] = [0xFF; 10];

// serde hands a field no context, so the layout of the bytes at hand travels beside the call.
thread_local! {
    static IN_USE: Cell<u8> = const { Cell::new(LAYOUT) };
    /// The newest layout of the fields that were left out although they held something.
    static NEEDED: Cell<u8> = const { Cell::new(FIRST_LAYOUT) };
}

/// While it lives, this thread reads and writes stored values in one layout.
#[doc(hidden)]
pub struct InLayout {
    outer_layout: u8,
    outer_needed: u8,
}

impl InLayout {
    pub fn enter(layout: u8) -> Self {
        Self {
            outer_layout: IN_USE.replace(layout),
            outer_needed: NEEDED.replace(layout),
        }
    }
}

impl Drop for InLayout {
    fn drop(&mut self) {
        IN_USE.set(self.outer_layout);
        NEEDED.set(self.outer_needed);
    }
}

/// Marks a field that its type did not have before layout `N`. It goes after the older fields:
///
/// ```text
/// #[serde(default, with = "Since::<2, Option<AgentName>>")]
/// pub agent: Option<AgentName>,
/// ```
#[doc(hidden)]
pub struct Since<const N: u8, T>(PhantomData<T>);

impl<const N: u8, T> Since<N, T> {
    const FIELD_LAYOUT: u8 = {
        assert!(
            FIRST_LAYOUT < N && N <= LAYOUT,
            "no such layout adds fields"
        );
        N
    };

    pub fn serialize<S>(value: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Serialize + Default + PartialEq,
        S: Serializer,
    {
        if serializer.is_human_readable() || IN_USE.get() >= Self::FIELD_LAYOUT {
            return value.serialize(serializer);
        }
        if *value != T::default() {
            NEEDED.set(NEEDED.get().max(N));
        }
        serializer.serialize_unit()
    }

    pub fn deserialize<'de, D>(deserializer: D) -> Result<T, D::Error>
    where
        T: Deserialize<'de> + Default,
        D: Deserializer<'de>,
    {
        if deserializer.is_human_readable() || IN_USE.get() >= Self::FIELD_LAYOUT {
            return T::deserialize(deserializer);
        }
        <()>::deserialize(deserializer)?;
        Ok(T::default())
    }
}

impl<const N: u8, T: JsonSchema> JsonSchema for Since<N, T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// The stored form of a value, in the oldest layout that holds all of it.
///
/// So a value that uses no newer field keeps the bytes, and the digest, that it always had.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    in_oldest_layout(&|bytes| write_onto(bytes, value))
}

fn in_oldest_layout(write: &dyn Fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut layout = FIRST_LAYOUT;
    let mut bytes = Vec::new();
    loop {
        let _in_layout = InLayout::enter(layout);
        bytes = write(bytes);
        if NEEDED.get() == layout {
            return bytes;
        }
        layout = NEEDED.get();
        bytes.clear();
        bytes.extend(MARK);
        bytes.push(layout);
    }
}

/// Reads what [`encode`] wrote, in this release or an older one.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (layout, bytes) = split_layout(bytes)?;
    let _in_layout = InLayout::enter(layout);
    read_whole(bytes)
}

fn split_layout(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let Some(marked) = bytes.strip_prefix(&MARK) else {
        return Some((FIRST_LAYOUT, bytes));
    };
    let (&layout, rest) = marked.split_first()?;
    (FIRST_LAYOUT < layout && layout <= LAYOUT).then_some((layout, rest))
}

/// Appends a value in the layout in use.
pub(crate) fn write_onto(bytes: Vec<u8>, value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("stored types use only what postcard can encode")
}

/// Reads a value in the layout in use. Bytes left over mean that it is of some other type.
fn read_whole<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AnyFact, Digest, Fact};

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Before {
        name: String,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct After {
        name: String,
        #[serde(default, with = "Since::<2, Fact<Vec<String>>>")]
        notes: Fact<Vec<String>>,
    }

    fn before(count: usize) -> Vec<Before> {
        let name = "name".to_owned();
        vec![Before { name }; count]
    }

    fn after(count: usize, notes: &[&str]) -> Vec<After> {
        let name = "name".to_owned();
        let notes = notes.iter().map(ToString::to_string).collect();
        vec![After { name, notes }; count]
    }

    #[test]
    fn a_value_that_uses_no_newer_field_keeps_its_bytes_and_digest() {
        for count in [1, 5000] {
            let old = (Fact::new(before(count)), 7);
            let new = (Fact::new(after(count, &[])), 7);
            assert_eq!(encode(&new), encode(&old));
            assert_eq!(new.0.digest(), old.0.digest());
            assert_eq!(decode(&encode(&old)), Some(new));
        }
    }

    #[test]
    fn a_newer_field_that_holds_something_is_kept_and_digested() {
        let value = (after(2, &[]), Fact::new(after(1, &["note"])), 7);
        assert_eq!(decode(&encode(&value)), Some(value));
        assert_ne!(
            Digest::of_value(&after(1, &["one"])),
            Digest::of_value(&after(1, &["other"]))
        );
    }

    #[test]
    fn a_large_fact_is_read_in_its_own_layout_whatever_names_it() {
        let old = Fact::new(before(5000));
        let new = Fact::new(after(5000, &["note"]));
        let cases: [(&dyn AnyFact, _, _); 2] = [
            (&old, encode(&old), after(5000, &[])),
            (&new, encode(&new), after(5000, &["note"])),
        ];
        for (fact, name, expected) in cases {
            for layout in FIRST_LAYOUT..=LAYOUT {
                let _in_layout = InLayout::enter(layout);
                let named: Fact<Vec<After>> = read_whole(&name).unwrap();
                assert!(!named.is_loaded());
                assert!(named.load(&fact.bytes().unwrap()));
                assert_eq!(*named, expected);
                assert_eq!(named.bytes().map(|bytes| Digest::of(&bytes)), fact.beside());
            }
        }
    }

    #[test]
    fn json_may_lack_a_newer_field() {
        let read: Vec<After> = serde_json::from_str(r#"[{"name": "name"}]"#).unwrap();
        assert_eq!(read, after(1, &[]));
    }

    #[test]
    fn a_layout_from_a_newer_release_is_not_guessed_at() {
        let mut bytes = encode(&after(1, &["note"]));
        bytes[MARK.len()] = LAYOUT + 1;
        assert_eq!(decode::<Vec<After>>(&bytes), None);
    }
}
