//! Derives `FromJson` and `ToJson`, which `src/json/mod.rs` describes. The code that it writes is one call for each
//! field, and all the work is done in `read.rs` and `write.rs`.
//!
//! It takes structs with named fields, structs that wrap one value, and enums whose variants have no fields. It reads
//! serde's attributes, so that a public type says its shape once for this, serde, the TypeScript types and the schema.

mod options;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DataEnum, DeriveInput, Error, Field, Fields, Result, Type, parse_macro_input};

use options::Options;

/// Lets a type be read from JSON.
#[proc_macro_derive(FromJson, attributes(serde))]
pub fn derive_from_json(input: TokenStream) -> TokenStream {
    from_json(&parse_macro_input!(input)).unwrap_or_else(|error| error.into_compile_error().into())
}

/// Lets a type be written as JSON.
#[proc_macro_derive(ToJson, attributes(serde))]
pub fn derive_to_json(input: TokenStream) -> TokenStream {
    to_json(&parse_macro_input!(input)).unwrap_or_else(|error| error.into_compile_error().into())
}

enum Shape<'a> {
    Record(Vec<(&'a Field, Options)>),
    Wrapper,
    Choice(&'a DataEnum),
}

/// The type's shape, and its keys or its variants' names as one list with commas.
fn shape_of<'a>(input: &'a DeriveInput, whole: &Options) -> Result<(Shape<'a>, String)> {
    let mut names = Vec::new();
    let shape = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => Shape::Wrapper,
        Data::Struct(data) => {
            let mut fields = Vec::new();
            for field in &data.fields {
                let options = Options::read(&field.attrs)?;
                names.extend(field.ident.iter().filter(|_| !options.skip).map(|name| options.name(name, whole)));
                fields.push((field, options));
            }
            Shape::Record(fields)
        }
        Data::Enum(data) => {
            for variant in &data.variants {
                names.push(Options::read(&variant.attrs)?.name(&variant.ident, whole));
            }
            Shape::Choice(data)
        }
        Data::Union(_) => return Err(Error::new_spanned(input, "a union has no form in JSON")),
    };
    Ok((shape, names.join(", ")))
}

fn from_json(input: &DeriveInput) -> Result<TokenStream> {
    let (name, whole) = (&input.ident, Options::read(&input.attrs)?);
    let (shape, names) = shape_of(input, &whole)?;
    let (blank, fill, more) = match shape {
        Shape::Wrapper => (quote!(Self(FromJson::blank())), quote!(self.0.fill(json)), quote!()),
        Shape::Choice(data) => {
            let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
            let first = variants.first();
            let choice = quote! {
                impl crate::json::Choice for #name {
                    const NAMES: &str = #names;
                    const ALL: &[Self] = &[#(Self::#variants),*];
                }
            };
            (quote!(Self::#first), quote!(crate::json::fill_choice(self, json)), choice)
        }
        Shape::Record(fields) => {
            let blanks = fields.iter().map(|(Field { ident, .. }, options)| match &options.default {
                Some(default) => quote!(#ident: #default()),
                None if options.skip => quote!(#ident: Default::default()),
                None => quote!(#ident: FromJson::blank()),
            });
            let blank = whole.default.as_ref().map_or(quote!(Self { #(#blanks),* }), |default| quote!(#default()));
            let reads = fields.iter().filter(|(_, options)| !options.skip).map(|(Field { ident, ty, .. }, options)| {
                let is_required = whole.default.is_none() && options.default.is_none() && !is_option(ty);
                quote!(fields.read(&mut self.#ident, #is_required);)
            });
            let record = quote! {
                impl crate::json::Record for #name {
                    fn fill_fields(&mut self, fields: &mut crate::json::Fields<'_>) {
                        fields.start(#names);
                        #(#reads)*
                    }
                }
            };
            (blank, quote!(crate::json::fill_record(self, json, &[])), record)
        }
    };
    let code = quote! {
        impl crate::json::FromJson for #name {
            fn blank() -> Self {
                #blank
            }

            fn fill(&mut self, json: &crate::Json) -> crate::Result<()> {
                #fill
            }
        }
        #more
    };
    Ok(code.into())
}

fn to_json(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let (shape, names) = shape_of(input, &Options::read(&input.attrs)?)?;
    let body = match shape {
        Shape::Wrapper => quote!(self.0.to_json()),
        Shape::Choice(_) => quote!(crate::json::nth_name(#names, *self as usize)),
        Shape::Record(fields) => {
            let writes =
                fields.iter().filter(|(_, options)| !options.skip).map(|(Field { ident, .. }, options)| match &options
                    .skip_serializing_if
                {
                    None => quote!(object.add(&self.#ident);),
                    Some(test) if quote!(#test).to_string().ends_with("is_none") => {
                        quote!(object.add_some(&self.#ident);)
                    }
                    Some(test) => quote!(object.add_unless(#test(&self.#ident), &self.#ident);),
                });
            quote! {
                let mut object = crate::json::ObjectWriter::new(#names);
                #(#writes)*
                object.finish()
            }
        }
    };
    let code = quote! {
        impl crate::json::ToJson for #name {
            fn to_json(&self) -> crate::Json {
                #body
            }
        }
    };
    Ok(code.into())
}

fn is_option(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|segment| segment.ident == "Option"))
}
