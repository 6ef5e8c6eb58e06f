//! Reads the crate's types from a [`Json`], strictly.
//!
//! A value starts out blank and is filled in place. A struct's code is then one call for each field, with nothing to
//! move, and nothing to drop if a later field is at fault.

use super::names::Names;
use super::{Json, Table, as_count};
use crate::text::quote;
use crate::{Error, Result};

/// A type that can be read from JSON. Derive it.
pub(crate) trait FromJson: Sized {
    /// Any value, except that a field which may be left out has its default.
    fn blank() -> Self;

    /// Turns a blank value into the one in `json`. After an error it is of no use.
    fn fill(&mut self, json: &Json) -> Result<()>;
}

/// A struct with named fields. It comes with deriving [`FromJson`].
pub(crate) trait Record: FromJson {
    /// Gives `fields` its keys, and then each field in their order.
    fn fill_fields(&mut self, fields: &mut Fields<'_>);
}

/// An enum whose variants have no fields. It comes with deriving [`FromJson`].
pub(crate) trait Choice: Copy + 'static {
    /// The names of [`Choice::ALL`], with commas between them.
    const NAMES: &str;
    const ALL: &[Self];

    /// The variant that has this name.
    fn named(name: &str) -> Result<Self> {
        Self::ALL.get(position(Self::NAMES, name)).copied().ok_or_else(|| not_one_of(Self::NAMES, name))
    }
}

/// Reads `json` as a `T`.
pub(crate) fn read<T: FromJson>(json: &Json) -> Result<T> {
    let mut value = T::blank();
    value.fill(json)?;
    Ok(value)
}

/// Fills a struct from an object whose keys `others` are the caller's business.
pub(crate) fn fill_record<T: Record>(record: &mut T, json: &Json, others: &[&str]) -> Result<()> {
    let mut fields = Fields::new(json);
    record.fill_fields(&mut fields);
    fields.finish(others)
}

/// Fills an enum from a variant's name.
pub(crate) fn fill_choice<T: Choice>(choice: &mut T, json: &Json) -> Result<()> {
    *choice = T::named(json.expect_text()?)?;
    Ok(())
}

/// Reads an object into a struct's fields. It keeps the first fault until [`Fields::finish`].
pub(crate) struct Fields<'a> {
    object: &'a Json,
    keys: &'static str,
    unread: Names,
    current: &'static str,
    /// How many of the object's keys have been read.
    found: usize,
    fault: Option<Error>,
}

// Only `read` is generic. The rest is kept out of it, so that the binary has one copy of each.
impl<'a> Fields<'a> {
    #[inline(never)]
    pub fn new(object: &'a Json) -> Self {
        Self { object, keys: "", unread: Names(""), current: "", found: 0, fault: None }
    }

    /// Takes the struct's keys, with commas between them.
    #[inline(never)]
    pub fn start(&mut self, keys: &'static str) {
        (self.keys, self.unread) = (keys, Names(keys));
    }

    /// Fills `field` from the next key. If the object lacks that key, the field keeps its default.
    #[inline(never)]
    pub fn read<T: FromJson>(&mut self, field: &mut T, is_required: bool) {
        if let Some(json) = self.next(is_required) {
            self.note(field.fill(json));
        }
    }

    /// Reports an unknown key before any other fault, since a misspelt key is often the cause of a missing one.
    #[inline(never)]
    pub fn finish(self, others: &[&str]) -> Result<()> {
        let entries = self.object.expect_entries()?;
        if self.found < entries.len() {
            for (key, _) in entries {
                if !others.contains(&key.as_str()) && position(self.keys, key) == usize::MAX {
                    let known = if self.keys.is_empty() { "there are no options" } else { "the keys are " };
                    return Err(Error::invalid(format!("unknown key; {known}{}", self.keys)).at(key));
                }
            }
        }
        self.fault.map_or(Ok(()), Err)
    }

    #[inline(never)]
    fn next(&mut self, is_required: bool) -> Option<&'a Json> {
        self.current = self.unread.next()?;
        let json = self.object.get(self.current);
        match json {
            Some(_) => self.found += 1,
            None if is_required => self.note(Err(Error::invalid("is required"))),
            None => {}
        }
        json
    }

    #[inline(never)]
    fn note(&mut self, result: Result<()>) {
        if let (None, Err(error)) = (&self.fault, result) {
            self.fault = Some(error.at(self.current));
        }
    }
}

