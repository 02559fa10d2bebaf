//! Lays a graph out in columns. An edge that skips a column gets a slot of its own in it, so it
//! never runs through a box. All edges from one node share those slots.

const BOX_HEIGHT: f64 = 48.0;
const BOX_GAP: f64 = 14.0;
/// The room that an edge takes where it passes through a column.
const TRACK_HEIGHT: f64 = 2.0;
const SWEEPS: usize = 8;

pub struct Slot {
    /// The node whose box it is, or whose edges pass through it.
    pub node: usize,
    pub is_box: bool,
    pub column: usize,
    /// Of its middle.
    pub y: f64,
    /// The slots that lead to it from the column before, and those that it leads to in the next.
    pub from: Vec<usize>,
    pub to: Vec<usize>,
}

impl Slot {
    fn new(node: usize, column: usize, is_box: bool) -> Self {
        Self {
            node,
            is_box,
            column,
            y: 0.0,
            from: Vec::new(),
            to: Vec::new(),
        }
    }

    pub fn height(&self) -> f64 {
        if self.is_box {
            BOX_HEIGHT
        } else {
            TRACK_HEIGHT
        }
    }
}

/// Each node stands to the right of all that it comes after. One that comes after none stands just
/// before the first that needs it.
fn columns_of(after: &[Vec<usize>]) -> Vec<usize> {
    let mut columns = vec![0; after.len()];
    // No chain is longer than this, so by then every column is final.
    for _ in 0..after.len() {
        for (node, earlier) in after.iter().enumerate() {
            columns[node] = earlier
                .iter()
                .map(|other| columns[*other] + 1)
                .max()
                .unwrap_or(0);
        }
    }
    for source in (0..after.len()).filter(|node| after[*node].is_empty()) {
        let followers = (0..after.len()).filter(|node| after[*node].contains(&source));
        columns[source] = followers.map(|node| columns[node] - 1).min().unwrap_or(0);
    }
    columns
}

/// The first slots are the nodes' boxes, in their order.
fn slots_of(after: &[Vec<usize>]) -> Vec<Slot> {
    let columns = columns_of(after);
    let boxes = columns
        .iter()
        .enumerate()
        .map(|(node, column)| Slot::new(node, *column, true));
    let mut slots = Vec::from_iter(boxes);
    let link = |slots: &mut [Slot], from: usize, to: usize| {
        slots[from].to.push(to);
        slots[to].from.push(from);
    };
    let mut trunks = Vec::from_iter((0..after.len()).map(|node| vec![node]));
    for (node, earlier) in after.iter().enumerate() {
        for &source in earlier {
            let trunk = &mut trunks[source];
            let length = columns[node] - columns[source];
            while trunk.len() < length {
                let track = slots.len();
                slots.push(Slot::new(source, columns[source] + trunk.len(), false));
                link(&mut slots, trunk[trunk.len() - 1], track);
                trunk.push(track);
            }
            link(&mut slots, trunk[length - 1], node);
        }
    }
    slots
}

/// Some slots that touch, and so move as one.
struct Stack {
    count: usize,
    /// The sum, over its slots, of where each would like the column's first slot to be.
    pull: f64,
}

impl Stack {
    fn origin(&self) -> f64 {
        self.pull / self.count as f64
    }
}

/// Orders a column by where each slot would like to be, and puts each as near to that as the others
/// allow.
fn settle(slots: &mut [Slot], mut wishes: Vec<(usize, f64)>) {
    wishes.sort_by(|(_, wish), (_, other)| wish.total_cmp(other));
    let mut offsets = Vec::new();
    let mut stacks: Vec<Stack> = Vec::new();
    let mut bottom = 0.0;
    for (slot, wish) in &wishes {
        let height = slots[*slot].height();
        let offset = bottom + height / 2.0;
        bottom += height + BOX_GAP;
        offsets.push(offset);
        let mut stack = Stack {
            count: 1,
            pull: wish - offset,
        };
        while let Some(above) = stacks.pop_if(|above| above.origin() > stack.origin()) {
            stack.count += above.count;
            stack.pull += above.pull;
        }
        stacks.push(stack);
    }
    let origins = stacks
        .iter()
        .flat_map(|stack| std::iter::repeat_n(stack.origin(), stack.count));
    for (((slot, _), offset), origin) in wishes.iter().zip(offsets).zip(origins) {
        slots[*slot].y = origin + offset;
    }
}

/// `after` lists, for each node, those that it comes after. They form no cycle.
pub fn lay_out(after: &[Vec<usize>]) -> Vec<Slot> {
    let mut slots = slots_of(after);
    let count = slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0);
    let mut columns = vec![Vec::new(); count];
    for (place, slot) in slots.iter().enumerate() {
        columns[slot.column].push(place);
    }
    // Each slot moves to the middle of its neighbours, on one side and then on the other. That
    // straightens edges, and undoes most crossings.
    for sweep in 0..=SWEEPS {
        for column in &columns {
            let wish = |place: &usize| {
                let slot = &slots[*place];
                let neighbours = if sweep % 2 == 0 { &slot.from } else { &slot.to };
                let sum: f64 = neighbours.iter().map(|other| slots[*other].y).sum();
                let middle = if neighbours.is_empty() {
                    slot.y
                } else {
                    sum / neighbours.len() as f64
                };
                (*place, middle)
            };
            let wishes = column.iter().map(wish).collect();
            settle(&mut slots, wishes);
        }
        columns.reverse();
    }
    let top = slots
        .iter()
        .map(|slot| slot.y - slot.height() / 2.0)
        .fold(f64::MAX, f64::min);
    slots
        .iter_mut()
        .for_each(|slot| slot.y = (slot.y - top).round());
    slots
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use lanelog_events::Digest;

    use super::*;

    #[test]
    fn edges_are_the_dependencies_and_nothing_overlaps() {
        for (seed, one_in) in [(1, 1), (2, 3), (3, 12), (4, 40)] {
            let is_edge = |from: usize, to: usize| {
                Digest::of_value(&(seed, from, to)).0[0].is_multiple_of(one_in)
            };
            // A node comes after those with higher numbers, so their order is of no help.
            let earlier = |node| {
                (node + 1..55)
                    .filter(|other| is_edge(*other, node))
                    .collect()
            };
            let after: Vec<Vec<usize>> = (0..55).map(earlier).collect();
            let slots = lay_out(&after);
            for (place, slot) in slots.iter().enumerate() {
                assert!(
                    slot.from
                        .iter()
                        .all(|from| slots[*from].column + 1 == slot.column)
                );
                let sources = BTreeSet::from_iter(slot.from.iter().map(|from| slots[*from].node));
                let expected = if slot.is_box {
                    &after[slot.node][..]
                } else {
                    &[slot.node]
                };
                assert_eq!(Vec::from_iter(sources), expected);
                for other in slots[..place]
                    .iter()
                    .filter(|other| other.column == slot.column)
                {
                    assert!((slot.y - other.y).abs() > (slot.height() + other.height()) / 2.0);
                }
            }
        }
    }
}
