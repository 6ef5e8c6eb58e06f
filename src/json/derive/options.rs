//! The `#[serde(…)]` attributes that the derives understand. Any other is an error, so that the two never disagree.

use syn::{Attribute, Ident, LitStr, Path, Result, Token, parse_quote};

/// What the attributes of a type, a field or a variant say. Each has the meaning that serde gives it.
#[derive(Default)]
pub struct Options {
    rename: Option<String>,
    rename_all: Option<Case>,
    pub default: Option<Path>,
    pub skip: bool,
    pub skip_serializing_if: Option<Path>,
}

#[derive(Clone, Copy)]
enum Case {
    Camel,
    Kebab,
}

impl Options {
    pub fn read(attributes: &[Attribute]) -> Result<Self> {
        let mut options = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("serde")) {
            attribute.parse_nested_meta(|meta| {
                let key = meta.path.require_ident()?.to_string();
                let value = if meta.input.peek(Token![=]) { Some(meta.value()?.parse::<LitStr>()?) } else { None };
                match (key.as_str(), value) {
                    ("rename", Some(name)) => options.rename = Some(name.value()),
                    ("rename_all", Some(case)) if case.value() == "camelCase" => options.rename_all = Some(Case::Camel),
                    ("rename_all", Some(case)) if case.value() == "kebab-case" => {
                        options.rename_all = Some(Case::Kebab)
                    }
                    ("default", None) => options.default = Some(parse_quote!(Default::default)),
                    ("default", Some(function)) => options.default = Some(function.parse()?),
                    ("skip", None) => options.skip = true,
                    ("skip_serializing_if", Some(test)) => options.skip_serializing_if = Some(test.parse()?),
                    _ => return Err(meta.error("FromJson and ToJson do not know this attribute")),
                }
                Ok(())
            })?;
        }
        Ok(options)
    }

    /// The name in JSON of the field or variant that has these options, in a type that has the options `whole`.
    pub fn name(&self, ident: &Ident, whole: &Self) -> String {
        let name = ident.to_string();
        self.rename.clone().or_else(|| Some(whole.rename_all?.apply(&name))).unwrap_or(name)
    }
}

impl Case {
    /// `name` is in snake case or in Pascal case.
    fn apply(self, name: &str) -> String {
        let mut renamed = String::new();
        let mut previous = None;
        for letter in name.chars() {
            let starts_word = previous.is_some_and(|previous| previous == '_' || letter.is_ascii_uppercase());
            match self {
                _ if letter == '_' => {}
                Self::Camel if starts_word => renamed.push(letter.to_ascii_uppercase()),
                Self::Kebab if starts_word => renamed.extend(['-', letter.to_ascii_lowercase()]),
                _ => renamed.push(letter.to_ascii_lowercase()),
            }
            previous = Some(letter);
        }
        renamed
    }
}
