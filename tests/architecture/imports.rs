//! Which file of `src` uses an item of which other. Test code is left out.
//!
//! A `pub use` is followed to the file that defines the item, so a `mod.rs` that only gathers names uses nothing.
//! A neighbour that has code of its own is used too, whatever is taken through it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, visit::Visit};

/// A module's path below the crate root.
pub type Module = Vec<String>;

#[derive(Default)]
struct File {
    children: BTreeSet<String>,
    /// What each `use` brings in, by the name that it gets.
    names: BTreeMap<String, Vec<String>>,
    globs: Vec<Vec<String>>,
    defined: BTreeSet<String>,
    /// Every path in the code, and in each `use` that is not `pub`.
    used: Vec<Vec<String>>,
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.meta.require_list().is_ok_and(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}

impl File {
    fn note_use(&mut self, mut path: Vec<String>, tree: &UseTree, is_private: bool) {
        let (segment, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.note_use(path, &step.tree, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.note_use(path.clone(), tree, is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        path.extend((segment != "self").then(|| segment.to_string()));
        let name = if name == "self" { path.last().unwrap().clone() } else { name.to_string() };
        self.used.extend(is_private.then(|| path.clone()));
        self.names.insert(name, path);
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Mod(module) if is_for_tests(&module.attrs) => return,
            Item::Use(used) if is_for_tests(&used.attrs) => return,
            Item::Mod(module) if module.content.is_none() => {
                self.children.insert(module.ident.to_string());
                return;
            }
            Item::Use(used) => {
                return self.note_use(Vec::new(), &used.tree, matches!(used.vis, syn::Visibility::Inherited));
            }
            Item::Mod(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            Item::Const(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        syn::visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Module, File>);

enum Found {
    Module(Module),
    /// An item, by the module that defines it.
    Item(Module),
}

impl Crate {
    fn read(&mut self, module: Module) {
        let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.join("/"));
        let path = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")]
            .into_iter()
            .find(|path| path.exists())
            .unwrap();
        let mut file = File::default();
        file.visit_file(&syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
        for child in &file.children {
            self.read([module.clone(), vec![child.clone()]].concat());
        }
        self.0.insert(module, file);
    }

    /// What `name` means inside `module`.
    fn look_up(&self, module: &Module, name: &str) -> Option<Found> {
        let file = &self.0[module];
        match name {
            "crate" => Some(Found::Module(Vec::new())),
            "self" => Some(Found::Module(module.clone())),
            "super" => Some(Found::Module(module.split_last()?.1.to_vec())),
            _ if file.children.contains(name) => Some(Found::Module([&module[..], &[name.to_owned()]].concat())),
            _ if file.defined.contains(name) => Some(Found::Item(module.clone())),
            _ => self.follow(module, file.names.get(name).filter(|path| path[0] != name)?),
        }
    }

    fn follow(&self, from: &Module, path: &[String]) -> Option<Found> {
        path[1..].iter().try_fold(self.look_up(from, &path[0])?, |found, name| match found {
            // A name that the file does not spell out is one that a macro there defines.
            Found::Module(module) => self.look_up(&module, name).or(Some(Found::Item(module))),
            item => Some(item),
        })
    }

    fn definer(&self, from: &Module, path: &[String]) -> Option<Module> {
        let through_glob = |glob: &Vec<String>| match self.follow(from, glob)? {
            Found::Module(module) => self.follow(&module, path),
            Found::Item(_) => None,
        };
        match self.follow(from, path).or_else(|| self.0[from].globs.iter().find_map(through_glob))? {
            Found::Item(module) => Some(module).filter(|module| module != from),
            Found::Module(_) => None,
        }
    }
}

impl Crate {
    /// The file in the same folder that a path goes through, if that has code of its own.
    fn neighbour(&self, from: &Module, path: &[String]) -> Option<Module> {
        let Found::Module(module) = self.follow(from, path.split_last().filter(|(_, way)| !way.is_empty())?.1)? else {
            return None;
        };
        let is_beside = from.len() > 1 && module.len() == from.len() && module.starts_with(&from[..from.len() - 1]);
        (is_beside && module != *from && !self.0[&module].defined.is_empty()).then_some(module)
    }
}

pub fn graph() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut all = Crate::default();
    all.read(Vec::new());
    let imports = |module, file: &File| {
        file.used.iter().flat_map(|path| [all.definer(module, path), all.neighbour(module, path)]).flatten().collect()
    };
    all.0.iter().map(|(module, file)| (module.clone(), imports(module, file))).collect()
}
