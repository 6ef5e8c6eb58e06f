//! Writes any `Serialize` type as a [`Json`].
//!
//! Each value is written straight into its place, so that derived code has nothing to move or drop and stays small.

use std::fmt::Display;

use serde::ser::{self, Impossible, Serialize};

use super::Json;

/// `value` as JSON. It may hold no bytes, tuple structs or enum variants with data, and none of the crate's types does.
pub(crate) fn write<T: Serialize + ?Sized>(value: &T) -> Json {
    let mut json = Json::Null;
    Writer(&mut json).write(value);
    json
}

/// The place of one value, which holds null at first.
struct Writer<'a>(&'a mut Json);

// Most of these are kept out of the derived code that calls them, so that the binary holds each once.
impl Writer<'_> {
    /// Leaves null for a value that is not a JSON shape.
    #[inline(always)]
    fn write<T: Serialize + ?Sized>(self, value: &T) {
        let _ = value.serialize(self);
    }

    /// One copy serves every field of the type `T`.
    #[inline(never)]
    fn field<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) {
        if let Some(place) = self.entry(key) {
            place.write(value);
        }
    }

    #[inline(never)]
    fn set(&mut self, json: Json) {
        *self.0 = json;
    }

    #[inline(never)]
    fn number(mut self, number: f64) {
        self.set(Json::Number(number));
    }

    /// Adds a place to the list that is being written.
    #[inline(never)]
    fn item(&mut self) -> Option<Writer<'_>> {
        let Json::Array(items) = self.0 else { return None };
        items.push(Json::Null);
        items.last_mut().map(Writer)
    }

    /// Adds a place to the object that is being written.
    #[inline(never)]
    fn entry(&mut self, key: &str) -> Option<Writer<'_>> {
        let Json::Object(entries) = self.0 else { return None };
        entries.push((key.into(), Json::Null));
        entries.last_mut().map(|(_, value)| Writer(value))
    }
}

#[derive(Debug)]
struct Unsupported;

type Written<T = ()> = Result<T, Unsupported>;

impl Display for Unsupported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("not a JSON shape")
    }
}

impl std::error::Error for Unsupported {}

impl ser::Error for Unsupported {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

macro_rules! numbers {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(self, value: $type) -> Written {
            self.number(value as f64);
            Ok(())
        }
    )*};
}

macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Written<$output> {
            Err(Unsupported)
        }
    )*};
}

impl ser::Serializer for Writer<'_> {
    type Ok = ();
    type Error = Unsupported;
    type SerializeSeq = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Impossible<(), Unsupported>;
    type SerializeTupleVariant = Impossible<(), Unsupported>;
    type SerializeStructVariant = Impossible<(), Unsupported>;

    numbers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_f32: f32);
    numbers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_f64: f64);

    unsupported! {
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit_struct(&'static str) -> ();
        serialize_tuple_struct(&'static str, usize) -> Self::SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self::SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self::SerializeStructVariant;
    }

    fn serialize_bool(mut self, value: bool) -> Written {
        self.set(Json::Bool(value));
        Ok(())
    }

    fn serialize_str(mut self, text: &str) -> Written {
        self.set(Json::String(text.into()));
        Ok(())
    }

    fn serialize_unit(self) -> Written {
        Ok(())
    }

    fn serialize_none(self) -> Written {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Written {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Written {
        Err(Unsupported)
    }

    fn serialize_seq(mut self, _: Option<usize>) -> Written<Self> {
        self.set(Json::Array(Vec::new()));
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Written<Self> {
        self.serialize_seq(None)
    }

    fn serialize_map(mut self, _: Option<usize>) -> Written<Self> {
        self.set(Json::Object(Vec::new()));
        Ok(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Written<Self> {
        self.serialize_map(None)
    }
}

impl ser::SerializeSeq for Writer<'_> {
    type Ok = ();
    type Error = Unsupported;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Written {
        if let Some(place) = self.item() {
            place.write(item);
        }
        Ok(())
    }

    fn end(self) -> Written {
        Ok(())
    }
}

impl ser::SerializeTuple for Writer<'_> {
    type Ok = ();
    type Error = Unsupported;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Written {
        ser::SerializeSeq::serialize_element(self, item)
    }

    fn end(self) -> Written {
        Ok(())
    }
}

impl ser::SerializeStruct for Writer<'_> {
    type Ok = ();
    type Error = Unsupported;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Written {
        self.field(key, value);
        Ok(())
    }

    fn end(self) -> Written {
        Ok(())
    }
}

impl ser::SerializeMap for Writer<'_> {
    type Ok = ();
    type Error = Unsupported;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        let Json::String(key) = write(key) else { return Err(Unsupported) };
        self.entry(&key);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        let Json::Object(entries) = self.0 else { return Err(Unsupported) };
        Writer(&mut entries.last_mut().ok_or(Unsupported)?.1).write(value);
        Ok(())
    }

    fn end(self) -> Written {
        Ok(())
    }
}
