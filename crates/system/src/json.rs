//! Parsed JSON takes up to seventy times its text in memory, and running out ends the process.

/// Generous sizes of a value, and of the least that a list or an object allocates.
const VALUE_BYTES: usize = 150;
const CONTAINER_BYTES: usize = 500;
/// Shorter text is not worth a look.
const SHORT: usize = 256 << 10;

/// Whether the system would give this process the memory to parse a text, and to copy it once.
pub fn has_room_for(json: &[u8]) -> bool {
    if json.len() < SHORT {
        return true;
    }
    let mut room = Vec::<u8>::new();
    let is_given = room.try_reserve_exact(2 * parsed_bytes(json)).is_ok();
    // Else the compiler may drop the request, and take it as granted.
    std::hint::black_box(room);
    is_given
}

fn parsed_bytes(json: &[u8]) -> usize {
    let mut total = json.len();
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => drop(bytes.next()),
            _ if is_in_string => {}
            b',' => total += VALUE_BYTES,
            b'[' | b'{' => total += CONTAINER_BYTES,
            _ => {}
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_inside_a_string_count_as_text() {
        let json = br#"["{,\",[\\",{}]"#;
        assert_eq!(
            parsed_bytes(json),
            json.len() + VALUE_BYTES + 2 * CONTAINER_BYTES
        );
    }
}
