//! A git remote as a place: one ref for each clone, and one commit for each piece.

use lanelog_events::{CloneId, Oid};
use lanelog_host::Result;
use lanelog_system::git::{Chains, Signature};

use crate::carrier::{Carrier, Chain, Received, Voucher};
use crate::piece::Sealed;

pub(crate) struct GitCarrier {
    chains: Chains,
    /// The commit of the piece that `newest` gave.
    tip: Option<Oid>,
}

impl GitCarrier {
    pub fn new(chains: Chains) -> Self {
        Self { chains, tip: None }
    }
}

impl Carrier for GitCarrier {
    fn chains(&mut self) -> Result<Vec<Chain>> {
        let chain = |(name, tip): (String, Oid)| {
            Some(Chain {
                clone: name.parse().ok()?,
                newest: tip.to_string(),
            })
        };
        Ok(self
            .chains
            .fetch_all()?
            .into_iter()
            .filter_map(chain)
            .collect())
    }

    fn read(
        &mut self,
        chain: &Chain,
        from: u64,
        take: &mut dyn FnMut(Received) -> Result<bool>,
    ) -> Result<()> {
        let commits = self.chains.commits(&Oid::new(&chain.newest))?;
        let commits = commits.get(from as usize - 1..).unwrap_or_default();
        let mut file_of = self.chains.reader();
        for (commit, signature) in commits.iter().zip(self.chains.signatures(commits)?) {
            let voucher = match signature {
                Signature::Absent => Voucher::Nobody,
                Signature::Good { signer } => Voucher::Signer(signer),
                Signature::Unproven { key } => Voucher::UnknownKey(key),
                Signature::Bad => Voucher::BrokenSignature,
            };
            let bytes = file_of(commit)?.unwrap_or_default();
            if !take(Received {
                bytes,
                name: commit.to_string(),
                voucher,
            })? {
                break;
            }
        }
        Ok(())
    }

    fn newest(&mut self, clone: CloneId) -> Result<Option<Vec<u8>>> {
        self.tip = self.chains.tip(&clone.to_string())?;
        let file = self.tip.as_ref().map(self.chains.reader()).transpose()?;
        Ok(file.map(Option::unwrap_or_default))
    }

    fn append(&mut self, pieces: &[Sealed]) -> Result<()> {
        let name = pieces[0].piece.clone.to_string();
        let files = Vec::from_iter(pieces.iter().map(|sealed| &sealed.bytes[..]));
        Ok(self.chains.append(&name, self.tip.clone(), &files)?)
    }
}
