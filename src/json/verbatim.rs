//! The text of a JSON value, found in one pass over it.
//!
//! serde_json's `&RawValue` does the same job, but scans the value a second time to check what its own parser has just
//! checked. Sessions are mostly values that we only carry, so that would nearly double the time of reading one.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Asked for a newtype of this name, serde_json answers with a map whose one value is the text.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

/// Valid JSON, exactly as it stands in the input.
#[derive(Debug, Clone, Copy)]
pub struct Verbatim<'a>(&'a str);

impl<'a> Verbatim<'a> {
    pub fn get(self) -> &'a str {
        self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Verbatim<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW_VALUE, TextVisitor).map(Verbatim)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = &'de str;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<&'de str, A::Error> {
        let (IgnoredAny, text) = map.next_entry()?.ok_or_else(|| Error::custom("no value"))?;
        Ok(text)
    }

    /// The name is no promise of serde_json's. A version that does not know it comes here, and is only slower.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<&'de str, D::Error> {
        <&RawValue>::deserialize(deserializer).map(RawValue::get)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_spelling_and_broken_ones_are_refused() {
        let items: Vec<Verbatim> = serde_json::from_str(r#"[ 1.50e3 , {"a" : [null]},"\u00e9\"" ,null]"#).unwrap();
        let texts: Vec<&str> = items.into_iter().map(Verbatim::get).collect();
        assert_eq!(texts, ["1.50e3", r#"{"a" : [null]}"#, r#""\u00e9\"""#, "null"]);
        for broken in [r#"{"a":tru}"#, r#""\x""#, "[1,", "\"a\nb\""] {
            assert!(serde_json::from_str::<Verbatim>(broken).is_err(), "{broken}");
        }
    }
}
