//! Keeps the TypeScript types and the policy schema in step with the Rust that they are generated from.
//!
//! `npm run shapes` rewrites them.

use std::fmt::Write;
use std::{env, fs};

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use ts_rs::{Config, TS};

use crate::*;

fn typescript() -> String {
    fn declare<T: TS>(out: &mut String) {
        let declaration = T::decl(&Config::new().with_large_int("number"));
        write!(out, "\n{}export {declaration}\n", T::docs().unwrap_or_default()).unwrap();
    }

    let mut out = String::from("// Generated from the Rust types by `npm run shapes`. Edit those, not this.\n\n");
    out += "/** Any JSON value. */\n";
    out += "export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };\n";
    for declare in [
        declare::<MessageKind>,
        declare::<Role>,
        declare::<DeltaKind>,
        declare::<Usage>,
        declare::<Outcome>,
        declare::<ConditionType>,
        declare::<Stop>,
        declare::<Cause>,
        declare::<Advice>,
        declare::<Status>,
        declare::<CompletionSignal>,
        declare::<Declaration>,
        declare::<Price>,
        declare::<Remaining>,
    ] {
        declare(&mut out);
    }
    out += "\n// What follows passes only between the engine and the package.\n";
    for declare in [
        declare::<Settings>,
        declare::<Resource>,
        declare::<Spend>,
        declare::<Account>,
        declare::<WrapUpScope>,
        declare::<Admission>,
        declare::<Permit>,
        declare::<Refusal>,
        declare::<News>,
        declare::<Charge>,
        declare::<ChargeKind>,
    ] {
        declare(&mut out);
    }
    out.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn schema() -> String {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(bound_numbers));
    let mut schema = settings.into_generator().into_root_schema_for::<Condition>().to_value();
    schema["title"] = "haltwise policy".into();
    schema["description"] = "When to stop a run: one condition, or a tree of them joined by `or` and `and`.".into();
    for variant in schema["oneOf"].as_array_mut().unwrap() {
        variant["properties"]["$schema"] = serde_json::json!({ "type": "string" });
    }
    serde_json::to_string_pretty(&schema).unwrap() + "\n"
}

/// Says with a maximum what a format such as `uint64` says, since strict validators refuse formats they do not know.
fn bound_numbers(schema: &mut Schema) {
    let maximum = match schema.remove("format").as_ref().and_then(|format| format.as_str()) {
        Some("uint32") => u32::MAX.into(),
        Some("uint64") => json::MAX_INTEGER,
        _ => return,
    };
    schema.insert("maximum".into(), maximum.into());
}

fn assert_current(file: &str, generated: &str) {
    let path = format!("{}/{file}", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("UPDATE_SHAPES").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == generated, "{file} is out of date. Run: npm run shapes");
}

#[test]
fn typescript_types_are_current() {
    assert_current("src/js/core/shapes.ts", &typescript());
}

#[test]
fn policy_schema_is_current() {
    assert_current("policy.schema.json", &schema());
}
