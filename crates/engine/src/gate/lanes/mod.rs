//! The turn-end lanes. A new one is a file here and a name in the list.

macro_rules! register {
    ($($lane:ident),+) => {
        $(mod $lane;)+
        pub(super) const TURN_END_LANES: &[&dyn super::lane::AnyTurnEndLane] =
            &[$(&$lane::Contract),+];
    };
}

register!(secrets, govulncheck, lint, providers);
