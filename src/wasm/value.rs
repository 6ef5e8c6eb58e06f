//! Values and errors across the boundary.

use std::cell::RefCell;

use wasm_bindgen::prelude::*;

use crate::json::{FromJson, ToJson};
use crate::{Error, Json, Result, json};

// Declared here, since the `js-sys` crate leaves code in the binary that nothing calls.
#[wasm_bindgen]
extern "C" {
    type Array;
    #[wasm_bindgen(constructor)]
    fn new() -> Array;
    #[wasm_bindgen(js_namespace = Array, js_name = isArray)]
    fn is_array(value: &JsValue) -> bool;
    #[wasm_bindgen(method)]
    fn push(this: &Array, item: JsValue);
    #[wasm_bindgen(method, indexing_getter)]
    fn get(this: &Array, index: u32) -> JsValue;
    #[wasm_bindgen(method, getter)]
    fn length(this: &Array) -> u32;

    #[wasm_bindgen(js_namespace = Object)]
    fn entries(object: &JsValue) -> Array;
    #[wasm_bindgen(js_namespace = Object, js_name = fromEntries)]
    fn from_entries(entries: Array) -> JsValue;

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

/// Objects are made from entries, because assigning a user's key `__proto__` would set a prototype.
pub fn json_to_js(json: &Json) -> JsValue {
    match json {
        Json::Null => JsValue::NULL,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => (*number).into(),
        Json::String(text) => text.into(),
        Json::Array(items) => {
            let list = Array::new();
            items.iter().for_each(|item| list.push(json_to_js(item)));
            list.into()
        }
        Json::Object(entries) => {
            let pairs = Array::new();
            for (key, value) in entries {
                let pair = Array::new();
                pair.push(key.into());
                pair.push(json_to_js(value));
                pairs.push(pair.into());
            }
            from_entries(pairs)
        }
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
