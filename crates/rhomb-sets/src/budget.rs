//! Limits on work, counted in steps so that they fall at the same place on every run.

use std::cell::Cell;

/// A count of the steps that remain. A step is one row operation, roughly.
#[derive(Debug)]
pub struct Budget(Cell<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the work budget ran out")]
pub struct OverBudget;

/// Enough for several seconds of work. Parsing and the operators use it.
impl Default for Budget {
    fn default() -> Self {
        Self::new(100_000_000)
    }
}

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self(Cell::new(steps))
    }

    pub fn unlimited() -> Self {
        Self::new(u64::MAX)
    }

    pub fn remaining(&self) -> u64 {
        self.0.get()
    }

    /// Charges `steps`. Once a charge fails, nothing remains.
    pub fn spend(&self, steps: usize) -> Result<(), OverBudget> {
        let left = self.0.get().checked_sub(steps as u64);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(OverBudget)
    }

    /// Runs `work` with at most `steps` of this budget, and charges what it used.
    pub fn limited<T>(&self, steps: u64, work: impl FnOnce(&Budget) -> T) -> T {
        let granted = steps.min(self.remaining());
        let part = Self::new(granted);
        let result = work(&part);
        self.0.set(self.remaining() - (granted - part.remaining()));
        result
    }
}
