//! Finds out how a type is stored, by having it read itself from a source that takes notes.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet};

use serde::de::value::{Error, U32Deserializer};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error as _, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

/// What a field reads in a layout that does not have it.
const ABSENT: &str = "()";

/// One thing that stored bytes depend on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub text: String,
    /// For a field, the line of the struct or variant that has it.
    pub owner: Option<String>,
}

#[derive(Default)]
pub struct Notes {
    pub lines: BTreeSet<Line>,
    enums: BTreeMap<&'static str, Visits>,
}

/// An enum takes its next variant at each visit.
struct Visits {
    made: usize,
    variants: usize,
}

impl Notes {
    /// Reads one type until every variant of every enum in it has been seen. Returns its shape.
    pub fn trace(&mut self, read: &dyn Fn(Tracer) -> Result<(), Error>) -> String {
        loop {
            let mut shape = String::new();
            let tracer = Tracer {
                notes: self,
                shape: &mut shape,
            };
            read(tracer).expect("a stored type reads any value of its shape");
            let mut enums = self.enums.values();
            if enums.all(|visits| visits.made >= visits.variants) {
                return shape;
            }
        }
    }

    pub fn add(&mut self, text: String) {
        self.lines.insert(Line { text, owner: None });
    }

    /// Has the visitor read `count` values in a row, and returns their shapes too.
    fn row<'de, V: Visitor<'de>>(
        &mut self,
        count: usize,
        visitor: V,
    ) -> Result<(V::Value, Vec<String>), Error> {
        let mut items = Items::new(self, count);
        let value = visitor.visit_seq(&mut items)?;
        Ok((value, items.shapes))
    }

    fn fields<'de, V: Visitor<'de>>(
        &mut self,
        owner: &str,
        names: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (value, shapes) = self.row(names.len(), visitor)?;
        // A field with an alias has two names, and then no name can be told to its place.
        let is_named = names.len() == shapes.len();
        let owner_line = format!("{owner} has fields");
        for (place, shape) in shapes.iter().enumerate() {
            let name = if is_named { names[place] } else { "_" };
            if shape != ABSENT {
                self.lines.insert(Line {
                    text: format!("{owner} field {place:02} {name}: {shape}"),
                    owner: Some(owner_line.clone()),
                });
            }
        }
        self.add(owner_line);
        Ok(value)
    }
}

/// A type's name without its modules, so that a type may move.
fn short_name<T>() -> String {
    let name = type_name::<T>().replace("<'_>", "");
    let pieces = name.split_inclusive(['<', ',', ' ', '(']);
    pieces
        .filter_map(|piece| piece.rsplit("::").next())
        .collect()
}

fn tuple_shape(shapes: &[String]) -> String {
    match shapes {
        [first, _, _, ..] if shapes.iter().all(|shape| shape == first) => {
            format!("[{first}; {}]", shapes.len())
        }
        _ => format!("({})", shapes.join(", ")),
    }
}

/// Gives out one made-up value, and writes down its shape.
pub struct Tracer<'a> {
    notes: &'a mut Notes,
    shape: &'a mut String,
}

macro_rules! plain_values {
    ($($method:ident $shape:literal $visit:ident($($value:expr)?),)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            *self.shape = $shape.to_owned();
            visitor.$visit($($value)?)
        }
    )+};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    plain_values! {
        deserialize_bool "bool" visit_bool(false),
        deserialize_u8 "u8" visit_u8(0),
        deserialize_u16 "u16" visit_u16(0),
        deserialize_u32 "u32" visit_u32(0),
        deserialize_u64 "u64" visit_u64(0),
        deserialize_i8 "i8" visit_i8(0),
        deserialize_i16 "i16" visit_i16(0),
        deserialize_i32 "i32" visit_i32(0),
        deserialize_i64 "i64" visit_i64(0),
        deserialize_str "text" visit_borrowed_str(""),
        deserialize_string "text" visit_borrowed_str(""),
        deserialize_bytes "bytes" visit_borrowed_bytes(&[]),
        deserialize_byte_buf "bytes" visit_borrowed_bytes(&[]),
        deserialize_unit "()" visit_unit(),
    }

    serde::forward_to_deserialize_any! {
        f32 f64 char unit_struct identifier ignored_any
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        let name = type_name::<V::Value>();
        Err(Error::custom(format!("{name} is not fit to be stored")))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut items = Items::new(self.notes, 1);
        let value = items.next(|tracer| visitor.visit_some(tracer))?;
        *self.shape = format!("option<{}>", items.shapes[0]);
        Ok(value)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let (value, shapes) = self.notes.row(1, visitor)?;
        *self.shape = format!("list<{}>", shapes[0]);
        Ok(value)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut items = Items::new(self.notes, 2);
        let value = visitor.visit_map(&mut items)?;
        *self.shape = format!("map<{}>", items.shapes.join(", "));
        Ok(value)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (value, shapes) = self.notes.row(count, visitor)?;
        *self.shape = tuple_shape(&shapes);
        Ok(value)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple_struct(name, 1, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.shape = short_name::<V::Value>();
        let (value, shapes) = self.notes.row(count, visitor)?;
        let line = format!("{} is {}", self.shape, shapes.join(", "));
        self.notes.add(line);
        Ok(value)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.shape = short_name::<V::Value>();
        self.notes.fields(self.shape, names, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.shape = short_name::<V::Value>();
        let visits = self.notes.enums.entry(type_name::<V::Value>());
        let visits = visits.or_insert(Visits {
            made: 0,
            variants: names.len(),
        });
        let place = visits.made % names.len();
        visits.made += 1;
        visitor.visit_enum(Variant {
            notes: self.notes,
            place: place as u32,
            title: format!("{} variant {place:02} {}", self.shape, names[place]),
        })
    }
}

struct Items<'a> {
    notes: &'a mut Notes,
    count: usize,
    shapes: Vec<String>,
}

impl<'a> Items<'a> {
    fn new(notes: &'a mut Notes, count: usize) -> Self {
        Self {
            notes,
            count,
            shapes: Vec::new(),
        }
    }

    fn next<T>(&mut self, read: impl FnOnce(Tracer) -> Result<T, Error>) -> Result<T, Error> {
        let mut shape = String::new();
        let value = read(Tracer {
            notes: self.notes,
            shape: &mut shape,
        })?;
        self.shapes.push(shape);
        Ok(value)
    }
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        if self.shapes.len() == self.count {
            return Ok(None);
        }
        self.next(|tracer| seed.deserialize(tracer)).map(Some)
    }
}

impl<'de> MapAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_key_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Error> {
        self.next(|tracer| seed.deserialize(tracer))
    }
}

struct Variant<'a> {
    notes: &'a mut Notes,
    place: u32,
    title: String,
}

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.place))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        self.notes.add(self.title);
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        let mut items = Items::new(self.notes, 1);
        let value = items.next_value_seed(seed)?;
        let line = format!("{} is {}", self.title, items.shapes[0]);
        self.notes.add(line);
        Ok(value)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value, Error> {
        let (value, shapes) = self.notes.row(count, visitor)?;
        let line = format!("{} is {}", self.title, shapes.join(", "));
        self.notes.add(line);
        Ok(value)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.notes.fields(&self.title, names, visitor)
    }
}
