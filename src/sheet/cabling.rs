//! The rows of a cabling sheet.

use super::header::Column;
use super::row::Fields;
use super::{SheetRow, Topic, cells};
use crate::net::mac::Mac;

/// The switch port of one NIC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CablingRow {
    pub line: u64,
    pub host: String,
    pub namespace: Option<String>,
    /// The NIC's name or MAC address.
    pub nic: String,
    /// The MAC address, in a sheet that gives the NIC's name too.
    pub mac: Option<Mac>,
    pub switch: String,
    pub port: String,
}

impl SheetRow for CablingRow {
    const TOPIC: Topic = Topic::Cabling;

    fn line(&self) -> u64 {
        self.line
    }

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn read(fields: &Fields) -> Result<Option<Self>, String> {
        let host = fields.subject()?;
        let (switch, port) = match (fields.get(Column::Switch), fields.get(Column::Port)) {
            (Some(switch), Some(port)) => (switch, cells::whole_number(port)),
            // The NIC has no cable.
            (None, None) => return Ok(None),
            (None, _) => return Err("the switch cell is empty; name the switch on every row".into()),
            (_, None) => return Err("the port cell is empty; name the port on every row".into()),
        };
        if is_date(port) {
            return Err(format!(
                "the port {port:?} looks like a date that a spreadsheet has made of a name such as 1/8; format \
                 the column as text and type it again"
            ));
        }
        let read_mac = |cell: &str| {
            cell.parse()
                .map_err(|_| format!("{cell:?} is not a MAC address; write it like 00:00:5e:00:53:01"))
        };
        let nic = fields.get(Column::Nic).or(fields.get(Column::Mac));
        Ok(Some(Self {
            line: fields.record.line,
            host,
            namespace: fields.name(Column::Namespace, "namespace")?,
            nic: nic.ok_or("the NIC cell is empty; give the NIC's name or MAC address")?.to_owned(),
            mac: fields.get(Column::Mac).map(read_mac).transpose()?,
            switch: switch.to_owned(),
            port: port.to_owned(),
        }))
    }
}

/// Whether a cell is like `8-Jan`, `Jan-08` or `1/8/2027`.
fn is_date(cell: &str) -> bool {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let parts = Vec::from_iter(cell.split(['/', '-', '.', ' ']));
    let is_year = |part: &&str| part.parse::<u16>().is_ok_and(|number| (1900..2200).contains(&number));
    parts.len() > 1
        && parts.iter().any(|part| is_year(part) || MONTHS.contains(&part.to_ascii_lowercase().as_str()))
}
