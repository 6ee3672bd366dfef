//! The shape of the code itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use syn::visit::{self, Visit};

use crate::prelude::*;

/// Each module of one folder, and the others of that folder that it names.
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
    /// The only modules that are written inline are tests.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

/// A file of a crate.
struct Source {
    /// Where its module is, from the root of the crate.
    module: Vec<String>,
    text: String,
    /// Every path that it names, from the root of the crate.
    paths: Vec<Vec<String>>,
}

impl Source {
    fn new(module: Vec<String>, text: String) -> Self {
        let from_root = |path: &Vec<String>| {
            let mut absolute = module.clone();
            for segment in path {
                match segment.as_str() {
                    "crate" => absolute.clear(),
                    "super" => drop(absolute.pop()),
                    "self" => {}
                    _ => absolute.push(segment.clone()),
                }
            }
            absolute
        };
        let written = Paths::of(&text);
        let mut paths: Vec<_> = written.iter().map(from_root).collect();
        // After `use super::*`, any bare name may be the parent's.
        if written.contains(&vec!["super".to_owned()]) {
            paths.extend(written.iter().map(|path| from_root(&[&["super".to_owned()], &path[..]].concat())));
        }
        Self { module, text, paths }
    }
}

fn sources(folder: &Path, module: &[String]) -> Vec<Source> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let child = [module, std::slice::from_ref(&name)].concat();
        match name.as_str() {
            "bin" => {}
            "lib" | "main" | "mod" => found.push(Source::new(module.to_vec(), read(&path))),
            _ if path.is_dir() => found.extend(sources(&path, &child)),
            _ => found.push(Source::new(child, read(&path))),
        }
    }
    found
}

/// `parent` is the file that declares the folder's modules.
fn imports(parent: &Source, all: &[Source]) -> Imports {
    let depth = parent.module.len();
    let mut modules: BTreeMap<&String, Vec<&Source>> = BTreeMap::new();
    for source in
        all.iter().filter(|source| source.module.len() > depth && source.module.starts_with(&parent.module))
    {
        modules.entry(&source.module[depth]).or_default().push(source);
    }
    let exports: Vec<_> =
        parent.paths.iter().filter_map(|path| path.strip_prefix(&parent.module[..])).collect();
    // A name of the parent's belongs to the module that it is exported from.
    let module_of = |name: &String| {
        let defines = |module: &&&String| {
            let is_exported =
                exports.iter().any(|path| path.first() == Some(module) && path.last() == Some(name));
            let is_glob = exports.iter().any(|path| matches!(path, [only] if only == **module));
            let declares =
                |kind| modules[**module].iter().any(|it| it.text.contains(&format!("pub {kind} {name}")));
            **module == name
                || is_exported
                || is_glob && ["struct", "enum", "fn", "const"].into_iter().any(declares)
        };
        modules.keys().find(defines).map(|module| (*module).clone())
    };
    let mut imports = Imports::new();
    for (module, sources) in &modules {
        let paths = sources.iter().flat_map(|source| &source.paths);
        let used = paths.filter_map(|path| module_of(path.strip_prefix(&parent.module[..])?.first()?));
        imports.insert((*module).clone(), used.filter(|other| other != *module).collect());
    }
    imports
}

/// The modules of each folder that are in a circle, or that import one which is.
fn circles(folder: &Path) -> BTreeMap<String, Imports> {
    let all = sources(folder, &[]);
    let of_folder = |parent: &Source| (parent.module.join("/"), entangled(imports(parent, &all)));
    all.iter().map(of_folder).filter(|(_, entangled)| !entangled.is_empty()).collect()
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
fn no_modules_of_one_folder_import_each_other() {
    let crates = ["crds", "controller", "controller/core", "controller/cloudrun", "tests", "tests/samples"];
    let found: Vec<_> = crates.iter().flat_map(|name| circles(&repository(name).join("src"))).collect();
    assert_eq!(found, []);
}

#[test]
fn each_module_of_core_uses_only_those_before_it() {
    let order = [
        "base",
        "google",
        "source",
        "witness",
        "proof",
        "bundle",
        "status",
        "job",
        "observation",
        "deploy",
        "release",
        "offline",
    ];
    let all = sources(&repository("controller/core/src"), &[]);
    let imports = imports(all.iter().find(|source| source.module.is_empty()).unwrap(), &all);
    assert_eq!(BTreeSet::from_iter(imports.keys().map(String::as_str)), order.into());
    assert!(imports["offline"].contains("deploy"));
    for (position, module) in order.into_iter().enumerate() {
        let later: Vec<_> =
            imports[module].iter().filter(|used| order[position..].contains(&used.as_str())).collect();
        assert!(later.is_empty(), "{module} uses {later:?}");
    }
}

#[test]
fn a_circle_is_found_through_an_export_and_inside_a_folder() {
    let desk = Desk::default();
    desk.write("src/lib.rs", "mod a; mod b; mod c; pub use b::Thing;");
    desk.write("src/a/mod.rs", "use crate::{Thing, c::*};");
    desk.write("src/b.rs", "fn f() { crate::a::g() }");
    desk.write("src/c/mod.rs", "mod x; mod y; mod z; use y::Other;");
    desk.write("src/c/x.rs", "use super::*; fn f(_: Other) {}");
    desk.write("src/c/y.rs", "use crate::c::x::f;");
    desk.write("src/c/z.rs", "");
    let found = circles(&desk.path("src"));
    assert_eq!(found[""].keys().collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(found["c"].keys().collect::<Vec<_>>(), ["x", "y"]);
}
