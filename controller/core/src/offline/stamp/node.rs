//! A YAML document in which each value knows where it is written. The library finds the places.

use std::{fmt, ops::Range};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

pub struct Node(Spanned<Content>);

enum Content {
    Map(Vec<(String, Node)>),
    List(Vec<Node>),
    Text(String),
    /// A placeholder such as forty zeros is a number to YAML.
    Number,
    Other,
}

impl Node {
    pub fn member(&self, key: &str) -> Option<&Self> {
        let Content::Map(members) = &self.0.value else { return None };
        members.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The items of a list, or the values of a map.
    pub fn children(&self) -> Vec<&Self> {
        match &self.0.value {
            Content::Map(members) => members.iter().map(|(_, value)| value).collect(),
            Content::List(items) => items.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Every node at a path whose steps are keys, or `*` for each child.
    pub fn all_at(&self, path: &str) -> Vec<&Self> {
        let mut nodes = vec![self];
        for step in path.split('.') {
            nodes = match step {
                "*" => nodes.into_iter().flat_map(Self::children).collect(),
                key => nodes.into_iter().filter_map(|node| node.member(key)).collect(),
            };
        }
        nodes
    }

    pub fn text(&self) -> Option<&str> {
        match &self.0.value {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The bytes of a word or a number. For an alias, they are those at its anchor.
    pub fn bytes(&self) -> Option<Range<usize>> {
        let (Content::Text(_) | Content::Number) = self.0.value else { return None };
        let span = self.0.defined.span();
        let start = usize::try_from(span.byte_offset()?).ok()?;
        Some(start..start.checked_add(usize::try_from(span.byte_len()?).ok()?)?)
    }

    pub fn line(&self) -> u64 {
        self.0.defined.line()
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Content::Map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content::Text(text.to_owned()))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Content, E> {
        Ok(Content::Number)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Content, E> {
        Ok(Content::Number)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Content, E> {
        Ok(Content::Number)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Content, E> {
        Ok(Content::Other)
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Other)
    }

    fn visit_none<E>(self) -> Result<Content, E> {
        Ok(Content::Other)
    }
}