/// The place of `name` among `names`, or `usize::MAX`.
#[inline(never)]
fn position(names: &'static str, name: &str) -> usize {
    Names(names).position(|known| known == name).unwrap_or(usize::MAX)
}

#[inline(never)]
fn not_one_of(names: &str, name: &str) -> Error {
    Error::invalid(format!("must be one of {names}, not {}", quote(name)))
}

impl Json {
    fn mismatch(&self, expected: &str) -> Error {
        Error::invalid(format!("must be {expected}, not {}", self.describe()))
    }

    /// The text, or an error that says what is here in its place.
    pub(crate) fn expect_text(&self) -> Result<&str> {
        if let Self::String(text) = self { Ok(text) } else { Err(self.mismatch("a string")) }
    }

    fn expect_entries(&self) -> Result<&[(String, Json)]> {
        if let Self::Object(entries) = self { Ok(entries) } else { Err(self.mismatch("an object")) }
    }

    #[inline(never)]
    fn each_item(&self, take: &mut dyn FnMut(&Json) -> Result<()>) -> Result<()> {
        let Self::Array(items) = self else { return Err(self.mismatch("a list")) };
        for (index, item) in items.iter().enumerate() {
            take(item).map_err(|error| error.at_index(index))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn each_entry(&self, take: &mut dyn FnMut(&String, &Json) -> Result<()>) -> Result<()> {
        for (key, value) in self.expect_entries()? {
            take(key, value).map_err(|error| error.at(key))?;
        }
        Ok(())
    }

    /// JSON has no NaN and no infinity, so a snapshot that contained one would never open again.
    fn expect_finite(&self) -> Result<()> {
        match self {
            Self::Number(_) => f64::blank().fill(self),
            Self::Array(_) => self.each_item(&mut Self::expect_finite),
            Self::Object(_) => self.each_entry(&mut |_, value| value.expect_finite()),
            _ => Ok(()),
        }
    }
}

/// Implements [`FromJson`] for types whose blank value is their default, given how each is read.
macro_rules! simple_values {
    ($($type:ty: |$json:ident| $value:expr;)*) => {$(
        impl FromJson for $type {
            fn blank() -> Self {
                Self::default()
            }

            fn fill(&mut self, $json: &Json) -> Result<()> {
                *self = $value;
                Ok(())
            }
        }
    )*};
}

simple_values! {
    bool: |json| match json {
        Json::Bool(flag) => *flag,
        _ => return Err(json.mismatch("true or false")),
    };
    f64: |json| match json {
        Json::Number(number) if number.is_finite() => *number,
        _ => return Err(json.mismatch("a finite number")),
    };
    u64: |json| match json {
        Json::Number(number) => as_count(*number),
        _ => None,
    }.ok_or_else(|| json.mismatch("a whole number, 0 or more"))?;
    u32: |json| read::<u64>(json)?.try_into().map_err(|_| json.mismatch("at most 4294967295"))?;
    String: |json| json.expect_text()?.into();
    Json: |json| json.expect_finite().map(|()| json.clone())?;
}

impl<T: FromJson> FromJson for Option<T> {
    fn blank() -> Self {
        None
    }

    fn fill(&mut self, json: &Json) -> Result<()> {
        if matches!(json, Json::Null) { Ok(()) } else { self.get_or_insert_with(T::blank).fill(json) }
    }
}

impl<T: FromJson> FromJson for Box<T> {
    fn blank() -> Self {
        Box::new(T::blank())
    }

    fn fill(&mut self, json: &Json) -> Result<()> {
        T::fill(self, json)
    }
}

impl<T: FromJson> FromJson for Vec<T> {
    fn blank() -> Self {
        Vec::new()
    }

    fn fill(&mut self, json: &Json) -> Result<()> {
        json.each_item(&mut |item| {
            self.push(T::blank());
            self.last_mut().map_or(Ok(()), |last| last.fill(item))
        })
    }
}

impl<T: FromJson> FromJson for Table<T> {
    fn blank() -> Self {
        Table::default()
    }

    fn fill(&mut self, json: &Json) -> Result<()> {
        json.each_entry(&mut |key, value| {
            self.0.push((key.clone(), T::blank()));
            self.0.last_mut().map_or(Ok(()), |(_, last)| last.fill(value))
        })
    }
}
