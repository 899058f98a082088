#[allow(dead_code, unused_imports)]
mod manifest;
#[allow(dead_code)]
mod sheet;
#[allow(dead_code)]
mod text;

fn main() {}
