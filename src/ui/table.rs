//! Tables in kubectl's style: capital headers, no borders.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use console::measure_text_width;

use super::plain;
use crate::object::Scope;

const GAP: usize = 3;

pub struct Table {
    rows: Vec<Vec<String>>,
    shown: Range<usize>,
}

impl Table {
    pub fn new<'a>(headers: impl IntoIterator<Item = &'a str>) -> Self {
        Self { rows: vec![headers.into_iter().map(str::to_owned).collect()], shown: 0..usize::MAX }
    }

    /// As in kubectl, NAMESPACE comes first with `-A`, and the `wide` columns last with `-o wide`.
    pub fn of_objects<'a>(
        headers: &'a str,
        wide: Option<&'a str>,
        scope: &Scope,
        namespaces: impl Iterator<Item = &'a str>,
    ) -> Self {
        let is_mixed = !scope.files_only || namespaces.collect::<BTreeSet<_>>().len() > 1;
        let headers = ["NAMESPACE", headers].into_iter().chain(wide).flat_map(str::split_whitespace);
        let shown = usize::from(scope.namespace.is_some() || !is_mixed)..headers.clone().count();
        Self { shown: shown.clone(), ..Self::new(headers.skip(shown.start)) }
    }

    /// Adds a line across all columns.
    pub fn remark(&mut self, text: String) {
        self.rows.push(vec![text]);
    }

    /// Adds a row. An empty cell shows as `-`, so that columns can be counted.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Display>) {
        self.styled_row(cells.into_iter().map(plain));
    }

    /// Adds a row of cells that have been through `plain` or `styled`.
    pub fn styled_row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells = cells.into_iter().take(self.shown.end).skip(self.shown.start);
        self.rows.push(cells.map(|it| if measure_text_width(&it) == 0 { "-".into() } else { it }).collect());
    }

    pub fn has_namespaces(&self) -> bool {
        self.shown.start == 0
    }

    pub fn render(&self, has_headers: bool) -> String {
        let rows = || self.rows.iter().skip(usize::from(!has_headers));
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or_default();
        // A row that ends early spans the rest, and does not widen its last column.
        let width_of = |column: usize| {
            let cells = rows().filter(|row| row.len() > column + 1).filter_map(|row| row.get(column));
            cells.map(|cell| measure_text_width(cell)).max()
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

pub fn cell(value: Option<impl Display>) -> String {
    value.map(plain).unwrap_or_default()
}
