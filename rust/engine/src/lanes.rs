//! Several ledgers' values side by side. The compiler turns these loops into vector instructions.

use std::array::from_fn;
use std::ops::{Add, AddAssign, BitAnd, BitOr, BitXor, Not, Sub, SubAssign};

use crate::Amount;

/// One value per ledger. A mask has all bits set in the lanes where it holds, and none elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lanes<A, const N: usize>(pub [A; N]);

impl<A: Amount, const N: usize> Default for Lanes<A, N> {
    #[inline(always)]
    fn default() -> Self {
        Self::ZERO
    }
}

impl<A: Amount, const N: usize> Lanes<A, N> {
    pub const ZERO: Self = Self([A::ZERO; N]);

    #[inline(always)]
    pub fn each(value: A) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn mask(holds: impl Fn(usize) -> bool) -> Self {
        Self(from_fn(|lane| A::mask(holds(lane))))
    }

    #[inline(always)]
    fn zip(mut self, other: Self, join: impl Fn(A, A) -> A) -> Self {
        for lane in 0..N {
            self.0[lane] = join(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn above(self, other: Self) -> Self {
        self.zip(other, |a, b| A::mask(a > b))
    }

    #[inline(always)]
    pub fn is_zero(self) -> Self {
        self.zip(Self::ZERO, |a, b| A::mask(a == b))
    }

    #[inline(always)]
    pub fn highest(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    #[inline(always)]
    pub fn times(self, factor: u16) -> Self {
        self.zip(Self::each(factor.into()), |a, b| a * b)
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0.iter().fold(A::ZERO, |all, &each| all | each) != A::ZERO
    }

    #[inline(always)]
    pub fn holds(self, lane: usize) -> bool {
        self.0[lane] != A::ZERO
    }
}

macro_rules! lanewise {
    ($($operator:ident $method:ident),*) => {$(
        impl<A: Amount, const N: usize> $operator for Lanes<A, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, A::$method)
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<A: Amount, const N: usize> Not for Lanes<A, N> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::each(A::mask(true))
    }
}

impl<A: Amount, const N: usize> AddAssign for Lanes<A, N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<A: Amount, const N: usize> SubAssign for Lanes<A, N> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
