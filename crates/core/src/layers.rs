//! Holds the modules to the order in which the crate's docs list them.

use std::path::Path;

fn source_of(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) if path.ends_with("tests.rs") => String::new(),
        Err(_) => {
            let text = std::fs::read_to_string(path.with_extension("rs")).unwrap_or_default();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
            product.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
        }
    }
}

#[test]
fn no_module_uses_a_later_one() {
    let list = include_str!("lib.rs").lines().filter_map(|line| line.strip_prefix("//! - ")?.split(':').next());
    let modules: Vec<_> = list.flat_map(|names| names.split('`').skip(1).step_by(2)).collect();
    assert_eq!(modules.len(), include_str!("lib.rs").matches("pub mod").count());
    for (at, module) in modules.iter().enumerate() {
        let source = source_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
        let later = modules[at + 1..].iter().find(|later| source.contains(&format!("crate::{later}")));
        assert!(!source.is_empty() && later.is_none(), "{module} uses {later:?}");
    }
}
