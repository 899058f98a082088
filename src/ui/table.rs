//! Tables in kubectl's style, with capital headers and no borders, or as CSV.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use console::{measure_text_width, strip_ansi_codes, truncate_str};

use super::{Format, Ui, plain};
use crate::object::Scope;

const GAP: usize = 3;
const NARROW_GAP: usize = 2;
/// A truncated cell keeps at least this many characters.
const SHORTEST_CELL: usize = 16;

pub struct Table {
    /// The first row has the headers, as CSV prints them. The methods name a column by that header.
    rows: Vec<Vec<String>>,
    /// Which cells of a new row are kept.
    shown: Range<usize>,
    /// Pairs of a CSV header and the heading that people see in its place.
    headings: &'static [(&'static str, &'static str)],
    /// The columns that are dropped on a narrow terminal, in the order in which they are dropped.
    droppable: &'static [&'static str],
    /// The column that is truncated as a last resort, because its text is printed in full elsewhere.
    truncated: &'static str,
}

/// How a listing is to be printed.
#[derive(Clone, Copy)]
pub struct TableLayout {
    /// Whether the listing has every column.
    pub is_wide: bool,
    pub is_csv: bool,
    pub has_headers: bool,
    /// The terminal's width, if the table has to fit it.
    pub width: Option<usize>,
}

impl TableLayout {
    pub fn new(ui: &Ui, format: Option<Format>, has_headers: bool) -> Self {
        let is_csv = format == Some(Format::Csv);
        let is_wide = is_csv || format == Some(Format::Wide);
        let width = if is_wide { None } else { ui.width() };
        Self { is_wide, is_csv, has_headers, width }
    }
}

