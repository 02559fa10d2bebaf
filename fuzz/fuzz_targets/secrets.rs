//! Any file, as the secret scanner and the redactor read it.
#![no_main]

use lanelog_events::RepoPath;
use lanelog_fuzz::seeds;
use lanelog_scan::secrets::{is_waved_through, private_values};
use lanelog_scan::sources::{self, Finds};

const FORMS: &[&str] = &[
    "variable \"password\" {\n  default = \"VALUE\"\n}\n",
    "kind: Secret\ndata:\n  a: VALUE\n",
    "curl -u a:VALUE -H 'Authorization: Basic VALUE' https://a:VALUE@b.c\n",
    "export API_KEY=\"VALUE\" # gitleaks:allow\r\n",
    "<add key=\"token\" value=\"VALUE\"/>",
];

fn seed(add: &mut dyn FnMut(&[u8])) {
    for form in FORMS {
        let text = form.replace("VALUE", &"YTpa cTNr OXhX Mm1Q N3ZM".replace(' ', ""));
        add(text.as_bytes());
        add(&Vec::from_iter(text.bytes().flat_map(|byte| [byte, 0])));
    }
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    for name in ["a.py", "a.txt"] {
        let is_secret = |finds| finds == Finds::Secrets;
        for (_, found) in sources::search(&RepoPath::new(name), data, is_secret) {
            assert!(found.forms(data).count() > 0);
            is_waved_through(data, found.extent);
        }
    }
    private_values(&String::from_utf8_lossy(data)).count();
});
