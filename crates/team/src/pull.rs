//! A pull. Each piece is verified before it is kept, and no chain's fault stops another's.

use std::collections::BTreeMap;

use lanelog_events::{Digest, Seq, text};
use lanelog_host::Result;
use serde::Serialize;

use crate::carrier::{Carrier, Chain, Received, Voucher};
use crate::copy::{About, PulledCopy};
use crate::folder::copies_in;
use crate::piece::{PieceError, Sealed};
use crate::push::OwnChain;
use crate::{Place, Team};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Whole,
    /// Its end needs a newer lanelog.
    Newer,
    Damaged,
    Rewritten,
    Cut,
}

#[derive(Serialize)]
pub struct Pulled {
    #[serde(flatten)]
    pub about: About,
    pub outcome: Outcome,
    pub new_events: u64,
    pub events: Seq,
    pub folder: String,
}

type Fault = (Outcome, String);

fn fault_of(error: PieceError) -> Fault {
    let outcome = match error {
        PieceError::Newer(_) => Outcome::Newer,
        PieceError::Damaged(_) => Outcome::Damaged,
    };
    (outcome, error.to_string())
}

fn cut() -> Fault {
    (
        Outcome::Cut,
        "it has been cut or removed since the last pull".to_owned(),
    )
}

impl Team {
    pub fn pull(&self, place: &Place) -> Result<Vec<Pulled>> {
        let _claim = self.claim()?;
        let mut carrier = self.carrier(place)?;
        let mut chains = carrier.chains()?;
        if let Some(own) = self.clone_id() {
            match self.own_chain(&mut *carrier, own)? {
                OwnChain::OfAnotherLog => drop(self.new_clone_id()?),
                OwnChain::Absent | OwnChain::EndsWith(_) => {
                    chains.retain(|chain| chain.clone != own)
                }
            }
        }
        self.note(place, |_| {})?;

        let folder = self.folder_of(place);
        let known = copies_in(&folder)?.into_iter();
        let mut all = BTreeMap::from_iter(known.map(|copy| (copy.about.teammate.clone, None)));
        all.extend(chains.into_iter().map(|chain| (chain.clone, Some(chain))));
        let mut pulled = Vec::new();
        for (clone, chain) in all {
            let mut copy = PulledCopy::open(&folder.join(clone.to_string()))?;
            let before = copy.last();
            let fault = match chain {
                Some(chain) => catch_up(&mut copy, &mut *carrier, &chain)?,
                None => (copy.length() > 0).then(cut),
            };
            let (outcome, problem) = fault.unzip();
            copy.about.problem = problem;
            copy.save_about()?;
            pulled.push(Pulled {
                outcome: outcome.unwrap_or(Outcome::Whole),
                new_events: copy.last().0 - before.0,
                events: copy.last(),
                folder: copy.folder().to_string_lossy().into_owned(),
                about: copy.about,
            });
        }
        Ok(pulled)
    }
}

/// It reads again the last piece that it has taken, to see that the chain still passes through it.
pub(crate) fn catch_up(
    copy: &mut PulledCopy,
    carrier: &mut dyn Carrier,
    chain: &Chain,
) -> Result<Option<Fault>> {
    let pulled = copy
        .about
        .pulled
        .clone()
        .filter(|(number, _)| (1..=copy.length()).contains(number));
    if pulled == Some((copy.length(), chain.newest.clone())) {
        return Ok(None);
    }
    let mut number = pulled.as_ref().map_or(1, |(number, _)| *number);
    let mut fault = None;
    carrier.read(chain, number, &mut |received| {
        let is_renamed = pulled
            .as_ref()
            .is_some_and(|(known, name)| *known == number && *name != received.name);
        fault = if is_renamed {
            Some(rewritten(number))
        } else {
            take(copy, number, received)?
        };
        number += 1;
        Ok(fault.is_none())
    })?;
    Ok(fault.or((number <= copy.length()).then(cut)))
}

fn rewritten(number: u64) -> Fault {
    (
        Outcome::Rewritten,
        format!("it has been rewritten since the last pull, at or before piece {number}"),
    )
}

fn take(copy: &mut PulledCopy, number: u64, received: Received) -> Result<Option<Fault>> {
    let voucher = match received.voucher {
        Voucher::Nobody => "no signature that git can check".to_owned(),
        Voucher::Signer(signer) => format!("signed by {signer}"),
        Voucher::UnknownKey(key) => format!("signed with a key that git does not trust, {key}"),
        Voucher::DatabaseRole(role) => format!("pushed by the role {role}"),
        Voucher::BrokenSignature => {
            return Ok(Some((
                Outcome::Damaged,
                format!("piece {number} has a bad signature"),
            )));
        }
    };
    if number <= copy.length() && Digest::of(&received.bytes) != copy.digest_of(number)? {
        return Ok(Some(rewritten(number)));
    }
    let sealed = match Sealed::open(received.bytes) {
        Ok(sealed) => sealed,
        Err(error) => return Ok(Some(fault_of(error))),
    };
    if number > copy.length() {
        if let Err(error) = copy.check(&sealed.piece, (number - 1, copy.digest_of(number - 1)?)) {
            return Ok(Some(fault_of(error)));
        }
        copy.append(&sealed)?;
    }
    let about = &mut copy.about;
    about.teammate.identity = sealed
        .piece
        .identity
        .map(|identity| text::line(&identity, 200));
    about.pushed_at = Some(sealed.piece.made_at);
    about.vouchers.insert(text::line(&voucher, 200));
    about.pulled = Some((number, received.name));
    Ok(None)
}
