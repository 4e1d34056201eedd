//! The parts of the manual that are made from the code. `INSTA_UPDATE=always` writes them again.

use std::{collections::HashSet, fs, path::Path};

use rollscope::rollout::{About, Code, Topic};

/// Checks the text between `<!-- NAME -->` and the next `<!-- end -->` in a page of the manual.
#[track_caller]
fn expect_section(page: &str, name: &str, wanted: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = fs::read_to_string(&path).unwrap();
    let opening = format!("<!-- {name} -->\n");
    let (before, rest) = text.split_once(&opening).unwrap();
    let (found, after) = rest.split_once("<!-- end -->").unwrap();
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        return fs::write(path, format!("{before}{opening}{wanted}<!-- end -->{after}")).unwrap();
    }
    assert_eq!(found, wanted, "{page} is out of date; run the tests with INSTA_UPDATE=always");
}

#[test]
fn the_tables_of_causes() {
    let table = |codes: &[Code]| {
        let title = match codes[0].topic() {
            Topic::AnySystem => "More than one system",
            Topic::Data => "Data that cannot be read",
            Topic::KubeFleet => "KubeFleet",
            Topic::StagedRuns => "KubeFleet's staged update runs",
            Topic::MemberPods => "Pods on a member",
            Topic::Karmada => "Karmada",
            Topic::CloneSets => "CloneSets",
        };
        let rows = codes.iter().map(|code| {
            let about = match code.about() {
                About::Cluster => "cluster",
                About::Release => "release",
                About::Hub => "hub",
            };
            format!("| `{code}` | {about} | {} |\n", code.meaning())
        });
        format!("\n### {title}\n\n| Code | About | Meaning |\n|---|---|---|\n{}", rows.collect::<String>())
    };
    let tables: String = Code::ALL.chunk_by(|a, b| a.topic() == b.topic()).map(table).collect();
    expect_section("docs/causes.md", "made from src/rollout/code.rs", &(tables + "\n"));
}

/// The tests under `folder`: whole files with `test` in their path, and the test modules of the others.
fn tests_under(folder: &Path, relative_to: &Path) -> String {
    let each = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).map(|path| {
        if path.is_dir() {
            return tests_under(&path, relative_to);
        }
        let text = if path.extension().is_some_and(|ending| ending == "rs") {
            fs::read_to_string(&path).unwrap()
        } else {
            String::new()
        };
        let is_test = path.strip_prefix(relative_to).unwrap().to_string_lossy().contains("test");
        if is_test { text } else { text.split_once("\nmod tests {").unwrap_or_default().1.to_owned() }
    });
    each.collect()
}

#[test]
fn some_test_expects_each_cause() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tests = tests_under(&root.join("src"), root) + &tests_under(&root.join("tests"), root);
    let words: HashSet<_> = tests.split([' ', '\n', ',', '(', ')', '[', ']', '&', ';', '}']).collect();
    let untested = Code::ALL
        .iter()
        .filter(|code| !words.contains(&*format!("Code::{code:?}")) && !words.contains(&*format!("\"{code}\"")));
    assert_eq!(untested.collect::<Vec<_>>(), Vec::<&Code>::new());
}

#[test]
fn every_released_spelling_is_still_there() {
    let spellings: Vec<_> = Code::ALL.iter().map(|code| code.spelling()).collect();
    let released = include_str!("released-codes.txt").split_whitespace();
    assert_eq!(released.filter(|code| !spellings.contains(code)).collect::<Vec<_>>(), Vec::<&str>::new());
}
