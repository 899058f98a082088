//! Tables in kubectl's style: capital headers, no borders.

use std::fmt::Display;

use console::measure_text_width;

use super::plain;

const GAP: usize = 3;

pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<'a>(headers: impl IntoIterator<Item = &'a str>) -> Self {
        Self { rows: vec![headers.into_iter().map(str::to_owned).collect()] }
    }

    /// Adds a row. An empty cell shows as `-`, so that columns can be counted.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Display>) {
        self.styled_row(cells.into_iter().map(plain));
    }

    /// Adds a row of cells that have been through `plain` or `styled`.
    pub fn styled_row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(
            cells
                .into_iter()
                .map(|cell| if measure_text_width(&cell) == 0 { "-".into() } else { cell })
                .collect(),
        );
    }

    pub fn render(&self, has_headers: bool) -> String {
        let rows = || self.rows.iter().skip(usize::from(!has_headers));
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or_default();
        // A row that ends early spans the rest, and does not widen its last column.
        let width_of = |column: usize| {
            rows()
                .filter(|row| row.len() > column + 1)
                .filter_map(|row| row.get(column))
                .map(|cell| measure_text_width(cell))
                .max()
        };
        let widths: Vec<_> = (0..columns).map(|column| width_of(column).unwrap_or_default()).collect();
        let mut text = String::new();
        for row in rows() {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                text += cell;
                let padding = if column + 1 < row.len() { width + GAP - measure_text_width(cell) } else { 0 };
                text.extend(std::iter::repeat_n(' ', padding));
            }
            text.push('\n');
        }
        text
    }
}