impl Table {
    pub fn new<'a>(headers: impl IntoIterator<Item = &'a str>) -> Self {
        let rows = vec![headers.into_iter().map(str::to_owned).collect()];
        Self { rows, shown: 0..usize::MAX, headings: &[], droppable: &[], truncated: "" }
    }

    /// As in kubectl, NAMESPACE comes first with `-A`, and the `wide` columns last with `-o wide`.
    /// CSV has them all.
    pub fn of_objects<'a>(
        headers: &'a str,
        wide: &'a str,
        layout: TableLayout,
        scope: &Scope,
        namespaces: impl Iterator<Item = &'a str>,
    ) -> Self {
        let is_mixed = !scope.files_only || namespaces.collect::<BTreeSet<_>>().len() > 1;
        let headers = ["NAMESPACE", headers]
            .into_iter()
            .chain(layout.is_wide.then_some(wide))
            .flat_map(str::split_whitespace);
        let shown =
            usize::from(!layout.is_csv && (scope.namespace.is_some() || !is_mixed))..headers.clone().count();
        Self { shown: shown.clone(), ..Self::new(headers.skip(shown.start)) }
    }

    /// Gives columns other headings for people, as pairs of header and heading. CSV keeps the headers,
    /// because scripts depend on them.
    pub fn with_headings(self, headings: &'static [(&'static str, &'static str)]) -> Self {
        Self { headings, ..self }
    }

    pub fn dropping_if_narrow(self, droppable: &'static [&'static str]) -> Self {
        Self { droppable, ..self }
    }

    pub fn truncating_if_narrow(self, truncated: &'static str) -> Self {
        Self { truncated, ..self }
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
        self.rows.push(cells.collect());
    }

    pub fn has_namespaces(&self) -> bool {
        self.shown.start == 0
    }

    fn column(&self, header: &str) -> Option<usize> {
        self.rows.first()?.iter().position(|it| it == header)
    }

    pub fn remove(&mut self, header: &str) {
        if let Some(column) = self.column(header) {
            let rows = self.rows.iter_mut().filter(|row| row.len() > column.max(1));
            rows.for_each(|row| drop(row.remove(column)));
        }
    }

    pub fn print(mut self, TableLayout { is_csv, has_headers, width, .. }: TableLayout) -> String {
        if is_csv {
            return self.csv(has_headers);
        }
        let excess = |text: &str| {
            let widest = text.lines().map(measure_text_width).max().unwrap_or_default();
            width.map_or(0, |width| widest.saturating_sub(width))
        };
        let mut text = self.render(has_headers);
        if excess(&text) > 0 {
            text = self.spaced(has_headers, NARROW_GAP);
        }
        for header in self.droppable {
            if excess(&text) > 0 {
                self.remove(header);
                text = self.spaced(has_headers, NARROW_GAP);
            }
        }
        if excess(&text) == 0 {
            return text;
        }
        let Some(column) = self.column(self.truncated) else { return text };
        let widest =
            self.rows.iter().filter_map(|row| row.get(column)).map(|it| measure_text_width(it)).max();
        let room = widest.unwrap_or_default().saturating_sub(excess(&text)).max(SHORTEST_CELL);
        for cell in self.rows.iter_mut().filter_map(|row| row.get_mut(column)) {
            *cell = truncate_str(cell, room, "...").into_owned();
        }
        self.spaced(has_headers, NARROW_GAP)
    }

    fn csv(&self, has_headers: bool) -> String {
        let mut bytes = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut bytes);
        for row in self.rows.iter().skip(usize::from(!has_headers)) {
            // Only an uneven row could fail, and those are remarks.
            let _ = writer.write_record(row.iter().map(|cell| no_formula(&strip_ansi_codes(cell))));
        }
        drop(writer);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn render(&self, has_headers: bool) -> String {
        self.spaced(has_headers, GAP)
    }

    fn heading_row(&self) -> Vec<String> {
        let heading = |header: &String| match self.headings.iter().find(|(it, _)| it == header) {
            Some((_, heading)) => (*heading).to_owned(),
            None => header.clone(),
        };
        self.rows.first().into_iter().flatten().map(heading).collect()
    }

    fn spaced(&self, has_headers: bool, gap: usize) -> String {
        let headings = self.heading_row();
        let rows = || has_headers.then_some(&headings).into_iter().chain(self.rows.iter().skip(1));
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or_default();
        // A row that ends early spans the rest, and does not widen its last column.
        let width_of = |column: usize| {
            let cells = rows().filter(|row| row.len() > column + 1).filter_map(|row| row.get(column));
            cells.map(|cell| measure_text_width(cell).max(1)).max()
        };
        let widths: Vec<_> = (0..columns).map(|column| width_of(column).unwrap_or_default()).collect();
        let mut text = String::new();
        for row in rows() {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let cell = if measure_text_width(cell) == 0 { "-" } else { cell };
                text += cell;
                let padding = if column + 1 < row.len() { width + gap - measure_text_width(cell) } else { 0 };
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

/// Puts an apostrophe before anything that a spreadsheet would run as a formula. In many locales a
/// spreadsheet also splits cells at semicolons, so each part is checked.
fn no_formula(cell: &str) -> String {
    let is_formula = |part: &str| {
        let start = part.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        start.starts_with(['=', '+', '-', '@', '\u{ff1d}', '\u{ff0b}', '\u{ff0d}', '\u{ff20}'])
    };
    cell.split_inclusive(';').flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(cells: [&str; 3], is_csv: bool, width: Option<usize>) -> String {
        let mut table =
            Table::new(["NAME", "AGE", "CAUSE"]).dropping_if_narrow(&["AGE"]).truncating_if_narrow("CAUSE");
        table.row(cells);
        table.print(TableLayout { is_wide: false, is_csv, has_headers: true, width })
    }

    #[test]
    fn a_narrow_terminal_loses_spaces_then_columns_then_prose_but_never_a_name() {
        let row = |width| {
            printed(["edge-0", "", "pool nodes is exhausted"], false, width)
                .lines()
                .nth(1)
                .unwrap()
                .to_owned()
        };
        assert_eq!(row(None), "edge-0   -     pool nodes is exhausted");
        assert_eq!(row(Some(36)), "edge-0  -    pool nodes is exhausted");
        assert_eq!(row(Some(35)), "edge-0  pool nodes is exhausted");
        assert_eq!(row(Some(26)), "edge-0  pool nodes is e...");
        assert_eq!(row(Some(1)), "edge-0  pool nodes is...");
    }

    #[test]
    fn people_see_the_heading_and_csv_keeps_the_header() {
        let printed = |is_csv, width| {
            let mut table = Table::new(["NAME", "NEEDS"])
                .with_headings(&[("NEEDS", "IPS-NEEDED")])
                .dropping_if_narrow(&["NEEDS"]);
            table.row(["md-0", "2"]);
            table.print(TableLayout { is_wide: false, is_csv, has_headers: true, width })
        };
        assert_eq!(printed(false, None), "NAME   IPS-NEEDED\nmd-0   2\n");
        assert_eq!(printed(false, Some(12)), "NAME\nmd-0\n");
        assert_eq!(printed(true, None), "NAME,NEEDS\nmd-0,2\n");
    }

    #[test]
    fn no_csv_cell_is_a_formula() {
        assert_eq!(
            printed(["=1+1", "", " @a;-b,\"c"], true, None),
            "NAME,AGE,CAUSE\n'=1+1,,\"' @a;'-b,\"\"c\"\n"
        );
        assert_eq!(printed(["a-b", "\t=1", "+1"], true, None), "NAME,AGE,CAUSE\na-b,\\t=1,'+1\n");
    }
}
