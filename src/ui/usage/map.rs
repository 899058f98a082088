//! Draws a pool's map. Each state has a character of its own, so colour only adds to it.

use anstyle::Style;
use strum::VariantArray;

use crate::advice::words;
use crate::model::pool_map::{Cell, PoolMap};
use crate::ui::{CYAN, DIM, GREEN, RED, Table, Ui, styled};

const CELLS_PER_GROUP: usize = 8;
const MOST_ROWS: usize = 24;

fn look(cell: Cell) -> (char, Style) {
    match cell {
        Cell::Free => ('.', Style::new()),
        Cell::Allocated => ('#', GREEN),
        Cell::Reserved => ('R', CYAN),
        Cell::Unallocated => ('!', RED.bold()),
        Cell::PartlyFree => ('+', GREEN),
        Cell::Withheld => ('x', DIM),
    }
}

pub(super) fn draw(ui: &Ui, map: &PoolMap, is_wide: bool) -> String {
    let mut table = Table::new([]);
    let shown = map.rows.iter().take(if is_wide { usize::MAX } else { MOST_ROWS });
    for (first, cells) in shown.clone() {
        let group = |cells: &[Cell]| {
            String::from_iter(cells.iter().map(|it| look(*it)).map(|(sign, style)| styled(style, sign)))
        };
        table.styled_row([first.to_string(), words::join(cells.chunks(CELLS_PER_GROUP).map(group), " ")]);
    }
    if let rest @ 1.. = map.rows.len() - shown.len() {
        table.remark(styled(
            DIM,
            format!("... and {} (use -o wide to show all)", words::count(rest, "more row")),
        ));
    }
    let is_explained = |cell: &&Cell| {
        !matches!(cell, Cell::PartlyFree | Cell::Withheld)
            || map.rows.iter().any(|(_, row)| row.contains(cell))
    };
    let legend = Cell::VARIANTS.iter().filter(is_explained).map(|cell| format!("{} {cell}", look(*cell).0));
    let mut text = table.render(false) + &ui.data_paragraph("", Style::new(), words::join(legend, "   "));
    if map.per_cell > 1 {
        text += &format!("Each character stands for {} addresses.\n", words::amount(map.per_cell));
    }
    text
}
