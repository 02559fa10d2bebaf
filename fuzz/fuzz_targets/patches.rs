//! The patches that the dashboard shows.
#![no_main]

use lanelog_fuzz::seeds;
use lanelog_scan::patch::{self, Entry};

const PATCHES: &[&str] = &[
    "diff --git a/é b/é\nold mode 100644\nnew mode 100755\n@@ -7,2 +9,2 @@ f\n a\r\n--b\n++c\n\\ No\n",
    "diff --git a/o \"b/\\t\\377\"\nrename from o\nrename to \"\\t\\377\"\nBinary files differ\n",
    "diff --git a/a b/a\nnew file mode 120000\n@@ -0,0 +1 @@\n+a\n[lanelog left out 9 bytes]\nb\n",
];

fn seed(add: &mut dyn FnMut(&[u8])) {
    for patch in PATCHES {
        add(patch.as_bytes());
    }
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    for file in patch::files(&text) {
        let hunks = &text[file.hunks];
        let added = patch::entries(hunks).filter(|entry| matches!(entry, Entry::Added(_)));
        let with_plus = hunks.split('\n').filter(|line| line.starts_with('+'));
        assert_eq!((added.count(), with_plus.count()), (file.added, file.added));
    }
});
