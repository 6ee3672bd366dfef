//! Looks a path up in the model.

use schemars::{JsonSchema, generate::SchemaSettings};

/// Whether `T` has a field at this dotted path. The path has no list indices.
pub fn defines<T: JsonSchema>(path: &str) -> bool {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let root = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = root.as_value();
    for key in path.split('.') {
        let object = schema.get("items").unwrap_or(schema);
        match object["properties"].get(key) {
            Some(field) => schema = field,
            None => return false,
        }
    }
    true
}

/// The name of every field of `T`, at any depth.
pub fn field_names<T: JsonSchema>() -> Vec<String> {
    let root = schemars::schema_for!(T);
    let nested =
        root.get("$defs").and_then(|types| types.as_object()).into_iter().flat_map(|types| types.values());
    let fields = nested.chain([root.as_value()]).filter_map(|schema| schema["properties"].as_object());
    fields.flat_map(|fields| fields.keys().cloned()).collect()
}
