//! Label selectors. They are matched here, so that they work on files and never hide an address in use.

use std::str::FromStr;

use derive_more::Display;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, SelectorExt};

use super::Strings;

#[derive(Clone, Debug, Default, Display)]
pub struct Selector(kube::core::Selector);

impl Selector {
    pub fn matches(&self, labels: &Strings) -> bool {
        self.0.matches(&labels.clone().into_iter().collect())
    }

    pub fn from_spec(spec: LabelSelector) -> Option<Self> {
        Some(Self(spec.try_into().ok()?))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = character == '(' || in_set && character != ')';
            character == ',' && !in_set
        });
        let forms = "key=value, key!=value, key in (a,b), key or !key";
        let invalid = |term: &str| format!("{term:?} is not a label selector; write {forms}");
        let requirements = terms.map(|term| requirement(term.trim()).ok_or_else(|| invalid(term)));
        Ok(Self(requirements.collect::<Result<_, _>>()?))
    }
}

fn requirement(term: &str) -> Option<Expression> {
    let word = |text: &str| {
        let text = text.trim();
        text.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
            .then(|| text.to_owned())
    };
    let key = |text: &str| word(text).filter(|key| !key.is_empty());
    if let Some((head, values)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values = values.split(',').map(word).collect::<Option<_>>()?;
        return match head.trim_end().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(if let Some((name, value)) = term.split_once("!=") {
        Expression::NotEqual(key(name)?, word(value)?)
    } else if let Some((name, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        Expression::Equal(key(name)?, word(value)?)
    } else if let Some(name) = term.strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(term)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_kubectl_syntax() {
        let labels =
            Strings::from_iter([("tier", "edge"), ("rack", "7")].map(|(key, it)| (key.into(), it.into())));
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        assert!(
            matches("tier=edge") && matches("tier==edge, rack in (6, 7),!gpu") && matches("zone!=a,rack")
        );
        assert!(!matches("tier!=edge") && !matches("rack notin (7)") && !matches("tier=edge,gpu"));
        for text in ["", "=a", "a b", "a in (b", "a=b=c", "a,"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
