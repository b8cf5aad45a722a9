//! The rules of the workspace's layout: imports run one way, and a crate links only what it needs.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use syn::{Attribute, ItemMod, ItemUse, UseTree, visit::Visit};

/// Among the modules that share a parent, no chain of imports leads back to where it began. A
/// folder counts as one module, with all that is inside it.
#[test]
fn imports_run_one_way_between_sibling_modules() {
    let mut report = String::new();
    for root in crate_roots() {
        let graph = Source::read(&root).sibling_imports();
        for cycle in cycles(&graph) {
            report += &describe(&cycle, &graph);
        }
    }
    assert!(report.is_empty(), "modules import each other:\n{report}");
}

#[test]
fn only_the_console_function_links_clap_or_maud() {
    for function in ["handler", "scheduler", "indexer"] {
        let package = format!("slotkeeper-{function}");
        assert_links_none(&package, |name| matches!(name, "clap" | "maud"));
    }
}

#[test]
fn the_domain_links_no_crate_that_does_io() {
    assert_links_none("slotkeeper-domain", |name| {
        matches!(name, "tokio" | "reqwest") || name.starts_with("aws-")
    });
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn assert_links_none(package: &str, is_forbidden: impl Fn(&str) -> bool) {
    let output = Command::new(env!("CARGO"))
        .current_dir(workspace())
        .args(["tree", "--offline", "--locked", "-e", "normal"])
        .args(["--prefix", "none", "-p", package])
        .output()
        .expect("cargo starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "cargo tree failed: {errors}");

    let tree = String::from_utf8_lossy(&output.stdout);
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let mut linked: BTreeSet<_> = names.collect();
    assert!(linked.remove(package), "not a tree of {package}: {tree}");
    linked.retain(|name| is_forbidden(name));
    assert!(linked.is_empty(), "{package} links {linked:?}");
}

/// The `lib.rs` and `main.rs` of every product crate.
fn crate_roots() -> BTreeSet<PathBuf> {
    let mut roots = BTreeSet::new();
    for group in ["functions", "shared", "infra"] {
        for entry in fs::read_dir(workspace().join(group)).unwrap() {
            let source = entry.unwrap().path().join("src");
            roots.extend([source.join("lib.rs"), source.join("main.rs")]);
        }
    }
    roots.retain(|root| root.exists());
    assert!(!roots.is_empty(), "no crate was found");
    roots
}

/// The segments of a path. Once resolved, it starts at the crate's root and leaves out `crate`.
type Name = Vec<String>;

/// For each module, the siblings that it imports, and the files in which it does so.
type Graph = BTreeMap<Name, BTreeMap<Name, BTreeSet<PathBuf>>>;

/// One crate's modules and the paths that they mention, without its tests.
#[derive(Default)]
struct Source {
    /// Each module's file.
    modules: BTreeMap<Name, PathBuf>,
    mentions: Vec<Mention>,
    /// The crate's `src` folder.
    folder: PathBuf,
    /// The module that is being read.
    current: Name,
}

/// A path in a `use` or in code.
struct Mention {
    module: Name,
    /// As it is written.
    path: Name,
    /// The name that a `use` gives it in `module`. The names behind a `*` are not followed.
    bound_as: Option<String>,
}

impl Source {
    fn read(root: &Path) -> Self {
        let mut source = Self {
            folder: root.parent().unwrap().to_owned(),
            ..Self::default()
        };
        source.read_file(root);
        source
    }

    fn read_file(&mut self, file: &Path) {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        self.modules.insert(self.current.clone(), file.to_owned());
        self.visit_file(&syntax);
    }

    fn mention(&mut self, path: Name, bound_as: Option<String>) {
        self.mentions.push(Mention {
            module: self.current.clone(),
            path,
            bound_as,
        });
    }

    /// Any other path in code reaches a sibling only through a `use`, which is already counted.
    fn mention_if_anchored(&mut self, path: Name) {
        if matches!(path[0].as_str(), "crate" | "super") {
            self.mention(path, None);
        }
    }

    fn mention_use(&mut self, prefix: &[String], tree: &UseTree) {
        match tree {
            UseTree::Path(it) => self.mention_use(&join(prefix, &it.ident), &it.tree),
            UseTree::Name(it) => self.mention(join(prefix, &it.ident), Some(it.ident.to_string())),
            UseTree::Rename(it) => {
                self.mention(join(prefix, &it.ident), Some(it.rename.to_string()));
            }
            UseTree::Glob(_) => self.mention(prefix.to_vec(), None),
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.mention_use(prefix, tree);
                }
            }
        }
    }

    /// The innermost module that `mention` leads to. For a name from outside the crate, that is
    /// the module that mentions it.
    fn resolve(&self, mention: &Mention) -> Name {
        let mut module = mention.module.clone();
        for segment in &mention.path {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.modules.contains_key(&join(&module, segment)) => {
                    module.push(segment.clone());
                }
                _ => return self.reexported_from(&module, segment).unwrap_or(module),
            }
        }
        module
    }

    /// The module below `parent` from which a `use` in `parent` takes `name`.
    fn reexported_from(&self, parent: &Name, name: &str) -> Option<Name> {
        let binds = |it: &&Mention| it.module == *parent && it.bound_as.as_deref() == Some(name);
        let binding = self.mentions.iter().find(binds)?;
        // `use anyhow::anyhow` starts with the name that it binds, and would be followed for ever.
        if binding.path[0] == name {
            return None;
        }
        Some(self.resolve(binding)).filter(|origin| origin.starts_with(parent))
    }

    fn sibling_imports(&self) -> Graph {
        let mut graph = Graph::new();
        for mention in &self.mentions {
            let from = &mention.module;
            let to = self.resolve(mention);
            // The two paths part at a pair of siblings, unless one module is inside the other.
            if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                let imports = graph.entry(from[..=depth].to_vec()).or_default();
                let files = imports.entry(to[..=depth].to_vec()).or_default();
                files.insert(self.modules[from].clone());
            }
        }
        graph
    }
}

