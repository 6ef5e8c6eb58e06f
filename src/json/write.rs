//! Writes the crate's types as a [`Json`].

use super::names::Names;
use super::{Json, Table};

/// A type that can be written as JSON. Derive it.
pub(crate) trait ToJson {
    fn to_json(&self) -> Json;
}

/// `value` as JSON.
pub(crate) fn write<T: ToJson + ?Sized>(value: &T) -> Json {
    value.to_json()
}

/// The name of an enum's variant, given those of all with commas between them.
#[inline(never)]
pub(crate) fn nth_name(names: &'static str, index: usize) -> Json {
    Names(names).nth(index).to_json()
}

/// Writes a struct's fields, which must come in the order of their keys.
pub(crate) struct ObjectWriter {
    keys: Names,
    entries: Vec<(String, Json)>,
}

// These are kept out of the derived code that calls them, so that the binary has one copy of each.
impl ObjectWriter {
    /// Takes the struct's keys, with commas between them.
    #[inline(never)]
    pub fn new(keys: &'static str) -> Self {
        Self { keys: Names(keys), entries: Vec::new() }
    }

    #[inline(never)]
    pub fn add<T: ToJson>(&mut self, field: &T) {
        self.push(field.to_json());
    }

    /// Leaves the key out if the field is none.
    #[inline(never)]
    pub fn add_some<T: ToJson>(&mut self, field: &Option<T>) {
        match field {
            Some(value) => self.add(value),
            None => self.skip(),
        }
    }

    pub fn add_unless<T: ToJson>(&mut self, is_left_out: bool, field: &T) {
        if is_left_out { self.skip() } else { self.add(field) }
    }

    #[inline(never)]
    pub fn finish(self) -> Json {
        Json::Object(self.entries)
    }

    #[inline(never)]
    fn push(&mut self, value: Json) {
        self.entries.push((self.keys.next().unwrap_or_default().into(), value));
    }

    fn skip(&mut self) {
        self.keys.next();
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl ToJson for $type {
            fn to_json(&self) -> Json {
                Json::Number(*self as f64)
            }
        }
    )*};
}

numbers!(f64, u32, u64, usize);

impl ToJson for bool {
    fn to_json(&self) -> Json {
        Json::Bool(*self)
    }
}

impl ToJson for str {
    fn to_json(&self) -> Json {
        Json::String(self.into())
    }
}

impl ToJson for String {
    fn to_json(&self) -> Json {
        self.as_str().to_json()
    }
}

impl ToJson for Json {
    fn to_json(&self) -> Json {
        self.clone()
    }
}

impl<T: ToJson + ?Sized> ToJson for &T {
    fn to_json(&self) -> Json {
        T::to_json(self)
    }
}

impl<T: ToJson> ToJson for Box<T> {
    fn to_json(&self) -> Json {
        T::to_json(self)
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn to_json(&self) -> Json {
        self.as_ref().map_or(Json::Null, T::to_json)
    }
}

impl<T: ToJson> ToJson for [T] {
    fn to_json(&self) -> Json {
        // Not `collect`, whose code would be made again for each `T`.
        let mut items = Vec::new();
        for item in self {
            items.push(item.to_json());
        }
        Json::Array(items)
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn to_json(&self) -> Json {
        self.as_slice().to_json()
    }
}

impl<T: ToJson> ToJson for Table<T> {
    fn to_json(&self) -> Json {
        let mut entries = Vec::new();
        for (key, value) in &self.0 {
            entries.push((key.clone(), value.to_json()));
        }
        Json::Object(entries)
    }
}
