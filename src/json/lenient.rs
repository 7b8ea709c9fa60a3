//! Field types that take any JSON, so that one field of an unexpected type never costs its record.
//!
//! They expect text that [`mend_surrogates`](super::mend_surrogates) has passed.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::Verbatim;

/// A value that is skipped over now and read on demand. Null and absence are the same.
#[derive(Debug, Clone, Copy, Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Raw<'a>(#[serde(borrow)] Option<Verbatim<'a>>);

impl<'a> Raw<'a> {
    /// The JSON text. Empty when absent.
    pub fn json(self) -> &'a str {
        self.0.map_or("", Verbatim::get)
    }

    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.json() == "true"
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        let inner = self.json().strip_prefix('"')?.strip_suffix('"')?;
        Some(if inner.contains('\\') { string(self.json().as_bytes()) } else { Cow::Borrowed(inner) })
    }

    /// The string, or else an empty one.
    pub fn text(self) -> Cow<'a, str> {
        self.str().unwrap_or_default()
    }

    pub fn number(self) -> Option<f64> {
        self.json().parse().ok()
    }

    /// A count, also one that a gateway put in quotes. It is capped so that sums of counts cannot overflow.
    pub fn count(self) -> u64 {
        self.count_u32().into()
    }

    /// [`count`](Self::count), in the type whose limit is the cap.
    pub fn count_u32(self) -> u32 {
        self.json().trim_matches('"').parse::<f64>().map_or(0, |number| number as u32)
    }

    /// Reads an object, or gives the default.
    pub fn parse<T: Deserialize<'a> + Default>(self) -> T {
        serde_json::from_str(self.json()).unwrap_or_default()
    }
}

/// Decodes a JSON string. Anything else reads as empty.
pub fn string(json: &[u8]) -> Cow<'_, str> {
    serde_json::from_slice::<super::Str>(json).unwrap_or_default().0
}

/// A field that holds an object, a list of them, or a string, as the client's version has it.
#[derive(Debug, Default)]
pub enum Shape<'a, T> {
    Object(T),
    List(Vec<Shape<'a, T>>),
    String(Cow<'a, str>),
    #[default]
    Other,
}

impl<'a, T> Shape<'a, T> {
    pub fn object(&self) -> Option<&T> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn list(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// The objects in the list, each with its index in it.
    pub fn items(&self) -> impl Iterator<Item = (usize, &T)> + Clone + use<'_, 'a, T> {
        self.list().iter().enumerate().filter_map(|(index, item)| Some((index, item.object()?)))
    }

    pub fn objects(&self) -> impl Iterator<Item = &T> + Clone + use<'_, 'a, T> {
        self.items().map(|(_, object)| object)
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Shape<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor(PhantomData))
    }
}

struct ShapeVisitor<'a, T>(PhantomData<Shape<'a, T>>);

impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for ShapeVisitor<'a, T> {
    type Value = Shape<'a, T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Shape::Object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            if items.len() == crate::limits::LIST_ITEMS {
                return Err(Error::custom(format_args!("a list has over {} items", items.len())));
            }
            items.push(item);
        }
        Ok(Shape::List(items))
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Shape::String(Cow::Borrowed(text)))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Shape::String(Cow::Owned(text.to_owned())))
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(Shape::Other)
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<Self::Value, E> {
        Ok(Shape::Other)
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<Self::Value, E> {
        Ok(Shape::Other)
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<Self::Value, E> {
        Ok(Shape::Other)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<Self::Value, E> {
        Ok(Shape::Other)
    }
}
