//! Reads any `Deserialize` type from a [`Json`], strictly.
//!
//! A struct's keys are checked here, once, and its fields are then handed to the derived code by position. The derived
//! code that matches keys is never instantiated, which is most of what `Deserialize` would cost in the binary. Nor does
//! it see a field's error, which would cost it a way out for each field: the error is kept here until it is done.

use std::fmt::Display;
use std::marker::PhantomData;
use std::slice;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};

use super::{Json, as_count};
use crate::text::quote;
use crate::{Error, Result};

/// Stands for a field that an object lacks. An `Option` reads it as none, and a [`Json`] does not take it for `null`.
static ABSENT: Json = Json::Null;

/// Reads `json` as a `T`. Enums may only have unit variants.
pub(crate) fn read<T: DeserializeOwned>(json: &Json) -> Result<T> {
    read_fields(json, &[])
}

/// Like [`read`], for an object whose keys `others` are the caller's business.
pub(crate) fn read_fields<T: DeserializeOwned>(json: &Json, others: &[&str]) -> Result<T> {
    T::deserialize(Reader { json, others })
}

impl de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Error::invalid(cause.to_string())
    }

    // The default forms of these two would link in the formatter for floats.
    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Error::invalid(format!("must be {expected}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    /// Derived code says this of a field that is absent and has no default. [`Fields::blame`] adds which.
    fn invalid_length(_: usize, _: &dyn Expected) -> Self {
        Error::invalid("is required")
    }

    fn unknown_variant(found: &str, expected: &'static [&'static str]) -> Self {
        Error::invalid(format!("must be one of {}, not {}", expected.join(", "), quote(found)))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    json: &'a Json,
    others: &'a [&'a str],
}

impl<'a> Reader<'a> {
    fn new(json: &'a Json) -> Self {
        Self { json, others: &[] }
    }

    fn expected(self, what: &str) -> Error {
        Error::invalid(format!("must be {what}, not {}", self.json.describe()))
    }

    fn count(self) -> Result<u64> {
        match self.json {
            Json::Number(value) => as_count(*value),
            _ => None,
        }
        .ok_or_else(|| self.expected("a whole number, 0 or more"))
    }

    fn number(self) -> Result<f64> {
        match self.json {
            Json::Number(value) if value.is_finite() => Ok(*value),
            _ => Err(self.expected("a finite number")),
        }
    }

    fn text(self) -> Result<&'a str> {
        match self.json {
            Json::String(text) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    fn entries(self) -> Result<&'a [(String, Json)]> {
        match self.json {
            Json::Object(entries) => Ok(entries),
            _ => Err(self.expected("an object")),
        }
    }

    fn fields(self, names: &'static [&'static str]) -> Result<Fields<'a>> {
        let known = |key: &str| names.contains(&key) || self.others.contains(&key);
        match self.entries()?.iter().find(|(key, _)| !known(key)) {
            Some((key, _)) if names.is_empty() => Err(Error::invalid("unknown key; there are no options").at(key)),
            Some((key, _)) => Err(Error::invalid(format!("unknown key; the keys are {}", names.join(", "))).at(key)),
            None => Ok(Fields { object: self.json, names: names.iter(), current: "", fault: None }),
        }
    }
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.json {
            Json::Null if std::ptr::eq(self.json, &ABSENT) => Err(self.expected("given")),
            Json::Null => visitor.visit_unit(),
            Json::Bool(value) => visitor.visit_bool(*value),
            Json::Number(_) => self.deserialize_f64(visitor),
            Json::String(text) => visitor.visit_str(text),
            Json::Array(_) => self.deserialize_seq(visitor),
            Json::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.json {
            Json::Bool(value) => visitor.visit_bool(*value),
            _ => Err(self.expected("true or false")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u64(self.count()?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u8<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_f64(self.number()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.json {
            Json::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.json {
            Json::Array(items) => visitor.visit_seq(Items { items, next: 0 }),
            _ => Err(self.expected("a list")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Entries(self.entries()?))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut fields = self.fields(names)?;
        let value = visitor.visit_seq(FieldAccess(&mut fields)).map_err(|error| fields.blame(error))?;
        fields.fault.map_or(Ok(value), Err)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(StrDeserializer::new(self.text()?))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u16 f32 char str bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct identifier
        ignored_any
    }
}

struct Items<'a> {
    items: &'a [Json],
    next: usize,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let index = self.next;
        let Some(item) = self.items.get(index) else { return Ok(None) };
        self.next += 1;
        seed.deserialize(Reader::new(item)).map(Some).map_err(|error| error.at_index(index))
    }
}

struct Entries<'a>(&'a [(String, Json)]);

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0.first().map(|(key, _)| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (key, value) = self.0.split_off_first().ok_or_else(|| Error::invalid("has no more keys"))?;
        seed.deserialize(Reader::new(value)).map_err(|error| error.at(key))
    }
}

/// A struct's fields in the order of their declaration.
struct Fields<'a> {
    object: &'a Json,
    names: slice::Iter<'static, &'static str>,
    /// The field that was asked for last.
    current: &'static str,
    /// The error of the first field that was given and could not be read.
    fault: Option<Error>,
}

// These are apart from the generic code that calls them, so that the binary holds each once.
impl<'a> Fields<'a> {
    #[inline(never)]
    fn next(&mut self) -> Reader<'a> {
        self.current = self.names.next().copied().unwrap_or_default();
        Reader::new(self.object.get(self.current).unwrap_or(&ABSENT))
    }

    /// The next field, or none if it is at fault or absent.
    fn read<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Option<S::Value> {
        seed.deserialize(self.next()).map_err(|error| self.note(error)).ok()
    }

    /// Forgives the error of an absent field, so that derived code can fill it with its default.
    #[inline(never)]
    fn note(&mut self, error: Error) {
        if self.fault.is_none() && self.object.get(self.current).is_some() {
            self.fault = Some(error.at(self.current));
        }
    }

    /// The first thing that went wrong, given the error with which derived code gave up.
    #[inline(never)]
    fn blame(&mut self, error: Error) -> Error {
        self.fault.take().unwrap_or_else(|| error.at(self.current))
    }
}

/// Its methods are inlined so that the compiler sees that they never fail. Those of `&mut Fields` would not be.
struct FieldAccess<'a, 'b>(&'a mut Fields<'b>);

impl<'de> de::SeqAccess<'de> for FieldAccess<'_, '_> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        Ok(self.0.read(seed))
    }

    #[inline(always)]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(PhantomData)
    }
}
