//! Dates and times as people write them. This is the product's one parser of them.

mod calendar;
mod spelling;

use arrow_array::{BooleanArray, Int64Array, StringViewArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::chunks::{filled, map_cells};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
    /// Only for years of two digits. One of four digits shows where it is.
    YearFirst,
}

/// Why a column cannot be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Problem {
    NoTime,
    /// The cell needs another order than the column has.
    OtherOrder,
    /// Nothing shows which of two dates the cell is.
    DayOrMonthFirst,
    DayOrYearFirst,
}

pub struct Times {
    /// From 1970, rounded down. A time with an offset is moved to UTC. Null where blank.
    pub micros: Int64Array,
    /// Which cells have no zone, if any has none.
    pub is_local: Option<BooleanArray>,
    /// The order that was given, or else the one that the cells show.
    pub order: Option<Order>,
    /// Whether there are times of day, and none has seconds.
    pub lacks_seconds: bool,
    /// Whether no cell has a time of day, or enough digits for one.
    pub lacks_clock: bool,
    pub problem: Option<(usize, Problem)>,
}

/// What a cell is, and what it shows of its column, as bits.
mod trait_of {
    pub const FILLED: u16 = 1;
    pub const INVALID: u16 = 1 << 1;
    pub const LOCAL: u16 = 1 << 2;
    pub const CLOCK: u16 = 1 << 3;
    pub const SECONDS: u16 = 1 << 4;
    /// As 17/03/2026 and 03/17/2026.
    pub const NEEDS_DAY_FIRST: u16 = 1 << 5;
    pub const NEEDS_MONTH_FIRST: u16 = 1 << 6;
    /// As 03/04/2026.
    pub const DAY_OR_MONTH_FIRST: u16 = 1 << 7;
    /// As 03.04.2026. No locale writes the month first with dots.
    pub const DOTTED: u16 = 1 << 8;
    /// As 17-03-26, 26-03-17 and 25-03-26.
    pub const YEAR_CANNOT_LEAD: u16 = 1 << 9;
    pub const NEEDS_YEAR_FIRST: u16 = 1 << 10;
    pub const DAY_OR_YEAR_FIRST: u16 = 1 << 11;
}

#[derive(Clone, Copy, Default)]
struct Cell {
    micros: i64,
    traits: u16,
}

/// Reads a column in `order`, or without one in the order that its dates show.
pub fn read(column: &[StringViewArray], order: Option<Order>) -> Times {
    use trait_of::*;

    let in_order = |order| map_cells(column, |cell| read_cell(cell, order));
    let mut cells = in_order(order.unwrap_or(Order::DayFirst));
    let mut seen = cells.iter().fold(0, |all, cell| all | cell.traits);
    let shown = order.map_or_else(|| shown_order(&cells, seen), |order| Ok(Some(order)));
    if let (None, Ok(Some(other @ (Order::MonthFirst | Order::YearFirst)))) = (order, shown) {
        cells = in_order(other);
        seen = cells.iter().fold(0, |all, cell| all | cell.traits);
    }
    let order = shown.unwrap_or(None);
    let other_order = match order {
        Some(Order::DayFirst) => NEEDS_MONTH_FIRST,
        Some(Order::MonthFirst) => NEEDS_DAY_FIRST,
        _ => NEEDS_DAY_FIRST | NEEDS_MONTH_FIRST,
    };
    let invalid = first_with(&cells, seen & INVALID).map(|row| {
        let is_other = cells[row].traits & other_order != 0 && order.is_some();
        (row, if is_other { Problem::OtherOrder } else { Problem::NoTime })
    });
    let which = |bit| BooleanBuffer::collect_bool(cells.len(), |row| cells[row].traits & bit != 0);
    let nulls = Some(NullBuffer::new(which(FILLED))).filter(|nulls| nulls.null_count() > 0);
    Times {
        micros: Int64Array::new(cells.iter().map(|cell| cell.micros).collect(), nulls),
        is_local: (seen & LOCAL != 0).then(|| which(LOCAL).into()),
        order,
        lacks_seconds: seen & (CLOCK | SECONDS) == CLOCK,
        lacks_clock: seen & (FILLED | CLOCK) == FILLED,
        problem: shown.err().or(invalid),
    }
}

pub(crate) fn is_iso(text: &[u8]) -> bool {
    spelling::iso(text).is_some()
}

#[inline]
fn read_cell(cell: Option<&str>, order: Order) -> Cell {
    if let Some(time) = cell.and_then(|text| spelling::iso(text.as_bytes())) {
        return time;
    }
    let Some(text) = filled(cell) else { return Cell::default() };
    let invalid = Cell { micros: 0, traits: trait_of::INVALID | trait_of::CLOCK };
    let time = spelling::spelled(text, order).or_else(|| spelling::counted(text));
    let Cell { micros, traits } = time.unwrap_or(invalid);
    Cell { micros, traits: traits | trait_of::FILLED }
}

fn first_with(cells: &[Cell], traits: u16) -> Option<usize> {
    (traits != 0).then(|| cells.iter().position(|cell| cell.traits & traits != 0)).flatten()
}

/// Returns the order that the first telling date needs, or None if the order makes no difference.
fn shown_order(cells: &[Cell], seen: u16) -> Result<Option<Order>, (usize, Problem)> {
    use trait_of::*;

    if seen & (DOTTED | YEAR_CANNOT_LEAD) == 0 {
        if seen & NEEDS_YEAR_FIRST != 0 {
            return Ok(Some(Order::YearFirst));
        }
        if let Some(row) = first_with(cells, seen & DAY_OR_YEAR_FIRST) {
            return Err((row, Problem::DayOrYearFirst));
        }
    }
    match first_with(cells, seen & (NEEDS_DAY_FIRST | NEEDS_MONTH_FIRST)) {
        Some(row) if cells[row].traits & NEEDS_MONTH_FIRST != 0 => Ok(Some(Order::MonthFirst)),
        Some(_) => Ok(Some(Order::DayFirst)),
        None if seen & DOTTED != 0 => Ok(Some(Order::DayFirst)),
        None => first_with(cells, seen & DAY_OR_MONTH_FIRST)
            .map_or(Ok(None), |row| Err((row, Problem::DayOrMonthFirst))),
    }
}
