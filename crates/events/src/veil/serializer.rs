//! Passes a value on to another serializer, and tells `veil_text` where each text stands.

use serde::ser::{self, Serialize, Serializer};

use super::{Spot, veil_text};

pub(super) struct Veiled<'a, T: ?Sized> {
    pub value: &'a T,
    pub spot: Spot,
}

impl<T: Serialize + ?Sized> Serialize for Veiled<'_, T> {
    fn serialize<S: Serializer>(&self, inner: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(Veiling {
            inner,
            spot: self.spot,
        })
    }
}

/// A serializer, or one of its lists, maps and structs.
struct Veiling<S> {
    inner: S,
    spot: Spot,
}

macro_rules! pass_on {
    ($($method:ident($($name:ident: $type:ty),*);)+) => {$(
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($name),*)
        }
    )+};
}

/// Each entry may name the spot of what it holds. Otherwise that is its own.
macro_rules! open {
    ($($method:ident($($name:ident: $type:ty),*) -> $part:ident $(at $spot:expr)?;)+) => {$(
        type $part = Veiling<S::$part>;

        fn $method(self, $($name: $type),*) -> Result<Self::$part, S::Error> {
            let spot = None$(.or(Some($spot)))?.unwrap_or(self.spot);
            let inner = self.inner.$method($($name),*)?;
            Ok(Veiling { inner, spot })
        }
    )+};
}

impl<S: Serializer> Serializer for Veiling<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    pass_on! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_f32(value: f32);
        serialize_f64(value: f64);
        serialize_char(value: char);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: &'static str);
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str);
    }

    open! {
        serialize_seq(length: Option<usize>) -> SerializeSeq;
        serialize_tuple(length: usize) -> SerializeTuple;
        serialize_map(length: Option<usize>) -> SerializeMap;
        serialize_tuple_struct(owner: &'static str, length: usize)
            -> SerializeTupleStruct at Spot { owner, field: "" };
        serialize_struct(owner: &'static str, length: usize)
            -> SerializeStruct at Spot { owner, field: "" };
        serialize_tuple_variant(owner: &'static str, index: u32, field: &'static str, length: usize)
            -> SerializeTupleVariant at Spot { owner, field };
        serialize_struct_variant(owner: &'static str, index: u32, field: &'static str, length: usize)
            -> SerializeStructVariant at Spot { owner, field };
    }

    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        self.inner.serialize_str(&veil_text(self.spot, text))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        let spot = self.spot;
        self.inner.serialize_some(&Veiled { value, spot })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        owner: &'static str,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let spot = Spot { owner, field: "" };
        self.inner
            .serialize_newtype_struct(owner, &Veiled { value, spot })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        owner: &'static str,
        index: u32,
        field: &'static str,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let spot = Spot { owner, field };
        self.inner
            .serialize_newtype_variant(owner, index, field, &Veiled { value, spot })
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

/// What these hold stands at their own spot.
macro_rules! parts {
    ($($part:ident::$method:ident($($name:ident: $type:ty)?);)+) => {$(
        impl<S: ser::$part> ser::$part for Veiling<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($name: $type,)?
                value: &T,
            ) -> Result<(), S::Error> {
                let spot = self.spot;
                self.inner.$method($($name,)? &Veiled { value, spot })
            }

            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )+};
}

parts! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStructVariant::serialize_field(key: &'static str);
}

impl<S: ser::SerializeStruct> ser::SerializeStruct for Veiling<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        field: &'static str,
        value: &T,
    ) -> Result<(), S::Error> {
        let spot = Spot { field, ..self.spot };
        self.inner.serialize_field(field, &Veiled { value, spot })
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.inner.end()
    }
}

impl<S: ser::SerializeMap> ser::SerializeMap for Veiling<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), S::Error> {
        let spot = Spot::MAP_KEY;
        self.inner.serialize_key(&Veiled { value, spot })
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), S::Error> {
        let spot = self.spot;
        self.inner.serialize_value(&Veiled { value, spot })
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.inner.end()
    }
}
