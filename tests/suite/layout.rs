//! The shape of the code itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use syn::visit::{self, Visit};

use crate::prelude::*;

/// Each top-level module, and the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// Collects the paths that a file names, in `use` items and elsewhere.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn of(source: &str) -> Vec<Vec<String>> {
        let mut paths = Self::default();
        paths.visit_file(&syn::parse_file(source).unwrap());
        paths.0
    }

    fn add_tree(&mut self, mut path: Vec<String>, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                self.add_tree(path, &step.tree);
            }
            syn::UseTree::Group(group) => {
                group.items.iter().for_each(|item| self.add_tree(path.clone(), item))
            }
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.push(ident.to_string());
                self.0.push(path);
            }
            syn::UseTree::Glob(_) => self.0.push(path),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

fn sources(path: &Path) -> Vec<String> {
    if path.is_file() {
        return vec![read(path)];
    }
    std::fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect()
}

fn imports(folder: &Path) -> Imports {
    let mut modules: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        modules.insert(path.file_stem().unwrap().to_str().unwrap().into(), sources(&path));
    }
    modules.remove("bin");
    let root = modules.remove("lib").or_else(|| modules.remove("main")).unwrap().concat();
    let exports = Paths::of(&root);
    // A name at the root of the crate belongs to the module that it is exported from.
    let module_of = |name: &String| {
        let defines = |module: &&String| {
            let is_exported =
                exports.iter().any(|path| path.first() == Some(module) && path.last() == Some(name));
            let is_glob = exports.contains(&vec![(*module).clone()]);
            let declares =
                |kind| modules[*module].iter().any(|source| source.contains(&format!("pub {kind} {name} ")));
            *module == name || is_exported || is_glob && ["struct", "enum"].into_iter().any(declares)
        };
        modules.keys().find(defines).cloned()
    };
    let mut imports = Imports::new();
    for (module, sources) in &modules {
        let paths = sources.iter().flat_map(|source| Paths::of(source));
        let used = paths.filter_map(|path| match &path[..] {
            [first, name, ..] if first == "crate" => module_of(name),
            _ => None,
        });
        imports.insert(module.clone(), used.filter(|other| other != module).collect());
    }
    imports
}

/// The modules that are left when those that import none of the rest have been taken away, again and again.
fn entangled(mut imports: Imports) -> Imports {
    while let Some(leaf) =
        imports.keys().find(|module| imports[*module].iter().all(|used| !imports.contains_key(used)))
    {
        imports.remove(&leaf.clone());
    }
    imports
}

#[test]
fn no_top_level_modules_of_a_crate_import_each_other() {
    for name in ["crds", "controller", "controller/core", "controller/cloudrun", "tests", "tests/samples"] {
        let imports = imports(&repository(name).join("src"));
        assert!(imports.values().any(|used| !used.is_empty()), "{name}");
        assert_eq!(entangled(imports), Imports::new(), "{name}");
    }
}

#[test]
fn a_cycle_through_an_export_is_found() {
    let desk = Desk::default();
    desk.write("src/lib.rs", "mod a; mod b; mod c; pub use b::Thing;");
    desk.write("src/a/mod.rs", "use crate::{Thing, c::*};");
    desk.write("src/b.rs", "fn f() { crate::a::g() }");
    desk.write("src/c.rs", "");
    assert_eq!(entangled(imports(&desk.path("src"))).keys().collect::<Vec<_>>(), ["a", "b"]);
}