impl Visit<'_> for Source {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident == "tests" || is_test_only(&module.attrs) {
            return;
        }
        let outer_file = self.modules[&self.current].clone();
        self.current.push(module.ident.to_string());
        if let Some((_, items)) = &module.content {
            self.modules.insert(self.current.clone(), outer_file);
            items.iter().for_each(|item| self.visit_item(item));
        } else {
            let stem = self.folder.join(self.current.join("/"));
            let file = Some(stem.with_extension("rs")).filter(|file| file.exists());
            self.read_file(&file.unwrap_or(stem.join("mod.rs")));
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_test_only(&item.attrs) {
            self.mention_use(&[], &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|it| it.ident.to_string());
        self.mention_if_anchored(segments.collect());
        syn::visit::visit_path(self, path);
    }

    /// A macro's arguments are not parsed, so paths are picked out of their text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        let text = call.tokens.to_string().replace(" :: ", "::");
        for word in text.split(|it: char| !it.is_alphanumeric() && it != '_' && it != ':') {
            self.mention_if_anchored(word.split("::").map(str::to_owned).collect());
        }
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().flat_map(|it| it.meta.require_list());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn join(prefix: &[String], last: &impl ToString) -> Name {
    [prefix, &[last.to_string()]].concat()
}

/// The shortest cycle through each module that is in one, starting at its alphabetically first.
fn cycles(graph: &Graph) -> BTreeSet<Vec<&Name>> {
    let mut found = BTreeSet::new();
    for mut cycle in graph.keys().filter_map(|it| shortest_cycle(graph, it)) {
        let first = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap();
        cycle.rotate_left(first);
        found.insert(cycle);
    }
    found
}

fn shortest_cycle<'a>(graph: &'a Graph, start: &'a Name) -> Option<Vec<&'a Name>> {
    let mut seen = BTreeSet::new();
    let mut chains = VecDeque::from([vec![start]]);
    while let Some(chain) = chains.pop_front() {
        let imports = graph.get(*chain.last()?);
        for next in imports.into_iter().flat_map(BTreeMap::keys) {
            if next == start {
                return Some(chain);
            }
            if seen.insert(next) {
                chains.push_back([&chain[..], &[next]].concat());
            }
        }
    }
    None
}

fn describe(cycle: &[&Name], graph: &Graph) -> String {
    let mut text = String::from("\n");
    for (index, &from) in cycle.iter().enumerate() {
        let to = cycle[(index + 1) % cycle.len()];
        text += &format!("{} imports {}\n", from.join("::"), to.join("::"));
        for file in &graph[from][to] {
            let file = file.strip_prefix(workspace()).unwrap();
            text += &format!("    in {}\n", file.display());
        }
    }
    text
}
