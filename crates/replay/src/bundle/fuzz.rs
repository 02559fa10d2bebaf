//! Takes the fuzzer past a bundle's compression, digests and chain.

use lanelog_events::{Digest, decode, encode};

use super::{Bundle, Contents, Piece, chain};

pub fn unpacked(bundle: &Bundle) -> Vec<u8> {
    encode(&bundle.contents)
}

/// The file for these contents.
/// `seal` mends a frame, given the link before it, and returns its own.
pub fn packed(unpacked: &[u8], seal: fn(&mut Vec<u8>, &Digest) -> Digest) -> Option<Vec<u8>> {
    let mut bytes = unpacked.to_vec();
    for ((_, named), blob) in decode::<Contents>(unpacked)?.blobs {
        let real = Digest::of(&blob);
        for at in (0..bytes.len().saturating_sub(31)).take_while(|_| real != named) {
            if bytes[at] == named.0[0] && bytes[at..].starts_with(&named.0) {
                bytes[at..at + 32].copy_from_slice(&real.0);
            }
        }
    }
    let mut contents: Contents = decode(&bytes)?;
    let mut link = contents.start;
    for piece in &mut contents.pieces {
        link = match piece {
            Piece::Own(frame) | Piece::Outside(frame, _) => seal(frame, &link),
            Piece::Omitted(content) => chain(&link, content),
        };
    }
    Bundle {
        contents,
        restated: Vec::new(),
    }
    .to_bytes()
    .ok()
}
