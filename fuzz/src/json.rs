//! Mutates inside JSON values, because changing bytes alone mostly tests the JSON parser.

use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

/// The values at the start of the bytes.
pub fn values(bytes: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(bytes)
        .into_iter()
        .map_while(Result::ok)
        .collect()
}

pub fn lines(values: &[Value]) -> Vec<u8> {
    values
        .iter()
        .map(|value| format!("{value}\n"))
        .collect::<String>()
        .into()
}

fn pick<'a>(value: &'a mut Value, below: &mut impl FnMut(usize) -> usize) -> &'a mut Value {
    let count = match &*value {
        Value::Array(items) => items.len(),
        Value::Object(fields) => fields.len(),
        _ => 0,
    };
    if count == 0 || below(10) == 0 {
        return value;
    }
    let child = match value {
        Value::Object(fields) => fields.values_mut().nth(below(count)),
        items => items.get_mut(below(count)),
    };
    pick(child.unwrap(), below)
}

fn mutated(text: &str) -> String {
    let mut bytes = [text.as_bytes(), &[0; 64]].concat();
    let size = fuzzer_mutate(&mut bytes, text.len(), text.len() + 64);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}

pub fn mutate(data: &mut [u8], size: usize, max: usize, seed: u32) -> usize {
    let mut state = u64::from(seed);
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let mut all = if below(4) == 0 {
        Vec::new()
    } else {
        values(&data[..size])
    };
    if all.is_empty() {
        return fuzzer_mutate(data, size, max);
    }
    let from = below(all.len());
    let to = below(all.len());
    let other = pick(&mut all[from], &mut below).clone();
    let edges = json!([
        0,
        1,
        2,
        3,
        -1,
        1e300,
        u32::MAX - 1,
        u32::MAX,
        i64::MIN,
        i64::MAX,
        u64::MAX,
        null,
        true,
        false,
        "",
        "é😀\r\n",
        [],
        {}
    ]);
    match (pick(&mut all[to], &mut below), below(6)) {
        (Value::String(text), 0..4) => *text = mutated(text),
        (Value::Array(items), 0..=2) => items.push(items.first().cloned().unwrap_or(other)),
        (Value::Object(fields), 0..=2) => {
            fields.insert(mutated(""), other);
        }
        (place, 4) => *place = other,
        (place, _) => *place = edges[below(edges.as_array().unwrap().len())].clone(),
    }
    let bytes = lines(&all);
    if bytes.len() > max {
        return fuzzer_mutate(data, size, max);
    }
    data[..bytes.len()].copy_from_slice(&bytes);
    bytes.len()
}
