//! A push. The place says how far it has got, so nothing that a kill leaves here can mislead one.

use lanelog_engine::internal::person_only;
use lanelog_events::CloneId;
use lanelog_host::client::Client;
use lanelog_host::client::internal::WhoAsks;
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_system::claim::Claim;

use crate::carrier::Carrier;
use crate::parcel::{OlderSessions, Parcel, is_of_log, pack};
use crate::piece::{PieceError, Sealed};
use crate::{Place, Team};

/// One that is ready. Nothing has left yet.
pub struct Push<'a> {
    pub clone: CloneId,
    /// The id that this clone has given up, since its chain there is not of this log.
    pub former_clone: Option<CloneId>,
    pub parcel: Parcel,
    team: &'a Team,
    place: &'a Place,
    carrier: Box<dyn Carrier + 'a>,
    _claim: Claim,
}

/// What a place has under this clone's id.
pub(crate) enum OwnChain {
    Absent,
    EndsWith(Box<Sealed>),
    /// A copy of this clone has pushed it, or the log here has been cut since.
    OfAnotherLog,
}

impl Team {
    pub(crate) fn own_chain(&self, carrier: &mut dyn Carrier, clone: CloneId) -> Result<OwnChain> {
        Ok(match carrier.newest(clone)?.map(Sealed::open) {
            None => OwnChain::Absent,
            Some(Ok(sealed)) if is_of_log(&self.store, &sealed.piece)? => {
                OwnChain::EndsWith(Box::new(sealed))
            }
            Some(Err(error @ PieceError::Newer(_))) => {
                let problem = format!("this clone's chain cannot be added to: {error}");
                return Err(Error::new(ErrorCode::StoreNewer, problem).hint("upgrade lanelog"));
            }
            Some(_) => OwnChain::OfAnotherLog,
        })
    }

    pub fn prepare_push<'a>(
        &'a self,
        client: &mut Client,
        place: &'a Place,
        older: OlderSessions,
    ) -> Result<Push<'a>> {
        let claim = self.claim()?;
        let mut carrier = self.carrier(place)?;
        let mut clone = self.clone_id().map_or_else(|| self.new_clone_id(), Ok)?;
        let mut former_clone = None;
        let newest = match self.own_chain(&mut *carrier, clone)? {
            OwnChain::Absent => None,
            OwnChain::EndsWith(sealed) => Some(*sealed),
            OwnChain::OfAnotherLog => {
                former_clone = Some(clone);
                clone = self.new_clone_id()?;
                carrier = self.carrier(place)?;
                None
            }
        };
        let parcel = pack(client, &self.store, clone, newest.as_ref(), older)?;
        Ok(Push {
            clone,
            former_clone,
            parcel,
            team: self,
            place,
            carrier,
            _claim: claim,
        })
    }
}

impl Push<'_> {
    /// Sends it on a person's word, which holds for this place from now on.
    pub fn send_as_asked(&mut self, client: &mut Client) -> Result<()> {
        person_only(&client.execute(WhoAsks {})?, "share the record")?;
        self.team.note(self.place, |notes| notes.agreed = true)?;
        self.send()
    }

    /// Sends it on the word that a person has given before.
    pub fn send(&mut self) -> Result<()> {
        if !self.team.has_agreed_to(self.place) {
            let problem = format!(
                "nobody has agreed to share the record with {}",
                self.place.name
            );
            return Err(
                Error::new(ErrorCode::PersonOnly, problem).hint("run `lanelog share push` once")
            );
        }
        if !self.parcel.is_empty() {
            self.carrier.append(&self.parcel.pieces)?;
        }
        self.team.note(self.place, |notes| {
            notes.pushed = self.parcel.last;
            notes.failure = None;
        })
    }
}
