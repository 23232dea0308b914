//! A value for each of some CPUs. Every burst looks up several, so where the numbers have no gaps that takes no search.

use std::ops::Index;

use super::cpu_set::{CpuId, CpuSet};

/// In the order of the CPUs.
#[derive(Clone, Debug)]
pub struct CpuMap<T> {
    cpus: CpuSet,
    values: Vec<T>,
}

impl<T> Default for CpuMap<T> {
    fn default() -> Self {
        Self { cpus: CpuSet::default(), values: Vec::new() }
    }
}

impl<T> CpuMap<T> {
    pub fn cpus(&self) -> &CpuSet {
        &self.cpus
    }

    #[inline]
    pub fn get(&self, cpu: CpuId) -> Option<&T> {
        self.values.get(self.cpus.position(cpu)?)
    }

    #[inline]
    pub fn get_mut(&mut self, cpu: CpuId) -> Option<&mut T> {
        self.values.get_mut(self.cpus.position(cpu)?)
    }

    #[inline]
    pub fn get_or_default(&mut self, cpu: CpuId) -> &mut T
    where
        T: Default,
    {
        let position = self.cpus.position(cpu).unwrap_or_else(|| {
            let position = self.cpus.insert(cpu);
            self.values.insert(position, T::default());
            position
        });
        &mut self.values[position]
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.values.iter()
    }

    pub fn iter(&self) -> impl Iterator<Item = (CpuId, &T)> + Clone {
        self.cpus.iter().zip(&self.values)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (CpuId, &mut T)> {
        self.cpus.iter().zip(&mut self.values)
    }

    pub fn values_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.values.iter_mut()
    }

    pub fn from_fn(cpus: CpuSet, value_of: impl FnMut(CpuId) -> T) -> Self {
        Self { values: cpus.iter().map(value_of).collect(), cpus }
    }

    /// Holds just `cpus` from now on. Those that it lacked get the value of `new`.
    pub fn set_cpus(&mut self, cpus: &CpuSet, new: impl Fn() -> T) {
        let earlier = std::mem::take(self);
        let mut kept =
            earlier.cpus.iter().zip(earlier.values).filter(|(cpu, _)| cpus.contains(*cpu)).peekable();
        let value = |cpu| kept.next_if(|(own, _)| *own == cpu).map_or_else(&new, |(_, value)| value);
        *self = Self::from_fn(cpus.clone(), value);
    }
}

impl<T> Index<CpuId> for CpuMap<T> {
    type Output = T;

    fn index(&self, cpu: CpuId) -> &T {
        self.get(cpu).expect("the CPU is in the map")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_with_their_cpus_in_whatever_order_those_come_and_go() {
        let mut map = CpuMap::<u32>::default();
        [7, 2, 9, 3, 7].into_iter().for_each(|cpu| *map.get_or_default(cpu) += cpu);
        assert_eq!(map.iter().collect::<Vec<_>>(), [(2, &2), (3, &3), (7, &14), (9, &9)]);
        map.set_cpus(&vec![1, 3, 9].into(), || 0);
        assert_eq!(map.iter().collect::<Vec<_>>(), [(1, &0), (3, &3), (9, &9)]);
    }
}
