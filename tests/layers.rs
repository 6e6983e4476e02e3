//! The import rule of `docs/architecture.md`: a module uses only those in the rows above its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// Each module's row in the page's first table.
fn rows() -> BTreeMap<String, usize> {
    let page = read("docs/architecture.md");
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| `"))
        .take_while(|line| line.starts_with('|'));
    let mut rows = BTreeMap::new();
    for (row, line) in table.enumerate() {
        rows.extend(words(line.split('|').nth(1).unwrap()).map(|module| (module.to_owned(), row)));
    }
    rows
}

/// The module that each name at the crate's root comes from.
fn homes() -> BTreeMap<String, String> {
    let mut homes = BTreeMap::new();
    for line in read("src/lib.rs").lines() {
        if let Some((module, names)) = line
            .strip_prefix("pub use ")
            .and_then(|rest| rest.split_once("::"))
        {
            homes.extend(words(names).map(|name| (name.to_owned(), module.to_owned())));
        }
    }
    homes
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| files(entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path],
    }
}

/// The names that a file takes from the crate's root, outside its comments and tests.
fn imports(source: &str) -> Vec<String> {
    let product = source.lines().take_while(|line| *line != "mod tests {");
    let code: String = product
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let paths = path.strip_prefix('{').map_or(vec![path], |list| {
            list.split(';').next().unwrap().split(',').collect()
        });
        names.extend(
            paths
                .into_iter()
                .filter_map(|path| words(path).next())
                .map(str::to_owned),
        );
    }
    names
}

#[test]
fn modules_import_only_from_the_rows_above() {
    let (rows, homes) = (rows(), homes());
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut checked = 0;
    for file in files(root.clone()) {
        let relative = file.strip_prefix(&root).unwrap().to_string_lossy();
        let module = words(&relative).next().unwrap();
        if module == "lib" || relative.ends_with("tests.rs") {
            continue;
        }
        let row = *rows
            .get(module)
            .unwrap_or_else(|| panic!("the page lacks {module}"));
        for name in imports(&read(&file)) {
            let used = homes.get(&name).unwrap_or(&name);
            let is_allowed = used == module || rows[used] < row.max(1);
            assert!(is_allowed, "{relative} uses {used}, which is not above it");
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} imports were found");
}

/// The files beside this one that it imports by name.
fn siblings(file: &Path) -> Vec<PathBuf> {
    let source = read(file);
    let paths = source.split("use super::").skip(1);
    let names = paths.flat_map(|path| words(path.split(';').next().unwrap()));
    let is_module = |path: &PathBuf| path.exists() && path != file;
    let homes = |name| [format!("{name}.rs"), format!("{name}/mod.rs")];
    let folder = file
        .ancestors()
        .nth(1 + usize::from(file.ends_with("mod.rs")))
        .unwrap();
    names
        .flat_map(homes)
        .map(|home| folder.join(home))
        .filter(is_module)
        .collect()
}

#[test]
fn the_files_of_estimation_import_each_other_in_no_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers = ["engine", "search", "estimation", "groups"];
    let all = layers.into_iter().flat_map(|layer| files(root.join(layer)));
    let mut left: BTreeMap<PathBuf, Vec<PathBuf>> =
        all.map(|file| (file.clone(), siblings(&file))).collect();
    assert!(left.values().flatten().count() > 50);
    while let Some(leaf) = left
        .keys()
        .find(|&file| left[file].iter().all(|used| !left.contains_key(used)))
    {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "there is a circle among {:?}", left.keys());
}
