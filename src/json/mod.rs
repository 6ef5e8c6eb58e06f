//! A JSON value, and strict conversions between it and the crate's types.
//!
//! Policies, options and snapshots are read from a [`Json`] by [`read`], which refuses unknown keys, so that a misspelt
//! limit cannot silently remove a budget, and names the place of every fault.
//!
//! A type takes part by deriving [`FromJson`] and [`ToJson`]. Public types derive serde's traits too, for users of the
//! crate. The crate itself never calls those, since their code would add a tenth to the WebAssembly binary.

mod names;
mod read;
mod table;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use haltwise_derive::{FromJson, ToJson};
pub(crate) use read::{Choice, Fields, FromJson, Record, fill_choice, fill_record, read};
pub use table::Table;
pub(crate) use write::{ObjectWriter, ToJson, nth_name, write};

use crate::text::{Number, quote};

/// The largest integer that a JSON number holds exactly. Counters saturate here.
pub(crate) const MAX_INTEGER: u64 = (1 << 53) - 1;

/// A JSON value. It converts to and from any serde format, `serde_json` included.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(f64),
    /// A string.
    String(String),
    /// A list.
    Array(Vec<Json>),
    /// An object, its keys in order.
    Object(Vec<(String, Json)>),
}

impl Json {
    /// The value under `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Its keys, if this is an object.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries().iter().map(|(key, _)| key.as_str())
    }

    fn entries(&self) -> &[(String, Json)] {
        if let Self::Object(entries) = self { entries } else { &[] }
    }

    /// This object with one more key, before the others.
    pub(crate) fn with_first(mut self, key: &str, value: Json) -> Self {
        if let Self::Object(entries) = &mut self {
            entries.insert(0, (key.into(), value));
        }
        self
    }

    /// Whether both contain the same data. The order of keys does not count, since databases change it.
    pub(crate) fn is_same(&self, other: &Json) -> bool {
        match (self, other) {
            (Self::Array(ours), Self::Array(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| ours.is_same(theirs))
            }
            (Self::Object(ours), Self::Object(theirs)) => {
                let has = |((key, value), beside): (&(String, Json), &(String, Json))| {
                    let found = if beside.0 == *key { Some(&beside.1) } else { other.get(key) };
                    found.is_some_and(|found| found.is_same(value))
                };
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(has)
            }
            _ => self == other,
        }
    }

    /// The value in a few words, for an error message.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Bool(value) => (if *value { "true" } else { "false" }).into(),
            Self::Number(value) => Number(*value).to_string(),
            Self::String(text) => quote(text),
            Self::Array(_) => "a list".into(),
            Self::Object(_) => "an object".into(),
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(value) => match as_count(*value) {
                Some(count) => serializer.serialize_u64(count),
                None => serializer.serialize_f64(*value),
            },
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

/// `value` as a count, if it is whole, not negative and exact.
pub(crate) fn as_count(value: f64) -> Option<u64> {
    let count = value as u64;
    (count as f64 == value && count <= MAX_INTEGER).then_some(count)
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(Json::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(Json::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        Ok(Json::Number(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::String(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Json, A::Error> {
        table::AnyTable(PhantomData).visit_map(map).map(|table| Json::Object(table.0))
    }
}
