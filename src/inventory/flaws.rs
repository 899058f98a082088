//! The values of one object that could not be read.

use crate::net::has_variable;
use crate::object::Object;

/// What is wrong with an object's values, in words. A `${VARIABLE}` in a manifest is unknown, and not wrong.
#[derive(Default)]
pub struct Flaws {
    object_has_variables: bool,
    problems: Vec<String>,
}

impl Flaws {
    pub fn of(object: &Object) -> Self {
        Self { object_has_variables: !object.variables.is_empty(), problems: Vec::new() }
    }

    pub fn add(&mut self, problem: impl ToString) {
        self.problems.push(problem.to_string());
    }

    /// Adds a problem with one value, unless that value is a variable.
    pub fn add_for_value(&mut self, value: &str, problem: impl ToString) {
        let is_variable = self.object_has_variables && has_variable(value);
        if !is_variable {
            self.add(problem);
        }
    }

    /// Adds the flaws of a part of the object, each after the name of that part.
    pub fn add_part(&mut self, name: &str, flaws: Self) {
        self.problems.extend(flaws.problems.iter().map(|problem| format!("{name}: {problem}")));
    }

    pub fn into_problems(self) -> Vec<String> {
        self.problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_decides_whether_a_problem_is_about_a_variable_and_the_wording_does_not() {
        let mut manifest = Flaws { object_has_variables: true, problems: Vec::new() };
        manifest.add_for_value("${GATEWAY}", "the gateway is not an address");
        manifest.add_for_value("192.0.2.", "write an address or a ${VARIABLE}");
        assert_eq!(manifest.into_problems(), ["write an address or a ${VARIABLE}"]);

        let mut live = Flaws { object_has_variables: false, problems: Vec::new() };
        live.add_for_value("${GATEWAY}", "the gateway is not an address");
        assert_eq!(live.into_problems(), ["the gateway is not an address"]);
    }
}
