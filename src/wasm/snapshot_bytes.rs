//! A snapshot as bytes, for `src/js/engine/evictable.ts` to keep. These cross in one copy, where objects would cross a
//! key at a time. They never leave the process, so the format is free to change.

use crate::Json;

/// `json` as a tag for each value, followed by its length and contents.
pub fn pack(json: &Json) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(json, &mut bytes);
    bytes
}

/// Reads what [`pack`] wrote. Anything else comes out as null, which is no snapshot.
pub fn unpack(mut bytes: &[u8]) -> Json {
    read(&mut bytes).unwrap_or_default()
}

fn write(json: &Json, bytes: &mut Vec<u8>) {
    let start = |tag: u8, length: usize, bytes: &mut Vec<u8>| {
        let [a, b, c, d] = (length as u32).to_le_bytes();
        bytes.extend_from_slice(&[tag, a, b, c, d]);
    };
    let sized = |tag: u8, contents: &[u8], bytes: &mut Vec<u8>| {
        start(tag, contents.len(), bytes);
        bytes.extend_from_slice(contents);
    };
    match json {
        Json::Null => start(b'-', 0, bytes),
        Json::Bool(flag) => start(b'?', (*flag).into(), bytes),
        Json::Number(number) => sized(b'#', &number.to_le_bytes(), bytes),
        Json::String(text) => sized(b'"', text.as_bytes(), bytes),
        Json::Array(items) => {
            start(b'[', items.len(), bytes);
            items.iter().for_each(|item| write(item, bytes));
        }
        Json::Object(entries) => {
            start(b'{', entries.len(), bytes);
            for (key, value) in entries {
                sized(b'"', key.as_bytes(), bytes);
                write(value, bytes);
            }
        }
    }
}

fn read(bytes: &mut &[u8]) -> Option<Json> {
    let [tag, length @ ..]: [u8; 5] = bytes.split_off(..5)?.try_into().ok()?;
    let length = u32::from_le_bytes(length) as usize;
    Some(match tag {
        b'-' => Json::Null,
        b'?' => Json::Bool(length > 0),
        b'#' => Json::Number(f64::from_le_bytes(bytes.split_off(..length)?.try_into().ok()?)),
        b'"' => Json::String(str::from_utf8(bytes.split_off(..length)?).ok()?.into()),
        b'[' => {
            let mut items = Vec::new();
            for _ in 0..length {
                items.push(read(bytes)?);
            }
            Json::Array(items)
        }
        _ => {
            let mut entries = Vec::new();
            for _ in 0..length {
                let Json::String(key) = read(bytes)? else { return None };
                entries.push((key, read(bytes)?));
            }
            Json::Object(entries)
        }
    })
}
