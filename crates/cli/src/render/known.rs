//! What a mark on a whole check excuses.

use lanelog_events::Mark;

pub fn reach(mark: &Mark) -> &'static str {
    match (&mark.output, mark.shared) {
        (Some(_), false) => "lanelog has saved its output, and only a new line there blocks.",
        (Some(_), true) => {
            "lanelog has saved its output, and only a new line there blocks. In other clones the \
             check is blind until a person there runs `lanelog baseline`."
        }
        (None, _) => {
            "The check is now blind: nothing is compared with its output, so this also excuses \
             every new error."
        }
    }
}
