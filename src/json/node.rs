//! A JSON value that is parsed only as deep as it is edited, so that everything else is written back byte for byte.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use bytes::Bytes;
use indexmap::IndexMap;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use smol_str::SmolStr;

use super::Verbatim;
use super::lenient::Raw;

/// The members of an object, in their order. Keys are short, so they need no allocation of their own.
pub type Object = IndexMap<SmolStr, Node, foldhash::fast::RandomState>;

/// To guess how many members an object has, its text is divided by this. The guess is at most [`USUAL_MEMBERS`].
const MEMBER_BYTES: usize = 16;
const USUAL_MEMBERS: usize = 14;

/// A JSON value. Methods that look inside take `&mut self`, because they parse one level of a `Raw` in place.
#[derive(Debug, Clone)]
pub enum Node {
    /// Valid JSON text.
    Raw(Bytes),
    Object(Box<Object>),
    Array(Vec<Node>),
}

impl Node {
    pub fn new(value: impl Into<Value>) -> Self {
        let text = |value: Value| Self::Raw(value.to_string().into());
        match value.into() {
            // A new object mostly gets more members, so it starts open.
            Value::Object(members) => {
                Object::from_iter(members.into_iter().map(|(key, value)| (key.into(), text(value)))).into()
            }
            other => text(other),
        }
    }

    /// The part of `whole` that `json` borrows.
    pub fn slice(whole: &Bytes, json: &str) -> Self {
        Self::Raw(whole.slice_ref(json.as_bytes()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Raw(json) if json == "null")
    }

    /// The members, if this is an object.
    pub fn as_object(&mut self) -> Option<&mut Object> {
        if let Self::Raw(json) = self {
            let mut parser = serde_json::Deserializer::from_str(simdutf8::basic::from_utf8(json).ok()?);
            let members = parser.deserialize_map(MembersVisitor(json)).ok()?;
            parser.end().ok()?;
            *self = members.into();
        }
        match self {
            Self::Object(members) => Some(members),
            _ => None,
        }
    }

    /// The items, if this is an array.
    pub fn as_array(&mut self) -> Option<&mut Vec<Self>> {
        if let Self::Raw(json) = self {
            let items: Vec<Verbatim> = super::from_bytes(json).ok()?;
            *self = Self::Array(items.into_iter().map(|item| Self::slice(json, item.get())).collect());
        }
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn get(&mut self, key: &str) -> Option<&mut Self> {
        self.as_object()?.get_mut(key)
    }

    /// A member that is a string.
    pub fn get_str(&mut self, key: &str) -> Option<String> {
        super::from_bytes::<Raw>(&self.get(key)?.to_bytes()).ok()?.str().map(Cow::into_owned)
    }

    /// Sets a member. Anything but an object becomes one first.
    pub fn set(&mut self, key: &str, value: Self) {
        match self.as_object() {
            Some(members) => {
                members.insert(key.into(), value);
            }
            None => *self = Object::from_iter([(key.into(), value)]).into(),
        }
    }

    /// Removes a member and returns it. The other members keep their order.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        self.as_object()?.shift_remove(key)
    }

    pub fn remove(&mut self, keys: &[&str]) {
        if let Some(members) = self.as_object() {
            members.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }

    /// The items, or none if this is no array.
    pub fn into_items(mut self) -> Vec<Self> {
        self.as_array().map(std::mem::take).unwrap_or_default()
    }

    /// The JSON text. It is shared, not copied, unless the value was opened.
    pub fn to_bytes(&self) -> Bytes {
        match self {
            Self::Raw(json) => json.clone(),
            _ => {
                let mut json = Vec::with_capacity(self.len());
                self.write(&mut json).expect("writing to a `Vec` cannot fail");
                json.into()
            }
        }
    }

    /// About how long the JSON text is.
    fn len(&self) -> usize {
        match self {
            Self::Raw(json) => json.len(),
            Self::Object(members) => {
                members.iter().map(|(key, value)| key.len() + value.len() + r#""":,"#.len()).sum::<usize>() + "{}".len()
            }
            Self::Array(items) => items.iter().map(|item| item.len() + ",".len()).sum::<usize>() + "[]".len(),
        }
    }

    pub fn write(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        match self {
            // Pretty-printed input would break a record into lines.
            Self::Raw(json) if memchr::memchr(b'\n', json).is_some() => out.write_all(&super::minify(json)),
            Self::Raw(json) => out.write_all(json),
            Self::Object(members) => {
                out.write_all(b"{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    if index > 0 {
                        out.write_all(b",")?;
                    }
                    serde_json::to_writer(&mut *out, key)?;
                    out.write_all(b":")?;
                    value.write(out)?;
                }
                out.write_all(b"}")
            }
            Self::Array(items) => {
                out.write_all(b"[")?;
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.write_all(b",")?;
                    }
                    item.write(out)?;
                }
                out.write_all(b"]")
            }
        }
    }
}

/// Reads the members of an object as slices of its text.
struct MembersVisitor<'a>(&'a Bytes);

impl<'de> Visitor<'de> for MembersVisitor<'de> {
    type Value = Object;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut members = Object::with_capacity_and_hasher(
            self.0.len().div_ceil(MEMBER_BYTES).min(USUAL_MEMBERS),
            Default::default(),
        );
        while let Some((key, value)) = map.next_entry::<SmolStr, Verbatim>()? {
            members.insert(key, Node::slice(self.0, value.get()));
        }
        Ok(members)
    }
}

impl Default for Node {
    fn default() -> Self {
        Self::Raw(Bytes::from_static(b"{}"))
    }
}

impl From<Object> for Node {
    fn from(members: Object) -> Self {
        Self::Object(Box::new(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Models write such arguments, and opening them would lose all but the first.
    #[test]
    fn two_objects_in_a_row_are_no_object() {
        let mut node = Node::Raw(Bytes::from_static(br#"{"a":1}{"b":2}"#));
        assert!(node.as_object().is_none());
        assert_eq!(node.to_bytes(), r#"{"a":1}{"b":2}"#);
    }

    #[test]
    fn what_is_not_edited_keeps_its_bytes() {
        let mut node =
            Node::Raw(Bytes::from_static(br#"{"n":1.50e3,"big":12345678901234567890123,"m":{"a":"\u00e9","b":2}}"#));
        node.get("m").unwrap().set("b", Node::new("x"));
        assert_eq!(node.to_bytes(), r#"{"n":1.50e3,"big":12345678901234567890123,"m":{"a":"\u00e9","b":"x"}}"#);
    }
}
