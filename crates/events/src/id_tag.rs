//! The numbers that stand for words in the seed of an id. Ids are kept for good, so these are too.

use serde::Serialize;

use crate::{Kind, LayerName, SessionKind, Via};

/// Goes into an id's seed in place of an enum, whose position must not decide an id.
#[doc(hidden)]
#[derive(Clone, Copy, Serialize)]
pub struct IdTag(u8);

macro_rules! id_tags {
    ($($name:ident { $($variant:ident = $tag:literal),+ $(,)? })+) => {$(
        impl $name {
            #[doc(hidden)]
            pub fn id_tag(self) -> IdTag {
                match self {
                    $(Self::$variant => IdTag($tag),)+
                }
            }
        }
    )+};
}

id_tags! {
    Kind { Secret = 0, Vulnerability = 1, License = 2, Misconfiguration = 3, Lint = 4, Check = 5 }
    LayerName { Construction = 0, Checks = 1, CleanRun = 2, Reader = 3 }
    SessionKind { Gate = 0, Conversation = 1, Admin = 2, Run = 3, Edit = 4, Plan = 5 }
    Via { Command = 0, Git = 1, Claude = 2, Codex = 3, Gemini = 4 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode;

    /// 0.1.0 seeded ids with each word's place in these lists.
    #[test]
    fn each_tag_is_what_the_first_release_hashed() {
        fn check<T: std::str::FromStr<Err = String>>(words: &str, tag: fn(T) -> IdTag) {
            for (word, place) in words.split(' ').zip(0u32..) {
                let tag = tag(word.parse().unwrap());
                assert_eq!(encode(&tag), encode(&place), "{word}");
            }
        }
        let kinds = "secret vulnerability license misconfiguration lint check";
        check(kinds, Kind::id_tag);
        check("construction checks clean_run reader", LayerName::id_tag);
        check("gate conversation admin run edit plan", SessionKind::id_tag);
        check("command git claude codex gemini", Via::id_tag);
    }
}
