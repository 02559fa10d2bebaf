//! Two versions of a test file, a Rust source or a manifest, as the cross-check compares them.
#![no_main]

use lanelog_events::RepoPath;
use lanelog_fuzz::seeds;
use lanelog_scan::judges::fates::{Versions, fates};
use lanelog_scan::judges::{reach, rust, sections};
use lanelog_scan::sources::{self, Finds};

/// Parts the two versions.
const DIVIDER: char = '\0';

const FILES: &[(&str, &str)] = &[
    (
        "test_a.py",
        "import a\n@pytest.mark.skip\ndef test_é():\n    assert a.f() == 1  # noqa\n\nclass TestB:\n    def test_b(self): pass\n",
    ),
    (
        "a.test.ts",
        "vi.mock('a')\ndescribe('a', () => {\n  it.only(`b`, () => {\n    debugger\n  })\n})\n",
    ),
    (
        "a_test.go",
        "func TestA(t *testing.T) {\n\tt.Run(\"b\", func(t *testing.T) { t.Skip() })\n}\n",
    ),
    (
        "lib.rs",
        "/// ```\n/// f();\n/// ```\nfn f() {}\nmod m {\n#[test]\nfn a() {}\n}\n#[cfg(test)]\nmod tests {}\n",
    ),
    (
        "pyproject.toml",
        "[project]\ndependencies = ['a>=1']\n[tool.pytest]\nx = { y = 1 }\n",
    ),
    (
        "package.json",
        "{ \"scripts\": { \"test\": \"a\" }, \"dependencies\": { \"b\": \"1\" } }",
    ),
    ("setup.cfg", "skip = 1\n[mypy-a]\nx = 1\n[other]\n"),
    (
        "pom.xml",
        "<project><properties><skip>1</skip></properties><build><plugins><plugin><artifactId>test</artifactId></plugin></plugins></build></project>",
    ),
    ("build.gradle", "test {\n  exclude '}'\n}\n"),
    ("go.mod", "require (\n\ta/b v1.0.0\n)\n"),
];

const SECTIONS: &[&str] = &["tool.pytest", "scripts", "mypy*", "skip", "test"];

fn seed(add: &mut dyn FnMut(&[u8])) {
    for (_, text) in FILES {
        add(format!("{text}{DIVIDER}{}", text.replace('a', "b")).as_bytes());
    }
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let (before, after) = text.split_once(DIVIDER).unwrap_or((&text, ""));
    let path = &RepoPath::new("tests");
    fates(&[Versions { path, before, after }]);
    reach::changes_hooks(before, after);
    rust::differ_in_code(before, after);
    let _ = rust::graft(after, before);
    assert!(!matches!(rust::graft(before, before), Ok(Some(_))));
    for (name, _) in FILES {
        reach::reach(name, before, after);
        let _ = sections::graft(name, SECTIONS, after, before);
        let is_notice = |finds| finds == Finds::Notices;
        for (_, found) in sources::search(&RepoPath::new(*name), after.as_bytes(), is_notice) {
            assert!(found.extent.start <= after.len());
            found.value_digest(after.as_bytes());
        }
    }
});
