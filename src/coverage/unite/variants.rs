//! Grouping the instances that differ only in their counts.

use hashbrown::{HashMap, HashSet};

use crate::coverage::count::Count;
use crate::coverage::instance::{Executions, Instance, InstanceTables, Standing, StoredInstance};
use crate::coverage::mapping::TestVectors;

/// Instances with the same mapping and sources. All the instantiations of a generic function are nearly always one
/// variant, so whatever depends only on the mapping is worked out once for thousands of them.
pub(super) struct Variant<'a> {
    tables: &'a InstanceTables,
    /// The members that ran. The others add nothing to any count.
    pub running: Vec<Instance<'a>>,
    /// An instance that has the counts of all the members.
    pub stored_sum: StoredInstance,
}

impl Variant<'_> {
    pub fn sum(&self) -> Instance<'_> {
        Instance { tables: self.tables, stored: &self.stored_sum }
    }

    /// Whether the counts are also those of another variant, so that they must not be added to it.
    pub fn is_repeated(&self) -> bool {
        self.stored_sum.standing == Standing::Repeated
    }
}

/// The variants of `instances`, in the order of their first members, except that the repeated ones come last.
pub(super) fn variants_of<'a>(instances: &[Instance<'a>]) -> Vec<Variant<'a>> {
    let mut variants: Vec<Variant<'a>> = Vec::new();
    let mut indices = HashMap::new();
    for &instance in instances {
        let &StoredInstance { name, file_list, mapping, standing, .. } = instance.stored;
        let index = *indices.entry((mapping, file_list, standing)).or_insert_with(|| {
            let stored_sum = StoredInstance { name, file_list, mapping, standing, executions: None };
            variants.push(Variant { tables: instance.tables, running: Vec::new(), stored_sum });
            variants.len() - 1
        });
        if instance.has_run() {
            variants[index].running.push(instance);
        }
    }
    for variant in &mut variants {
        variant.stored_sum.executions = add_up(&variant.running);
    }
    drop_needless_placeholders(&mut variants);
    variants.sort_by_key(Variant::is_repeated);
    variants
}

/// Removes the placeholders of functions that also have a real instance. Clang's placeholder is one region that
/// includes comments and `#if 0`, so a real instance gives more exact lines.
fn drop_needless_placeholders(variants: &mut Vec<Variant<'_>>) {
    let is_placeholder = |variant: &Variant<'_>| variant.sum().mapping().is_lone_zero();
    if variants.iter().any(is_placeholder) {
        let real = variants.iter().filter(|variant| !is_placeholder(variant));
        let defined: HashSet<_> = real.map(|variant| variant.sum().definition()).collect();
        variants.retain(|variant| !is_placeholder(variant) || !defined.contains(&variant.sum().definition()));
    }
}

fn add_up(running: &[Instance<'_>]) -> Option<Box<Executions>> {
    let (first, others) = running.split_first()?;
    let mut sum = first.stored.executions.clone()?;
    if others.is_empty() {
        return Some(sum);
    }
    let mut inexact_slots = sum.inexact_slots.to_vec();
    for executions in others.iter().filter_map(|other| other.stored.executions.as_ref()) {
        for (total, count) in sum.counts.iter_mut().zip(&executions.counts) {
            *total = total.saturating_add(*count);
        }
        inexact_slots.extend(&executions.inexact_slots);
    }
    inexact_slots.sort_unstable();
    inexact_slots.dedup();
    sum.inexact_slots = inexact_slots.into();
    for (index, (vectors, decision)) in sum.vectors.iter_mut().zip(&first.mapping().decisions).enumerate() {
        *vectors = TestVectors::united(decision, running.iter().filter_map(|member| member.vectors_of(index)));
    }
    Some(sum)
}

/// Joins the count of a variant to that of the earlier variants at the same place.
pub(super) fn join(earlier: Count, later: Count, later_is_repeated: bool) -> Count {
    if later_is_repeated { earlier.max(later) } else { earlier.plus(later) }
}
