//! A configuration as a list of settings, and how two such lists differ.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::Serialize;
use serde_json::{Value, json};

use super::spelling::in_seconds;
use crate::base::{
    diagnostic::shown,
    image::{ImageRef, in_one_spelling},
    json,
    names::Place,
    units,
};

/// Where a setting is, in Google's names. An item of a list goes by its own name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath {
    segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    name: String,
    /// How many earlier items of the list have the same name. A repeated variable must not hide its twin.
    repeats: usize,
}

impl FieldPath {
    pub(super) fn of(name: &str) -> Self {
        Self::default().child(name, 0)
    }

    pub fn names(&self) -> Vec<&str> {
        self.segments.iter().map(|segment| segment.name.as_str()).collect()
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.segments.starts_with(&other.segments)
    }

    fn child(&self, name: &str, repeats: usize) -> Self {
        let mut child = self.clone();
        child.segments.push(Segment { name: name.to_owned(), repeats });
        child
    }
}

/// Dotted, with any name that could be a value in disguise hidden.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.segments.iter().map(|segment| shown(&segment.name)).collect();
        f.write_str(&names.join("."))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// A value that a plan may print.
    Shown(Value),
    /// A value that could hold a secret. Only its path is ever reported.
    Hidden(Value),
    /// A value that follows from another setting. It is compared only if both sides state it.
    Implied(Value),
    /// An item of a list, or an optional object. Its own settings are below it.
    Present,
}

