//! A value for each of the timepoints near now.

use std::ops::{Index, IndexMut};

use crate::Timepoint;

pub(super) struct Ring<T, const SIZE: usize>(Box<[T; SIZE]>);

impl<T: Copy + Default + std::fmt::Debug, const SIZE: usize> Ring<T, SIZE> {
    pub fn new() -> Self {
        Self(vec![T::default(); SIZE].try_into().expect("the size was just given"))
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        self.0.iter().copied()
    }
}

impl<T, const SIZE: usize> Index<Timepoint> for Ring<T, SIZE> {
    type Output = T;
    #[inline(always)]
    fn index(&self, at: Timepoint) -> &T {
        &self.0[at.0 as usize % SIZE]
    }
}

impl<T, const SIZE: usize> IndexMut<Timepoint> for Ring<T, SIZE> {
    #[inline(always)]
    fn index_mut(&mut self, at: Timepoint) -> &mut T {
        &mut self.0[at.0 as usize % SIZE]
    }
}
