//! Decides which entries of a collection stay, go or are added.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::Step;
use crate::manifest::scalar::same;
use crate::manifest::tree::{Entry, Key, Node};

/// Beyond this many comparisons, the changed items of a list are paired by position.
const MAX_COMPARISONS: usize = 10_000;

/// Existing keys keep their order; new ones go last, where they also override merged ones.
pub fn fields<'n>(
    entries: &'n [Entry<'n>],
    wanted: &'n Map<String, Value>,
    is_stale: impl Fn(&Node) -> bool,
) -> Vec<Step<'n>> {
    let survives = |entry: &Entry| {
        entry.fields().iter().all(|(name, _)| wanted.contains_key(*name))
            && !(entry.key == Key::Merge && is_stale(&entry.value))
    };
    let mut providers = HashMap::new();
    for entry in entries.iter().filter(|entry| survives(entry)) {
        providers.extend(entry.fields().into_iter().map(|(name, node)| (name, (entry, node))));
    }
    let existing = entries.iter().map(|entry| {
        let is_in_effect =
            |name: &&str| providers.get(name).is_some_and(|(provider, _)| provider.start == entry.start);
        match entry.key.name().filter(is_in_effect).and_then(|name| wanted.get(name)) {
            Some(value) => Step::Keep(entry, value),
            None if survives(entry) => Step::Copy(entry),
            None => Step::Remove(entry),
        }
    });
    let added = wanted.iter().filter(|(name, value)| {
        providers
            .get(name.as_str())
            .is_none_or(|(provider, node)| provider.key == Key::Merge && !same(&node.to_value(), value))
    });
    existing.chain(added.map(|(name, value)| Step::Insert(Some(name), value))).collect()
}

/// Pairs old items with the wanted ones most like them, so that comments stay with their item.
pub fn items<'n>(entries: &'n [Entry<'n>], wanted: &'n [Value]) -> Vec<Step<'n>> {
    let old: Vec<_> = entries.iter().map(|entry| entry.value.to_value()).collect();
    let head = old.iter().zip(wanted).take_while(|(a, b)| same(a, b)).count();
    let old_rest = &old[head..];
    let wanted_rest = &wanted[head..];
    let tail = old_rest.iter().rev().zip(wanted_rest.iter().rev()).take_while(|(a, b)| same(a, b)).count();
    let middle = pairing(&old_rest[..old_rest.len() - tail], &wanted_rest[..wanted_rest.len() - tail]);

    let unchanged = |count| std::iter::repeat_n(Move::Pair, count);
    let mut entries = entries.iter();
    let mut wanted = wanted.iter();
    let step = |next| match next {
        Move::Pair => Some(Step::Keep(entries.next()?, wanted.next()?)),
        Move::Remove => Some(Step::Remove(entries.next()?)),
        Move::Insert => Some(Step::Insert(None, wanted.next()?)),
    };
    unchanged(head).chain(middle).chain(unchanged(tail)).filter_map(step).collect()
}

#[derive(Clone, Copy)]
enum Move {
    Pair,
    Remove,
    Insert,
}

/// The moves with the highest total likeness.
fn pairing(old: &[Value], new: &[Value]) -> Vec<Move> {
    let mut moves = Vec::new();
    let mut i = 0;
    let mut j = 0;
    if old.len().saturating_mul(new.len()) <= MAX_COMPARISONS {
        let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
        for (i, a) in old.iter().enumerate().rev() {
            for (j, b) in new.iter().enumerate().rev() {
                best[i][j] = (best[i + 1][j + 1] + likeness(a, b)).max(best[i + 1][j]).max(best[i][j + 1]);
            }
        }
        while let (Some(a), Some(b)) = (old.get(i), new.get(j)) {
            if best[i][j] == best[i + 1][j + 1] + likeness(a, b) {
                moves.push(Move::Pair);
                (i, j) = (i + 1, j + 1);
            } else if best[i][j] == best[i + 1][j] {
                moves.push(Move::Remove);
                i += 1;
            } else {
                moves.push(Move::Insert);
                j += 1;
            }
        }
    } else {
        i = old.len().min(new.len());
        j = i;
        moves.resize(i, Move::Pair);
    }
    moves.extend(std::iter::repeat_n(Move::Remove, old.len() - i));
    moves.extend(std::iter::repeat_n(Move::Insert, new.len() - j));
    moves
}

fn likeness(a: &Value, b: &Value) -> usize {
    const EQUAL: usize = 1000;
    match (a, b) {
        _ if same(a, b) => EQUAL,
        (Value::Object(a), Value::Object(b)) => {
            let shared = a.iter().filter_map(|(key, a)| Some(if same(a, b.get(key)?) { 10 } else { 1 }));
            1 + shared.sum::<usize>()
        }
        _ => 1,
    }
}