impl Setting {
    /// The value, if it is classed as safe to show, and otherwise null.
    pub fn printable(setting: &Option<Self>) -> Value {
        match setting {
            Some(Self::Shown(value) | Self::Implied(value)) => value.clone(),
            Some(Self::Hidden(_) | Self::Present) | None => Value::Null,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: FieldPath,
    pub wanted: Option<Setting>,
    pub live: Option<Setting>,
}

impl Difference {
    pub fn is_on_both_sides(&self) -> bool {
        self.wanted.is_some() && self.live.is_some()
    }
}

/// What only one side has is named once, and not by each of its fields. `differences` are in the order of paths.
pub fn outermost(differences: &[Difference]) -> impl Iterator<Item = &Difference> {
    let mut outer: Option<&FieldPath> = None;
    differences.iter().filter(move |difference| {
        let is_outermost = outer.is_none_or(|outer| !difference.path.is_within(outer));
        if is_outermost {
            outer = Some(&difference.path);
        }
        is_outermost
    })
}

#[derive(Debug, Default)]
pub struct Settings {
    by_path: BTreeMap<FieldPath, Setting>,
}

/// A part of the model that can be listed as settings.
pub trait Compared {
    fn list(&self, out: &mut Lister<'_>);
}

impl Settings {
    /// `place` is where the resource is, which gives short names their meaning.
    pub fn of(configuration: &impl Compared, place: &Place) -> Self {
        let mut settings = Self::default();
        configuration.list(&mut Lister { place, path: FieldPath::default(), settings: &mut settings });
        settings
    }

    pub fn get(&self, path: &FieldPath) -> Option<&Setting> {
        self.by_path.get(path)
    }

    /// The paths of the values that are not classed as safe to show.
    pub fn hidden(&self) -> impl Iterator<Item = &FieldPath> {
        self.by_path.iter().filter(|(_, setting)| matches!(setting, Setting::Hidden(_))).map(|(path, _)| path)
    }

    /// How `live` differs from these settings, in the order of the paths.
    pub fn differences(&self, live: &Self) -> Vec<Difference> {
        let paths: BTreeSet<_> = self.by_path.keys().chain(live.by_path.keys()).collect();
        let mut differences = Vec::new();
        for path in paths {
            match (self.get(path), live.get(path)) {
                (wanted, live) if wanted == live => {}
                (Some(Setting::Implied(_)), None) | (None, Some(Setting::Implied(_))) => {}
                (wanted, live) => {
                    differences.push(Difference {
                        path: path.clone(),
                        wanted: wanted.cloned(),
                        live: live.cloned(),
                    });
                }
            }
        }
        differences
    }
}

/// Adds the settings of one object, which stands at `path`.
pub struct Lister<'a> {
    pub place: &'a Place,
    path: FieldPath,
    settings: &'a mut Settings,
}

impl Lister<'_> {
    pub fn shown(&mut self, name: &str, value: impl Serialize) {
        self.add_if_set(name, json!(value), Setting::Shown);
    }

    pub fn hidden(&mut self, name: &str, value: impl Serialize) {
        self.add_if_set(name, json!(value), Setting::Hidden);
    }

    /// A value that is safe to show only in its proper form. In any other, it may be anything.
    pub fn shown_if(&mut self, is_well_formed: bool, name: &str, value: impl Serialize) {
        if is_well_formed { self.shown(name, value) } else { self.hidden(name, value) }
    }

    pub fn image(&mut self, image: &str) {
        self.shown_if(ImageRef::parse(image).is_some(), "image", in_one_spelling(image));
    }

    pub fn duration(&mut self, name: &str, duration: &str) {
        self.shown_if(units::duration(duration).is_some(), name, in_seconds(duration));
    }

    pub fn implied(&mut self, name: &str, value: impl Serialize) {
        self.add_if_set(name, json!(value), Setting::Implied);
    }

    /// An enum's value, unless it is the one that means "not set".
    pub fn choice<T: Default + PartialEq + Serialize>(&mut self, name: &str, value: T) {
        if value != T::default() {
            self.shown(name, value);
        }
    }

    /// A list whose order means nothing.
    pub fn unordered(&mut self, name: &str, values: &[String]) {
        self.shown(name, values.iter().collect::<BTreeSet<_>>());
    }

    /// A map of the user's own. An entry with an empty value is still an entry.
    pub fn entries(&mut self, name: &str, entries: &BTreeMap<String, String>) {
        for (key, value) in entries {
            self.within(name).within(key).is(Setting::Hidden(json!(value)));
        }
    }

    /// An object that means nothing unless one of its fields is set.
    pub fn object(&mut self, name: &str, object: &Option<impl Compared>) {
        if let Some(object) = object {
            object.list(&mut self.within(name));
        }
    }

    /// An object that means something by being there, even with no field set.
    pub fn variant(&mut self, name: &str, object: &Option<impl Compared>) {
        if object.is_some() {
            self.within(name).is(Setting::Present);
        }
        self.object(name, object);
    }

    /// A list whose items are told apart by name, in any order.
    pub fn by_name<T: Compared>(&mut self, name: &str, items: &[T], name_of: fn(&T) -> &String) {
        let list = self.path.child(name, 0);
        let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
        for item in items {
            let repeats = seen.entry(name_of(item)).or_default();
            self.item(list.child(name_of(item), *repeats), item);
            *repeats += 1;
        }
    }

    pub fn by_position(&mut self, name: &str, items: &[impl Compared]) {
        for (index, item) in items.iter().enumerate() {
            self.item(self.path.child(name, 0).child(&index.to_string(), 0), item);
        }
    }

    pub fn within(&mut self, name: &str) -> Lister<'_> {
        Lister { place: self.place, path: self.path.child(name, 0), settings: self.settings }
    }

    /// Gives the object itself a setting, for one that is a single value, such as a variable.
    pub fn is(&mut self, setting: Setting) {
        self.settings.by_path.insert(self.path.clone(), setting);
    }

    fn item(&mut self, path: FieldPath, item: &impl Compared) {
        let mut out = Lister { place: self.place, path, settings: self.settings };
        out.is(Setting::Present);
        item.list(&mut out);
    }

    fn add_if_set(&mut self, name: &str, value: Value, class: fn(Value) -> Setting) {
        if !json::is_unset(&value) {
            self.within(name).is(class(value));
        }
    }
}
