//! Values and errors across the boundary.

use std::cell::RefCell;
use std::fmt::Write;

use wasm_bindgen::prelude::*;

use crate::json::{FromJson, ToJson, as_count};
use crate::text::Number;
use crate::{Error, Json, Result, json};

// Declared here, since the `js-sys` crate leaves code in the binary that nothing calls.
#[wasm_bindgen]
extern "C" {
    type Array;
    #[wasm_bindgen(js_namespace = Array, js_name = isArray)]
    fn is_array(value: &JsValue) -> bool;
    #[wasm_bindgen(method, indexing_getter)]
    fn get(this: &Array, index: u32) -> JsValue;
    #[wasm_bindgen(method, getter)]
    fn length(this: &Array) -> u32;

    #[wasm_bindgen(js_namespace = Object)]
    fn entries(object: &JsValue) -> Array;

    #[wasm_bindgen(js_namespace = JSON)]
    fn parse(text: &str) -> JsValue;
    #[wasm_bindgen(js_namespace = JSON, js_name = stringify)]
    fn stringify_number(number: f64) -> String;
    #[wasm_bindgen(js_namespace = JSON, js_name = stringify)]
    fn stringify_text(text: &str) -> String;

    /// See [`set_error_factory`].
    pub type ErrorFactory;
    #[wasm_bindgen(method)]
    fn call(this: &ErrorFactory, receiver: JsValue, code: &str, cause: &str, path: &str) -> JsValue;
}

thread_local! {
    static MAKE_ERROR: RefCell<Option<ErrorFactory>> = const { RefCell::new(None) };
}

/// Sets the function of a code, a cause and a path that makes the errors which the engine throws.
#[wasm_bindgen(js_name = setErrorFactory)]
pub fn set_error_factory(
    #[wasm_bindgen(unchecked_param_type = "(code: never, cause: string, path: string) => Error")] factory: ErrorFactory,
) {
    MAKE_ERROR.set(Some(factory));
}

impl From<Error> for JsValue {
    fn from(error: Error) -> Self {
        MAKE_ERROR.with_borrow(|factory| match factory {
            Some(factory) => factory.call(JsValue::NULL, error.code().as_str(), error.cause(), error.path()),
            None => error.cause().into(),
        })
    }
}

/// `value` as plain objects and arrays.
pub(crate) fn to_js<T: ToJson + ?Sized>(value: &T) -> JsValue {
    json_to_js(&json::write(value))
}

/// It crosses once, as JSON text, which is several times faster than making each value with a call to JavaScript.
pub fn json_to_js(json: &Json) -> JsValue {
    let mut text = String::with_capacity(256);
    write_json(json, &mut text);
    parse(&text)
}

fn write_json(json: &Json, text: &mut String) {
    match json {
        Json::Null => text.push_str("null"),
        Json::Bool(flag) => text.push_str(if *flag { "true" } else { "false" }),
        Json::Number(number) => write_number(*number, text),
        Json::String(string) => write_string(string, text),
        Json::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index > 0 { "," } else { "" });
                write_json(item, text);
            }
            text.push(']');
        }
        Json::Object(entries) => {
            text.push('{');
            for (index, (key, value)) in entries.iter().enumerate() {
                text.push_str(if index > 0 { "," } else { "" });
                write_string(key, text);
                text.push(':');
                write_json(value, text);
            }
            text.push('}');
        }
    }
}

/// JavaScript writes the fractions, since Rust's exact formatter is large.
fn write_number(number: f64, text: &mut String) {
    match number {
        // JSON has no word for infinity, but reads a number that is too large as that.
        f64::INFINITY => text.push_str("1e999"),
        f64::NEG_INFINITY => text.push_str("-1e999"),
        _ if as_count(number).is_some() => write!(text, "{}", Number(number)).unwrap_or_default(),
        _ => text.push_str(&stringify_number(number)),
    }
}

/// JavaScript writes the few strings that need escapes.
fn write_string(string: &str, text: &mut String) {
    let mut rest = string.as_bytes();
    while let [b' '..=b'!' | b'#'..=b'[' | b']'.., after @ ..] = rest {
        rest = after;
    }
    if rest.is_empty() {
        text.push('"');
        text.push_str(string);
        text.push('"');
    } else {
        text.push_str(&stringify_text(string));
    }
}

/// Reads `value` strictly. See [`to_json`] for what it may be.
#[cfg_attr(feature = "replay", expect(dead_code))]
pub(crate) fn from_js<T: FromJson>(value: &JsValue) -> Result<T> {
    json::read(&to_json(value))
}

/// `value` must be the engine's own output or have been through `copyJson`, which leaves no cycle, getter or great
/// depth to trap this walk.
pub fn to_json(value: &JsValue) -> Json {
    if let Some(number) = value.as_f64() {
        Json::Number(number)
    } else if let Some(text) = value.as_string() {
        Json::String(text)
    } else if let Some(flag) = value.as_bool() {
        Json::Bool(flag)
    } else if Array::is_array(value) {
        let (list, mut items) = (value.unchecked_ref::<Array>(), Vec::new());
        for index in 0..list.length() {
            items.push(to_json(&list.get(index)));
        }
        Json::Array(items)
    } else if value.is_object() {
        let (pairs, mut fields) = (entries(value), Vec::new());
        for index in 0..pairs.length() {
            let pair: Array = pairs.get(index).unchecked_into();
            fields.push((pair.get(0).as_string().unwrap_or_default(), to_json(&pair.get(1))));
        }
        Json::Object(fields)
    } else {
        Json::Null
    }
}
