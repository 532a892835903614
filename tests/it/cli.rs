//! The commands that need no stack, and the examples in the docs.

use std::path::Path;

use nixie_core::config::Config;
use nixie_sample::{documents, story};
use nixie_tests::stack::{Ran, nixie_command, repository, run};

async fn nixie(folder: &Path, arguments: &[&str]) -> Ran {
    let mut command = nixie_command(arguments);
    command.current_dir(folder);
    run(command).await
}

#[tokio::test]
async fn init_writes_a_valid_file_and_never_over_one() {
    let folder = tempfile::tempdir().unwrap();
    nixie(folder.path(), &["config", "init"]).await.ok();
    assert_eq!(
        nixie(folder.path(), &["config", "check", "nixie.toml"]).await.ok(),
        "nixie.toml is valid: 1 route and 0 sources.\n"
    );
    nixie(folder.path(), &["config", "init"]).await.fails(1, "cannot create nixie.toml");
}

#[tokio::test]
async fn check_names_what_is_wrong_and_shows_what_each_field_matches() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, contents: &[u8]| std::fs::write(folder.path().join(name), contents).unwrap();
    write("bad.toml", b"[routes.a]\ntypes = [\"A\"]\nulr = \"http://x/\"\n");
    write("utf16.toml", b"\xff\xfe[\0");
    write("good.toml", story::config("http://127.0.0.1:1").as_bytes());
    write("sample.xml", documents::consultation("S-1", "Upsert", 4).as_bytes());
    let check = async |arguments: &[&str]| nixie(folder.path(), &[&["config", "check"], arguments].concat()).await;
    check(&["bad.toml"]).await.fails(1, "line 3: unknown key `ulr`");
    check(&["utf16.toml"]).await.fails(1, "not UTF-8 text (line 1); save it as UTF-8");
    check(&["absent.toml"]).await.fails(1, "cannot read absent.toml");
    let shown = check(&["good.toml", "--sample", "sample.xml", "--type", "ConsultationCompleted"]).await.ok();
    assert!(
        shown.contains("record-number: 1 match\n    \"4\" at /ODM") && shown.contains("must be Insert or Update"),
        "{shown}"
    );
}

#[tokio::test]
async fn wrong_usage_exits_2() {
    for (arguments, words) in [
        (&[][..], "the TUI needs a terminal"),
        (&["resend"], "required"),
        (&["resend", "m", "--set", "number"], "FIELD=VALUE"),
        (&["confirm", "m"], "--delivered"),
        (&["show", "m", "--body", "--original"], "cannot be used with"),
    ] {
        nixie(repository(), arguments).await.fails(2, words);
    }
}

#[tokio::test]
async fn completions_and_the_man_page_cover_the_commands() {
    assert!(nixie(repository(), &["completions", "bash"]).await.ok().contains("--may-duplicate"));
    assert!(nixie(repository(), &["man"]).await.ok().contains(".SH \"NIXIE JOBS CANCEL\""));
}

/// The README's and the docs' code blocks in one language.
fn examples(language: &str) -> Vec<(String, String)> {
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([repository().join("README.md")]);
    let blocks = |page: std::path::PathBuf| {
        let text = std::fs::read_to_string(&page).unwrap();
        let fenced =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        fenced.map(|block| (page.display().to_string(), block.to_owned())).collect::<Vec<_>>()
    };
    pages.flat_map(blocks).collect()
}

#[test]
fn every_config_in_the_docs_is_valid() {
    let configs = examples("toml");
    assert!(configs.len() >= 5);
    for (page, config) in configs {
        Config::parse(&config).unwrap_or_else(|error| panic!("{page}: {error}\n{config}"));
    }
}

#[test]
fn every_nixie_command_in_the_docs_parses() {
    let mut checked = 0;
    for (page, block) in examples("sh") {
        for line in block.replace("\\\n", " ").lines().filter(|line| line.starts_with("nixie")) {
            let words = shell_words::split(line).unwrap().into_iter().take_while(|word| word != "|" && word != ">");
            nixie::cli::args::parse(words.map(Into::into)).unwrap_or_else(|error| panic!("{page}: {line}\n{error}"));
            checked += 1;
        }
    }
    assert!(checked >= 25, "{checked}");
}
