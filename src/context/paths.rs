//! Takes apart and joins the paths of a repository. They are strings with `/` between their parts,
//! on every system.

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A path without its extension.
pub fn stem_of(path: &str) -> &str {
    if let Some(stem) = path.strip_suffix(".d.ts") {
        return stem;
    }
    match last_part(path).rsplit_once('.') {
        Some((name, extension)) if !name.is_empty() => &path[..path.len() - extension.len() - 1],
        _ => path,
    }
}

pub fn extension_of(path: &str) -> Option<&str> {
    path.rsplit_once('.').map(|(_, extension)| extension)
}

pub fn join_path(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.into()
    } else {
        format!("{folder}/{name}")
    }
}

/// Returns the name by which other files import this one: `cart` for `cart.py`, `cart/mod.rs` and
/// `cart/total.go`.
pub fn module_of(path: &str) -> &str {
    let stem = last_part(path).split('.').next().unwrap_or_default();
    let stands_for_folder =
        ["mod", "lib", "index", "__init__"].contains(&stem) || path.ends_with(".go");
    if !stands_for_folder {
        return stem;
    }
    let mut folders = path.rsplit('/').skip(1);
    folders.find(|folder| *folder != "src").unwrap_or(stem)
}

/// How many folders lie between two files.
pub fn distance(one: &str, other: &str) -> usize {
    let one = folder_of(one).split_terminator('/');
    let other = folder_of(other).split_terminator('/');
    let shared = one
        .clone()
        .zip(other.clone())
        .take_while(|(a, b)| a == b)
        .count();
    one.count() + other.count() - 2 * shared
}
