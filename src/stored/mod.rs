//! The envelope of everything that users store.

pub(crate) mod monitor;

use crate::json::{Json, Record, ToJson, fill_record, read, write};
use crate::text::Number;
use crate::{Error, ErrorCode, Result};

/// `state`, a struct, as an object that starts with its format's version.
pub(crate) fn save<T: ToJson>(version: u64, state: &T) -> Json {
    write(state).with_first("version", Json::Number(version as f64))
}

/// Reads what [`save`] wrote. The version is checked first, so that a newer format is never reported as corrupt.
pub(crate) fn open<T: Record>(version: u64, json: &Json) -> Result<T> {
    let mut state = T::blank();
    check_version(version, json).and_then(|()| fill_record(&mut state, json, &["version"])).map_err(corrupt)?;
    Ok(state)
}

/// Marks an error as one about a corrupt snapshot.
pub(crate) fn corrupt(error: Error) -> Error {
    error.reading(ErrorCode::InvalidSnapshot)
}

fn check_version(known: u64, json: &Json) -> Result<()> {
    let found = json.get("version").ok_or_else(|| Error::invalid("is not a snapshot: it has no version"))?;
    let error = match read::<u64>(found) {
        Ok(found) if found == known => return Ok(()),
        Ok(found) if found > known => Error::new(
            ErrorCode::SnapshotVersion,
            format!(
                "is {}, but this release reads up to version {}; upgrade haltwise",
                Number(found as f64),
                Number(known as f64)
            ),
        ),
        Ok(found) => Error::invalid(format!("no release has written version {}", Number(found as f64))),
        Err(error) => error,
    };
    Err(error.at("version"))
}
